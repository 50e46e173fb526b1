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
