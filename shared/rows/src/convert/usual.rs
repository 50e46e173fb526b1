//! The usual spelling of each common type, read without the steps that the other spellings need.

use gristmill_expression::time::DateTime;

use super::Rules;
use crate::types::{Cell, Decimal, InterimType};
use crate::values::Values;

impl Rules {
    /// Whether [`read`] may stand in for [`convert`](Self::convert).
    pub fn reads_usually(&self, to: InterimType) -> bool {
        self.culture().decimal_separator() == '.' && self.pattern(to).is_none()
    }
}

/// Adds `texts` to `values`, up to the first with an unusual spelling. `None` is null.
pub(crate) fn extend<'a>(values: &mut Values, texts: impl Iterator<Item = Option<&'a str>>) {
    // Each arm is compiled apart, so that its loop keeps only that type's steps.
    macro_rules! extend_with {
        ($to:expr, $cell:pat => $value:expr) => {
            values.extend_fixed(texts, |text| if let $cell = read(text, $to)? { Some($value) } else { None })
        };
    }
    match values.kind() {
        InterimType::Int32 => extend_with!(InterimType::Int32, Cell::Int32(own) => own),
        InterimType::Int64 => extend_with!(InterimType::Int64, Cell::Int64(own) => own),
        InterimType::Double => extend_with!(InterimType::Double, Cell::Double(own) => own),
        InterimType::DateTime => extend_with!(InterimType::DateTime, Cell::DateTime(own) => own),
        InterimType::Boolean => extend_with!(InterimType::Boolean, Cell::Boolean(own) => u8::from(own)),
        InterimType::Decimal(digits @ Some(_)) => {
            extend_with!(InterimType::Decimal(digits), Cell::Decimal(own) => own.unscaled)
        }
        to => {
            let mut cells = texts.map_while(|text| text.map_or(Some(Cell::Null), |text| read(text, to)));
            cells.try_for_each(|cell| values.push(cell)).ok();
        }
    }
}

/// What [`Rules::convert`] gives without a remark, or `None` where that must be asked.
#[inline(always)]
fn read(text: &str, to: InterimType) -> Option<Cell<'static>> {
    match to {
        InterimType::Int32 => {
            few_digits(text).map(|own| own as i32).or_else(|| text.parse().ok()).map(Cell::Int32)
        }
        InterimType::Int64 => few_digits(text).or_else(|| text.parse().ok()).map(Cell::Int64),
        InterimType::Double => short_decimal(text)?
            .to_double()
            .filter(|value| *value != 0.0 || !text.starts_with('-'))
            .map(Cell::Double),
        InterimType::Decimal(None) => short_decimal(text).map(Cell::Decimal),
        InterimType::Decimal(Some(digits)) => match short_decimal(text)?.fit(digits)? {
            (unscaled, false) => Some(Cell::Decimal(Decimal { unscaled, scale: digits.scale })),
            _ => None,
        },
        InterimType::DateTime => DateTime::parse_sortable(text).map(|time| Cell::DateTime(time.ticks())),
        // Which of them comes next cannot be predicted, so no branch asks.
        InterimType::Boolean => {
            let word = match *text.as_bytes() {
                [digit] => return matches!(digit, b'0' | b'1').then_some(Cell::Boolean(digit == b'1')),
                [first, a, b, c, ..] => {
                    [first | 0x20, a, b, c, *text.as_bytes().last()?, text.len().min(6) as u8]
                }
                _ => return None,
            };
            let [is_true, is_false] = [b"truee\x04", b"false\x05"].map(|known| word == *known);
            (is_true | is_false).then_some(Cell::Boolean(is_true))
        }
        _ => None,
    }
}

/// Such as `-12.50`, in up to 18 characters.
#[inline(always)]
fn short_decimal(text: &str) -> Option<Decimal> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if digits.len() > 18 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (unscaled, scale) = Word::of(digits).map_or_else(|| digit_by_digit(digits), Word::decimal)?;
    let unscaled = if digits.len() < text.len() { -unscaled } else { unscaled };
    Some(Decimal { unscaled: unscaled.into(), scale })
}

#[inline(always)]
fn digit_by_digit(digits: &[u8]) -> Option<(i64, u8)> {
    let (mut unscaled, mut scale) = (0i64, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => unscaled = unscaled * 10 + i64::from(byte - b'0'),
            b'.' if scale.is_none() => scale = Some((digits.len() - at - 1) as u8),
            _ => return None,
        }
    }
    Some((unscaled, scale.unwrap_or(0)))
}

#[inline(always)]
fn few_digits(text: &str) -> Option<i64> {
    Word::of(text.as_bytes())?.integer()
}

/// Four to eight characters, less `'0'` each, with the last in the highest byte. A loop over them would end at a
/// place that the processor cannot predict.
#[derive(Clone, Copy)]
struct Word(u64);

impl Word {
    const ONES: u64 = u64::from_le_bytes([1; 8]);

    #[inline(always)]
    fn of(text: &[u8]) -> Option<Self> {
        let gap = 8usize.checked_sub(text.len())?;
        let [first, last] = [text.first_chunk()?, text.last_chunk()?]
            .map(|own| u64::from(u32::from_le_bytes(*own) ^ u32::from_le_bytes([b'0'; 4])));
        Some(Self(first << (8 * gap) | last << 32))
    }

    /// The high bit of each byte that is no digit. One that is not ASCII may mark the next too.
    #[inline(always)]
    fn others(self) -> u64 {
        (self.0.wrapping_add(0x76 * Self::ONES) | self.0) & (0x80 * Self::ONES)
    }

    #[inline(always)]
    fn integer(self) -> Option<i64> {
        let pairs = (self.0.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        (self.others() == 0).then_some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64)
    }

    /// Its digits as one number, and how many follow the point.
    #[inline(always)]
    fn decimal(self) -> Option<(i64, u8)> {
        if self.others() == 0 {
            return Some((self.integer()?, 0));
        }
        let point = self.others().trailing_zeros() - 7;
        ((self.0 >> point) as u8 == b'.' ^ b'0').then_some(())?;
        let before = (1u64 << point) - 1;
        let joined = ((self.0 & before) << 8) | (self.0 & (!before << 8));
        Some((Self(joined).integer()?, 7 - (point / 8) as u8))
    }
}

#[cfg(test)]
mod tests {
    use InterimType::{Boolean, DateTime, Decimal, Double, Int32, Int64};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::convert::{Remarks, Scratch};
    use crate::types::Digits;

    const TEXTS: &str = r"[-+]?[0-9]{0,12}\.?[0-9]{0,9}|-?[01.]{0,4}|[09]{1,4}[./:é ]?[09.]{0,4}|[tT]ruee?|[fF]alse?e?|(0000|0001|9999|20[02][0-4])-[01][0-3]-[0-3][019][ T][0-2][0-4]:[056]0:[056][09](\.[0-9]{0,8})?Z?";

    #[test]
    fn the_usual_spellings_are_known() {
        let cases = [
            ("-7", Int32),
            ("0.25", Double),
            ("12345.67", Double),
            ("1234.", Double),
            ("1.50", Decimal(None)),
            ("2024-02-29 23:59:59.5", DateTime),
        ];
        assert!(cases.iter().all(|(text, to)| read(text, *to).is_some()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn it_agrees_with_the_general_conversion(text in TEXTS) {
            let money = Decimal(Some(Digits { precision: 9, scale: 2 }));
            for to in [Int32, Int64, Double, Decimal(None), money, DateTime, Boolean] {
                let Some(usual) = read(&text, to) else { continue };
                let (mut scratch, mut remarks) = (Scratch::default(), Remarks::default());
                let general = Rules::default().convert(Cell::String(&text), to, &mut scratch, &mut remarks);
                prop_assert_eq!((general, remarks), (Ok(usual), Remarks::default()));
            }
        }
    }
}
