//! Writes rows or bytes as one file.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gristmill_connector_api::{Dataset, Encoded, Error, Result, Takes};
use gristmill_definitions::Properties;
use gristmill_rows::{Layout, RejectedRow, Rows};

use crate::compression::{Codec, Compression, Compressor};
use crate::format::{FormatWriter, OpenWriter, WritableFormat, WriteRequest};
use crate::read::strip_extension;
use crate::registry::{DatasetFormat, FORMATS};
use crate::settings;

#[derive(Clone)]
pub struct WriteFormat {
    open_writer: OpenWriter,
    takes: Takes,
    compression: Compression,
    /// With its dot; empty for bytes.
    extension: String,
    /// Whether the extension is only the default for text, which gives way to a source's own.
    keeps_extension: bool,
    /// `allowDataTruncation`.
    allows_truncation: bool,
    pub encoding: Option<String>,
    pub max_rows_per_file: Option<u64>,
    pub file_name_prefix: Option<String>,
}

pub(crate) fn unwritable(error: io::Error) -> Error {
    Error::from_io(error, |error| {
        Error::system("FileWriteFailed", format!("A file cannot be written: {error}."))
    })
}

impl WriteFormat {
    /// `None` comes with a problem.
    pub fn takes(dataset: &Dataset) -> Option<Takes> {
        Some(DatasetFormat::of(dataset)?.writable()?.takes())
    }

    /// `sink` is the activity's `sink`. `None` comes with a problem.
    pub fn from_settings(dataset: &Dataset, sink: &Properties) -> Option<Self> {
        sink.describe(&[settings::SINK]).object("formatSettings");
        let found = DatasetFormat::of(dataset)?;
        let (writable, settings) = (found.writable()?, found.settings(sink, found.format.description.sink));
        let mut format = Self::plain(writable, writable.writer(&settings));
        format.compression = Compression::around(found.format.files, dataset);
        format.encoding = writable.encoding(&settings);
        if format.takes != Takes::Bytes {
            let settings = settings.of_activity;
            if let Some(extension) = settings.nonempty_text("fileExtension") {
                format.keeps_extension = false;
                format.extension = format!(".{}", extension.trim_start_matches('.'));
            }
            format.max_rows_per_file = settings.number("maxRowsPerFile");
            format.file_name_prefix = settings.nonempty_text("fileNamePrefix");
        }
        Some(format)
    }

    /// Whether a value that the format cannot hold exactly is written as nearly as it can be.
    pub fn allowing_truncation(self, allows_truncation: bool) -> Self {
        Self { allows_truncation, ..self }
    }

    pub(crate) fn plain(format: &dyn WritableFormat, open_writer: OpenWriter) -> Self {
        Self {
            open_writer,
            takes: format.takes(),
            compression: Compression::default(),
            extension: format.extension().to_owned(),
            keeps_extension: format.takes() == Takes::Text,
            allows_truncation: false,
            encoding: None,
            max_rows_per_file: None,
            file_name_prefix: None,
        }
    }

    /// Whether a file has one set of columns, which its first batch must bring.
    pub fn has_fixed_header(&self) -> bool {
        matches!(self.takes, Takes::Text | Takes::Rows(Layout::Columns))
    }

    /// Whether one file can hold many, each under its own name.
    pub fn is_archive(&self) -> bool {
        self.compression.codec.is_archive()
    }

    /// Whether the bytes are those that are stored.
    pub fn is_verbatim(&self) -> bool {
        self.takes == Takes::Bytes && self.compression.codec == Codec::None
    }

    /// What follows the stem of a file's name, such as `.csv.gz`.
    pub fn extension(&self) -> String {
        let packed = self.compression.codec.extension();
        format!("{}{packed}", strip_extension(&self.extension, packed))
    }

    /// The stem and the extension of the file that a source's file at `path` becomes.
    pub fn rename<'a>(&self, path: &'a str) -> (&'a str, String) {
        let packed = self.compression.codec.extension();
        let unpacked = [".gz", ".bz2", ".deflate"].into_iter().fold(path, strip_extension);
        let path = if self.takes == Takes::Bytes { path } else { unpacked };
        let dot = path.rfind('.').filter(|&dot| dot > path.rfind('/').map_or(0, |slash| slash + 1));
        let (stem, own) = path.split_at(dot.unwrap_or(path.len()));
        let mut of_formats = FORMATS.iter().flat_map(|format| format.files.extensions());
        let of_text = !own.is_empty() && !of_formats.any(|other| other.eq_ignore_ascii_case(own));
        let kept = self.takes == Takes::Bytes || (self.keeps_extension && of_text);
        (stem, if kept { format!("{own}{packed}") } else { self.extension() })
    }

    /// In an archive, rows go to one entry named after `file_name`.
    pub fn open(&self, file_name: &str, output: impl Write + Send + 'static) -> Result<FileWriter> {
        let output = SharedOutput(Arc::new(Mutex::new(Compressor::new(self.compression, Box::new(output)))));
        let request =
            WriteRequest { output: Box::new(output.clone()), allows_truncation: self.allows_truncation };
        let mut writer = FileWriter { rows: (self.open_writer)(request), output };
        if self.takes != Takes::Bytes {
            let stem = strip_extension(file_name, self.compression.codec.extension());
            writer
                .start_entry(&format!("{stem}{}", if stem.contains('.') { "" } else { &self.extension }))?;
        }
        Ok(writer)
    }
}

/// The file is whole only after [`finish`](Self::finish), which also flushes the output.
pub struct FileWriter {
    rows: Box<dyn FormatWriter>,
    output: SharedOutput,
}

impl FileWriter {
    /// Starts the next file of an archive of bytes.
    pub fn start_entry(&mut self, path: &str) -> Result<()> {
        self.output.lock().start_entry(path).map_err(unwritable)
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.write_all(bytes).map_err(unwritable)
    }

    /// Writes the rows that the format can hold, and gives the others back.
    pub fn write_rows(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        self.rows.write(rows)
    }

    pub fn write_encoded(&mut self, encoded: &Encoded) -> Result<()> {
        self.rows.write_encoded(encoded)
    }

    pub fn finish(self) -> Result<()> {
        self.rows.finish()?;
        let compressor = std::mem::replace(&mut *self.output.lock(), Compressor::None(Box::new(io::sink())));
        compressor.finish().map_err(unwritable)
    }
}

/// A format's library wants to own its output, whose compression must be finished after it.
#[derive(Clone)]
struct SharedOutput(Arc<Mutex<Compressor>>);

impl SharedOutput {
    fn lock(&self) -> MutexGuard<'_, Compressor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for SharedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.lock().write_all(bytes).map(|()| bytes.len())
    }

    /// Nobody reads the file before it is finished.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
