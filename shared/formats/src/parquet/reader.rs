//! Reads a Parquet file a page at a time.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, SchemaRef};
use gristmill_connector_api::{Error, Piece, Result};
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
use super::passing::Passing;
use super::{bands, batch_size, int96, schema};
use crate::input::RandomAccess;
use crate::panics::contained;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit, ReadRequest, RowGroups};

pub(super) struct Reader {
    pub metadata: ArrowReaderMetadata,
    /// Those that are read, and their leaves' positions.
    pub columns: Vec<FileColumn>,
    pub leaves: Vec<usize>,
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
    Ok(Reader { metadata, leaves: wanted_leaves, columns })
}

impl Reader {
    pub fn batches(
        &self,
        pages: &Pages,
        groups: Vec<usize>,
        leaves: &[usize],
        rows: usize,
    ) -> parquet::errors::Result<ParquetRecordBatchReader> {
        let mask = ProjectionMask::leaves(self.metadata.parquet_schema(), leaves.iter().copied());
        ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), self.metadata.clone())
            .with_row_groups(groups)
            .with_batch_size(rows)
            .with_projection(mask)
            .build()
    }

    /// The batches of one row group, which have this `schema`.
    fn group<'a>(
        &self,
        pages: &Pages,
        index: usize,
        schema: &SchemaRef,
        damaged: &'a dyn Fn(&dyn Display) -> Error,
    ) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>> {
        let (group, damaged) =
            (self.metadata.metadata().row_group(index), |cause: ParquetError| damaged(&cause));
        pages.blocks().move_on_to(chunks(group, &self.leaves));
        let rows = checked(|| batch_size::rows(pages, group, &self.leaves)).map_err(damaged)?;
        let batches = |leaves: &[usize]| {
            let batches = checked(|| self.batches(pages, vec![index], leaves, rows)).map_err(damaged)?;
            Ok::<_, Error>(checked_batches(batches).map(move |batch| batch.map_err(damaged)))
        };
        let bands = checked(|| bands::of(pages, group, &self.columns)).map_err(damaged)?;
        if bands.is_empty() {
            return Ok(Box::new(batches(&self.leaves)?));
        }
        let mut decoded = bands::Decoded::default();
        bands.iter().try_for_each(|leaves| decoded.add(batches(leaves)?))?;
        Ok(Box::new(decoded.into_batches(schema.clone())))
    }

    /// That of so many `rows`, which follow `earlier` ones.
    pub fn origin(name: &str, earlier: u64, rows: usize) -> Origin {
        Origin { name: name.to_owned(), unit: Unit::Row, positions: (earlier + 1..).take(rows).collect() }
    }

    fn rows(&self, batch: &RecordBatch, name: &str, earlier: u64) -> Result<Rows> {
        let origin = Self::origin(name, earlier, batch.num_rows());
        let columns = self.columns.iter().zip(batch.schema_ref().fields()).zip(batch.columns());
        let columns = columns.map(|((column, field), array)| column.convert(field, array, &origin));
        let batch = assemble(columns.collect::<Result<Vec<_>>>()?, batch.num_rows())?;
        Ok(Rows { layout: Layout::Columns, batch, origin })
    }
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

pub(crate) fn read(file: Arc<dyn RandomAccess>, request: &ReadRequest, emit: Emit) -> Result<()> {
    let (pages, name) = (Pages::new(file.clone()), request.name);
    let damaged = |cause: &dyn Display| pages.failure().unwrap_or_else(|| damaged(name, cause));
    let reader = checked(|| open(&pages, request.projection)).map_err(|cause| damaged(&cause))?;
    let schema = checked(|| reader.batches(&pages, Vec::new(), &reader.leaves, 1))
        .map_err(|cause| damaged(&cause))?
        .schema();
    let (groups, sizes) = (reader.metadata.metadata().row_groups(), reader.metadata.rows());
    let chosen = request.choose.map(|choose| choose(&reader.metadata));
    let is_chosen = |index: &usize| chosen.as_ref().is_none_or(|chosen| chosen.binary_search(index).is_ok());
    let chunks = (0..groups.len()).filter(is_chosen).flat_map(|index| chunks(&groups[index], &reader.leaves));
    pages.blocks().expect(chunks.collect());
    let join = |Held { batches, earlier, .. }| {
        let batch = match &batches[..] {
            [only] => only.clone(),
            _ => arrow_select::concat::concat_batches(&schema, &batches).map_err(|cause| damaged(&cause))?,
        };
        reader.rows(&batch, name, earlier)
    };
    let mut passing = request.sink_encoding.and_then(|encoding| {
        let batches = [&RecordBatch::new_empty(schema.clone()), &join(Held::default()).ok()?.batch];
        Passing::new(&reader, file, encoding, batches)
    });
    let (mut held, mut position) = (Held::default(), 0u64);
    for (index, (group, expected)) in groups.iter().zip(sizes).enumerate() {
        let start = position;
        if !is_chosen(&index) {
            position = position.saturating_add(expected);
            continue;
        } else if let Some(encoded) = passing.as_mut().map_or(Ok(None), |own| own.take(index))? {
            position += encoded.rows;
            emit(Piece::Rows(join(std::mem::take(&mut held))?))?;
            emit(Piece::Encoded(encoded))?;
            continue;
        }
        // The sink takes them only if the file's first group is one.
        passing = passing.filter(|_| index > 0);
        for batch in reader.group(&pages, index, &schema, &damaged)? {
            let batch = batch?;
            if !held.takes(&batch, position) {
                emit(Piece::Rows(join(std::mem::take(&mut held))?))?;
            }
            held.earlier = position - held.rows as u64;
            position += batch.num_rows() as u64;
            held.add(batch);
        }
        if position - start != expected || group.num_rows() < 0 {
            let (expected, found) = (group.num_rows(), position - start);
            return Err(damaged(&format!("a row group should have {expected} rows, and has {found}")));
        }
    }
    emit(Piece::Rows(join(held)?))
}

/// Small batches are joined, since each costs a sink about as much as a full one.
#[derive(Default)]
struct Held {
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    /// The file's rows before them.
    earlier: u64,
}

impl Held {
    /// `batch` follows so many `earlier` rows.
    fn takes(&self, batch: &RecordBatch, earlier: u64) -> bool {
        let has_room = self.rows + batch.num_rows() <= BATCH_ROWS && self.bytes < BATCH_BYTES / 2;
        self.batches.is_empty() || (has_room && self.earlier + self.rows as u64 == earlier)
    }

    fn add(&mut self, batch: RecordBatch) {
        self.rows += batch.num_rows();
        self.bytes += batch.get_array_memory_size();
        self.batches.push(batch);
    }
}
