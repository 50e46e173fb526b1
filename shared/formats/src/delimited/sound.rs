//! Reads a run of rows about which there is nothing to say, on any thread.

use std::ops::Range;

use gristmill_connector_api::Result;
use gristmill_rows::Unit;

use super::Settings;
use super::tokenizer::{Record, RowEnd, Tokenizer};
use super::usual::Usual;
use crate::parts::{Divisible, Part, keep};
use crate::text_batch::TextBatch;
use crate::{BATCH_BYTES, BATCH_ROWS};

/// How many line breaks are tried for a row's start.
const MOST_GUESSES: usize = 64;
/// The bytes by which a part's columns are sized.
const SAMPLE: usize = 16 << 10;

pub(super) struct SoundRows<'a> {
    pub file: &'a str,
    pub names: Vec<String>,
    pub settings: &'a Settings,
    pub tokenizer: Tokenizer,
}

impl TextBatch<'_> {
    /// Takes the usual rows that start in `range`, whose first is on `line`. Gives their number and length.
    pub(super) fn take_usual(
        &mut self,
        usual: &mut Usual,
        (text, range): (&str, Range<usize>),
        line: u64,
        settings: &Settings,
    ) -> (u64, usize) {
        let room = (BATCH_ROWS - self.lines.len() - self.rejected.len(), range.len().min(BATCH_BYTES));
        let rest = &text.as_bytes()[range.start..];
        let (count, length) =
            usual.take(&rest[..rest.len().min(2 * BATCH_BYTES)], room, settings, &mut self.columns);
        self.lines.extend((line..).take(count));
        self.bytes += length;
        (count as u64, length)
    }
}

impl SoundRows<'_> {
    /// Reads the record `at` into `record`. False unless it is whole and sound, with something in it.
    fn record(&self, text: &str, at: usize, record: &mut Record) -> bool {
        self.tokenizer.record(text, at, false, record)
            && record.flaw.is_none()
            && record.fields.len() == self.names.len()
            && !record.fields.iter().all(|field| field.is_blank(text))
    }

    /// False if one of its values is in doubt.
    fn push(&self, text: &str, record: &Record, batch: &mut TextBatch) -> bool {
        let values = record.fields.iter().map(|field| {
            let is_null = !field.quoted && self.settings.is_null(field.raw(text).as_bytes());
            if is_null { Some(None) } else { self.tokenizer.value(text, field).map(Some) }
        });
        let Some(values) = values.collect::<Option<Vec<_>>>() else { return false };
        batch.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value.as_deref()));
        true
    }
}

impl Divisible for SoundRows<'_> {
    fn guess_start(&self, text: &str, from: usize) -> Option<usize> {
        let row_end = match &self.tokenizer.row_end {
            RowEnd::AnyBreak => "\n",
            RowEnd::Exactly(own) => own,
        };
        let mut record = Record::default();
        let starts = text[from..].match_indices(row_end).map(|(at, _)| from + at + row_end.len());
        starts.take(MOST_GUESSES).find(|&start| {
            self.record(text, start, &mut record) && self.record(text, record.end, &mut record)
        })
    }

    fn read(&self, text: &str, range: Range<usize>) -> Result<Part> {
        let (mut batches, mut batch) =
            (Vec::new(), TextBatch::new(self.file, Unit::Line, self.names.clone()));
        let keep = &mut |piece| keep(&mut batches, piece);
        let mut usual = Usual::of(self.settings, &self.tokenizer, self.names.len());
        let (mut record, mut at, mut line) = (Record::default(), range.start, 0);
        let mut stop = range.end.min(at + SAMPLE);
        while at < range.end {
            if at >= stop {
                let factor = (range.end - at) * 9 / 8 / (at - range.start) + 1;
                batch.columns.iter_mut().for_each(|column| column.expect(factor));
                stop = range.end;
            }
            let taken =
                usual.as_mut().map(|usual| batch.take_usual(usual, (text, at..stop), line, self.settings));
            if let Some((count @ 1.., length)) = taken {
                (at, line) = (at + length, line + count);
            } else if self.record(text, at, &mut record) && self.push(text, &record, &mut batch) {
                batch.lines.push(line);
                batch.bytes += record.end - at;
                (at, line) = (record.end, line + 1 + record.inner_lines);
            } else {
                break;
            }
            batch.flush_if_full(keep)?;
        }
        batch.flush_any(keep)?;
        Ok(Part { batches, length: at - range.start, line_breaks: line })
    }
}
