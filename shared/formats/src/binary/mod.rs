//! Bytes as they are.

use std::io::Read;
use std::sync::Arc;

use gristmill_connector_api::{Error, Gives, Piece, Result, Takes};
use gristmill_definitions::description::FormatDescription;
use gristmill_rows::{RejectedRow, Rows};

use crate::format::{
    FileFormat, Format, FormatReader, FormatSettings, FormatWriter, OpenWriter, WritableFormat,
};
use crate::read::unreadable;
use crate::settings::{COMPRESSION, OF_TEXT_SINKS, OF_TEXT_SOURCES, SINK, SOURCE};
use crate::{BATCH_BYTES, Emit, Input, ReadRequest, WriteFormat};

static DESCRIPTION: FormatDescription = FormatDescription {
    dataset_type: "Binary",
    legacy_type: None,
    help: "Files of any kind, which are copied as bytes.",
    dataset: &[COMPRESSION],
    legacy: &[COMPRESSION],
    source: Some(&[SOURCE, OF_TEXT_SOURCES]),
    sink: Some(&[OF_TEXT_SINKS, SINK]),
};

pub(crate) static FORMAT: Format = Format::new(&DESCRIPTION, &Binary, Some(&Binary));

struct Binary;

impl FileFormat for Binary {
    fn reader(&self, _: &FormatSettings) -> Arc<dyn FormatReader> {
        Arc::new(Self)
    }
}

impl FormatReader for Binary {
    fn gives(&self) -> Gives {
        Gives::Bytes
    }

    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()> {
        let mut input = input.into_stream();
        loop {
            let mut chunk = Vec::new();
            match (&mut input)
                .take(BATCH_BYTES as u64)
                .read_to_end(&mut chunk)
                .map_err(unreadable(request.name))?
            {
                0 => return Ok(()),
                _ => emit(Piece::Bytes(chunk.into()))?,
            }
        }
    }
}

impl WritableFormat for Binary {
    fn takes(&self) -> Takes {
        Takes::Bytes
    }

    fn extension(&self) -> &'static str {
        ""
    }

    fn writer(&self, _: &FormatSettings) -> OpenWriter {
        open_writer()
    }
}

fn open_writer() -> OpenWriter {
    Arc::new(|_| Box::new(Binary))
}

/// Bytes need no encoding, and go straight to the output.
impl FormatWriter for Binary {
    fn write(&mut self, _: &Rows) -> Result<Vec<RejectedRow>> {
        Err(Error::system("InternalError", "Rows reached a sink of bytes."))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl WriteFormat {
    /// Bytes as they come.
    pub fn bytes() -> Self {
        Self::plain(&Binary, open_writer())
    }
}
