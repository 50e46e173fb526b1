//! Delimited text, by Data Factory's rules. No CSV library has them: a quoted empty field is not
//! null, the escape is a backslash, and delimiters may be any text.

mod layout;
mod reader;
mod texts;
mod title;
mod tokenizer;
mod usual;
mod writer;

use gristmill_connector_api::Dataset;
use gristmill_definitions::{Document, Properties};
pub(crate) use reader::read;
pub(crate) use writer::Writer;

use crate::encoding::Encoding;
use crate::settings::Declared;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub header: bool,
    pub encoding: Encoding,
    /// `None` when it is not declared; empty for one column.
    delimiter: Option<String>,
    row_delimiter: Option<String>,
    quote: Option<u8>,
    escape: Option<u8>,
    /// Whether `escape` is only the default, which the file may know nothing of.
    is_escape_assumed: bool,
    /// The columns that the Copy's mapping names, or else the dataset.
    declared_columns: Vec<String>,
    /// The spellings of null. The first is written.
    nulls: Vec<String>,
    skip_lines: u64,
    quote_all_text: bool,
}

impl Settings {
    /// The first byte settles nearly every value, without a call to compare the rest.
    #[inline]
    fn is_null(&self, text: &[u8]) -> bool {
        let mut nulls = self.nulls.iter().map(String::as_bytes);
        nulls.any(|null| null.len() == text.len() && null.first() == text.first() && null == text)
    }

    fn new(declared: &Declared) -> Self {
        let properties = &declared.properties;
        let character = |key: &str, default: u8| match properties.text(key).as_deref().map(str::as_bytes) {
            None => Some(default).filter(|_| !declared.legacy),
            // The editor writes "no quote character" as empty text or as U+0000.
            Some([] | [0]) => None,
            Some(&[byte]) => Some(byte),
            Some(_) => {
                properties.unsupported(key, format!("'{key}' must be one ASCII character, or empty."));
                None
            }
        };
        let null = properties.text("nullValue");
        let mut nulls = match (null, declared.legacy) {
            (Some(null), _) => vec![null],
            (None, true) => vec!["\\N".to_owned(), "NULL".to_owned()],
            (None, false) => vec![String::new()],
        };
        if declared.legacy && properties.flag("treatEmptyAsNull") != Some(false) {
            nulls.push(String::new());
        }
        let skip_lines = properties.integer("skipLineCount", 0..=i64::MAX).unwrap_or(0) as u64;
        let settings = Self {
            header: properties.flag("firstRowAsHeader").unwrap_or(false),
            encoding: Encoding::from_settings(properties),
            delimiter: properties.text("columnDelimiter").map(unescape),
            row_delimiter: properties.nonempty_text("rowDelimiter").map(unescape),
            quote: character("quoteChar", b'"'),
            escape: character("escapeChar", b'\\'),
            is_escape_assumed: !declared.legacy && !properties.has("escapeChar"),
            declared_columns: Vec::new(),
            nulls,
            skip_lines,
            quote_all_text: true,
        };
        let delimiter = settings.delimiter.as_deref().unwrap_or(",");
        let clashes = [settings.quote, settings.escape]
            .into_iter()
            .flatten()
            .any(|c| delimiter.as_bytes().contains(&c));
        if clashes || settings.row_delimiter.as_deref() == Some(delimiter) {
            let message = "'columnDelimiter' must differ from 'rowDelimiter', 'quoteChar' and 'escapeChar'.";
            properties.invalid("columnDelimiter", message);
        }
        settings
    }

    /// `format` is the source's `formatSettings`.
    pub fn for_reading(
        declared: &Declared,
        dataset: &Dataset,
        format: &Properties,
        source: &Properties,
    ) -> Self {
        let mut settings = Self::new(declared);
        let names = |key| {
            let columns = dataset.properties.value(key).and_then(|columns| columns.as_array());
            let name = |column: &serde_json::Value| {
                Document::new("", column.clone()).child("name").value.as_str().map(str::to_owned)
            };
            Some(columns?.iter().filter_map(name).collect::<Vec<_>>()).filter(|names| !names.is_empty())
        };
        settings.declared_columns = names("schema").or_else(|| names("structure")).unwrap_or_default();
        let skip_lines = format.integer("skipLineCount", 0..=i64::MAX);
        let skip_lines = source.integer("skipHeaderLineCount", 0..=i64::MAX).or(skip_lines);
        settings.skip_lines = skip_lines.map_or(settings.skip_lines, |lines| lines as u64);
        if source.flag("treatEmptyAsNull") == Some(true) {
            settings.nulls.push(String::new());
        }
        settings
    }

    /// `format` is the sink's `formatSettings`.
    pub fn for_writing(declared: &Declared, format: &Properties, sink: &Properties) -> Self {
        let settings = Self::new(declared);
        Self {
            header: sink.flag("blobWriterAddHeader").unwrap_or(false) || settings.header,
            quote_all_text: format.flag("quoteAllText").unwrap_or(true),
            ..settings
        }
    }
}

/// A delimiter that comes through a parameter is often spelt out, as a backslash and a letter.
fn unescape(delimiter: String) -> String {
    match delimiter.as_str() {
        "\\t" => "\t".to_owned(),
        "\\n" => "\n".to_owned(),
        "\\r\\n" => "\r\n".to_owned(),
        _ => delimiter,
    }
}
