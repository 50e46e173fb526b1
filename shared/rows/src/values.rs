//! The growing buffers of a column of one type.

use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, FixedSizeBinaryArray, NullArray, PrimitiveArray,
    StringArray,
};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::DataType;

use crate::field::ColumnError;
use crate::types::{Cell, InterimType};

pub(crate) struct Values {
    kind: InterimType,
    /// Bytes for each value, or `None` where `offsets` delimits them.
    width: Option<usize>,
    bytes: MutableBuffer,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Values {
    pub fn new(kind: InterimType, capacity: usize) -> Self {
        let width = match kind.data_type() {
            DataType::Null => Some(0),
            DataType::Boolean => Some(1),
            DataType::FixedSizeBinary(width) => usize::try_from(width).ok(),
            other => other.primitive_width(),
        };
        let bytes = MutableBuffer::new(capacity * width.unwrap_or(0));
        let offsets = if width.is_none() { vec![0] } else { Vec::new() };
        Self { kind, width, bytes, offsets, nulls: NullBufferBuilder::new(capacity) }
    }

    pub fn kind(&self) -> InterimType {
        self.kind
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    pub fn push_nulls(&mut self, count: usize) {
        self.nulls.append_n_nulls(count);
        match self.width {
            Some(width) => self.bytes.extend_zeros(width * count),
            None => self.offsets.extend(std::iter::repeat_n(self.bytes.len() as i32, count)),
        }
    }

    /// Inlined so that a caller's loop over one type keeps only that type's arm.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell) -> Result<(), ColumnError> {
        use InterimType as Kind;
        match (cell, self.kind) {
            (Cell::Null, _) => {
                self.push_nulls(1);
                return Ok(());
            }
            (Cell::Boolean(value), Kind::Boolean) => self.bytes.push(u8::from(value)),
            (Cell::SByte(value), Kind::SByte) => self.bytes.push(value),
            (Cell::Byte(value), Kind::Byte) => self.bytes.push(value),
            (Cell::Int16(value), Kind::Int16) => self.bytes.push(value),
            (Cell::UInt16(value), Kind::UInt16) => self.bytes.push(value),
            (Cell::Int32(value), Kind::Int32) | (Cell::Date(value), Kind::Date) => self.bytes.push(value),
            (Cell::UInt32(value), Kind::UInt32) => self.bytes.push(value),
            (Cell::Int64(value), Kind::Int64)
            | (Cell::DateTime(value), Kind::DateTime)
            | (Cell::TimeSpan(value), Kind::TimeSpan) => self.bytes.push(value),
            (Cell::UInt64(value), Kind::UInt64) => self.bytes.push(value),
            (Cell::Single(value), Kind::Single) => self.bytes.push(value),
            (Cell::Double(value), Kind::Double) => self.bytes.push(value),
            (Cell::Decimal(value), Kind::Decimal(Some(digits))) => match value.fit(digits) {
                Some((unscaled, false)) => self.bytes.push(unscaled),
                _ => return Err(ColumnError::TooManyDigits(digits)),
            },
            (Cell::Decimal(value), Kind::Decimal(None)) => {
                self.bytes.extend_from_slice(&value.unscaled.to_le_bytes());
                self.bytes.push(value.scale);
            }
            (Cell::Guid(value), Kind::Guid) => self.bytes.extend_from_slice(value.as_bytes()),
            (Cell::DateTimeOffset { utc_ticks, offset_minutes }, Kind::DateTimeOffset) => {
                self.bytes.extend_from_slice(&utc_ticks.to_le_bytes());
                self.bytes.extend_from_slice(&offset_minutes.to_le_bytes());
            }
            (Cell::String(text), Kind::String) | (Cell::Json(text), Kind::Json) => {
                self.push_delimited(text.as_bytes())?;
            }
            (Cell::Bytes(bytes), Kind::Bytes) => self.push_delimited(bytes)?,
            (cell, column) => return Err(ColumnError::WrongType { column, value: cell.kind() }),
        }
        self.nulls.append_non_null();
        Ok(())
    }

    /// Adds what `read` makes of each text, up to the first of which it makes nothing. `T` is how this type is stored.
    #[inline(always)]
    pub fn extend_fixed<'a, T: ArrowNativeType>(
        &mut self,
        mut texts: impl Iterator<Item = Option<&'a str>>,
        read: impl Fn(&str) -> Option<T>,
    ) {
        // A run's count and nulls stay in registers, where the buffers' own would be stored for each value.
        loop {
            let (mut run, mut count, mut nulls) = ([T::default(); 64], 0, 0u64);
            for (slot, text) in run.iter_mut().zip(&mut texts) {
                match text.map(&read) {
                    Some(Some(value)) => *slot = value,
                    Some(None) => break,
                    None => nulls |= 1 << count,
                }
                count += 1;
            }
            self.bytes.extend_from_slice(&run[..count]);
            match nulls {
                0 => self.nulls.append_n_non_nulls(count),
                _ => (0..count).for_each(|row| self.nulls.append(nulls >> row & 1 == 0)),
            }
            if count < run.len() {
                return;
            }
        }
    }

    fn push_delimited(&mut self, bytes: &[u8]) -> Result<(), ColumnError> {
        let end = i32::try_from(self.bytes.len() + bytes.len()).map_err(|_| ColumnError::TooLarge)?;
        self.bytes.extend_from_slice(bytes);
        self.offsets.push(end);
        Ok(())
    }

    pub fn finish(mut self) -> ArrayRef {
        let (len, nulls, bytes) = (self.len(), self.nulls.finish(), Buffer::from(self.bytes));
        let data_type = self.kind.data_type();
        let primitive = match data_type {
            DataType::Int8 => primitive::<Int8Type>,
            DataType::UInt8 => primitive::<UInt8Type>,
            DataType::Int16 => primitive::<Int16Type>,
            DataType::UInt16 => primitive::<UInt16Type>,
            DataType::Int32 => primitive::<Int32Type>,
            DataType::UInt32 => primitive::<UInt32Type>,
            DataType::Int64 => primitive::<Int64Type>,
            DataType::UInt64 => primitive::<UInt64Type>,
            DataType::Float32 => primitive::<Float32Type>,
            DataType::Float64 => primitive::<Float64Type>,
            DataType::Date32 => primitive::<Date32Type>,
            DataType::Decimal128(..) => primitive::<Decimal128Type>,
            DataType::Boolean => {
                return Arc::new(BooleanArray::new(bytes.iter().map(|&byte| byte != 0).collect(), nulls));
            }
            DataType::FixedSizeBinary(width) => {
                return Arc::new(FixedSizeBinaryArray::new(width, bytes, nulls));
            }
            DataType::Utf8 => {
                return Arc::new(StringArray::new(OffsetBuffer::new(self.offsets.into()), bytes, nulls));
            }
            DataType::Binary => {
                return Arc::new(BinaryArray::new(OffsetBuffer::new(self.offsets.into()), bytes, nulls));
            }
            _ => return Arc::new(NullArray::new(len)),
        };
        primitive(data_type, bytes, nulls)
    }
}

fn primitive<T: ArrowPrimitiveType>(
    data_type: DataType,
    bytes: Buffer,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(bytes.into(), nulls).with_data_type(data_type))
}
