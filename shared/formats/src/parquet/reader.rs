//! Reads a Parquet file a page at a time.

use std::fmt::Display;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::DataType;
use gristmill_connector_api::{Error, Piece, Result};
use gristmill_rows::{Layout, Origin, Projection, Rows, Unit, assemble};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescriptor;

use super::columns::FileColumn;
use super::pages::Pages;
use super::{int96, schema};
use crate::input::RandomAccess;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit};

struct Reader {
    batches: ParquetRecordBatchReader,
    /// Those that are read.
    columns: Vec<FileColumn>,
    /// The rows that its row groups say they have.
    expected: i64,
}

/// The footer as the library is to see it. Some writers leave its count of rows at 0, and the library
/// would then read none.
fn amended(metadata: ParquetMetaData) -> parquet::errors::Result<ParquetMetaData> {
    let file = metadata.file_metadata();
    let file = FileMetaData::new(
        file.version(),
        metadata.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add),
        file.created_by().map(str::to_owned),
        None,
        Arc::new(SchemaDescriptor::new(schema::with_plain_bytes(&file.schema_descr().root_schema_ptr())?)),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, metadata.into_builder().take_row_groups()))
}

fn open(pages: &Pages, projection: Option<&Projection>) -> parquet::errors::Result<Reader> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(pages)?;
    let file = footer.file_metadata();
    let own = schema::of(file)?;
    let mut columns = FileColumn::all(&own, file);
    let names = own.fields().iter().map(|field| field.name().as_str());
    if let Some(wanted) = projection.and_then(|projection| projection.select(names)) {
        let mut positions = 0..;
        columns.retain(|_| positions.next().is_some_and(|position| wanted.binary_search(&position).is_ok()));
    }
    let read_as = schema::with_leaves(&own, &mut |index, leaf| {
        if schema::is_read_as_bytes(file.schema_descr().column(index).self_type()) {
            return leaf.clone().with_data_type(DataType::FixedSizeBinary(int96::WIDTH as i32));
        }
        leaf.clone()
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(read_as));
    let metadata = ArrowReaderMetadata::try_new(Arc::new(amended(footer)?), options)?;
    let wanted_leaves: Vec<usize> = columns.iter().flat_map(|column| column.positions.clone()).collect();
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
    let expected = metadata.metadata().file_metadata().num_rows();
    let mask = ProjectionMask::leaves(metadata.parquet_schema(), wanted_leaves);
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), metadata);
    Ok(Reader {
        batches: builder.with_batch_size(batch_rows).with_projection(mask).build()?,
        columns,
        expected,
    })
}

pub(super) fn damaged(name: &str, cause: &dyn Display) -> Error {
    let message = format!(
        "'{name}' cannot be read as Parquet ({cause}). Check that it is whole, and the dataset's type."
    );
    Error::user("ParquetInvalidFile", message)
}

pub(crate) fn read(
    file: Arc<dyn RandomAccess>,
    name: &str,
    projection: Option<&Projection>,
    emit: Emit,
) -> Result<()> {
    let pages = Pages::new(file);
    let damaged = |cause: &dyn Display| pages.failure().unwrap_or_else(|| damaged(name, cause));
    let mut reader = open(&pages, projection).map_err(|cause| damaged(&cause))?;
    let mut count = 0;
    loop {
        let batch = match reader.batches.next() {
            Some(batch) => batch.map_err(|cause| damaged(&cause))?,
            None if count as i64 != reader.expected => {
                return Err(damaged(&format!("it should have {} rows, and has {count}", reader.expected)));
            }
            None if count == 0 => RecordBatch::new_empty(reader.batches.schema()),
            None => return Ok(()),
        };
        let origin = Origin {
            name: name.to_owned(),
            unit: Unit::Row,
            positions: (count + 1..).take(batch.num_rows()).collect(),
        };
        let columns = reader.columns.iter().zip(batch.schema_ref().fields()).zip(batch.columns());
        let columns = columns.map(|((column, field), array)| column.convert(field, array, &origin));
        let batch = assemble(columns.collect::<Result<Vec<_>>>()?, batch.num_rows())?;
        count += batch.num_rows() as u64;
        emit(Piece::Rows(Rows { layout: Layout::Columns, batch, origin }))?;
        if count == 0 {
            return Ok(());
        }
    }
}
