//! Writes times as INT96, the only Parquet type that holds ticks over the years 1 to 9999.
//!
//! The library's Arrow writer lacks it. Its pages are byte for byte those of 12-byte binaries, so the
//! column is encoded as such, and declared as INT96 in the footer.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::FixedSizeBinaryArray;
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use gristmill_expression::time::TICKS_PER_DAY;
use gristmill_rows::{Cell, Nanoseconds};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Type as PhysicalType;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::{ColumnDescPtr, Type, TypePtr};

use crate::compression::Output;

const WIDTH: usize = 12;
const JULIAN_DAY_OF_YEAR_1: i64 = 1_721_426;
/// In a field's metadata. It gives the zone, if the times have one.
const KEY: &str = "gristmill.int96";

pub(super) fn field(name: &str, is_utc: bool) -> Field {
    Field::new(name, DataType::FixedSizeBinary(WIDTH as i32), true)
        .with_metadata([(KEY.to_owned(), if is_utc { "UTC" } else { "" }.to_owned())].into())
}

/// The type in which Arrow reads the field, if it is INT96.
pub(super) fn read_as(field: &Field) -> Option<DataType> {
    let zone = field.metadata().get(KEY)?;
    Some(DataType::Timestamp(TimeUnit::Nanosecond, (!zone.is_empty()).then(|| zone.as_str().into())))
}

/// The nanoseconds of the day, then the Julian day, both little-endian.
pub(super) fn encode<'a>(
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
) -> Result<FixedSizeBinaryArray, ArrowError> {
    let (mut bytes, mut nulls) =
        (Vec::with_capacity(cells.len() * WIDTH), NullBufferBuilder::new(cells.len()));
    for time in cells.map(Nanoseconds::of) {
        nulls.append(time.is_some());
        let (ticks, beyond) = time.map_or((0, 0), |time| (time.ticks, time.beyond));
        bytes.extend_from_slice(&(ticks % TICKS_PER_DAY * 100 + i64::from(beyond)).to_le_bytes());
        bytes.extend_from_slice(&((ticks / TICKS_PER_DAY + JULIAN_DAY_OF_YEAR_1) as i32).to_le_bytes());
    }
    FixedSizeBinaryArray::try_new(WIDTH as i32, bytes.into(), nulls.finish())
}

/// The file's schema.
pub(super) fn declare(schema: &Schema) -> Result<TypePtr> {
    let encoded = ArrowSchemaConverter::new().convert(schema)?;
    let columns = encoded.root_schema().get_fields().iter().zip(schema.fields()).map(|(column, field)| {
        match read_as(field) {
            Some(_) => Type::primitive_type_builder(column.name(), PhysicalType::INT96).build().map(Arc::new),
            None => Ok(column.clone()),
        }
    });
    let columns = columns.collect::<Result<_>>()?;
    Type::group_type_builder(encoded.name()).with_fields(columns).build().map(Arc::new)
}

/// The metadata of an `encoded` chunk, as that of the `declared` column.
pub(super) fn relabel(encoded: &ColumnChunkMetaData, declared: ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    ColumnChunkMetaData::builder(declared)
        .set_compression_codec(encoded.compression_codec())
        .set_encodings_mask(*encoded.encodings_mask())
        .set_total_compressed_size(encoded.compressed_size())
        .set_total_uncompressed_size(encoded.uncompressed_size())
        .set_num_values(encoded.num_values())
        .set_data_page_offset(encoded.data_page_offset())
        .set_dictionary_page_offset(encoded.dictionary_page_offset())
        .build()
}

/// A file's output, which can hold back the footer to mend it.
///
/// The library gives INT96 a column order of its own, for which Polars 1.9 and DataFusion 43 refuse the
/// whole file. These columns have no statistics, so the order that every reader knows does as well.
pub(super) struct FooterOutput {
    output: Output,
    footer: Option<Vec<u8>>,
}

impl FooterOutput {
    pub fn new(output: Output) -> Self {
        Self { output, footer: None }
    }

    pub fn hold_footer(&mut self) {
        self.footer = Some(Vec::new());
    }

    pub fn release_footer(&mut self, columns: &[ColumnDescPtr]) -> io::Result<()> {
        // In Thrift's compact form, each column's order is a field's header and two stops. Their list
        // is last, before the footer's own stop, its length and "PAR1".
        const TYPE_DEFINED: [u8; 3] = [0x1c, 0, 0];
        const INT96_TIMESTAMP: [u8; 3] = [0x3c, 0, 0];
        const AFTER_ORDERS: usize = 9;
        let mut footer = self.footer.take().unwrap_or_default();
        let end = footer.len().saturating_sub(AFTER_ORDERS);
        for (order, column) in footer[..end].as_rchunks_mut().1.iter_mut().rev().zip(columns.iter().rev()) {
            if column.physical_type() == PhysicalType::INT96 && *order == INT96_TIMESTAMP {
                *order = TYPE_DEFINED;
            }
        }
        self.output.write_all(&footer)?;
        self.output.flush()
    }
}

impl Write for FooterOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.footer {
            Some(footer) => footer.write(bytes),
            None => self.output.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
