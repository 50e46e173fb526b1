//! Tables that a sink creates or changes, and what PostgreSQL's columns take.

use gristmill_tests::postgres::Database;
use gristmill_tests::{Factory, lookup, python, sql_server};
use serde_json::{Value, json};

fn from_json<'a>(factory: &'a Factory, records: &str, sink: Value) -> &'a Factory {
    factory.put("in.json", records).files("In", "Json", "in.json", json!({})).copy(json!({"sink": sink}))
}

fn upsert(keys: &[&str]) -> Value {
    json!({"tableOption": "autoCreate", "writeBehavior": "upsert", "upsertSettings": {"keys": keys}})
}

#[test]
fn a_table_is_made_from_json_with_its_schema_and_its_key() {
    let records = r#"{"id": 1} {"id": 2, "price": 1.5, "ok": true}"#;
    let database = Database::with("");
    let factory = database.factory(&[]);
    factory.dataset("Out", "PostgreSqlV2Table", "Db", json!({"schema": "fresh", "table": "t"}));
    (0..2).for_each(|_| drop(from_json(&factory, records, upsert(&["id"])).run().succeeded()));
    assert_eq!(
        database.sql("select id + 1, price * 2, not ok from fresh.t order by id"),
        json!([["2", null, null], ["3", "3", "f"]])
    );
    assert_eq!(database.value("select indisunique from pg_index where indrelid = 'fresh.t'::regclass"), "t");

    let database = sql_server::Database::with("");
    let factory = database.factory(&[]);
    factory.dataset("Out", "SqlServerTable", "Db", json!({"schema": "fresh", "table": "t"}));
    (0..2).for_each(|_| drop(from_json(&factory, records, upsert(&["id"])).run().succeeded()));
    assert_eq!(database.sql("select id, price from fresh.t order by id"), json!([["1", null], ["2", "1.5"]]));
}

#[test]
fn a_table_gets_the_columns_of_every_file() {
    let database = Database::with("");
    let factory = database.factory(&[("Out", "t")]);
    factory.put("in/.keep", "").files("In", "Parquet", "in/", json!({}));
    for (name, row) in [("a", "1 as id"), ("b", "2 as id, 'x' as t"), ("c", "3 as id")] {
        python::sql(&format!("copy (select {row}) to '{}/{name}.parquet'", factory.local("in").display()));
    }
    let source = json!({"storeSettings": {"wildcardFileName": "*.parquet"}});
    factory.copy(json!({"source": source, "sink": {"tableOption": "autoCreate"}, "parallelCopies": 3}));
    for _ in 0..8 {
        factory.run().succeeded();
        assert_eq!(
            database.sql("select id, t from t order by id"),
            json!([["1", null], ["2", "x"], ["3", null]])
        );
        database.sql("drop table t");
    }
}

#[test]
fn on_request_a_table_gains_columns_and_room() {
    let check = |factory: &Factory, sql: &dyn Fn(&str) -> Value| {
        from_json(factory, r#"{"n": 5000000000, "word": "longer", "extra": "x"}"#, json!({}))
            .run()
            .failed_with(&["extra"]);
        factory.write("o.json", json!({"sinkTables": {"addColumns": true, "widenTypes": true}}).to_string());
        factory.run_with(&["--overrides", "o.json"]).succeeded();
        assert_eq!(
            sql("select n, word, extra from t order by n"),
            json!([["1", "a", null], ["5000000000", "longer", "x"]])
        );
    };
    let setup = "create table t (n int, word varchar(2)); insert into t values (1, 'a')";
    let (postgres, sql_server) = (Database::with(setup), sql_server::Database::with(setup));
    check(&postgres.factory(&[("Out", "t")]), &|query| postgres.sql(query));
    check(&sql_server.factory(&[("Out", "t")]), &|query| sql_server.sql(query));
}

#[test]
fn postgresql_fills_arrays_computes_its_own_columns_and_matches_a_null_in_a_key() {
    let database = Database::with(
        "create table t (a int, b int, tags text[], twice int generated always as (a * 2) stored)",
    );
    let factory = database.factory(&[("Out", "t")]);
    for tags in [r#"["old"]"#, r#"["a", "b,\"c\""]"#] {
        let record = format!(r#"{{"a": 1, "b": null, "tags": {tags}, "twice": 9}}"#);
        from_json(&factory, &record, upsert(&["a", "b"])).run().succeeded();
    }
    assert_eq!(
        database.sql("select b, tags[1], tags[2], twice from t"),
        json!([[null, "a", "b,\"c\"", "2"]])
    );
}

#[test]
fn a_row_that_postgresql_refuses_is_named_with_its_column_and_value() {
    let database = Database::with("create table t (id int, n int check (n > 0))");
    let factory = database.factory(&[("Out", "t")]);
    let run = from_json(&factory, "{\"id\": 1, \"n\": 1}\n{\"id\": 2, \"n\": -7}", json!({})).run();
    run.failed_with(&["in.json", "line 2", "column 'n'", "-7"]);
}

#[test]
fn a_quotient_reaches_parquet_with_every_digit() {
    let database = Database::with("");
    let factory = database.factory(&[("In", "none")]);
    let source = json!({"source": {"query": "select 1/3.0 as third"}});
    factory.files("Out", "Parquet", "out.parquet", json!({})).copy(source.clone()).run().succeeded();
    let found = python::sql(&format!("from '{}'", factory.local("out.parquet").display()));
    assert_eq!(found["rows"][0][0], database.value("select 1/3.0"));
    let run = factory.pipeline([lookup("One", "In", source)]).run().succeeded();
    assert_eq!(run.output("One")["firstRow"]["third"].to_string(), found["rows"][0][0]);
}
