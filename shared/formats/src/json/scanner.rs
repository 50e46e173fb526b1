//! Finds where JSON values end, without parsing them.

use gristmill_connector_api::Result;
use gristmill_rows::{RowError, RowPlace, Unit, Walk, Walker};

use crate::encoding::Text;

pub(crate) const LONGEST_RECORD: usize = 128 << 20;
pub(super) const DEEPEST: usize = 100;

/// The end of the object at `start`, if it is sound.
#[inline]
pub(super) fn pass_object(walker: &mut Walker<()>, walk: &mut Walk, start: usize) -> Option<usize> {
    walker.object(walk, start, |_| (), |walk, (), start| walk.value(start))
}

/// Whether it has too few brackets to nest too deeply.
pub(super) fn is_shallow(record: &str) -> bool {
    memchr::memchr2_iter(b'{', b'[', record.as_bytes()).nth(DEEPEST).is_none()
}

pub(super) struct Scanner<'a> {
    pub text: Text<'a>,
    pub at: usize,
    pub line: u64,
    walker: Walker<()>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: Text<'a>) -> Self {
        Self { text, at: 0, line: 1, walker: Walker::default() }
    }

    pub fn unclosed(&self, line: u64) -> RowError {
        self.error(line, "The record that starts here is never closed. Is the file whole?")
    }

    pub fn too_deep(&self) -> RowError {
        self.error(self.line, format!("The record nests more than {DEEPEST} deep. Flatten it."))
    }

    pub fn error(&self, line: u64, message: impl Into<String>) -> RowError {
        let place =
            RowPlace { name: self.text.name.to_owned(), unit: Unit::Line, position: line, column: None };
        RowError { code: "JsonInvalidDataFormat".to_owned(), message: message.into(), place }
    }

    pub fn too_large(&self) -> RowError {
        self.error(
            self.line,
            "The record is larger than 128 MiB. Name its array in 'collectionReference', or save its items as JSON Lines.",
        )
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.text.window.as_bytes().get(self.at) {
                Some(byte) if byte.is_ascii_whitespace() => {
                    self.line += u64::from(*byte == b'\n');
                    self.at += 1;
                }
                None if !self.text.ended => self.text.advance(std::mem::take(&mut self.at), self.line)?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// The length of the object that starts here, and whether it is plain. `None` unless it is sound,
    /// shallow and wholly in the window.
    pub fn sound_object(&mut self) -> Option<(usize, bool)> {
        let mut walk = Walk::of(self.text.window.get(self.at..)?);
        let length = pass_object(&mut self.walker, &mut walk, 0)?;
        (walk.is_plain || is_shallow(&walk.text[..length])).then_some((length, walk.is_plain))
    }

    /// The length of the value that starts here, by its brackets and quotes alone. `None` if it is longer
    /// than `most`.
    pub fn measure(&mut self, most: usize) -> Result<Option<usize>> {
        let (mut length, mut depth, mut in_string, mut escaped) = (0, 0usize, false, false);
        loop {
            let Some(&byte) = self.text.window.as_bytes().get(self.at + length) else {
                if self.text.ended && depth == 0 {
                    return Ok(Some(length));
                } else if self.text.ended {
                    return Err(self.unclosed(self.line).into());
                } else if length > most {
                    return Ok(None);
                }
                self.text.advance(std::mem::take(&mut self.at), self.line)?;
                continue;
            };
            match byte {
                // No string holds a raw line break, so in JSON Lines the next record is intact.
                b'\n' if in_string => return Ok(Some(length)),
                _ if in_string => (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\'),
                b'"' => in_string = true,
                b'{' | b'[' if depth == DEEPEST => {
                    return Err(self.too_deep().into());
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(Some(length + 1)),
                b'}' | b']' if depth > 1 => depth -= 1,
                b'\n' | b'\r' | b',' | b']' if depth == 0 && length > 0 => return Ok(Some(length)),
                _ => {}
            }
            length += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::value::RawValue;

    use super::*;
    use crate::encoding::Encoding;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_sound_object_ends_where_its_brackets_do(
            text in r#"\{("[a}{\]]{0,3}": ?(1|"([}\n]|\\"|\\\\)"|\[\{\}\]|\{"a":\[\]?\}),\n?){0,3}"z":0\}[ ,\n{}]{0,3}"#
        ) {
            let mut bytes = text.as_bytes();
            let mut scanner = Scanner::new(Text::new("f", &mut bytes, Encoding::default()));
            scanner.peek().unwrap();
            let sound = scanner.sound_object().map(|(length, _)| length);
            let measured = scanner.measure(LONGEST_RECORD).ok().flatten().filter(|&end| serde_json::from_str::<&RawValue>(&text[..end]).is_ok());
            prop_assert_eq!(sound, measured);
        }
    }
}
