//! Reads single values from a column.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    Time32MillisecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    Array, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, Float16Array, RecordBatch,
    StringArray, UnionArray,
};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, TimeUnit};
use uuid::Uuid;

use crate::convert::parse_decimal;
use crate::field::{ColumnError, DECIMAL_WIDTH, MEMBERS, OFFSET_WIDTH};
use crate::nested::{Texts, is_nested};
use crate::storage::check_readable;
use crate::time_storage::{NANOSECONDS_WIDTH, arrow_time, counts};
use crate::types::{Cell, Decimal, InterimType, Nanoseconds};

/// A column whose type has been worked out once, so that each value is cheap to read.
///
/// A nested column is spelt as JSON when this is made, so make one only to read its cells.
pub struct Column<'a> {
    name: &'a str,
    kind: InterimType,
    nulls: Option<&'a NullBuffer>,
    view: View<'a>,
}

enum View<'a> {
    Null,
    Boolean(&'a BooleanArray),
    SByte(&'a [i8]),
    Byte(&'a [u8]),
    Int16(&'a [i16]),
    UInt16(&'a [u16]),
    Int32(&'a [i32]),
    UInt32(&'a [u32]),
    Int64(&'a [i64]),
    UInt64(&'a [u64]),
    Single(&'a [f32]),
    Double(&'a [f64]),
    FixedDecimal(&'a [i128], u8),
    Decimal(&'a [[u8; DECIMAL_WIDTH]]),
    String(&'a StringArray),
    Bytes(&'a BinaryArray),
    Guid(&'a [[u8; 16]]),
    Date(&'a [i32]),
    DateTime(&'a [i64]),
    DateTimeOffset(&'a [[u8; OFFSET_WIDTH]]),
    TimeSpan(&'a [i64]),
    ArrowTime(&'a [i64], TimeUnit),
    Milliseconds(&'a [i32]),
    Nanoseconds(&'a [[u8; NANOSECONDS_WIDTH]]),
    Json(&'a StringArray),
    Mixed(&'a UnionArray, Vec<Column<'a>>),
    Half(&'a Float16Array),
    FixedBytes(&'a FixedSizeBinaryArray),
    WideDecimal(Box<Texts>),
    Nested(Box<Texts>),
}

impl<'a> Column<'a> {
    pub fn new(field: &'a Field, array: &'a dyn Array) -> Result<Self, ColumnError> {
        let kind = InterimType::of(field)?;
        check_readable(field)?;
        let spelt = |view: fn(Box<Texts>) -> View<'a>| {
            let view = view(Box::new(Texts::of(field, array)?));
            Ok(Self { name: field.name(), kind, nulls: array.nulls(), view })
        };
        let column = match field.data_type() {
            own if own != array.data_type() => None,
            own if is_nested(own) => return spelt(View::Nested),
            DataType::Decimal256(..) => return spelt(View::WideDecimal),
            _ => Self::typed(field.name(), kind, array),
        };
        column.ok_or_else(|| ColumnError::UnknownType {
            name: field.name().clone(),
            data_type: array.data_type().clone(),
        })
    }

    /// Every column of a batch, in order.
    pub fn of(batch: &'a RecordBatch) -> Result<Vec<Self>, ColumnError> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(field, array)| Self::new(field, array.as_ref())).collect()
    }

    fn typed(name: &'a str, kind: InterimType, array: &'a dyn Array) -> Option<Self> {
        let view = match kind {
            InterimType::DateTime | InterimType::DateTimeOffset | InterimType::TimeSpan
                if *array.data_type() != kind.data_type() =>
            {
                match (array.data_type(), arrow_time(array.data_type())) {
                    (DataType::Time32(_), _) => View::Milliseconds(numbers::<Time32MillisecondType>(array)?),
                    (_, Some((_, unit))) => View::ArrowTime(counts(array)?, unit),
                    (_, None) => View::Nanoseconds(chunks(array)?),
                }
            }
            InterimType::Single if *array.data_type() == DataType::Float16 => {
                View::Half(array.as_primitive_opt()?)
            }
            InterimType::Bytes if *array.data_type() != DataType::Binary => {
                View::FixedBytes(array.as_fixed_size_binary_opt()?)
            }
            InterimType::Null => View::Null,
            InterimType::Boolean => View::Boolean(array.as_boolean_opt()?),
            InterimType::SByte => View::SByte(numbers::<Int8Type>(array)?),
            InterimType::Byte => View::Byte(numbers::<UInt8Type>(array)?),
            InterimType::Int16 => View::Int16(numbers::<Int16Type>(array)?),
            InterimType::UInt16 => View::UInt16(numbers::<UInt16Type>(array)?),
            InterimType::Int32 => View::Int32(numbers::<Int32Type>(array)?),
            InterimType::UInt32 => View::UInt32(numbers::<UInt32Type>(array)?),
            InterimType::Int64 => View::Int64(numbers::<Int64Type>(array)?),
            InterimType::UInt64 => View::UInt64(numbers::<UInt64Type>(array)?),
            InterimType::Single => View::Single(numbers::<Float32Type>(array)?),
            InterimType::Double => View::Double(numbers::<Float64Type>(array)?),
            InterimType::Decimal(Some(digits)) => {
                View::FixedDecimal(numbers::<Decimal128Type>(array)?, digits.scale)
            }
            InterimType::Decimal(None) => View::Decimal(chunks(array)?),
            InterimType::String => View::String(array.as_string_opt()?),
            InterimType::Bytes => View::Bytes(array.as_binary_opt()?),
            InterimType::Guid => View::Guid(chunks(array)?),
            InterimType::Date => View::Date(numbers::<Date32Type>(array)?),
            InterimType::DateTime => View::DateTime(numbers::<Int64Type>(array)?),
            InterimType::DateTimeOffset => View::DateTimeOffset(chunks(array)?),
            InterimType::TimeSpan => View::TimeSpan(numbers::<Int64Type>(array)?),
            InterimType::Json => View::Json(array.as_string_opt()?),
            InterimType::Mixed => {
                let union = array.as_union_opt().filter(|_| *array.data_type() == kind.data_type())?;
                let members = (0..).zip(MEMBERS).map(|(id, kind)| Self::typed(name, kind, union.child(id)));
                View::Mixed(union, members.collect::<Option<_>>()?)
            }
        };
        Some(Self { name, kind, nulls: array.nulls(), view })
    }

    pub fn name(&self) -> &'a str {
        self.name
    }

    pub fn kind(&self) -> InterimType {
        self.kind
    }

    /// For a column of text: that of these `rows`, run together. It may include bytes that stand behind nulls.
    pub fn text_of(&self, rows: Range<usize>) -> Option<&'a [u8]> {
        let View::String(texts) = self.view else { return None };
        let [start, end] = [rows.start, rows.end].map(|row| texts.value_offsets()[row] as usize);
        Some(&texts.value_data()[start..end])
    }

    /// Like indexing a slice, it panics past the last row.
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Cell::Null;
        }
        match self.view {
            View::Null => Cell::Null,
            View::Boolean(values) => Cell::Boolean(values.value(row)),
            View::SByte(values) => Cell::SByte(values[row]),
            View::Byte(values) => Cell::Byte(values[row]),
            View::Int16(values) => Cell::Int16(values[row]),
            View::UInt16(values) => Cell::UInt16(values[row]),
            View::Int32(values) => Cell::Int32(values[row]),
            View::UInt32(values) => Cell::UInt32(values[row]),
            View::Int64(values) => Cell::Int64(values[row]),
            View::UInt64(values) => Cell::UInt64(values[row]),
            View::Single(values) => Cell::Single(values[row]),
            View::Double(values) => Cell::Double(values[row]),
            View::FixedDecimal(values, scale) => Cell::Decimal(Decimal { unscaled: values[row], scale }),
            View::Decimal(values) => {
                let [unscaled @ .., scale] = values[row];
                Cell::Decimal(Decimal { unscaled: i128::from_le_bytes(unscaled), scale })
            }
            View::String(values) => Cell::String(values.value(row)),
            View::Bytes(values) => Cell::Bytes(values.value(row)),
            View::Guid(values) => Cell::Guid(Uuid::from_bytes(values[row])),
            View::Date(values) => Cell::Date(values[row]),
            View::DateTime(values) => Cell::DateTime(values[row]),
            View::DateTimeOffset(values) => {
                let [ticks @ .., low, high] = values[row];
                Cell::DateTimeOffset {
                    utc_ticks: i64::from_le_bytes(ticks),
                    offset_minutes: i16::from_le_bytes([low, high]),
                }
            }
            View::TimeSpan(values) => Cell::TimeSpan(values[row]),
            View::ArrowTime(values, unit) => Nanoseconds::counted(self.kind, values[row], unit).cell(),
            View::Milliseconds(values) => Cell::TimeSpan(i64::from(values[row]) * 10_000),
            View::Nanoseconds(values) => Nanoseconds::from_bytes(self.kind, values[row]).cell(),
            View::Json(values) => Cell::Json(values.value(row)),
            View::Mixed(union, ref members) => member(union, members, row),
            View::Half(values) => Cell::Single(values.value(row).to_f32()),
            View::FixedBytes(values) => Cell::Bytes(values.value(row)),
            View::WideDecimal(ref texts) => wide_decimal(texts.get(row)),
            View::Nested(ref texts) => Cell::Json(texts.get(row)),
        }
    }
}

/// Apart from `cell`, which could not be inlined if it called itself.
#[inline(never)]
fn member<'a>(union: &UnionArray, members: &'a [Column], row: usize) -> Cell<'a> {
    members[union.type_id(row) as usize].cell(union.value_offset(row))
}

#[inline(never)]
fn wide_decimal(text: &str) -> Cell<'_> {
    parse_decimal(text).map_or(Cell::Json(text), Cell::Decimal)
}

fn numbers<T: ArrowPrimitiveType>(array: &dyn Array) -> Option<&[T::Native]> {
    Some(array.as_primitive_opt::<T>()?.values())
}

fn chunks<const WIDTH: usize>(array: &dyn Array) -> Option<&[[u8; WIDTH]]> {
    Some(array.as_fixed_size_binary_opt()?.value_data().as_chunks().0)
}
