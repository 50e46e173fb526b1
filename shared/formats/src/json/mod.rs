//! JSON files: one value, JSON Lines, values one after another, or an array of them.

pub(crate) mod large_record;
mod legacy;
pub(crate) mod reader;
pub(crate) mod scanner;
mod sound;
mod writer;

use std::io::Write;
use std::sync::Arc;

use gristmill_connector_api::{Gives, Result, Takes};
use gristmill_definitions::description::{FormatDescription, Kind, Setting};
use gristmill_rows::{Layout, RejectedRow, RowShape, Rows, Translator};

use crate::compression::{Codec, Output};
use crate::encoding::{Encoding, Text};
use crate::format::{
    FileFormat, Format, FormatReader, FormatSettings, FormatWriter, OpenWriter, WritableFormat,
};
use crate::parts::Parts;
use crate::settings::{
    COMPRESSION, ENCODING, LEGACY_FORMAT, OF_TEXT_SINKS, OF_TEXT_SOURCES, SINK, SINK_OF_ROWS, SOURCE,
    format_settings, legacy_format,
};
use crate::write::unwritable;
use crate::{Emit, Input, ReadFormat, ReadRequest};

static DESCRIPTION: FormatDescription = FormatDescription {
    dataset_type: "Json",
    legacy_type: Some("JsonFormat"),
    help: "Files of JSON records: one, one on each line, or an array of them.",
    dataset: &[OWN, ENCODING, COMPRESSION],
    legacy: &[LEGACY_FORMAT, &[legacy_format(&[OWN, legacy::SETTINGS, ENCODING])], COMPRESSION],
    source: Some(&[SOURCE, OF_TEXT_SOURCES]),
    sink: Some(&[SINK, OF_TEXT_SINKS, SINK_OF_ROWS, &[format_settings(&[WRITING])]]),
};

const FILE_PATTERN: Setting = Setting::new(
    "filePattern",
    Kind::Choice(&["setOfObjects", "arrayOfObjects"]),
    "Whether a sink writes a record on each line, as by default, or one array.",
);

const OWN: &[Setting] = &[
    FILE_PATTERN,
    Setting::text("nestingSeparator", "In a sink, a column with this in its name becomes a nested member."),
];

const WRITING: &[Setting] = &[
    FILE_PATTERN,
    Setting::flag("quoteAllText", true, "The editor leaves it behind from delimited text.").ignored(),
];

pub(crate) static FORMAT: Format = Format::new(&DESCRIPTION, &Json, Some(&Json));

struct Json;

impl FileFormat for Json {
    fn reader(&self, settings: &FormatSettings) -> Arc<dyn FormatReader> {
        // Reading tells the patterns apart by itself.
        settings.own.accept(&["filePattern", "nestingSeparator"]);
        let documents = Reader(Encoding::from_settings(&settings.own));
        match settings.is_legacy.then(|| Translator::of_json_format(&settings.own)).flatten() {
            Some(columns) => Arc::new(legacy::Reader { documents, columns }),
            None => Arc::new(documents),
        }
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[".json", ".jsonl"]
    }
}

struct Reader(Encoding);

impl FormatReader for Reader {
    fn gives(&self) -> Gives {
        Gives::Rows(RowShape { layout: Layout::Documents, fixed_schema: true, named_columns: true })
    }

    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()> {
        reader::read(
            Text::new(request.name, &mut input.into_stream(), self.0),
            request,
            Parts::default(),
            emit,
        )
    }
}

impl ReadFormat {
    /// JSON as a web service answers.
    pub fn json(charset: &'static encoding_rs::Encoding, is_gzipped: bool) -> Self {
        Self::new(Arc::new(Reader(Encoding::of(charset))), if is_gzipped { Codec::Gzip } else { Codec::None })
    }
}

impl WritableFormat for Json {
    fn takes(&self) -> Takes {
        Takes::Rows(Layout::Documents)
    }

    fn extension(&self) -> &'static str {
        ".json"
    }

    fn writer(&self, settings: &FormatSettings) -> OpenWriter {
        let patterns = [("setOfObjects", false), ("arrayOfObjects", true)];
        let as_array = settings
            .of_activity
            .choice("filePattern", &patterns)
            .or(settings.own.choice("filePattern", &patterns));
        let records = writer::Writer::new(Encoding::from_settings(&settings.own), as_array == Some(true));
        if settings.is_legacy {
            // As in Data Factory, these say only how files are read.
            settings.own.accept_group(legacy::SETTINGS);
        }
        let separator = settings.own.nonempty_text("nestingSeparator");
        Arc::new(move |request| {
            Box::new(File { records: records.clone(), separator: separator.clone(), output: request.output })
        })
    }
}

struct File {
    records: writer::Writer,
    separator: Option<String>,
    output: Output,
}

impl FormatWriter for File {
    fn write(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        let mut bytes = Vec::new();
        let nested =
            self.separator.as_ref().map(|separator| rows.clone().nested_at(separator)).transpose()?;
        let rejected = self.records.write(nested.as_ref().unwrap_or(rows), &mut bytes)?;
        self.output.write_all(&bytes).map(|()| rejected).map_err(unwritable)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.output.write_all(&self.records.ending()).map_err(unwritable)
    }
}

#[cfg(test)]
mod tests;
