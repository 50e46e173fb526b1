//! The contract of a format.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::BooleanBuffer;
use gristmill_connector_api::{Dataset, Encoded, Error, Gives, Meter, Piece, Result, Takes};
use gristmill_definitions::description::FormatDescription;
use gristmill_definitions::{Document, Properties};
use gristmill_rows::{Dialect, Projection, RejectedRow, Rows, Translator};

use crate::compression::Output;
use crate::input::Input;

/// A format as the registry lists it.
pub(crate) struct Format {
    pub description: &'static FormatDescription,
    pub files: &'static dyn FileFormat,
    pub writable: Option<&'static dyn WritableFormat>,
}

impl Format {
    /// Formats are statics, so these assertions stop the build.
    pub const fn new(
        description: &'static FormatDescription,
        files: &'static dyn FileFormat,
        writable: Option<&'static dyn WritableFormat>,
    ) -> Self {
        assert!(!description.help.is_empty(), "a format needs a line of help");
        assert!(description.source.is_some(), "every format is read, so it needs a `source`");
        assert!(description.sink.is_some() == writable.is_some(), "`sink` and a writer go together");
        Self { description, files, writable }
    }
}

/// Its methods do no I/O, and report every problem through the [`FormatSettings`]. Compression,
/// archives and the names of files are the caller's.
pub(crate) trait FileFormat: Sync {
    fn reader(&self, settings: &FormatSettings) -> Arc<dyn FormatReader>;

    /// Those that tell its files from any other's, with their dots.
    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether a dataset's codec applies within a file, and not around it.
    fn compresses_itself(&self) -> bool {
        false
    }

    /// Whether its files hold typed columns, which a warehouse loads as they are.
    fn is_columnar(&self) -> bool {
        false
    }
}

pub(crate) trait WritableFormat: Sync {
    fn takes(&self) -> Takes;

    /// That of the files that it writes, with its dot.
    fn extension(&self) -> &'static str;

    fn writer(&self, settings: &FormatSettings) -> OpenWriter;

    /// As a [sink's](gristmill_connector_api::Sink::encoding).
    fn encoding(&self, _settings: &FormatSettings) -> Option<String> {
        None
    }
}

/// Where a format's settings are. Each object has been described by the format.
pub(crate) struct FormatSettings<'a> {
    pub dataset: &'a Dataset<'a>,
    /// The dataset's `typeProperties`, or the `format` of a legacy one.
    pub own: Properties<'a>,
    pub is_legacy: bool,
    /// The activity's `source` or `sink`.
    pub activity: &'a Properties<'a>,
    /// Its `formatSettings`.
    pub of_activity: Properties<'a>,
}

impl FormatSettings<'_> {
    /// The columns that the Copy's mapping names, or else the dataset.
    pub fn declared_columns(&self) -> Vec<String> {
        let names = |key| {
            let columns = self.dataset.properties.value(key).and_then(|columns| columns.as_array());
            let name = |column: &serde_json::Value| {
                Document::new("", column.clone()).child("name").value.as_str().map(str::to_owned)
            };
            Some(columns?.iter().filter_map(name).collect::<Vec<_>>()).filter(|names| !names.is_empty())
        };
        names("schema").or_else(|| names("structure")).unwrap_or_default()
    }
}

pub(crate) trait FormatReader: Send + Sync {
    fn gives(&self) -> Gives;

    /// How its documents spell what JSON lacks.
    fn dialect(&self) -> Dialect {
        Dialect::Json
    }

    /// Reads one file, which has been unpacked. It blocks.
    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct ReadRequest<'a> {
    /// The file's, in messages.
    pub name: &'a str,
    /// Takes warnings.
    pub meter: &'a Meter,
    /// The columns that are wanted. A format may give more.
    pub projection: Option<&'a Projection>,
    /// As the context has it.
    pub collection: Option<&'a [String]>,
    /// As the context has it.
    pub flattener: Option<&'a Translator>,
    /// As the context has it.
    pub sink_encoding: Option<&'a str>,
    /// A format without row groups does not ask.
    pub choose: Option<&'a ChooseRowGroups>,
    /// A format may give the rows that fail it too.
    pub sift: Option<&'a Sift>,
}

impl<'a> ReadRequest<'a> {
    /// For all of a file, as it is.
    pub fn new(name: &'a str, meter: &'a Meter) -> Self {
        Self {
            name,
            meter,
            projection: None,
            collection: None,
            flattener: None,
            sink_encoding: None,
            choose: None,
            sift: None,
        }
    }
}

/// Gives the positions of the row groups to read, in rising order.
pub type ChooseRowGroups = dyn Fn(&dyn RowGroups) -> Vec<usize> + Send + Sync;

/// A filter that needs only some of the columns.
pub struct Sift {
    pub columns: Projection,
    pub test: Box<TestRows>,
}

/// Says of each row whether it passes, or `None` if it cannot tell.
pub type TestRows = dyn Fn(Rows) -> Option<BooleanBuffer> + Send + Sync;

/// What a file says of the parts of it that can be read by themselves.
pub trait RowGroups {
    /// How many rows each has.
    fn rows(&self) -> Vec<u64>;

    /// Their size when they are decoded, roughly.
    fn bytes(&self) -> u64;

    /// The least and the greatest value of a column in each, with null where that is not known.
    fn bounds(&self, column: &str) -> Option<[ArrayRef; 2]>;
}

/// Takes each piece in turn. Its error stops the reading.
pub type Emit<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

/// Starts one file.
pub(crate) type OpenWriter = Arc<dyn Fn(WriteRequest) -> Box<dyn FormatWriter> + Send + Sync>;

pub(crate) struct WriteRequest {
    pub output: Output,
    /// Whether a value that the format cannot hold exactly is written as nearly as it can be.
    pub allows_truncation: bool,
}

/// Its methods block, and it stays on one thread.
pub(crate) trait FormatWriter {
    /// Writes the rows that the format can hold, and gives the others back.
    fn write(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>>;

    /// For a format that has an encoding.
    fn write_encoded(&mut self, _encoded: &Encoded) -> Result<()> {
        Err(misencoded())
    }

    /// Writes what follows the last row.
    fn finish(self: Box<Self>) -> Result<()>;
}

pub(crate) fn misencoded() -> Error {
    Error::system("InternalError", "Rows have come in another encoding than the sink's. Please report it.")
}
