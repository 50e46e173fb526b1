//! Adds and picks columns, and says how each is to be converted.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, StringArray};
use arrow_schema::Field;
use gristmill_definitions::alternatives;
use gristmill_expression::suggest;

use super::evidence::{self, Purpose, Questions, holds_text};
use super::misspelling::{is_misspelling, misspelt};
use super::retyping::Retyping;
use super::{Added, Mapped, Mapping, MappingError, Selector, Translator, Typing};
use crate::batch::{Rows, assemble};
use crate::column::Column;
use crate::column_builder::ColumnBuilder;
use crate::convert::Rules;
use crate::convert::spelling::Spelling;
use crate::field::ColumnError;
use crate::projection::folded;
use crate::storage::Storage;
use crate::types::{Cell, InterimType};

pub(super) type Built = (Field, ArrayRef);

/// A source's column, under the sink's name for it, before it is converted.
pub(super) struct Picked<'a> {
    column: Built,
    mapping: Option<&'a Mapping>,
    steps: Vec<Typing>,
    spelling: Spelling,
    /// Whether some of its texts cannot be read until more of the source has been seen.
    pub waits: bool,
}

pub(super) fn is_alike(one: &str, other: &str) -> bool {
    folded(one) == folded(other)
}

/// For each row, the first value that any of the columns at `indexes` has.
fn coalesce(rows: &Rows, indexes: &[usize]) -> Result<Built, ColumnError> {
    let (columns, mut builder) = (Column::of(&rows.batch)?, ColumnBuilder::inferring());
    for row in 0..rows.len() {
        let mut cells = indexes.iter().map(|&index| columns[index].cell(row));
        builder.push(cells.find(|cell| *cell != Cell::Null).unwrap_or(Cell::Null))?;
    }
    Ok(builder.finish(""))
}

fn column_at(rows: &Rows, index: usize) -> Built {
    (rows.batch.schema_ref().field(index).clone(), rows.batch.column(index).clone())
}

fn nulls(rows: &Rows) -> Built {
    (InterimType::Null.field(""), Arc::new(NullArray::new(rows.len())))
}

impl Translator {
    pub(super) fn add_columns(&self, rows: Rows, file_path: &str) -> Result<Rows, MappingError> {
        if self.added.is_empty() {
            return Ok(rows);
        }
        let mut columns: Vec<Built> =
            (0..rows.batch.num_columns()).map(|index| column_at(&rows, index)).collect();
        let repeated = |text: Option<&str>| -> Built {
            (
                InterimType::String.field(""),
                Arc::new(std::iter::repeat_n(text, rows.len()).collect::<StringArray>()),
            )
        };
        for (name, added) in &self.added {
            if columns.iter().any(|(field, _)| field.name() == name) {
                return Err(MappingError::NameTaken { origin: rows.origin.name, column: name.clone() });
            }
            let (field, array) = match added {
                Added::Constant(text) => repeated(text.as_deref()),
                Added::FilePath => repeated(Some(file_path)),
                Added::Duplicate(original) => self.named(&rows, original, &mut Vec::new())?,
            };
            columns.push((field.with_name(name), array));
        }
        Ok(Rows { batch: assemble(columns, rows.len())?, ..rows })
    }

    fn named(&self, rows: &Rows, name: &str, warnings: &mut Vec<String>) -> Result<Built, MappingError> {
        let names = || rows.batch.schema_ref().fields().iter().map(|field| field.name().as_str());
        let exact = names().position(|known| known == name);
        if let Some(index) = exact.filter(|_| self.source.fixed_schema) {
            return Ok(column_at(rows, index));
        }
        let is_unmapped = |known: &str| self.mappings.iter().all(|mapping| mapping.label != known);
        let alike = names().enumerate().filter(|(_, known)| *known != name && is_alike(known, name));
        if !self.source.fixed_schema {
            // Each row may spell the name its own way.
            let others = alike.filter(|(_, known)| is_unmapped(known)).map(|(index, _)| index);
            return Ok(match exact.into_iter().chain(others).collect::<Vec<_>>()[..] {
                [] => {
                    if let Some(meant) =
                        names().find(|known| is_unmapped(known) && is_misspelling(name, known))
                    {
                        return Err(misspelt(rows, name, meant));
                    }
                    warnings.extend(suggest(name, names().filter(|known| is_unmapped(known))).map(|meant| {
                        format!("Rows without the mapped column '{name}' give null. Did you mean '{meant}'?")
                    }));
                    nulls(rows)
                }
                [only] => column_at(rows, only),
                ref several => coalesce(rows, several)?,
            });
        }
        if let [(index, _)] = alike.collect::<Vec<_>>()[..] {
            return Ok(column_at(rows, index));
        }
        let mut hint = alternatives(name, names());
        if !self.source.named_columns {
            hint.push_str(" If its first line names the columns, set 'firstRowAsHeader'.");
        }
        Err(MappingError::NoSuchColumn { origin: rows.origin.name.clone(), column: name.to_owned(), hint })
    }

    fn pick(
        &self,
        rows: &Rows,
        position: usize,
        mapping: &Mapping,
        mapped: &mut Mapped,
    ) -> Result<Built, MappingError> {
        let width = rows.batch.num_columns();
        match &mapping.from {
            // Flattening has made one column for each mapping.
            _ if self.flattens() => Ok(column_at(rows, position)),
            // A file with nothing in it has no columns to miss.
            _ if width == self.added.len() && rows.is_empty() => Ok(nulls(rows)),
            // A search for each of many columns would cost their square.
            Selector::Name(name)
                if self.source.fixed_schema
                    && position < width
                    && rows.batch.schema_ref().field(position).name() == name =>
            {
                Ok(column_at(rows, position))
            }
            Selector::Name(name) => self.named(rows, name, &mut mapped.warnings),
            Selector::Ordinal(index) if *index < width => Ok(column_at(rows, *index)),
            Selector::Ordinal(index) => Err(MappingError::NoSuchColumn {
                origin: rows.origin.name.clone(),
                column: (index + 1).to_string(),
                hint: format!("It has {width}: check the mapping's ordinals and the 'columnDelimiter'."),
            }),
            Selector::Path(_) | Selector::Nothing => Ok(nulls(rows)),
        }
    }

    /// `None` if the columns go through as they are.
    pub(super) fn pick_columns(
        &self,
        rows: &Rows,
        purpose: Purpose,
        mapped: &mut Mapped,
    ) -> Result<Option<Vec<Picked<'_>>>, MappingError> {
        let shaped = self.sink_is_text && self.rules.shapes_text();
        let as_text = shaped.then(|| Typing { kind: Some(InterimType::String), rules: self.rules.clone() });
        if !self.has_mapping() && self.sink_structure.is_empty() && !shaped && !self.sink_converts_text {
            return Ok(None);
        }
        let mut columns = Vec::new();
        for (position, mapping) in self.mappings.iter().enumerate() {
            let (field, array) = self.pick(rows, position, mapping, mapped)?;
            columns.push(((field.with_name(&mapping.name), array), Some(mapping), self.steps(mapping)));
        }
        for index in (0..rows.batch.num_columns()).filter(|_| !self.has_mapping()) {
            let (column, structure) = (column_at(rows, index), || self.sink_structure.iter());
            let declared = structure().find(|(known, _)| known == column.0.name());
            let declared =
                declared.or_else(|| structure().find(|(known, _)| is_alike(known, column.0.name())));
            let steps =
                declared.map(|(_, typing)| typing).or(as_text.as_ref()).cloned().into_iter().collect();
            columns.push((column, None, steps));
        }
        let picked = columns.into_iter().map(|(column, mapping, steps)| {
            let (spelling, waits) =
                self.evidence.weigh(column.0.name(), &column, self.questions(&steps), purpose)?;
            Ok(Picked { column, mapping, steps, spelling, waits })
        });
        picked.collect::<Result<_, _>>().map(Some)
    }

    /// What a column's texts must show, since the definition does not say it.
    fn questions(&self, steps: &[Typing]) -> Questions {
        use InterimType::{Date, DateTime, DateTimeOffset, Decimal, Double, Single};
        match reading_step(steps) {
            Some((_, rules)) if rules.reading_culture().is_some() => Questions::default(),
            Some((kind, rules)) => Questions {
                date_order: matches!(kind, Date | DateTime | DateTimeOffset) && rules.pattern(kind).is_none(),
                decimal_mark: kind.range().is_some() || matches!(kind, Decimal(_) | Single | Double),
            },
            None => {
                let mut rules = steps.iter().map(|step| &step.rules).chain([&self.rules]);
                let asks = self.sink_converts_text && rules.all(|rules| rules.reading_culture().is_none());
                Questions { date_order: asks, decimal_mark: asks }
            }
        }
    }

    pub(super) fn convert_columns(
        &self,
        rows: &Rows,
        picked: Vec<Picked>,
        mapped: &mut Mapped,
    ) -> Result<Rows, MappingError> {
        let (mut retyping, mut columns) = (Retyping::new(rows), Vec::new());
        for Picked { mut column, mapping, mut steps, spelling, .. } in picked {
            let label = mapping.map_or(column.0.name(), |mapping| &mapping.label).clone();
            let is_own_text = holds_text(InterimType::of(&column.0)?) && reading_step(&steps).is_none();
            for step in &mut steps {
                step.rules.spelling = spelling;
                column = retyping.convert(column, &label, step)?;
            }
            let kind = InterimType::of(&column.0)?;
            if mapping.is_some_and(|mapping| mapping.in_microseconds)
                && let Some(storage) = Storage::microseconds(kind)
            {
                column = retyping.store(column, &label, &storage, &self.rules)?;
            } else if self.sink_converts_text && holds_text(kind) {
                let culture = match is_own_text {
                    true => steps
                        .iter()
                        .map(|step| step.rules.culture)
                        .find(|own| *own != self.rules.culture)
                        .flatten(),
                    false => steps.last().map(|step| step.rules.writing_culture()),
                };
                evidence::record(&mut column.0, culture, spelling);
            }
            columns.push(column);
        }
        Ok(retyping.finish(columns, &mut mapped.rejected)?)
    }

    /// The conversions from the source's value to the sink's. A format or a culture belongs to
    /// the text, on whichever side of the mapping it is written.
    pub(super) fn steps(&self, mapping: &Mapping) -> Vec<Typing> {
        let (read, write) = (&mapping.read_as, &mapping.write_as);
        let text = Some(InterimType::String);
        let mut steps = match (read.kind, write.kind) {
            (None | Some(InterimType::String), Some(_)) if write.kind != text => {
                let rules = if read.rules == self.rules { &write.rules } else { &read.rules }.clone();
                vec![Typing { kind: write.kind, rules }]
            }
            _ => vec![read.clone(), write.clone()],
        };
        if self.sink_is_text && write.rules.shapes_text() {
            steps.push(Typing { kind: text, rules: write.rules.clone() });
        }
        steps
    }
}

/// The step in which a text stops being one.
fn reading_step(steps: &[Typing]) -> Option<(InterimType, &Rules)> {
    steps.iter().find_map(|step| Some((step.kind.filter(|kind| *kind != InterimType::String)?, &step.rules)))
}
