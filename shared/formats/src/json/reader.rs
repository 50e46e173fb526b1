//! Cuts JSON text into records, which stay text so that no number is rounded.

use gristmill_connector_api::{Piece, Result};
use gristmill_definitions::json_remedy;
use gristmill_rows::{
    Cell, ColumnBuilder, InterimType, Origin, RejectedRow, RowError, RowPlace, Rows, Unit, Walked, Walker,
};
use serde_json::value::RawValue;

use crate::encoding::Text;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit};

const LONGEST_RECORD: usize = 128 << 20;
const DEEPEST: usize = 100;

/// Where the reader is with respect to an array that holds the records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    Opened,
    AfterRecord,
    AfterComma,
}

struct Scanner<'a> {
    text: Text<'a>,
    at: usize,
    line: u64,
    walker: Walker<()>,
}

impl Scanner<'_> {
    fn error(&self, line: u64, message: impl Into<String>) -> RowError {
        let place =
            RowPlace { name: self.text.name.to_owned(), unit: Unit::Line, position: line, column: None };
        RowError { code: "JsonInvalidDataFormat".to_owned(), message: message.into(), place }
    }

    fn too_large(&self) -> RowError {
        self.error(
            self.line,
            "The record is larger than 128 MiB. Save its items as JSON Lines or as one array.",
        )
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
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

    /// The object that starts here, if it is sound, shallow and wholly in the window.
    fn sound_object(&mut self) -> Option<Walked> {
        let rest = self.text.window.get(self.at..)?;
        let walked = self.walker.walk(rest, |_| (), |(), _| ())?;
        let is_shallow =
            || memchr::memchr2_iter(b'{', b'[', &rest.as_bytes()[..walked.length]).nth(DEEPEST).is_none();
        (walked.is_plain || is_shallow()).then_some(walked)
    }

    /// The length of the value that starts here, by its brackets and quotes alone.
    fn measure(&mut self) -> Result<usize> {
        let (mut length, mut depth, mut in_string, mut escaped) = (0, 0usize, false, false);
        loop {
            let Some(&byte) = self.text.window.as_bytes().get(self.at + length) else {
                if self.text.ended && depth == 0 {
                    return Ok(length);
                } else if self.text.ended {
                    return Err(self
                        .error(self.line, "The record that starts here is never closed. Is the file whole?")
                        .into());
                } else if length > LONGEST_RECORD {
                    return Err(self.too_large().into());
                }
                self.text.advance(std::mem::take(&mut self.at), self.line)?;
                continue;
            };
            match byte {
                // No string holds a raw line break, so in JSON Lines the next record is intact.
                b'\n' if in_string => return Ok(length),
                _ if in_string => (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\'),
                b'"' => in_string = true,
                b'{' | b'[' if depth == DEEPEST => {
                    return Err(self
                        .error(self.line, format!("The record nests more than {DEEPEST} deep. Flatten it."))
                        .into());
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' if depth == 1 => return Ok(length + 1),
                b'}' | b']' if depth > 1 => depth -= 1,
                b'\n' | b'\r' | b',' | b']' if depth == 0 && length > 0 => return Ok(length),
                _ => {}
            }
            length += 1;
        }
    }
}

pub(crate) fn read(text: Text, emit: Emit) -> Result<()> {
    let name = text.name;
    let mut scanner = Scanner { text, at: 0, line: 1, walker: Walker::default() };
    let mut state = State::Outside;
    loop {
        let mut documents = ColumnBuilder::new(InterimType::Json);
        let (mut positions, mut rejected, mut bytes) = (Vec::new(), Vec::new(), 0);
        let mut ended = false;
        while positions.len() + rejected.len() < BATCH_ROWS && bytes < BATCH_BYTES && !ended {
            let next = scanner.peek()?;
            state = match (state, next) {
                (State::Outside, None) => {
                    ended = true;
                    continue;
                }
                (State::Outside, Some(b'[')) => State::Opened,
                (State::Outside, Some(b',')) => State::Outside,
                (State::AfterRecord, Some(b',')) => State::AfterComma,
                (State::Opened | State::AfterRecord | State::AfterComma, Some(b']')) => State::Outside,
                (_, None) => {
                    return Err(scanner
                        .error(scanner.line, "The array is never closed. Is the file whole?")
                        .into());
                }
                (State::AfterRecord, _) => {
                    return Err(scanner.error(scanner.line, "A ',' or a ']' is missing.").into());
                }
                _ => {
                    let walked = scanner.sound_object();
                    let sound = walked.as_ref().map(|walked| walked.length);
                    let length = sound.map_or_else(|| scanner.measure(), Ok)?;
                    if length > LONGEST_RECORD {
                        return Err(scanner.too_large().into());
                    }
                    let record = &scanner.text.window[scanner.at..scanner.at + length];
                    match sound.map_or_else(|| serde_json::from_str::<&RawValue>(record).err(), |_| None) {
                        None => {
                            documents.push(Cell::Json(record))?;
                            positions.push(scanner.line);
                        }
                        Some(cause) => {
                            let line = scanner.line + cause.line().saturating_sub(1) as u64;
                            let (remedy, cause) = (json_remedy(record, &cause), cause.to_string());
                            let cause = cause.split(" at line ").next().unwrap_or_default();
                            let error = scanner.error(line, format!("This is not JSON: {cause}. {remedy}"));
                            rejected.push(RejectedRow { error, data: record.to_owned() });
                        }
                    }
                    if !walked.is_some_and(|walked| walked.is_plain) {
                        scanner.line += memchr::memchr_iter(b'\n', record.as_bytes()).count() as u64;
                    }
                    (scanner.at, bytes) = (scanner.at + length, bytes + length);
                    state = if state == State::Outside { state } else { State::AfterRecord };
                    // The next part of a broken file may fail too, and this cause comes first.
                    if rejected.is_empty() { continue } else { break }
                }
            };
            scanner.at += 1;
        }
        if !rejected.is_empty() {
            emit(Piece::Rejected(rejected))?;
        }
        emit(Piece::Rows(Rows::of_documents(
            documents,
            Origin { name: name.to_owned(), unit: Unit::Line, positions },
        )?))?;
        if ended {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::encoding::Encoding;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_sound_object_ends_where_its_brackets_do(
            text in r#"\{("[a}{\]]{0,3}": ?(1|"([}\n]|\\"|\\\\)"|\[\{\}\]|\{"a":\[\]?\}),\n?){0,3}"z":0\}[ ,\n{}]{0,3}"#
        ) {
            let mut bytes = text.as_bytes();
            let mut scanner = Scanner { text: Text::new("f", &mut bytes, Encoding::default()), at: 0, line: 1, walker: Walker::default() };
            scanner.peek().unwrap();
            let sound = scanner.sound_object().map(|walked| walked.length);
            let measured = scanner.measure().ok().filter(|&end| serde_json::from_str::<&RawValue>(&text[..end]).is_ok());
            prop_assert_eq!(sound, measured);
        }
    }
}
