//! The Lookup activity.

use gristmill_tests::{Factory, Runner, after, copy, lookup};
use serde_json::json;

fn reading(kind: &str, content: &str, first_row_only: bool) -> Factory {
    let factory = Factory::default();
    factory.put("in", content).files("In", kind, "in", json!({})).pipeline([lookup(
        "Read",
        "In",
        json!({"firstRowOnly": first_row_only}),
    )]);
    factory
}

#[test]
fn digits_survive_a_lookup_and_an_expression() {
    let factory = reading(
        "Json",
        r#"{"big": 9007199254740993, "price": 12345678901234567890.10, "at": "2021-06-01T14:02:47.1696724Z"}"#,
        true,
    );
    let row = "activity('read').Output.FirstRow";
    let value = format!("@{{add({row}.big, 2)}} @{{{row}.price}} @{{addDays({row}.at, 1)}}");
    let using = copy(
        "Use",
        "In",
        "Out",
        json!({"source": {"additionalColumns": [{"name": "note", "value": value}]}}),
    );
    factory
        .files("Out", "Json", "out.json", json!({}))
        .pipeline([lookup("Read", "In", json!({})), after("Read", "Succeeded", using)]);
    for runner in Runner::both() {
        runner.run(&factory).succeeded();
        assert_eq!(
            factory.json_lines("out.json")[0]["note"],
            "9007199254740995 12345678901234567890.10 2021-06-02T14:02:47.1696724Z"
        );
    }
}

#[test]
fn every_row_comes_unless_a_limit_is_given() {
    let names = (1..=20).map(|column| format!("column_{column}")).collect::<Vec<_>>().join(",");
    let row = format!("{}\n", ["some value"; 20].join(","));
    let factory = reading("DelimitedText", &format!("{names}\n{}", row.repeat(100_000)), false);
    let run = factory.run().succeeded();
    assert!(run.output("Read")["count"] == 100_000 && run.warnings("Read").is_empty());
    assert_eq!(run.output("Read")["value"][99_999]["column_20"], "some value");
    let run = factory.run_with(&["--lookup-row-limit", "5000"]).succeeded();
    assert!(run.output("Read")["count"] == 5000 && run.warnings("Read").contains("--lookup-row-limit"));
}

#[test]
fn a_result_past_the_size_limit_fails() {
    reading("DelimitedText", &format!("n\n{}", format!("{}\n", "x".repeat(1 << 20)).repeat(64)), false)
        .run()
        .failed_with(&["64 MiB"]);
}

#[test]
fn a_bad_row_matters_only_if_it_would_be_returned() {
    assert_eq!(
        reading("DelimitedText", "a,b\n1,2\n3\n", true).run().succeeded().output("Read"),
        &json!({"firstRow": {"a": "1", "b": "2"}})
    );
    reading("DelimitedText", "a,b\n3\n1,2\n", true).run().failed_with(&["line 2"]);
    reading("DelimitedText", "a,b\n1,2\n3\n", false).run().failed_with(&["line 3"]);
}
