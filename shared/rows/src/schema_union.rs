//! One fixed schema for the batches of a schemaless source.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::batch::{MOST_COLUMNS, assemble};
use crate::cell::date_ticks;
use crate::column::Column;
use crate::contents::Contents;
use crate::convert::parse_decimal;
use crate::field::ColumnError;
use crate::nested;
use crate::storage::{Storage, check_readable, mark_unreadable};
use crate::types::{Cell, Decimal, InterimType};
use crate::values::Values;

/// Give it every schema, [`finish`](Self::finish) it, then [`conform`](Self::conform) each batch.
/// Columns match by exact name and come in the order in which they were first seen.
#[derive(Default)]
pub struct SchemaUnion {
    columns: Vec<Seen>,
    by_name: HashMap<String, usize>,
}

struct Seen {
    name: String,
    /// `Null`, then the type that all batches agree on, then `Mixed`.
    kind: InterimType,
    contents: Contents,
    /// One that holds the values of every batch.
    storage: Option<Storage>,
    /// Whether a batch's storage has said more than its interim type.
    had_own_meaning: bool,
    /// Why a batch's cells cannot be read.
    unreadable: Option<String>,
}

impl SchemaUnion {
    pub fn new() -> Self {
        Self::default()
    }

    /// A field of no interim type is refused later, by `conform`.
    pub fn add(&mut self, schema: &Schema) -> Result<(), ColumnError> {
        for field in schema.fields() {
            let kind = InterimType::of(field).unwrap_or(InterimType::Null);
            let index = *self.by_name.entry(field.name().clone()).or_insert(self.columns.len());
            if index == MOST_COLUMNS {
                return Err(ColumnError::TooMany(field.name().chars().take(100).collect()));
            } else if index == self.columns.len() {
                self.columns.push(Seen {
                    name: field.name().clone(),
                    kind,
                    contents: Contents::EMPTY,
                    storage: None,
                    had_own_meaning: false,
                    unreadable: None,
                });
            }
            let seen = &mut self.columns[index];
            seen.contents.merge(Contents::of(field, kind));
            let storage = Storage::of(field);
            seen.had_own_meaning |= storage.has_own_meaning();
            if seen.kind == InterimType::Null || seen.storage.is_none() {
                seen.storage = Some(storage);
            } else if kind != InterimType::Null {
                seen.storage = seen.storage.as_ref().map(|known| known.wider(&storage));
            }
            if let Err(cause) = check_readable(field) {
                seen.unreadable.get_or_insert(cause.to_string());
            }
            if seen.kind == InterimType::Null {
                seen.kind = kind;
            } else if kind != seen.kind && kind != InterimType::Null {
                seen.kind = InterimType::Mixed;
            }
        }
        Ok(())
    }

    /// The schema, which has no `Mixed` column and no `Null` one but a file's own, and a warning for each widened column.
    pub fn finish(&self) -> (SchemaRef, Vec<String>) {
        let fields: Vec<Field> = self.columns.iter().map(Seen::field).collect();
        (Arc::new(Schema::new(fields)), self.columns.iter().filter_map(Seen::warning).collect())
    }

    /// The batch in the finished schema. Its own schema must have been added.
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch, ColumnError> {
        let len = batch.num_rows();
        let mut arrays = vec![None; self.columns.len()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let name = || field.name().clone();
            let index = *self.by_name.get(field.name()).ok_or_else(|| ColumnError::NotInSchema(name()))?;
            let (kind, storage) = (self.columns[index].settled(), self.columns[index].storage());
            let (own_kind, to) = (InterimType::of(field)?, storage.field(kind, "").data_type().clone());
            let array = match storage {
                _ if own_kind == kind && *array.data_type() == to => array.clone(),
                _ if own_kind == InterimType::Null => new_null_array(&to, len),
                Storage::Interim => widen(&Column::new(field, array)?, len, kind)?,
                _ if holds_times(kind) => {
                    let column = Column::new(field, array)?;
                    storage.build(kind, (0..len).map(|row| column.cell(row)))?
                }
                _ => nested::conform(array, &to)?,
            };
            if arrays[index].replace(array).is_some() {
                return Err(ColumnError::Repeated(name()));
            }
        }
        let columns = self.columns.iter().zip(arrays).map(|(seen, array)| {
            let field = seen.field();
            let array = array.unwrap_or_else(|| new_null_array(field.data_type(), len));
            (field, array)
        });
        assemble(columns, len)
    }
}

impl Seen {
    fn field(&self) -> Field {
        let mut field = self.storage().field(self.settled(), &self.name);
        self.unreadable.iter().for_each(|cause| mark_unreadable(&mut field, cause.clone()));
        field
    }

    fn storage(&self) -> &Storage {
        let is_kept = self.kind != InterimType::Mixed || holds_times(self.settled());
        self.storage.as_ref().filter(|_| is_kept).unwrap_or(&Storage::Interim)
    }

    fn settled(&self) -> InterimType {
        match self.kind {
            InterimType::Null if *self.storage() == Storage::Interim => InterimType::String,
            InterimType::Mixed => {
                let wider = |one, other| wider(one, other, self.contents);
                self.contents.kinds().reduce(wider).unwrap_or(InterimType::String)
            }
            agreed => agreed,
        }
    }

    fn warning(&self) -> Option<String> {
        let names: Vec<&str> = self.contents.kinds().map(InterimType::name).collect();
        if names.len() == 1 && self.had_own_meaning && !self.storage().has_own_meaning() {
            return Some(format!(
                "The column '{}' has different types in different files and the sink needs one, so it is written as {}. To keep each type, do not merge the files.",
                self.name,
                if self.kind == InterimType::Json { "JSON text" } else { "plain bytes" }
            ));
        }
        (names.len() > 1).then(|| {
            format!(
                "The column '{}' holds values of several types ({}) and the sink needs one, so it is written as {}. To choose another, give the column a type in the mapping.",
                self.name,
                names.join(", "),
                self.settled().name()
            )
        })
    }
}

fn holds_times(kind: InterimType) -> bool {
    matches!(kind, InterimType::DateTime | InterimType::DateTimeOffset | InterimType::TimeSpan)
}

/// A type that holds every value of both. `one` comes before `other` in `MEMBERS`, or is a widening.
fn wider(one: InterimType, other: InterimType, contents: Contents) -> InterimType {
    use InterimType::*;
    let is_number =
        |kind: InterimType| kind.range().is_some() || matches!(kind, Single | Double | Decimal(_));
    match (one.range(), other.range()) {
        (Some(one), Some(other)) => {
            let ends = [*one.start(), *one.end(), *other.start(), *other.end()];
            let holds = |kind: &InterimType| {
                kind.range().is_some_and(|range| ends.iter().all(|end| range.contains(end)))
            };
            [Int16, UInt16, Int32, UInt32, Int64, UInt64].into_iter().find(holds).unwrap_or(Decimal(None))
        }
        _ => match (one, other) {
            (Single | Double, number) | (number, Single | Double)
                if is_number(number) && contents.fits_double =>
            {
                Double
            }
            (Double, number) | (number, Double) if is_number(number) && contents.fits_decimal => {
                Decimal(None)
            }
            (String, number) | (number, String)
                if is_number(number) && contents.fits_double && contents.texts_are_floats =>
            {
                Double
            }
            (Single | Double, _) | (_, Single | Double) => String,
            (one, other) if is_number(one) && is_number(other) => Decimal(None),
            (Date, DateTime) => DateTime,
            (Date | DateTime, DateTimeOffset) => DateTimeOffset,
            _ => String,
        },
    }
}

fn widen(column: &Column, len: usize, kind: InterimType) -> Result<ArrayRef, ColumnError> {
    let mut values = Values::new(kind, len);
    let mut text = String::new();
    for row in 0..len {
        let cell = column.cell(row);
        text.clear();
        let widened = match (cell, kind) {
            _ if cell == Cell::Null || cell.kind() == kind => None,
            (_, InterimType::String) => {
                cell.write_text(&mut text);
                Some(Cell::String(&text))
            }
            // By way of its digits, so that the Single 0.1 does not become 0.10000000149011612.
            (_, InterimType::Double) => {
                cell.write_text(&mut text);
                text.parse().ok().map(Cell::Double)
            }
            (Cell::Json(_), InterimType::Decimal(_)) => {
                return Err(ColumnError::TooWide(column.name().to_owned()));
            }
            (Cell::Double(_), InterimType::Decimal(_)) => {
                cell.write_text(&mut text);
                parse_decimal(&text).map(Cell::Decimal)
            }
            (_, InterimType::Decimal(_)) => {
                cell.integer().map(|unscaled| Cell::Decimal(Decimal { unscaled, scale: 0 }))
            }
            (Cell::Date(days), InterimType::DateTime) => Some(Cell::DateTime(date_ticks(days))),
            (Cell::Date(days), _) => {
                Some(Cell::DateTimeOffset { utc_ticks: date_ticks(days), offset_minutes: 0 })
            }
            (Cell::DateTime(utc_ticks), _) => Some(Cell::DateTimeOffset { utc_ticks, offset_minutes: 0 }),
            _ => cell.integer().and_then(|value| kind.integer(value)),
        };
        values.push(widened.unwrap_or(cell))?;
    }
    Ok(values.finish())
}
