//! A data flow's SQL sources and sinks.

use gristmill_tests::{Factory, postgres, python, sql_server};
use serde_json::{Value, json};

const SETUP: &str = "create table t (id int not null, name varchar(9) not null); create table log (n int);
    insert into t values (1, 'gone'), (2, 'old'), (3, 'old'), (4, 'kept')";
const SOURCE: &str = "source(output(id as integer, name as string, todo as string), format: 'delimited', fileName: 'in.csv') ~> in";
const STEPS: [(&str, &str, &str); 2] = [("in", "linkedService", "Local"), ("out", "dataset", "Out")];

/// `Out` is the table `t`, and `rows` gives a query's first column as text.
fn changes_rows_by_key(factory: &Factory, rows: impl Fn(&str) -> Value) {
    let names = |query| {
        rows(query)
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row[0].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    factory.put(
        "in.csv",
        "1,,delete\n2,updated,update\n7,missed,update\n3,upserted,upsert\n5,new,upsert\n6,inserted,\n",
    );
    let script = format!(
        "{SOURCE}
        in alterRow(deleteIf(todo == 'delete'), updateIf(todo == 'update'), upsertIf(todo == 'upsert')) ~> marked
        marked sink(format: 'table', deletable: true, updateable: true, upsertable: true, keys: ['id'], mapColumn(id, name),
            preSQLs: ['insert into log select count(*) from t'], postSQLs: ['insert into log select count(*) from t']) ~> out"
    );
    factory.flow(&script, &STEPS).run().succeeded();
    assert_eq!(names("select name from t order by id"), "updated upserted kept new inserted");
    assert_eq!(names("select cast(n as varchar(9)) from log order by n"), "4 5");

    let clearing = |option| format!("{SOURCE}\nin sink(format: 'table', {option}) ~> out");
    factory
        .put("in.csv", "8,only,more\n")
        .flow(&clearing("truncate: true, mapColumn(id, name)"), &STEPS)
        .run()
        .succeeded();
    assert_eq!(names("select name from t"), "only");
    factory.flow(&clearing("truncate: true"), &STEPS).run().failed_with(&["'todo'"]);
    assert_eq!(names("select name from t"), "only");
    let twice = clearing("truncate: true, mapColumn(id, name)")
        + "\nin sink(format: 'table', truncate: true, mapColumn(id, name = todo)) ~> too";
    factory.flow(&twice, &[STEPS[0], STEPS[1], ("too", "dataset", "Out")]).run().succeeded();
    assert_eq!(names("select name from t order by name"), "more only");
    factory.flow(&clearing("recreate: true"), &STEPS).run().succeeded();
    assert_eq!(names("select todo from t"), "more");
    // The table is emptied only once the flow has all its rows.
    factory.put("in.csv", "9,a,b\n9,a,b,c\n").run().failed_with(&["line 2"]);
    assert_eq!(names("select name from t"), "only");
}

#[test]
fn postgresql_changes_rows_by_key() {
    let database = postgres::Database::with(SETUP);
    changes_rows_by_key(&database.factory(&[("Out", "t")]), |query| database.sql(query));
}

#[test]
fn sql_server_changes_rows_by_key() {
    let database = sql_server::Database::with(SETUP);
    changes_rows_by_key(&database.factory(&[("Out", "t")]), |query| database.sql(query));
}

#[test]
fn sqlite_changes_rows_by_key() {
    let factory = Factory::default();
    factory.store("Db", "Sqlite", json!({"path": "my.db"})).dataset(
        "Out",
        "SqliteTable",
        "Db",
        json!({"table": "t"}),
    );
    let file = factory.folder().join("my.db");
    python::sqlite(&file, SETUP);
    changes_rows_by_key(&factory, |query| python::sqlite(&file, query));
}

#[test]
fn a_query_fills_a_new_table_with_its_types_and_may_change_nothing() {
    let database = postgres::Database::with(
        "create table t as select 12345678901234567890.12::numeric(30,2) d, '2024-01-02 03:04:05.678901'::timestamp ts, '\\xff00'::bytea b, null::date n",
    );
    let factory = database.factory(&[]);
    let run = |query| {
        let script = format!(
            "source(format: 'query', query: '{query}') ~> in\nin sink(format: 'table', schemaName: 'public', tableName: 'made') ~> out"
        );
        factory.flow(&script, &[("in", "linkedService", "Db"), ("out", "linkedService", "Db")]).run()
    };
    run("select * from t").succeeded();
    assert_eq!(database.sql("select * from made"), database.sql("select * from t"));
    assert_eq!(database.value("select pg_typeof(n) from made"), "date");
    run("delete from t returning *").failed_with(&["undone"]);
    assert_eq!(database.value("select count(*) from t"), "1");
}

#[test]
fn a_row_that_the_table_refuses_is_named_and_files_stay_unwritten() {
    let database = postgres::Database::with(SETUP);
    let factory = database.factory(&[("Out", "t")]);
    let script = format!(
        "{SOURCE}\nin sink(format: 'json', folderPath: 'out') ~> files\nin sink(format: 'table', mapColumn(id, name)) ~> out"
    );
    factory
        .put("in.csv", "8,fine,\n9,much too long,\n")
        .flow(&script, &[STEPS[0], STEPS[1], ("files", "linkedService", "Local")]);
    factory.run().failed_with(&["In 'out'", "row 2", "too long"]);
    assert_eq!((database.value("select count(*) from t").as_str(), factory.tree("").len()), ("4", 1));
}

#[test]
fn the_table_generates_the_keys_that_a_sink_skips() {
    let database = postgres::Database::with(
        "create table t (id int generated always as identity, name text); insert into t (name) values ('old')",
    );
    let script = format!(
        "{SOURCE}
        in alterRow(updateIf(!isNull(id))) ~> marked
        marked sink(format: 'table', updateable: true, keys: ['id'], skipKeyWrites: true, mapColumn(id, name)) ~> out"
    );
    database
        .factory(&[("Out", "t")])
        .put("in.csv", ",new,\n1,changed,\n")
        .flow(&script, &STEPS)
        .run()
        .succeeded();
    assert_eq!(database.sql("select * from t order by id"), json!([["1", "changed"], ["2", "new"]]));
}
