//! Reads delimited text into batches of strings.

use std::borrow::Cow;

use gristmill_connector_api::{Error, Meter, Result};
use gristmill_rows::{MOST_COLUMNS, RejectedRow, RowError, RowPlace, Unit};

use super::sound::SoundRows;
use super::tokenizer::{Field, Flaw, Record, Tokenizer};
use super::usual::Usual;
use super::{Settings, footer, header, layout, title};
use crate::Emit;
use crate::encoding::Text;
use crate::parts::Parts;
use crate::text_batch::TextBatch;

const LONGEST_RECORD: usize = 64 << 20;

/// A place in a file, and the record that was last read there.
struct Records<'a> {
    text: Text<'a>,
    tokenizer: Tokenizer,
    record: Record,
    start: usize,
    line: u64,
    next_line: u64,
    /// How many columns the first lines show.
    sampled_width: usize,
}

impl Records<'_> {
    #[inline]
    fn next(&mut self) -> Result<bool> {
        (self.start, self.line) = (self.record.end, self.next_line);
        while !self.tokenizer.record(&self.text.window, self.start, self.text.ended, &mut self.record) {
            if self.text.window.len() - self.start > LONGEST_RECORD + self.tokenizer.longest_row_end() {
                return Err(self.too_long());
            }
            self.text.advance(std::mem::take(&mut self.start), self.line)?;
        }
        if self.record.end - self.start > LONGEST_RECORD && self.raw().len() > LONGEST_RECORD {
            return Err(self.too_long());
        }
        self.next_line = self.line + 1 + self.record.inner_lines;
        Ok(self.start < self.text.window.len())
    }

    #[cold]
    fn too_long(&self) -> Error {
        let message = "The row is longer than 64 MiB. Check for an unclosed quote, and check 'rowDelimiter'.";
        self.error("DelimitedTextRowTooLong", message.to_owned()).into()
    }

    /// Skipping a row for its backslashes would lose a good one, so this fails the file.
    #[inline]
    fn value(&self, field: &Field) -> Result<Cow<'_, str>> {
        self.tokenizer.value(&self.text.window, field).ok_or_else(|| {
            let shown: String = field.raw(&self.text.window).chars().take(100).collect();
            let message = format!(
                "The backslashes in '{shown}' may be escapes or ordinary text. Set 'escapeChar': to a backslash if they are escapes, as Data Factory writes them, or else to the quote character."
            );
            self.error("DelimitedTextBadDataDetected", message).into()
        })
    }

    /// Makes `next` give the same record again.
    fn back(&mut self) {
        (self.record.end, self.next_line) = (self.start, self.line);
    }

    /// Moves to the next record that has something in it.
    fn next_filled(&mut self) -> Result<bool> {
        while self.next()? {
            if !self.is_blank() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_blank(&self) -> bool {
        self.record.flaw.is_none() && self.record.fields.iter().all(|field| field.is_blank(&self.text.window))
    }

    fn raw(&self) -> &str {
        self.text.window[self.start..self.record.end].trim_end_matches(['\r', '\n'])
    }

    fn error(&self, code: &str, message: String) -> RowError {
        let place =
            RowPlace { name: self.text.name.to_owned(), unit: Unit::Line, position: self.line, column: None };
        RowError { code: code.to_owned(), message, place }
    }

    /// Why the record is no row of `width` columns. An unclosed quote has swallowed all that
    /// follows, so it cannot be skipped.
    #[inline]
    fn flaw(&self, width: usize, first_line: u64) -> Result<Option<RowError>> {
        const ESCAPE: &str =
            "If a backslash is ordinary text in this file, set 'escapeChar' to the quote character.";
        let fields = &self.record.fields;
        let (code, advice) = match self.record.flaw {
            Some(Flaw::UnclosedQuote) => {
                let message = format!("A quote that opens in this row is never closed. {ESCAPE}");
                return Err(self.error("DelimitedTextBadDataDetected", message).into());
            }
            Some(Flaw::TextAfterQuote) => {
                let message =
                    format!("Text follows a closing quote. Escape the quotes within a value. {ESCAPE}");
                return Ok(Some(self.error("DelimitedTextBadDataDetected", message)));
            }
            Some(Flaw::TooManyFields) => {
                let message = format!("The row has more than {MOST_COLUMNS} columns. Check 'rowDelimiter'.");
                return Ok(Some(self.error("DelimitedTextTooManyColumns", message)));
            }
            None if fields.len() < width => ("DelimitedTextLessColumnsThanDefined", "Complete the row"),
            None if fields[width..].iter().all(|field| field.raw(&self.text.window).is_empty()) => {
                return Ok(None);
            }
            None => ("DelimitedTextMoreColumnsThanDefined", "Quote the values that hold the delimiter"),
        };
        let message = format!(
            "The row has {} column(s), and line {first_line} has {width}. {advice}, check 'columnDelimiter', or pass over a title with 'skipLineCount'.",
            fields.len()
        );
        Ok(Some(self.error(code, message)))
    }

    fn names(&self, header: bool) -> Result<Vec<String>> {
        let refuse = |code, message: String| Err(Error::from(self.error(code, message)));
        let fields = self.record.fields.iter();
        if self.record.flaw == Some(Flaw::TooManyFields)
            && let Some(flaw) = self.flaw(fields.len(), self.line)?
        {
            return Err(flaw.into());
        } else if self.raw().contains('\0') && !self.tokenizer.delimiter.contains('\0') {
            let message = "The text holds NUL bytes, as UTF-16 or a compressed file does. Set 'encodingName' or the compression.";
            return refuse("InvalidEncoding", message.to_owned());
        } else if !header {
            return Ok((0..fields.len()).map(|index| format!("Prop_{index}")).collect());
        } else if let Some(flaw) = self.flaw(fields.len(), self.line)? {
            return Err(flaw.into());
        }
        let mut names =
            fields.map(|field| self.value(field).map(Cow::into_owned)).collect::<Result<Vec<_>>>()?;
        let named = names.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1);
        names.truncate(named.max(self.sampled_width));
        Ok(header::complete(names))
    }

    /// At an empty line: the lines of the footer, if the rest of the file is one.
    fn footer(&mut self, width: usize, rows_start_with_figure: bool) -> Result<Option<usize>> {
        if !self.text.ended && self.text.window.len() - self.start <= footer::LONGEST {
            self.text.advance(std::mem::take(&mut self.start), self.line)?;
            self.back();
            self.next()?;
        }
        let rest = &self.text.window[self.record.end..];
        let is_short = self.text.ended && rest.len() <= footer::LONGEST;
        Ok(is_short.then(|| footer::lines(rest, &self.tokenizer, width, rows_start_with_figure)).flatten())
    }

    /// Takes the rows that come next, for as long as a faster way than `next` has them.
    fn take_sound(
        &mut self,
        (sound, parts, usual): &mut (SoundRows, Parts, Option<Usual>),
        batch: &mut TextBatch,
        emit: Emit,
    ) -> Result<()> {
        loop {
            let (at, line) = (&mut self.record.end, self.next_line);
            let (line_breaks, length) = if let Some(part) = parts.take(&mut self.text, at, line, sound)? {
                let size = (part.line_breaks, part.length);
                batch.flush_any(emit).and_then(|()| part.emit(line, emit)).map(|()| size)?
            } else {
                let ahead = (self.text.window.as_str(), *at..parts.next_stop(&self.text));
                let taken = usual.as_mut().map(|usual| batch.take_usual(usual, ahead, line, sound.settings));
                batch.flush_if_full(emit).map(|()| taken.unwrap_or_default())?
            };
            (*at, self.next_line) = (*at + length, line + line_breaks);
            if length == 0 {
                return Ok(());
            }
        }
    }
}

/// Moves to the header, or else to the first row. False if the file has neither.
fn open<'a>(mut text: Text<'a>, settings: &Settings, meter: &Meter) -> Result<(Records<'a>, bool)> {
    text.advance(0, 1)?;
    let row_end = layout::row_end(settings, &text, meter);
    let plain = Settings { quote: None, escape: None, ..settings.clone() };
    let tokenizer = Tokenizer::new(&plain, "", row_end.clone());
    let mut records = Records {
        text,
        tokenizer,
        record: Record::default(),
        start: 0,
        line: 1,
        next_line: 1,
        sampled_width: 0,
    };
    let mut skipped = 0;
    while skipped < settings.skip_lines && records.next_filled()? {
        skipped += 1;
    }
    // Excel reads, and some programs write, a first line that names the delimiter.
    records.next()?;
    let announced = records.raw().strip_prefix("sep=").filter(|rest| rest.len() == 1).map(str::to_owned);
    if announced.is_none() {
        records.back();
    }
    let layout =
        layout::of(settings, &records.text, records.record.end, &row_end, announced.as_deref(), meter)?;
    (records.tokenizer, records.sampled_width) = (layout.tokenizer, layout.width);
    for _ in 0..layout.titles {
        records.next_filled()?;
    }
    // Without a header, a first row of empty values is a row like any other.
    let (mut found, first_line) = (records.next()?, records.line);
    while found && records.is_blank() && (settings.header || records.record.fields.len() == 1) {
        found = records.next()?;
    }
    if !settings.header && records.line > first_line && records.record.fields.len() == 1 {
        let name = records.text.name;
        meter.warn(format!(
            "'{name}' has one column and starts with empty lines, which were not taken for rows."
        ));
    }
    Ok((records, found))
}

pub(super) fn read(text: Text, settings: &Settings, meter: &Meter, parts: Parts, emit: Emit) -> Result<()> {
    let file = text.name;
    let (mut records, found) = open(text, settings, meter)?;
    let names = if found { records.names(settings.header)? } else { Vec::new() };
    let (width, first_line) = (names.len(), records.line);
    let is_spaced = |field: &Field| field.raw(&records.text.window).starts_with(' ');
    if settings.header && width > 1 && records.record.fields[1..width].iter().all(is_spaced) {
        let spaced = format!("{} ", records.tokenizer.delimiter.escape_default());
        meter.warn(format!("'{file}' has a space after each delimiter, which is kept as text. To drop it, set 'columnDelimiter' to '{spaced}'."));
    }
    if !settings.header {
        records.back();
    }
    let mut batch = TextBatch::new(file, Unit::Line, names.clone());
    // Rows of nothing wait, since those at a file's end are what a spreadsheet or an editor left there.
    // In a file of one column, an empty line is how null is written.
    let mut empty_lines = 0..0;
    let sound = SoundRows { file, names, settings, tokenizer: records.tokenizer.clone() };
    let mut faster = (sound, parts, Usual::of(settings, &records.tokenizer, width));
    let mut warned = width == 1;
    // Of the first row. Where empty lines lie among the rows, one says nothing about what follows it.
    let (mut starts_with_figure, mut may_have_footer) = (None, width > 1);
    loop {
        if empty_lines.is_empty() && starts_with_figure.is_some() {
            records.take_sound(&mut faster, &mut batch, emit)?;
        }
        if !records.next()? {
            break;
        }
        let blank = records.is_blank();
        if blank && may_have_footer {
            if let Some(count) = records.footer(width, starts_with_figure == Some(true))? {
                let line = records.line;
                meter.warn(format!(
                    "'{file}' has {count} line(s) of footer below its empty line {line}, which were left out."
                ));
                break;
            }
            may_have_footer = starts_with_figure.is_none();
        }
        let fields = &records.record.fields;
        if !blank {
            starts_with_figure.get_or_insert_with(|| title::is_figure(fields[0].raw(&records.text.window)));
        }
        if blank && fields.len() < width {
            continue;
        } else if blank && fields.iter().all(|field| field.raw(&records.text.window).is_empty()) {
            empty_lines = if empty_lines.is_empty() { records.line..records.line } else { empty_lines };
            empty_lines.end += 1;
            continue;
        }
        if !empty_lines.is_empty() && !std::mem::replace(&mut warned, true) {
            let line = empty_lines.start;
            meter.warn(format!("{file}, line {line}: The row has only empty values. Such rows are copied."));
        }
        for line in std::mem::take(&mut empty_lines) {
            batch.columns.iter_mut().for_each(|column| column.push((!settings.is_null(b"")).then_some("")));
            batch.lines.push(line);
            batch.bytes += width;
            batch.flush_if_full(emit)?;
        }
        batch.bytes += records.record.end - records.start;
        if let Some(error) = records.flaw(width, first_line)? {
            batch.rejected.push(RejectedRow { error, data: records.raw().to_owned() });
        } else {
            let window = records.text.window.as_str();
            for (column, field) in batch.columns.iter_mut().zip(&records.record.fields) {
                let is_null = !field.quoted && settings.is_null(field.raw(window).as_bytes());
                column.push((!is_null).then(|| records.value(field)).transpose()?.as_deref());
            }
            batch.lines.push(records.line);
        }
        batch.flush_if_full(emit)?;
    }
    if !empty_lines.is_empty() {
        let count = empty_lines.count();
        meter.warn(format!("'{file}' ends in empty lines ({count}), which were not taken for rows."));
    }
    batch.flush(emit)
}
