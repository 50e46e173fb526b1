//! Hands a row group to a Parquet sink as it is, where the sink would write its values in the same way.
//!
//! It is still decoded, so that a damaged page fails the copy.

use std::io::Write;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, mpsc};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use bytes::Bytes;
use gristmill_connector_api::{Encoded, Error, Result};
use gristmill_rows::Failures;
use parquet::basic::{Compression, Encoding, SortOrder};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::SerializedRowGroupWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};
use rayon::prelude::*;

use super::declaration::{Declaration, redeclare};
use super::pages::Pages;
use super::reader::{Reader, checked, checked_batches, chunks};
use super::writer::Codec;
use super::{batch_size, schema};
use crate::input::RandomAccess;
use crate::typed::{Rules, TypedFormat};

/// Smaller groups are worth joining. Two are in memory at a time.
const GROUP_BYTES: RangeInclusive<u64> = 1 << 20..=64 << 20;
/// A group of up to this size is fetched while the one before it is checked.
const FETCHED_AHEAD: u64 = 16 << 20;

pub(super) fn encoding(compression: Compression) -> String {
    format!("Parquet, {compression}")
}

pub(super) struct PassedGroup {
    pages: Pages,
    columns: Vec<ColumnChunkMetaData>,
    rows: u64,
    /// Its end tells the reader that the sink is done with it.
    _held: mpsc::Sender<()>,
}

impl PassedGroup {
    pub fn append_to(
        &self,
        group: &mut SerializedRowGroupWriter<impl Write + Send>,
    ) -> parquet::errors::Result<()> {
        self.columns.iter().try_for_each(|column| {
            let chunk = ColumnCloseResult {
                bytes_written: column.compressed_size() as u64,
                rows_written: self.rows,
                metadata: column.clone(),
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            };
            group.append_column(&self.pages, chunk)
        })
    }
}

/// The part of a file that has been read, from its offset on.
struct Held(u64, Bytes);

impl RandomAccess for Held {
    fn size(&self) -> u64 {
        self.0 + self.1.size()
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        let outside = || Error::user("ParquetInvalidFile", "A page lies outside its row group.");
        self.1.read_at(range.start.checked_sub(self.0).ok_or_else(outside)?..range.end - self.0)
    }
}

pub(super) struct Passing<'a> {
    reader: &'a Reader,
    file: Arc<dyn RandomAccess>,
    sink_encoding: &'a str,
    /// The sink's.
    declared: Vec<ColumnDescPtr>,
    earlier: Option<mpsc::Receiver<()>>,
}

impl<'a> Passing<'a> {
    /// `None` unless the sink has the same columns. `empty` is a batch as the library gives it, and `given` as the reader does.
    pub fn new(
        reader: &'a Reader,
        file: Arc<dyn RandomAccess>,
        sink_encoding: &'a str,
        [empty, given]: [&RecordBatch; 2],
    ) -> Option<Self> {
        let columns = given.schema_ref().fields().iter().zip(given.columns());
        let written = columns.map(|(field, array)| {
            Some(Codec::column(field, array, Rules::default(), &mut Failures::new()).ok()?.0)
        });
        let written = Schema::new(written.collect::<Option<Vec<_>>>()?);
        let declared = SchemaDescriptor::new(Declaration::of(&written).ok()?.declared).columns().to_vec();
        let types = |schema: &Schema| -> Vec<_> {
            schema
                .fields()
                .iter()
                .flat_map(|field| schema::leaves(field))
                .map(|leaf| leaf.data_type().clone())
                .collect()
        };
        let layout = |own: &ColumnDescPtr| {
            (
                own.path().clone(),
                own.physical_type(),
                own.type_length().max(0),
                own.max_def_level(),
                own.max_rep_level(),
            )
        };
        let stored = reader.metadata.metadata().row_groups().first()?.schema_descr().columns();
        // Writers that state no order have compared some types wrongly.
        reader.metadata.metadata().file_metadata().column_orders()?;
        let is_flat = written.fields().iter().all(|field| !field.data_type().is_nested());
        let is_same = types(empty.schema_ref()) == types(&written)
            && stored.iter().map(layout).eq(declared.iter().map(layout));
        (is_flat && is_same).then_some(Self { reader, file, sink_encoding, declared, earlier: None })
    }

    /// Where the group lies and what the sink is to say of it, if that would have written it so.
    fn describe(&self, index: usize) -> Option<(Range<u64>, Vec<ColumnChunkMetaData>)> {
        let group = self.reader.metadata.metadata().row_groups().get(index)?;
        let range = chunks(group, &self.reader.leaves)
            .reduce(|all, own| all.start.min(own.start)..all.end.max(own.end))?;
        let columns =
            group.columns().iter().zip(&self.declared).map(|(own, declared)| self.relabel(own, declared));
        (GROUP_BYTES.contains(&(range.end - range.start)) && range.end <= self.file.size())
            .then_some((range, columns.collect::<Option<_>>()?))
    }

    fn relabel(&self, own: &ColumnChunkMetaData, declared: &ColumnDescPtr) -> Option<ColumnChunkMetaData> {
        // Not every reader knows the others.
        let is_common = |one| {
            matches!(
                one,
                Encoding::PLAIN | Encoding::PLAIN_DICTIONARY | Encoding::RLE | Encoding::RLE_DICTIONARY
            )
        };
        let starts_with_dictionary =
            own.dictionary_page_offset().is_none_or(|start| start < own.data_page_offset());
        let fits = encoding(own.compression()) == self.sink_encoding && own.encodings().all(is_common);
        (fits && starts_with_dictionary && own.file_path().is_none()).then_some(())?;
        let mut builder = redeclare(own, declared.clone());
        if declared.sort_order() != SortOrder::UNDEFINED {
            let sound =
                own.statistics().filter(|own| !own.is_min_max_deprecated() || own.min_bytes_opt().is_none());
            builder = builder.set_statistics(sound?.clone());
        }
        builder.set_unencoded_byte_array_data_bytes(own.unencoded_byte_array_data_bytes()).build().ok()
    }

    /// `None` if the group must be read as rows, which then also tells what is wrong with it.
    pub fn take(&mut self, index: usize) -> Result<Option<Encoded>> {
        let Some((range, columns)) = self.describe(index) else { return Ok(None) };
        self.earlier.take_if(|_| range.end - range.start > FETCHED_AHEAD).into_iter().for_each(await_sink);
        let pages = Pages::new(Arc::new(Held(range.start, self.file.read_at(range)?)));
        if let Some((next, _)) =
            self.describe(index + 1).filter(|(own, _)| own.end - own.start <= FETCHED_AHEAD)
        {
            self.file.expect(next);
        }
        let reader = self.reader;
        let rows = reader.metadata.metadata().row_group(index).num_rows() as u64;
        if !(0..columns.len()).into_par_iter().all(|leaf| count(reader, &pages, index, leaf) == Some(rows)) {
            return Ok(None);
        }
        let (_held, released) = mpsc::channel();
        self.earlier.replace(released).into_iter().for_each(await_sink);
        Ok(Some(Encoded { rows, content: Arc::new(PassedGroup { pages, columns, rows, _held }) }))
    }
}

fn await_sink(released: mpsc::Receiver<()>) {
    released.recv().ok();
}

/// How many rows a column of a group has, if all are sound.
fn count(reader: &Reader, pages: &Pages, index: usize, leaf: usize) -> Option<u64> {
    let group = reader.metadata.metadata().row_group(index);
    let rows = checked(|| batch_size::rows(pages, group, &[leaf])).ok()?;
    let batches = checked(|| reader.builder(pages, vec![index], &[leaf], rows).build());
    checked_batches(batches.ok()?).try_fold(0, |rows, batch| {
        let batch = batch.ok()?;
        let (field, array) = (batch.schema_ref().field(0), batch.column(0));
        reader.columns[leaf].convert(field, array, &reader.origin(0, 0)).ok()?;
        Some(rows + batch.num_rows() as u64)
    })
}
