//! `encodingName`. A byte or a character that does not fit is an error, never a replacement mark.

use std::borrow::Cow;
use std::io::BufRead;

use encoding_rs::{Decoder, DecoderResult, UTF_8, UTF_16BE, UTF_16LE};
use gristmill_connector_api::{Error, Result};
use gristmill_definitions::Properties;

use crate::read::unreadable;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Encoding {
    codec: &'static encoding_rs::Encoding,
    /// Whether a written file starts with a byte order mark.
    marked: bool,
    /// The library treats ASCII and Latin-1 as windows-1252, which has more characters.
    highest: char,
}

impl Default for Encoding {
    fn default() -> Self {
        Self { codec: UTF_8, marked: false, highest: char::MAX }
    }
}

impl Encoding {
    /// For reading.
    pub fn of(codec: &'static encoding_rs::Encoding) -> Self {
        Self { codec, ..Self::default() }
    }

    pub fn from_settings(properties: &Properties) -> Self {
        let default = Self::default();
        let name = properties.nonempty_text("encodingName").unwrap_or_default();
        let label = name.trim().to_lowercase();
        let highest = match label.as_str() {
            "" | "utf-8 without bom" => return default,
            "us-ascii" | "ascii" => '\x7f',
            "iso-8859-1" => '\u{ff}',
            _ => char::MAX,
        };
        let Some(codec) = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) else {
            let message =
                format!("Gristmill does not know the encoding '{name}'. Convert the files to UTF-8.");
            properties.unsupported("encodingName", message);
            return default;
        };
        Self { codec, marked: [UTF_8, UTF_16LE, UTF_16BE].contains(&codec), highest }
    }

    /// Whether the dataset leaves it open.
    pub fn is_default(&self) -> bool {
        self.is_utf8() && !self.marked
    }

    pub fn is_utf8(&self) -> bool {
        self.codec == UTF_8
    }

    pub fn mark(&self) -> Cow<'static, [u8]> {
        self.encode(if self.marked { "\u{feff}" } else { "" }).unwrap_or_default()
    }

    /// The error is a sentence about the first character that the encoding lacks.
    pub fn encode<'a>(&self, text: &'a str) -> Result<Cow<'a, [u8]>, String> {
        if self.is_utf8() {
            return Ok(text.as_bytes().into());
        } else if [UTF_16LE, UTF_16BE].contains(&self.codec) {
            let bytes = if self.codec == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(bytes).collect());
        }
        let (bytes, _, lacking) = self.codec.encode(text);
        let lacks = |&c: &char| c > self.highest || (lacking && self.codec.encode(&c.to_string()).2);
        match text.chars().find(lacks) {
            None => Ok(bytes),
            Some(c) => Err(format!("The sink's encoding has no '{c}'. Set its 'encodingName' to UTF-8.")),
        }
    }
}

/// A window on a file's text, which grows at its end and is cut at its start.
pub(crate) struct Text<'a> {
    pub name: &'a str,
    pub window: String,
    /// How many bytes of text came before it.
    pub dropped: u64,
    /// Whether the window reaches the file's end.
    pub ended: bool,
    input: &'a mut dyn BufRead,
    decoder: Decoder,
    /// The window reaches a byte that is not text.
    broken: bool,
}

impl<'a> Text<'a> {
    const STEP: usize = 1 << 18;

    pub fn new(name: &'a str, input: &'a mut dyn BufRead, encoding: Encoding) -> Self {
        let decoder = encoding.codec.new_decoder();
        Self { name, window: String::new(), dropped: 0, ended: false, input, decoder, broken: false }
    }

    /// Drops the window's first `used` bytes, and at least doubles the rest, so that scanning a
    /// long record again and again stays linear. The rest starts on `line`.
    pub fn advance(&mut self, used: usize, line: u64) -> Result<()> {
        let rest = self.window.len() - used;
        self.refill(used, line, rest + rest.max(Self::STEP))
    }

    /// Makes the window reach so many bytes past `at`, as far as there is text. It may move `at`.
    pub fn look_ahead(&mut self, at: &mut usize, line: u64, wanted: usize) -> Result<()> {
        let has_enough = self.ended || self.broken || self.window.len() - *at >= wanted;
        if has_enough { Ok(()) } else { self.refill(std::mem::take(at), line, wanted) }
    }

    fn refill(&mut self, used: usize, line: u64, wanted: usize) -> Result<()> {
        self.window.drain(..used);
        self.dropped += used as u64;
        if self.broken {
            let (name, encoding) = (self.name, self.decoder.encoding().name());
            let line = line + self.window.matches('\n').count() as u64;
            let message = format!(
                "{name}, line {line}: The text is not {encoding}. Set the dataset's 'encodingName' (such as WINDOWS-1252), or its compression."
            );
            return Err(Error::user("InvalidEncoding", message));
        }
        self.window.reserve(wanted + 16 - self.window.len());
        while self.window.len() < wanted && !self.ended && !self.broken {
            let bytes = self.input.fill_buf().map_err(unreadable(self.name))?;
            let (bytes, last) = (&bytes[..bytes.len().min(wanted - self.window.len())], bytes.is_empty());
            let (result, read) =
                self.decoder.decode_to_string_without_replacement(bytes, &mut self.window, last);
            self.input.consume(read);
            self.broken = matches!(result, DecoderResult::Malformed(..));
            self.ended = last && result == DecoderResult::InputEmpty;
        }
        // DOS and the programs that came from it end a file with Ctrl-Z.
        if self.ended && self.window.ends_with('\u{1a}') {
            self.window.pop();
        }
        Ok(())
    }
}
