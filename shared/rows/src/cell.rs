//! A single value's type, and its spellings as text and as JSON.

use std::fmt::{UpperExp, Write};

use base64::Engine;
use gristmill_expression::time::{
    TICKS_PER_DAY, TICKS_PER_MINUTE, TICKS_PER_SECOND, TimeSpan, UNIX_EPOCH_TICKS,
};
use serde_json::Value;
use uuid::Uuid;

use crate::digits::{clock, fill};
use crate::field::MEMBERS;
use crate::types::{Cell, InterimType, Nanoseconds};

impl Cell<'_> {
    /// Never `Mixed`; a decimal's has no digits.
    #[inline]
    pub fn kind(&self) -> InterimType {
        MEMBERS[self.member()]
    }

    /// The position of its type in `MEMBERS`.
    #[inline]
    pub(crate) fn member(&self) -> usize {
        match self {
            Cell::Null => 0,
            Cell::Boolean(_) => 1,
            Cell::SByte(_) => 2,
            Cell::Byte(_) => 3,
            Cell::Int16(_) => 4,
            Cell::UInt16(_) => 5,
            Cell::Int32(_) => 6,
            Cell::UInt32(_) => 7,
            Cell::Int64(_) => 8,
            Cell::UInt64(_) => 9,
            Cell::Single(_) => 10,
            Cell::Double(_) => 11,
            Cell::Decimal(_) => 12,
            Cell::String(_) => 13,
            Cell::Bytes(_) => 14,
            Cell::Guid(_) => 15,
            Cell::Date(_) => 16,
            Cell::DateTime(_) => 17,
            Cell::DateTimeOffset { .. } => 18,
            Cell::TimeSpan(_) => 19,
            Cell::Json(_) => 20,
            Cell::Nanoseconds(Nanoseconds { kind: InterimType::TimeSpan, .. }) => 19,
            Cell::Nanoseconds(Nanoseconds { kind: InterimType::DateTimeOffset, .. }) => 18,
            Cell::Nanoseconds(_) => 17,
        }
    }

    /// Appends what Data Factory writes in delimited text: `True`, `2017-09-01 00:56:00.0000000`,
    /// `5.59E-05`, base64 for bytes, and nothing for null.
    #[inline]
    pub fn write_text(&self, out: &mut String) {
        let mut digits = itoa::Buffer::new();
        match *self {
            Cell::Null => {}
            Cell::Boolean(value) => out.push_str(if value { "True" } else { "False" }),
            Cell::SByte(value) => out.push_str(digits.format(value)),
            Cell::Byte(value) => out.push_str(digits.format(value)),
            Cell::Int16(value) => out.push_str(digits.format(value)),
            Cell::UInt16(value) => out.push_str(digits.format(value)),
            Cell::Int32(value) => out.push_str(digits.format(value)),
            Cell::UInt32(value) => out.push_str(digits.format(value)),
            Cell::Int64(value) => out.push_str(digits.format(value)),
            Cell::UInt64(value) => out.push_str(digits.format(value)),
            Cell::Single(value) => write_float(value, 1e-4..1e7, out),
            Cell::Double(value) => write_float(value, 1e-4..1e15, out),
            Cell::Decimal(value) => value.write('.', out),
            Cell::String(text) | Cell::Json(text) => out.push_str(text),
            Cell::Bytes(bytes) => base64::engine::general_purpose::STANDARD.encode_string(bytes, out),
            Cell::Guid(value) => out.push_str(value.hyphenated().encode_lower(&mut Uuid::encode_buffer())),
            Cell::Date(days) => out.push_str(ascii(&clock(date_ticks(days))[..10])),
            Cell::DateTime(ticks) => out.push_str(ascii(&clock(ticks))),
            Cell::DateTimeOffset { utc_ticks, offset_minutes } => {
                out.push_str(ascii(&clock(local_ticks(utc_ticks, offset_minutes))));
                out.push(' ');
                out.push_str(ascii(&offset(offset_minutes)));
            }
            Cell::TimeSpan(ticks) => out.push_str(&TimeSpan(ticks).to_string()),
            Cell::Nanoseconds(time) => write_nanoseconds(time, out),
        }
    }

    /// Appends JSON on one line. Times are ISO 8601, and NaN and the infinities are strings.
    pub fn write_json(&self, out: &mut Vec<u8>) {
        // Neither the value nor the writer can make serde_json fail.
        let _ = match *self {
            Cell::Null => serde_json::to_writer(out, &()),
            Cell::Boolean(value) => serde_json::to_writer(out, &value),
            Cell::Int32(value) => serde_json::to_writer(out, &value),
            Cell::Int64(value) => serde_json::to_writer(out, &value),
            Cell::Single(value) if value.is_finite() => serde_json::to_writer(out, &value),
            Cell::Double(value) if value.is_finite() => serde_json::to_writer(out, &value),
            Cell::String(text) => serde_json::to_writer(out, text),
            Cell::Json(text) => return write_compact(text, out),
            Cell::DateTime(ticks) => return write_iso(ticks, b"Z", out),
            Cell::DateTimeOffset { utc_ticks, offset_minutes } => {
                return write_iso(local_ticks(utc_ticks, offset_minutes), &offset(offset_minutes), out);
            }
            Cell::Nanoseconds(Nanoseconds { kind, .. }) if kind != InterimType::TimeSpan => {
                let zone = if kind == InterimType::DateTime { "Z" } else { "" };
                serde_json::to_writer(out, &(self.text().replacen(' ', "T", 1).replace(' ', "") + zone))
            }
            Cell::SByte(_)
            | Cell::Byte(_)
            | Cell::Int16(_)
            | Cell::UInt16(_)
            | Cell::UInt32(_)
            | Cell::UInt64(_)
            | Cell::Decimal(_) => {
                return out.extend_from_slice(self.text().as_bytes());
            }
            _ => serde_json::to_writer(out, &self.text()),
        };
    }

    /// What [`write_json`](Self::write_json) writes. JSON too deep to parse stays text.
    pub fn to_json(&self) -> Value {
        let mut json = Vec::new();
        self.write_json(&mut json);
        crate::json_text::parse(&json).unwrap_or_else(|| Value::String(self.text()))
    }

    /// What [`write_text`](Self::write_text) writes.
    pub fn text(&self) -> String {
        let mut text = String::new();
        self.write_text(&mut text);
        text
    }
}

pub(crate) fn date_ticks(days: i32) -> i64 {
    i64::from(days).saturating_mul(TICKS_PER_DAY).saturating_add(UNIX_EPOCH_TICKS)
}

pub(crate) fn local_ticks(utc_ticks: i64, offset_minutes: i16) -> i64 {
    utc_ticks.saturating_add(i64::from(offset_minutes) * TICKS_PER_MINUTE)
}

#[inline(never)]
fn write_nanoseconds(Nanoseconds { kind, ticks, offset_minutes, beyond }: Nanoseconds, out: &mut String) {
    if kind == InterimType::TimeSpan {
        let (sign, length) = (if beyond < 0 { "-" } else { "" }, ticks.saturating_abs());
        let fraction = length % TICKS_PER_SECOND;
        let _ = write!(out, "{sign}{}.{fraction:07}", TimeSpan(length - fraction));
    } else {
        out.push_str(ascii(&clock(local_ticks(ticks, offset_minutes))));
    }
    out.extend(
        [beyond.unsigned_abs() / 10, beyond.unsigned_abs() % 10].map(|digit| char::from(b'0' + digit)),
    );
    if kind == InterimType::DateTimeOffset {
        out.push(' ');
        out.push_str(ascii(&offset(offset_minutes)));
    }
}

/// The shortest digits that read back as `value`, laid out as .NET does.
fn write_float<F: zmij::Float + UpperExp + Into<f64>>(value: F, plain: std::ops::Range<F>, out: &mut String) {
    let wide: f64 = value.into();
    if wide.is_infinite() {
        out.push_str(if wide > 0.0 { "Infinity" } else { "-Infinity" });
    } else if wide == 0.0 || wide.is_nan() || (plain.start.into()..plain.end.into()).contains(&wide.abs()) {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format(value);
        out.push_str(text.strip_suffix(".0").unwrap_or(text));
    } else {
        let start = out.len();
        let _ = write!(out, "{value:E}");
        let mark = out[start..].find('E').map_or(out.len(), |at| start + at + 1);
        let exponent: i32 = out[mark..].parse().unwrap_or_default();
        out.truncate(mark);
        let _ = write!(out, "{exponent:+03}");
    }
}

fn ascii(digits: &[u8]) -> &str {
    str::from_utf8(digits).unwrap_or_default()
}

fn offset(minutes: i16) -> [u8; 6] {
    let mut text = if minutes < 0 { *b"-00:00" } else { *b"+00:00" };
    let minutes = u32::from(minutes.unsigned_abs());
    fill(&mut text[1..3], minutes / 60);
    fill(&mut text[4..], minutes % 60);
    text
}

/// The fraction loses its trailing zeros, as in Data Factory's JSON.
fn write_iso(ticks: i64, zone: &[u8], out: &mut Vec<u8>) {
    let mut text = clock(ticks);
    text[10] = b'T';
    let end = text[20..].iter().rposition(|&digit| digit != b'0').map_or(19, |last| 21 + last);
    out.push(b'"');
    out.extend_from_slice(&text[..end]);
    out.extend_from_slice(zone);
    out.push(b'"');
}

/// Appends JSON text without the white space between its tokens.
pub(crate) fn write_compact(json: &str, out: &mut Vec<u8>) {
    let (mut in_string, mut escaped) = (false, false);
    out.reserve(json.len());
    out.extend(json.bytes().filter(|&byte| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        in_string || !byte.is_ascii_whitespace()
    }));
}

#[cfg(test)]
mod tests {
    use gristmill_expression::time::{DateTime, Kind, MAX_TICKS};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn numbers_and_times_are_spelled_as_the_libraries_spell_them(digits in -99_999..99_999, power in -4..10, ticks in 0..=MAX_TICKS) {
            let value: f64 = format!("{digits}e{power}").parse().unwrap();
            prop_assert_eq!(Cell::Double(value).text(), value.to_string());
            let civil = DateTime::new(ticks, Kind::Utc).unwrap().civil();
            prop_assert_eq!(Cell::DateTime(ticks).text(), format!("{civil:.7}").replace('T', " "));
            prop_assert_eq!(DateTime::parse_sortable(&Cell::DateTime(ticks).text()).map(|time| time.ticks()), Some(ticks));
        }
    }
}
