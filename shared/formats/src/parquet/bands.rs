//! Reads a row group whose pages do not fit in memory together.
//!
//! The library holds a page of each column, and DuckDB writes one page for a column's whole group. Such a group
//! is decoded a band of columns at a time, and its batches are put together from a temporary file.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use gristmill_connector_api::{Result, Scratch};
use gristmill_rows::{BatchDecoder, BatchEncoder, ColumnError};
use parquet::column::page::PageReader;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::columns::FileColumn;
use super::pages::Pages;

const MOST_PAGES_TOGETHER: u64 = 96 << 20;
const PAGES_OF_A_BAND: u64 = 24 << 20;

/// The leaves of each band. There are none if all can be read together.
pub(super) fn of(
    pages: &Pages,
    group: &RowGroupMetaData,
    columns: &[FileColumn],
) -> parquet::errors::Result<Vec<Vec<usize>>> {
    let chunks = |column: &FileColumn| column.positions.clone().filter_map(|leaf| group.columns().get(leaf));
    let whole = columns.iter().flat_map(chunks).map(|chunk| chunk.uncompressed_size().max(0) as u64);
    if whole.fold(0, u64::saturating_add) <= MOST_PAGES_TOGETHER {
        return Ok(Vec::new());
    }
    let (mut bands, mut in_band, mut in_all) = (Vec::<Vec<usize>>::new(), 0u64, 0u64);
    for column in columns {
        let held = chunks(column)
            .try_fold(0u64, |sum, chunk| held_of(pages, chunk, group).map(|own| sum.saturating_add(own)))?;
        (in_band, in_all) = (in_band.saturating_add(held), in_all.saturating_add(held));
        match bands.last_mut().filter(|_| in_band <= PAGES_OF_A_BAND) {
            Some(band) => band.extend(column.positions.clone()),
            None => (in_band, ()) = (held, bands.push(column.positions.clone().collect())),
        }
    }
    Ok(if in_all > MOST_PAGES_TOGETHER && bands.len() > 1 { bands } else { Vec::new() })
}

/// About what the library holds of a column: its dictionary, and a page like its first.
fn held_of(
    pages: &Pages,
    chunk: &ColumnChunkMetaData,
    group: &RowGroupMetaData,
) -> parquet::errors::Result<u64> {
    let mut reader =
        SerializedPageReader::new(Arc::new(pages.clone()), chunk, group.num_rows() as usize, None)?;
    if reader.peek_next_page()?.is_some_and(|page| page.is_dict) {
        reader.skip_next_page()?;
    }
    let values = reader.peek_next_page()?.and_then(|page| page.num_levels).unwrap_or(0);
    let dictionary =
        chunk.dictionary_page_offset().map_or(0, |start| chunk.data_page_offset().saturating_sub(start));
    let share = values as f64 / chunk.num_values().max(1) as f64
        + dictionary as f64 / chunk.compressed_size().max(1) as f64;
    Ok((chunk.uncompressed_size() as f64 * share.min(1.0)) as u64)
}

/// The bands that have been decoded, each in the same batches of rows.
#[derive(Default)]
pub(super) struct Decoded {
    scratch: Scratch,
    bands: Vec<(BatchDecoder, Vec<Range<u64>>)>,
}

impl Decoded {
    pub fn add(&mut self, batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let (mut encoder, mut decoder, mut places) =
            (BatchEncoder::default(), BatchDecoder::default(), Vec::new());
        for batch in batches {
            let (schema, message) = encoder.encode(&batch?)?;
            schema.into_iter().try_for_each(|schema| decoder.change_schema(schema))?;
            places.push(self.scratch.append(&message)?);
        }
        self.bands.push((decoder, places));
        Ok(())
    }

    /// It ends with the band that has the fewest, whose lack of rows the caller finds.
    pub fn into_batches(mut self, schema: SchemaRef) -> impl Iterator<Item = Result<RecordBatch>> {
        let count = self.bands.iter().map(|(_, places)| places.len()).min().unwrap_or(0);
        (0..count).map(move |index| {
            let mut columns = Vec::new();
            for (decoder, places) in &mut self.bands {
                columns
                    .extend_from_slice(decoder.decode(self.scratch.read(places[index].clone())?)?.columns());
            }
            Ok(RecordBatch::try_new(schema.clone(), columns).map_err(ColumnError::from)?)
        })
    }
}
