//! Cells as SQL Server's values, and interim types as its types.

use gristmill_expression::time::{MAX_TICKS, TICKS_PER_DAY, TICKS_PER_SECOND};
use gristmill_rows::{Cell, InterimType};
use tiberius::ColumnData;
use tiberius::numeric::Numeric;
use tiberius::time::{Date, DateTime, DateTime2, DateTimeOffset, Time};

use super::decode::{DAYS_TO_1900, DAYS_TO_1970};

/// The type that holds every value of an interim type. A decimal without digits is the exception.
pub(super) fn type_name(kind: InterimType) -> String {
    use InterimType as Kind;
    match kind {
        Kind::Decimal(Some(digits)) => return format!("decimal({}, {})", digits.precision, digits.scale),
        Kind::Boolean => "bit",
        Kind::Byte => "tinyint",
        Kind::SByte | Kind::Int16 => "smallint",
        Kind::UInt16 | Kind::Int32 => "int",
        Kind::UInt32 | Kind::Int64 => "bigint",
        Kind::UInt64 => "decimal(20, 0)",
        Kind::Decimal(None) => "decimal(38, 18)",
        Kind::Single => "real",
        Kind::Double => "float",
        Kind::Bytes => "varbinary(max)",
        Kind::Guid => "uniqueidentifier",
        Kind::Date => "date",
        Kind::DateTime => "datetime2(7)",
        Kind::DateTimeOffset => "datetimeoffset(7)",
        Kind::TimeSpan => "time(7)",
        Kind::String | Kind::Json | Kind::Mixed | Kind::Null => "nvarchar(max)",
    }
    .to_owned()
}

/// Why SQL Server has no such value, as a sentence.
pub(super) type Reason = std::borrow::Cow<'static, str>;

/// A value in the type that [`type_name`] gives.
pub(super) fn value(cell: Cell) -> Result<ColumnData<'static>, Reason> {
    Ok(match cell {
        Cell::Boolean(flag) => ColumnData::Bit(Some(flag)),
        Cell::Byte(value) => ColumnData::U8(Some(value)),
        Cell::SByte(value) => ColumnData::I16(Some(value.into())),
        Cell::Int16(value) => ColumnData::I16(Some(value)),
        Cell::UInt16(value) => ColumnData::I32(Some(value.into())),
        Cell::Int32(value) => ColumnData::I32(Some(value)),
        Cell::UInt32(value) => ColumnData::I64(Some(value.into())),
        Cell::Int64(value) => ColumnData::I64(Some(value)),
        Cell::UInt64(value) => ColumnData::Numeric(Some(Numeric::new_with_scale(value.into(), 0))),
        Cell::Decimal(value) => {
            ColumnData::Numeric(Some(Numeric::new_with_scale(value.unscaled, value.scale)))
        }
        Cell::Single(value) if value.is_finite() => ColumnData::F32(Some(value)),
        Cell::Double(value) if value.is_finite() => ColumnData::F64(Some(value)),
        Cell::Single(_) | Cell::Double(_) => return Err("SQL Server has no NaN and no infinity.".into()),
        Cell::String(text) | Cell::Json(text) => ColumnData::String(Some(text.to_owned().into())),
        Cell::Bytes(bytes) => ColumnData::Binary(Some(bytes.to_vec().into())),
        Cell::Null => return Err("A null has no type.".into()),
        Cell::Guid(value) => ColumnData::Guid(Some(value)),
        Cell::Date(days) => ColumnData::Date(Some(Date::new((i64::from(days) + DAYS_TO_1970) as u32))),
        Cell::DateTime(ticks) => ColumnData::DateTime2(Some(datetime2(ticks, 7))),
        Cell::DateTimeOffset { utc_ticks, offset_minutes } => {
            ColumnData::DateTimeOffset(Some(DateTimeOffset::new(datetime2(utc_ticks, 7), offset_minutes)))
        }
        Cell::TimeSpan(ticks @ 0..TICKS_PER_DAY) => ColumnData::Time(Some(Time::new(ticks as u64, 7))),
        Cell::TimeSpan(_) => return Err("A time must be from 00:00 to before 24:00.".into()),
        Cell::Nanoseconds(_) => return Err("SQL Server has no time with more than seven decimals.".into()),
    })
}

/// A null as bulk load wants it: of its column's type.
pub(super) fn null(kind: InterimType) -> ColumnData<'static> {
    use InterimType as Kind;
    match kind {
        Kind::Boolean => ColumnData::Bit(None),
        Kind::Byte => ColumnData::U8(None),
        Kind::Int16 => ColumnData::I16(None),
        Kind::Int32 => ColumnData::I32(None),
        Kind::Int64 => ColumnData::I64(None),
        Kind::Decimal(_) => ColumnData::Numeric(None),
        Kind::Single => ColumnData::F32(None),
        Kind::Double => ColumnData::F64(None),
        Kind::Bytes => ColumnData::Binary(None),
        Kind::Guid => ColumnData::Guid(None),
        Kind::Date => ColumnData::Date(None),
        Kind::DateTime => ColumnData::DateTime2(None),
        Kind::DateTimeOffset => ColumnData::DateTimeOffset(None),
        Kind::TimeSpan => ColumnData::Time(None),
        _ => ColumnData::String(None),
    }
}

/// A value as a parameter. tiberius would declare a decimal with 38 decimals as having 39 digits,
/// so such a one goes as text, which the server converts.
pub(super) fn parameter(value: ColumnData) -> ColumnData {
    match value {
        ColumnData::Numeric(Some(number)) if number.precision() > 38 => {
            ColumnData::String(Some(number.to_string().into()))
        }
        other => other,
    }
}

/// What stands in a statement for each value: `@P1`, `@P2` and so on, or `NULL`. tiberius sends a
/// null parameter without a type, which not every server and not every use accepts.
pub(super) fn places(nulls: impl Iterator<Item = bool>) -> Vec<String> {
    let mut numbers = 1..;
    nulls
        .map(|is_null| if is_null { "NULL".to_owned() } else { format!("@P{}", numbers.next().unwrap_or(0)) })
        .collect()
}

pub(super) fn datetime2(ticks: i64, scale: u8) -> DateTime2 {
    let increments = ticks % TICKS_PER_DAY / 10i64.pow(7 - u32::from(scale));
    DateTime2::new(Date::new((ticks / TICKS_PER_DAY) as u32), Time::new(increments as u64, scale))
}

/// The nearest `datetime`. The last instants of 9999 become its greatest.
pub(super) fn datetime(ticks: i64) -> DateTime {
    const PER_DAY: i64 = 300 * 86_400;
    let fragments = (ticks % TICKS_PER_DAY * 300 + TICKS_PER_SECOND / 2) / TICKS_PER_SECOND;
    let all =
        (ticks / TICKS_PER_DAY * PER_DAY + fragments).min((MAX_TICKS / TICKS_PER_DAY + 1) * PER_DAY - 1);
    DateTime::new((all / PER_DAY - DAYS_TO_1900) as i32, (all % PER_DAY) as u32)
}

#[test]
fn every_datetime_survives_being_read_as_milliseconds() {
    use super::decode::datetime_ticks;
    for fragments in (0..900).chain(25_919_100..25_920_000) {
        let time = DateTime::new(-7, fragments);
        assert_eq!(datetime(datetime_ticks(time)), time);
        assert!([0, 3, 7].contains(&(datetime_ticks(time) / 10_000 % 10)));
    }
    assert_eq!(Cell::DateTime(datetime_ticks(datetime(MAX_TICKS))).text(), "9999-12-31 23:59:59.9970000");
}
