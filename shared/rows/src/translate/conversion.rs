//! A Copy's rules of conversion, for a sink whose columns have types of their own.

use arrow_schema::DataType;
use gristmill_expression::time::Culture;

use super::retyping::Retyping;
use super::{Mapped, MappingError, Translator, Typing, evidence};
use crate::batch::Rows;
use crate::convert::{Remarks, Rules, Scratch};
use crate::storage::Storage;
use crate::types::{Cell, InterimType};

#[derive(Clone, Debug, Default)]
pub struct Conversion(Rules);

impl Translator {
    pub fn conversion(&self) -> Conversion {
        Conversion(self.rules.clone())
    }
}

impl Conversion {
    /// Whether a value may lose digits to fit its column: `allowDataTruncation`.
    pub fn allows_truncation(&self) -> bool {
        self.0.allow_truncation
    }

    /// A data flow's rules, under which a value is rounded to the digits of its column.
    pub fn truncating() -> Self {
        Self(Rules { allow_truncation: true, ..Rules::default() })
    }

    /// The same rules, under which no value may lose digits.
    pub fn exact(&self) -> Self {
        Self(Rules { allow_truncation: false, ..self.0.clone() })
    }

    /// Converts each column to the type at its position. No time is then finer than a tick, and no
    /// decimal is wider than a cell.
    pub fn apply(&self, rows: Rows, kinds: &[InterimType]) -> Result<Mapped, MappingError> {
        let (mut retyping, mut columns) = (Retyping::new(&rows), Vec::new());
        for ((field, array), kind) in
            rows.batch.schema_ref().fields().iter().zip(rows.batch.columns()).zip(kinds)
        {
            let (culture, spelling) = evidence::recorded(field);
            let rules = Rules { culture: culture.or(self.0.culture), spelling, ..self.0.clone() };
            let column = (field.as_ref().clone(), array.clone());
            let mut column = match field.data_type() {
                DataType::Decimal256(..) => retyping.convert_cells(column, field.name(), *kind, &rules)?,
                _ => retyping.convert(column, field.name(), &Typing { kind: Some(*kind), rules })?,
            };
            if Storage::of(&column.0).resolution() < Storage::Interim.resolution() {
                column = retyping.store(column, field.name(), &Storage::Interim, &self.0)?;
            }
            columns.push(column);
        }
        let mut mapped = Mapped::default();
        mapped.batches = vec![retyping.finish(columns, &mut mapped.rejected)?];
        Ok(mapped)
    }

    /// Reads a parameter's text as `kind`, losing nothing, and gives the value to `take`. Its culture
    /// is that of expressions, en-US. The error is a clause that does not quote the text.
    pub fn read<T>(text: Option<&str>, kind: InterimType, take: impl FnOnce(Cell) -> T) -> Result<T, String> {
        Self(Rules { culture: Some(Culture::en_us()), ..Rules::default() }).read_value(text, kind, take)
    }

    /// The same for a text within the source's data, by the Copy's rules.
    pub fn read_value<T>(
        &self,
        text: Option<&str>,
        kind: InterimType,
        take: impl FnOnce(Cell) -> T,
    ) -> Result<T, String> {
        let (mut scratch, mut remarks) = (Scratch::default(), Remarks::default());
        // A time with an offset loses nothing in becoming the same instant in UTC.
        let to = if kind == InterimType::DateTime { InterimType::DateTimeOffset } else { kind };
        Ok(take(
            match self.0.convert(text.map_or(Cell::Null, Cell::String), to, &mut scratch, &mut remarks)? {
                Cell::DateTimeOffset { utc_ticks, .. } if to != kind => Cell::DateTime(utc_ticks),
                cell => cell,
            },
        ))
    }
}
