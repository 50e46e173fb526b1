//! Reads a Parquet file a page at a time.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use gristmill_connector_api::{Error, Piece, Result};
use gristmill_rows::{Layout, Origin, Projection, Rows, Unit, assemble};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};

use super::columns::Converter;
use super::pages::Pages;
use super::schema;
use crate::input::RandomAccess;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit};

struct Readers {
    rows: ParquetRecordBatchReader,
    /// Data Factory and Spark write times as INT96, whose nanoseconds overflow 64 bits after the
    /// year 2262. These columns are read again as seconds, and the two together give every digit.
    int96: Vec<usize>,
    seconds: Option<ParquetRecordBatchReader>,
    /// The rows that its row groups say they have.
    expected: i64,
}

/// Some writers leave the footer's count of rows at 0, and the library would then read none.
fn metadata(pages: &Pages) -> parquet::errors::Result<ParquetMetaData> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(pages)?;
    let rows = metadata.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
    let file = metadata.file_metadata();
    if file.num_rows() == rows {
        return Ok(metadata);
    }
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, metadata.row_groups().to_vec()))
}

fn open(pages: &Pages, projection: Option<&Projection>) -> parquet::errors::Result<Readers> {
    let parquet = Arc::new(metadata(pages)?);
    let read_as = |schema| {
        ArrowReaderMetadata::try_new(parquet.clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
    };
    let metadata = read_as(schema::of(parquet.file_metadata())?)?;
    let (fields, leaves) = (metadata.schema().fields(), metadata.parquet_schema());
    let wanted =
        projection.and_then(|wanted| wanted.select(fields.iter().map(|field| field.name().as_str())));
    let wanted = wanted.unwrap_or_else(|| (0..fields.len()).collect());
    let mask = ProjectionMask::roots(leaves, wanted.iter().copied());
    let wanted_leaves: Vec<usize> =
        (0..leaves.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
    pages.blocks().make_room_for(wanted_leaves.len());
    let groups = metadata.metadata().row_groups().iter();
    // A long text that repeats is stored once, and is read for each row.
    let size = |column: &ColumnChunkMetaData| {
        column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size())
    };
    let width = |group: &RowGroupMetaData| {
        wanted_leaves
            .iter()
            .filter_map(|&leaf| group.columns().get(leaf))
            .map(size)
            .fold(0, i64::saturating_add)
            / group.num_rows().max(1)
    };
    let widest = groups.map(width).max().unwrap_or(1);
    let batch_rows = (BATCH_BYTES / widest.max(1) as usize).clamp(1, BATCH_ROWS);
    let builder = |metadata| {
        ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), metadata)
            .with_batch_size(batch_rows)
    };

    let (in_seconds, mut int96) = schema::with_int96_in_seconds(metadata.schema(), parquet.file_metadata());
    int96.retain(|column| wanted.binary_search(column).is_ok());
    let mut seconds = None;
    if !int96.is_empty() {
        let only = ProjectionMask::roots(metadata.parquet_schema(), int96.iter().copied());
        seconds = Some(builder(read_as(in_seconds)?).with_projection(only).build()?);
    }
    let int96 = int96.iter().filter_map(|column| wanted.binary_search(column).ok()).collect();
    let expected = parquet.file_metadata().num_rows();
    Ok(Readers { rows: builder(metadata).with_projection(mask).build()?, int96, seconds, expected })
}

pub(crate) fn read(
    file: Arc<dyn RandomAccess>,
    name: &str,
    projection: Option<&Projection>,
    emit: Emit,
) -> Result<()> {
    let pages = Pages::new(file);
    let damaged = |cause: &dyn Display| {
        let message = format!(
            "'{name}' cannot be read as Parquet ({cause}). Check that it is whole, and the dataset's type."
        );
        pages.failure().unwrap_or(Error::user("ParquetInvalidFile", message))
    };
    let mut readers = open(&pages, projection).map_err(|cause| damaged(&cause))?;
    let converter = Converter { file: name };
    let mut count = 0;
    loop {
        let batch = match readers.rows.next() {
            Some(batch) => batch.map_err(|cause| damaged(&cause))?,
            None if count as i64 != readers.expected => {
                return Err(damaged(&format!("it should have {} rows, and has {count}", readers.expected)));
            }
            None if count == 0 => RecordBatch::new_empty(readers.rows.schema()),
            None => return Ok(()),
        };
        let seconds = readers
            .seconds
            .as_mut()
            .map(|reader| reader.next().unwrap_or_else(|| Ok(RecordBatch::new_empty(reader.schema()))));
        let seconds = seconds.transpose().map_err(|cause| damaged(&cause))?;
        let columns = batch.schema_ref().fields().iter().zip(batch.columns()).enumerate().map(
            |(index, (field, array))| {
                let again = seconds.as_ref().zip(readers.int96.binary_search(&index).ok());
                converter.column(field, array, again.map(|(seconds, at)| seconds.column(at)))
            },
        );
        let batch = assemble(columns.collect::<Result<Vec<_>>>()?, batch.num_rows())?;
        let origin = Origin {
            name: name.to_owned(),
            unit: Unit::Row,
            positions: (count + 1..).take(batch.num_rows()).collect(),
        };
        count += batch.num_rows() as u64;
        emit(Piece::Rows(Rows { layout: Layout::Columns, batch, origin }))?;
        if count == 0 {
            return Ok(());
        }
    }
}
