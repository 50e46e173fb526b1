//! Turns a stored file, or each file in an archive, into pieces.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use bytes::Bytes;
use gristmill_connector_api::{Dataset, Error, ErrorKind, FileHeader, Gives, Meter, Piece, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Layout, RowShape};

use crate::compression::{Codec, Compression, buffered};
use crate::encoding::{Encoding, Text};
use crate::inflation::Inflation;
use crate::input::{Cursor, RandomAccess};
use crate::settings::{Declared, Kind};
use crate::{archive, delimited, json, parquet};

/// Takes each piece in turn. Its error stops the reading.
pub type Emit<'a> = &'a mut dyn FnMut(Piece) -> Result<()>;

#[derive(Clone, Debug)]
pub struct ReadFormat {
    content: Content,
    codec: Codec,
    /// Whether an archive's files lie in a folder named after it.
    archive_as_folder: bool,
}

#[derive(Clone, Debug)]
enum Content {
    Delimited(Box<delimited::Settings>),
    Json(Encoding),
    Parquet,
    Binary,
}

pub(crate) fn unreadable(name: &str) -> impl Fn(io::Error) -> Error {
    move |error| {
        Error::from_io(error, |error| {
            let remedy = "Check that it is whole, and that the dataset names its compression.";
            Error::user("InvalidCompressedFile", format!("'{name}' cannot be unpacked: {error}. {remedy}"))
        })
    }
}

impl ReadFormat {
    /// `source` is the activity's `source`. `None` comes with a problem.
    pub fn from_settings(dataset: &Dataset, source: &Properties) -> Option<Self> {
        let settings = source.object("formatSettings");
        let archives = settings.object("compressionProperties");
        [&settings, &archives].iter().for_each(|properties| properties.accept(&["type"]));
        let as_folder = archives.flag("preserveZipFileNameAsFolder");
        let as_folder = archives.flag("preserveCompressionFileNameAsFolder").or(as_folder);
        let declared = Declared::of(dataset)?;
        let content = match declared.kind {
            Kind::Delimited => Content::Delimited(Box::new(delimited::Settings::for_reading(
                &declared, dataset, &settings, source,
            ))),
            Kind::Json => {
                // Reading tells the patterns apart by itself.
                declared.properties.accept(&["filePattern", "nestingSeparator"]);
                Content::Json(Encoding::from_settings(&declared.properties))
            }
            Kind::Parquet => {
                // A Parquet file names its own codec.
                dataset.type_properties.accept(&["compressionCodec", "compressionLevel"]);
                return Some(Self {
                    content: Content::Parquet,
                    codec: Codec::None,
                    archive_as_folder: false,
                });
            }
            Kind::Binary => Content::Binary,
        };
        let codec = Compression::from_settings(&dataset.type_properties).codec;
        Some(Self { content, codec, archive_as_folder: as_folder.unwrap_or(true) })
    }

    /// JSON in UTF-8, as a web service answers.
    pub fn json(is_gzipped: bool) -> Self {
        let codec = if is_gzipped { Codec::Gzip } else { Codec::None };
        Self { content: Content::Json(Encoding::default()), codec, archive_as_folder: false }
    }

    pub fn gives(&self) -> Gives {
        let (layout, named_columns) = match &self.content {
            Content::Binary => return Gives::Bytes,
            Content::Delimited(settings) => (Layout::Columns, settings.header),
            Content::Json(_) => (Layout::Documents, true),
            Content::Parquet => (Layout::Columns, true),
        };
        Gives::Rows(RowShape { layout, fixed_schema: true, named_columns })
    }

    pub fn is_archive(&self) -> bool {
        self.codec.is_archive()
    }

    pub fn unpacks(&self) -> bool {
        self.codec != Codec::None
    }

    /// Whether the bytes are those that are stored.
    pub fn is_verbatim(&self) -> bool {
        matches!(self.content, Content::Binary) && self.codec == Codec::None
    }

    /// `name` is the file's in messages. Each file comes between a `FileStart` and a `FileEnd`.
    pub fn read(
        &self,
        file: Arc<dyn RandomAccess>,
        name: &str,
        header: FileHeader,
        meter: &Meter,
        emit: Emit,
    ) -> Result<()> {
        let inflation = Inflation::new(name, file.size());
        match (self.codec, &self.content) {
            (_, Content::Parquet) => framed(header, emit, |emit| parquet::read(file, name, None, emit)),
            (Codec::None, Content::Binary) => framed(header, emit, |emit| {
                let mut cursor = Cursor::new(file);
                pass_on(|| cursor.take_chunk(), name, emit)
            }),
            (Codec::Zip, _) => archive::walk_zip(file, name, &mut |inner, entry| {
                self.read_entry(entry, (name, inner), &header, meter, emit)
            }),
            (Codec::Tar | Codec::TarGzip, _) => {
                archive::walk_tar(file, self.codec, name, meter, &mut |inner, entry| {
                    self.read_entry(entry, (name, inner), &header, meter, emit)
                })
            }
            (codec, _) => {
                let size = header.size.filter(|_| codec == Codec::None);
                let path = strip_extension(&header.path, codec.extension()).to_owned();
                let path = if matches!(self.content, Content::Binary) { path } else { header.path };
                let mut input: Box<dyn BufRead> = match codec {
                    Codec::None => Box::new(Cursor::new(file)),
                    _ => Box::new(buffered(inflation.watch(codec.decoder(Cursor::new(file))))),
                };
                framed(FileHeader { path, size, ..header }, emit, |emit| {
                    self.decode(&mut input, name, meter, emit)
                })
            }
        }
    }

    fn read_entry(
        &self,
        entry: impl Read,
        (archive, inner): (&str, &str),
        header: &FileHeader,
        meter: &Meter,
        emit: Emit,
    ) -> Result<()> {
        let names: Vec<&str> = inner.split(['/', '\\']).filter(|name| !matches!(*name, "" | ".")).collect();
        if names.contains(&"..") {
            let message =
                format!("'{archive}' holds '{inner}', which points out of the archive. Pack it again.");
            return Err(Error::user("InvalidFileName", message).with_kind(ErrorKind::InvalidName));
        }
        // macOS adds these to the archives that it makes. They hold no rows.
        if names.first() == Some(&"__MACOSX") && !matches!(self.content, Content::Binary) {
            return Ok(());
        }
        let folder = match header.path.rsplit_once('/') {
            _ if self.archive_as_folder => Some(header.path.as_str()),
            parent => parent.map(|(folder, _)| folder),
        };
        let path = folder.into_iter().chain(names).collect::<Vec<_>>().join("/");
        let header = FileHeader { path, size: None, modified: header.modified };
        framed(header, emit, |emit| {
            self.decode(&mut buffered(entry), &format!("{archive}/{inner}"), meter, emit)
        })
    }

    fn decode(&self, input: &mut dyn BufRead, name: &str, meter: &Meter, emit: Emit) -> Result<()> {
        match &self.content {
            Content::Delimited(settings) => {
                delimited::read(Text::new(name, input, settings.encoding), settings, meter, emit)
            }
            Content::Json(encoding) => json::read(Text::new(name, input, *encoding), emit),
            Content::Parquet | Content::Binary => {
                let next = || {
                    let mut chunk = Vec::new();
                    Read::take(&mut *input, crate::BATCH_BYTES as u64).read_to_end(&mut chunk)?;
                    Ok(chunk.into())
                };
                pass_on(next, name, emit)
            }
        }
    }
}

pub(crate) fn strip_extension<'a>(name: &'a str, extension: &str) -> &'a str {
    let split = name.len().checked_sub(extension.len()).and_then(|at| name.split_at_checked(at));
    split.filter(|(_, end)| end.eq_ignore_ascii_case(extension)).map_or(name, |(stem, _)| stem)
}

fn framed(header: FileHeader, emit: Emit, content: impl FnOnce(Emit) -> Result<()>) -> Result<()> {
    emit(Piece::FileStart(header))?;
    content(emit)?;
    emit(Piece::FileEnd)
}

fn pass_on(mut next: impl FnMut() -> io::Result<Bytes>, name: &str, emit: Emit) -> Result<()> {
    loop {
        match next().map_err(unreadable(name))? {
            chunk if chunk.is_empty() => return Ok(()),
            chunk => emit(Piece::Bytes(chunk))?,
        }
    }
}
