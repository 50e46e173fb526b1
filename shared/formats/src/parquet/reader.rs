//! Opens a Parquet file, and decodes a row group of it a page at a time.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, SchemaRef};
use gristmill_connector_api::{Error, Result};
use gristmill_rows::{Layout, Origin, Projection, Rows, Unit, assemble};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::SchemaDescriptor;

use super::columns::FileColumn;
use super::pages::Pages;
use super::{bands, batch_size, int96, schema};
use crate::panics::contained;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub(super) struct Reader {
    pub name: String,
    pub metadata: ArrowReaderMetadata,
    /// Those that are read, and their leaves' positions.
    pub columns: Vec<FileColumn>,
    pub leaves: Vec<usize>,
    /// That of the library's batches.
    pub schema: SchemaRef,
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

impl Reader {
    pub fn open(pages: &Pages, name: &str, projection: Option<&Projection>) -> Result<Self> {
        checked(|| Self::from_footer(pages, name, projection)).map_err(|cause| explain(pages, name, cause))
    }

    fn from_footer(
        pages: &Pages,
        name: &str,
        projection: Option<&Projection>,
    ) -> parquet::errors::Result<Self> {
        let footer = ParquetMetaDataReader::new().parse_and_finish(pages)?;
        let file = footer.file_metadata();
        let own = schema::of(file)?;
        let mut columns = FileColumn::all(&own, file);
        let names = own.fields().iter().map(|field| field.name().as_str());
        if let Some(wanted) = projection.and_then(|projection| projection.select(names)) {
            let mut positions = 0..;
            columns
                .retain(|_| positions.next().is_some_and(|position| wanted.binary_search(&position).is_ok()));
        }
        let read_as = schema::with_leaves(&own, &mut |index, leaf| {
            if schema::is_read_as_bytes(file.schema_descr().column(index).self_type()) {
                return leaf.clone().with_data_type(DataType::FixedSizeBinary(int96::WIDTH as i32));
            }
            leaf.clone()
        });
        let options = ArrowReaderOptions::new().with_schema(Arc::new(read_as));
        let metadata = ArrowReaderMetadata::try_new(Arc::new(amended(footer)?), options)?;
        let leaves: Vec<usize> = columns.iter().flat_map(|column| column.positions.clone()).collect();
        pages.blocks().make_room_for(leaves.len());
        let reader =
            Self { name: name.to_owned(), schema: metadata.schema().clone(), metadata, leaves, columns };
        Ok(Self { schema: reader.builder(pages, Vec::new(), &reader.leaves, 1).build()?.schema(), ..reader })
    }

    pub fn builder(
        &self,
        pages: &Pages,
        groups: Vec<usize>,
        leaves: &[usize],
        rows: usize,
    ) -> ParquetRecordBatchReaderBuilder<Pages> {
        let mask = ProjectionMask::leaves(self.metadata.parquet_schema(), leaves.iter().copied());
        ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), self.metadata.clone())
            .with_row_groups(groups)
            .with_batch_size(rows)
            .with_projection(mask)
    }

    /// What is read of a row group takes this much without compression, by the footer.
    pub fn bytes_of(&self, index: usize) -> u64 {
        let columns = self.metadata.metadata().row_group(index).columns();
        let sizes =
            self.leaves.iter().filter_map(|&leaf| columns.get(leaf)).map(|own| own.uncompressed_size());
        sizes.map(i64::unsigned_abs).fold(0, u64::saturating_add)
    }

    pub fn group(&self, pages: &Pages, index: usize) -> Result<Batches> {
        let (group, damaged) =
            (self.metadata.metadata().row_group(index), |cause| explain(pages, &self.name, cause));
        let rows = checked(|| batch_size::rows(pages, group, &self.leaves)).map_err(damaged)?;
        let batches = |leaves: &[usize]| {
            let batches =
                checked(|| self.builder(pages, vec![index], leaves, rows).build()).map_err(damaged)?;
            let (pages, name) = (pages.clone(), self.name.clone());
            let explained = move |cause| explain(&pages, &name, cause);
            Ok::<_, Error>(checked_batches(batches).map(move |batch| batch.map_err(&explained)))
        };
        let bands = checked(|| bands::of(pages, group, &self.columns)).map_err(damaged)?;
        if bands.is_empty() {
            return Ok(Box::new(batches(&self.leaves)?));
        }
        let mut decoded = bands::Decoded::default();
        bands.iter().try_for_each(|leaves| decoded.add(batches(leaves)?))?;
        Ok(Box::new(decoded.into_batches(self.schema.clone())))
    }

    /// That of so many `rows`, which follow `earlier` ones.
    pub fn origin(&self, earlier: u64, rows: usize) -> Origin {
        Origin {
            name: self.name.clone(),
            unit: Unit::Row,
            positions: (earlier + 1..earlier + 1 + rows as u64).collect(),
        }
    }
}

/// The rows of a `batch` that the library has read from these `columns`.
pub(super) fn converted<'a>(
    columns: impl IntoIterator<Item = &'a FileColumn>,
    batch: &RecordBatch,
    origin: Origin,
) -> Result<Rows> {
    let columns = columns.into_iter().zip(batch.schema_ref().fields()).zip(batch.columns());
    let columns = columns.map(|((column, field), array)| column.convert(field, array, &origin));
    let batch = assemble(columns.collect::<Result<Vec<_>>>()?, batch.num_rows())?;
    Ok(Rows { layout: Layout::Columns, batch, origin })
}

/// Where the columns at `leaves` lie in the file.
pub(super) fn chunks(group: &RowGroupMetaData, leaves: &[usize]) -> impl Iterator<Item = Range<u64>> {
    leaves.iter().filter_map(|&leaf| {
        let column = group.columns().get(leaf)?;
        let start =
            u64::try_from(column.dictionary_page_offset().unwrap_or(column.data_page_offset())).ok()?;
        Some(start..start + u64::try_from(column.compressed_size()).ok()?)
    })
}

/// The library panics on some damage that it does not check for.
pub(super) fn checked<T>(call: impl FnOnce() -> parquet::errors::Result<T>) -> parquet::errors::Result<T> {
    contained(call).unwrap_or_else(|cause| Err(ParquetError::General(cause.to_owned())))
}

/// It ends after its first error.
pub(super) fn checked_batches(
    reader: ParquetRecordBatchReader,
) -> impl Iterator<Item = parquet::errors::Result<RecordBatch>> {
    let mut reader = Some(reader);
    std::iter::from_fn(move || {
        let mut own = reader.take()?;
        let batch = checked(|| Ok(own.next().transpose()?)).transpose()?;
        reader = batch.is_ok().then_some(own);
        Some(batch)
    })
}

pub(super) fn damaged(name: &str, cause: &dyn Display) -> Error {
    let message = format!(
        "'{name}' cannot be read as Parquet ({cause}). Check that it is whole, and the dataset's type."
    );
    Error::user("ParquetInvalidFile", message)
}

/// The store's own error, if that is the cause.
pub(super) fn explain(pages: &Pages, name: &str, cause: ParquetError) -> Error {
    pages.failure().unwrap_or_else(|| damaged(name, &cause))
}
