//! Parquet files as plain Arrow batches, for a table format, which has its own schema.

use std::io::Write;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef, TimeUnit};
use gristmill_connector_api::Result;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::basic::{Compression, Type};
use parquet::file::metadata::ParquetMetaDataReader;

use super::groups::Groups;
use super::pages::Pages;
use super::reader::{checked, checked_batches, chunks, explain};
use super::writer::failure;
use super::{batch_size, schema};
use crate::{RandomAccess, RowGroups};

/// Its methods block.
pub struct ParquetFile {
    pages: Pages,
    name: String,
    pub metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    /// An INT96 is read in microseconds, as Spark does. In nanoseconds it would overflow after the year 2262.
    pub fn open(file: Arc<dyn RandomAccess>, name: &str) -> Result<Self> {
        let pages = Pages::new(file);
        let metadata =
            checked(|| {
                let footer = ParquetMetaDataReader::new().parse_and_finish(&pages)?;
                let leaves = footer.file_metadata().schema_descr();
                let own = schema::with_leaves(&parquet_to_arrow_schema(leaves, None)?, &mut |index, leaf| {
                    match leaves.column(index).physical_type() {
                        Type::INT96 => {
                            leaf.clone().with_data_type(DataType::Timestamp(TimeUnit::Microsecond, None))
                        }
                        _ => leaf.clone(),
                    }
                });
                ArrowReaderMetadata::try_new(
                    Arc::new(footer),
                    ArrowReaderOptions::new().with_schema(Arc::new(own)),
                )
            });
        let metadata = metadata.map_err(|cause| explain(&pages, name, cause))?;
        Ok(Self { pages, name: name.to_owned(), metadata })
    }

    pub fn batches(self, mask: ProjectionMask) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let Self { pages, name, metadata } = self;
        let leaves: Vec<_> =
            (0..metadata.parquet_schema().num_columns()).filter(|leaf| mask.leaf_included(*leaf)).collect();
        let groups = metadata.metadata().row_groups();
        pages.blocks().make_room_for(leaves.len());
        pages.blocks().expect(groups.iter().flat_map(|group| chunks(group, &leaves)).collect());
        let file = pages.clone();
        let batches = (0..groups.len()).flat_map(move |index| {
            let opened = checked(|| {
                let group = metadata.metadata().row_group(index);
                file.blocks().move_on_to(chunks(group, &leaves));
                let rows = batch_size::rows(&file, group, &leaves)?;
                ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
                    .with_row_groups(vec![index])
                    .with_batch_size(rows)
                    .with_projection(mask.clone())
                    .build()
            });
            let (reader, failure) = opened.map_or_else(|cause| (None, Some(cause)), |own| (Some(own), None));
            reader.into_iter().flat_map(checked_batches).chain(failure.map(Err))
        });
        batches.map(move |batch| batch.map_err(|cause| explain(&pages, &name, cause)))
    }
}

/// It keeps its schema's types and field ids, and compresses with Snappy. Its methods block.
pub struct ParquetWriter(Groups);

impl ParquetWriter {
    pub fn new(output: impl Write + Send + 'static, schema: SchemaRef) -> Result<Self> {
        Groups::new(Box::new(output), schema, Compression::SNAPPY).map(Self).map_err(failure)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.0.write(batch).map_err(failure)
    }

    /// Gives what the footer says.
    pub fn finish(mut self) -> Result<impl RowGroups> {
        let footer = self.0.finish().map_err(failure)?;
        ArrowReaderMetadata::try_new(Arc::new(footer), ArrowReaderOptions::new()).map_err(failure)
    }
}
