//! Java's `SimpleDateFormat`, not lenient, with the weeks of the United States.

use std::fmt::Write;

use gristmill_expression::time::Culture;
use jiff::ToSpan;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::calendar::{self, MICROS_PER_DAY};
use crate::Result;

const LETTERS: &str = "GyYMLwWDdFEuaHkKhmsSzZX";
/// The names that `z` reads, with their hours.
const ZONES: [(&str, i64); 14] = [
    ("UTC", 0),
    ("GMT", 0),
    ("CEST", 2),
    ("CET", 1),
    ("BST", 1),
    ("JST", 9),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

enum Token {
    Text(char),
    /// A letter, so many times.
    Field(char, usize),
}

pub(crate) struct DateFormat {
    tokens: Vec<Token>,
    locale: &'static Culture,
}

/// What a text has said so far.
#[derive(Default)]
struct Parts {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    /// From Sunday.
    weekday: Option<i64>,
    hour: Option<i64>,
    hour_of_half: i64,
    is_afternoon: Option<bool>,
    minute: i64,
    second: i64,
    micros: i64,
    offset: Option<i64>,
}

fn is_number(letter: char, count: usize) -> bool {
    !("GEazZX".contains(letter) || "ML".contains(letter) && count >= 3)
}

/// Takes the longest of these names from the start of `rest`, and gives its position in its list.
fn name(rest: &mut &str, lists: &[&[&str]]) -> Option<i64> {
    let names = lists.iter().flat_map(|list| list.iter().enumerate());
    let fits = |name: &str| {
        !name.is_empty()
            && rest.get(..name.len()).is_some_and(|start| start.to_lowercase() == name.to_lowercase())
    };
    let (position, name) = names.filter(|(_, name)| fits(name)).max_by_key(|(_, name)| name.len())?;
    *rest = &rest[name.len()..];
    Some(position as i64)
}

/// Takes `width` characters, which must be an offset.
fn offset(rest: &mut &str, width: usize) -> Option<i64> {
    let (own, after) = rest.split_at_checked(width)?;
    *rest = after;
    calendar::offset(own).map(i64::from)
}

impl DateFormat {
    pub fn new(pattern: &str, locale: Option<&str>) -> Result<Self> {
        let (mut tokens, mut characters, mut is_quoted) = (Vec::new(), pattern.chars().peekable(), false);
        while let Some(next) = characters.next() {
            match next {
                '\'' if characters.next_if_eq(&'\'').is_some() => tokens.push(Token::Text('\'')),
                '\'' => is_quoted = !is_quoted,
                _ if is_quoted || !next.is_ascii_alphabetic() => tokens.push(Token::Text(next)),
                _ if LETTERS.contains(next) => {
                    tokens.push(Token::Field(
                        next,
                        1 + std::iter::from_fn(|| characters.next_if_eq(&next)).count(),
                    ));
                }
                _ => {
                    return Err(format!(
                        "The date format '{pattern}' has the letter {next}, which Java does not know. Put text between single quotes, as in yyyy-MM-dd'T'HH:mm:ss."
                    ));
                }
            }
        }
        if is_quoted {
            return Err(format!("The date format '{pattern}' has a quote that is not closed."));
        }
        Ok(Self { tokens, locale: super::locale(locale)? })
    }

    /// In UTC.
    pub fn write(&self, instant: i64, out: &mut String) -> Option<()> {
        let (date, time) =
            (calendar::date_of(instant.div_euclid(MICROS_PER_DAY))?, instant.rem_euclid(MICROS_PER_DAY));
        let (hour, weekday) = (time / 3_600_000_000, i64::from(date.weekday().to_sunday_zero_offset()));
        // A week belongs to the year of its Saturday.
        let saturday = || date.checked_add((6 - weekday).days()).ok();
        let (day, month, names) =
            (i64::from(date.day()), date.month() as usize - 1, self.locale.names_of_dates());
        for token in &self.tokens {
            let (letter, count) = match *token {
                Token::Field(letter, count) => (letter, count),
                Token::Text(text) => {
                    out.push(text);
                    continue;
                }
            };
            if !is_number(letter, count) {
                out.push_str(match (letter, count) {
                    ('G', _) => "AD",
                    ('E', 4..) => names.days[weekday as usize],
                    ('E', _) => names.short_days[weekday as usize],
                    ('a', _) => names.day_halves[hour as usize / 12],
                    ('z', 4..) => "Coordinated Universal Time",
                    ('z', _) => "UTC",
                    ('Z', _) => "+0000",
                    ('X', _) => "Z",
                    (_, 3) => names.short_months[month],
                    _ => names.months[month],
                });
                continue;
            }
            let year = |date: Date| i64::from(if count == 2 { date.year() % 100 } else { date.year() });
            let number = match letter {
                'y' => year(date),
                'Y' => year(saturday()?),
                'M' | 'L' => month as i64 + 1,
                'w' => (i64::from(saturday()?.day_of_year()) + 6) / 7,
                'W' => (day - weekday + 12) / 7,
                'D' => date.day_of_year().into(),
                'd' => day,
                'F' => (day + 6) / 7,
                'u' => (weekday + 6) % 7 + 1,
                'H' => hour,
                'k' => (hour + 23) % 24 + 1,
                'K' => hour % 12,
                'h' => (hour + 11) % 12 + 1,
                'm' => time / 60_000_000 % 60,
                's' => time / 1_000_000 % 60,
                _ => time / 1000 % 1000,
            };
            _ = write!(out, "{number:0count$}");
        }
        Some(())
    }

    /// As in Java, text after the last field is ignored. `zone` applies where the text has none.
    pub fn parse(&self, text: &str, zone: &TimeZone) -> Option<i64> {
        let (mut rest, mut parts) = (text, Parts::default());
        for (index, token) in self.tokens.iter().enumerate() {
            match *token {
                Token::Text(text) => rest = rest.strip_prefix(text)?,
                Token::Field(letter, count) if is_number(letter, count) => {
                    let abuts = matches!(self.tokens.get(index + 1), Some(Token::Field(..)));
                    let spaces = rest.len() - rest.trim_start_matches([' ', '\t']).len();
                    let most = if abuts { count.checked_sub(spaces)? } else { usize::MAX };
                    let length = rest[spaces..].bytes().take(most).take_while(u8::is_ascii_digit).count();
                    parts.set(letter, count, &rest[spaces..spaces + length])?;
                    rest = &rest[spaces + length..];
                }
                Token::Field(letter, count) => self.read_word(letter, count, &mut rest, &mut parts)?,
            }
        }
        let clock = parts.clock()?;
        parts
            .offset
            .map_or_else(|| calendar::instant_of(clock, zone), |seconds| Some(clock - seconds * 1_000_000))
    }

    fn read_word(&self, letter: char, count: usize, rest: &mut &str, parts: &mut Parts) -> Option<()> {
        let names = self.locale.names_of_dates();
        match letter {
            'G' => _ = name(rest, &[&["AD"]])?,
            'E' => parts.weekday = Some(name(rest, &[names.days, names.short_days])?),
            'a' => parts.is_afternoon = Some(name(rest, &[names.day_halves])? == 1),
            'X' if name(rest, &[&["Z"]]).is_some() => parts.offset = Some(0),
            'X' => parts.offset = Some(offset(rest, [3, 5, 6][count.min(3) - 1])?),
            'z' | 'Z' if rest.starts_with(['+', '-']) => parts.offset = Some(offset(rest, 5)?),
            'z' | 'Z' => {
                let hours = ZONES[name(rest, &[&ZONES.map(|(name, _)| name)])? as usize].1;
                parts.offset =
                    Some(if rest.starts_with(['+', '-']) { offset(rest, 6)? } else { hours * 3600 });
            }
            _ => parts.month = Some(name(rest, &[names.months, names.short_months])? + 1),
        }
        Some(())
    }
}

impl Parts {
    fn set(&mut self, letter: char, count: usize, digits: &str) -> Option<()> {
        let number: i64 = digits.parse().ok()?;
        let within = |least, most| (least..=most).contains(&number).then_some(number);
        match letter {
            // Within the 80 years before now and the 20 after.
            'y' | 'Y' if count <= 2 && digits.len() == 2 => {
                let first = i64::from(jiff::Timestamp::now().to_zoned(TimeZone::UTC).year()) - 80;
                self.year = Some(first + (number - first).rem_euclid(100));
            }
            // For Y, Java would drop the month and the day.
            'y' | 'Y' => self.year = Some(within(1, 9999)?),
            'M' | 'L' => self.month = Some(number),
            'd' => self.day = Some(number),
            'D' => self.day_of_year = Some(within(1, 366)?),
            'u' => self.weekday = Some(within(1, 7)? % 7),
            'H' => self.hour = Some(within(0, 23)?),
            'k' => self.hour = Some(within(1, 24)? % 24),
            'K' => self.hour_of_half = within(0, 11)?,
            'h' => self.hour_of_half = within(1, 12)? % 12,
            'm' => self.minute = within(0, 59)?,
            's' => self.second = within(0, 59)?,
            // Java would take them for too many milliseconds, and give null.
            'S' if digits.len() > 3 => self.micros = calendar::micros_of(digits),
            'S' => self.micros = number * 1000,
            _ => {}
        }
        Some(())
    }

    fn clock(&self) -> Option<i64> {
        let year = self.year.unwrap_or(1970);
        let days = match (self.day, self.day_of_year) {
            (None, Some(day)) => calendar::days_of(year, 1, 1)? + day - 1,
            (day, _) => calendar::days_of(year, self.month.unwrap_or(1), day.unwrap_or(1))?,
        };
        let (date, hour) = (
            calendar::date_of(days)?,
            self.hour.unwrap_or(self.hour_of_half + 12 * i64::from(self.is_afternoon == Some(true))),
        );
        let agrees = |given: Option<i64>, own: i64| given.is_none_or(|given| given == own);
        let is_consistent = i64::from(date.year()) == year
            && agrees(self.day_of_year, date.day_of_year().into())
            && agrees(
                self.weekday.filter(|_| self.day.is_some()),
                date.weekday().to_sunday_zero_offset().into(),
            )
            && agrees(self.is_afternoon.map(i64::from), hour / 12);
        is_consistent.then(|| {
            days * MICROS_PER_DAY + ((hour * 60 + self.minute) * 60 + self.second) * 1_000_000 + self.micros
        })
    }
}
