use gristmill_definitions::{Document, Inspection};
use serde_json::{Value, json};

use super::*;
use crate::{Cell, ColumnBuilder, Origin, RowsBuilder, Unit};

const TEXT: RowShape = RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: true };
const HEADERLESS: RowShape = RowShape { named_columns: false, ..TEXT };
const SCHEMALESS: RowShape = RowShape { fixed_schema: false, ..TEXT };
const DOCUMENTS: RowShape = RowShape { layout: Layout::Documents, ..TEXT };

fn rows(shape: RowShape, records: &Value) -> Rows {
    let records = records.as_array().unwrap();
    if shape.layout == Layout::Documents {
        let mut documents = ColumnBuilder::new(InterimType::Json);
        records.iter().for_each(|record| documents.push(Cell::Json(&record.to_string())).unwrap());
        let origin =
            Origin { name: "in".into(), unit: Unit::Line, positions: (1..).take(records.len()).collect() };
        return Rows::of_documents(documents, origin).unwrap();
    }
    let mut builder = RowsBuilder::new();
    for (position, record) in (1..).zip(records) {
        for (name, value) in record.as_object().unwrap() {
            builder.push(name, Cell::String(value.as_str().unwrap())).unwrap();
        }
        builder.end_row(position);
    }
    builder.finish("in", Unit::Line).unwrap()
}

fn translate(shape: RowShape, settings: Value, records: Value) -> String {
    apply(shape, settings, rows(shape, &records))
}

/// The rows as JSON text, then each rejection; or the first problem. The sink takes documents.
fn apply(shape: RowShape, settings: Value, rows: Rows) -> String {
    let mut translator = settings;
    let mut take = |key| translator.as_object_mut().unwrap().remove(key);
    let (dataset, added) = (take("dataset"), take("additionalColumns"));
    let settings = json!({"dataset": dataset, "additionalColumns": added, "translator": translator});
    let (document, inspection) = (Document::new("copy.json", settings), Inspection::new());
    let settings = inspection.open(&document);
    let dataset = settings.object("dataset");
    let ends = Ends {
        source: shape,
        source_has_files: true,
        source_dataset: &dataset,
        sink: Layout::Documents,
        sink_is_text: false,
        sink_dataset: None,
    };
    let translator = Translator::from_settings(&settings.object("translator"), &settings, &ends);
    if let Some(problem) = inspection.finish().first() {
        return problem.message.clone();
    }
    match translator.apply(rows, "a/b.csv") {
        Ok(mapped) => {
            let rows = mapped
                .batches
                .iter()
                .flat_map(|rows| (0..rows.len()).map(|row| rows.to_json(row).to_string()));
            rows.chain(mapped.rejected.iter().map(|row| row.error.to_string())).collect::<Vec<_>>().join(" ")
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn every_form_of_mapping_renames_and_drops() {
    for settings in [
        json!({"mappings": [{"source": {"name": "B"}, "sink": {"name": "y"}}]}),
        json!({"mappings": [{"source": {"ordinal": "2"}, "sink": {"path": "$['y']"}}]}),
        json!({"columnMappings": {"b": "y"}}),
        json!({"columnMappings": " b: y, "}),
    ] {
        assert_eq!(translate(TEXT, settings, json!([{"a": "1", "b": "2"}])), r#"{"y":"2"}"#);
    }
}

#[test]
fn a_missing_column_is_an_error_unless_the_source_is_schemaless() {
    let (settings, records) = (json!({"columnMappings": "line2: n"}), json!([{"line1": "x"}]));
    assert!(translate(TEXT, settings.clone(), records.clone()).ends_with("Did you mean 'line1'?"));
    assert_eq!(translate(SCHEMALESS, settings, records), r#"{"n":null}"#);
}

#[test]
fn a_misspelt_column_is_an_error_even_if_the_source_is_schemaless() {
    let records = json!([{"name": "x"}]);
    let failure = translate(SCHEMALESS, json!({"columnMappings": "nmae: n"}), records.clone());
    assert!(failure.contains("Did you mean 'name'?"), "{failure}");
    let both = json!({"columnMappings": "nmae: n, name: m"});
    assert_eq!(translate(SCHEMALESS, both, records), r#"{"n":null,"m":"x"}"#);
}

#[test]
fn a_bad_value_rejects_only_its_row() {
    let settings = json!({"mappings": [{"source": {"name": "n", "type": "Int32"}, "sink": {"name": "m"}}]});
    assert_eq!(
        translate(TEXT, settings, json!([{"n": "abc"}, {"n": "2"}])),
        r#"{"m":2} in, line 1, column 'n': 'abc' cannot be converted to Int32: it is not a number."#
    );
}

#[test]
fn a_format_applies_on_whichever_side_it_is_written() {
    let typed = json!({"name": "d", "type": "DateTime"});
    for mapping in [
        json!({"source": {"name": "d", "type": "String", "format": "ddMMyyyy"}, "sink": typed}),
        json!({"source": {"name": "d"}, "sink": {"name": "d", "type": "DateTime", "format": "ddMMyyyy"}}),
        json!({"source": {"name": "d", "type": "DateTime", "format": "ddMMyyyy"}, "sink": typed}),
    ] {
        let found = translate(TEXT, json!({"mappings": [mapping]}), json!([{"d": "03042024"}]));
        assert_eq!(found, r#"{"d":"2024-04-03T00:00:00Z"}"#);
    }
}

#[test]
fn a_structure_names_and_types_headerless_text() {
    let settings = json!({"dataset": {"structure": [{"name": "id", "type": "Int64"}, {"name": "tag"}]}});
    assert_eq!(
        translate(HEADERLESS, settings, json!([{"Prop_0": "1", "Prop_1": "x"}])),
        r#"{"id":1,"tag":"x"}"#
    );
}

#[test]
fn additional_columns_join_rows_and_documents() {
    let settings = json!({"additionalColumns": [
        {"name": "file", "value": "$$FILEPATH"}, {"name": "again", "value": "$$COLUMN:a"}, {"name": "n", "value": 5}
    ]});
    for shape in [TEXT, DOCUMENTS] {
        let found = translate(shape, settings.clone(), json!([{"a": "x"}]));
        assert_eq!(found, r#"{"a":"x","file":"a/b.csv","again":"x","n":"5"}"#);
        assert!(translate(shape, settings.clone(), json!([{"a": "x", "n": "y"}])).contains("already"));
    }
}

#[test]
fn a_collection_gives_a_row_for_each_element() {
    let records =
        json!([{"id": 1, "lines": [{"sku": "a", "tags": [1]}, {"sku": "b"}]}, {"id": 2, "lines": []}]);
    let mapping = |from, to| json!({"source": {"path": from}, "sink": {"path": to}});
    let mappings =
        [mapping("$.id", "$.order.id"), mapping("['sku']", "$.order.sku"), mapping("tags", "tags")];
    assert_eq!(
        translate(
            DOCUMENTS,
            json!({"mappings": mappings, "collectionReference": "$.lines"}),
            records.clone()
        ),
        r#"{"order":{"id":1,"sku":"a"},"tags":[1]} {"order":{"id":1,"sku":"b"},"tags":null}"#
    );
    let legacy = json!({"schemaMapping": {"tags": "t"}, "collectionReference": "$.lines", "mapComplexValuesToString": true});
    assert_eq!(translate(DOCUMENTS, legacy, records), r#"{"t":"[1]"} {"t":null}"#);
}

#[test]
fn half_of_a_surrogate_pair_is_the_replacement_character() {
    let mut documents = ColumnBuilder::new(InterimType::Json);
    [r#"{"a":"\ud83d"}"#, r#"{"a":"\ud83d\ude00"}"#]
        .iter()
        .for_each(|text| documents.push(Cell::Json(text)).unwrap());
    let origin = Origin { name: "in".into(), unit: Unit::Line, positions: vec![1, 2] };
    let found =
        apply(DOCUMENTS, json!({"columnMappings": "a: a"}), Rows::of_documents(documents, origin).unwrap());
    assert_eq!(found, "{\"a\":\"\u{fffd}\"} {\"a\":\"😀\"}");
}

#[test]
fn two_mappings_cannot_share_a_target() {
    let mapping = |to| json!({"source": {"name": "a"}, "sink": {"path": to}});
    for settings in
        [json!({"columnMappings": "a: x, b: x"}), json!({"mappings": [mapping("x"), mapping("x.y")]})]
    {
        assert!(translate(TEXT, settings, json!([])).starts_with("Two mappings"));
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 3000,
        ..Default::default()
    })]

    /// With an additional column, each record is parsed whole.
    #[test]
    fn picking_members_equals_parsing_records(
        members in proptest::collection::vec(
            ("[abAB]|other", r#"null|0|1|-0|1\.0|"1"|"2024-02-29 01:02:03"|true|false|-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?(e-?[1-9])?|"(x|é|\\n|\\"){0,3}"|\[(1,"a"|\{"[aAc]":2\}|)\]|\{("[aA]":(1|null|\[3\]|\{"c":"4"\}))?\}"#),
            0..8,
        ),
        kind in "Double|Int32|Int64|Decimal|Boolean|DateTime|String",
        paths in [r"\$\.[ab](\.[aAc]|\[[01]\]){0,2}"; 2],
    ) {
        let members: Vec<_> = members.iter().map(|(name, value)| format!("\"{name}\":{value}")).collect();
        let records: Value = serde_json::from_str(&format!("[{{{}}}]", members.join(","))).unwrap();
        let translator = json!({"mappings": [
            {"source": {"path": "$.a"}, "sink": {"name": "a"}},
            {"source": {"name": "b"}, "sink": {"name": "b", "type": kind}},
            {"source": {"path": paths[0]}, "sink": {"name": "c"}},
            {"source": {"path": paths[1]}, "sink": {"name": "d", "type": kind}},
        ]});
        let whole = json!({"translator": translator, "additionalColumns": [{"name": "unused", "value": "1"}]});
        let picked = translate(DOCUMENTS, json!({"translator": translator}), records.clone());
        proptest::prop_assert_eq!(picked, translate(DOCUMENTS, whole, records));
    }
}

#[test]
fn a_schemaless_source_s_rows_may_each_spell_a_mapped_name_their_own_way() {
    let found =
        translate(SCHEMALESS, json!({"columnMappings": "Name: n"}), json!([{"Name": "x"}, {"name": "y"}]));
    assert_eq!(found, r#"{"n":"x"} {"n":"y"}"#);
}
