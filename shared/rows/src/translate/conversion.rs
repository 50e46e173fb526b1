//! A Copy's rules of conversion, for a sink whose columns have types of their own.

use super::{DateOrders, Mapped, MappingError, Translator, Typing};
use crate::batch::{Layout, RowShape, Rows};
use crate::convert::{Remarks, Rules, Scratch};
use crate::types::{Cell, InterimType};

#[derive(Clone, Debug, Default)]
pub struct Conversion(Rules, DateOrders);

impl Translator {
    pub fn conversion(&self) -> Conversion {
        Conversion(self.rules.clone(), self.date_orders.clone())
    }
}

impl Conversion {
    /// Whether a value may lose digits to fit its column: `allowDataTruncation`.
    pub fn allows_truncation(&self) -> bool {
        self.0.allow_truncation
    }

    /// Converts each column to the type at its position.
    pub fn apply(&self, rows: Rows, kinds: &[InterimType]) -> Result<Mapped, MappingError> {
        let names = rows.batch.schema_ref().fields().iter().map(|field| field.name().clone());
        let sink_structure = names
            .zip(kinds)
            .map(|(name, kind)| (name, Typing { kind: Some(*kind), rules: self.0.clone() }))
            .collect();
        let shape = RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: true };
        Translator { sink_structure, date_orders: self.1.clone(), ..Translator::adding(shape, Vec::new()) }
            .apply(rows, "")
    }

    /// Reads one text as `kind`, losing nothing, and gives the value to `take`. The error is a
    /// clause that does not quote the text.
    pub fn read<T>(text: Option<&str>, kind: InterimType, take: impl FnOnce(Cell) -> T) -> Result<T, String> {
        let (mut scratch, mut remarks) = (Scratch::default(), Remarks::default());
        // A time with an offset loses nothing in becoming the same instant in UTC.
        let rules = Rules { allow_truncation: kind == InterimType::DateTime, ..Rules::default() };
        rules
            .convert(text.map_or(Cell::Null, Cell::String), kind, &mut scratch, &mut remarks)
            .map(take)
            .map_err(String::from)
    }
}
