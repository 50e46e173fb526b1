//! Reads text as each of the other types.

use base64::prelude::*;
use gristmill_expression::time::{Culture, DateOrder, DateTime, TimeSpan};

use super::number::{parse_decimal, to_float, ungroup};
use super::spelling::{culture_of, has_one_comma};
use super::{OUT_OF_RANGE, Refusal, Remarks, Rules, Scratch, amount, decimal_to, json_date, time_to};
use crate::types::{Cell, InterimType};

fn needs_culture(cause: &str, examples: &str, remarks: &mut Remarks) -> Refusal {
    remarks.needs_culture = true;
    format!("{cause}. Set 'culture' (such as {examples}) in the column's mapping, or in the 'typeConversionSettings' of the Copy or of the overrides file").into()
}

impl Rules {
    #[inline]
    pub(super) fn read<'a>(
        &self,
        text: &'a str,
        to: InterimType,
        scratch: &'a mut Scratch,
        remarks: &mut Remarks,
    ) -> Result<Cell<'a>, Refusal> {
        let text = text.trim();
        if text.is_empty() {
            return Ok(Cell::Null);
        }
        match to {
            InterimType::Boolean => {
                let among = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
                match (among(["true", "1", "yes", "t", "y"]), among(["false", "0", "no", "f", "n"])) {
                    (false, false) => Err("it is not true, false, yes, no, 1 or 0".into()),
                    (flag, _) => Ok(Cell::Boolean(flag)),
                }
            }
            InterimType::Date | InterimType::DateTime | InterimType::DateTimeOffset => {
                time_to(self.read_time(text, to, remarks)?, to, remarks)
            }
            InterimType::TimeSpan => {
                let span = match &self.time_span {
                    Some(pattern) => TimeSpan::parse_exact(text, pattern, self.culture()),
                    None => TimeSpan::parse(text),
                };
                span.map(|span| Cell::TimeSpan(span.0)).map_err(|cause| cause.to_string().into())
            }
            InterimType::Guid => {
                text.parse().map(Cell::Guid).map_err(|_| "it is not 32 hexadecimal digits".into())
            }
            InterimType::Bytes => {
                scratch.bytes.clear();
                BASE64_STANDARD.decode_vec(text, &mut scratch.bytes).map_err(|_| "it is not Base64")?;
                Ok(Cell::Bytes(&scratch.bytes))
            }
            InterimType::Json => match serde_json::from_str::<&serde_json::value::RawValue>(text) {
                Ok(_) => Ok(Cell::Json(text)),
                Err(cause) => Err(cause.to_string().into()),
            },
            _ => self.read_number(&amount::plain(text), to, &mut scratch.text, remarks),
        }
    }

    fn read_time(&self, text: &str, to: InterimType, remarks: &mut Remarks) -> Result<DateTime, Refusal> {
        if let Some(time) = json_date::read(text, to == InterimType::DateTimeOffset) {
            return Ok(time);
        } else if let Some(pattern) = self.pattern(to) {
            let time = DateTime::parse_exact(text, pattern, self.culture());
            return time.map_err(|cause| format!("it does not have the given format ({cause})").into());
        }
        const UNSETTLED: &str = "its day or its month may come first, and no date in the column shows which";
        let (stated, order) = (self.reading_culture(), self.spelling.date_order);
        let culture = stated.unwrap_or_else(|| culture_of(order.unwrap_or(DateOrder::MonthDayYear)));
        let (other, contradiction) = match order {
            Some(DateOrder::DayMonthYear) => {
                (DateOrder::MonthDayYear, "other dates in the column have the day first")
            }
            Some(_) => (DateOrder::DayMonthYear, "other dates in the column have the month first"),
            None => (DateOrder::DayMonthYear, UNSETTLED),
        };
        match DateTime::parse_detailed(text, culture) {
            Ok(parsed) if parsed.ambiguous_order && stated.is_none() && order.is_none() => {
                Err(needs_culture(UNSETTLED, "en-GB or en-US", remarks))
            }
            Ok(parsed) => {
                remarks.truncated |= parsed.dropped_digits;
                Ok(parsed.value)
            }
            Err(_) if stated.is_none() && DateTime::parse(text, culture_of(other)).is_ok() => {
                Err(needs_culture(contradiction, "en-GB or en-US", remarks))
            }
            Err(cause) => {
                let (culture, unset) = (culture.name(), if stated.is_some() { "" } else { "'culture' or " });
                Err(format!(
                    "{cause} (read as {culture}; for another spelling, set the column's {unset}'format')"
                )
                .into())
            }
        }
    }

    #[inline]
    fn read_number(
        &self,
        text: &str,
        to: InterimType,
        room: &mut String,
        remarks: &mut Remarks,
    ) -> Result<Cell<'static>, Refusal> {
        let whole = !matches!(to, InterimType::Single | InterimType::Double | InterimType::Decimal(_));
        if whole && let Ok(value) = text.parse::<i64>() {
            return to.integer(value.into()).ok_or(OUT_OF_RANGE);
        }
        let (culture, is_stated) = (self.culture(), self.reading_culture().is_some());
        let not_a_number = || -> Refusal {
            if !text.contains(['.', ',']) || text.contains(char::is_alphabetic) {
                return "it is not a number".into();
            }
            let (name, point) = (culture.name(), culture.decimal_separator());
            let advice = if is_stated { "" } else { " (set the column's 'culture')" };
            format!("it is not a number in {name}, whose decimal mark is '{point}'{advice}").into()
        };
        let Some(plain) = ungroup(text, culture, room) else {
            let german = Culture::named("de-DE").filter(|_| !is_stated);
            return Err(
                match german.and_then(|german| parse_decimal(ungroup(text, german, &mut String::new())?)) {
                    Some(_) => {
                        needs_culture("its decimal mark is ',', and that of en-US is '.'", "de-DE", remarks)
                    }
                    None => not_a_number(),
                },
            );
        };
        if !is_stated
            && !self.spelling.has_decimal_point
            && has_one_comma(text, plain)
            && parse_decimal(plain).is_some()
        {
            let cause = "its ',' may be a decimal mark or stand between thousands, and no number in the column shows which";
            return Err(needs_culture(cause, "de-DE or en-US", remarks));
        }
        let unfit = || if plain.parse::<f64>().is_ok() { OUT_OF_RANGE } else { not_a_number() };
        if matches!(to, InterimType::Single | InterimType::Double) {
            return to_float(plain, to, remarks).ok_or_else(unfit);
        }
        let cell = decimal_to(parse_decimal(plain).ok_or_else(unfit)?, to, remarks)?;
        if whole && remarks.truncated { Err("it is not a whole number".into()) } else { Ok(cell) }
    }
}
