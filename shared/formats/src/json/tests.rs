use gristmill_connector_api::{Meter, Piece};
use gristmill_definitions::{Document, Inspection};
use gristmill_rows::Ends;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::tests::transcript;

const VALUE: &str = r#"(1|1|-2\.5|"7"|"7"|null|1e2|"\\n\{"|\[3,\n\{"c":4\}\]|\{"c":\n\{\}\}|\{"c":5\}|NaN)"#;
const NAME: &str = "b|b|b|b|b|b|b|b|B|a|other";
const BETWEEN: &str = r"\n|\n|\n|\n|\n|\r\n|\n\n| |,\n|\]\n\[\n|\nx\n";

fn translator() -> Translator {
    let mappings = json!({"mappings": [
        {"source": {"path": "$.a"}, "sink": {"name": "a", "type": "Double"}},
        {"source": {"path": "$.b.c"}, "sink": {"name": "c", "type": "String"}},
    ]});
    let (document, inspection) =
        (Document::new("copy.json", json!({"translator": mappings})), Inspection::new());
    let copy = inspection.open(&document);
    let ends = Ends {
        source: RowShape { layout: Layout::Documents, fixed_schema: true, named_columns: true },
        source_has_files: true,
        source_dataset: &copy.object("dataset"),
        sink: Layout::Columns,
        sink_is_text: false,
        sink_dataset: None,
    };
    Translator::from_settings(&copy.object("translator"), &copy, &ends)
}

/// All that it tells, and how many batches the reader has flattened.
fn read(text: &str, flattener: Option<&Translator>, parts: Parts) -> (Vec<String>, usize) {
    let (mut bytes, meter, mut flattened) = (text.as_bytes(), Meter::default(), 0);
    let request = ReadRequest { flattener, ..ReadRequest::new("f", &meter) };
    let (told, _) = transcript(&meter, |emit| {
        reader::read(Text::new("f", &mut bytes, Encoding::default()), &request, parts, &mut |piece| {
            let (Piece::Rows(rows), Some(translator)) = (piece.clone(), flattener) else {
                return emit(piece);
            };
            flattened += usize::from(rows.layout == Layout::Columns);
            // Its warnings are about batches.
            Piece::all_of(translator.apply(rows, "")?, &Meter::default()).into_iter().try_for_each(&mut *emit)
        })
    });
    (told, flattened)
}

#[test]
fn the_reader_takes_nested_members_from_lines_and_from_an_array() {
    let (records, translator) = (vec![r#"{"a":1,"b":{"c":"x"}}"#; 200], translator());
    for text in [records.join("\n"), format!("[\n{}\n]", records.join(",\n"))] {
        let [(plain, none), (divided, many)] =
            Parts::none_and_many().map(|parts| read(&text, Some(&translator), parts));
        assert_eq!((plain.len(), none), (200, 0));
        assert!(divided == plain && many > 20, "{many}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn a_text_gives_the_same_in_parts_as_in_one_piece(
        records in prop::collection::vec((VALUE, NAME, VALUE, BETWEEN), 40),
        (in_array, is_mapped) in any::<(bool, bool)>(),
    ) {
        let record = |(a, name, b, between): &(String, String, String, String)| {
            let between = if in_array { between.replace(['x', ','], "") } else { between.replace(['[', ']'], "") };
            let comma = if in_array && !between.starts_with(']') { "," } else { "" };
            format!("{{\"a\":{a},\"{name}\":{b}}}{comma}{between}")
        };
        let records: String = records.iter().map(record).collect();
        let (text, translator) = (if in_array { format!("[{records}]") } else { records }, translator());
        let [plain, divided] = Parts::none_and_many().map(|parts| read(&text, is_mapped.then_some(&translator), parts).0);
        prop_assert_eq!(plain, divided);
    }
}
