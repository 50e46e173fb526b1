use std::sync::Arc;

use arrow_array::{
    Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn batch(array: &ArrayRef, is_nullable: bool) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("c", array.clone(), is_nullable)]).unwrap()
}

/// The array arrives in parts of so many rows.
fn ours(batch: &RecordBatch, rows: usize) -> Bytes {
    let (array, schema) = (batch.column(0), ArrowSchemaConverter::new().convert(batch.schema_ref()).unwrap());
    let mut chunk = PlainColumn::of(schema.column(0), array.data_type(), Compression::SNAPPY).unwrap().open();
    for start in (0..array.len()).step_by(rows) {
        chunk.write(&array.slice(start, rows.min(array.len() - start))).unwrap();
    }
    let (pages, close) = chunk.close().unwrap();
    let mut file = SerializedFileWriter::new(Vec::new(), schema.root_schema_ptr(), Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    group.append_column(&pages, close).and_then(|()| group.close()).unwrap();
    file.into_inner().unwrap().into()
}

fn the_library_s(batch: &RecordBatch) -> Bytes {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).set_write_batch_size(1000);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).and_then(|()| writer.into_inner()).unwrap().into()
}

fn read(file: Bytes) -> (Arc<ParquetMetaData>, ArrayRef) {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap();
    let footer = builder.metadata().clone();
    (footer, builder.with_batch_size(1 << 20).build().unwrap().next().unwrap().unwrap().column(0).clone())
}

/// As text, in which the two zeros differ.
fn statistics(footer: &ParquetMetaData) -> String {
    let chunk = footer.row_group(0).column(0);
    format!("{:?} {:?}", chunk.statistics(), chunk.unencoded_byte_array_data_bytes())
}

fn pages(footer: &ParquetMetaData) -> String {
    macro_rules! shown {
        ($($kind:ident),*) => {
            match footer.column_index().map(|groups| &groups[0][0]) {
                $(Some(all @ ColumnIndexMetaData::$kind(own)) => {
                    let bounds: Vec<_> = own.min_values_iter().zip(own.max_values_iter()).collect();
                    format!("{bounds:?} {:?} {:?}", all.null_counts(), all.get_boundary_order())
                })*
                _ => String::new(),
            }
        };
    }
    let starts = footer.offset_index().unwrap()[0][0].page_locations().iter().map(|own| own.first_row_index);
    format!("{} {:?}", shown!(INT32, INT64, DOUBLE, BYTE_ARRAY), starts.collect::<Vec<_>>())
}

fn arrays() -> impl Strategy<Value = ArrayRef> {
    fn some<T: std::fmt::Debug + Clone>(
        value: impl Strategy<Value = T>,
    ) -> impl Strategy<Value = Vec<Option<T>>> {
        let runs = (prop::option::weighted(0.85, value), prop_oneof![20 => 1..4usize, 1 => Just(21_000)]);
        let runs = prop::collection::vec(runs, 1..12);
        runs.prop_map(|runs| runs.into_iter().flat_map(|(value, count)| vec![value; count]).collect())
    }
    fn shared(array: impl Array + 'static) -> ArrayRef {
        Arc::new(array)
    }
    let decimals = |digits: u8| {
        let most = 10i128.pow(digits.into());
        some(1 - most..most).prop_map(move |own| {
            shared(Decimal128Array::from(own).with_precision_and_scale(digits, 2).unwrap())
        })
    };
    let doubles = prop_oneof![any::<f64>(), prop::sample::select(vec![0.0, -0.0, f64::NAN, f64::INFINITY])];
    let long = prop::collection::vec("[a\u{7f}é\u{d7ff}\u{10ffff}]{15,70}", 1..4);
    prop_oneof![
        some(any::<i32>()).prop_map(|own| shared(Date32Array::from(own))),
        some(any::<i64>()).prop_map(|own| shared(Int64Array::from(own))),
        some(any::<i64>()).prop_map(|own| shared(TimestampMicrosecondArray::from(own))),
        decimals(9),
        decimals(18),
        some(doubles).prop_map(|own| shared(Float64Array::from(own))),
        some("(a{15})?[\0aé]{0,3}").prop_map(|own| shared(StringArray::from(own))),
        long.prop_map(|own| shared(StringArray::from(own))),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..ProptestConfig::default() })]

    #[test]
    fn values_and_statistics_are_the_library_s(array in arrays(), rows in 1..9000usize, is_nullable: bool) {
        let batch = batch(&array, is_nullable || array.null_count() > 0);
        let rows = if array.len() < 100 { rows % 9 + 1 } else { rows + 100 };
        let ((own, values), (expected, _)) = (read(ours(&batch, rows)), read(the_library_s(&batch)));
        prop_assert!(values.to_data() == array.to_data());
        prop_assert_eq!(statistics(&own), statistics(&expected));
        prop_assert_eq!(pages(&own), pages(&expected));
    }
}

#[test]
fn long_texts_end_their_page() {
    let texts = (0..7).map(|row| (row != 2).then(|| row.to_string().repeat(600_000)));
    let array: ArrayRef = Arc::new(texts.collect::<StringArray>());
    let (footer, values) = read(ours(&batch(&array, true), 7));
    assert!(values.to_data() == array.to_data());
    assert!(pages(&footer).ends_with("[0, 2, 5]"));
}
