//! An array's values as a page has them.

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow_buffer::{ArrowNativeType, ScalarBuffer, ToByteSlice};
use arrow_schema::DataType;
use parquet::basic::Type;
use parquet::errors::Result;

use super::bounds::Bounds;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Int32,
    Int64,
    DecimalAsInt32,
    DecimalAsInt64,
    Double,
    Int96,
    Text,
}

impl Kind {
    pub fn of(arrays: &DataType, stored: Type) -> Option<Self> {
        Some(match (arrays, stored) {
            _ if cfg!(target_endian = "big") => return None,
            (DataType::Int32 | DataType::Date32, Type::INT32) => Self::Int32,
            (DataType::Int64 | DataType::Timestamp(..), Type::INT64) => Self::Int64,
            (DataType::Decimal128(..), Type::INT32) => Self::DecimalAsInt32,
            (DataType::Decimal128(..), Type::INT64) => Self::DecimalAsInt64,
            (DataType::Float64, Type::DOUBLE) => Self::Double,
            (DataType::FixedSizeBinary(_), Type::INT96) => Self::Int96,
            (DataType::Utf8, Type::BYTE_ARRAY) => Self::Text,
            _ => return None,
        })
    }

    /// Of so many values, which take so many `bytes` with their lengths.
    pub fn bytes_of_texts(self, bytes: usize, count: usize) -> Option<i64> {
        (self == Self::Text).then(|| (bytes - count * size_of::<u32>()) as i64)
    }

    /// Adds those that are not null to `page`.
    pub fn encode(self, array: &ArrayRef, page: &mut Vec<u8>) -> Result<Option<Bounds>> {
        let array = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            Some(nulls) => &arrow_select::filter::filter(array, &BooleanArray::from(nulls.inner().clone()))?,
            None => array,
        };
        let decimals = || array.as_primitive::<Decimal128Type>().values().iter();
        Ok(match self {
            Self::Int32 => integers::<i32>(&native(array), page),
            Self::Int64 => integers::<i64>(&native(array), page),
            Self::DecimalAsInt32 => integers(&Vec::from_iter(decimals().map(|&own| own as i32)), page),
            Self::DecimalAsInt64 => integers(&Vec::from_iter(decimals().map(|&own| own as i64)), page),
            Self::Double => doubles(&native(array), page),
            Self::Text => texts(array.as_string(), page),
            // The order of their bytes is not that of their values.
            Self::Int96 => {
                let times = array.as_fixed_size_binary();
                page.extend_from_slice(&times.value_data()[..times.len() * times.value_length() as usize]);
                None
            }
        })
    }
}

/// The first texts that take so many `bytes`, or all rows. A page's rows of any other kind take less.
pub(super) fn rows_that_fill(array: &ArrayRef, bytes: usize) -> usize {
    let Some(offsets) = array.as_string_opt::<i32>().map(|texts| texts.value_offsets()) else {
        return array.len();
    };
    offsets.partition_point(|end| ((end - offsets[0]) as usize) < bytes).min(array.len())
}

fn native<T: ArrowNativeType>(array: &ArrayRef) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

fn integers<T: ArrowNativeType + Ord + Into<i64>>(values: &[T], page: &mut Vec<u8>) -> Option<Bounds> {
    page.extend_from_slice(values.to_byte_slice());
    let first = *values.first()?;
    let (least, most) =
        values.iter().fold((first, first), |(least, most), &own| (least.min(own), most.max(own)));
    Some(Bounds::integers(least.into(), most.into()))
}

fn doubles(values: &[f64], page: &mut Vec<u8>) -> Option<Bounds> {
    page.extend_from_slice(values.to_byte_slice());
    // NaN is neither less nor greater than anything, so it is left out.
    let (least, most) = values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), &own| {
        (if own < least { own } else { least }, if own > most { own } else { most })
    });
    (least <= most).then(|| Bounds::doubles(least, most))
}

fn texts(array: &StringArray, page: &mut Vec<u8>) -> Option<Bounds> {
    let (all, offsets) = (array.value_data(), array.value_offsets());
    let first = (!array.is_empty()).then(|| array.value(0))?;
    page.reserve((offsets[array.len()] - offsets[0]) as usize + array.len() * size_of::<u32>());
    let [mut least, mut most] = [(head(first.as_bytes(), first.len()), first); 2];
    for (row, ends) in offsets.windows(2).enumerate() {
        let (rest, length) = (&all[ends[0] as usize..], (ends[1] - ends[0]) as usize);
        page.extend_from_slice(&(length as u32).to_le_bytes());
        page.extend_from_slice(&rest[..length]);
        let head = head(rest, length);
        if head <= least.0 || head >= most.0 {
            (least, most) = (least.min((head, array.value(row))), most.max((head, array.value(row))));
        }
    }
    Some(Bounds::texts(least.1, most.1))
}

/// The start of the text of this `length` with which `bytes` begin. Texts whose heads differ have their order.
#[inline(always)]
fn head(bytes: &[u8], length: usize) -> u128 {
    let start = bytes
        .first_chunk()
        .copied()
        .unwrap_or_else(|| std::array::from_fn(|index| bytes.get(index).copied().unwrap_or_default()));
    u128::from_be_bytes(start) & !u128::MAX.unbounded_shr(8 * length.min(16) as u32)
}
