//! The AI Search sink, against a double that Microsoft's SDK fills and reads.

use gristmill_tests::relay::Relay;
use gristmill_tests::server::Server;
use gristmill_tests::{Factory, azurite, merge, python};
use serde_json::{Value, json};

const KEY: &str = "planted-admin-key";

struct Index(Server);

impl Index {
    /// Makes the index `products`, and the dataset `Out` for it.
    fn new(factory: &Factory, options: &[&str], fields: &[(&str, &str)]) -> Self {
        let index = Self(Server::double([&["cloud", "search", "--api-key", KEY], options].concat()));
        let field = |(name, kind): &(&str, &str)| {
            let more = match *kind {
                "Collection(Edm.Single)" => {
                    json!({"dimensions": 2, "vectorSearchProfile": "near", "searchable": true, "retrievable": true})
                }
                "Edm.ComplexType" => json!({"fields": [{"name": "city", "type": "Edm.String"}]}),
                _ => json!({"key": *name == "id"}),
            };
            merge(json!({"name": name, "type": kind}), more)
        };
        let vectors = json!({"algorithms": [{"name": "graph", "kind": "hnsw"}], "profiles": [{"name": "near", "algorithm": "graph"}]});
        let fields: Vec<_> = [("id", "Edm.String")].iter().chain(fields).map(field).collect();
        python::client(
            "search",
            &[&index.url(), KEY, "create"],
            &json!({"name": "products", "fields": fields, "vectorSearch": vectors}),
        );
        factory.store(
            "Search",
            "AzureSearch",
            json!({"url": index.url(), "key": {"type": "SecureString", "value": KEY}}),
        );
        factory.dataset("Out", "AzureSearchIndex", "Search", json!({"indexName": "products"}));
        index
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.0.port)
    }

    fn documents(&self) -> Value {
        python::client("search", &[&self.url(), KEY, "dump", "products"], &Value::Null)
    }
}

fn json_source(documents: Value) -> Factory {
    let factory = Factory::default();
    factory.put("in.json", documents.to_string()).files("In", "Json", "in.json", json!({}));
    factory
}

#[test]
fn a_table_is_indexed_through_207s_503s_and_batches_that_are_too_large() {
    let factory = Factory::default();
    let entity = |n: i64| {
        let typed = json!({"big": ["Int64", (i64::MAX - n).to_string()], "name": ["String", format!("ü \"{n}\"")], "sold": ["Boolean", "True"]});
        merge(json!({"PartitionKey": "p", "RowKey": format!("k{n}")}), typed)
    };
    factory.table("In", &azurite::table_of(&(0..250).map(entity).collect::<Vec<_>>()));
    let faults = ["--busy", "2", "--most-bytes", "5000", "--fail", r#"{"k7": [503, 409], "k200": [422]}"#];
    let index = Index::new(
        &factory,
        &faults,
        &[("big", "Edm.Int64"), ("name", "Edm.String"), ("sold", "Edm.Boolean")],
    );
    let mappings = [("RowKey", "id"), ("big", "big"), ("name", "name"), ("sold", "sold")]
        .map(|(from, to)| json!({"source": {"name": from}, "sink": {"name": to}}));
    let sink = json!({"type": "AzureSearchIndexSink", "writeBehavior": "Merge", "writeBatchSize": 100});
    let run = factory
        .copy(json!({"sink": sink, "translator": {"type": "TabularTranslator", "mappings": mappings}}))
        .run()
        .succeeded();
    assert_eq!(run.output("Copy")["rowsCopied"], 250);
    let document = |n: i64| {
        (
            format!("k{n}"),
            json!({"id": format!("k{n}"), "big": i64::MAX - n, "name": format!("ü \"{n}\""), "sold": true}),
        )
    };
    assert_eq!(index.documents(), (0..250).map(document).collect::<Value>());
}

#[test]
fn merge_keeps_what_a_null_would_clear_and_upload_replaces() {
    let factory = json_source(json!([{"id": "1", "a": "old", "b": "old"}]));
    let index = Index::new(&factory, &[], &[("a", "Edm.String"), ("b", "Edm.String")]);
    factory.copy(json!({})).run().succeeded();
    factory.put("in.json", r#"{"id": "1", "a": null, "b": "new"}"#).run().succeeded();
    assert_eq!(index.documents()["1"], json!({"id": "1", "a": "old", "b": "new"}));
    factory.copy(json!({"sink": {"writeBehavior": "Upload"}})).run().succeeded();
    assert_eq!(index.documents()["1"], json!({"id": "1", "a": null, "b": "new"}));
}

#[test]
fn collections_vectors_points_and_complex_types_are_written() {
    let point = json!({"type": "Point", "coordinates": [24.5, 60.25]});
    let document = json!({"id": "1", "tags": ["a", "b"], "vector": [0.5, -1.25], "place": point, "address": {"city": "Oulu"}});
    let factory = json_source(json!([document]));
    let fields = [
        ("tags", "Collection(Edm.String)"),
        ("vector", "Collection(Edm.Single)"),
        ("place", "Edm.GeographyPoint"),
        ("address", "Edm.ComplexType"),
    ];
    let index = Index::new(&factory, &[], &fields);
    factory.copy(json!({})).run().succeeded();
    let mut found = index.documents()["1"].take();
    found["place"].as_object_mut().unwrap().remove("crs");
    assert_eq!(found, document);
}

#[test]
fn what_the_index_lacks_is_named_before_anything_is_written() {
    let factory = Factory::default();
    let index = Index::new(
        factory.files("In", "DelimitedText", "in.csv", json!({})).copy(json!({})),
        &[],
        &[("name", "Edm.String")],
    );
    factory.put("in.csv", "id,nmae\n1,a\n").run().failed_with(&["'nmae'"]);
    factory.put("in.csv", "name\na\n").run().failed_with(&["SearchKeyMissing", "'id'"]);
    factory
        .dataset("Out", "AzureSearchIndex", "Search", json!({"indexName": "gone"}))
        .run()
        .failed_with(&["no search index 'gone'"]);
    factory.copy(json!({"sink": {"writeBatchSize": 1001}})).run().refused_with(&["writeBatchSize"]);
    assert_eq!(index.documents(), json!({}));
}

#[test]
fn a_refused_document_fails_the_copy_or_is_skipped_by_its_key() {
    let factory = json_source(json!([{"id": "good"}, {"id": "bad"}]));
    let index = Index::new(&factory, &["--fail", r#"{"bad": [400, 400]}"#], &[]);
    factory.copy(json!({})).run().failed_with(&["'bad'"]);
    let run = factory.copy(json!({"enableSkipIncompatibleRow": true})).run().succeeded();
    assert_eq!([&run.output("Copy")["rowsCopied"], &run.output("Copy")["rowsSkipped"]], [1, 1]);
    assert_eq!(index.documents(), json!({"good": {"id": "good"}}));
}

#[test]
fn the_search_example_runs() {
    let (example, scratch) = (super::commands::example("search"), Factory::default());
    let index = Index::new(&scratch, &[], &[("name", "Edm.String"), ("tags", "Collection(Edm.String)")]);
    example.write(
        "local.json",
        json!({"linkedServices": {"Search": {"typeProperties": {"url": index.url(), "key": KEY}}}})
            .to_string(),
    );
    example.call(&["run", ".", "Index", "--overrides", "local.json"]).succeeded();
    assert_eq!(
        index.documents()["rye"],
        json!({"id": "rye", "name": "Dark rye", "tags": ["wholemeal", "sourdough"]})
    );
}

#[test]
fn a_limit_of_one_connection_keeps_one_open() {
    let factory = json_source((0..400).map(|n| json!({"id": n.to_string()})).collect());
    let index = Index::new(&factory, &[], &[]);
    let relay = Relay::to(&index.url());
    factory.store("Search", "AzureSearch", json!({"url": relay.instead_in(&index.url()), "key": KEY}));
    factory.copy(json!({"sink": {"writeBatchSize": 1, "maxConcurrentConnections": 1}})).run().succeeded();
    assert_eq!((relay.peak(), index.documents().as_object().unwrap().len()), (1, 400));
}

#[test]
fn a_time_loses_digits_only_where_that_is_allowed() {
    let factory = json_source(json!({"id": "1", "at": "2024-06-01T12:00:00.123+02:00"}));
    let index = Index::new(&factory, &[], &[("at", "Edm.DateTimeOffset")]);
    assert_eq!(factory.copy(json!({})).run().succeeded().warnings("Copy"), "");
    factory.put("in.json", r#"{"id": "2", "at": "2024-06-01T10:00:00.1234Z"}"#);
    factory.run().failed_with(&["milliseconds", "allowDataTruncation"]);
    factory
        .copy(json!({"translator": {"typeConversion": true, "typeConversionSettings": {"allowDataTruncation": true}}}))
        .run()
        .succeeded();
    assert!(["1", "2"].iter().all(|id| index.documents()[id]["at"] == "2024-06-01T10:00:00.123Z"));
}
