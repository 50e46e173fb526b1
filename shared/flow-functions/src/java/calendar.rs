//! Days and microseconds since 1970, and time zones by Java's names.

use std::fmt::Write;

use gristmill_expression::time::Zone;
use jiff::civil::Date;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::Result;

pub(crate) const MICROS_PER_DAY: i64 = 86_400_000_000;
const EPOCH: Date = jiff::civil::date(1970, 1, 1);

/// Those of Java's `ZoneId.SHORT_IDS`.
const SHORT_IDS: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires ART=Africa/Cairo \
    AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare CNT=America/St_Johns CST=America/Chicago \
    CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris IET=America/Indiana/Indianapolis IST=Asia/Kolkata \
    JST=Asia/Tokyo MIT=Pacific/Apia NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix \
    PRT=America/Puerto_Rico PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh EST=-05:00 MST=-07:00 HST=-10:00";

/// `None` outside the years -9999 to 9999.
pub(crate) fn date_of(days: i64) -> Option<Date> {
    EPOCH.checked_add(SignedDuration::from_secs(days.checked_mul(86_400)?)).ok()
}

pub(crate) fn days(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() / 86_400
}

pub(crate) fn days_of(year: i64, month: i64, day: i64) -> Option<i64> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok().map(days)
}

/// Of the digits after a point.
pub(crate) fn micros_of(fraction: &str) -> i64 {
    fraction
        .bytes()
        .chain(std::iter::repeat(b'0'))
        .take(6)
        .fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

pub(crate) fn write_date(days: i64, out: &mut String) {
    _ = match date_of(days) {
        Some(date) => write!(out, "{date}"),
        None => write!(out, "1970-01-01 and {days} days"),
    };
}

/// Its fraction has no zeros at its end.
pub(crate) fn write_timestamp(micros: i64, out: &mut String) {
    write_date(micros.div_euclid(MICROS_PER_DAY), out);
    let time = micros.rem_euclid(MICROS_PER_DAY);
    let seconds = time / 1_000_000;
    _ = write!(
        out,
        " {:02}:{:02}:{:02}.{:06}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60,
        time % 1_000_000
    );
    out.truncate(out.trim_end_matches('0').trim_end_matches('.').len());
}

/// `+5`, `+05:30` or `-0800`, in seconds.
pub(crate) fn offset(text: &str) -> Option<i32> {
    let digits =
        text.strip_prefix(['+', '-']).filter(|rest| rest.bytes().all(|b| b.is_ascii_digit() || b == b':'))?;
    let (hours, minutes) =
        digits.split_once(':').unwrap_or(if digits.len() == 4 { digits.split_at(2) } else { (digits, "0") });
    let (hours, minutes) = (
        hours.parse::<i32>().ok().filter(|&own| own < 24)?,
        minutes.parse::<i32>().ok().filter(|&own| own < 60)?,
    );
    Some((hours * 3600 + minutes * 60) * if text.starts_with('-') { -1 } else { 1 })
}

pub(crate) fn zone(name: &str) -> Result<TimeZone> {
    let long = SHORT_IDS
        .split_whitespace()
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        .unwrap_or(name);
    let fixed =
        match ["GMT", "UTC", "UT", "Z"].iter().find_map(|prefix| long.strip_prefix(prefix)).unwrap_or(long) {
            "" if !name.is_empty() => Some(0),
            rest => offset(rest),
        };
    let fixed = fixed.and_then(|seconds| Offset::from_seconds(seconds).ok()).map(TimeZone::fixed);
    fixed.or_else(|| Zone::named(long).map(Zone::into_rules)).ok_or_else(|| {
        format!("'{name}' is no time zone. Write one such as 'UTC', 'GMT+1' or 'Europe/Paris'.")
    })
}

/// What the zone's clocks show at an instant.
pub(crate) fn clock_at(instant: i64, zone: &TimeZone) -> Option<i64> {
    // The last hours of 9999, which stand for "no end" in many tables, are past the library's last instant.
    let known = Timestamp::from_microsecond(instant).unwrap_or(if instant > 0 {
        Timestamp::MAX
    } else {
        Timestamp::MIN
    });
    instant.checked_add(i64::from(zone.to_offset(known).seconds()) * 1_000_000)
}

/// A time that the clocks skip or repeat has the earlier offset.
pub(crate) fn instant_of(clock: i64, zone: &TimeZone) -> Option<i64> {
    use jiff::tz::AmbiguousOffset::{Fold, Gap, Unambiguous};
    let civil = EPOCH.at(0, 0, 0, 0).checked_add(SignedDuration::from_micros(clock)).ok()?;
    let (Unambiguous { offset } | Gap { before: offset, .. } | Fold { before: offset, .. }) =
        zone.to_ambiguous_timestamp(civil).offset();
    Some(clock - i64::from(offset.seconds()) * 1_000_000)
}
