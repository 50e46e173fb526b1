use std::collections::HashSet;
use std::io::{Read, Seek};
use std::ops::Range;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, ListArray, RecordBatch, StringArray};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use bytes::Bytes;
use gristmill_connector_api::{Meter, Piece};
use gristmill_rows::{Origin, Projection, Rows};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::{FormatWriter, WriteRequest};
use crate::{RandomAccess, Sift, parts};

const CODEC: Compression = Compression::UNCOMPRESSED;

/// Each row takes 10 kB, so a group of more than 105 is large enough to pass.
fn file(groups: &[usize]) -> (Vec<RecordBatch>, Bytes) {
    let mut numbers = 0i64..;
    let batches = groups.iter().map(|&rows| {
        let numbers: Int64Array =
            numbers.by_ref().take(rows).map(|own| (own % 7 > 0).then_some(own)).collect();
        let texts: StringArray = (0..rows).map(|row| Some(format!("{row:010000}"))).collect();
        let columns = [("n", Arc::new(numbers) as ArrayRef, true), ("t", Arc::new(texts), true)];
        RecordBatch::try_from_iter_with_nullable(columns).unwrap()
    });
    let (batches, properties): (Vec<_>, _) =
        (batches.collect(), WriterProperties::builder().set_compression(CODEC));
    let mut writer = ArrowWriter::try_new(Vec::new(), batches[0].schema(), Some(properties.build())).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).and_then(|()| writer.flush()).unwrap());
    (batches, writer.into_inner().unwrap().into())
}

/// The copy, and how many groups went into it as they were.
fn copy(source: Bytes, codec: Compression) -> Result<(Bytes, usize)> {
    let (mut file, meter, encoding) =
        (tempfile::tempfile().unwrap(), Meter::default(), passing::encoding(codec));
    let output = Box::new(file.try_clone().unwrap());
    let mut writer =
        Box::new(typed::Writer::new(Codec(codec), WriteRequest { output, allows_truncation: false }));
    let (request, mut passed) =
        (ReadRequest { sink_encoding: Some(&encoding), ..ReadRequest::new("f", &meter) }, 0);
    reading::read(Arc::new(source), &request, &mut |piece| match piece {
        Piece::Encoded(group) => writer.write_encoded(&group).map(|()| passed += 1),
        Piece::Rows(rows) => writer.write(&rows).map(drop),
        _ => Ok(()),
    })?;
    writer.finish()?;
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    Ok((bytes.into(), passed))
}

#[test]
fn a_damaged_group_fails_the_copy_though_it_could_pass() {
    let mut bytes = file(&[200]).1.to_vec();
    let middle = bytes.len() / 2;
    bytes[middle] = 0xff;
    assert_eq!(copy(bytes.into(), CODEC).unwrap_err().code, "ParquetInvalidFile");
}

/// All the rows that a reading gives, with their places in the file.
fn read(source: Arc<dyn RandomAccess>, sift: Option<&Sift>) -> Result<Rows> {
    let (meter, mut all) = (Meter::default(), Vec::new());
    let request = ReadRequest { sift, ..ReadRequest::new("f", &meter) };
    reading::read(source, &request, &mut |piece| parts::keep(&mut all, piece))?;
    let batch = concat_batches(all[0].batch.schema_ref(), all.iter().map(|own| &own.batch)).unwrap();
    let positions = all.iter().flat_map(|own| own.origin.positions.clone()).collect();
    Ok(Rows { batch, layout: Layout::Columns, origin: Origin { positions, ..all.remove(0).origin } })
}

/// It notes the threads that read it.
struct Watched(Bytes, Mutex<HashSet<ThreadId>>);

impl RandomAccess for Watched {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        self.1.lock().unwrap().insert(thread::current().id());
        self.0.read_at(range)
    }
}

#[test]
fn groups_that_are_decoded_ahead_come_in_their_turn_and_so_does_their_damage() {
    let (batches, source) = file(&[150, 110, 120, 3, 130, 140, 150]);
    let many_cores = rayon::ThreadPoolBuilder::new().num_threads(10).build().unwrap();
    let watched = Arc::new(Watched(source.clone(), Mutex::default()));
    let rows = many_cores.install(|| read(watched.clone(), None)).unwrap();
    assert!(watched.1.lock().unwrap().len() > 1);
    assert!(rows.batch.columns() == concat_batches(&batches[0].schema(), &batches).unwrap().columns());
    assert_eq!(rows.origin.positions, Vec::from_iter(1..=803));
    let mut bytes = source.to_vec();
    bytes[source.len() - 500_000] = 0xff;
    assert_eq!(
        many_cores.install(|| read(Arc::new(Bytes::from(bytes)), None)).unwrap_err().code,
        "ParquetInvalidFile"
    );
}

/// In groups of 700 rows and small pages, with `keys` between a list and a text.
fn keyed(keys: &[Option<i64>], has_dictionary: bool) -> Arc<Bytes> {
    let rows = || 0..keys.len() as i64;
    let lists = rows().map(|row| (row % 5 > 0).then(|| (0..row % 3).map(Some)));
    let texts: StringArray = rows().map(|row| (row % 7 > 0).then(|| format!("é{}", row % 90))).collect();
    let batch = RecordBatch::try_from_iter([
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)) as ArrayRef),
        ("key", Arc::new(Int64Array::from(keys.to_vec()))),
        ("text", Arc::new(texts)),
    ]);
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(has_dictionary)
        .set_max_row_group_row_count(Some(700))
        .set_write_batch_size(50)
        .set_data_page_row_count_limit(100);
    let batch = batch.unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    Arc::new(writer.write(&batch).and_then(|()| writer.into_inner()).unwrap().into())
}

fn with_key_0(rows: &Rows) -> BooleanArray {
    let keys = rows.batch.column_by_name("key").unwrap().as_primitive::<Int64Type>();
    keys.iter().map(|key| key == Some(0)).collect()
}

fn sift() -> Sift {
    let test = |rows: Rows| Some(with_key_0(&rows).values().clone());
    Sift { columns: Projection::new(["KEY".to_owned()]), test: Box::new(test) }
}

#[test]
fn only_where_few_rows_pass_are_the_others_left_out() {
    let keys: Vec<_> = (0..2100).map(|row| Some(if row < 1400 { row % 100 } else { row % 2 })).collect();
    assert_eq!(read(keyed(&keys, true), Some(&sift())).unwrap().len(), 14 + 700);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 60, ..ProptestConfig::default() })]

    #[test]
    fn sifting_loses_no_row_that_passes(
        runs in prop::collection::vec((prop::option::of(1..9i64), 0..400usize, 0..25usize), 1..20),
        has_dictionary: bool,
    ) {
        let runs = runs.into_iter().flat_map(|(other, gap, count)| [vec![other; gap + 1], vec![Some(0); count]]);
        let source = keyed(&runs.flatten().collect::<Vec<_>>(), has_dictionary);
        let [found, expected] = [Some(&sift()), None].map(|sift| {
            let rows = read(source.clone(), sift).unwrap();
            let passes = with_key_0(&rows);
            let places: Vec<_> = passes.values().set_indices().map(|row| rows.origin.positions[row]).collect();
            (filter_record_batch(&rows.batch, &passes).unwrap(), places)
        });
        prop_assert_eq!(found, expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 12, ..ProptestConfig::default() })]

    #[test]
    fn groups_that_pass_keep_their_rows_and_their_place(
        groups in prop::collection::vec(prop::sample::select(vec![1, 40, 110, 150]), 1..5),
        codec in prop::sample::select(vec![CODEC, CODEC, Compression::SNAPPY]),
    ) {
        let (batches, source) = file(&groups);
        let (copied, passed) = copy(source, codec).unwrap();
        prop_assert_eq!(passed, groups.iter().filter(|&&rows| rows.min(groups[0]) > 105 && codec == CODEC).count());
        let mut found = ParquetRecordBatchReaderBuilder::try_new(copied).unwrap().build().unwrap();
        let expected = concat_batches(&batches[0].schema(), &batches).unwrap();
        prop_assert!(found.next().unwrap().unwrap().columns() == expected.columns());
    }
}
