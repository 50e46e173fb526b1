//! Delimited text, by Data Factory's rules. No CSV library has them: a quoted empty field is not
//! null, the escape is a backslash, and delimiters may be any text.

mod description;
mod footer;
pub(crate) mod header;
mod layout;
mod reader;
mod settings;
mod sound;
pub(crate) mod title;
mod tokenizer;
mod usual;
mod writer;

use std::io::Write;
use std::sync::Arc;

use gristmill_connector_api::{Gives, Result, Takes};
use gristmill_rows::{Layout, RejectedRow, RowShape, Rows};
use settings::Settings;

use crate::compression::Output;
use crate::encoding::Text;
use crate::format::{
    FileFormat, Format, FormatReader, FormatSettings, FormatWriter, OpenWriter, WritableFormat,
};
use crate::parts::Parts;
use crate::write::unwritable;
use crate::{Emit, Input, ReadRequest};

pub(crate) static FORMAT: Format =
    Format::new(&description::DESCRIPTION, &DelimitedText, Some(&DelimitedText));

struct DelimitedText;

impl FileFormat for DelimitedText {
    fn reader(&self, settings: &FormatSettings) -> Arc<dyn FormatReader> {
        Arc::new(Settings::for_reading(settings))
    }
}

impl FormatReader for Settings {
    fn gives(&self) -> Gives {
        Gives::Rows(RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: self.header })
    }

    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()> {
        reader::read(
            Text::new(request.name, &mut input.into_stream(), self.encoding),
            self,
            request.meter,
            Parts::default(),
            emit,
        )
    }
}

impl WritableFormat for DelimitedText {
    fn takes(&self) -> Takes {
        Takes::Text
    }

    fn extension(&self) -> &'static str {
        ".txt"
    }

    fn writer(&self, settings: &FormatSettings) -> OpenWriter {
        let settings = Settings::for_writing(settings);
        Arc::new(move |request| {
            Box::new(File {
                lines: writer::Writer::new(&settings, request.allows_truncation),
                output: request.output,
            })
        })
    }
}

struct File {
    lines: writer::Writer,
    output: Output,
}

impl FormatWriter for File {
    fn write(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        let mut parts = Vec::new();
        let rejected = self.lines.write(rows, &mut parts)?;
        parts.iter().try_for_each(|part| self.output.write_all(part)).map(|()| rejected).map_err(unwritable)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests;
