//! The names, patterns and separators of each culture, read from `cultures.txt`.

use std::fmt;
use std::sync::LazyLock;

use super::pattern::{Token, compile};

static CULTURES: LazyLock<Vec<Culture>> = LazyLock::new(|| rows().filter_map(Culture::from_row).collect());

fn rows() -> impl Iterator<Item = &'static str> {
    let lines = include_str!("cultures.txt").lines();
    lines.filter(|line| !line.starts_with('#'))
}

/// The order of the numbers in a culture's short date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    MonthDayYear,
    DayMonthYear,
    YearMonthDay,
}

pub struct Culture {
    name: &'static str,
    decimal_separator: char,
    group_separator: char,
    date_order: DateOrder,
    pub(super) date_separator: &'static str,
    pub(super) time_separator: char,
    /// AM, then PM.
    pub(super) day_halves: [&'static str; 2],
    pub(super) months: [&'static str; 12],
    /// The form a month takes beside a day, in the languages that inflect it.
    pub(super) genitive_months: [&'static str; 12],
    pub(super) short_months: [&'static str; 12],
    /// From Sunday.
    pub(super) days: [&'static str; 7],
    pub(super) short_days: [&'static str; 7],
    /// Words such as "de" that a long date holds between its parts.
    pub(super) date_words: Vec<&'static str>,
    /// Each format with the letters that name it.
    pub(super) standard_formats: Vec<(&'static str, Vec<Token>)>,
}

/// A culture's words in dates. Days start with Sunday.
pub struct DateNames<'a> {
    pub months: &'a [&'static str],
    pub short_months: &'a [&'static str],
    pub days: &'a [&'static str],
    pub short_days: &'a [&'static str],
    pub day_halves: &'a [&'static str],
}

impl Culture {
    pub fn names_of_dates(&self) -> DateNames<'_> {
        let Self { months, short_months, days, short_days, day_halves, .. } = self;
        DateNames { months, short_months, days, short_days, day_halves }
    }

    /// Finds `de-DE`, `de_de` or just `de`.
    pub fn named(name: &str) -> Option<&'static Culture> {
        let name = name.trim().replace('_', "-");
        CULTURES.iter().find(|culture| {
            let language = culture.name.split('-').next().unwrap_or_default();
            culture.name.eq_ignore_ascii_case(&name) || language.eq_ignore_ascii_case(&name)
        })
    }

    /// Data Factory's default.
    pub fn en_us() -> &'static Culture {
        &CULTURES[0]
    }

    pub fn names() -> impl Iterator<Item = &'static str> {
        CULTURES.iter().map(|culture| culture.name)
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn decimal_separator(&self) -> char {
        self.decimal_separator
    }

    /// A no-break space (U+00A0) in the cultures that group with a space. Their data often has
    /// U+0020 or U+202F instead.
    pub fn group_separator(&self) -> char {
        self.group_separator
    }

    pub fn date_order(&self) -> DateOrder {
        self.date_order
    }

    fn from_row(row: &'static str) -> Option<Culture> {
        let [
            name,
            decimal,
            group,
            date,
            long_date,
            time,
            long_time,
            month_day,
            year_month,
            day_halves,
            months,
            genitive,
            short_months,
            days,
            short_days,
        ] = split(row, '|')?;
        let formats = [
            ("d", date.to_owned()),
            ("D", long_date.to_owned()),
            ("t", time.to_owned()),
            ("T", long_time.to_owned()),
            ("f", format!("{long_date} {time}")),
            ("FU", format!("{long_date} {long_time}")),
            ("g", format!("{date} {time}")),
            ("G", format!("{date} {long_time}")),
            ("mM", month_day.to_owned()),
            ("yY", year_month.to_owned()),
        ];
        Some(Culture {
            name,
            decimal_separator: decimal.parse().ok()?,
            group_separator: group.parse().ok()?,
            date_order: match date.chars().next()? {
                'M' => DateOrder::MonthDayYear,
                'd' => DateOrder::DayMonthYear,
                _ => DateOrder::YearMonthDay,
            },
            date_separator: date.split(['d', 'M', 'y']).find(|part| !part.is_empty())?,
            time_separator: time.chars().find(char::is_ascii_punctuation)?,
            day_halves: split(day_halves, ',')?,
            months: split(months, ',')?,
            genitive_months: split(genitive, ',').or_else(|| split(months, ','))?,
            short_months: split(short_months, ',')?,
            days: split(days, ',')?,
            short_days: split(short_days, ',')?,
            date_words: long_date.split('\'').skip(1).step_by(2).map(str::trim).collect(),
            standard_formats: formats
                .into_iter()
                .map(|(letters, custom)| Some((letters, compile(&custom).ok()?)))
                .collect::<Option<_>>()?,
        })
    }
}

fn split<const N: usize>(text: &str, separator: char) -> Option<[&str; N]> {
    text.split(separator).collect::<Vec<_>>().try_into().ok()
}

impl fmt::Debug for Culture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl PartialEq for Culture {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_loads() {
        assert_eq!(Culture::names().count(), rows().count());
        assert_eq!(Culture::en_us().name(), "en-US");
    }

    #[test]
    fn names_match_in_any_case_or_by_language() {
        for name in ["DE-de", "de_DE", "de"] {
            let german = Culture::named(name).unwrap();
            assert_eq!(german.name(), "de-DE");
            assert_eq!((german.decimal_separator(), german.group_separator()), (',', '.'));
        }
        assert_eq!(Culture::named("de-XX"), None);
    }
}
