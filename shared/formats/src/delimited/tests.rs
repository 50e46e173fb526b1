use gristmill_connector_api::Meter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::encoding::Encoding;
use crate::tests::transcript;

const VALUE: &str = r#"([a ]{0,2}|1|é{9}|"[a,]{0,2}"|"(\n1,2,3\n4,5,6\n|\r\n|""|\\")")"#;
/// Now and then a row is cut short, too long, empty, or has an unclosed quote.
const ROW_END: &str = r#"(\n|\n|\n|\n|\n|\r\n|\r\n|\r\n|\r\n|\r\n|\n\n|,\n|,x\n|\nx\n|\n,,\n|"\n|\r)"#;

fn settings(row_delimiter: &str, is_escape_assumed: bool) -> Settings {
    Settings {
        header: true,
        encoding: Encoding::default(),
        delimiter: Some(",".into()),
        row_delimiter: Some(row_delimiter.to_owned()).filter(|own| !own.is_empty()),
        quote: Some(b'"'),
        escape: Some(b'\\'),
        is_escape_assumed,
        declared_columns: Vec::new(),
        nulls: vec![String::new()],
        skip_lines: 0,
        quote_all_text: true,
    }
}

/// All that it tells, and in how many batches.
fn read(text: &str, settings: &Settings, parts: Parts) -> (Vec<String>, usize) {
    let (mut bytes, meter) = (text.as_bytes(), Meter::default());
    transcript(&meter, |emit| {
        reader::read(Text::new("f", &mut bytes, settings.encoding), settings, &meter, parts, emit)
    })
}

#[test]
fn rows_whose_quotes_hold_what_looks_like_rows_are_still_read_in_parts() {
    let text = format!("x,y\n{}", "1,\"a\n2,b\n3,c\n4,d\"\n5,e\n".repeat(500));
    let [(plain, one), (divided, many)] =
        Parts::none_and_many().map(|parts| read(&text, &settings("", true), parts));
    assert_eq!((plain.len(), one), (1000, 1));
    assert!(divided == plain && many > 50, "{many}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn a_text_gives_the_same_in_parts_as_in_one_piece(
        rows in prop::collection::vec(([VALUE; 3], ROW_END), 60),
        footer in "(\nTotal: 3)?",
        row_delimiter in prop::sample::select(vec!["", "", "\n"]),
        is_escape_assumed: bool,
    ) {
        let rows: String = rows.iter().map(|(values, end)| values.join(",") + end).collect();
        let (text, settings) = (format!("x,y,z\n{rows}{footer}"), settings(row_delimiter, is_escape_assumed));
        let [plain, divided] = Parts::none_and_many().map(|parts| read(&text, &settings, parts).0);
        prop_assert_eq!(plain, divided);
    }
}
