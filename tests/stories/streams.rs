//! A store without ranges, as HTTP is.

use gristmill_tests::website::Website;
use gristmill_tests::{Factory, copy, lookup};
use serde_json::{Value, json};

fn reading(site: &Website, kind: &str, path: &str) -> Factory {
    let factory = Factory::default();
    factory.store("Site", "HttpServer", json!({"url": site.url}));
    factory.dataset(
        "In",
        kind,
        "Site",
        json!({"location": {"type": "HttpServerLocation", "relativeUrl": path}}),
    );
    factory
}

fn lines(word: &str) -> String {
    (0..200_000).map(|number| format!("{{\"{word}\":{number}}}\n")).collect()
}

#[test]
fn a_first_row_comes_without_the_rest_of_the_file() {
    let site = Website::start(&json!({"/rows": [{"text": lines("a"), "cut": true, "hold": true}]}));
    let factory = reading(&site, "Json", "rows");
    let run = factory.pipeline([lookup("Read", "In", json!({}))]).run().succeeded();
    assert_eq!(run.output("Read")["firstRow"], json!({"a": 0}));
    assert_eq!(
        site.requests().iter().map(|request| &request["headers"]["range"]).collect::<Vec<_>>(),
        [&Value::Null]
    );
}

#[test]
fn an_answer_that_breaks_off_goes_on_only_if_it_is_the_same() {
    let cut = json!({"text": lines("a"), "cut": true});
    let site = Website::start(
        &json!({"/same": [cut, cut, {"text": lines("a")}], "/other": [cut, {"text": lines("b")}]}),
    );
    let factory = reading(&site, "Json", "same");
    factory.files("Out", "Json", "out.json", json!({})).copy(json!({})).run().succeeded();
    assert!(factory.text("out.json") == lines("a"));

    let factory = reading(&site, "Json", "other");
    factory.files("Out", "Json", "out.json", json!({})).copy(json!({})).run().failed_with(&["broke off"]);
    assert!(factory.tree("").is_empty());
}

#[test]
fn what_only_a_replaced_store_reads_is_accepted() {
    let factory = Factory::default();
    let host = factory.put("site/a.txt", "x").local("site");
    factory.store("Site", "FileServer", json!({"host": host})).files("Out", "Binary", "out/", json!({}));
    let settings =
        json!({"source": {"storeSettings": {"requestMethod": "GET", "requestTimeout": "00:01:00"}}});
    factory.pipeline([copy("Copy", "In", "Out", settings)]);
    let run = |location| factory.dataset("In", "Binary", "Site", json!({"location": location})).run();
    run(json!({"type": "HttpServerLocation", "relativeUrl": "a.txt"})).succeeded();
    assert_eq!(factory.text("out/a.txt"), "x");
    run(json!({"type": "FileServerLocation", "fileName": "a.txt"})).exited(2);
}
