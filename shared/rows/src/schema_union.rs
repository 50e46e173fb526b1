//! One fixed schema for the batches of a schemaless source.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{Field, Schema, SchemaRef};

use crate::batch::{MOST_COLUMNS, assemble};
use crate::cell::date_ticks;
use crate::column::Column;
use crate::contents::Contents;
use crate::field::ColumnError;
use crate::time_storage::TimeStorage;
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
    /// One that holds the times of every batch. `None` while `kind` is `Null`.
    storage: Option<TimeStorage>,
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
                });
            }
            let seen = &mut self.columns[index];
            seen.contents.merge(Contents::of(field, kind));
            if kind != InterimType::Null {
                let storage = TimeStorage::of(field);
                seen.storage =
                    Some(seen.storage.as_ref().map_or(storage.clone(), |known| known.wider(&storage)));
            }
            if seen.kind == InterimType::Null {
                seen.kind = kind;
            } else if kind != seen.kind && kind != InterimType::Null {
                seen.kind = InterimType::Mixed;
            }
        }
        Ok(())
    }

    /// The schema, which has no `Mixed` or `Null` column, and a warning for each widened column.
    pub fn finish(&self) -> (SchemaRef, Vec<String>) {
        let fields: Vec<Field> = self.columns.iter().map(Seen::field).collect();
        (Arc::new(Schema::new(fields)), self.columns.iter().filter_map(Seen::warning).collect())
    }

    /// The batch in the finished schema. Its own schema must have been added.
    pub fn conform(&self, batch: &RecordBatch) -> Result<RecordBatch, ColumnError> {
        let len = batch.num_rows();
        let mut arrays = vec![None; self.columns.len()];
        for (column, array) in Column::of(batch)?.iter().zip(batch.columns()) {
            let name = || column.name().to_owned();
            let index = *self.by_name.get(column.name()).ok_or_else(|| ColumnError::NotInSchema(name()))?;
            let (kind, storage) = (self.columns[index].settled(), self.columns[index].storage());
            let array = match storage {
                _ if column.kind() == kind && *array.data_type() == *storage.field(kind, "").data_type() => {
                    array.clone()
                }
                TimeStorage::Ticks => widen(column, len, kind)?,
                _ => storage.build(kind, (0..len).map(|row| column.cell(row)))?,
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
        self.storage().field(self.settled(), &self.name)
    }

    fn storage(&self) -> &TimeStorage {
        let holds_times = matches!(
            self.settled(),
            InterimType::DateTime | InterimType::DateTimeOffset | InterimType::TimeSpan
        );
        self.storage.as_ref().filter(|_| holds_times).unwrap_or(&TimeStorage::Ticks)
    }

    fn settled(&self) -> InterimType {
        match self.kind {
            InterimType::Null => InterimType::String,
            InterimType::Mixed => {
                let wider = |one, other| wider(one, other, self.contents.fits_double);
                self.contents.kinds().reduce(wider).unwrap_or(InterimType::String)
            }
            agreed => agreed,
        }
    }

    fn warning(&self) -> Option<String> {
        let names: Vec<&str> = self.contents.kinds().map(InterimType::name).collect();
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

/// A type that holds every value of both. `one` comes before `other` in `MEMBERS`, or is a widening.
fn wider(one: InterimType, other: InterimType, fits_double: bool) -> InterimType {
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
            (Single | Double, number) | (number, Single | Double) if is_number(number) && fits_double => {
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
