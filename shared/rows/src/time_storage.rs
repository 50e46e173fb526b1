//! The storages of times: ticks, Arrow's own types, and nanoseconds over the years 1 to 9999.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    DurationMicrosecondType, DurationMillisecondType, DurationNanosecondType, DurationSecondType,
    Time64MicrosecondType, Time64NanosecondType, TimestampMicrosecondType, TimestampMillisecondType,
    TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, FixedSizeBinaryArray, Int32Array, Int64Array, make_array,
};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, TimeUnit};
use gristmill_expression::time::{MAX_TICKS, UNIX_EPOCH_TICKS};

use crate::batch::{Rows, assemble};
use crate::cell::date_ticks;
use crate::column::Column;
use crate::field::ColumnError;
use crate::storage::Storage;
use crate::types::{Cell, InterimType, Nanoseconds};
use crate::values::Values;

/// The ticks and the offset in minutes, both little-endian, then the nanoseconds beyond the ticks.
pub(crate) const NANOSECONDS_WIDTH: usize = 11;

fn nanoseconds_in(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The interim type and the unit of one of Arrow's types for times.
pub(crate) fn arrow_time(data_type: &DataType) -> Option<(InterimType, TimeUnit)> {
    match *data_type {
        DataType::Timestamp(unit, None) => Some((InterimType::DateTime, unit)),
        DataType::Timestamp(unit, Some(_)) => Some((InterimType::DateTimeOffset, unit)),
        DataType::Duration(unit)
        | DataType::Time64(unit)
        | DataType::Time32(unit @ TimeUnit::Millisecond) => Some((InterimType::TimeSpan, unit)),
        _ => None,
    }
}

/// The values of one of Arrow's 64-bit types for times.
pub(crate) fn counts(array: &dyn Array) -> Option<&[i64]> {
    fn of<T: ArrowPrimitiveType<Native = i64>>(array: &dyn Array) -> Option<&[i64]> {
        Some(array.as_primitive_opt::<T>()?.values())
    }
    let types = [
        of::<TimestampMicrosecondType>,
        of::<TimestampNanosecondType>,
        of::<TimestampMillisecondType>,
        of::<TimestampSecondType>,
        of::<DurationMicrosecondType>,
        of::<DurationNanosecondType>,
        of::<DurationMillisecondType>,
        of::<DurationSecondType>,
        of::<Time64MicrosecondType>,
        of::<Time64NanosecondType>,
    ];
    types.into_iter().find_map(|of| of(array))
}

impl Storage {
    /// Timestamps in microseconds. `None` unless `kind` is DateTime or DateTimeOffset.
    pub(crate) fn microseconds(kind: InterimType) -> Option<Self> {
        let zone = match kind {
            InterimType::DateTime => None,
            InterimType::DateTimeOffset => Some("UTC".into()),
            _ => return None,
        };
        Some(Self::arrow(DataType::Timestamp(TimeUnit::Microsecond, zone)))
    }

    /// The nanoseconds from one value to the next. What holds no times counts as ticks.
    pub(crate) fn resolution(&self) -> i64 {
        match self {
            Self::Interim => 100,
            Self::Arrow(data_type, _) => arrow_time(data_type).map_or(100, |(_, unit)| nanoseconds_in(unit)),
            Self::Nanoseconds => 1,
        }
    }

    /// One that holds the times of both.
    pub(crate) fn wider_for_times(&self, other: &Self) -> Self {
        use DataType::{Duration, Time32, Time64, Timestamp};
        let shared = match (self, other) {
            (Self::Arrow(Duration(one), _), Self::Arrow(Duration(other), _)) => {
                Some(Duration(*one.max(other)))
            }
            (Self::Arrow(Time32(unit), _), Self::Arrow(Time32(_), _)) => Some(Time32(*unit)),
            (Self::Arrow(Time32(one) | Time64(one), _), Self::Arrow(Time32(other) | Time64(other), _)) => {
                Some(Time64(*one.max(other)))
            }
            // Nanoseconds reach only from 1678 to 2262.
            (Self::Arrow(Timestamp(one, zone), _), Self::Arrow(Timestamp(other, other_zone), _))
                if zone.is_some() == other_zone.is_some()
                    && (one == other || *one.max(other) != TimeUnit::Nanosecond) =>
            {
                Some(Timestamp(
                    *one.max(other),
                    if zone == other_zone { zone.clone() } else { Some("UTC".into()) },
                ))
            }
            _ => None,
        };
        let is_fine = self.resolution().min(other.resolution()) < Self::Interim.resolution();
        shared.map_or(if is_fine { Self::Nanoseconds } else { Self::Interim }, Self::arrow)
    }

    /// A column of times of `kind`. Digits below this storage's resolution are cut.
    pub fn build<'a>(
        &self,
        kind: InterimType,
        cells: impl ExactSizeIterator<Item = Cell<'a>>,
    ) -> Result<ArrayRef, ColumnError> {
        match self {
            Self::Interim => {
                let mut values = Values::new(kind, cells.len());
                for cell in cells {
                    values.push(if let Cell::Nanoseconds(time) = cell { time.cut() } else { cell })?;
                }
                Ok(values.finish())
            }
            Self::Arrow(data_type, _) => {
                let resolution = self.resolution();
                let count = |cell: Cell| {
                    let count = |time: Nanoseconds| time.count(resolution).ok_or(ColumnError::TimeOutOfRange);
                    Nanoseconds::of(cell).map(count).transpose()
                };
                let counts = cells.map(count).collect::<Result<Int64Array, _>>()?;
                let data = match data_type {
                    DataType::Time32(_) => {
                        let narrow: Int32Array = counts.unary(|count| count as i32);
                        narrow.into_data()
                    }
                    _ => counts.into_data(),
                };
                Ok(make_array(data.into_builder().data_type(data_type.clone()).build()?))
            }
            Self::Nanoseconds => {
                let mut bytes = Vec::with_capacity(cells.len() * NANOSECONDS_WIDTH);
                let mut nulls = NullBufferBuilder::new(cells.len());
                for time in cells.map(Nanoseconds::of) {
                    nulls.append(time.is_some());
                    bytes.extend(time.map_or([0; NANOSECONDS_WIDTH], Nanoseconds::to_bytes));
                }
                let array =
                    FixedSizeBinaryArray::try_new(NANOSECONDS_WIDTH as i32, bytes.into(), nulls.finish());
                Ok(std::sync::Arc::new(array?))
            }
        }
    }
}

impl Nanoseconds {
    /// `None` for what is no time.
    #[inline]
    pub fn of(cell: Cell) -> Option<Self> {
        let (ticks, offset_minutes) = match cell {
            Cell::Nanoseconds(time) => return Some(time),
            Cell::Date(days) => (date_ticks(days), 0),
            Cell::DateTime(ticks) | Cell::TimeSpan(ticks) => (ticks, 0),
            Cell::DateTimeOffset { utc_ticks, offset_minutes } => (utc_ticks, offset_minutes),
            _ => return None,
        };
        Some(Self { kind: cell.kind(), ticks, offset_minutes, beyond: 0 })
    }

    /// `count` units since 1970, or as the length of a TimeSpan. Check [`is_in_range`](Self::is_in_range).
    #[inline]
    pub fn counted(kind: InterimType, count: i64, unit: TimeUnit) -> Self {
        let (ticks, beyond) = match unit {
            TimeUnit::Nanosecond if kind == InterimType::TimeSpan => (count / 100, count % 100),
            TimeUnit::Nanosecond => (count.div_euclid(100), count.rem_euclid(100)),
            _ => (count.saturating_mul(nanoseconds_in(unit) / 100), 0),
        };
        Self { kind, ticks: ticks.saturating_add(Self::epoch(kind)), offset_minutes: 0, beyond: beyond as i8 }
    }

    pub fn is_in_range(self) -> bool {
        match self.kind {
            InterimType::TimeSpan => ![i64::MIN, i64::MAX].contains(&self.ticks),
            _ => (0..=MAX_TICKS).contains(&self.ticks),
        }
    }

    #[inline]
    fn epoch(kind: InterimType) -> i64 {
        if kind == InterimType::TimeSpan { 0 } else { UNIX_EPOCH_TICKS }
    }

    /// The opposite of `counted`, in units of `resolution` nanoseconds.
    #[inline]
    fn count(self, resolution: i64) -> Option<i64> {
        let ticks = self.ticks - Self::epoch(self.kind);
        match resolution {
            1 => (i128::from(ticks) * 100 + i128::from(self.beyond)).try_into().ok(),
            _ => Some(ticks.div_euclid(resolution / 100)),
        }
    }

    /// Whether it has no digit below `resolution`, which is at least a tick.
    pub(crate) fn fits(self, resolution: i64) -> bool {
        self.beyond == 0 && self.ticks % (resolution / 100) == 0
    }

    /// Without its eighth and ninth decimals.
    #[inline]
    pub fn cut(self) -> Cell<'static> {
        match self.kind {
            InterimType::TimeSpan => Cell::TimeSpan(self.ticks),
            InterimType::DateTimeOffset => {
                Cell::DateTimeOffset { utc_ticks: self.ticks, offset_minutes: self.offset_minutes }
            }
            _ => Cell::DateTime(self.ticks),
        }
    }

    /// The plainest cell that holds it.
    #[inline]
    pub fn cell(self) -> Cell<'static> {
        if self.beyond == 0 { self.cut() } else { Cell::Nanoseconds(self) }
    }

    fn to_bytes(self) -> [u8; NANOSECONDS_WIDTH] {
        let mut bytes = [self.beyond.cast_unsigned(); NANOSECONDS_WIDTH];
        bytes[..8].copy_from_slice(&self.ticks.to_le_bytes());
        bytes[8..10].copy_from_slice(&self.offset_minutes.to_le_bytes());
        bytes
    }

    #[inline]
    pub(crate) fn from_bytes(kind: InterimType, bytes: [u8; NANOSECONDS_WIDTH]) -> Self {
        let [ticks @ .., low, high, beyond] = bytes;
        let offset_minutes = i16::from_le_bytes([low, high]);
        Self { kind, ticks: i64::from_le_bytes(ticks), offset_minutes, beyond: beyond.cast_signed() }
    }
}

impl Rows {
    /// For a store whose timestamps are microseconds in UTC or in no zone, so that a sink which
    /// chooses its own types need not choose a finer one.
    pub fn in_microseconds(self) -> Result<Self, ColumnError> {
        let fields = self.batch.schema_ref().fields().iter();
        let columns = fields.zip(self.batch.columns()).map(|(field, array)| {
            let Some(storage) = Storage::microseconds(InterimType::of(field)?) else {
                return Ok((field.as_ref().clone(), array.clone()));
            };
            let column = Column::new(field, array)?;
            let array = storage.build(column.kind(), (0..array.len()).map(|row| column.cell(row)))?;
            Ok((storage.field(column.kind(), field.name()), array))
        });
        let batch = assemble(columns.collect::<Result<Vec<_>, ColumnError>>()?, self.len())?;
        Ok(Self { batch, ..self })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_nanosecond_survives_each_storage_that_has_them(count: i64, is_span: bool) {
            let unit = TimeUnit::Nanosecond;
            let own = if is_span { DataType::Duration(unit) } else { DataType::Timestamp(unit, None) };
            let kind = arrow_time(&own).unwrap().0;
            let cells = [Nanoseconds::counted(kind, count, unit).cell(), Cell::Null];
            for storage in [Storage::arrow(own), Storage::Nanoseconds] {
                let (field, array) = (storage.field(kind, "t"), storage.build(kind, cells.into_iter()).unwrap());
                let column = Column::new(&field, &array).unwrap();
                prop_assert_eq!([column.cell(0), column.cell(1)], cells);
                prop_assert!(counts(&array).is_none_or(|counts| counts[0] == count));
            }
        }
    }

    #[test]
    fn nine_digits_are_written() {
        let text = |kind, count| Nanoseconds::counted(kind, count, TimeUnit::Nanosecond).cell().text();
        assert_eq!(text(InterimType::DateTime, -1), "1969-12-31 23:59:59.999999999");
        assert_eq!(text(InterimType::DateTimeOffset, 10), "1970-01-01 00:00:00.000000010 +00:00");
        assert_eq!(text(InterimType::TimeSpan, -5), "-00:00:00.000000005");
        assert_eq!(text(InterimType::TimeSpan, 90_000_000_101), "00:01:30.000000101");
    }
}
