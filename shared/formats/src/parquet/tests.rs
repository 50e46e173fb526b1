use std::io::{Read, Seek};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use gristmill_connector_api::{Meter, Piece};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::format::{FormatWriter, WriteRequest};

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
    reader::read(Arc::new(source), &request, &mut |piece| match piece {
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
        let expected = arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap();
        prop_assert!(found.next().unwrap().unwrap().columns() == expected.columns());
    }
}
