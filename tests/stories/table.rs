//! Azure Table as source and sink, checked with Microsoft's Python SDK.

use gristmill_tests::azurite::{self, entities, table_of, unique_name};
use gristmill_tests::{Factory, Runner, merge, python};
use serde_json::{Value, json};

pub fn keeping_keys() -> Value {
    json!({"sink": {"azureTablePartitionKeyName": "PartitionKey", "azureTableRowKeyName": "RowKey"}})
}

pub fn entity(partition: &str, row: &str, properties: Value) -> Value {
    merge(json!({"PartitionKey": partition, "RowKey": row}), properties)
}

/// A factory whose `In` is this CSV and whose `Out` is a new table, keyed by `p` and `r`.
fn from_csv(csv: &str, more: Value) -> (Factory, String) {
    let (factory, table) = (Factory::default(), unique_name());
    factory.put("in.csv", csv).files("In", "DelimitedText", "in.csv", json!({})).table("Out", &table);
    factory
        .copy(merge(json!({"sink": {"azureTablePartitionKeyName": "p", "azureTableRowKeyName": "r"}}), more));
    (factory, table)
}

fn awkward_entity(number: usize) -> Value {
    const PARTITIONS: [&str; 5] = ["", "50% + a&b=c", "O'Brien's ''", "plain", "日本 \"é\""];
    let pick = |choices: &[&str], step: usize| json!(choices[number / step % choices.len()]);
    let mixed = [
        json!(["Int32", "7"]),
        json!(["String", "7"]),
        json!(["Double", "7.0"]),
        json!(["Int64", "7"]),
        json!(["Boolean", "True"]),
    ];
    let properties = [
        ("Text", json!(["String", pick(&["", "2020-01-01T00:00:00Z", "NaN", "a\"\\\r\n😀"], 1)])),
        ("Flag", json!(["Boolean", pick(&["True", "False"], 1)])),
        ("Small", json!(["Int32", pick(&["-2147483648", "2147483647", "0"], 1)])),
        (
            "Big",
            json!([
                "Int64",
                pick(&["-9223372036854775808", "9223372036854775807", "9007199254740993", "1"], 2)
            ]),
        ),
        (
            "Real",
            json!([
                "Double",
                pick(
                    &["nan", "inf", "-inf", "3.0", "0.1", "1e+300", "5e-324", "-1.7976931348623157e+308"],
                    1
                )
            ]),
        ),
        (
            "Moment",
            json!([
                "DateTime",
                pick(
                    &[
                        "1601-01-01T00:00:00.0000000Z",
                        "9999-12-31T23:59:59.9999999Z",
                        "2024-02-29T14:02:47.1696724Z"
                    ],
                    3
                )
            ]),
        ),
        ("Id", json!(["Guid", uuid::Uuid::from_u128(number as u128 * 0x9e37_79b9_7f4a_7c15).to_string()])),
        ("Raw", json!(["Byte[]", pick(&["AP8A", "/w=="], 1)])),
        ("Mixed", mixed[number % 5].clone()),
    ];
    // Each entity lacks one property, and a few have one that no other page has.
    let present = properties
        .into_iter()
        .enumerate()
        .filter(|(index, _)| *index != number % 9)
        .map(|(_, (name, value))| (name.to_owned(), value));
    let rare = (number % 9973 == 9972).then(|| (format!("Rare{number}"), json!(["Int32", "1"])));
    entity(
        PARTITIONS[number / 20_000],
        &format!("{number:06}{}", ["", "'", " %27", "ü)"][number % 4]),
        present.chain(rare).collect(),
    )
}

pub fn a_hundred_thousand_entities_of_every_type_go_table_to_table_unchanged() {
    let expected: Vec<Value> = (0..100_000).map(awkward_entity).collect();
    let source = unique_name();
    python::client("table", &["load", &source], &expected.as_slice().into());
    for runner in Runner::both() {
        let (factory, sink) = (Factory::default(), unique_name());
        let run =
            runner.run(factory.table("In", &source).table("Out", &sink).copy(keeping_keys())).succeeded();
        assert_eq!(
            (&run.output("Copy")["rowsCopied"], run.warnings("Copy")),
            (&json!(100_000), String::new())
        );
        let found = entities(&sink);
        assert_eq!(found.len(), expected.len());
        found.iter().zip(&expected).for_each(|(found, expected)| assert_eq!(found, expected));
    }
}

#[test]
fn the_documented_forms_of_key_and_sas_run() {
    let person = |row, day| json!({"DivisionID": ["String", "d1"], "FirstName": ["String", row], "LastModifiedTime": ["DateTime", format!("2017-10-0{day}T12:00:00Z")]});
    let source = table_of(&[entity("p", "1", person("one", 1)), entity("p", "2", person("two", 2))]);
    let sas = |kind, path: &str| {
        let token = python::client("table", &[kind, &source], &Value::Null);
        format!("{}/{path}?{}", azurite::table_endpoint(), token.as_str().unwrap())
    };
    let key = json!({"connectionString": azurite::connection_string()});
    let secure = |uri: String| json!({"sasUri": {"type": "SecureString", "value": uri}});
    let forms = [
        ("AzureTableStorage", key.clone(), key.clone()),
        ("AzureStorage", key.clone(), key),
        (
            "AzureTableStorage",
            secure(sas("table-sas", &source).replace('&', "&amp;")),
            secure(sas("account-sas", "")),
        ),
    ];
    for (kind, reading, writing) in forms {
        let (factory, sink) = (Factory::default(), unique_name());
        for (name, table, properties) in [("In", &source, reading), ("Out", &sink, writing)] {
            let via = json!({"referenceName": "Office", "type": "IntegrationRuntimeReference"});
            factory.define(
                "linkedService",
                name,
                json!({"type": kind, "typeProperties": properties, "connectVia": via}),
            );
            factory.dataset(name, "AzureTable", name, json!({"tableName": table}));
        }
        factory.define("integrationRuntime", "Office", json!({"type": "SelfHosted"}));
        let query = "LastModifiedTime gt datetime'2017-10-01T00:00:00' and LastModifiedTime le datetime'2017-10-02T00:00:00'";
        factory.copy(json!({
            "source": {"type": "AzureTableSource", "azureTableSourceQuery": query},
            "sink": {"type": "AzureTableSink", "azureTablePartitionKeyName": "DivisionID", "writeBatchSize": 10000, "writeBatchTimeout": "00:20:00"},
            "translator": {"type": "TabularTranslator", "columnMappings": "DivisionID: DivisionID, FirstName: FirstName, LastName: LastName"},
        }));
        factory.call(&["test-connection", "."]).succeeded();
        factory.run().succeeded();
        let found = entities(&sink);
        let row_key = found[0]["RowKey"].as_str().unwrap().parse::<uuid::Uuid>().unwrap().to_string();
        assert_eq!(
            found,
            [entity("d1", &row_key, json!({"DivisionID": ["String", "d1"], "FirstName": ["String", "one"]}))]
        );
    }
}

#[test]
fn a_column_that_the_first_entity_lacks_is_kept_unless_first_row_is_asked_for() {
    let mut rows: Vec<Value> =
        (1000..2100).map(|row| entity("p", &row.to_string(), json!({"Size": ["Int32", "1"]}))).collect();
    rows.push(entity(
        "p",
        "z",
        json!({"Size": ["String", "large"], "ClosedAt": ["DateTime", "2024-01-02T03:04:05.1234567Z"]}),
    ));
    let factory = Factory::default();
    factory.table("In", &table_of(&rows)).files("Out", "DelimitedText", "out.csv", json!({})).copy(json!({}));
    let query = format!(
        "select Size, ClosedAt from read_csv('{}', all_varchar = true) where RowKey in ('1000', 'z')",
        factory.local("out.csv").display()
    );
    assert!(
        factory
            .run()
            .succeeded()
            .warnings("Copy")
            .contains("'Size' holds values of several types (Int32, String)")
    );
    assert_eq!(python::sql(&query)["rows"], json!([["1", null], ["large", "2024-01-02 03:04:05.1234567"]]));

    assert!(
        factory
            .run_with(&["--table-schema", "first-row"])
            .succeeded()
            .warnings("Copy")
            .contains("dropped them: ClosedAt")
    );
    assert!(!factory.text("out.csv").contains("ClosedAt"));

    factory.files("Out", "Json", "out.json", json!({})).run().succeeded();
    assert_eq!(
        [0, 1100].map(|row| factory.json_lines("out.json")[row]["Size"].clone()),
        [json!(1), json!("large")]
    );
}

#[test]
fn a_forbidden_key_is_named_and_can_be_skipped() {
    let csv = "p,r\nx,a/b\nx,O'Brien\n";
    from_csv(csv, json!({})).0.run().failed_with(&["'Sink' side", "in.csv, line 2, column 'r'", "holds '/'"]);

    let log = json!({"linkedServiceName": {"referenceName": "Local"}, "path": "logs"});
    let (factory, table) =
        from_csv(csv, json!({"enableSkipIncompatibleRow": true, "redirectIncompatibleRowSettings": log}));
    let run = factory.run().succeeded();
    assert_eq!(
        entities(&table),
        [entity("x", "O'Brien", json!({"p": ["String", "x"], "r": ["String", "O'Brien"]}))]
    );
    let logged = factory
        .tree(run.output("Copy")["redirectRowPath"].as_str().unwrap())
        .into_values()
        .collect::<Vec<_>>()
        .concat();
    assert!(logged.starts_with(br#""x","a/b","OutOfRangeInput","in.csv, line 2"#));
}

#[test]
fn repeated_keys_apply_in_the_source_s_order() {
    let lines: String =
        (0..900).map(|row| format!("x,{},{row}\n", if row < 30 { row % 3 } else { row % 150 })).collect();
    let (factory, table) = from_csv(&format!("p,r,n\n{lines}"), json!({}));
    assert_eq!(factory.run().succeeded().output("Copy")["rowsCopied"], 900);
    let found = entities(&table);
    assert_eq!(found.len(), 150);
    found.iter().for_each(|e| {
        assert_eq!(e["n"][1], (e["RowKey"].as_str().unwrap().parse::<u32>().unwrap() + 750).to_string())
    });
}

#[test]
fn merge_keeps_what_replace_removes() {
    for (mode, kept) in [(Value::Null, true), (json!("merge"), true), (json!("Replace"), false)] {
        let table = table_of(&[entity("fixed", "1", json!({"old": ["Int32", "1"], "v": ["Int32", "1"]}))]);
        let sink = json!({"azureTablePartitionKeyName": null, "azureTableDefaultPartitionKeyValue": "fixed", "azureTableInsertType": mode});
        from_csv("r,v\n1,\n", json!({"sink": sink})).0.table("Out", &table).run().succeeded();
        let found = entities(&table);
        assert_eq!(
            (found.len(), found[0].get("old").is_some(), found[0].get("v").is_some()),
            (1, kept, kept)
        );
    }
}

#[test]
fn a_key_column_is_named_as_it_is_after_mapping() {
    let (factory, _) =
        from_csv("p,r\n1,2\n", json!({"translator": {"columnMappings": {"p": "p", "r": "Key"}}}));
    factory.run().refused_with(&["azureTableRowKeyName", "before mapping", "The mapped names are: p, Key."]);
}

#[test]
fn limits_that_azurite_lacks_are_checked_before_sending() {
    let columns = |count: usize, size: usize| {
        let names: String = (0..count).map(|column| format!(",c{column}")).collect();
        format!("p,r{names}\n1,1{}\n", format!(",{}", "x".repeat(size)).repeat(count))
    };
    let typed = |kind| {
        json!({"translator": {"mappings": [
            {"source": {"name": "p"}, "sink": {"name": "p"}}, {"source": {"name": "r"}, "sink": {"name": "r", "type": kind}}
        ]}})
    };
    for (csv, more, expected) in [
        (columns(251, 1), json!({}), "TooManyProperties"),
        (columns(20, 30_000), json!({}), "EntityTooLarge"),
        (columns(1, 32_769), json!({}), "PropertyValueTooLarge"),
        ("p,r,a b\n1,1,1\n".to_owned(), json!({}), "PropertyNameInvalid"),
        (format!("p,r\n1,{}\n", "k".repeat(1025)), json!({}), "longer than 1024"),
        ("p,r\n1,1500-01-01\n".to_owned(), typed("DateTime"), "before 1601"),
        ("p,r\n1,2147483648\n".to_owned(), typed("Int32"), "outside that type's range"),
    ] {
        let (factory, table) = from_csv(&csv, more);
        factory.run().failed_with(&[expected]);
        assert_eq!(factory.call(&["preview", ".", "Out"]).succeeded().json, json!([]), "{table}");
    }
}

#[test]
fn a_missing_table_can_be_ignored() {
    let factory = Factory::default();
    factory.table("In", &unique_name()).files("Out", "Json", "out.json", json!({}));
    factory.copy(json!({})).run().failed_with(&["TableNotFound", "azureTableSourceIgnoreTableNotFound"]);
    assert!(factory.tree("").is_empty());
    let run =
        factory.copy(json!({"source": {"azureTableSourceIgnoreTableNotFound": true}})).run().succeeded();
    assert_eq!(run.output("Copy")["rowsCopied"], 0);
}

#[test]
fn a_table_that_is_read_in_ranges_gives_what_one_pager_gives() {
    let partitions = ["", "a b", "a b", "a b", "a b", "b", "it's", "zö"];
    let lines = (0..8800).map(|row| format!("\"{}\",{}\n", partitions[row % 8], row * 7));
    let (loading, table) = from_csv(&format!("p,r\n{}", lines.collect::<String>()), json!({}));
    loading.run().succeeded();
    let [ranges, pager] = [json!(null), json!(1)].map(|connections| {
        let factory = Factory::default();
        factory.table("In", &table).files("Out", "DelimitedText", "out.csv", json!({}));
        factory.copy(json!({"source": {"maxConcurrentConnections": connections}})).run().succeeded();
        std::fs::read_to_string(factory.local("out.csv")).unwrap()
    });
    assert!(ranges == pager);
    assert_eq!(ranges.lines().count(), 1 + entities(&table).len());
}
