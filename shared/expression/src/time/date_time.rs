//! A point on the calendar, in .NET's 100 ns ticks.

use std::fmt;
use std::time::SystemTime;

use jiff::{SignedDuration, civil};

use super::{
    Culture, MAX_TICKS, Pattern, TICKS_PER_DAY, TICKS_PER_MINUTE, TICKS_PER_SECOND, TimeError,
    UNIX_EPOCH_TICKS, exact, format, lenient,
};

const FIRST_DAY: civil::DateTime = civil::datetime(1, 1, 1, 0, 0, 0, 0);
const MAX_OFFSET_MINUTES: u16 = 14 * 60;

/// Which clock a [`DateTime`] was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Unspecified,
    Utc,
    /// Minutes east of UTC, at most 14 hours either way.
    Offset(i16),
}

impl Kind {
    pub fn offset_minutes(self) -> i16 {
        match self {
            Kind::Offset(minutes) => minutes,
            Kind::Unspecified | Kind::Utc => 0,
        }
    }
}

/// A clock reading in the years 1 to 9999. `==` compares the reading and the kind; compare
/// [`DateTime::utc_ticks`] for the instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DateTime {
    ticks: i64,
    kind: Kind,
}

/// A parsed time, with what a caller may want to warn about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed {
    pub value: DateTime,
    /// Swapping day and month gives another valid date, so only the culture decided.
    pub ambiguous_order: bool,
    /// The fraction had a digit other than zero past the seventh.
    pub dropped_digits: bool,
}

impl DateTime {
    /// `ticks` is the clock reading in `kind`. `None` if it, or the same instant in UTC, is
    /// outside the years 1 to 9999.
    pub fn new(ticks: i64, kind: Kind) -> Option<Self> {
        let time = DateTime { ticks, kind };
        let valid = (0..=MAX_TICKS).contains(&ticks)
            && kind.offset_minutes().unsigned_abs() <= MAX_OFFSET_MINUTES
            && (0..=MAX_TICKS).contains(&time.utc_ticks());
        valid.then_some(time)
    }

    pub fn now() -> Self {
        Self::at(SystemTime::now())
    }

    /// In UTC, and in whole microseconds so that it fits a store that has no finer times. A time before
    /// 1970 counts as its start.
    pub fn at(time: SystemTime) -> Self {
        let elapsed = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let ticks = i64::try_from(elapsed.as_micros() * 10).unwrap_or(i64::MAX);
        DateTime { ticks: ticks.saturating_add(UNIX_EPOCH_TICKS).min(MAX_TICKS), kind: Kind::Utc }
    }

    pub fn ticks(&self) -> i64 {
        self.ticks
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The same instant on the UTC clock. An unspecified time counts as UTC.
    pub fn utc_ticks(&self) -> i64 {
        self.ticks - i64::from(self.kind.offset_minutes()) * TICKS_PER_MINUTE
    }

    pub fn to_utc(&self) -> Self {
        DateTime { ticks: self.utc_ticks(), kind: Kind::Utc }
    }

    /// The clock reading as calendar fields.
    pub fn civil(&self) -> civil::DateTime {
        let since_midnight = SignedDuration::from_nanos(self.ticks % TICKS_PER_DAY * 100);
        self.date().to_datetime(civil::Time::midnight().wrapping_add(since_midnight))
    }

    #[inline]
    pub fn date(&self) -> civil::Date {
        // From 1970, since jiff adds no more than about 8,030 years at once.
        let days = (self.ticks - UNIX_EPOCH_TICKS).div_euclid(TICKS_PER_DAY);
        civil::date(1970, 1, 1).saturating_add(SignedDuration::from_hours(days * 24))
    }

    #[inline]
    pub fn from_civil(civil: civil::DateTime, kind: Kind) -> Option<Self> {
        let since = civil.duration_since(FIRST_DAY);
        let ticks = since.as_secs() * TICKS_PER_SECOND + i64::from(since.subsec_nanos() / 100);
        DateTime::new(ticks, kind)
    }

    /// Reads ISO 8601 and the other forms that .NET's `DateTime.Parse` knows.
    pub fn parse(text: &str, culture: &Culture) -> Result<Self, TimeError> {
        lenient::parse(text, culture).map(|parsed| parsed.value)
    }

    /// [`DateTime::parse`] for `yyyy-MM-dd HH:mm:ss.fffffff` alone, with a space or a `T`, and with
    /// a fraction or none.
    #[inline]
    pub fn parse_sortable(text: &str) -> Option<Self> {
        let (text, fraction) = text.as_bytes().split_first_chunk::<19>()?;
        let number = |digits: &[u8]| {
            digits
                .iter()
                .try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i32::from(digit - b'0')))
        };
        let nanos = match fraction {
            [] => 0,
            [b'.', digits @ ..] if (1..=7).contains(&digits.len()) => {
                number(digits)? * 10i32.pow(9 - digits.len() as u32)
            }
            _ => return None,
        };
        if !matches!([text[4], text[7], text[10], text[13], text[16]], [b'-', b'-', b' ' | b'T', b':', b':'])
        {
            return None;
        }
        let pair = |at: usize| number(&text[at..at + 2]).map(|value| value as i8);
        let year = number(&text[..4]).filter(|&year| year > 0)? as i16;
        let date = civil::Date::new(year, pair(5)?, pair(8)?).ok()?;
        let [hour, minute, second] = [pair(11)?, pair(14)?, pair(17)?].map(i64::from);
        let seconds = ((days_since_year_1(date) * 24 + hour) * 60 + minute) * 60 + second;
        let ticks = seconds * TICKS_PER_SECOND + i64::from(nanos / 100);
        (hour < 24 && minute < 60 && second < 60).then_some(DateTime { ticks, kind: Kind::Unspecified })
    }

    /// [`DateTime::parse`], also telling what was guessed or lost.
    pub fn parse_detailed(text: &str, culture: &Culture) -> Result<Parsed, TimeError> {
        lenient::parse(text, culture)
    }

    /// Reads exactly `pattern`. As in .NET, a pattern without a year means this year, and one
    /// without any date means today.
    pub fn parse_exact(text: &str, pattern: &Pattern, culture: &Culture) -> Result<Self, TimeError> {
        let (tokens, culture) = pattern.resolve(culture);
        let time = exact::parse(text, tokens, culture)?;
        Ok(if pattern.is_utc() { time.to_utc() } else { time })
    }

    /// Appends to `out`.
    pub fn format(&self, pattern: &Pattern, culture: &Culture, out: &mut String) {
        let time = if pattern.is_utc() { self.to_utc() } else { *self };
        let (tokens, culture) = pattern.resolve(culture);
        format::write(time, tokens, culture, out);
    }
}

/// Counted in years that start in March, so that a leap day is a year's last.
#[inline]
fn days_since_year_1(date: civil::Date) -> i64 {
    let (year, month) = (date.year() as u32, date.month() as u32);
    let (year, month) = if month <= 2 { (year - 1, month + 9) } else { (year, month - 3) };
    let days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5;
    i64::from(days) + i64::from(date.day()) - 307
}

/// The round-trip ("o") format.
impl fmt::Display for DateTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::with_capacity(33);
        self.format(&Pattern::ROUND_TRIP, Culture::en_us(), &mut text);
        f.pad(&text)
    }
}

/// Numbers read from a text, not yet known to be a real time.
#[derive(Clone, Copy, Default)]
pub(super) struct Fields {
    pub year: u32,
    pub month: u32,
    pub day: u32,
    pub hour: u32,
    pub minute: u32,
    pub second: u32,
    pub fraction: u32,
    pub kind: Option<Kind>,
    pub afternoon: Option<bool>,
    /// Days since Sunday.
    pub weekday: Option<usize>,
}

impl Fields {
    pub fn resolve(self) -> Result<DateTime, TimeError> {
        use TimeError::{Invalid, OutOfRange};
        if !(1..=9999).contains(&self.year) {
            return Err(OutOfRange);
        }
        if !(1..=12).contains(&self.month) {
            return Err(Invalid(
                "the month is not between 1 and 12, so day and month may be in the other order",
            ));
        }
        let date = civil::Date::new(self.year as i16, self.month as i8, self.day.min(99) as i8)
            .map_err(|_| Invalid("that month has no such day"))?;
        let hour = match (self.afternoon, self.hour) {
            (Some(false), 12) => 0,
            (Some(false), 13..) => return Err(Invalid("an hour past 12 cannot be AM")),
            (Some(true), hour @ ..12) => hour + 12,
            (_, hour) => hour,
        };
        if hour > 23 || self.minute > 59 || self.second > 59 {
            return Err(Invalid("the time of day is past 23:59:59"));
        }
        if self.weekday.is_some_and(|day| day != date.weekday().to_sunday_zero_offset() as usize) {
            return Err(Invalid("the date does not fall on the weekday it names"));
        }
        let seconds = date.duration_since(FIRST_DAY.date()).as_secs()
            + i64::from(hour * 3600 + self.minute * 60 + self.second);
        let ticks = seconds * TICKS_PER_SECOND + i64::from(self.fraction);
        DateTime::new(ticks, self.kind.unwrap_or(Kind::Unspecified)).ok_or(OutOfRange)
    }
}

/// Windows reads two-digit years as 1950 to 2049.
pub(super) fn full_year(two_digits: u32) -> u32 {
    two_digits + if two_digits < 50 { 2000 } else { 1900 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_constants_name_their_dates() {
        let text = |ticks| DateTime::new(ticks, Kind::Utc).unwrap().to_string();
        assert_eq!(text(0), "0001-01-01T00:00:00.0000000Z");
        assert_eq!(text(UNIX_EPOCH_TICKS), "1970-01-01T00:00:00.0000000Z");
        assert_eq!(text(MAX_TICKS), "9999-12-31T23:59:59.9999999Z");
    }

    #[test]
    fn days_are_counted_as_the_calendar_does() {
        for date in FIRST_DAY.date().series(jiff::Span::new().days(97)) {
            assert_eq!(days_since_year_1(date) * 86_400, date.duration_since(FIRST_DAY.date()).as_secs());
        }
    }

    #[test]
    fn both_the_reading_and_the_instant_must_be_in_range() {
        assert_eq!(DateTime::new(-1, Kind::Utc), None);
        assert_eq!(DateTime::new(i64::MIN, Kind::Offset(60)), None);
        assert_eq!(DateTime::new(MAX_TICKS + 1, Kind::Utc), None);
        assert_eq!(DateTime::new(0, Kind::Offset(60)), None);
        assert_eq!(DateTime::new(UNIX_EPOCH_TICKS, Kind::Offset(841)), None);
        let west = DateTime::new(0, Kind::Offset(-90)).unwrap();
        assert_eq!(west.utc_ticks(), 90 * TICKS_PER_MINUTE);
        assert_eq!(west.to_string(), "0001-01-01T00:00:00.0000000-01:30");
    }
}
