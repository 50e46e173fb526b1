//! What a Copy does to a table.

use gristmill_tests::{Factory, Runner, chain, copy, python};
use serde_json::{Value, json};

use super::{from_text, upsert, with_sink};

fn action(name: &str) -> Value {
    with_sink(json!({"tableActionOption": name}))
}

#[test]
fn each_action_is_one_commit() {
    let factory = from_text("ID,name\n2,b\n");
    factory.deltalake([("write", "t", json!({"sql": "select 1 as id, 'a' as name, 1.5 as price"}))]);
    let state = || factory.deltalake([("describe", "t", json!({})), ("read", "t", json!({}))]);
    let run = factory.copy(json!({})).run().succeeded();
    assert_eq!(["rowsCopied", "filesWritten"].map(|key| run.output("Copy")[key].as_u64()), [Some(1); 2]);
    assert_eq!(factory.delta_rows("t"), json!([["1", "a", "1.5"], ["2", "b", null]]));

    factory.copy(action("Overwrite")).run().succeeded();
    let [table, rows] = state();
    assert_eq!(
        (&table["version"], &table["types"]["id"], rows),
        (&json!(2), &json!("integer"), json!([["2", "b", null]]))
    );

    factory.put("in.csv", "id,other\nx,y\n").copy(json!({})).run().failed_with(&["has no column 'other'"]);
    factory.copy(action("OverwriteSchema")).run().succeeded();
    let [table, rows] = state();
    assert_eq!(
        (&table["version"], &table["types"], rows),
        (&json!(3), &json!({"id": "string", "other": "string"}), json!([["x", "y"]]))
    );
}

#[test]
fn a_new_table_has_fabric_s_types_and_true_statistics() {
    let factory = Factory::default();
    let columns = "range::utinyint as a, range::ubigint as b, (range / 4)::decimal(9, 2) as c, date '2024-01-01' + range::int as d,
        timestamp '2024-01-01' + range * interval '1 microsecond' as e, repeat('é', 50) || range as f, uuid() as g,
        [{'x': range::usmallint}] as h, map {'k': timestamptz '2024-01-01 00:00:00+00'} as i, time '01:02:03' as j";
    let input = factory.local("in.parquet").display().to_string();
    python::sql(&format!("copy (select {columns} from range(9)) to '{input}'"));
    factory
        .files("In", "Parquet", "in.parquet", json!({}))
        .delta("Out", "t")
        .copy(json!({}))
        .run()
        .succeeded();
    let last = format!(
        "a = 8 and c = 2.00 and d = '2024-01-09' and e > '2024-01-01T00:00:00.000007Z' and f = '{}8'",
        "é".repeat(50)
    );
    let [table, row] = factory.deltalake([
        ("describe", "t", json!({})),
        ("read", "t", json!({"where": last, "sql": "select b, e, length(g), h, i, j from t"})),
    ]);
    let types = ["a", "b", "c", "d", "e", "f", "g", "j"].map(|name| table["types"][name].as_str().unwrap());
    assert_eq!(
        types,
        ["short", "decimal(20,0)", "decimal(9,2)", "date", "timestamp", "string", "string", "string"]
    );
    assert_eq!(
        row,
        json!([[
            "8",
            "2024-01-01 00:00:00.000008+00",
            "36",
            "[{'x': 8}]",
            "{k='2024-01-01 00:00:00+00'}",
            "01:02:03"
        ]])
    );
}

#[test]
fn partitions_keep_any_value_and_an_existing_table_s_win() {
    let factory = from_text(
        "id,the place,day\n1,a/b=c %20:.,2024-01-02\n2,,2024-01-02\n3,Zürich,\n4,a/b=c %20:.,2024-01-02\n",
    );
    let parted =
        |names: Value| with_sink(json!({"partitionOption": "PartitionByKey", "partitionNameList": names}));
    factory.copy(parted(json!(["nowhere"]))).run().failed_with(&["has no column 'nowhere'"]);
    for (runner, names) in Runner::both().into_iter().zip([json!(["the place", "DAY"]), json!(["id"])]) {
        runner.run(factory.copy(parted(names))).succeeded();
    }
    let [table, rows] = factory.deltalake([
        ("describe", "t", json!({})),
        ("read", "t", json!({"sql": "select distinct * from t order by id"})),
    ]);
    assert_eq!((&table["partitions"], &table["files"]), (&json!(["the place", "day"]), &json!(6)));
    let odd = "a/b=c %20:.";
    assert_eq!(
        rows,
        json!([
            ["1", odd, "2024-01-02"],
            ["2", null, "2024-01-02"],
            ["3", "Zürich", null],
            ["4", odd, "2024-01-02"]
        ])
    );
}

#[test]
fn no_column_of_a_later_file_or_record_is_lost() {
    let factory = Factory::default();
    factory.put("csv/1.csv", "id\n1\n").put("csv/2.csv", "unit price,id\n5,2\n").files(
        "Texts",
        "DelimitedText",
        "csv/",
        json!({}),
    );
    let records: String = (0..9000).map(|id| format!("{{\"id\": {id}}}\n")).collect();
    factory.put("in.json", records + r#"{"id": 0.5, "late": true}"#).files(
        "Records",
        "Json",
        "in.json",
        json!({}),
    );
    factory.delta("A", "a").delta("B", "b");
    factory
        .pipeline([copy("A", "Texts", "A", json!({})), copy("B", "Records", "B", json!({}))])
        .run()
        .succeeded();
    let [texts, records] = factory.deltalake([
        ("read", "a", json!({"sql": "select id, \"unit price\" from t order by id"})),
        ("read", "b", json!({"sql": "select count(*), count(late), sum(id)::double from t"})),
    ]);
    assert_eq!((texts, records), (json!([["1", null], ["2", "5"]]), json!([["9001", "1", "40495500.5"]])));
}

#[test]
fn an_upsert_rewrites_only_the_files_with_its_keys_and_tells_the_change_feed() {
    let factory = from_text("id,name\n1,first\n9,new\n1,last\n3,back\n");
    let configuration = json!({"delta.enableChangeDataFeed": "true", "delta.enableDeletionVectors": "true"});
    let rows =
        |from, to| format!("select range as id, 'old' as name, range * 10 as kept from range({from}, {to})");
    factory.deltalake([
        ("write", "t", json!({"sql": rows(1, 4), "configuration": configuration})),
        ("hide", "t", json!({"rows": [2]})),
        ("write", "t", json!({"sql": rows(5, 6), "mode": "append"})),
    ]);
    factory.copy(upsert(&["ID"])).run().succeeded();
    let [rows, feed] = factory.deltalake([
        ("read", "t", json!({})),
        ("changes", "t", json!({"version": 3, "sql": "select id, name, _change_type from t order by all"})),
    ]);
    assert_eq!(
        rows,
        json!([
            ["1", "last", "10"],
            ["2", "old", "20"],
            ["3", "back", null],
            ["5", "old", "50"],
            ["9", "new", null]
        ])
    );
    assert_eq!(
        feed,
        json!([
            ["1", "last", "update_postimage"],
            ["1", "old", "update_preimage"],
            ["3", "back", "insert"],
            ["9", "new", "insert"]
        ])
    );
    assert_eq!(factory.text(&format!("t/_delta_log/{:020}.json", 3)).matches("\"remove\"").count(), 1);

    factory.put("in.csv", "id,name\n,x\n").run().failed_with(&["line 2", "whole key is null"]);
    factory.copy(upsert(&["kept"])).run().failed_with(&["The key 'kept' is not among"]);
    factory.copy(upsert(&[])).run().refused_with(&["needs 'keyColumns'"]);
}

#[test]
fn a_large_upsert_moves_rows_between_partitions() {
    let factory = Factory::default();
    let input = factory.local("in.parquet").display().to_string();
    python::sql(&format!(
        "copy (select range * 2 as id, nullif(range % 2, 0) as part, 9 as p from range(160000)) to '{input}'"
    ));
    let old =
        "select range as id, nullif(range // 2 % 2, 0) as part, (range % 3)::int as p from range(200000)";
    factory.deltalake([("write", "t", json!({"sql": old, "partition_by": ["p"]}))]);
    factory
        .files("In", "Parquet", "in.parquet", json!({}))
        .delta("Out", "t")
        .copy(upsert(&["id", "part"]))
        .run()
        .succeeded();
    let sql = "select p = 9, id % 2, count(*), count(distinct id) from t group by all order by all";
    let [counts] = factory.deltalake([("read", "t", json!({"sql": sql}))]);
    assert_eq!(counts, json!([["false", "1", "100000", "100000"], ["true", "0", "160000", "160000"]]));
}

#[test]
fn a_row_that_does_not_fit_leaves_no_trace_or_is_skipped() {
    let lines: String = (0..20000).map(|id| format!("{id},2024-01-01,a\n")).collect();
    let factory = from_text(&format!(
        "id,seen,p\n{lines}1,2024-01-01 00:00:00.1234567,a\n2,2024-01-01,\"\"\nx,2024-01-01,a\n"
    ));
    factory.files("In", "DelimitedText", "in.csv", json!({"nullValue": "NULL"}));
    factory.deltalake([(
        "write",
        "t",
        json!({"sql": "select 1 as id, now() as seen, 'a' as p limit 0", "partition_by": ["p"]}),
    )]);
    let before = factory.tree("t");
    factory.copy(action("Overwrite")).run().failed_with(&["in.csv, line 2000"]);
    assert!(factory.tree("t") == before);
    let run = factory.copy(json!({"enableSkipIncompatibleRow": true})).run().succeeded();
    assert_eq!(
        ["rowsCopied", "rowsSkipped"].map(|key| run.output("Copy")[key].as_u64().unwrap()),
        [20000, 3]
    );
}

#[test]
fn a_table_s_rules_are_kept_or_named() {
    let factory = from_text("id\n2\n");
    let with = |key: &str| json!({"sql": "select 1 as id", "configuration": {key: "true"}});
    factory.deltalake([
        ("write", "checked", json!({"sql": "select 1 as id"})),
        ("constrain", "checked", json!({"positive": "id > 0"})),
        ("write", "t", with("delta.appendOnly")),
    ]);
    factory.copy(action("Overwrite")).run().failed_with(&["delta.appendOnly"]);
    factory.copy(json!({})).run().succeeded();
    factory.copy(upsert(&["id"])).run().failed_with(&["delta.appendOnly"]);
    factory.delta("Out", "checked").run().failed_with(&["the constraint 'positive'", "Gristmill lacks"]);

    let commit = factory.text(&format!("checked/_delta_log/{:020}.json", 0));
    let changed = |table: &str, from: &str, to: &str| {
        let lines = commit
            .lines()
            .filter(|line| !line.starts_with(r#"{"add""#))
            .map(|line| line.replace(from, to) + "\n");
        factory
            .put(&format!("{table}/_delta_log/{:020}.json", 0), lines.collect::<String>())
            .delta("Out", table)
            .copy(json!({}))
    };
    let tracked = r#""minWriterVersion":7,"writerFeatures":["domainMetadata","rowTracking"]"#;
    changed("tracked", r#""minWriterVersion":2"#, tracked).run().failed_with(&["the feature 'rowTracking'"]);
    changed("strict", r#"\"nullable\":true"#, r#"\"nullable\":false"#)
        .put("in.csv", "id\n1\nNULL\n")
        .files("In", "DelimitedText", "in.csv", json!({"nullValue": "NULL"}))
        .run()
        .failed_with(&["line 3", "allows no null"]);
}

#[test]
fn a_checkpoint_follows_every_tenth_commit_and_added_columns_keep_older_rows() {
    let factory = from_text("id\n1\n");
    factory.put("more.csv", "id,new one\n2,x\n").files("More", "DelimitedText", "more.csv", json!({}));
    let appends = (0..10).map(|step| copy(&format!("Copy{step}"), "In", "Out", json!({})));
    let last = copy("Last", "More", "Out", with_sink(json!({"mergeSchema": true})));
    factory.pipeline(chain(appends.chain([last]))).run().succeeded();
    assert!(factory.local(&format!("t/_delta_log/{:020}.checkpoint.parquet", 10)).exists());
    for version in 0..10 {
        std::fs::remove_file(factory.local(&format!("t/_delta_log/{version:020}.json"))).unwrap();
    }
    factory.copy(json!({})).run().succeeded();
    let [rows] = factory.deltalake([(
        "read",
        "t",
        json!({"sql": "select *, count(*) from t group by all order by all"}),
    )]);
    assert_eq!(rows, json!([["1", null, "11"], ["2", "x", "1"]]));
}

#[test]
fn a_delete_is_refused_since_it_would_leave_the_log_without_its_files() {
    let factory = from_text("n\n1\n");
    factory.copy(json!({})).run().succeeded();
    let dataset = json!({"dataset": gristmill_tests::reference("Out")});
    let (before, delete) = (factory.tree("t"), gristmill_tests::activity("Clear", "Delete", dataset));
    factory.pipeline([delete]).run().refused_with(&["no files that can be deleted"]);
    assert!(!before.is_empty() && factory.tree("t") == before);
}
