//! Reads a run of sound objects, on any thread. Where it can, it takes their mapped members in the same pass.

use std::ops::Range;

use gristmill_connector_api::Result;
use gristmill_rows::{Members, Origin, Unit, Walk, Walker};

use super::reader::Batch;
use super::scanner::{is_shallow, pass_object};
use crate::BATCH_ROWS;
use crate::parts::{Divisible, Part, keep};

pub(super) struct SoundRecords<'a> {
    pub file: &'a str,
    pub members: Option<&'a Members<'a>>,
    /// Whether a comma stands between two.
    pub in_array: bool,
}

/// A place among the records of a part.
struct Cursor<'a> {
    text: &'a str,
    range: Range<usize>,
    in_array: bool,
    /// The end of the last record, and its line there.
    end: usize,
    line: u64,
}

impl<'a> Cursor<'a> {
    /// The start of the next record, and its line. `None` past the part's end, or if more than a separator comes first.
    #[inline(always)]
    fn peek(&self) -> Option<(usize, u64)> {
        let (mut line, mut lacks_comma) = (self.line, self.in_array && self.end > self.range.start);
        for at in self.end..self.range.end {
            match self.text.as_bytes()[at] {
                b'{' if !lacks_comma => return Some((at, line)),
                b',' if lacks_comma => lacks_comma = false,
                b'\n' => line += 1,
                b' ' | b'\r' | b'\t' => {}
                _ => break,
            }
        }
        None
    }

    /// Moves past the record that `peek` gave, and gives it. `walk` finds its end.
    #[inline(always)]
    fn pass(
        &mut self,
        (start, mut line): (usize, u64),
        walk: impl FnOnce(&mut Walk<'a>) -> Option<usize>,
    ) -> Option<&'a str> {
        let mut own = Walk::of(self.text);
        let record = &self.text[start..walk(&mut own)?];
        if !own.is_plain {
            is_shallow(record).then_some(())?;
            line += memchr::memchr_iter(b'\n', record.as_bytes()).count() as u64;
        }
        (self.end, self.line) = (start + record.len(), line);
        Some(record)
    }

    fn into_part(self, batches: Vec<gristmill_rows::Rows>) -> Part {
        Part { batches, length: self.end - self.range.start, line_breaks: self.line }
    }
}

impl SoundRecords<'_> {
    /// `None` if a record must be parsed whole, or if a batch has nothing for a mapping, which the translator tells of.
    fn columns<'a>(&self, members: &'a Members<'a>, mut cursor: Cursor<'a>) -> Result<Option<Part>> {
        let (mut picker, mut batches, mut positions) = (members.picker(), Vec::new(), Vec::new());
        picker.reserve(BATCH_ROWS);
        while let Some(next @ (start, line)) = cursor.peek() {
            if cursor.pass(next, |walk| picker.push(walk, start)).is_none() {
                return Ok(None);
            }
            positions.push(line);
            if positions.len() == BATCH_ROWS || picker.is_full() || cursor.peek().is_none() {
                if !picker.found().all(|is_found| is_found) {
                    return Ok(None);
                }
                let positions = std::mem::take(&mut positions);
                batches.push(picker.take(Origin {
                    name: self.file.to_owned(),
                    unit: Unit::Line,
                    positions,
                })?);
            }
        }
        Ok(Some(cursor.into_part(batches)))
    }

    fn documents(&self, mut cursor: Cursor) -> Result<Part> {
        let (mut walker, mut batches, mut batch) = (Walker::default(), Vec::new(), Batch::new(self.file));
        let keep = &mut |piece| keep(&mut batches, piece);
        while let Some(next @ (start, line)) = cursor.peek()
            && let Some(record) = cursor.pass(next, |walk| pass_object(&mut walker, walk, start))
        {
            batch.push(record, line, keep)?;
        }
        batch.flush_any(keep)?;
        Ok(cursor.into_part(batches))
    }
}

impl Divisible for SoundRecords<'_> {
    /// A brace that starts a line. Those within a record are mostly indented.
    fn guess_start(&self, text: &str, from: usize) -> Option<usize> {
        memchr::memmem::find(&text.as_bytes()[from..], b"\n{").map(|at| from + at + 1)
    }

    fn read(&self, text: &str, range: Range<usize>) -> Result<Part> {
        let cursor =
            || Cursor { text, end: range.start, range: range.clone(), in_array: self.in_array, line: 0 };
        let picked = self.members.map(|members| self.columns(members, cursor())).transpose()?;
        picked.flatten().map_or_else(|| self.documents(cursor()), Ok)
    }
}
