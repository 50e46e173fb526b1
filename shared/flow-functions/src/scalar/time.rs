//! Dates and timestamps. A timestamp is in UTC, unless a function is given a zone.

use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::{
    Date32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType as Micros,
};
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::function::Takes::{self, Flag, Text, Time, Whole};
use crate::function::{Arguments, Function};
use crate::java::calendar::{self, MICROS_PER_DAY, date_of};
use crate::kernel::kernel;
use crate::types::TIMESTAMP;
use crate::{Result, Typed, call};

const IN_A_ZONE: &[Takes] = &[Takes::Timestamp, Text];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("year", &[Takes::Date], |given| of_date(given, |date| date.year().into())),
    Function::new("month", &[Takes::Date], |given| of_date(given, |date| date.month().into())),
    Function::new("dayOfMonth", &[Takes::Date], |given| of_date(given, |date| date.day().into())),
    Function::new("dayOfYear", &[Takes::Date], |given| of_date(given, |date| date.day_of_year().into())),
    Function::new("dayOfWeek", &[Takes::Date], |given| {
        of_date(given, |date| date.weekday().to_sunday_one_offset().into())
    }),
    Function::new("weekOfYear", &[Takes::Date], |given| {
        of_date(given, |date| date.iso_week_date().week().into())
    }),
    Function::new("hour", IN_A_ZONE, |given| of_clock(given, 3_600_000_000, 24)).optional(1),
    Function::new("minute", IN_A_ZONE, |given| of_clock(given, 60_000_000, 60)).optional(1),
    Function::new("second", IN_A_ZONE, |given| of_clock(given, 1_000_000, 60)).optional(1),
    Function::new("millisecond", IN_A_ZONE, |given| of_clock(given, 1000, 1000)).optional(1),
    Function::new("weeks", &[Whole], |given| duration(given, 604_800_000)),
    Function::new("days", &[Whole], |given| duration(given, 86_400_000)),
    Function::new("hours", &[Whole], |given| duration(given, 3_600_000)),
    Function::new("minutes", &[Whole], |given| duration(given, 60_000)),
    Function::new("seconds", &[Whole], |given| duration(given, 1000)),
    Function::new("milliseconds", &[Whole], |given| duration(given, 1)),
    Function::new("fromUTC", IN_A_ZONE, |given| in_zone(given, calendar::clock_at)).optional(1),
    Function::new("toUTC", IN_A_ZONE, |given| in_zone(given, calendar::instant_of)).optional(1),
    Function::new("addDays", &[Time, Whole], |given| shift(given, days_later)),
    Function::new("subDays", &[Time, Whole], |given| {
        shift(given, |time, days| days_later(time, days.checked_neg()?))
    }),
    Function::new("addMonths", &[Time, Whole, Text], |mut given| match given.values.split_off(2).pop() {
        Some(zone) if given.kind(0) == TIMESTAMP => {
            let [time, months] = given.take()?;
            call("toUTC", [call("addMonths", [call("fromUTC", [time, zone.clone()])?, months])?, zone])
        }
        _ => shift(given, months_later),
    })
    .optional(1),
    Function::new("subMonths", &[Time, Whole], |given| {
        shift(given, |time, months| months_later(time, months.checked_neg()?))
    }),
    Function::new("lastDayOfMonth", &[Takes::Date], |given| {
        given.kernel(Date32, |call| {
            let days = call.values::<Date32Type>(0);
            call.make_values::<Date32Type>(|row| {
                Some(calendar::days(date_of(days(row)?.into())?.last_of_month()) as i32)
            })
        })
    }),
    Function::new("monthsBetween", &[Takes::Timestamp, Takes::Timestamp, Flag, Text], |given| {
        let [from, to, rounds, zone] = given.or(2, true).or(3, "UTC").take()?;
        let [from, to] = [from, to].map(|time| call("fromUTC", [time, zone.clone()]));
        kernel("monthsBetween", vec![from?, to?, rounds], Float64, |call| {
            let ([from, to], rounds) = ([0, 1].map(|index| call.values::<Micros>(index)), call.flags(2));
            call.make_values::<Float64Type>(|row| {
                let months = months_between(from(row)?, to(row)?)?;
                Some(if rounds(row)? { (months * 1e8 + 0.5).floor() / 1e8 } else { months })
            })
        })
    })
    .optional(2),
];

fn of_date(given: Arguments, part: fn(Date) -> i32) -> Result<Typed> {
    given.kernel(Int32, move |call| {
        let days = call.values::<Date32Type>(0);
        call.make_values::<Int32Type>(|row| date_of(days(row)?.into()).map(part))
    })
}

fn of_clock(given: Arguments, unit: i64, count: i64) -> Result<Typed> {
    kernel(given.name, vec![call("fromUTC", given.values)?], Int32, move |call| {
        let times = call.values::<Micros>(0);
        call.make_values::<Int32Type>(|row| Some(times(row)?.div_euclid(unit).rem_euclid(count) as i32))
    })
}

fn duration(given: Arguments, milliseconds: i64) -> Result<Typed> {
    call("multiply", given.or(1, milliseconds).values)
}

fn in_zone(given: Arguments, convert: fn(i64, &TimeZone) -> Option<i64>) -> Result<Typed> {
    if let [time] = &given.values[..] {
        return Ok(time.clone());
    }
    given.checking(1, calendar::zone)?.kernel(TIMESTAMP, move |call| {
        let (times, zones) = (call.values::<Micros>(0), call.compiled(1, calendar::zone)?);
        call.make_values::<Micros>(|row| convert(times(row)?, zones.at(row)?))
    })
}

/// A date stays a date.
fn shift(given: Arguments, by: fn(i64, i64) -> Option<i64>) -> Result<Typed> {
    let kind = given.kind(0);
    let shifted = given.converting(0, &TIMESTAMP)?.kernel(TIMESTAMP, move |call| {
        let (times, counts) = (call.values::<Micros>(0), call.wholes(1));
        call.make_values::<Micros>(|row| by(times(row)?, counts(row)?))
    });
    shifted?.to(&kind)
}

fn days_later(time: i64, days: i64) -> Option<i64> {
    time.checked_add(days.checked_mul(MICROS_PER_DAY)?)
}

/// As Microsoft's article has it, a month's last day stays the last.
fn months_later(time: i64, months: i64) -> Option<i64> {
    let date = date_of(time.div_euclid(MICROS_PER_DAY))?;
    let moved = date.checked_add(0.months().try_months(months).ok()?).ok()?;
    let moved = if date == date.last_of_month() { moved.last_of_month() } else { moved };
    Some(calendar::days(moved) * MICROS_PER_DAY + time.rem_euclid(MICROS_PER_DAY))
}

/// Whole where both are on the same day of their months, or on the last. Else a month has 31 days.
fn months_between(from: i64, to: i64) -> Option<f64> {
    let (one, other) = (date_of(from.div_euclid(MICROS_PER_DAY))?, date_of(to.div_euclid(MICROS_PER_DAY))?);
    let months =
        f64::from(i32::from(one.year() - other.year()) * 12 + i32::from(one.month() - other.month()));
    let seconds =
        |date: Date, time: i64| i64::from(date.day()) * 86_400 + time.rem_euclid(MICROS_PER_DAY) / 1_000_000;
    let is_whole = one.day() == other.day() || [one, other].iter().all(|date| *date == date.last_of_month());
    Some(if is_whole {
        months
    } else {
        months + (seconds(one, from) - seconds(other, to)) as f64 / (31.0 * 86_400.0)
    })
}

/// `+` adds days to a date, and milliseconds to a timestamp.
pub(super) fn later(time: Typed, count: Typed) -> Result<Typed> {
    if time.kind == Date32 {
        return call("addDays", [time, count]);
    }
    let given = Arguments { name: "addMilliseconds", values: vec![time, Whole.convert(count)?] };
    shift(given, |time, milliseconds| time.checked_add(milliseconds.checked_mul(1000)?))
}

/// `-` gives days between dates, and else milliseconds.
pub(super) fn between(end: Typed, start: Typed) -> Result<Typed> {
    let (unit, kind) =
        if end.kind == Date32 && start.kind == Date32 { (MICROS_PER_DAY, Int32) } else { (1000, Int64) };
    let count = kernel(
        &format!("between {unit}"),
        vec![end.to(&TIMESTAMP)?, start.to(&TIMESTAMP)?],
        Int64,
        move |call| {
            let [ends, starts] = [0, 1].map(|index| call.values::<Micros>(index));
            call.make_values::<Int64Type>(|row| Some(ends(row)?.checked_sub(starts(row)?)? / unit))
        },
    );
    count?.to(&kind)
}
