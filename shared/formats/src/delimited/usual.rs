//! Cuts a run of usual rows into columns, looking at 64 bytes at a time.
//!
//! A usual row is one line with a field for each column, not all of them blank, and no escape
//! between quotes. The first other row ends the run, and is left to the `tokenizer`.

use std::ops::Range;

use wide::u8x16;

use super::Settings;
use super::tokenizer::{RowEnd, Tokenizer};
use crate::texts::Texts;

/// So few stay in the processor's nearest cache, with their text, until they are copied.
const FIELDS_AT_ONCE: usize = 1024;

pub(super) struct Usual {
    delimiter: u8,
    quote: u8,
    escape: u8,
    /// Whether a row may end in `\n`, and in `\r\n`.
    breaks: (bool, bool),
    width: usize,
    /// Room for those of a few rows.
    fields: Vec<Span>,
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    end: u32,
    quoted: bool,
}

impl Span {
    fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// The positions of the bytes that can have a meaning.
struct Marks<'a> {
    text: &'a [u8],
    wanted: [u8x16; 5],
    /// The end of the 64 bytes that `bits` stands for.
    end: usize,
    bits: u64,
}

impl Marks<'_> {
    /// `None` within 64 bytes of the text's end.
    #[inline(always)]
    fn next(&mut self) -> Option<(usize, u8)> {
        while self.bits == 0 {
            let block = self.text.get(self.end..)?.first_chunk::<64>()?;
            for (index, lane) in block.as_chunks::<16>().0.iter().enumerate() {
                let lane = u8x16::from_array(*lane);
                let found = self.wanted.iter().fold(u8x16::ZERO, |found, &byte| found | lane.simd_eq(byte));
                self.bits |= u64::from(found.to_bitmask()) << (16 * index);
            }
            self.end += 64;
        }
        let at = self.end - 64 + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some((at, self.text[at]))
    }
}

impl Usual {
    /// `None` for a layout in which no row is usual.
    pub fn of(settings: &Settings, tokenizer: &Tokenizer, width: usize) -> Option<Self> {
        let (&[delimiter], quote) = (tokenizer.delimiter.as_bytes(), settings.quote?) else { return None };
        let breaks = match &tokenizer.row_end {
            RowEnd::AnyBreak => (true, true),
            RowEnd::Exactly(text) => (text == "\n", text == "\r\n"),
        };
        let escape = settings.escape.unwrap_or(quote);
        let is_apart = ![delimiter, quote, escape].iter().any(|byte| b"\r\n".contains(byte));
        (width > 1 && is_apart && (breaks.0 || breaks.1)).then(|| Self {
            delimiter,
            quote,
            escape,
            breaks,
            width,
            fields: vec![Span::default(); width * (FIELDS_AT_ONCE / width).max(16)],
        })
    }

    /// Adds up to `most` rows from the start of `text` to `columns`, of those that start before `stop`. Gives
    /// their number and length.
    pub fn take(
        &mut self,
        text: &[u8],
        (most, stop): (usize, usize),
        settings: &Settings,
        columns: &mut [Texts],
    ) -> (usize, usize) {
        let wanted = [self.delimiter, self.quote, self.escape, b'\r', b'\n'].map(u8x16::splat);
        let (mut marks, mut count, mut length) = (Marks { text, wanted, end: 0, bits: 0 }, 0, 0);
        let mut fields = std::mem::take(&mut self.fields);
        loop {
            let mut filled = 0;
            for row in fields.chunks_exact_mut(self.width).take(most - count) {
                let Some(end) = (length < stop).then(|| self.row(&mut marks, length, row)).flatten() else {
                    break;
                };
                (count, length, filled) = (count + 1, end, filled + self.width);
            }
            self.copy(text, &fields[..filled], settings, columns);
            if filled < fields.len() {
                self.fields = fields;
                return (count, length);
            }
        }
    }

    fn copy(&self, text: &[u8], fields: &[Span], settings: &Settings, columns: &mut [Texts]) {
        let longest_null = settings.nulls.iter().map(String::len).max().unwrap_or(0);
        let is_null = |span: &Span| {
            span.range().len() <= longest_null && !span.quoted && settings.is_null(&text[span.range()])
        };
        for (index, column) in columns.iter_mut().enumerate() {
            let mut rest = fields;
            while !rest.is_empty() {
                let spans = rest.chunks_exact(self.width).map(|row| &row[index]);
                let null = spans.clone().position(is_null);
                column.extend(text, spans.take(null.unwrap_or(usize::MAX)).map(|span| span.range()));
                let Some(row) = null else { break };
                column.push(None);
                rest = &rest[(row + 1) * self.width..];
            }
        }
    }

    /// Notes in `row` the fields of the one at `start`, and gives its end.
    #[inline(always)]
    fn row(&self, marks: &mut Marks, mut start: usize, row: &mut [Span]) -> Option<usize> {
        let (text, (mut at, mut byte)) = (marks.text, (0, self.delimiter));
        for span in row.iter_mut() {
            (byte == self.delimiter).then_some(())?;
            (at, byte) = marks.next()?;
            *span = Span { start: start as u32, end: at as u32, quoted: false };
            if byte == self.quote && at == start {
                let closed = self.closing_quote(marks)?;
                *span = Span { start: span.start + 1, end: closed as u32, quoted: true };
                (at, byte) = marks.next().filter(|(at, _)| *at == closed + 1)?;
            }
            start = at + 1;
        }
        let end = match byte {
            b'\n' if self.breaks.0 => at + 1,
            b'\r' if self.breaks.1 && marks.next()? == (at + 1, b'\n') => at + 2,
            _ => return None,
        };
        let is_filled = |span: &Span| {
            span.quoted || (span.end > span.start && text[span.start as usize].is_ascii_graphic())
        };
        row.iter().any(is_filled).then_some(end)
    }

    #[inline(always)]
    fn closing_quote(&self, marks: &mut Marks) -> Option<usize> {
        loop {
            match marks.next()? {
                (at, byte) if byte == self.quote => return Some(at),
                (_, byte) if byte != self.delimiter => return None,
                _ => {}
            }
        }
    }
}
