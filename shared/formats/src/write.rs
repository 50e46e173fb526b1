//! Writes rows or bytes as one file.

use std::io::{self, Write};

use gristmill_connector_api::{Dataset, Error, Result, Takes};
use gristmill_definitions::Properties;
use gristmill_rows::{Layout, RejectedRow, Rows};

use crate::compression::{Codec, Compression, Compressor, Output};
use crate::read::strip_extension;
use crate::settings::{Declared, Kind};
use crate::{delimited, json, parquet};

#[derive(Clone, Debug)]
pub struct WriteFormat {
    content: Content,
    compression: Compression,
    /// With its dot; empty for bytes.
    extension: String,
    /// Whether the extension is only the default for text, which gives way to a source's own.
    keeps_extension: bool,
    /// `allowDataTruncation`.
    allows_truncation: bool,
    pub max_rows_per_file: Option<u64>,
    pub file_name_prefix: Option<String>,
}

#[derive(Clone, Debug)]
enum Content {
    Delimited(Box<delimited::Settings>),
    Json(json::Writer),
    Parquet(parquet::Codec),
    Binary,
}

pub(crate) fn unwritable(error: io::Error) -> Error {
    Error::from_io(error, |error| {
        Error::system("FileWriteFailed", format!("A file cannot be written: {error}."))
    })
}

impl WriteFormat {
    /// `None` comes with a problem.
    pub fn takes(dataset: &Dataset) -> Option<Takes> {
        Some(match Declared::of(dataset)?.kind {
            Kind::Delimited => Takes::Text,
            Kind::Json => Takes::Rows(Layout::Documents),
            Kind::Parquet => Takes::Rows(Layout::Columns),
            Kind::Binary => Takes::Bytes,
        })
    }

    /// `sink` is the activity's `sink`. `None` comes with a problem.
    pub fn from_settings(dataset: &Dataset, sink: &Properties) -> Option<Self> {
        let settings = sink.object("formatSettings");
        settings.accept(&["type"]);
        let declared = Declared::of(dataset)?;
        let (content, extension) = match declared.kind {
            Kind::Delimited => (
                Content::Delimited(Box::new(delimited::Settings::for_writing(&declared, &settings, sink))),
                ".txt",
            ),
            Kind::Json => (Content::Json(json::Writer::from_settings(&declared, &settings)), ".json"),
            Kind::Parquet => {
                (Content::Parquet(parquet::Codec::from_settings(&dataset.type_properties)), ".parquet")
            }
            Kind::Binary => (Content::Binary, ""),
        };
        let mut format = Self { content, extension: extension.to_owned(), ..Self::bytes() };
        if declared.kind != Kind::Parquet {
            format.compression = Compression::from_settings(&dataset.type_properties);
        }
        if matches!(format.compression.codec, Codec::Tar | Codec::TarGzip) {
            let key =
                if dataset.type_properties.has("compression") { "compression" } else { "compressionCodec" };
            dataset
                .type_properties
                .unsupported(key, "Gristmill reads tar archives, and does not write them. Use ZipDeflate.");
        }
        if declared.kind != Kind::Binary {
            format.keeps_extension = declared.kind == Kind::Delimited;
            if let Some(extension) = settings.nonempty_text("fileExtension") {
                format.keeps_extension = false;
                format.extension = format!(".{}", extension.trim_start_matches('.'));
            }
            format.max_rows_per_file =
                settings.integer("maxRowsPerFile", 1..=i64::MAX).map(|rows| rows as u64);
            format.file_name_prefix = settings.nonempty_text("fileNamePrefix");
        }
        Some(format)
    }

    /// Whether a value that the format cannot hold exactly is written as nearly as it can be.
    pub fn allowing_truncation(self, allows_truncation: bool) -> Self {
        Self { allows_truncation, ..self }
    }

    /// Bytes as they come.
    pub fn bytes() -> Self {
        Self {
            content: Content::Binary,
            compression: Compression::default(),
            extension: String::new(),
            keeps_extension: false,
            allows_truncation: false,
            max_rows_per_file: None,
            file_name_prefix: None,
        }
    }

    /// Whether a file has one set of columns, which its first batch must bring.
    pub fn has_fixed_header(&self) -> bool {
        matches!(self.content, Content::Delimited(_) | Content::Parquet(_))
    }

    /// Whether one file can hold many, each under its own name.
    pub fn is_archive(&self) -> bool {
        self.compression.codec.is_archive()
    }

    /// Whether the bytes are those that are stored.
    pub fn is_verbatim(&self) -> bool {
        matches!(self.content, Content::Binary) && self.compression.codec == Codec::None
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
        let path = if matches!(self.content, Content::Binary) { path } else { unpacked };
        let dot = path.rfind('.').filter(|&dot| dot > path.rfind('/').map_or(0, |slash| slash + 1));
        let (stem, own) = path.split_at(dot.unwrap_or(path.len()));
        let of_text =
            ![".json", ".jsonl", ".parquet", ""].iter().any(|other| other.eq_ignore_ascii_case(own));
        let kept = matches!(self.content, Content::Binary) || (self.keeps_extension && of_text);
        (stem, if kept { format!("{own}{packed}") } else { self.extension() })
    }

    /// In an archive, rows go to one entry named after `file_name`.
    pub fn open(&self, file_name: &str, output: impl Write + Send + 'static) -> Result<FileWriter> {
        let mut output: Output = Box::new(output);
        let encoder = match &self.content {
            // It compresses for itself, and writes straight out so that no row group is held twice.
            Content::Parquet(codec) => {
                let output = std::mem::replace(&mut output, Box::new(io::sink()));
                Encoder::Parquet(Box::new(parquet::Writer::new(*codec, output, self.allows_truncation)))
            }
            Content::Delimited(settings) => {
                Encoder::Delimited(Box::new(delimited::Writer::new(settings, self.allows_truncation)))
            }
            Content::Json(writer) => Encoder::Json(writer.clone()),
            Content::Binary => Encoder::Binary,
        };
        let mut writer = FileWriter { encoder, output: Compressor::new(self.compression, output) };
        if !matches!(self.content, Content::Binary) {
            let stem = strip_extension(file_name, self.compression.codec.extension());
            writer
                .start_entry(&format!("{stem}{}", if stem.contains('.') { "" } else { &self.extension }))?;
        }
        Ok(writer)
    }
}

/// The file is whole only after [`finish`](Self::finish), which also flushes the output.
pub struct FileWriter {
    encoder: Encoder,
    output: Compressor,
}

enum Encoder {
    Delimited(Box<delimited::Writer>),
    Json(json::Writer),
    Parquet(Box<parquet::Writer>),
    Binary,
}

impl FileWriter {
    /// Starts the next file of an archive of bytes.
    pub fn start_entry(&mut self, path: &str) -> Result<()> {
        self.output.start_entry(path).map_err(unwritable)
    }

    pub fn write_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.output.write_all(bytes).map_err(unwritable)
    }

    /// Writes the rows that the format can hold, and gives the others back.
    pub fn write_rows(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        let mut parts = Vec::new();
        let rejected = match &mut self.encoder {
            Encoder::Delimited(writer) => writer.write(rows, &mut parts)?,
            Encoder::Json(writer) => writer.write(rows, parts.push_mut(Vec::new()))?,
            Encoder::Parquet(writer) => writer.write(rows)?,
            Encoder::Binary => return Err(Error::system("InternalError", "Rows reached a sink of bytes.")),
        };
        parts.iter().try_for_each(|part| self.write_bytes(part)).map(|()| rejected)
    }

    pub fn finish(mut self) -> Result<()> {
        match self.encoder {
            Encoder::Json(writer) => self.output.write_all(&writer.ending()).map_err(unwritable)?,
            Encoder::Parquet(writer) => writer.finish()?,
            Encoder::Delimited(_) | Encoder::Binary => {}
        }
        self.output.finish().map_err(unwritable)
    }
}
