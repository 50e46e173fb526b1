//! The formats through their public face. Checks by other programs are among the end-to-end tests.

use std::io::{Read, Seek};
use std::sync::Arc;

use bytes::Bytes;
use gristmill_connector_api::{Dataset, FileHeader, Meter, Piece, Result};
use gristmill_definitions::{Document, Inspection, Properties, ResolvedDataset, ResolvedLinkedService};
use gristmill_rows::{Cell, Rows, RowsBuilder, Unit};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use crate::{Emit, Input, ReadFormat, ReadRequest, Spool, WriteFormat};

pub(crate) fn resolved(kind: &str, properties: &Value) -> ResolvedDataset {
    let nothing = Document::new("store.json", Value::Null);
    let linked_service = ResolvedLinkedService {
        replaced_kind: None,
        root: Default::default(),
        name: "s".into(),
        kind: "s".into(),
        type_properties: nothing,
        base_folder: ".".into(),
    };
    let properties = Document::new("dataset.json", json!({ "typeProperties": properties }));
    ResolvedDataset { name: "d".into(), kind: kind.into(), properties, linked_service }
}

/// `properties` may hold the activity's `formatSettings` beside the dataset's own.
fn format<T>(kind: &str, properties: &Value, read: fn(&Dataset, &Properties) -> Option<T>) -> T {
    let (inspection, resolved) = (Inspection::new(), resolved(kind, properties));
    let dataset = Dataset::open(&inspection, &resolved);
    let format = read(&dataset, &dataset.type_properties).unwrap();
    assert_eq!(inspection.finish(), []);
    format
}

/// The rows as JSON, and then each rejection and warning as a string.
fn read(kind: &str, properties: &Value, bytes: impl AsRef<[u8]>) -> Result<Value> {
    read_input(kind, properties, Input::Ranges(Arc::new(Bytes::copy_from_slice(bytes.as_ref()))))
}

fn read_input(kind: &str, properties: &Value, file: Input) -> Result<Value> {
    let (mut found, mut rejected, meter) = (Vec::new(), Vec::new(), Meter::default());
    let header = FileHeader { path: "f".into(), size: None, modified: None };
    let request = ReadRequest::new("f", &meter);
    format(kind, properties, ReadFormat::from_settings).read(file, header, &request, &mut |piece| {
        match piece {
            Piece::Rows(rows) => found.extend((0..rows.len()).map(|row| rows.to_json(row))),
            Piece::Rejected(rows) => rejected.extend(rows.iter().map(|row| json!(row.error.to_string()))),
            _ => {}
        }
        Ok(())
    })?;
    Ok(found.into_iter().chain(rejected).chain(meter.warnings().into_iter().map(Value::from)).collect())
}

/// All that `read` gives, with its places and whatever its batches; or only its error. Also the number of batches.
pub(crate) fn transcript(meter: &Meter, read: impl FnOnce(Emit) -> Result<()>) -> (Vec<String>, usize) {
    let (mut found, mut rejected, mut batches) = (Vec::new(), Vec::new(), 0);
    let outcome = read(&mut |piece| {
        match piece {
            Piece::Rows(rows) => {
                batches += 1;
                found.extend(
                    (0..rows.len())
                        .map(|row| format!("{}: {}", rows.origin.place(row, None), rows.to_json(row))),
                );
            }
            Piece::Rejected(rows) => rejected.extend(rows.into_iter().map(|row| row.error)),
            _ => {}
        }
        Ok(())
    });
    rejected.sort_by_key(|error| (error.place.position, error.message.clone()));
    found.extend(rejected.iter().map(ToString::to_string).chain(meter.warnings()));
    (outcome.map_or_else(|error| vec![error.to_string()], |()| found), batches)
}

fn write(kind: &str, properties: &Value, rows: &Rows) -> (Vec<u8>, Vec<String>) {
    let mut file = tempfile::tempfile().unwrap();
    let mut writer =
        format(kind, properties, WriteFormat::from_settings).open("f", file.try_clone().unwrap()).unwrap();
    let rejected = writer.write_rows(rows).unwrap();
    writer.finish().unwrap();
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    (bytes, rejected.iter().map(|row| row.error.to_string()).collect())
}

fn rows(records: &[&[(&str, Cell)]]) -> Rows {
    let mut builder = RowsBuilder::new();
    for (position, record) in (1..).zip(records) {
        record.iter().for_each(|(name, cell)| builder.push(name, *cell).unwrap());
        builder.end_row(position);
    }
    builder.finish("t", Unit::Row).unwrap()
}

fn csv(text: impl AsRef<[u8]>) -> Result<Value> {
    read("DelimitedText", &json!({"firstRowAsHeader": true}), text)
}

#[test]
fn an_empty_field_is_null_unless_null_is_spelt_otherwise() {
    let row = |properties| read("DelimitedText", &properties, "7,,\"\",\\N").unwrap()[0].clone();
    assert_eq!(row(json!({})), json!({"Prop_0": "7", "Prop_1": null, "Prop_2": "", "Prop_3": "\\N"}));
    assert_eq!(
        row(json!({"nullValue": "\\N"})),
        json!({"Prop_0": "7", "Prop_1": "", "Prop_2": "", "Prop_3": null})
    );
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = [
        json!({"id": "1", "name": "a\"b", "city": "Gent"}),
        json!({"id": "2", "name": "c:\\d", "city": null}),
    ];
    let body = "id,name,city\n1,\"a\"\"b\",Gent\n2,c:\\d,\n";
    for (text, warning) in [
        (format!("\u{feff}{}", body.replace('\n', "\r\n")), None),
        (body.replace('\n', "\r"), None),
        (format!("\n,,\n{}  \n", body.replace('\n', "\n\n")), None),
        (body.replace('\n', ",\n"), None),
        (format!("sep=|\n{}", body.replace(',', "|")), None),
        (body.replace(',', ";"), Some("';' between")),
        (body.replace(',', "\t"), Some("'\\t' between")),
        (format!("{body},,\n\n,,\n"), Some("ends in empty lines (2)")),
        (format!("Report\n\n{body}"), Some("title")),
        (format!("Report,,\nMay,,\n{body}"), Some("2 line(s) of title")),
    ] {
        let found = csv(&text).unwrap();
        let (found, remarks) = found.as_array().unwrap().split_at(2);
        assert_eq!(found, clean, "{text:?}");
        assert_eq!(remarks.len(), warning.iter().len(), "{text:?}: {remarks:?}");
        assert!(remarks.iter().zip(warning).all(|(remark, part)| remark.as_str().unwrap().contains(part)));
    }
}

#[test]
fn a_row_of_nothing_between_others_is_a_row() {
    let found = csv("a,b\n1,2\n,\n3,4\n").unwrap();
    assert_eq!([&found[1], &found[2]], [&json!({"a": null, "b": null}), &json!({"a": "3", "b": "4"})]);
    assert!(found[3].as_str().unwrap().starts_with("f, line 3: The row has only empty values"));
}

#[test]
fn a_bad_row_is_named_by_its_line_and_the_rest_is_read() {
    let found = csv("a,b\n\"x\ny\",1\n1,2,3\n4\n\"q\"r,5\n6,7").unwrap();
    assert_eq!(found[1], json!({"a": "6", "b": "7"}));
    for (index, start) in
        [(2, "f, line 4: The row has 3"), (3, "f, line 5: The row has 1"), (4, "f, line 6: Text follows")]
    {
        assert!(found[index].as_str().unwrap().starts_with(start), "{found}");
    }
}

#[test]
fn what_spoils_a_whole_file_is_an_error() {
    for (bytes, expected) in [
        (&b"a,b\n1,\"2\n3,4\n"[..], "line 2: A quote"),
        (b"a,b\n1,2\n3,caf\xe9\n", "line 3: The text is not UTF-8"),
        (b"a\0,\0b\0\n\0", "UTF-16"),
    ] {
        let error = csv(bytes).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn records_are_read_across_windows() {
    let long = "é\r\n".repeat(300_000);
    let found = csv(format!("a,b\r\n{}\"{long}\",z\r\n", "1,22\r\n".repeat(100_000))).unwrap();
    assert_eq!(found.as_array().unwrap().len(), 100_001);
    assert_eq!(found[100_000], json!({"a": long, "b": "z"}));
}

#[test]
fn text_is_written_by_data_factory_s_rules() {
    let cells = [
        ("s", Cell::String("a\"b")),
        ("e", Cell::String("")),
        ("n", Cell::Null),
        ("t", Cell::Boolean(true)),
        ("d", Cell::DateTime(1)),
    ];
    let (bytes, _) = write("DelimitedText", &json!({"firstRowAsHeader": true}), &rows(&[&cells]));
    assert_eq!(bytes, b"s,e,n,t,d\r\n\"a\\\"b\",\"\",,True,0001-01-01 00:00:00.0000001\r\n");
}

#[test]
fn a_value_that_text_cannot_hold_is_rejected() {
    let rows =
        rows(&[&[("a", Cell::String("x,y"))], &[("a", Cell::String("€"))], &[("a", Cell::String("é"))]]);
    let properties = json!({"quoteChar": "", "escapeChar": "", "encodingName": "ISO-8859-1"});
    let (bytes, remarks) = write("DelimitedText", &properties, &rows);
    assert_eq!(bytes, b"\xe9\r\n");
    assert!(remarks[0].contains("holds a delimiter") && remarks[1].contains("no '€'"), "{remarks:?}");
}

#[test]
fn json_is_read_in_every_pattern() {
    let expected: Value = serde_json::from_str(r#"[{"a": 1.10, "b": "}\""}, {"a": [2]}]"#).unwrap();
    for pattern in ["A\nB\n", "AB", "\n[ A,\r\n B ]\n", "[A][B]"] {
        let text = pattern.replace('A', r#"{"a": 1.10, "b": "}\""}"#).replace('B', "{\n\"a\": [2]}");
        assert_eq!(read("Json", &json!({}), text).unwrap(), expected, "{pattern}");
    }
}

#[test]
fn broken_json_is_named_by_its_line() {
    let found = read("Json", &json!({}), "{\"a\":1}\n{\"a\":x}\n{\"a\":3}").unwrap();
    assert!(found[2].as_str().unwrap().starts_with("f, line 2: This is not JSON"));
    assert_eq!(found[1], json!({"a": 3}));
    for (text, expected) in
        [("[{}, {}", "never closed"), ("{}\n{\"a\":", "line 2"), (&"[".repeat(500), "nests")]
    {
        assert!(read("Json", &json!({}), text).unwrap_err().to_string().contains(expected), "{text}");
    }
}

#[test]
fn a_cut_off_compressed_file_is_an_error() {
    let numbers: Vec<[(&str, Cell); 1]> = (0..2000).map(|n| [("a", Cell::Int32(n * 7919))]).collect();
    let rows = rows(&numbers.iter().map(|record| &record[..]).collect::<Vec<_>>());
    for codec in ["gzip", "bzip2", "deflate", "ZipDeflate"] {
        let properties = json!({"compressionCodec": codec});
        let (bytes, _) = write("DelimitedText", &properties, &rows);
        assert_eq!(read("DelimitedText", &properties, &bytes).unwrap().as_array().unwrap().len(), 2000);
        let error = read("DelimitedText", &properties, &bytes[..bytes.len() / 2]).unwrap_err();
        assert_eq!(error.code, "InvalidCompressedFile", "{codec}");
    }
}

#[test]
fn parquet_keeps_every_tick_and_every_decimal() {
    let decimal = |text| Cell::Decimal(gristmill_rows::parse_decimal(text).unwrap());
    let rows = rows(&[&[("t", Cell::DateTime(11)), ("d", decimal("1.5"))], &[("d", decimal("1e-19"))]]);
    let (bytes, remarks) = write("Parquet", &json!({}), &rows);
    assert!(remarks.is_empty(), "{remarks:?}");
    let found = read("Parquet", &json!({}), bytes).unwrap().to_string();
    assert_eq!(
        found,
        r#"[{"t":"0001-01-01T00:00:00.0000011Z","d":1.5000000000000000000},{"t":null,"d":0.0000000000000000001}]"#
    );
}

#[test]
fn a_parquet_file_with_any_one_byte_changed_gives_rows_or_an_error() {
    let rows = rows(&[&[("a", Cell::String("x")), ("b", Cell::Int32(1))], &[("a", Cell::String("x"))]]);
    let (whole, _) = write("Parquet", &json!({"compressionCodec": "none"}), &rows);
    let errors = (0..whole.len()).flat_map(|at| [1, 0x20].map(|bit| (at, bit))).filter_map(|(at, bit)| {
        let mut bytes = whole.clone();
        bytes[at] ^= bit;
        read("Parquet", &json!({}), bytes).err()
    });
    assert!(errors.filter(|error| error.message.contains("its parts do not fit together")).count() > 0);
}

#[test]
fn every_format_reads_a_stream_as_it_reads_ranges() {
    let rows = rows(&[&[("a", Cell::String("x"))], &[("a", Cell::String("é"))]]);
    for (kind, properties) in [
        ("DelimitedText", json!({"firstRowAsHeader": true})),
        ("DelimitedText", json!({"firstRowAsHeader": true, "compressionCodec": "ZipDeflate"})),
        ("Json", json!({"compression": {"type": "gzip"}})),
        ("Parquet", json!({})),
        ("Legacy", json!({"format": {"type": "ParquetFormat"}})),
    ] {
        let (bytes, _) = write(kind, &properties, &rows);
        let stream = Input::Stream(Box::new(std::io::BufReader::with_capacity(3, &bytes[..])));
        assert_eq!(read_input(kind, &properties, stream).unwrap(), json!([{"a": "x"}, {"a": "é"}]), "{kind}");
    }
}

#[test]
fn a_spool_gives_every_batch_every_column() {
    let (mut spool, meter, mut found) = (Spool::new().unwrap(), Meter::default(), Vec::new());
    spool.push(&rows(&[&[("a", Cell::Int32(1))]])).unwrap();
    spool.push(&rows(&[&[("b", Cell::Boolean(true)), ("a", Cell::String("x"))]])).unwrap();
    let keep = |rows: Rows| {
        found.push(rows.to_json(0));
        Ok(())
    };
    spool.drain(&meter, keep).unwrap();
    assert_eq!(found, [json!({"a": "1", "b": null}), json!({"a": "x", "b": true})]);
    assert!(meter.warnings()[0].contains("Int32, String"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..ProptestConfig::default() })]

    #[test]
    fn written_text_reads_back_for_each_quote_and_escape(
        values in prop::array::uniform3(prop::option::of("[\"',\\\\\r\n|¦;aé ]{1,6}")),
        marks in prop::sample::select(vec![("\"", "\\"), ("\"", "\""), ("'", "\\"), ("\"", ""), ("", "\\")]),
        delimiter in prop::sample::select(vec![",", "||", "¦"]),
        encoding in prop::sample::select(vec!["", "UTF-8", "UTF-16", "UTF-16BE", "WINDOWS-1252"]),
        quote_all_text: bool,
    ) {
        let [a, b, c] = values.each_ref().map(|value| value.as_deref().map_or(Cell::Null, Cell::String));
        let rows = rows(&[&[("a", a), ("b", b), ("n", Cell::String("1")), ("c", c)]]);
        let mut properties = json!({"quoteChar": marks.0, "escapeChar": marks.1, "columnDelimiter": delimiter,
            "encodingName": encoding, "firstRowAsHeader": true, "formatSettings": {"quoteAllText": quote_all_text}});
        let (bytes, _) = write("DelimitedText", &properties, &rows);
        properties["formatSettings"].take();
        prop_assert_eq!(read("DelimitedText", &properties, bytes).unwrap(), json!([rows.to_json(0)]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4, ..ProptestConfig::default() })]

    #[test]
    fn a_batch_that_threads_share_is_written_as_its_slices_are(texts in prop::collection::vec("[a,]{1,3}", 21_001)) {
        let records: Vec<_> = texts.iter().map(|text| [("t", Cell::String(text))]).collect();
        let all = rows(&records.iter().map(|record| &record[..]).collect::<Vec<_>>());
        let unquoted = json!({"quoteChar": "", "escapeChar": "", "firstRowAsHeader": false});
        let slices = [0..7000, 7000..14_000, 14_000..21_001];
        let (bytes, rejected): (Vec<_>, Vec<_>) =
            slices.map(|slice| write("DelimitedText", &unquoted, &all.slice(slice.start, slice.len()))).into_iter().unzip();
        prop_assert!(write("DelimitedText", &unquoted, &all) == (bytes.concat(), rejected.concat()));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..ProptestConfig::default() })]

    /// No row is usual where the delimiter has two bytes.
    #[test]
    fn usual_rows_are_read_as_the_tokenizer_reads_them(
        text in r#"((([a ]{0,2}|é{17}|N|"[a,]{0,2}"|"[a\n\\"]{1,2}"|a["\\\r]),){2}(a|"b"|,|)(\n|\n|\r\n|\n\n)){30}"#,
        row_delimiter in prop::sample::select(vec!["", "\n", "\r\n"]),
        null_value in prop::sample::select(vec!["", "N"]),
    ) {
        let [usual, plain] = [",", "¦"].map(|delimiter| {
            let properties = json!({"columnDelimiter": delimiter, "rowDelimiter": row_delimiter, "nullValue": null_value, "firstRowAsHeader": true});
            let text = format!("x,y,z\r\n{text}").replace(',', delimiter);
            let found = read("DelimitedText", &properties, text).map_or_else(|error| error.to_string(), |rows| rows.to_string());
            found.replace('¦', ",")
        });
        prop_assert_eq!(usual, plain);
    }

    #[test]
    fn typed_values_read_back_whatever_the_delimiter(
        (whole, ticks, flag) in (any::<i64>(), 0..3_000_000_000_000_000_000i64, any::<bool>()),
        double in any::<f64>(),
        delimiter in "[-,;:. eT1+]",
        null_value in "|True|0",
    ) {
        let cells = [("a", Cell::Int64(whole)), ("b", Cell::DateTime(ticks)), ("c", Cell::Boolean(flag)), ("d", Cell::Double(double))];
        let properties = json!({"columnDelimiter": delimiter, "nullValue": null_value, "firstRowAsHeader": true});
        let (bytes, _) = write("DelimitedText", &properties, &rows(&[&cells]));
        let texts: Value = cells.iter().map(|(name, cell)| (*name, cell.text())).collect();
        prop_assert_eq!(&read("DelimitedText", &properties, bytes).unwrap()[0], &texts);
    }
}
