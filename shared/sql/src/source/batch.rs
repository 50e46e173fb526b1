//! Gathers a query's rows into batches.

use gristmill_connector_api::{Error, ErrorKind, Meter, Piece, Result};
use gristmill_rows::{
    BATCH_BYTES, BATCH_ROWS, Cell, Column, ColumnBuilder, ColumnError, InterimType, Layout, Origin,
    RejectedRow, RowError, RowPlace, Rows, Unit, assemble,
};
use tokio::sync::mpsc::Sender;

pub struct Batcher {
    /// The table, or "the query".
    name: String,
    columns: Vec<(String, InterimType)>,
    builders: Vec<ColumnBuilder>,
    positions: Vec<u64>,
    rejected: Vec<RejectedRow>,
    bytes: usize,
    /// Of the last row.
    pub position: u64,
    in_microseconds: bool,
}

pub fn refuse_duplicate_names<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().find(|name| !seen.insert(*name)).map_or(Ok(()), |name| {
        let message = format!("The query has two columns named '{name}'. Rename one with AS.");
        Err(Error::user("DuplicateColumnName", message))
    })
}

pub(crate) async fn send(output: &Sender<Piece>, piece: Piece) -> Result<()> {
    let unwanted =
        || Error::system("Cancelled", "The rows are no longer wanted.").with_kind(ErrorKind::Cancelled);
    output.send(piece).await.map_err(|_| unwanted())
}

/// Lets each of a column's decimals keep its own scale, from `cell` on, which its declared digits do not
/// hold. SQLite does not enforce them, and Babelfish describes some expressions wrongly.
#[cold]
fn free_digits(builder: &mut ColumnBuilder, kind: &mut InterimType, cell: Cell) -> Result<(), ColumnError> {
    *kind = InterimType::Decimal(None);
    let (field, array) = std::mem::replace(builder, ColumnBuilder::new(*kind)).finish("");
    let earlier = Column::new(&field, &array)?;
    (0..array.len()).try_for_each(|row| builder.push(earlier.cell(row)))?;
    builder.push(cell)
}

impl Batcher {
    pub fn new(name: &str, columns: Vec<(String, InterimType)>, in_microseconds: bool) -> Self {
        Self {
            name: name.to_owned(),
            builders: columns.iter().map(|(_, kind)| ColumnBuilder::new(*kind)).collect(),
            columns,
            positions: Vec::new(),
            rejected: Vec::new(),
            bytes: 0,
            position: 0,
            in_microseconds,
        }
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.positions.len() + self.rejected.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    /// Whether it has had every row that is wanted, and one more to show that there are more.
    pub fn has_passed(&self, row_limit: Option<u64>) -> bool {
        row_limit.is_some_and(|limit| self.position > limit)
    }

    /// A cell that is `None` rejects its row, with the message `unreadable`.
    #[inline]
    pub fn push(&mut self, cells: &[Option<Cell>], bytes: usize, unreadable: &str) -> Result<()> {
        (self.position, self.bytes) = (self.position + 1, self.bytes + bytes);
        if let Some(index) = cells.iter().position(Option::is_none) {
            self.reject(cells, index, unreadable);
            return Ok(());
        }
        self.positions.push(self.position);
        for ((builder, (_, kind)), cell) in self.builders.iter_mut().zip(&mut self.columns).zip(cells) {
            let cell = cell.as_ref().unwrap_or(&Cell::Null);
            match builder.push_inlined(cell) {
                Err(ColumnError::TooManyDigits(_)) => free_digits(builder, kind, *cell)?,
                pushed => pushed?,
            }
        }
        Ok(())
    }

    #[cold]
    fn reject(&mut self, cells: &[Option<Cell>], index: usize, unreadable: &str) {
        let column = Some(self.columns[index].0.clone());
        let place = RowPlace { name: self.name.clone(), unit: Unit::Row, position: self.position, column };
        let error =
            RowError { code: "TypeConversionFailure".to_owned(), message: unreadable.to_owned(), place };
        self.rejected.push(RejectedRow::new(error, cells.iter().map(|cell| cell.unwrap_or(Cell::Null))));
    }

    /// Leaves it empty.
    pub fn take_rows(&mut self) -> Result<Rows> {
        let next = Self {
            position: self.position,
            ..Self::new(&self.name, self.columns.clone(), self.in_microseconds)
        };
        let Self { name, columns, builders, positions, .. } = std::mem::replace(self, next);
        let arrays = builders.into_iter().zip(columns).map(|(builder, (name, _))| builder.finish(name));
        let batch = assemble(arrays, positions.len())?;
        let rows =
            Rows { layout: Layout::Columns, batch, origin: Origin { name, unit: Unit::Row, positions } };
        Ok(if self.in_microseconds { rows.in_microseconds()? } else { rows })
    }

    /// Sends what it holds, even if that is only the columns.
    pub async fn send(&mut self, output: &Sender<Piece>, meter: &Meter) -> Result<()> {
        meter.add_bytes(self.bytes as u64);
        if !self.rejected.is_empty() {
            send(output, Piece::Rejected(std::mem::take(&mut self.rejected))).await?;
        }
        send(output, Piece::Rows(self.take_rows()?)).await
    }
}
