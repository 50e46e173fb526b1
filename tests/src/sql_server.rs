//! A SQL Server database, seen through pymssql. It is on the server that `TEST_SQL_SERVER` names,
//! as `USER:PASSWORD@HOST:PORT`, or else on a double of its own.

use serde_json::{Value, json};

use crate::server::{Server, certificate};
use crate::{Factory, azurite, python};

pub struct Database {
    login: [String; 4],
    name: String,
    _double: Option<Server>,
}

impl Database {
    /// A new one, on which `setup` has run.
    pub fn with(setup: &str) -> Self {
        Self::on_double(&[], setup)
    }

    /// With any `options`, it is on a double in any case.
    pub fn on_double(options: &[&str], setup: &str) -> Self {
        let (address, double) = match std::env::var("TEST_SQL_SERVER") {
            Ok(address) if options.is_empty() => (address, None),
            _ => {
                let arguments = ["tds"].iter().chain(options).map(|word| word.to_string());
                let double = Server::double(arguments.chain(certificate()));
                (format!("mill:flour;power@127.0.0.1:{}", double.port), Some(double))
            }
        };
        let (user, server) = address.rsplit_once('@').unwrap();
        let ((user, password), (host, port)) =
            (user.split_once(':').unwrap(), server.rsplit_once(':').unwrap());
        let name = azurite::unique_name();
        let mut database = Self {
            login: [host, port, user, password].map(str::to_owned),
            name: "master".to_owned(),
            _double: double,
        };
        database.sql(&format!("create database {name}\nGO\nuse {name}\nGO\n{setup}"));
        database.name = name;
        database
    }

    /// Runs batches that lines of `GO` separate, and gives the last result's rows as text.
    pub fn sql(&self, script: &str) -> Value {
        let [host, port, user, password] = self.login.each_ref().map(String::as_str);
        python::client("sql_server", &[host, port, user, password, &self.name], &script.into())
    }

    /// The `typeProperties` of a linked service for it.
    pub fn settings(&self) -> Value {
        let [host, port, user, password] = &self.login;
        json!({"server": format!("{host},{port}"), "database": self.name, "userName": user, "password": password, "trustServerCertificate": true})
    }

    /// A factory with the linked service `Db`, and a dataset for each pair of a name and a table.
    pub fn factory(&self, tables: &[(&str, &str)]) -> Factory {
        let factory = Factory::default();
        self.join(&factory, tables);
        factory
    }

    pub fn join(&self, factory: &Factory, tables: &[(&str, &str)]) {
        factory.store("Db", "AzureSqlDatabase", self.settings());
        for (name, table) in tables {
            factory.dataset(name, "AzureSqlTable", "Db", json!({"schema": "dbo", "table": table}));
        }
    }
}
