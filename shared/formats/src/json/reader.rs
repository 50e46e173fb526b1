//! Cuts JSON text into records, which stay text so that no number is rounded.

use gristmill_connector_api::{Piece, Result};
use gristmill_definitions::json_remedy;
use gristmill_rows::{Cell, ColumnBuilder, InterimType, Members, Origin, RejectedRow, RowError, Rows, Unit};
use serde_json::value::RawValue;

use super::large_record::{self, PART_BYTES};
use super::scanner::{LONGEST_RECORD, Scanner};
use super::sound::SoundRecords;
use crate::encoding::Text;
use crate::parts::Parts;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit, ReadRequest};

/// Where the reader is with respect to an array that holds the records.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    Opened,
    AfterRecord,
    AfterComma,
}

pub(crate) struct Batch<'a> {
    name: &'a str,
    documents: ColumnBuilder,
    lines: Vec<u64>,
    bytes: usize,
}

impl<'a> Batch<'a> {
    pub fn new(name: &'a str) -> Self {
        Self { name, documents: ColumnBuilder::new(InterimType::Json), lines: Vec::new(), bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, record: &str, line: u64, emit: Emit) -> Result<()> {
        self.documents.push(Cell::Json(record))?;
        self.lines.push(line);
        self.bytes += record.len();
        if self.lines.len() < BATCH_ROWS && self.bytes < BATCH_BYTES { Ok(()) } else { self.flush(emit) }
    }

    pub(super) fn flush_any(&mut self, emit: Emit) -> Result<()> {
        if self.lines.is_empty() { Ok(()) } else { self.flush(emit) }
    }

    pub fn flush(&mut self, emit: Emit) -> Result<()> {
        let Self { name, documents, lines, .. } = std::mem::replace(self, Self::new(self.name));
        let origin = Origin { name: name.to_owned(), unit: Unit::Line, positions: lines };
        emit(Piece::Rows(Rows::of_documents(documents, origin)?))
    }
}

pub(super) fn read(text: Text, request: &ReadRequest, mut parts: Parts, emit: Emit) -> Result<()> {
    let (collection, members) = (request.collection, request.flattener.and_then(Members::of));
    let (mut batch, mut scanner, mut state) = (Batch::new(text.name), Scanner::new(text), State::Outside);
    loop {
        state = match (state, scanner.peek()?) {
            (State::Outside, None) => return batch.flush(emit),
            (State::Outside, Some(b'[')) => {
                parts.forget();
                State::Opened
            }
            (State::Outside, Some(b',')) => State::Outside,
            (State::AfterRecord, Some(b',')) => State::AfterComma,
            (State::Opened | State::AfterRecord | State::AfterComma, Some(b']')) => {
                parts.forget();
                State::Outside
            }
            (_, None) => {
                return Err(scanner
                    .error(scanner.line, "The array is never closed. Is the file whole?")
                    .into());
            }
            (State::AfterRecord, _) => {
                return Err(scanner.error(scanner.line, "A ',' or a ']' is missing.").into());
            }
            (_, first) => {
                let sound = SoundRecords {
                    file: request.name,
                    members: members.as_ref(),
                    in_array: state != State::Outside,
                };
                // A large record is divided by its collection, which parts know nothing of.
                if collection.is_none()
                    && let Some(part) =
                        parts.take(&mut scanner.text, &mut scanner.at, scanner.line, &sound)?
                {
                    let line = scanner.line;
                    (scanner.at, scanner.line) = (scanner.at + part.length, line + part.line_breaks);
                    batch.flush_any(emit)?;
                    part.emit(line, emit)?;
                } else {
                    read_record(&mut scanner, collection.filter(|_| first == Some(b'{')), &mut batch, emit)?;
                }
                state = if state == State::Outside { state } else { State::AfterRecord };
                continue;
            }
        };
        scanner.at += 1;
    }
}

#[inline]
fn read_record(
    scanner: &mut Scanner,
    collection: Option<&[String]>,
    batch: &mut Batch,
    emit: Emit,
) -> Result<()> {
    let most = if collection.is_some() { PART_BYTES } else { LONGEST_RECORD };
    let walked = scanner.sound_object();
    let length = walked.map_or_else(|| scanner.measure(most), |(length, _)| Ok(Some(length)))?;
    let Some(length) = length.filter(|&length| length <= most) else {
        let collection = collection.ok_or_else(|| scanner.too_large())?;
        return large_record::divide(scanner, collection)?.for_each_part(|part, line| {
            batch.push(mended(scanner, &part, line)?.as_deref().unwrap_or(&part), line, emit)
        });
    };
    let (record, line) = (&scanner.text.window[scanner.at..scanner.at + length], scanner.line);
    match if walked.is_some() { Ok(None) } else { mended(scanner, record, line) } {
        Ok(other) => batch.push(other.as_deref().unwrap_or(record), line, emit)?,
        Err(error) => {
            // The next part of a broken file may fail too, and this cause comes first.
            emit(Piece::Rejected(vec![RejectedRow { error, data: record.to_owned() }]))?;
            batch.flush(emit)?;
        }
    }
    if !walked.is_some_and(|(_, is_plain)| is_plain) {
        scanner.line += memchr::memchr_iter(b'\n', record.as_bytes()).count() as u64;
    }
    scanner.at += length;
    Ok(())
}

/// `None` if the record that starts on `line` is JSON as it stands.
fn mended(scanner: &Scanner, record: &str, line: u64) -> Result<Option<String>, RowError> {
    if serde_json::from_str::<&RawValue>(record).is_ok() {
        return Ok(None);
    }
    let quoted = quote_non_finite(record);
    let Err(cause) = serde_json::from_str::<&RawValue>(&quoted) else { return Ok(Some(quoted)) };
    let line = line + cause.line().saturating_sub(1) as u64;
    let (remedy, cause) = (json_remedy(&quoted, &cause), cause.to_string());
    let cause = cause.split(" at line ").next().unwrap_or_default();
    Err(scanner.error(line, format!("This is not JSON: {cause}. {remedy}")))
}

/// Python writes NaN and Infinity as bare words. They become texts, which is how .NET writes them.
fn quote_non_finite(record: &str) -> String {
    let (mut quoted, mut rest, mut in_string) = (String::with_capacity(record.len()), record, false);
    while let Some(first) = rest.chars().next() {
        let word =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word));
        let length = match (word, first) {
            (Some(word), _) => word.len(),
            (None, '\\') if in_string => rest.chars().take(2).map(char::len_utf8).sum(),
            _ => first.len_utf8(),
        };
        in_string ^= first == '"';
        let mark = if word.is_some() { "\"" } else { "" };
        quoted.extend([mark, &rest[..length], mark]);
        rest = &rest[length..];
    }
    quoted
}
