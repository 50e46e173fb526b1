//! Cuts text into records and fields.

use std::borrow::Cow;

use gristmill_rows::MOST_COLUMNS;

use super::Settings;

/// How records end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum RowEnd {
    /// `\r\n`, `\n` or `\r`.
    AnyBreak,
    Exactly(String),
}

#[derive(Clone)]
pub(super) struct Tokenizer {
    pub delimiter: String,
    pub row_end: RowEnd,
    quote: Option<u8>,
    escape: Option<u8>,
    is_escape_assumed: bool,
    /// The bytes at which an unquoted field may end.
    stops: [bool; 256],
}

#[derive(Clone, Copy)]
pub(super) struct Field {
    start: usize,
    end: usize,
    pub quoted: bool,
    escaped: bool,
}

#[derive(Default)]
pub(super) struct Record {
    pub fields: Vec<Field>,
    /// Where the next one starts.
    pub end: usize,
    /// Line breaks within quotes.
    pub inner_lines: u64,
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    TextAfterQuote,
    UnclosedQuote,
    TooManyFields,
}

impl Field {
    pub fn raw<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start..self.end]
    }

    pub fn is_blank(&self, text: &str) -> bool {
        !self.quoted && self.raw(text).trim().is_empty()
    }
}

impl Tokenizer {
    pub fn new(settings: &Settings, delimiter: &str, row_end: RowEnd) -> Self {
        let mut stops = [false; 256];
        let row_starts = match &row_end {
            RowEnd::AnyBreak => b"\r\n",
            RowEnd::Exactly(text) => &text.as_bytes()[..1],
        };
        // Outside quotes, the escape character is special only where there is no quote character.
        let escape = settings.escape.filter(|_| settings.quote.is_none());
        for &byte in row_starts.iter().chain(delimiter.as_bytes().first()).chain(&escape) {
            stops[usize::from(byte)] = true;
        }
        Self {
            delimiter: delimiter.to_owned(),
            row_end,
            quote: settings.quote,
            escape: settings.escape,
            is_escape_assumed: settings.is_escape_assumed,
            stops,
        }
    }

    /// The most bytes that end a row.
    pub fn longest_row_end(&self) -> usize {
        match &self.row_end {
            RowEnd::AnyBreak => 2,
            RowEnd::Exactly(text) => text.len(),
        }
    }

    /// The length of the row delimiter that `rest` starts with.
    #[inline]
    fn row_end_at(&self, rest: &[u8]) -> Option<usize> {
        match (&self.row_end, rest) {
            (RowEnd::AnyBreak, [b'\r', b'\n', ..]) => Some(2),
            (RowEnd::AnyBreak, [b'\r' | b'\n', ..]) => Some(1),
            (RowEnd::AnyBreak, _) => None,
            (RowEnd::Exactly(text), _) => rest.starts_with(text.as_bytes()).then_some(text.len()),
        }
    }

    #[inline]
    fn delimiter_at(&self, rest: &[u8]) -> bool {
        match self.delimiter.as_bytes() {
            [] => false,
            [only] => rest.first() == Some(only),
            several => rest.starts_with(several),
        }
    }

    /// Reads the record at `at` into `record`. False if `text` may stop short of its end.
    #[inline]
    pub fn record(&self, text: &str, mut at: usize, ended: bool, record: &mut Record) -> bool {
        let bytes = text.as_bytes();
        record.fields.clear();
        (record.inner_lines, record.flaw) = (0, None);
        loop {
            let mut field = Field { start: at, end: at, quoted: false, escaped: false };
            if let Some(quote) = self.quote.filter(|quote| bytes.get(at) == Some(quote)) {
                at = self.quoted(bytes, quote, &mut field, record);
                let closed = at;
                at = self.unquoted(bytes, at, &mut field);
                if bytes[closed..at].iter().any(|&byte| byte != b' ') {
                    match self.starts_with_quotation(text, &field, &bytes[closed..at]) {
                        true => (field.start, field.end, field.quoted) = (field.start - 1, at, false),
                        false => _ = record.flaw.get_or_insert(Flaw::TextAfterQuote),
                    }
                }
            } else {
                at = self.unquoted(bytes, at, &mut field);
                field.end = at;
            }
            if record.fields.len() < MOST_COLUMNS {
                record.fields.push(field);
            } else if record.flaw != Some(Flaw::UnclosedQuote) {
                record.flaw = Some(Flaw::TooManyFields);
            }
            match self.row_end_at(&bytes[at..]) {
                None if at < bytes.len() => at += self.delimiter.len(),
                length => {
                    record.end = at + length.unwrap_or(0);
                    // At the window's edge, "\r" may be half of "\r\n".
                    return ended || record.end < bytes.len();
                }
            }
        }
    }

    /// Whether a field is plain text whose first words are in quotes, as in `"A" is the rate`. One that
    /// is quoted as a whole, with bare quotes inside, could have been cut anywhere.
    #[cold]
    fn starts_with_quotation(&self, text: &str, quoted: &Field, rest: &[u8]) -> bool {
        let (words, is_quote) = (quoted.raw(text), |byte: &&u8| Some(**byte) == self.quote);
        let is_whole = !quoted.escaped && !words.contains(['\r', '\n']);
        let holds_delimiter = !self.delimiter.is_empty() && words.contains(&self.delimiter);
        let pairs_up = rest.iter().filter(is_quote).count() % 2 == 0;
        let ends_in_quote = rest.trim_ascii_end().last().as_ref().is_some_and(is_quote);
        is_whole && !holds_delimiter && rest[0] == b' ' && pairs_up && !ends_in_quote
    }

    /// Gives the position of the next delimiter of either kind, or the text's end.
    #[inline]
    fn unquoted(&self, bytes: &[u8], mut at: usize, field: &mut Field) -> usize {
        loop {
            while at < bytes.len() && !self.stops[usize::from(bytes[at])] {
                at += 1;
            }
            let rest = &bytes[at..];
            if rest.is_empty() || self.delimiter_at(rest) || self.row_end_at(rest).is_some() {
                return at;
            }
            let escapes = self.quote.is_none() && Some(rest[0]) == self.escape && rest.len() > 1;
            field.escaped |= escapes;
            at += 1 + usize::from(escapes);
        }
    }

    /// Gives the position after the closing quote.
    fn quoted(&self, bytes: &[u8], quote: u8, field: &mut Field, record: &mut Record) -> usize {
        let escape = self.escape.unwrap_or(quote);
        (field.start, field.quoted) = (field.start + 1, true);
        let mut at = field.start;
        while let Some(found) = memchr::memchr3(quote, escape, b'\n', &bytes[at..]) {
            at += found;
            let (byte, next) = (bytes[at], bytes.get(at + 1).copied());
            if byte != b'\n' && (next == Some(byte) || (byte == escape && next == Some(quote))) {
                field.escaped = true;
                at += 1;
            } else if byte == quote {
                field.end = at;
                return at + 1;
            }
            record.inner_lines += u64::from(byte == b'\n');
            at += 1;
        }
        record.flaw = Some(Flaw::UnclosedQuote);
        field.end = bytes.len();
        field.end
    }

    /// The field's text. An escape character before an ordinary one stands for itself. `None` if no
    /// `escapeChar` is declared, and the field does not show whether its backslashes are escapes.
    #[inline]
    pub fn value<'a>(&self, text: &'a str, field: &Field) -> Option<Cow<'a, str>> {
        let raw = field.raw(text);
        if !field.escaped {
            return Some(raw.into());
        }
        let is_plain = self.is_escape_assumed && self.has_plain_backslashes(raw)?;
        let (quote, escape) = (self.quote.map(char::from), self.escape.filter(|_| !is_plain).map(char::from));
        let special = |next: char| match quote {
            Some(quote) => next == quote || Some(next) == escape,
            None => next.encode_utf8(&mut [0; 4]).bytes().next().is_some_and(|byte| self.is_protected(byte)),
        };
        let mut characters = raw.chars().peekable();
        let unescaped = std::iter::from_fn(|| {
            let c = characters.next()?;
            let marks = Some(c) == escape || Some(c) == quote;
            Some(characters.next_if(|&next| marks && special(next)).unwrap_or(c))
        });
        Some(unescaped.collect::<String>().into())
    }

    /// Whether a writer that escapes would escape `byte`.
    fn is_protected(&self, byte: u8) -> bool {
        self.quote.map_or(self.stops[usize::from(byte)], |quote| byte == quote)
    }

    /// A writer that escapes with backslashes never leaves one alone, and never doubles a quote. One
    /// that does not has no other way to a quote.
    fn has_plain_backslashes(&self, raw: &str) -> Option<bool> {
        let (mut plain, mut escapes, mut pairs) = (false, false, false);
        let mut bytes = raw.bytes();
        while let Some(byte) = bytes.next() {
            match byte {
                b'\\' => match bytes.next() {
                    Some(b'\\') => pairs = true,
                    Some(next) if self.is_protected(next) => escapes = true,
                    _ => plain = true,
                },
                _ => plain |= Some(byte) == self.quote,
            }
        }
        (plain != escapes || !(plain || pairs)).then_some(plain)
    }
}
