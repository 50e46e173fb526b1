//! Spells the commonest values in place, for a writer of very many.

use gristmill_expression::time::{MAX_TICKS, TICKS_PER_DAY, TICKS_PER_SECOND};

use crate::cell::date_ticks;
use crate::types::{Cell, Decimal};

/// The room that [`Cell::write_short`] needs.
pub const SHORT_TEXT: usize = 32;

const PAIRS: [[u8; 2]; 100] = {
    let (mut pairs, mut value) = ([[0; 2]; 100], 0);
    while value < 100 {
        pairs[value as usize] = [b'0' + value / 10, b'0' + value % 10];
        value += 1;
    }
    pairs
};

/// Writes the last digits of `value`, and gives the rest of it.
#[inline(always)]
pub(crate) fn fill(digits: &mut [u8], value: impl Into<u64>) -> u64 {
    let ((odd, pairs), mut value) = (digits.as_rchunks_mut(), value.into());
    for pair in pairs.iter_mut().rev() {
        (*pair, value) = (PAIRS[(value % 100) as usize], value / 100);
    }
    if let [digit] = odd {
        (*digit, value) = (b'0' + (value % 10) as u8, value / 10);
    }
    value
}

/// `yyyy-MM-dd HH:mm:ss.fffffff`. Sources keep times within the years 1 to 9999.
#[inline(always)]
pub(crate) fn clock(ticks: i64) -> [u8; 27] {
    let ticks = ticks.clamp(0, MAX_TICKS) as u64;
    let seconds = ticks % TICKS_PER_DAY as u64 / TICKS_PER_SECOND as u64;
    // In quarter days from the March of the year 0, so that a leap day ends its year, and that its century.
    let quarters = 4 * (ticks / TICKS_PER_DAY as u64 + 306) + 3;
    let (century, of_century) = (quarters / 146_097, (quarters % 146_097) | 3);
    let (year, of_year) = (100 * century + of_century / 1461, 5 * (of_century % 1461 / 4) + 2);
    let (month, day) = (of_year / 153 + 2, of_year % 153 / 5 + 1);
    let mut text = *b"0001-01-01 00:00:00.0000000";
    fill(&mut text[..4], year + month / 12);
    fill(&mut text[5..7], month % 12 + 1);
    fill(&mut text[8..10], day);
    fill(&mut text[11..13], seconds / 3600);
    fill(&mut text[14..16], seconds / 60 % 60);
    fill(&mut text[17..19], seconds % 60);
    fill(&mut text[20..], ticks % TICKS_PER_SECOND as u64);
    text
}

/// With so many digits after the point.
#[inline(always)]
fn number(value: i64, scale: usize, out: &mut [u8; SHORT_TEXT]) -> usize {
    let (mut magnitude, start) = (value.unsigned_abs(), usize::from(value < 0));
    let point = start + (magnitude.max(1).ilog10() as usize + 1).saturating_sub(scale).max(1);
    out[0] = b'-';
    if scale > 0 {
        out[point] = b'.';
        magnitude = fill(&mut out[point + 1..][..scale], magnitude);
    }
    fill(&mut out[start..point], magnitude);
    point + usize::from(scale > 0) + scale
}

impl Cell<'_> {
    /// Puts what [`write_text`](Self::write_text) writes at the start of `out`, and gives its length. `None` for most
    /// types, and for unusual numbers.
    #[inline(always)]
    pub fn write_short(&self, out: &mut [u8; SHORT_TEXT]) -> Option<usize> {
        Some(match *self {
            Cell::Boolean(flag) => {
                out[..5].copy_from_slice([b"False", b"True "][usize::from(flag)]);
                5 - usize::from(flag)
            }
            Cell::Int32(value) => number(value.into(), 0, out),
            Cell::Int64(value) => number(value, 0, out),
            Cell::Decimal(Decimal { unscaled, scale: scale @ ..20 }) => {
                number(unscaled.try_into().ok()?, scale.into(), out)
            }
            Cell::Double(value) if (1e-4..1e15).contains(&value.abs()) => {
                let mut buffer = zmij::Buffer::new();
                let text = buffer.format_finite(value);
                out.get_mut(..text.len())?.copy_from_slice(text.as_bytes());
                text.strip_suffix(".0").unwrap_or(text).len()
            }
            Cell::Date(days) => {
                out[..27].copy_from_slice(&clock(date_ticks(days)));
                10
            }
            Cell::DateTime(ticks) => {
                out[..27].copy_from_slice(&clock(ticks));
                27
            }
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use gristmill_expression::time::{DateTime, Kind};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn each_day_of_a_calendar_s_cycle_has_its_date() {
        for ticks in (0..=146_097).map(|day| day * TICKS_PER_DAY).chain([MAX_TICKS]) {
            let date = DateTime::new(ticks, Kind::Utc).unwrap().date();
            assert_eq!(clock(ticks)[..10], *date.to_string().as_bytes());
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_short_text_is_the_usual_one(whole: i64, shift in 0..64u32, scale in 0..20u8, power in -4..15, ticks in 0..=MAX_TICKS) {
            let (value, double) = (whole >> shift, (1.0 + (whole >> shift).rem_euclid(9000) as f64 / 1001.0) * 10f64.powi(power) * 1.0001);
            for cell in [
                Cell::Boolean(value < 0),
                Cell::Int32(value as i32),
                Cell::Int64(value),
                Cell::Int64(i64::MIN),
                Cell::Decimal(Decimal { unscaled: value.into(), scale }),
                Cell::Double(double.copysign(value as f64)),
                Cell::Double(double.ceil()),
                Cell::Date(value as i32 % 100_000),
                Cell::DateTime(ticks),
            ] {
                let mut out = [0; SHORT_TEXT];
                let length = cell.write_short(&mut out).unwrap();
                prop_assert_eq!(str::from_utf8(&out[..length]).unwrap(), cell.text());
            }
        }
    }
}
