//! Columns keep their shapes and types from Parquet to Parquet, as pyarrow and DuckDB see them.

use gristmill_tests::{Factory, Runner, python};
use serde_json::{Value, json};

/// Writes a fixture, unless `command` is "describe", and gives the file as pyarrow reads it.
fn pyarrow(factory: &Factory, command: &str, path: &str, rows: Value) -> Value {
    python::client("shapes", &[command, factory.local(path).to_str().unwrap()], &rows)
}

fn written(factory: &Factory) -> Value {
    pyarrow(factory, "describe", "out.parquet", Value::Null)
}

fn from_parquet(path: &str) -> Factory {
    let factory = Factory::default();
    factory.files("In", "Parquet", path, json!({})).files("Out", "Parquet", "out.parquet", json!({}));
    factory.copy(json!({}));
    factory
}

fn mapping(names: &[(&str, &str)]) -> Value {
    let entry = |(from, to): &(&str, &str)| json!({"source": {"name": from}, "sink": {"name": to}});
    json!({"translator": {"mappings": names.iter().map(entry).collect::<Value>()}})
}

fn duckdb_writes(factory: &Factory, select: &str) {
    factory.put("in.parquet", "");
    python::sql(&format!(
        "copy ({select}) to '{}' (geoparquet_version 'none')",
        factory.local("in.parquet").display()
    ));
}

#[test]
fn untouched_columns_pass_through_in_one_process_and_across_several() {
    let factory = from_parquet("in.parquet");
    for fixture in ["int96", "every-shape"] {
        let source = pyarrow(&factory, fixture, "in.parquet", Value::Null);
        for runner in Runner::both() {
            assert_eq!(runner.run(&factory).succeeded().warnings("Copy"), "");
            assert_eq!(written(&factory), source);
        }
    }
    let source = pyarrow(&factory, "describe", "in.parquet", Value::Null);
    factory.copy(mapping(&[("ITEMS ", "a"), ("id", "b")])).run().succeeded();
    for part in ["types", "values"] {
        assert_eq!(written(&factory)[part], json!({"a": source[part]["items"], "b": source[part]["id"]}));
    }
}

#[test]
fn json_gets_real_nesting_and_text_gets_json() {
    let factory = from_parquet("in.parquet");
    pyarrow(&factory, "every-shape", "in.parquet", Value::Null);
    factory.files("Out", "Json", "out.json", json!({})).run().succeeded();
    let wide = "123456789012345678901234567890123456789012.50";
    let items = format!(
        r#"[{{"id":1,"price":{wide},"wait":"00:01:30","at":"2024-02-29T12:00:00.000001+00:00","tags":["a\"",null]}},null]"#
    );
    let rest = r#""lookup":{"1":[0.5],"2":null},"clock":"01:02:03","id":"00000000-0000-0000-0000-0000000000ab","half":1.5,"fixed":"YWJj""#;
    let first = format!(r#"{{"n":1,"items":{items},{rest},"wide":{wide},"nothing":null}}"#);
    assert_eq!(factory.text("out.json").lines().next(), Some(first.as_str()));

    factory.files("Out", "DelimitedText", "out.csv", json!({"escapeChar": "\""})).run().succeeded();
    let path = factory.local("out.csv").display().to_string();
    let found = python::sql(&format!("select items, wide from read_csv('{path}', all_varchar = true)"));
    assert_eq!(found["rows"], json!([[items, wide], ["[]", "1.25"], [null, null]]));
}

#[test]
fn geometries_and_intervals_keep_their_declarations() {
    let factory = from_parquet("in.parquet");
    duckdb_writes(
        &factory,
        "select 'POINT(1 2)'::geometry g, ['POINT(3 4)'::geometry] gs, interval '14 months 3 days 1 second' i",
    );
    let source = pyarrow(&factory, "describe", "in.parquet", Value::Null);
    assert!(source["leaves"][0].as_str().unwrap().contains("Geometry"), "{source}");
    for runner in Runner::both() {
        runner.run(&factory).succeeded();
        assert_eq!(written(&factory), source);
    }

    pyarrow(&factory, "geoparquet", "in.parquet", Value::Null);
    factory.copy(mapping(&[("place", "site")])).run().succeeded();
    let column = json!({"encoding": "WKB", "geometry_types": [], "crs": null});
    let geo = json!({"version": "1.1.0", "primary_column": "site", "columns": {"site": column}});
    assert_eq!(written(&factory)["geo"], geo);
}

#[test]
fn a_date_after_9999_passes_through_and_fails_only_where_it_is_spelt() {
    let factory = from_parquet("in.parquet");
    duckdb_writes(
        &factory,
        "from (values (1, date '2024-01-01', null), (2, 'infinity', [timestamp 'infinity'])) t(n, until, times)",
    );
    factory.run().succeeded();
    let found = python::sql(&format!("from '{}' where n = 2", factory.local("out.parquet").display()));
    assert_eq!(found["rows"], json!([["2", "infinity", "[infinity]"]]));
    for (format, column) in [("Json", "times"), ("DelimitedText", "until")] {
        factory.files("Out", format, "out.txt", json!({})).copy(mapping(&[(column, column)]));
        factory.run().failed_with(&[&format!("in.parquet, row 2, column '{column}'")]);
        assert!(!factory.local("out.txt").exists());
    }
    factory.copy(mapping(&[("n", "n")])).run().succeeded();
    assert_eq!(factory.text("out.txt"), "n\r\n1\r\n2\r\n");
}

#[test]
fn a_damaged_column_fails_only_the_copy_that_maps_it() {
    let factory = from_parquet("in.parquet");
    pyarrow(&factory, "rows", "in.parquet", json!([{"bad": "flipped", "ID ": 7, "tag": "x"}]));
    let mut bytes = std::fs::read(factory.local("in.parquet")).unwrap();
    let at = bytes.windows(7).position(|window| window == b"flipped").unwrap();
    bytes[at] ^= 1;
    factory.put("in.parquet", bytes).files("Out", "Json", "out.json", json!({}));
    factory.run().failed_with(&["checksum"]);

    let mut copy = mapping(&[("id", "id"), ("again", "again")]);
    copy["source"] = json!({"additionalColumns": [{"name": "again", "value": "$$COLUMN:tag"}]});
    factory.copy(copy).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"id": 7, "again": "x"}]));
}

#[test]
fn the_error_for_a_missing_column_lists_the_unmapped_ones_too() {
    let factory = from_parquet("in.parquet");
    pyarrow(&factory, "rows", "in.parquet", json!([{"unmapped": 1, "tag": "x"}]));
    factory
        .copy(mapping(&[("tag", "tag"), ("zzzzzz", "z")]))
        .run()
        .failed_with(&["no column 'zzzzzz'", "unmapped"]);
}

#[test]
fn merged_files_get_a_nested_type_that_holds_the_members_of_all() {
    let factory = from_parquet("in/");
    factory.copy(json!({"sink": {"storeSettings": {"copyBehavior": "MergeFiles"}}}));
    let rows = [json!({"s": {"a": 1, "tags": []}}), json!({"s": {"tags": ["x"], "b": true}})];
    pyarrow(&factory, "rows", "in/a.parquet", json!([rows[0]]));
    pyarrow(&factory, "rows", "in/b.parquet", json!([rows[1]]));
    assert_eq!(factory.run().succeeded().warnings("Copy"), "");
    assert_eq!(written(&factory), pyarrow(&factory, "rows", "expected.parquet", json!(rows)));

    pyarrow(&factory, "rows", "in/c.parquet", json!([{"s": {"a": "one"}}]));
    assert!(factory.run().succeeded().warnings("Copy").contains("written as JSON text"));
    let found = python::sql(&format!("from '{}'", factory.local("out.parquet").display()));
    assert_eq!(
        found["rows"],
        json!([[rows[0]["s"].to_string()], [rows[1]["s"].to_string()], [r#"{"a":"one"}"#]])
    );
}

fn digest(factory: &Factory, path: &str) -> Value {
    python::digest(&format!("from '{}'", factory.local(path).display()))
}

#[test]
fn large_row_groups_keep_their_pages_and_their_statistics() {
    let factory = from_parquet("in.parquet");
    duckdb_writes(
        &factory,
        "select n, md5(n::varchar) as text, (n / 8)::decimal(12, 2) as amount, if(n % 5 = 0, null, n % 2 = 0) as flag,
            timestamp '2024-01-01' + to_seconds(n) as time from range(200000) numbers(n)",
    );
    let chunks = |path: &str| {
        let facts =
            "row_group_num_rows, total_compressed_size, stats_min_value, stats_max_value, stats_null_count";
        python::sql(&format!("select {facts} from parquet_metadata('{}')", factory.local(path).display()))
    };
    let [one, several] = Runner::both();
    for (runner, keeps_pages) in [(one, true), (several, false)] {
        let run = runner.run(&factory).succeeded();
        let output = run.output("Copy");
        assert_eq!([&output["rowsRead"], &output["rowsCopied"]], [200_000; 2]);
        assert_eq!(digest(&factory, "out.parquet"), digest(&factory, "in.parquet"));
        assert_eq!(chunks("out.parquet") == chunks("in.parquet"), keeps_pages);
    }
}

#[test]
fn pages_that_do_not_fit_in_memory_together_give_the_same_rows() {
    let factory = from_parquet("in.parquet");
    let columns: Vec<_> =
        (0..12).map(|column| format!("n || repeat('{column}', 9000) as c{column}")).collect();
    duckdb_writes(
        &factory,
        &format!("select n, [n] as list, {} from range(1000) numbers(n)", columns.join(", ")),
    );
    factory.run().succeeded();
    assert_eq!(digest(&factory, "out.parquet"), digest(&factory, "in.parquet"));
}
