//! A paged source gives every page once, or an error.

use gristmill_tests::{Factory, Runner, Website, activity, merge};
use serde_json::{Value, json};

use super::rest::reading;

/// An answer whose `value` has these ids.
fn page(ids: &[u32], more: Value) -> Value {
    json!({"json": merge(json!({"value": ids.iter().map(|id| json!({"id": id})).collect::<Value>()}), more)})
}

fn ids_of(collection: &str) -> Value {
    json!({"collectionReference": collection, "mappings": [{"source": {"path": "id"}, "sink": {"name": "id"}}]})
}

fn paged(site: &Website, path: &str, rules: Value) -> Factory {
    let factory = reading(site, path, json!({}));
    factory.copy(
        json!({"source": {"paginationRules": rules, "requestInterval": 0}, "translator": ids_of("$.value")}),
    );
    factory
}

/// Those that a run without a warning copies.
#[track_caller]
fn ids(factory: &Factory) -> Vec<u64> {
    assert_eq!(factory.run().succeeded().warnings("Copy"), "");
    factory.json_lines("out.json").as_array().unwrap().iter().map(|row| row["id"].as_u64().unwrap()).collect()
}

#[test]
fn one_link_may_lead_to_every_page() {
    let to = |path: &str| json!({"next": path});
    let site = Website::start(&json!({
        "/ends": [page(&[1, 2], to("/ends")), page(&[3], to("/ends")), page(&[], to("/ends")), page(&[4], to("/ends")), page(&[5], json!({}))],
        "/dries": [page(&[1], to("/scroll"))],
        "/scroll": [page(&[2], to("/scroll")), page(&[3], to("/scroll")), page(&[], to("/scroll"))],
        "/first": [page(&[1], to("/last"))],
        "/last": [page(&[2], to("/last"))],
    }));
    for (path, expected) in [("ends", &[1, 2, 3, 4, 5][..]), ("dries", &[1, 2, 3]), ("first", &[1, 2])] {
        assert_eq!(ids(&paged(&site, path, json!({"AbsoluteUrl": "$.next"}))), expected, "{path}");
    }
}

#[test]
fn a_rule_that_repeats_a_page_fails_before_its_rows_go_on_twice() {
    let timed: Vec<_> = (0..9).map(|took| page(&[1, 2], json!({"nextPage": 2, "took": took}))).collect();
    let site = Website::start(&json!({
        "/plain": [page(&[1, 2], json!({"nextPage": 2}))], "/timed": timed, "/sink": [{}],
        "/a": [page(&[1], json!({"next": "/b"}))], "/b": [page(&[2], json!({"next": "/a"}))],
    }));
    for (path, rules, part) in [
        ("plain", json!({"QueryParameters.pgae": "$.nextPage"}), "Page 2"),
        ("timed", json!({"QueryParameters.pgae": "$.nextPage"}), "Page 2"),
        ("plain?pgae={n}", json!({"QueryParameters.{n}": "RANGE:1:3:1"}), "Page 2"),
        ("plain", json!({"QueryParameters.pgae": "$.nextPage", "MaxRequestNumber": 2}), "Page 2"),
        ("a", json!({"AbsoluteUrl": "$.next"}), "Page 3"),
    ] {
        let factory = paged(&site, path, rules);
        factory.run().failed_with(&[part, "same rows as page 1", "paginationRules"]);
        assert!(factory.tree("").is_empty());
    }
    let factory = reading(&site, "plain", json!({}));
    factory.dataset("Out", "RestResource", "Api", json!({"relativeUrl": "sink"}));
    let source = json!({"paginationRules": {"QueryParameters.pgae": "$.nextPage"}});
    factory
        .copy(json!({"source": source, "sink": {"writeBatchSize": 1}, "translator": ids_of("$.value")}))
        .run()
        .exited(1);
    assert!(site.lines().iter().filter(|line| *line == "POST /sink").count() <= 2);
}

#[test]
fn a_rule_that_misses_the_next_link_offers_its_name() {
    let site = Website::start(&json!({
        "/near": [page(&[1], json!({"next": "/one"}))],
        "/far": [page(&[1], json!({"@odata.nextLink": "{self}/one"}))],
        "/token": [page(&[1], json!({"meta": {"next_cursor": "b"}}))],
        "/header": [merge(page(&[1], json!({})), json!({"headers": {"x-ms-continuation": "b"}}))],
        "/link": [merge(page(&[1], json!({})), json!({"headers": {"Link": "</one>; rel=next"}}))],
        "/one": [page(&[7], json!({"next": null, "next_payment": "2025-01-01", "self": "/one"}))],
    }));
    for (path, rules, meant) in [
        ("near", json!({"AbsoluteUrl": "$.nxt"}), "'$.next'"),
        ("far", json!({"AbsoluteUrl": "$.nxt"}), "$['@odata.nextLink']"),
        ("token", json!({"QueryParameters.cursor": "$.cursor"}), "'$.meta.next_cursor'"),
        ("header", json!({"Headers.from": "Headers.continuation"}), "Headers.x-ms-continuation"),
        ("link", json!({"AbsoluteUrl": "$.next"}), "supportRFC5988"),
        ("near", json!({"AbsoluteUrl": "$.next", "EndCondition:$.nxt": "NonExist"}), "'$.next'"),
        (
            "one?n={n}",
            json!({"QueryParameters.{n}": "RANGE:1::1", "EndCondition:$.data": "Empty"}),
            "$['value']",
        ),
    ] {
        paged(&site, path, rules).run().failed_with(&["Did you mean", meant]);
    }
    for rule in ["$.next", "$.nextLink"] {
        assert_eq!(ids(&paged(&site, "one", json!({"AbsoluteUrl": rule}))), [7]);
    }
}

#[test]
fn a_count_ends_at_empty_pages_whatever_is_around_them() {
    let site = Website::start(
        &json!({"/n": [page(&[1], json!({"at": 1})), page(&[], json!({"at": 2})), page(&[], json!({"at": 3}))]}),
    );
    assert_eq!(ids(&paged(&site, "n?at={n}", json!({"QueryParameters.{n}": "RANGE:1::1"}))), [1]);
}

#[test]
fn a_collection_that_no_record_has_fails_and_an_empty_one_does_not() {
    let site = Website::start(&json!({"/full": [page(&[1], json!({}))], "/empty": [page(&[], json!({}))]}));
    for (collection, hint) in [("$.valeu", "Did you mean 'value'?"), ("$.data.items", "Choose from: value")] {
        let factory = reading(&site, "full", json!({}));
        factory
            .copy(json!({"translator": ids_of(collection)}))
            .run()
            .failed_with(&["collectionReference", hint]);
        assert!(factory.tree("").is_empty());
    }
    assert!(ids(&paged(&site, "empty", json!({}))).is_empty());

    // One file in four has it, so most splits do not.
    for runner in Runner::both() {
        let factory = Factory::default();
        ["a", "b", "c"].iter().for_each(|name| _ = factory.put(&format!("in/{name}.json"), r#"{"n": 0}"#));
        factory.put("in/d.json", r#"{"value": [{"id": 4}]}"#);
        factory.files("In", "Json", "in/", json!({})).files("Out", "Json", "out/", json!({}));
        runner
            .run(factory.copy(json!({"translator": ids_of("$.values")})))
            .failed_with(&["collectionReference"]);
        assert!(factory.tree("out").is_empty());
        runner.run(factory.copy(json!({"translator": ids_of("$.value")}))).succeeded();
        assert_eq!(factory.json_lines("out/d.json"), json!([{"id": 4}]));
    }
}

#[test]
fn a_misspelt_path_in_a_mapping_fails_and_an_absent_one_is_null() {
    let factory = Factory::default();
    factory.put("in.json", r#"{"customer": {"email": "a@b"}, "line1": "x", "data": 1}"#);
    factory.files("In", "Json", "in.json", json!({})).files("Out", "Json", "out.json", json!({}));
    let run = |path: &str| {
        factory
            .copy(json!({"translator": {"mappings": [{"source": {"path": path}, "sink": {"name": "v"}}]}}))
            .run()
    };
    run("$.customer.emial").failed_with(&["Did you mean 'email'?"]);
    for path in ["$.line2", "$.date"] {
        run(path).succeeded();
        assert_eq!(factory.json_lines("out.json"), json!([{"v": null}]));
    }
}

#[test]
fn a_post_is_sent_again_only_if_it_was_refused() {
    let good = json!({"json": [{"id": 1}]});
    let site = Website::start(&json!({
        "/failed": [{"status": 500}, good], "/gateway": [{"status": 503}, good],
        "/cut": [merge(good.clone(), json!({"cut": true})), good], "/dropped": [{"drop": true}, good],
        "/busy": [{"status": 429}, {"status": 503, "headers": {"Retry-After": "0"}}, good],
        "/moved": [{"status": 303, "headers": {"Location": "/result"}}], "/result": [{"status": 429}, {"status": 500}, good],
        "/file": [{"status": 502}, good], "/sink": [{"status": 503}, {}], "/web": [{"drop": true}, {}],
    }));
    let (post, sent) = (json!({"requestMethod": "POST"}), |line: &str| {
        site.lines().iter().filter(|own| *own == line).count()
    });
    for path in ["failed", "gateway", "cut", "dropped"] {
        reading(&site, path, post.clone()).run().failed_with(&["not sent again", "'retry'"]);
        assert_eq!(sent(&format!("POST /{path}")), 1);
    }
    for (path, posts) in [("busy", 3), ("moved", 1)] {
        assert_eq!(
            (ids(&reading(&site, path, post.clone())), sent(&format!("POST /{path}"))),
            (vec![1], posts)
        );
    }
    let factory = reading(&site, "result", json!({}));
    factory.dataset("Out", "RestResource", "Api", json!({"relativeUrl": "sink"}));
    factory.copy(json!({"sink": {"requestMethod": "PATCH"}})).run().failed_with(&["not sent again"]);
    factory.store("Site", "HttpServer", json!({"url": site.url}));
    factory.dataset(
        "In",
        "Json",
        "Site",
        json!({"location": {"type": "HttpServerLocation", "relativeUrl": "file"}}),
    );
    factory.copy(json!({"source": {"storeSettings": post}})).run().failed_with(&["not sent again"]);
    factory.pipeline([activity(
        "Web",
        "WebActivity",
        json!({"method": "POST", "url": format!("{}/web", site.url)}),
    )]);
    factory.run().exited(1);
    assert_eq!(["PATCH /sink", "POST /file", "POST /web"].map(sent), [1; 3]);
}

#[test]
fn an_answer_that_stalls_halfway_times_out() {
    let site = Website::start(&json!({"/slow": [{"json": [{"id": 1}], "cut": true, "hold": true}]}));
    let factory = reading(&site, "slow", json!({"httpRequestTimeout": "00:00:01"}));
    factory.run().failed_with(&["was silent for 1 seconds"]);
    factory.store("Site", "HttpServer", json!({"url": site.url}));
    factory.dataset(
        "In",
        "Json",
        "Site",
        json!({"location": {"type": "HttpServerLocation", "relativeUrl": "slow"}}),
    );
    factory
        .copy(json!({"source": {"storeSettings": {"requestTimeout": "00:00:01"}}}))
        .run()
        .failed_with(&["was silent"]);
    assert!(factory.tree("").is_empty());
}

#[test]
fn pages_whose_data_is_in_no_array_are_all_read() {
    let mut answers: Vec<_> = (0..7).map(|n| json!({"json": {"n": n, "errors": []}})).collect();
    answers.push(json!({"status": 204}));
    let site = Website::start(&json!({"/n": answers, "/never": [{"json": []}]}));
    let counting = json!({"paginationRules": {"QueryParameters.{n}": "RANGE:1::1"}});
    let factory = reading(&site, "n?at={n}", counting.clone());
    factory.run().succeeded();
    assert_eq!(factory.json_lines("out.json").as_array().unwrap().len(), 7);
    let mistaken = merge(counting, json!({"paginationRules": {"EndCondition:$.done": "Exist"}}));
    reading(&site, "never?at={n}", mistaken).run().failed_with(&["100 pages", "EndCondition"]);
}
