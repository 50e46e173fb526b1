//! SQLite, beyond what every store of rows does.

use std::path::PathBuf;

use gristmill_tests::{Factory, activity, lookup, merge, python, reference};
use serde_json::{Value, json};

/// `In` is a file with `text`, and `Out` the table `t`.
fn loading(setup: &str, text: &str) -> (Factory, PathBuf) {
    let factory = Factory::default();
    factory.store("Db", "Sqlite", json!({"path": "my.db"})).dataset(
        "Out",
        "SqliteTable",
        "Db",
        json!({"table": "t"}),
    );
    factory.put("in.csv", text).files("In", "DelimitedText", "in.csv", json!({})).copy(json!({}));
    let file = factory.folder().join("my.db");
    python::sqlite(&file, setup);
    (factory, file)
}

fn script(text: &str) -> Value {
    let settings = json!({"scripts": [{"type": "Query", "text": text}]});
    merge(activity("Script", "Script", settings), json!({"linkedServiceName": reference("Db")}))
}

#[test]
fn a_refused_row_is_named_and_leaves_nothing_or_is_skipped() {
    let (factory, file) =
        loading("create table t (id integer primary key, n int not null)", "id,n\n1,1\n2,\n3,3\n");
    factory.run().failed_with(&["in.csv", "line 3", "NOT NULL"]);
    assert_eq!(python::sqlite(&file, "select * from t"), json!([]));
    factory.copy(json!({"enableSkipIncompatibleRow": true})).run().succeeded();
    assert_eq!(python::sqlite(&file, "select * from t"), json!([[1, 1], [3, 3]]));
}

#[test]
fn a_decimal_that_sqlite_would_round_is_refused() {
    let (factory, file) = loading("create table t (d decimal(30,20))", "d\n0.12345678901234567891\n");
    factory.run().failed_with(&["'d'", "0.12345678901234567891"]);
    factory.put("in.csv", "d\n19.99\n").run().succeeded();
    assert_eq!(python::sqlite(&file, "select d from t"), json!([[19.99]]));
}

#[test]
fn runs_at_once_take_turns() {
    let text: String = (0..20_000).map(|number| format!("{number}\n")).collect();
    let (factory, file) = loading("create table t (id integer)", &format!("id\n{text}"));
    std::thread::scope(|scope| {
        for state in ["a", "b", "c"] {
            let factory = &factory;
            scope.spawn(move || factory.run_with(&["--state", state]).succeeded());
        }
    });
    assert_eq!(
        python::sqlite(&file, "select count(*), count(distinct id) from t"),
        json!([[60_000, 20_000]])
    );
}

#[test]
fn a_script_runs_several_statements_and_reaches_no_other_file() {
    let (factory, _) = loading("create table t (id integer)", "");
    let run =
        factory.pipeline([script("insert into t values (1), (2); select sum(id) as total from t")]).run();
    assert_eq!(run.succeeded().output("Script")["resultSets"][0]["rows"], json!([{"total": 3}]));
    let other = factory.folder().join("other.db");
    for verb in ["attach '$' as other", "vacuum into '$'"] {
        factory.pipeline([script(&verb.replace('$', other.to_str().unwrap()))]).run().exited(1);
        assert!(!other.exists(), "{verb}");
    }
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_never_guessed() {
    let (factory, _) = loading("create table t (n integer); insert into t values (1), ('many')", "");
    factory
        .pipeline([lookup("All", "Out", json!({"firstRowOnly": false}))])
        .run()
        .failed_with(&["row 2, column 'n'", "CAST"]);
}

#[test]
fn a_widened_column_keeps_its_place_and_its_constraints() {
    let table = |kind: &str| {
        format!(
            "CREATE TABLE t (id integer primary key, \"n\" {kind} not null default 0 check (n >= 0), z text)"
        )
    };
    let (factory, file) = loading(&table("decimal(3,1)"), "id,n,z\n1,1234.56,a\n");
    factory.write("wide.json", r#"{"sinkTables": {"widenTypes": true}}"#);
    let overrides = factory.folder().join("wide.json");
    let run = || factory.run_with(&["--overrides", overrides.to_str().unwrap()]);
    run().succeeded();
    assert_eq!(python::sqlite(&file, "select sql from sqlite_schema"), json!([[table("DECIMAL(6,2)")]]));
    assert_eq!(python::sqlite(&file, "select * from t"), json!([[1, 1234.56, "a"]]));
    assert_eq!(python::sqlite(&file, "select * from pragma_integrity_check"), json!([["ok"]]));
    factory.put("in.csv", "id,n,z\n2.5,1,a\n");
    run().failed_with(&["'id'", "primary key"]);
}

#[test]
fn text_that_sqlite_would_respell_as_a_number_is_refused() {
    let (factory, file) = loading("create table t (s string)", "s\n007\n");
    factory.run().failed_with(&["'007'", "TEXT"]);
    factory.put("in.csv", "s\n7\n1.5\ninf\n").run().succeeded();
    assert_eq!(python::sqlite(&file, "select cast(s as text) from t"), json!([["7"], ["1.5"], ["inf"]]));
}
