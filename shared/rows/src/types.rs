//! Data Factory's interim types, and single values of them.

use uuid::Uuid;

/// The type of a column between source and sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InterimType {
    Boolean,
    SByte,
    Byte,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Single,
    Double,
    /// With the store's precision and scale. Without them each value keeps its own scale, as in .NET.
    Decimal(Option<Digits>),
    String,
    Bytes,
    Guid,
    Date,
    DateTime,
    DateTimeOffset,
    TimeSpan,
    /// An object or an array: JSON text, or one of Arrow's nested types.
    Json,
    /// A schemaless source's column whose values differ in type: a dense union.
    Mixed,
    /// A schemaless source's column that has held only nulls so far.
    Null,
}

/// A decimal column's precision (at most 38) and scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digits {
    pub precision: u8,
    pub scale: u8,
}

impl Digits {
    /// What Data Factory gives a decimal of no stated precision.
    pub const WIDE: Self = Self { precision: 38, scale: 18 };
}

/// `unscaled` / 10^`scale`, exactly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decimal {
    pub unscaled: i128,
    pub scale: u8,
}

/// One value, borrowed from its column. Ticks are 100 ns.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    SByte(i8),
    Byte(u8),
    Int16(i16),
    UInt16(u16),
    Int32(i32),
    UInt32(u32),
    Int64(i64),
    UInt64(u64),
    Single(f32),
    Double(f64),
    Decimal(Decimal),
    String(&'a str),
    Bytes(&'a [u8]),
    Guid(Uuid),
    /// Days since 1970-01-01.
    Date(i32),
    /// Ticks since 0001-01-01. A store that needs a zone takes it as UTC.
    DateTime(i64),
    DateTimeOffset {
        utc_ticks: i64,
        offset_minutes: i16,
    },
    TimeSpan(i64),
    /// Also a number that has too many digits for a Decimal.
    Json(&'a str),
    /// A time with an eighth or a ninth decimal. Only a column that is finer than ticks gives one.
    Nanoseconds(Nanoseconds),
}

/// A DateTime, a DateTimeOffset or a TimeSpan, to the nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Nanoseconds {
    pub kind: InterimType,
    /// In UTC, where there is an offset.
    pub ticks: i64,
    pub offset_minutes: i16,
    /// The nanoseconds to add to `ticks`: fewer than 100, and negative only in a negative TimeSpan.
    pub beyond: i8,
}
