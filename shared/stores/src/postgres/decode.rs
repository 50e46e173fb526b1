//! PostgreSQL's binary values as cells.

use gristmill_expression::time::{MAX_TICKS, TICKS_PER_DAY, UNIX_EPOCH_TICKS};
use gristmill_rows::{Cell, Decimal, Digits, InterimType};
use tokio_postgres::types::{FromSql, Type};

/// PostgreSQL counts from 2000-01-01.
pub(super) const EPOCH_DAYS: i32 = 10_957;
pub(super) const EPOCH_TICKS: i64 = UNIX_EPOCH_TICKS + EPOCH_DAYS as i64 * TICKS_PER_DAY;

/// A value of any type, as it travels.
pub(super) struct Raw<'a>(pub &'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, raw: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(raw))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

/// The interim type of a column with this type and modifier. `None` means that it travels as text.
pub(super) fn interim(kind: &Type, modifier: i32) -> Option<InterimType> {
    Some(match *kind {
        Type::BOOL => InterimType::Boolean,
        Type::INT2 => InterimType::Int16,
        Type::INT4 => InterimType::Int32,
        Type::INT8 => InterimType::Int64,
        Type::FLOAT4 => InterimType::Single,
        Type::FLOAT8 => InterimType::Double,
        Type::NUMERIC if modifier < 0 => InterimType::Decimal(None),
        Type::NUMERIC => {
            let (precision, scale) =
                (u8::try_from((modifier - 4) >> 16).ok()?, u8::try_from((modifier - 4) & 0xffff).ok()?);
            InterimType::Decimal(Some(
                Some(Digits { precision, scale }).filter(|_| precision <= 38 && scale <= precision)?,
            ))
        }
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => InterimType::String,
        Type::BYTEA => InterimType::Bytes,
        Type::UUID => InterimType::Guid,
        Type::DATE => InterimType::Date,
        Type::TIME => InterimType::TimeSpan,
        Type::TIMESTAMP => InterimType::DateTime,
        Type::TIMESTAMPTZ => InterimType::DateTimeOffset,
        Type::JSON | Type::JSONB => InterimType::Json,
        _ => return None,
    })
}

/// `None` for what the interim type cannot hold: infinite times, years outside 1 to 9999, and
/// numbers that are NaN or have more than 38 digits.
#[inline(always)]
pub(super) fn cell<'a>(kind: &Type, bytes: &'a [u8]) -> Option<Cell<'a>> {
    let long = || bytes.try_into().ok().map(i64::from_be_bytes);
    let in_range = |ticks: &i64| (0..=MAX_TICKS).contains(ticks);
    let ticks = || long()?.checked_mul(10)?.checked_add(EPOCH_TICKS).filter(in_range);
    Some(match *kind {
        Type::BOOL => Cell::Boolean(bytes != [0]),
        Type::INT2 => Cell::Int16(i16::from_be_bytes(bytes.try_into().ok()?)),
        Type::INT4 => Cell::Int32(i32::from_be_bytes(bytes.try_into().ok()?)),
        Type::INT8 => Cell::Int64(long()?),
        Type::FLOAT4 => Cell::Single(f32::from_be_bytes(bytes.try_into().ok()?)),
        Type::FLOAT8 => Cell::Double(f64::from_be_bytes(bytes.try_into().ok()?)),
        Type::NUMERIC => Cell::Decimal(numeric(bytes)?),
        Type::BYTEA => Cell::Bytes(bytes),
        Type::UUID => Cell::Guid(uuid::Uuid::from_slice(bytes).ok()?),
        Type::DATE => {
            let days = i32::from_be_bytes(bytes.try_into().ok()?);
            i64::from(days).checked_mul(TICKS_PER_DAY)?.checked_add(EPOCH_TICKS).filter(in_range)?;
            Cell::Date(days + EPOCH_DAYS)
        }
        Type::TIME => Cell::TimeSpan(long()?.checked_mul(10)?),
        Type::TIMESTAMP => Cell::DateTime(ticks()?),
        Type::TIMESTAMPTZ => Cell::DateTimeOffset { utc_ticks: ticks()?, offset_minutes: 0 },
        Type::JSON => Cell::Json(std::str::from_utf8(bytes).ok()?),
        Type::JSONB => Cell::Json(std::str::from_utf8(bytes.strip_prefix(&[1])?).ok()?),
        _ => Cell::String(std::str::from_utf8(bytes).ok()?),
    })
}

/// The count of digits in base 10,000, the first one's power, the sign, the scale, and the digits.
fn numeric(bytes: &[u8]) -> Option<Decimal> {
    let words: &[[u8; 2]] = bytes.as_chunks().0;
    let ([_, weight, sign, scale], digits) =
        words.split_first_chunk().map(|(head, digits)| (head.map(i16::from_be_bytes), digits))?;
    let scale = u8::try_from(scale).ok().filter(|&scale| scale <= 38 && [0, 0x4000].contains(&sign))?;
    let signed = |unscaled: i128| Decimal { unscaled: if sign == 0 { unscaled } else { -unscaled }, scale };
    // Most numbers fit 64 bits, whose arithmetic is several times faster.
    let last_power = 4 * (i32::from(weight) + 1 - digits.len() as i32) + i32::from(scale);
    if digits.len() <= 4 && last_power.abs() <= 3 {
        let whole = digits.iter().fold(0, |sum, digit| sum * 10_000 + u64::from(u16::from_be_bytes(*digit)));
        let shift = 10u64.pow(last_power.unsigned_abs());
        return Some(signed(if last_power < 0 { whole / shift } else { whole.checked_mul(shift)? }.into()));
    }
    let mut unscaled = 0i128;
    for (position, digit) in (0..).zip(digits) {
        let (digit, power) =
            (i128::from(i16::from_be_bytes(*digit)), 4 * (i32::from(weight) - position) + i32::from(scale));
        let shift = 10i128.checked_pow(power.unsigned_abs())?;
        unscaled =
            unscaled.checked_add(if power < 0 { digit / shift } else { digit.checked_mul(shift)? })?;
    }
    (unscaled < 10i128.pow(38)).then(|| signed(unscaled))
}
