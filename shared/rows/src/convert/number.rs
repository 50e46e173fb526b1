//! Numbers as text, read without losing a digit unnoticed.

use gristmill_expression::time::Culture;

use super::Remarks;
use crate::decimal::{MAX_DIGITS, POWERS_OF_TEN};
use crate::types::{Cell, Decimal, InterimType};

/// Reads `-12.50` or `1.2E-5`, keeping its scale. `None` if it is no number or needs over 38 digits.
#[inline]
pub fn parse_decimal(text: &str) -> Option<Decimal> {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mut unscaled, mut scale, mut count, mut after_point) = (0i128, 0i32, 0, false);
    for (at, byte) in digits.bytes().enumerate() {
        match byte {
            b'0'..=b'9' if unscaled < POWERS_OF_TEN[usize::from(MAX_DIGITS) - 1] => {
                unscaled = unscaled * 10 + i128::from(byte - b'0');
                scale += i32::from(after_point);
                count += 1;
            }
            b'0' if after_point => {}
            b'.' if !after_point => after_point = true,
            b'e' | b'E' => {
                scale = scale.checked_sub(digits[at + 1..].parse().ok()?)?;
                break;
            }
            _ => return None,
        }
    }
    if scale < 0 {
        let shifted = unscaled.checked_mul(*POWERS_OF_TEN.get(scale.unsigned_abs() as usize)?);
        (unscaled, scale) = (shifted.filter(|&value| value < POWERS_OF_TEN[usize::from(MAX_DIGITS)])?, 0);
    }
    let scale = u8::try_from(scale).ok().filter(|&scale| scale <= MAX_DIGITS && count > 0)?;
    Some(Decimal { unscaled: if text.starts_with('-') { -unscaled } else { unscaled }, scale })
}

/// `text` without group separators and with `.` as its decimal mark. Groups must be whole, so
/// that "1,5" is never fifteen. The Swiss apostrophe is one in any culture.
#[inline]
pub(super) fn ungroup<'a>(text: &'a str, culture: &Culture, room: &'a mut String) -> Option<&'a str> {
    let (point, group) = (culture.decimal_separator(), culture.group_separator());
    if point == '.' && group == ',' && !text.contains([',', '\'', '’']) {
        return Some(text);
    }
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(whole, rest)| (whole, Some(rest)));
    let spaced = group.is_whitespace();
    let mut groups =
        whole.split(|c: char| c == group || c == '\'' || c == '’' || (spaced && c.is_whitespace()));
    let first = groups.next()?;
    let lead = first.trim_start_matches(['-', '+']);
    room.clear();
    room.push_str(first);
    for digits in groups {
        if digits.len() != 3 || !(1..=3).contains(&lead.len()) || lead.starts_with('0') {
            return None;
        }
        room.push_str(digits);
    }
    if room.contains('.') {
        return None;
    }
    room.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    Some(room)
}

/// `None` if it is no number, or too large.
#[inline]
pub(super) fn to_float(text: &str, to: InterimType, remarks: &mut Remarks) -> Option<Cell<'static>> {
    // The digits that always survive.
    let (cell, wide, safe) = match to {
        InterimType::Single => text.parse().map(|value| (Cell::Single(value), value.into(), 6)).ok()?,
        _ => text.parse().map(|value: f64| (Cell::Double(value), value, 15)).ok()?,
    };
    if !wide.is_finite() {
        return (!text.contains(|c: char| c.is_ascii_digit())).then_some(cell);
    } else if wide == 0.0 {
        remarks.truncated |= significant(text).next().is_some();
    } else if text.len() > safe {
        remarks.truncated |= match text.parse::<i128>() {
            Ok(integer) => wide as i128 != integer,
            Err(_) => !is_spelling_of(text, cell, wide),
        };
    }
    Some(cell)
}

/// A number's digits from the first to the last that is not zero.
fn significant(text: &str) -> impl Iterator<Item = u8> {
    let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
    mantissa.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit)
}

/// Whether `text` is what a program would print for the float: its shortest digits, or its value
/// rounded to as many as `text` has.
fn is_spelling_of(text: &str, float: Cell, wide: f64) -> bool {
    /// The exact value of a Double has no more.
    const MOST_DIGITS: usize = 767;
    let mut buffer = zmij::Buffer::new();
    let shortest = if let Cell::Single(value) = float { buffer.format(value) } else { buffer.format(wide) };
    significant(text).eq(significant(shortest)) || {
        let decimals = significant(text).take(MOST_DIGITS).count().saturating_sub(1);
        significant(text).eq(significant(&format!("{wide:.decimals$e}")))
    }
}

/// The narrowest of Int64, Double and Decimal that holds a JSON number; else the number itself.
pub fn json_number(text: &str) -> Cell<'_> {
    if let Ok(integer) = text.parse() {
        return Cell::Int64(integer);
    }
    let digits = |text: &str| -> String {
        let mantissa = text.split(['e', 'E']).next().unwrap_or_default();
        mantissa.replace('.', "").trim_matches(['-', '0']).to_owned()
    };
    let double = text.parse::<f64>().ok().filter(|_| text.contains(['.', 'e', 'E']));
    match double.filter(|double| digits(&format!("{double:e}")) == digits(text)) {
        Some(double) => Cell::Double(double),
        None => parse_decimal(text).map_or(Cell::Json(text), Cell::Decimal),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn json_numbers_keep_their_digits() {
        assert_eq!(json_number("-9223372036854775808"), Cell::Int64(i64::MIN));
        assert_eq!(json_number("1.50"), Cell::Double(1.5));
        assert_eq!(json_number("1E300"), Cell::Double(1e300));
        assert_eq!(json_number("9223372036854775808").text(), "9223372036854775808");
        assert_eq!(json_number("0.12345678901234567890").text(), "0.12345678901234567890");
        assert_eq!(json_number("1e999"), Cell::Json("1e999"));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_written_decimal_reads_back(unscaled in -POWERS_OF_TEN[38] + 1..POWERS_OF_TEN[38], scale in 0..=38u8) {
            let value = Decimal { unscaled, scale };
            prop_assert_eq!(parse_decimal(&value.to_string()), Some(value));
        }
    }
}
