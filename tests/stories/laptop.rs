//! Trying a factory that was made for Azure on one machine.

use gristmill_tests::postgres::Database;
use gristmill_tests::{Factory, activity, chain, copy, lookup, python, reference};
use serde_json::{Value, json};

/// It loads a file from a lake into Azure SQL, counts the rows, exports them and calls a procedure.
fn azure_factory(count: &str) -> Factory {
    let factory = Factory::default();
    factory.store("Lake", "AzureBlobFS", json!({"url": "https://lake.invalid"}));
    factory.store("Sql", "AzureSqlDatabase", json!({"server": "sql.invalid", "database": "d", "authenticationType": "SystemAssignedManagedIdentity"}));
    let file = |name: &str| json!({"location": {"type": "AzureBlobFSLocation", "fileSystem": "raw", "fileName": name}, "firstRowAsHeader": true});
    factory.dataset("In", "DelimitedText", "Lake", file("in.csv")).dataset(
        "Out",
        "DelimitedText",
        "Lake",
        file("out.csv"),
    );
    factory.dataset("Orders", "AzureSqlTable", "Sql", json!({"schema": "dbo", "table": "Orders"}));
    let sink = json!({"type": "AzureSqlSink", "writeBehavior": "upsert", "upsertSettings": {"useTempDB": true, "keys": ["Id"]}, "sqlWriterUseTableLock": true});
    let mut procedure =
        activity("Log", "SqlServerStoredProcedure", json!({"storedProcedureName": "dbo.Log"}));
    procedure["linkedServiceName"] = reference("Sql");
    factory.pipeline(chain([
        copy("Load", "In", "Orders", json!({"sink": sink})),
        lookup("Count", "Orders", json!({"source": {"type": "AzureSqlSource", "sqlReaderQuery": count}})),
        copy(
            "Export",
            "Orders",
            "Out",
            json!({"source": {"type": "AzureSqlSource", "partitionOption": "None"}}),
        ),
        procedure,
    ]));
    factory.write("local/Lake/raw/in.csv", "Id,Name\n1,a\n2,b\n");
    factory
}

const COUNT: &str = "SELECT COUNT(*) AS n FROM Orders";
const LOCAL: [&str; 3] = ["--local", "--overrides", "local.json"];

fn write_local(factory: &Factory) -> Value {
    factory.call(&["validate", ".", "--write-overrides", "local.json", "--local"]).exited(0);
    serde_json::from_slice(&std::fs::read(factory.folder().join("local.json")).unwrap()).unwrap()
}

#[test]
fn a_factory_with_a_lake_and_azure_sql_runs_with_no_server() {
    let factory = azure_factory(COUNT);
    factory.run_with(&["--local"]).refused_with(&["would leave this machine", "'Lake'", "'Sql'"]);
    assert_eq!(write_local(&factory)["standIns"], json!({"Main/Log": {"output": {}}}));
    for _ in 0..2 {
        assert_eq!(factory.run_with(&LOCAL).succeeded().output("Count")["firstRow"], json!({"n": 2}));
    }
    assert_eq!(
        python::sqlite(&factory.folder().join("local/Sql.db"), "select * from Orders"),
        json!([["1", "a"], ["2", "b"]])
    );
    let exported = std::fs::read_to_string(factory.folder().join("local/Lake/raw/out.csv")).unwrap();
    assert_eq!(exported, "Id,Name\r\n\"1\",\"a\"\r\n\"2\",\"b\"\r\n");
}

#[test]
fn a_query_that_fails_on_another_database_says_that_its_dialect_differs() {
    let factory = azure_factory("SELECT TOP 1 Id FROM Orders");
    write_local(&factory);
    factory.run_with(&LOCAL).failed_with(&["written for SQL Server", "dialect differs"]);
}

#[test]
fn postgresql_stands_in_for_azure_sql_but_not_in_a_local_run() {
    let (factory, database) = (azure_factory(COUNT), Database::with(""));
    let mut overrides = write_local(&factory);
    overrides["linkedServices"]["Sql"] =
        json!({"type": "PostgreSqlV2", "typeProperties": database.settings()});
    factory.write("local.json", overrides.to_string()).run_with(&LOCAL).refused_with(&["'Sql'", "--local"]);
    for _ in 0..2 {
        assert_eq!(factory.run_with(&LOCAL[1..]).succeeded().output("Count")["firstRow"], json!({"n": 2}));
    }
    assert_eq!(database.sql("select id, name from dbo.orders order by id"), json!([["1", "a"], ["2", "b"]]));
}
