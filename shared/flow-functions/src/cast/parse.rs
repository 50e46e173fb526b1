//! Text as Spark's casts read it.

use std::str::FromStr;

use super::numbers::fitting;
use crate::java::calendar::{self, MICROS_PER_DAY};

fn trimmed(text: &str) -> &str {
    text.trim_matches(|c: char| c <= ' ' || c == '\x7f')
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn signed(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(trimmed(text)));
    let is_true = is_among(["t", "true", "y", "yes", "1"]);
    (is_true || is_among(["f", "false", "n", "no", "0"])).then_some(is_true)
}

/// Decimals are dropped.
pub(crate) fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| match trimmed(text).split_once('.') {
        Some((_, fraction)) if !is_digits(fraction) => None,
        Some(("" | "+" | "-", _)) => Some(0),
        Some((whole, _)) => whole.parse().ok(),
        None => trimmed(text).parse().ok(),
    })
}

pub(crate) fn float<T: FromStr>(text: &str) -> Option<T> {
    let text = trimmed(text);
    let without_suffix =
        || text.strip_suffix(['d', 'D', 'f', 'F']).filter(|rest| !rest.ends_with(char::is_alphabetic));
    text.parse().ok().or_else(|| without_suffix()?.parse().ok())
}

/// Rounds half away from zero.
pub(crate) fn decimal(text: &str, precision: u8, scale: i8) -> Option<i128> {
    let (is_negative, text) = signed(trimmed(text));
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if !is_digits(whole) || !is_digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let (mut digits, mut value) = (whole.bytes().chain(fraction.bytes()).map(|byte| byte - b'0'), 0i128);
    for _ in 0..kept {
        match digits.next() {
            None if value == 0 => break,
            digit => value = value.checked_mul(10)?.checked_add(digit.unwrap_or(0).into())?,
        }
    }
    let value = fitting(value.checked_add((kept >= 0 && digits.next() >= Some(5)).into())?, precision)?;
    Some(if is_negative { -value } else { value })
}

fn number(text: &str, widths: std::ops::RangeInclusive<usize>) -> Option<i64> {
    text.parse().ok().filter(|_| widths.contains(&text.len()) && is_digits(text))
}

/// The day, and what follows a whole date.
fn day(text: &str) -> Option<(i64, &str)> {
    let text = trimmed(text);
    let (date, rest) = text.split_once([' ', 'T']).map_or((text, None), |(date, rest)| (date, Some(rest)));
    let mut parts = date.splitn(3, '-');
    let (year, month, day) = (number(parts.next()?, 4..=4)?, parts.next(), parts.next());
    let [month_number, day_number] =
        [month, day].map(|part| part.map_or(Some(1), |part| number(part, 1..=2)));
    let days =
        calendar::days_of(year, month_number?, day_number?).filter(|_| day.is_some() || rest.is_none())?;
    Some((days, rest.unwrap_or_default()))
}

/// `yyyy`, `yyyy-M` or `yyyy-M-d`, which a space or a `T` and anything else may follow.
pub(crate) fn date(text: &str) -> Option<i32> {
    day(text).map(|(days, _)| days as i32)
}

/// A date, and then perhaps `H`, `H:m` or `H:m:s.f` with a zone.
pub(crate) fn timestamp(text: &str) -> Option<i64> {
    let (days, rest) = day(text)?;
    if rest.is_empty() {
        return Some(days * MICROS_PER_DAY).filter(|_| !trimmed(text).ends_with('T'));
    }
    let (time, zone) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(rest.len()));
    let (clock, fraction) =
        time.split_once('.').map_or((time, None), |(clock, fraction)| (clock, Some(fraction)));
    let (mut parts, mut seconds) = (clock.splitn(3, ':'), 0);
    for limit in [24, 60, 60] {
        let part = parts.next();
        if part.is_none() && (fraction.is_some() || !zone.is_empty()) {
            return None;
        }
        seconds =
            seconds * 60 + part.map_or(Some(0), |part| number(part, 1..=2)).filter(|&part| part < limit)?;
    }
    let micros = calendar::micros_of(Some(fraction.unwrap_or_default()).filter(|digits| is_digits(digits))?);
    let clock = days * MICROS_PER_DAY + seconds * 1_000_000 + micros;
    if zone.is_empty() {
        Some(clock)
    } else {
        calendar::instant_of(clock, &calendar::zone(zone.trim()).ok()?)
    }
}
