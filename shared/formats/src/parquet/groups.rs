//! Encodes batches as row groups, on a machine of many cores several at once.

use std::collections::VecDeque;
use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use gristmill_connector_api::Scratch;
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions};
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{Compression, SortOrder, Type};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::{DEFAULT_MAX_ROW_GROUP_ROW_COUNT, EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;

use super::declaration::{Declaration, note_for_arrow, redeclare};
use super::open_group::{Chunk, Encoders, Lane};
use super::passing::PassedGroup;
use super::plain::{PlainColumn, is_mostly_plain};
use super::spill::Spill;
use super::{CORES, annotation, schema};
use crate::compression::Output;
use crate::cores::Claim;

/// Each row group adds an entry for each column to the footer, which is held until the file ends. So more
/// columns get larger groups.
const BYTES_PER_COLUMN: usize = 1 << 20;
const GROUP_BYTES: RangeInclusive<usize> = 16 << 20..=512 << 20;
/// A group also ends when its encoders and its pages take this much memory.
const MEMORY: usize = 32 << 20;
/// With more columns, that would be after few rows. Their encoders get a share each, and their pages spill.
const WIDE: usize = 32;
const SPILL_AFTER: usize = 4 << 20;
/// Even an empty dictionary takes 72 KiB.
const MOST_DICTIONARIES: usize = 200;
/// A number's place in a larger dictionary is hardly shorter than the number, and slow to find.
const DICTIONARY_OF_NUMBERS: usize = 128 << 10;
/// A column that has outgrown its dictionary tries again after so many row groups, since its values may change.
const GROUPS_WITHOUT_DICTIONARY: usize = 16;

/// A lane's row group ends after so many bytes of batches, since all may be in its queue.
const LANE_BYTES: usize = 8 << 20;

pub(crate) struct Groups {
    file: SerializedFileWriter<Output>,
    factory: ArrowRowGroupWriterFactory,
    /// The open row group, unless that is the last of the `lanes`.
    encoders: Option<Encoders>,
    lanes: VecDeque<Lane>,
    /// What the open row group has been given.
    rows: usize,
    bytes: usize,
    /// It is made once a row group has shown that the file is worth it.
    claim: Option<Claim>,
    /// A group that has passed has no page index, and the library needs one for all groups or for none.
    has_page_index: bool,
    spilled: Arc<Scratch>,
    /// For each leaf that can do without the library's encoder, the row group until which it does.
    plain: Vec<Option<(PlainColumn, usize)>>,
}

impl Groups {
    pub fn new(output: Output, schema: SchemaRef, compression: Compression) -> Result<Self> {
        let Declaration { encoded, declared, annotations } = Declaration::of(&schema)?;
        let (width, spilled) = (encoded.num_columns(), Arc::new(Scratch::in_memory_up_to(SPILL_AFTER)));
        let mut properties = WriterProperties::builder().set_compression(compression);
        let mut options = ArrowWriterOptions::new().with_skip_arrow_metadata(true);
        if width > WIDE {
            // Buffers double as they grow, and a page's places in the dictionary take eight bytes each.
            // An index of so many small pages would grow as the footer does.
            let share = MEMORY / width;
            properties = properties
                .set_data_page_size_limit(share / 4)
                .set_data_page_row_count_limit((share / 96).max(1024))
                .set_dictionary_page_size_limit(share / 8)
                .set_dictionary_enabled(width <= MOST_DICTIONARIES)
                .set_statistics_enabled(EnabledStatistics::Chunk)
                .set_offset_index_disabled(true);
            options = options.with_page_store_factory(Arc::new(Spill(spilled.clone())));
        } else {
            let leaves = schema.fields().iter().flat_map(|field| schema::leaves(field));
            for ((leaf, column), annotation) in leaves.zip(encoded.columns()).zip(&annotations) {
                if leaf.data_type().is_primitive() || annotation.is_int96() {
                    let path = column.path().clone();
                    properties =
                        properties.set_column_dictionary_page_size_limit(path, DICTIONARY_OF_NUMBERS);
                }
            }
        }
        for (column, annotation) in encoded.columns().iter().zip(&annotations) {
            // The order of their bytes is not that of their values.
            if annotation.is_int96() || column.sort_order() == SortOrder::UNDEFINED {
                properties =
                    properties.set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
            }
        }
        let entries = annotation::entries(schema.fields().iter().map(AsRef::as_ref), &annotations);
        let mut properties =
            properties.set_key_value_metadata((!entries.is_empty()).then_some(entries)).build();
        let options = options.with_properties(properties.clone()).with_parquet_schema(encoded);
        let (_, factory) = ArrowWriter::try_new_with_options(io::sink(), schema.clone(), options)?
            .into_serialized_writer()?;
        if let Some(note) = note_for_arrow(&schema) {
            add_encoded_arrow_schema_to_metadata(&note, &mut properties);
        }
        let file = SerializedFileWriter::new(output, declared, Arc::new(properties))?;
        let leaves = schema.fields().iter().flat_map(|field| vec![field; schema::leaves(field).len()]);
        let plain = leaves.zip(file.schema_descr().columns()).map(|(field, declared)| {
            let column = PlainColumn::of(declared.clone(), field.data_type(), compression);
            column.filter(|_| width <= WIDE).map(|column| (column, 0))
        });
        Ok(Self {
            plain: plain.collect(),
            file,
            factory,
            encoders: None,
            lanes: VecDeque::new(),
            rows: 0,
            bytes: 0,
            claim: None,
            has_page_index: true,
            spilled,
        })
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        } else if self.rows == 0 {
            self.open(batch)?;
        }
        self.rows += batch.num_rows();
        for column in batch.columns() {
            self.bytes += column.to_data().get_slice_memory_size()?;
        }
        let Some(encoders) = &mut self.encoders else {
            self.lanes.back().into_iter().for_each(|lane| lane.write(batch));
            if self.bytes >= LANE_BYTES || self.rows >= DEFAULT_MAX_ROW_GROUP_ROW_COUNT {
                self.lanes.back_mut().into_iter().for_each(Lane::end);
                (self.rows, self.bytes) = (0, 0);
            }
            return Ok(());
        };
        // The other half of the cores read and convert.
        encoders.write(batch, rayon::current_num_threads() / 2)?;
        let width = self.file.schema_descr().num_columns();
        let most = (width * BYTES_PER_COLUMN).clamp(*GROUP_BYTES.start(), *GROUP_BYTES.end());
        let encoded = encoders.encoded_bytes();
        let is_full = encoders.memory() > most.min(MEMORY)
            || encoded > most
            || self.rows >= DEFAULT_MAX_ROW_GROUP_ROW_COUNT;
        // Rows that shrink a lot would make tiny groups in lanes.
        if is_full && width <= WIDE && self.bytes <= 4 * encoded {
            self.claim.get_or_insert_with(|| CORES.claim());
        }
        if is_full { self.flush() } else { Ok(()) }
    }

    fn open(&mut self, batch: &RecordBatch) -> Result<()> {
        let lanes = self.claim.as_ref().map_or(0, |claim| claim.cores() / 2);
        self.close_lanes(lanes.saturating_sub(1))?;
        let index = self.file.flushed_row_groups().len() + self.lanes.len();
        let plain = |leaf: usize| {
            self.plain[leaf].as_ref().filter(|(_, until)| index < *until).map(|(column, _)| column.open())
        };
        let encoders = Encoders::new(batch.schema_ref(), self.factory.create_column_writers(index)?, plain);
        if lanes > 1 {
            self.lanes.push_back(Lane::start(encoders)?);
        } else {
            self.encoders = Some(encoders);
        }
        Ok(())
    }

    /// Writes the oldest, until so many are left.
    fn close_lanes(&mut self, left: usize) -> Result<()> {
        while self.lanes.len() > left
            && let Some(lane) = self.lanes.pop_front()
        {
            self.write_group(lane.close()?)?;
        }
        Ok(())
    }

    /// It follows the rows so far. The first of these must be the first of the file.
    pub(super) fn append(&mut self, passed: &PassedGroup) -> Result<()> {
        self.has_page_index = false;
        self.flush()?;
        let mut group = self.file.next_row_group()?;
        passed.append_to(&mut group)?;
        group.close().map(drop)
    }

    /// Writes every row so far.
    fn flush(&mut self) -> Result<()> {
        (self.rows, self.bytes) = (0, 0);
        self.close_lanes(0)?;
        self.encoders.take().map_or(Ok(()), |encoders| self.write_group(encoders.close()?))
    }

    fn write_group(&mut self, chunks: Vec<Chunk>) -> Result<()> {
        let declared = self.file.schema_descr().columns().to_vec();
        let next = self.file.flushed_row_groups().len() + 1;
        let mut group = self.file.next_row_group()?;
        for ((mut chunk, declared), plain) in chunks.into_iter().zip(declared).zip(&mut self.plain) {
            if let (Chunk::Library(tried), Some((_, until))) = (&chunk, plain) {
                *until = if is_mostly_plain(&tried.close().metadata) {
                    next + GROUPS_WITHOUT_DICTIONARY
                } else {
                    0
                };
            }
            let close = chunk.close_mut();
            if declared.physical_type() == Type::INT96 {
                close.metadata = redeclare(&close.metadata, declared).build()?;
            }
            if !self.has_page_index {
                (close.column_index, close.offset_index) = (None, None);
            }
            chunk.append_to(&mut group)?;
        }
        self.spilled.clear();
        group.close().map(drop)
    }

    pub fn finish(&mut self) -> Result<ParquetMetaData> {
        self.flush()?;
        let footer = self.file.finish()?;
        self.file.flush()?;
        Ok(footer)
    }
}
