//! Walks the members of JSON objects' texts, without building them.
//!
//! Records mostly repeat one shape. So what led up to each value of the last one, such as `,"id":`,
//! is compared first, and parsed only where it differs.

use serde_json::value::RawValue;
use wide::u8x16;

/// Members past this many are parsed each time, so that a huge object leaves little behind.
const MOST_LEADS: usize = 4096;

/// A `T` is what the caller makes of a member's name.
#[derive(Default)]
pub struct Walker<T> {
    leads: Vec<Lead<T>>,
}

#[derive(Default)]
struct Lead<T> {
    text: Vec<u8>,
    /// The text's first 16 bytes, and the bits that they fill.
    head: (u128, u128),
    has_break: bool,
    name: T,
}

/// A text that is being walked.
pub struct Walk<'a> {
    pub text: &'a str,
    /// Whether all so far is on one line, with no escape and no exponent, and no nested value was passed over.
    pub is_plain: bool,
}

impl<T> Lead<T> {
    fn learn(&mut self, text: &[u8], name: T) {
        text.clone_into(&mut self.text);
        let head = &text[..text.len().min(16)];
        self.head = (u128::from_le_bytes(padded(head)), u128::MAX >> (128 - 8 * head.len()));
        (self.has_break, self.name) = (text.contains(&b'\n'), name);
    }

    #[inline(always)]
    fn starts(&self, rest: &[u8]) -> bool {
        match rest.first_chunk() {
            Some(head) if self.text.len() <= 16 => u128::from_le_bytes(*head) & self.head.1 == self.head.0,
            _ => rest.starts_with(&self.text),
        }
    }
}

impl<T: Copy + Default> Walker<T> {
    /// The end of the object that starts `at`. `None` unless it is sound, and has no escape in a name.
    ///
    /// `member` gets what `named` makes of each name, which must be the same each time, and the start of
    /// the value. It gives the value's end.
    #[inline(always)]
    pub fn object<'a>(
        &mut self,
        walk: &mut Walk<'a>,
        mut at: usize,
        named: impl Fn(&str) -> T,
        mut member: impl FnMut(&mut Walk<'a>, T, usize) -> Option<usize>,
    ) -> Option<usize> {
        let (text, bytes) = (walk.text, walk.text.as_bytes());
        for count in 0usize.. {
            let index = count.min(MOST_LEADS);
            if count > 0 && bytes.get(at) == Some(&b'}') {
                break;
            } else if !self.leads.get(index).is_some_and(|lead| lead.starts(&bytes[at..])) {
                let Some((start, name)) = lead(text, at, count == 0) else {
                    at = if count == 0 { after(bytes, at, b'{')? } else { skip_spaces(bytes, at) };
                    walk.is_plain = false;
                    break;
                };
                self.leads.resize_with(self.leads.len().max(index + 1), Lead::default);
                self.leads[index].learn(&bytes[at..start], named(name));
            }
            let lead = &self.leads[index];
            if lead.has_break {
                walk.is_plain = false;
            }
            let start = walk.after_spaces(at + lead.text.len());
            at = member(walk, lead.name, start)?;
        }
        (bytes.get(at) == Some(&b'}')).then_some(at + 1)
    }
}

impl<'a> Walk<'a> {
    pub fn of(text: &'a str) -> Self {
        Self { text, is_plain: true }
    }

    #[inline(always)]
    fn after_spaces(&mut self, mut at: usize) -> usize {
        while let Some(&byte @ (b' ' | b'\n' | b'\r' | b'\t')) = self.text.as_bytes().get(at) {
            self.is_plain &= byte != b'\n';
            at += 1;
        }
        at
    }

    /// The end of the value at `start`, if it is sound.
    #[inline(always)]
    pub fn value(&mut self, start: usize) -> Option<usize> {
        plain_value(self.text.as_bytes(), start).or_else(|| {
            self.is_plain = false;
            other_value(self.text, start)
        })
    }

    /// The end of the array whose bracket is at `start`. `item` gets each one's index and start, and gives its end.
    pub(crate) fn array(
        &mut self,
        start: usize,
        mut item: impl FnMut(&mut Self, usize, usize) -> Option<usize>,
    ) -> Option<usize> {
        let (bytes, mut at) = (self.text.as_bytes(), self.after_spaces(start + 1));
        for index in 0.. {
            if index > 0 || bytes.get(at) != Some(&b']') {
                let end = item(self, index, at)?;
                at = self.after_spaces(end);
            }
            if bytes.get(at) != Some(&b',') {
                break;
            }
            at = self.after_spaces(at + 1);
        }
        (bytes.get(at) == Some(&b']')).then_some(at + 1)
    }
}

/// Where the next member's value starts, and its name.
#[inline(never)]
fn lead(text: &str, at: usize, is_first: bool) -> Option<(usize, &str)> {
    let bytes = text.as_bytes();
    let start = after(bytes, at, if is_first { b'{' } else { b',' })?;
    let end = plain_string(bytes, start)?;
    Some((after(bytes, end, b':')?, text.get(start + 1..end - 1)?))
}

#[inline(always)]
fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

/// The position after `mark` and the white space around it.
#[inline(always)]
fn after(bytes: &[u8], at: usize, mark: u8) -> Option<usize> {
    let at = skip_spaces(bytes, at);
    (bytes.get(at) == Some(&mark)).then(|| skip_spaces(bytes, at + 1))
}

/// The position of the first byte from `at` on that `stops` marks. The text is followed by zeros,
/// which it must mark.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, stops: impl Fn(u8x16) -> u8x16) -> usize {
    loop {
        let Some(lane) = bytes[at..].first_chunk() else {
            return at
                + stops(u8x16::from_array(padded(&bytes[at..]))).to_bitmask().trailing_zeros() as usize;
        };
        match stops(u8x16::from_array(*lane)).to_bitmask() {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
}

#[inline(never)]
fn padded(rest: &[u8]) -> [u8; 16] {
    let mut lane = [0; 16];
    lane[..rest.len()].copy_from_slice(rest);
    lane
}

/// The end of a string that has no escape.
#[inline(always)]
fn plain_string(bytes: &[u8], start: usize) -> Option<usize> {
    bytes.get(start).filter(|&&byte| byte == b'"')?;
    let [quote, escape, control] = [b'"', b'\\', 0x1f].map(u8x16::splat);
    let end = find(bytes, start + 1, |lane| {
        lane.simd_eq(quote) | lane.simd_eq(escape) | lane.min(control).simd_eq(lane)
    });
    (bytes.get(end) == Some(&b'"')).then_some(end + 1)
}

/// The end of one digit or more.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let [zero, ten] = [b'0', 10].map(u8x16::splat);
    Some(find(bytes, start, |lane| (lane - zero).min(ten).simd_eq(ten))).filter(|&end| end > start)
}

/// The end of a word, of a string that has no escape, or of a number that has no exponent.
#[inline(always)]
fn plain_value(bytes: &[u8], start: usize) -> Option<usize> {
    match &bytes[start..] {
        [b'"', ..] => plain_string(bytes, start),
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
        rest => {
            let first = start + usize::from(rest.first() == Some(&b'-'));
            let mut end = digits(bytes, first).filter(|&end| end == first + 1 || bytes[first] != b'0')?;
            if bytes.get(end) == Some(&b'.') {
                end = digits(bytes, end + 1)?;
            }
            (!matches!(bytes.get(end), Some(b'e' | b'E'))).then_some(end)
        }
    }
}

#[inline(never)]
fn other_value(text: &str, start: usize) -> Option<usize> {
    let value =
        serde_json::Deserializer::from_str(text.get(start..)?).into_iter::<&RawValue>().next()?.ok()?;
    Some(start + value.get().len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Map, Value};

    use super::*;

    const OBJECTS: &str = r#"\{ ?("a{0,18}" ?: ?(true|false|null|-?[01]{1,18}(\.[01]{0,2})?([eE]-?1?)?|"([xé]{0,20}|\\[n"x]|\t)"|\[,? ?(1,?){0,2}\n?\]|\{\}) ?,\n?){0,3}"z":0\}"#;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4000, ..ProptestConfig::default() })]

        #[test]
        fn it_finds_what_the_parser_finds(whole in OBJECTS, spoiled in 0..200usize) {
            let (mut walker, mut text) = (Walker::default(), whole.clone());
            if spoiled < text.len() && text.is_char_boundary(spoiled) {
                text.remove(spoiled);
            }
            for text in [&whole, &text, &whole] {
                let mut members = Map::new();
                let keep = |walk: &mut Walk, length: usize, start| {
                    let end = match text.as_bytes().get(start) {
                        Some(b'[') => walk.array(start, |walk, _, start| walk.value(start))?,
                        _ => walk.value(start)?,
                    };
                    members.insert("a".repeat(length), serde_json::from_str(&text[start..end]).unwrap());
                    Some(end)
                };
                let mut walk = Walk::of(text);
                let walked = walker.object(&mut walk, 0, str::len, keep).filter(|&end| end == text.len());
                let parsed = serde_json::from_str::<Map<_, Value>>(text).ok();
                let renamed = |(name, value): (String, Value)| ("a".repeat(name.len()), value);
                prop_assert!(walked.is_none() || !walk.is_plain || !text.contains(['\n', '\\']));
                prop_assert_eq!(walked.map(|_| members), parsed.map(|object| object.into_iter().map(renamed).collect()));
            }
        }
    }
}
