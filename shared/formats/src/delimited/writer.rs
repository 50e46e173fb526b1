//! Writes rows as delimited text that reads back the same.

use std::ops::Range;

use gristmill_connector_api::{Error, Result};
use gristmill_rows::{Cell, Column, InterimType, RejectedRow, Rows, SHORT_TEXT, TRUNCATION_REMEDY};
use rayon::prelude::*;

use super::Settings;

pub(crate) struct Writer {
    settings: Settings,
    delimiter: String,
    row_delimiter: String,
    /// The bytes that could be taken for a delimiter, a quote or an escape.
    special: [bool; 256],
    /// Whether a value that is not text never needs quotes or an escape.
    typed_is_plain: bool,
    allows_truncation: bool,
    started: bool,
}

/// How many cells a thread takes at a time.
const SHARE: usize = 8192;
/// All that numbers, times, flags, GUIDs and Base64 are spelt with, besides letters and digits.
const TYPED_MARKS: &[u8] = b"+-./:= ";

const UNPROTECTED: &str =
    "The value holds a delimiter, and the sink has no 'quoteChar' or 'escapeChar' to protect it. Set one.";

impl Writer {
    pub fn new(settings: &Settings, allows_truncation: bool) -> Self {
        let delimiter = settings.delimiter.clone().unwrap_or(",".to_owned());
        let row_delimiter = settings.row_delimiter.clone().unwrap_or("\r\n".to_owned());
        let breaks: &[u8] = if row_delimiter.contains(['\r', '\n']) { b"\r\n" } else { b"" };
        let starts = [&delimiter, &row_delimiter].map(|text| text.bytes().next());
        let mut special = [false; 256];
        for byte in starts
            .into_iter()
            .chain([settings.quote, settings.escape])
            .flatten()
            .chain(breaks.iter().copied())
        {
            special[usize::from(byte)] = true;
        }
        let in_typed = |byte: u8| byte.is_ascii_alphanumeric() || TYPED_MARKS.contains(&byte);
        let typed_is_plain = !(0..=u8::MAX).any(|byte| special[usize::from(byte)] && in_typed(byte));
        Self {
            settings: settings.clone(),
            delimiter,
            row_delimiter,
            special,
            typed_is_plain,
            allows_truncation,
            started: false,
        }
    }

    /// Adds the bytes to `out`, in parts.
    pub fn write(&mut self, rows: &Rows, out: &mut Vec<Vec<u8>>) -> Result<Vec<RejectedRow>> {
        let columns = Column::of(&rows.batch)?;
        if !columns.is_empty() && !std::mem::replace(&mut self.started, true) {
            let start = self.start(&columns);
            out.push(start.map_err(|cause| Error::user("InvalidColumn", format!("In the header: {cause}")))?);
        }
        let step = SHARE.div_ceil(columns.len().max(1));
        let share = |start: usize| {
            let range = start..rows.len().min(start + step);
            let plain = self.plain_lines(&columns, range.clone());
            plain.map_or_else(|| self.lines(rows, &columns, range), |lines| (lines, Vec::new()))
        };
        let (parts, rejected): (Vec<_>, Vec<_>) =
            (0..rows.len()).into_par_iter().step_by(step).map(share).unzip();
        out.extend(parts);
        Ok(rejected.concat())
    }

    fn lines(&self, rows: &Rows, columns: &[Column], range: Range<usize>) -> (Vec<u8>, Vec<RejectedRow>) {
        let encoding = self.settings.encoding;
        let mut text = String::with_capacity(range.len() * columns.len() * 16);
        let (mut encoded, mut rejected) = (Vec::new(), Vec::new());
        for row in range {
            let start = text.len();
            if let Err((column, message)) = self.line(columns, row, &mut text) {
                rejected.push(rows.reject(row, Some(column), "DelimitedTextBadDataDetected", message));
                text.truncate(start);
            } else if !encoding.is_utf8() {
                match encoding.encode(&text) {
                    Ok(bytes) => encoded.extend_from_slice(&bytes),
                    Err(cause) => rejected.push(rows.reject(row, None, "InvalidEncoding", cause)),
                }
                text.clear();
            }
        }
        (if encoding.is_utf8() { text.into_bytes() } else { encoded }, rejected)
    }

    /// The same faster, where each text gets quotes and needs no escape, and no other value needs either.
    fn plain_lines(&self, columns: &[Column], range: Range<usize>) -> Option<Vec<u8>> {
        let Settings { quote, escape, nulls, quote_all_text, encoding, .. } = &self.settings;
        let (quote, &[delimiter]) = ((*quote)?, self.delimiter.as_bytes()) else { return None };
        let is_like_typed = |null: &String| !["", "\\N", "NULL"].contains(&null.as_str());
        if !(self.typed_is_plain && *quote_all_text && encoding.is_utf8()) || nulls.iter().any(is_like_typed)
        {
            return None;
        }
        let mut room = range.len() * (columns.len() * (SHORT_TEXT + 1) + self.row_delimiter.len());
        for text in columns.iter().filter_map(|column| column.text_of(range.clone())) {
            room += memchr::memchr2(quote, escape.unwrap_or(quote), text).is_none().then_some(text.len())?;
        }
        let (mut lines, mut at, mut other) = (vec![0; room], 0, String::new());
        let (out, put) = (&mut lines[..], |out: &mut [u8], at: usize, text: &str| {
            out[at..at + text.len()].copy_from_slice(text.as_bytes());
            text.len()
        });
        for row in range {
            for column in columns {
                at += match column.cell(row) {
                    Cell::Null => put(out, at, &nulls[0]),
                    Cell::String(text) if column.kind() == InterimType::String => {
                        (out[at], out[at + text.len() + 1]) = (quote, quote);
                        put(out, at + 1, text) + 2
                    }
                    Cell::String(_) | Cell::Json(_) | Cell::Bytes(_) => return None,
                    cell => cell.write_short(out[at..].first_chunk_mut()?).or_else(|| {
                        other.clear();
                        cell.write_text(&mut other);
                        (other.len() <= SHORT_TEXT).then(|| put(out, at, &other))
                    })?,
                };
                (out[at], at) = (delimiter, at + 1);
            }
            at = at.checked_sub(1).filter(|_| !columns.is_empty())?;
            self.row_delimiter.bytes().for_each(|byte| (out[at], at) = (byte, at + 1));
        }
        lines.truncate(at);
        Some(lines)
    }

    /// The error is the column whose value cannot be written, and why.
    #[inline(always)]
    fn line<'a>(
        &self,
        columns: &[Column<'a>],
        row: usize,
        out: &mut String,
    ) -> Result<(), (&'a str, String)> {
        for (index, column) in columns.iter().enumerate() {
            match self.delimiter.as_bytes() {
                _ if index == 0 => {}
                &[only] => out.push(char::from(only)),
                _ => out.push_str(&self.delimiter),
            }
            let (start, typed) = (out.len(), &mut None);
            let (text, is_text) = match column.cell(row) {
                Cell::Null => {
                    out.push_str(&self.settings.nulls[0]);
                    continue;
                }
                Cell::String(text) | Cell::Json(text) => (text, true),
                cell => {
                    cell.write_text(out);
                    if self.typed_is_plain && !self.settings.is_null(&out.as_bytes()[start..]) {
                        continue;
                    }
                    (typed.insert(out.split_off(start)).as_str(), false)
                }
            };
            let like_null = self.settings.is_null(text.as_bytes());
            if like_null
                && self.settings.quote.is_none()
                && text == self.settings.nulls[0]
                && !self.allows_truncation
            {
                let message = format!(
                    "'{text}' is also how the sink writes null. Give the sink a 'quoteChar' or another 'nullValue', or the value is lost. {TRUNCATION_REMEDY}."
                );
                return Err((column.name(), message));
            }
            if !self.field(text, like_null || (is_text && self.settings.quote_all_text), out) {
                return Err((column.name(), UNPROTECTED.to_owned()));
            }
        }
        out.push_str(&self.row_delimiter);
        Ok(())
    }

    fn start(&self, columns: &[Column]) -> Result<Vec<u8>, String> {
        if self.delimiter.is_empty() && columns.len() > 1 {
            return Err("With an empty 'columnDelimiter' there can be only one column. Set one.".to_owned());
        }
        let mut out = self.settings.encoding.mark().into_owned();
        if self.settings.header {
            let mut line = String::new();
            for (index, column) in columns.iter().enumerate() {
                line.push_str(if index == 0 { "" } else { &self.delimiter });
                self.field(column.name(), column.name().trim() != column.name(), &mut line)
                    .then_some(())
                    .ok_or(UNPROTECTED)?;
            }
            out.extend_from_slice(&self.settings.encoding.encode(&(line + &self.row_delimiter))?);
        }
        Ok(out)
    }

    /// False if the settings give no way to write `text`.
    #[inline(always)]
    fn field(&self, text: &str, quote_anyway: bool, line: &mut String) -> bool {
        let is_special = |byte: u8| self.special[usize::from(byte)];
        let is_quoted = quote_anyway && self.settings.quote.is_some();
        match (self.settings.quote.map(char::from), self.settings.escape.map(char::from)) {
            _ if !(is_quoted || text.bytes().any(is_special)) => {
                line.push_str(text);
            }
            (Some(quote), escape) => {
                let escape = escape.unwrap_or(quote);
                line.push(quote);
                let mut done = 0;
                for at in memchr::memchr2_iter(quote as u8, escape as u8, text.as_bytes()) {
                    line.push_str(&text[std::mem::replace(&mut done, at)..at]);
                    line.push(escape);
                }
                line.push_str(&text[done..]);
                line.push(quote);
            }
            (None, Some(escape)) => {
                for (at, c) in text.char_indices() {
                    line.extend(is_special(text.as_bytes()[at]).then_some(escape).into_iter().chain([c]));
                }
            }
            (None, None) => {
                // The value's end and the delimiter that follows could spell one too early.
                let early = |delimiter: &str| {
                    !delimiter.is_empty() && format!("{text}{delimiter}").find(delimiter) != Some(text.len())
                };
                line.push_str(text);
                let breaks = is_special(b'\n') && text.contains(['\r', '\n']);
                return !(early(&self.delimiter) || early(&self.row_delimiter) || breaks);
            }
        }
        true
    }
}
