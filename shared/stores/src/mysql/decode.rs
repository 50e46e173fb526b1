//! MySQL's values as cells.

use gristmill_connector_api::{Error, Result};
use gristmill_expression::time::{DateTime, Kind, TICKS_PER_DAY, TICKS_PER_SECOND, UNIX_EPOCH_TICKS};
use gristmill_rows::{Cell, Decimal, Digits, InterimType, parse_decimal};
use gristmill_sql::source::{Decoder, refuse_duplicate_names};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::{Column, Row, Value};
use serde_json::Map;
use uuid::Uuid;

/// The character set of what is not text.
const BINARY: u16 = 63;
/// A text's length is given in bytes of utf8mb4.
const BYTES_PER_CHARACTER: u32 = 4;

/// What a linked service says of types.
#[derive(Clone, Copy)]
pub(super) struct TypeRules {
    pub is_version_2: bool,
    pub tiny_is_boolean: bool,
    pub guids: Option<GuidFormat>,
    pub zero_date: ZeroDate,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum GuidFormat {
    Char36,
    Char32,
    Binary,
    /// As `UUID_TO_BIN(id, 1)` gives.
    TimeSwapped,
    /// As .NET's `Guid.ToByteArray` gives.
    LittleEndian,
}

#[derive(Clone, Copy)]
pub(super) enum ZeroDate {
    Refused,
    Null,
    FirstDay,
}

/// Reads the rows of one reply.
pub(super) struct RowDecoder {
    pub columns: Vec<(String, InterimType)>,
    rules: TypeRules,
}

fn decimal(column: &Column, is_unsigned: bool) -> InterimType {
    let scale = column.decimals();
    // Its length counts the sign and the point.
    let precision = column.column_length().saturating_sub(u32::from(!is_unsigned) + u32::from(scale > 0));
    match u8::try_from(precision.max(scale.into()).max(1)) {
        Ok(precision @ ..=38) => InterimType::Decimal(Some(Digits { precision, scale })),
        _ if !column.org_table_ref().is_empty() => InterimType::String,
        // The server gives a sum 22 more digits than its column has, which hardly any needs.
        _ if scale <= Digits::WIDE.scale => InterimType::Decimal(Some(Digits { scale, ..Digits::WIDE })),
        _ => InterimType::Decimal(None),
    }
}

impl TypeRules {
    /// As Data Factory maps them.
    fn interim(self, column: &Column) -> InterimType {
        use ColumnType as Wire;
        use InterimType as Kind;
        let (length, flags) = (column.column_length(), column.flags());
        let (is_unsigned, is_binary) =
            (flags.contains(ColumnFlags::UNSIGNED_FLAG), column.character_set() == BINARY);
        let is_guid = match self.guids {
            _ if flags.intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => false,
            Some(GuidFormat::Char36) => !is_binary && length == 36 * BYTES_PER_CHARACTER,
            Some(GuidFormat::Char32) => !is_binary && length == 32 * BYTES_PER_CHARACTER,
            Some(_) => is_binary && length == 16,
            None => false,
        };
        match (column.column_type(), is_unsigned) {
            (Wire::MYSQL_TYPE_TINY, false) if length == 1 && self.tiny_is_boolean => Kind::Boolean,
            (Wire::MYSQL_TYPE_TINY, false) if self.is_version_2 => Kind::SByte,
            (Wire::MYSQL_TYPE_TINY, _) | (Wire::MYSQL_TYPE_SHORT, false) => Kind::Int16,
            (Wire::MYSQL_TYPE_SHORT | Wire::MYSQL_TYPE_YEAR, _)
            | (Wire::MYSQL_TYPE_INT24 | Wire::MYSQL_TYPE_LONG, false) => Kind::Int32,
            (Wire::MYSQL_TYPE_INT24 | Wire::MYSQL_TYPE_LONG, true) | (Wire::MYSQL_TYPE_LONGLONG, false) => {
                Kind::Int64
            }
            (Wire::MYSQL_TYPE_LONGLONG, true) => Kind::Decimal(Some(Digits { precision: 20, scale: 0 })),
            (Wire::MYSQL_TYPE_DECIMAL | Wire::MYSQL_TYPE_NEWDECIMAL, _) => decimal(column, is_unsigned),
            (Wire::MYSQL_TYPE_FLOAT, _) => Kind::Single,
            (Wire::MYSQL_TYPE_DOUBLE, _) => Kind::Double,
            (Wire::MYSQL_TYPE_BIT, _) if self.is_version_2 => Kind::UInt64,
            (Wire::MYSQL_TYPE_BIT, _) if length == 1 => Kind::Boolean,
            (Wire::MYSQL_TYPE_DATE | Wire::MYSQL_TYPE_NEWDATE, _) => Kind::Date,
            (Wire::MYSQL_TYPE_DATETIME | Wire::MYSQL_TYPE_TIMESTAMP, _) => Kind::DateTime,
            (Wire::MYSQL_TYPE_TIME, _) => Kind::TimeSpan,
            (Wire::MYSQL_TYPE_STRING, _) if is_guid => Kind::Guid,
            (Wire::MYSQL_TYPE_JSON | Wire::MYSQL_TYPE_NULL, _) => Kind::String,
            _ if is_binary => Kind::Bytes,
            _ => Kind::String,
        }
    }

    fn guid(self, bytes: &[u8]) -> Option<Uuid> {
        match self.guids? {
            GuidFormat::Char36 | GuidFormat::Char32 => Uuid::try_parse_ascii(bytes).ok(),
            GuidFormat::Binary => Uuid::from_slice(bytes).ok(),
            GuidFormat::LittleEndian => Uuid::from_slice_le(bytes).ok(),
            GuidFormat::TimeSwapped => {
                let mut id: [u8; 16] = bytes.try_into().ok()?;
                id[..4].rotate_left(2);
                id[..8].rotate_left(4);
                Some(Uuid::from_bytes(id))
            }
        }
    }

    /// `None` for what the interim type cannot hold.
    #[inline(always)]
    fn cell(self, kind: InterimType, value: &Value) -> Option<Cell<'_>> {
        use InterimType as Type;
        let time = |ticks: i64| match kind {
            Type::Date => Cell::Date((ticks - UNIX_EPOCH_TICKS).div_euclid(TICKS_PER_DAY) as i32),
            _ => Cell::DateTime(ticks),
        };
        Some(match (value, kind) {
            (Value::NULL, _) => Cell::Null,
            (Value::Bytes(text), Type::String) => Cell::String(str::from_utf8(text).ok()?),
            (Value::Bytes(bytes), Type::Bytes) => Cell::Bytes(bytes),
            (Value::Bytes(digits), Type::Decimal(_)) => {
                Cell::Decimal(parse_decimal(str::from_utf8(digits).ok()?)?)
            }
            (Value::Bytes(bytes), Type::Guid) => Cell::Guid(self.guid(bytes)?),
            (Value::Bytes(bits), _) => {
                integer(kind, bits.iter().fold(0, |sum, byte| sum << 8 | i128::from(*byte)))?
            }
            (&Value::Int(number), _) => integer(kind, number.into())?,
            (&Value::UInt(number), _) => integer(kind, number.into())?,
            (&Value::Float(number), _) => Cell::Single(number),
            (&Value::Double(number), _) => Cell::Double(number),
            (Value::Date(0, 0, 0, 0, 0, 0, 0), _) => match self.zero_date {
                ZeroDate::Refused => return None,
                ZeroDate::Null => Cell::Null,
                ZeroDate::FirstDay => time(0),
            },
            (&Value::Date(year, month, day, hour, minute, second, micros), _) => {
                let date = jiff::civil::Date::new(year.try_into().ok()?, month as i8, day as i8).ok()?;
                let midnight = DateTime::from_civil(date.into(), Kind::Unspecified)?;
                time(midnight.ticks() + clock_ticks(hour.into(), minute, second, micros))
            }
            (&Value::Time(is_negative, days, hours, minutes, seconds, micros), _) => {
                let ticks = i64::from(days).checked_mul(TICKS_PER_DAY)?
                    + clock_ticks(hours.into(), minutes, seconds, micros);
                Cell::TimeSpan(if is_negative { -ticks } else { ticks })
            }
        })
    }
}

fn clock_ticks(hours: i64, minutes: u8, seconds: u8, micros: u32) -> i64 {
    ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * TICKS_PER_SECOND + i64::from(micros) * 10
}

#[inline(always)]
fn integer(kind: InterimType, number: i128) -> Option<Cell<'static>> {
    Some(match kind {
        InterimType::Boolean if number == 0 || number == 1 => Cell::Boolean(number == 1),
        InterimType::SByte => Cell::SByte(number.try_into().ok()?),
        InterimType::Int16 => Cell::Int16(number.try_into().ok()?),
        InterimType::Int32 => Cell::Int32(number.try_into().ok()?),
        InterimType::Int64 => Cell::Int64(number.try_into().ok()?),
        InterimType::UInt64 => Cell::UInt64(number.try_into().ok()?),
        InterimType::Decimal(_) => Cell::Decimal(Decimal { unscaled: number, scale: 0 }),
        _ => return None,
    })
}

/// A value of the text protocol as the binary one has it. `None` for a FLOAT, which has lost digits.
fn from_text(column: &Column, value: Value) -> Option<Value> {
    use ColumnType as Wire;
    let Value::Bytes(bytes) = &value else { return Some(value) };
    let text = str::from_utf8(bytes).unwrap_or_default();
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let micros = || format!("{fraction:0<6}").parse().ok();
    let part = |index| {
        clock
            .trim_start_matches('-')
            .split(['-', ' ', ':'])
            .nth(index)
            .map_or(Some(0), |part| part.parse::<u16>().ok())
    };
    let small = |index| u8::try_from(part(index)?).ok();
    Some(match column.column_type() {
        Wire::MYSQL_TYPE_FLOAT => return None,
        Wire::MYSQL_TYPE_DOUBLE => Value::Double(text.parse().ok()?),
        Wire::MYSQL_TYPE_TINY
        | Wire::MYSQL_TYPE_SHORT
        | Wire::MYSQL_TYPE_YEAR
        | Wire::MYSQL_TYPE_INT24
        | Wire::MYSQL_TYPE_LONG
        | Wire::MYSQL_TYPE_LONGLONG => {
            text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::UInt)).ok()?
        }
        Wire::MYSQL_TYPE_DATE
        | Wire::MYSQL_TYPE_NEWDATE
        | Wire::MYSQL_TYPE_DATETIME
        | Wire::MYSQL_TYPE_TIMESTAMP => {
            Value::Date(part(0)?, small(1)?, small(2)?, small(3)?, small(4)?, small(5)?, micros()?)
        }
        Wire::MYSQL_TYPE_TIME => {
            let hours = part(0)?;
            Value::Time(
                text.starts_with('-'),
                (hours / 24).into(),
                (hours % 24) as u8,
                small(1)?,
                small(2)?,
                micros()?,
            )
        }
        _ => value,
    })
}

impl RowDecoder {
    pub fn new(columns: &[Column], rules: TypeRules) -> Result<Self> {
        let columns: Vec<_> =
            columns.iter().map(|column| (column.name_str().into_owned(), rules.interim(column))).collect();
        refuse_duplicate_names(columns.iter().map(|(name, _)| name.as_str()))?;
        Ok(Self { columns, rules })
    }

    /// For a Script's output.
    pub fn to_json(&self, row: Row, is_text: bool) -> Result<Map<String, serde_json::Value>> {
        let described = row.columns();
        let member = |(((name, kind), column), value): ((&(String, InterimType), &Column), Option<Value>)| {
            let refuse = |cause| Error::user("TypeConversionFailure", format!("Column '{name}': {cause}"));
            let rounded =
                "Among several statements, the server rounds a FLOAT. Give this SELECT a script of its own.";
            let value = value.unwrap_or(Value::NULL);
            let value =
                if is_text { from_text(column, value).ok_or_else(|| refuse(rounded))? } else { value };
            let cell = self.rules.cell(*kind, &value).ok_or_else(|| refuse(Self::UNREADABLE))?;
            Ok((name.clone(), cell.to_json()))
        };
        self.columns.iter().zip(described.iter()).zip(row.unwrap_raw()).map(member).collect()
    }
}

impl Decoder for RowDecoder {
    type Row = Row;

    const UNREADABLE: &'static str = "The value does not fit its column's type. For a date of 0000-00-00, set the linked service's 'convertZeroDateTime' or 'allowZeroDateTime'. For a tinyint(1) other than 0 or 1, set 'treatTinyAsBoolean' to false. For a char(36) that is no GUID, set 'guidFormat' to None. Or select CAST(column AS CHAR).";

    fn decode<'a>(&self, row: &'a Row, wanted: &[bool], cells: &mut Vec<Option<Cell<'a>>>) -> Result<usize> {
        let mut bytes = 0;
        for (index, (_, kind)) in self.columns.iter().enumerate().filter(|(index, _)| wanted[*index]) {
            let value = row.as_ref(index).unwrap_or(&Value::NULL);
            bytes += if let Value::Bytes(content) = value { content.len() } else { 8 };
            let place = cells.push_mut(None);
            *place = self.rules.cell(*kind, value);
        }
        Ok(bytes)
    }
}
