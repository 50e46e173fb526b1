//! A new user's first minutes, outside the checkout.

use std::path::Path;
use std::process::Command;

use gristmill_tests::factory::tree;
use gristmill_tests::{Factory, Finished, activity, command, copy, gristmill, python};
use serde_json::json;

#[test]
fn init_writes_a_factory_that_runs_and_passes_its_cases() {
    let home = tempfile::tempdir().unwrap();
    let call = |arguments: &[&str]| Finished::of(gristmill(home.path()).args(arguments));
    call(&["init"]).succeeded();
    call(&["run", "factory", "LoadDeliveries"]).succeeded();
    let ledger = home.path().join("factory/data/output/ledger.parquet");
    let totals = python::sql(&format!("select count(*), sum(tonnes)::text from '{}'", ledger.display()));
    assert_eq!(totals["rows"], json!([["3", "41.555"]]));
    let cases = call(&["test", "factory", "--json"]).succeeded().json;
    assert_eq!([&cases["cases"][0]["status"], &cases["cases"][1]["status"]], ["passed"; 2]);
    call(&["init", "factory"]).refused_with(&["has files in it"]);
}

#[test]
fn the_archive_runs_the_main_job_and_completes_commands() {
    let home = tempfile::tempdir().unwrap();
    let script = r#"set -e
        tar --extract --file "$("$0" "$1" .)" && cd gristmill-*/
        ./gristmill --version
        ./gristmill run examples/orders LoadOrders --state state.db >&2
        test -s examples/orders/output/orders.parquet
        source completions/bash
        COMP_WORDS=(gristmill test-c) COMP_CWORD=1
        _gristmill gristmill test-c gristmill
        echo "${COMPREPLY[@]}""#;
    let mut shell = Command::new("bash");
    shell
        .args(["-c", script, concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/archive")])
        .arg(command::binary());
    let printed = Finished::of(shell.current_dir(&home)).succeeded().stdout;
    assert_eq!(printed, format!("gristmill {}\ntest-connection\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_schema_takes_the_examples_and_finds_a_value_of_the_wrong_type() {
    let factory = Factory::default();
    let schema = factory.call(&["schema"]).succeeded().json;
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples");
    let is_definition = |path: &String| {
        ["/pipeline/", "/dataset/", "/linkedService/"].iter().any(|folder| path.contains(folder))
    };
    let files: Vec<_> = tree(&examples)
        .into_keys()
        .filter(is_definition)
        .map(|path| examples.join(path).display().to_string())
        .collect();
    let check = |files: &[String]| {
        python::client("schema", &files.iter().map(String::as_str).collect::<Vec<_>>(), &schema)
    };
    assert!(files.len() > 20);
    assert_eq!(check(&files), json!({}));

    let inner =
        copy("Copy", "In", "Out", json!({"parallelCopies": "@item()", "sink": {"writeBatchSize": [1]}}));
    factory.pipeline([activity("Each", "ForEach", json!({"activities": [inner]}))]);
    factory.store("Db", "PostgreSqlV2", json!({"password": true})).files(
        "In",
        "DelimitedText",
        "a",
        json!({"firstRowAsHeader": "maybe"}),
    );
    let wrong = ["pipeline/Main", "linkedService/Db", "dataset/In"]
        .map(|name| format!("{}/{name}.json", factory.folder().display()));
    let places = check(&wrong);
    for (file, setting) in wrong.iter().zip(["typeProperties.sink", "password", "firstRowAsHeader"]) {
        assert!(places[file].as_str().unwrap().contains(setting), "{places}");
    }
}
