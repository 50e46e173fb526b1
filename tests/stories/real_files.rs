//! Files and answers as people and other programs really write them.

use gristmill_tests::{Factory, Website, activity, copy, lookup, merge, python, reference};
use serde_json::{Value, json};

use super::control_flow::{set, with_variables};

/// Copies `content`, a file of this `kind`, to `out.json`.
fn to_json(kind: &str, content: impl AsRef<[u8]>, dataset: Value, settings: Value) -> Factory {
    let factory = Factory::default();
    factory.put("in", content).files("In", kind, "in", dataset);
    factory.files("Out", "Json", "out.json", json!({})).copy(settings);
    factory
}

fn rows(factory: &Factory) -> Value {
    factory.run().succeeded();
    factory.json_lines("out.json")
}

fn csv(content: &str) -> Factory {
    to_json("DelimitedText", content, json!({}), json!({}))
}

fn parquet(factory: &Factory) -> Value {
    factory.files("Out", "Parquet", "out.parquet", json!({})).run().succeeded();
    python::sql(&format!("from '{}'", factory.local("out.parquet").display()))
}

#[test]
fn a_column_without_a_name_of_its_own_gets_one() {
    assert_eq!(rows(&csv(",name,n\n0,a,1\n")), json!([{"Prop_0": "0", "name": "a", "n": "1"}]));
    assert_eq!(rows(&csv("id,Name,Name\n1,a,b\n")), json!([{"id": "1", "Name": "a", "Name_2": "b"}]));
}

#[test]
fn what_follows_the_rows_of_a_report_is_left_out_but_a_short_row_is_not() {
    let clean = json!([{"id": "1", "name": "a", "n": "2"}]);
    for end in ["\nTotal rows: 1\nPrinted by the ledger\n", "\u{1a}", "\r\n(1 row affected)\r\n"] {
        assert_eq!(rows(&csv(&format!("id,name,n\n1,a,2\n{end}"))), clean, "{end:?}");
    }
    assert!(csv("id,name,n\n1,a,2\n\nTotal: 1\n").run().succeeded().warnings("Copy").contains("footer"));
    csv("id,name,n\n1,a,2\n\n2,b\n").run().failed_with(&["line 4"]);
}

#[test]
fn a_quoted_word_may_start_a_field() {
    let dataset = json!({"columnDelimiter": ";"});
    let factory = to_json("DelimitedText", "id;note;n\n1;\"A\" is the rate;5\n", dataset, json!({}));
    assert_eq!(rows(&factory), json!([{"id": "1", "note": "\"A\" is the rate", "n": "5"}]));
}

#[test]
fn amounts_are_read_as_ledgers_write_them() {
    let amounts = |culture: &str, values: &str| {
        let mappings = json!([{"source": {"name": "v", "type": "Decimal"}, "sink": {"path": "v"}}]);
        let translator = json!({"mappings": mappings, "typeConversionSettings": {"culture": culture}});
        let dataset = json!({"columnDelimiter": "|"});
        to_json("DelimitedText", format!("v\n{values}\n"), dataset, json!({"translator": translator}))
    };
    for (culture, values, expected) in [
        ("en-US", "5.00-\n(33.52)\n$1,234.50", r#"[{"v":-5.00},{"v":-33.52},{"v":1234.50}]"#),
        ("de-CH", "1'234.50\n1’234.50", r#"[{"v":1234.50},{"v":1234.50}]"#),
        ("sv-SE", "−5", r#"[{"v":-5}]"#),
    ] {
        assert_eq!(rows(&amounts(culture, values)).to_string(), expected);
    }
    let failed = amounts("en-US", "1.234,5").run().failed_with(&["'1.234,5'"]);
    assert!(!failed.stdout.contains("Set 'culture'"), "{}", failed.stdout);
}

#[test]
fn json_may_hold_what_python_javascript_and_dotnet_write() {
    let found =
        parquet(&to_json("Json", "{\"v\": NaN, \"t\": \"cut \\ud83d\"}\n{\"v\": 1.5}", json!({}), json!({})));
    assert_eq!(found["types"]["v"], "DOUBLE");
    assert_eq!(found["rows"], json!([["nan", "cut \u{fffd}"], ["1.5", null]]));

    let dates = r#"{"t": "/Date(1451606400123)/"} {"t": {"$date": "2016-01-01T00:00:00.123Z"}} {"t": {"$date": 1451606400123}}"#;
    let mappings = json!([{"source": {"path": "t"}, "sink": {"name": "t", "type": "DateTime"}}]);
    let found = parquet(&to_json("Json", dates, json!({}), json!({"translator": {"mappings": mappings}})));
    assert_eq!(found["rows"], json!(vec![["2016-01-01 00:00:00.123"]; 3]));
}

#[test]
fn long_numbers_reach_parquet_as_numbers() {
    let content =
        "{\"big\": 123456789012345678901234, \"fine\": 0.10000000000000001}\n{\"big\": 1, \"fine\": 0.25}";
    let found = parquet(&to_json("Json", content, json!({}), json!({})));
    for (column, name) in ["big", "fine"].into_iter().enumerate() {
        assert!(found["types"][name].as_str().unwrap().starts_with("DECIMAL"), "{found}");
        let first = found["rows"][0][column].as_str().unwrap().trim_end_matches('0').trim_end_matches('.');
        assert_eq!(first, ["123456789012345678901234", "0.10000000000000001"][column]);
    }
}

#[test]
fn the_json_function_takes_single_quotes() {
    let factory = Factory::default();
    factory.define("pipeline", "Main", with_variables([set("Set", "n", "@json('{''one'':1}').one")]));
    assert_eq!(factory.run().succeeded().output("Set")["value"], 1);
}

#[test]
fn a_path_may_slice_filter_and_spread() {
    let record = json!({"value": [{"id": 1}, {"id": 2}], "a": [{"b": 3}, {"b": 4}],
        "links": [{"rel": "self", "href": "here"}, {"rel": "next", "href": "there"}]});
    let paths =
        [("last", "$.value[-1:].id"), ("next", "$.links[?(@.rel=='next')].href"), ("all", "$['a'][*]['b']")];
    let mappings = paths.map(|(name, path)| json!({"source": {"path": path}, "sink": {"path": name}}));
    let factory =
        to_json("Json", record.to_string(), json!({}), json!({"translator": {"mappings": mappings}}));
    assert_eq!(rows(&factory), json!([{"last": 2, "next": "there", "all": [3, 4]}]));
}

#[test]
fn an_answer_is_read_in_its_charset_and_a_filter_finds_the_next_page() {
    let page = |text: &str| json!([{"text": text, "encoding": "latin-1", "headers": {"Content-Type": "application/json; charset=ISO-8859-1"}}]);
    let site = Website::start(&json!({
        "/": page(r#"{"town": "Köln", "links": [{"rel": "next", "href": "{self}/2"}]}"#),
        "/2": page(r#"{"town": "Århus", "links": []}"#),
    }));
    let factory = Factory::default();
    factory.store("Api", "RestService", json!({"url": site.url, "authenticationType": "Anonymous"}));
    factory.dataset("In", "RestResource", "Api", json!({})).files("Out", "Json", "out.json", json!({}));
    let source = json!({"paginationRules": {"AbsoluteUrl": "$.links[?(@.rel=='next')].href"}});
    let web = activity("Web", "WebActivity", json!({"method": "GET", "url": site.url}));
    let run = factory.pipeline([copy("Copy", "In", "Out", json!({"source": source})), web]).run().succeeded();
    let found = factory.json_lines("out.json");
    assert_eq!([&found[0]["town"], &found[1]["town"], &run.output("Web")["town"]], ["Köln", "Århus", "Köln"]);
}

#[test]
fn the_markers_in_a_spark_folder_are_not_data() {
    let factory = Factory::default();
    factory
        .put("t/_SUCCESS", "")
        .put("t/_committed_17", "{\"added\": []}")
        .put("t/.part-0.parquet.crc", "crc");
    python::sql(&format!("copy (select 7 as n) to '{}'", factory.local("t/part-0.parquet").display()));
    factory.files("In", "Parquet", "t/", json!({})).files("Out", "Json", "out.json", json!({}));
    factory.copy(json!({"source": {"storeSettings": {"wildcardFileName": "*"}}, "sink": {"storeSettings": {"copyBehavior": "MergeFiles"}}}));
    assert_eq!(rows(&factory), json!([{"n": 7}]));
}

#[test]
fn a_file_without_rows_adds_none() {
    let merged = json!({"source": {"storeSettings": {"wildcardFileName": "*"}}, "sink": {"storeSettings": {"copyBehavior": "MergeFiles"}}});
    for (kind, one_row, without_rows) in [
        ("DelimitedText", "a,b\n1,2\n", &["", "\u{feff}", "\r\n\r\n", "sep=|", "a,b", "a,b\n"][..]),
        ("Json", r#"{"a": "1", "b": "2"}"#, &["", "\u{feff}", "\n", "[]"]),
    ] {
        for content in without_rows {
            let factory = Factory::default();
            factory.put("in/1", content).put("in/2", one_row).put("in/3", content);
            factory.files("In", kind, "in/", json!({})).files("Out", "Json", "out.json", json!({}));
            assert_eq!(rows(factory.copy(merged.clone())), json!([{"a": "1", "b": "2"}]), "{content:?}");
        }
    }
}

#[test]
fn a_question_mark_in_a_folder_s_name_is_no_wildcard() {
    let factory = Factory::default();
    factory.put("why?/a.bin", "a").files("In", "Binary", "why?/", json!({}));
    let settings = json!({"dataset": reference("In"), "timeout": "0.00:00:20", "childItems": true});
    let run = factory.pipeline([activity("Wait", "Validation", settings)]).run().succeeded();
    assert_eq!(run.output("Wait")["exists"], true);
}

#[test]
fn a_document_over_the_record_limit_gives_its_collection_with_the_fields_around_it() {
    let item = format!("{{\"pad\": \"{}\", \"n\": 2}}", "x".repeat(1 << 16));
    let content = format!("{{\"before\": 1, \"items\": [{}], \"after\": 3}}", vec![item; 2100].join(","));
    let mappings = [("$.before", "a"), ("n", "b"), ("$.after", "c")]
        .map(|(path, name)| json!({"source": {"path": path}, "sink": {"path": name}}));
    let translator = json!({"collectionReference": "$['items']", "mappings": mappings});
    let factory = to_json("Json", content, json!({}), json!({"translator": translator}));
    assert_eq!(rows(&factory), json!(vec![json!({"a": 1, "b": 2, "c": 3}); 2100]));
}

#[test]
fn a_legacy_json_format_picks_its_columns() {
    let factory = Factory::default();
    factory.put("in.json", json!({"order": 1, "lines": [{"item": "a"}, {"item": "b"}]}).to_string());
    let picked =
        json!({"jsonNodeReference": "$.lines", "jsonPathDefinition": {"id": "$.order", "what": "item"}});
    let format = merge(json!({"type": "JsonFormat", "filePattern": "setOfObjects"}), picked);
    factory.dataset("In", "FileShare", "Local", json!({"fileName": "in.json", "format": format}));
    let run = factory.pipeline([lookup("All", "In", json!({"firstRowOnly": false}))]).run().succeeded();
    assert_eq!(run.output("All")["value"], json!([{"id": 1, "what": "a"}, {"id": 1, "what": "b"}]));
}
