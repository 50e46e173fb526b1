//! REST as a source and a sink, and HTTP as a source of files.

use gristmill_tests::{Factory, Runner, Website, lookup, merge, python};
use serde_json::{Value, json};

use super::web::secure;

/// `In` is `path` on the site, and `Out` is a file of JSON lines.
pub fn reading(site: &Website, path: &str, source: Value) -> Factory {
    let factory = Factory::default();
    factory.store("Api", "RestService", json!({"url": site.url, "authenticationType": "Anonymous"}));
    factory.dataset("In", "RestResource", "Api", json!({"relativeUrl": path})).files(
        "Out",
        "Json",
        "out.json",
        json!({}),
    );
    factory.copy(
        json!({"source": merge(json!({"type": "RestSource", "requestInterval": "00.00:00:00.010"}), source)}),
    );
    factory
}

#[test]
fn pages_become_rows_with_every_digit() {
    for runner in Runner::both() {
        let site = Website::start(&json!({
            "/orders": [{"text": r#"{"value": [{"id": 9007199254740993, "sum": 0.12345678901234567890123}], "@odata.nextLink": "{self}/orders?page=2"}"#}],
            "/orders?page=2": [{"status": 429, "headers": {"Retry-After": "0"}}, {"json": {"value": [], "@odata.nextLink": "orders?page=3"}}],
            "/orders?page=3": [{"text": r#"{"value": [{"id": 2, "sum": 7}]}"#, "cut": true}, {"text": r#"{"value": [{"id": 2, "sum": 7}]}"#, "gzip": true}],
        }));
        let factory = reading(&site, "orders", json!({}));
        let mappings = ["id", "sum"]
            .map(|name| json!({"source": {"path": format!("['{name}']")}, "sink": {"name": name}}));
        factory.files("Out", "DelimitedText", "out.csv", json!({})).copy(json!({
            "source": {"paginationRules": {"AbsoluteUrl": "$['@odata.nextLink']"}, "requestInterval": 10},
            "translator": {"collectionReference": "$['value']", "mappings": mappings},
        }));
        runner.run(&factory).succeeded();
        let rows = python::sql(&format!(
            "from read_csv('{}', all_varchar = true) where id is not null",
            factory.local("out.csv").display()
        ));
        assert_eq!(rows["rows"], json!([["9007199254740993", "0.12345678901234567890123"], ["2", "7"]]));
    }
}

#[test]
fn counting_and_links_end_where_they_should() {
    let site = Website::start(&json!({
        "/count?at=0": [{"json": [{"n": 1}, {"n": 2}]}], "/count?at=2": [{"json": [{"n": 3}]}], "/count": [{"json": []}],
        "/link": [{"json": [{"n": 1}, {"n": 2}], "headers": {"Link": "</count?at=2>; rel=\"next\""}}],
        "/same": [{"json": [{"n": 1}]}],
    }));
    let counting =
        |more| json!({"paginationRules": merge(json!({"QueryParameters.{at}": "RANGE:0::2"}), more)});
    for (path, source) in [
        ("count?at={at}", counting(json!({"EndCondition:$": "Empty"}))),
        ("count?at={at}", counting(json!({}))),
        ("link", json!({})),
    ] {
        let factory = reading(&site, path, source);
        factory.run().succeeded();
        assert_eq!(factory.json_lines("out.json"), json!([{"n": 1}, {"n": 2}, {"n": 3}]), "{path}");
    }
    let run = reading(&site, "count?at={at}", counting(json!({"MaxRequestNumber": 1}))).run().succeeded();
    assert!(run.warnings("Copy").contains("MaxRequestNumber"));
    reading(&site, "same?at={at}", counting(json!({}))).run().failed_with(&["never end", "EndCondition"]);
    reading(&site, "same", json!({"paginationRules": {"Next": "$.a"}}))
        .run()
        .refused_with(&["not a pagination rule"]);
}

#[test]
fn a_bad_page_fails_the_copy_and_leaves_no_file() {
    let first = |next: &str| json!([{"json": {"next": next}}]);
    let site = Website::start(
        &json!({"/a": first("/gone"), "/b": first("/html"), "/html": [{"text": "<html>Sign in</html>"}]}),
    );
    for (path, part) in [("a", "404"), ("b", "page 2")] {
        let factory = reading(&site, path, json!({"paginationRules": {"AbsoluteUrl": "$.next"}}));
        factory.run().failed_with(&[part]);
        assert_eq!(factory.tree("").len(), 0);
    }
}

#[test]
fn oauth_gets_one_token_for_all_pages() {
    let site = Website::start(&json!({
        "/token": [{"json": {"access_token": "planted-token", "expires_in": 3600}}],
        "/rows": [{"json": {"next": "/rows?2"}}, {"json": {}}],
    }));
    let factory = reading(
        &site,
        "rows",
        json!({"requestMethod": "POST", "requestBody": "{\"q\": 1}", "additionalHeaders": {"X-A": "b"}, "paginationRules": {"AbsoluteUrl": "$.next"}}),
    );
    let sign_in = json!({
        "url": site.url, "authenticationType": "OAuth2ClientCredential", "tokenEndpoint": format!("{}/token", site.url),
        "clientId": "me", "clientSecret": secure("planted&secret"), "scope": "read", "authHeaders": {"X-Key": secure("planted-key")},
    });
    assert!(!factory.store("Api", "RestService", sign_in).run().succeeded().stdout.contains("planted"));
    let requests = site.requests();
    assert_eq!(site.lines(), ["POST /token", "POST /rows", "POST /rows?2"]);
    assert_eq!(
        requests[0]["body"],
        "grant_type=client_credentials&client_id=me&scope=read&client_secret=planted%26secret"
    );
    assert_eq!(
        ["authorization", "x-key", "x-a"].map(|name| &requests[2]["headers"][name]),
        ["Bearer planted-token", "planted-key", "b"]
    );
    assert_eq!(site.bodies()[2], json!({"q": 1}));
}

#[test]
fn a_sink_sends_batches_and_says_how_far_it_came() {
    let site = Website::start(&json!({"/good": [{"status": 429}, {}], "/bad": [{}, {"status": 500}]}));
    let send = |path: &str| {
        let factory = Factory::default();
        factory.put("in.csv", "id,city\n1,Köln\n2,\n3,Oslo\n").files(
            "In",
            "DelimitedText",
            "in.csv",
            json!({}),
        );
        factory.store("Api", "RestService", json!({"url": site.url})).dataset(
            "Out",
            "RestResource",
            "Api",
            json!({"relativeUrl": path}),
        );
        let mappings = json!([{"source": {"name": "id"}, "sink": {"path": "$.id", "type": "Int32"}}, {"source": {"name": "city"}, "sink": {"path": "$.at.city"}}]);
        factory.copy(json!({"sink": {"type": "RestSink", "writeBatchSize": 2, "httpCompressionType": "gzip"}, "translator": {"mappings": mappings}})).run()
    };
    assert_eq!(send("good").succeeded().output("Copy")["rowsCopied"], 3);
    assert_eq!(
        site.bodies()[1..],
        [
            json!([{"id": 1, "at": {"city": "Köln"}}, {"id": 2, "at": {"city": null}}]),
            json!([{"id": 3, "at": {"city": "Oslo"}}])
        ]
    );
    assert_eq!(send("bad").failed_with(&["500"]).output("Copy")["rowsCopied"], 2);
    assert_eq!(site.lines().len(), 5);
}

#[test]
fn a_url_is_a_file_of_any_format() {
    let large = "0123456789".repeat(1 << 20);
    for runner in Runner::both() {
        let site = Website::start(
            &json!({"/data/a%20b.csv": [{"text": "n;t\n1;x\n"}], "/data/large.bin": [{"text": large, "cut": true}, {"text": large}]}),
        );
        let factory = Factory::default();
        factory.store("Site", "HttpServer", json!({"url": format!("{}/data/", site.url), "authenticationType": "Basic", "userName": "me", "password": secure("p")}));
        let at = |path: &str| json!({"location": {"type": "HttpServerLocation", "relativeUrl": path}});
        factory.dataset(
            "Text",
            "DelimitedText",
            "Site",
            merge(at("a b.csv"), json!({"columnDelimiter": ";", "firstRowAsHeader": true})),
        );
        factory.dataset("In", "Binary", "Site", at("large.bin?v=1")).files(
            "Out",
            "Binary",
            "out/",
            json!({}),
        );
        let source =
            json!({"source": {"storeSettings": {"type": "HttpReadSettings", "requestMethod": "GET"}}});
        factory.pipeline([
            lookup("Read", "Text", source.clone()),
            gristmill_tests::copy("Copy", "In", "Out", source),
        ]);
        assert_eq!(runner.run(&factory).succeeded().output("Read")["firstRow"], json!({"n": "1", "t": "x"}));
        assert!(factory.text("out/large.bin") == large);
        assert!(
            site.requests().iter().all(|request| request["headers"]["authorization"] == "Basic bWU6cA==")
        );
        assert_eq!(site.lines().len(), 3);
        runner.run(factory.dataset("In", "Binary", "Site", at("gone"))).failed_with(&["404"]);
    }
}
