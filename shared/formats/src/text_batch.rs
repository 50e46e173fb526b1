//! The rows that a format of texts has read, and not yet given out.

use gristmill_connector_api::{Piece, Result};
use gristmill_rows::{InterimType, Layout, Origin, RejectedRow, Rows, Unit, assemble};

use crate::texts::Texts;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit};

pub(crate) struct TextBatch<'a> {
    pub file: &'a str,
    unit: Unit,
    names: Vec<String>,
    pub columns: Vec<Texts>,
    /// Each row's position in the file.
    pub lines: Vec<u64>,
    pub bytes: usize,
    pub rejected: Vec<RejectedRow>,
}

impl<'a> TextBatch<'a> {
    pub fn new(file: &'a str, unit: Unit, names: Vec<String>) -> Self {
        let columns = names.iter().map(|_| Texts::with_capacity(0, 0)).collect();
        Self { file, unit, names, columns, lines: Vec::new(), bytes: 0, rejected: Vec::new() }
    }

    pub fn flush(&mut self, emit: Emit) -> Result<()> {
        let columns = self.columns.iter_mut().map(Texts::take).collect::<Result<Vec<_>, _>>()?;
        let fields = self.names.iter().map(|name| InterimType::String.field(name));
        let batch = assemble(fields.zip(columns), self.lines.len())?;
        let origin = Origin {
            name: self.file.to_owned(),
            unit: self.unit,
            positions: std::mem::take(&mut self.lines),
        };
        self.bytes = 0;
        if !self.rejected.is_empty() {
            emit(Piece::Rejected(std::mem::take(&mut self.rejected)))?;
        }
        emit(Piece::Rows(Rows { layout: Layout::Columns, batch, origin }))
    }

    pub fn flush_any(&mut self, emit: Emit) -> Result<()> {
        if self.lines.is_empty() && self.rejected.is_empty() { Ok(()) } else { self.flush(emit) }
    }

    #[inline]
    pub fn flush_if_full(&mut self, emit: Emit) -> Result<()> {
        let full = self.lines.len() + self.rejected.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES;
        if full { self.flush(emit) } else { Ok(()) }
    }
}
