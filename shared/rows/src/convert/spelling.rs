//! What a column's own texts show of how its dates and numbers are spelt, where no culture is set.

use std::sync::LazyLock;

use gristmill_expression::time::{Culture, DateOrder, DateTime};

use super::number::{parse_decimal, ungroup};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Spelling {
    pub date_order: Option<DateOrder>,
    /// Whether `.` is the decimal mark, so that `1,234` is a whole number.
    pub has_decimal_point: bool,
}

/// What one text says about its column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clue<T> {
    /// It can be read in two ways.
    Ambiguous,
    Shows(T),
}

pub(super) fn culture_of(order: DateOrder) -> &'static Culture {
    static DAY_FIRST: LazyLock<Option<&'static Culture>> = LazyLock::new(|| Culture::named("en-GB"));
    DAY_FIRST.filter(|_| order == DateOrder::DayMonthYear).unwrap_or_else(Culture::en_us)
}

/// `None` for a text whose reading does not depend on the order of day and month.
#[inline]
pub(crate) fn date_clue(text: &str) -> Option<Clue<DateOrder>> {
    let (first, rest) = day_or_month(text.as_bytes().trim_ascii_start())?;
    let (second, rest) = day_or_month(rest)?;
    let year = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    // Such as the address 10.20.30.40.
    let goes_on = matches!(rest[year..], [b'.' | b'-' | b'/', b'0'..=b'9', ..]);
    let order = match (first, second, year) {
        _ if first == second || goes_on => return None,
        (..=12, ..=12, 2 | 4) => return Some(Clue::Ambiguous),
        // 27-09-24 may start with its year.
        (_, ..=12, 2) => return Some(Clue::Ambiguous),
        (_, ..=12, 4) => DateOrder::DayMonthYear,
        (..=12, _, 2 | 4) => DateOrder::MonthDayYear,
        _ => return None,
    };
    DateTime::parse(text, culture_of(order)).ok().map(|_| Clue::Shows(order))
}

/// The number from 1 to 31 that `bytes` starts with, and what follows its separator.
#[inline]
fn day_or_month(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let (number, rest) = match bytes {
        [ones @ b'0'..=b'9', b'/' | b'.' | b'-', rest @ ..] => (ones - b'0', rest),
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'/' | b'.' | b'-', rest @ ..] => {
            ((tens - b'0') * 10 + (ones - b'0'), rest)
        }
        _ => return None,
    };
    (1..=31).contains(&number).then(|| (number, rest.trim_ascii_start()))
}

/// What is shown is always that `.` is the decimal mark.
#[inline]
pub(crate) fn number_clue(text: &str) -> Option<Clue<()>> {
    if text.as_bytes().first()?.is_ascii_alphabetic() {
        return None;
    }
    let text = &*super::amount::plain(text.trim());
    let digits = match text.as_bytes() {
        [b'-' | b'+', digits @ ..] | digits => digits,
    };
    let (whole, rest) = digits.split_at(digits.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match rest {
        [b'.', fraction @ ..] if !fraction.is_empty() && fraction.iter().all(u8::is_ascii_digit) => {
            let may_be_a_group = fraction.len() == 3 && (1..=3).contains(&whole.len()) && whole[0] != b'0';
            (!may_be_a_group).then_some(Clue::Shows(()))
        }
        [b',', b'0'..=b'9', ..] => {
            let mut room = String::new();
            let plain = ungroup(text, Culture::en_us(), &mut room)?;
            parse_decimal(plain)
                .map(|_| if has_one_comma(text, plain) { Clue::Ambiguous } else { Clue::Shows(()) })
        }
        _ => None,
    }
}

/// Whether `text`, which is `plain` without its groups, is like "1,234": a little over one to half the world.
#[inline]
pub(super) fn has_one_comma(text: &str, plain: &str) -> bool {
    plain.len() + 1 == text.len() && text.contains(',') && !plain.contains('.')
}

#[test]
fn only_a_text_with_one_reading_is_evidence() {
    use Clue::{Ambiguous, Shows};
    use DateOrder::{DayMonthYear, MonthDayYear};
    for (text, expected) in [
        ("27/09/2024", Some(Shows(DayMonthYear))),
        (" 27. 9. 2024 10:00", Some(Shows(DayMonthYear))),
        ("9-27-24", Some(Shows(MonthDayYear))),
        ("03/10/2024", Some(Ambiguous)),
        ("27-09-24", Some(Ambiguous)),
        ("03/03/2024", None),
        ("31/02/2024", None),
        ("2024-03-10", None),
        ("10.11.12.13", None),
    ] {
        assert_eq!(date_clue(text), expected, "{text}");
    }
    for (text, expected) in [
        ("-1,234", Some(Ambiguous)),
        ("1,234,567", Some(Shows(()))),
        ("1,234.5", Some(Shows(()))),
        ("0.125", Some(Shows(()))),
        ("12.50", Some(Shows(()))),
        ("($12.50)", Some(Shows(()))),
        ("1.234", None),
        ("1,5", None),
        ("1234", None),
    ] {
        assert_eq!(number_clue(text), expected, "{text}");
    }
}
