//! The PostgreSQL that `tests/servers/with-postgres` started, seen through psycopg.

use serde_json::{Value, json};

use crate::database_relay::{Relay, Trouble};
use crate::{Factory, azurite, merge, python};

pub fn url(port: &str, database: &str) -> String {
    format!("postgres://mill:flour%3Bpower@127.0.0.1:{port}/{database}")
}

pub struct Database(String);

impl Database {
    /// A new one, on which `setup` has run.
    pub fn with(setup: &str) -> Self {
        let database = Self(azurite::unique_name());
        Self("postgres".to_owned()).sql(&format!("create database {}", database.0));
        database.sql(setup);
        database
    }

    /// The last statement's rows, as text.
    pub fn sql(&self, script: &str) -> Value {
        python::client("postgres", &[&self.0], &script.into())
    }

    /// The `typeProperties` of a linked service for it.
    pub fn settings(&self) -> Value {
        let port = std::env::var("TEST_POSTGRES_PORT").expect("run the tests with `make test`");
        json!({"server": "127.0.0.1", "port": port, "database": self.0, "username": "mill", "password": "flour;power"})
    }

    pub fn url(&self) -> String {
        url(self.settings()["port"].as_str().unwrap(), &self.0)
    }

    /// Makes the linked service `store` this database behind a relay, in plain text.
    pub fn behind_relay(&self, factory: &Factory, store: &str, trouble: Trouble) -> Relay {
        let relay = Relay::to(self.settings()["port"].as_str().unwrap().parse().unwrap(), trouble);
        factory.store(
            store,
            "PostgreSqlV2",
            merge(self.settings(), json!({"port": relay.port, "sslMode": 0})),
        );
        relay
    }

    /// The first value of a query.
    pub fn value(&self, query: &str) -> String {
        self.sql(query)[0][0].as_str().unwrap_or("null").to_owned()
    }

    /// Waits until this many of its queries are in `pg_sleep`.
    pub fn await_sleepers(&self, count: usize) {
        let query = "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
        crate::proxy::eventually(|| (self.sql(query)[0][0] == count.to_string().as_str()).then_some(()));
    }

    /// A factory with the linked service `Db`, and a dataset for each pair of a name and a table.
    pub fn factory(&self, tables: &[(&str, &str)]) -> Factory {
        let factory = Factory::default();
        self.join(&factory, tables);
        factory
    }

    pub fn join(&self, factory: &Factory, tables: &[(&str, &str)]) {
        factory.store("Db", "PostgreSqlV2", merge(self.settings(), json!({"authenticationType": "Basic"})));
        for (name, table) in tables {
            factory.dataset(name, "PostgreSqlV2Table", "Db", json!({"schema": "public", "table": table}));
        }
    }
}
