//! Between documents and columns.

use std::borrow::Cow;
use std::ops::ControlFlow;

use serde_json::{Map, Value};

use super::collection::elements;
use super::members::Members;
use super::misspelling::{is_misspelling, misspelt};
use super::path::{Path, Step, follow};
use super::{Added, Dialect, Mapped, Mapping, MappingError, Selector, Translator};
use crate::batch::{Layout, Origin, Rows, assemble};
use crate::column::Column;
use crate::column_builder::ColumnBuilder;
use crate::convert::{json_number, parse_decimal};
use crate::field::ColumnError;
use crate::json_text;
use crate::rows_builder::RowsBuilder;
use crate::types::{Cell, InterimType};

/// A collection or sparse records can make many cells from a small batch, so output is cut at these.
pub(super) const CELLS_PER_BATCH: usize = 1 << 18;
const BYTES_PER_BATCH: usize = 4 << 20;

impl Rows {
    /// A batch of JSON texts.
    pub fn of_documents(documents: ColumnBuilder, origin: Origin) -> Result<Self, ColumnError> {
        let batch = assemble([documents.finish("document")], origin.positions.len())?;
        Ok(Self { layout: Layout::Documents, batch, origin })
    }
}

/// Flattened rows, in batches of bounded size.
struct Flattened<'a> {
    origin: &'a Origin,
    builder: RowsBuilder,
    bytes: usize,
    /// For each mapping, whether any record has had its source.
    found: Vec<bool>,
    batches: Vec<Rows>,
}

impl Flattened<'_> {
    fn push(
        &mut self,
        name: &str,
        value: &Value,
        exact: bool,
        translator: &Translator,
    ) -> Result<(), ColumnError> {
        let mut json = String::new();
        self.builder.push(name, translator.column_value(value_cell(value, exact, &mut json), exact))?;
        self.bytes += value.as_str().unwrap_or(&json).len();
        Ok(())
    }

    fn end_row(&mut self, position: u64) -> Result<(), ColumnError> {
        self.builder.end_row(position);
        let full =
            self.builder.len() * self.builder.width() >= CELLS_PER_BATCH || self.bytes >= BYTES_PER_BATCH;
        if full { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), ColumnError> {
        if self.builder.is_empty() {
            return Ok(());
        }
        self.bytes = 0;
        self.batches.push(std::mem::take(&mut self.builder).finish(&self.origin.name, self.origin.unit)?);
        Ok(())
    }
}

impl Translator {
    /// The member of `element` or `record` that a mapping which finds nothing is a misspelling of.
    fn misspelt<'a>(&self, mapping: &Mapping, record: &'a Value, element: &'a Value) -> Option<&'a str> {
        let (parent, name) = match &mapping.from {
            Selector::Name(name) => (element, name),
            Selector::Path(path) => {
                let (Step::Name(name), above) = path.steps.split_last()? else { return None };
                (follow(above, self.dialect, if path.rooted { record } else { element })?, name)
            }
            Selector::Ordinal(_) | Selector::Nothing => return None,
        };
        let is_mapped = |value: &Value| {
            self.mappings
                .iter()
                .filter_map(|other| find(other, self.dialect, record, element))
                .any(|own| std::ptr::eq(&*own, value))
        };
        let others = parent.as_object()?.iter().filter(|(other, _)| is_misspelling(name, other));
        others.into_iter().find(|(_, value)| !is_mapped(value)).map(|(other, _)| other.as_str())
    }

    /// Fails if a mapping that no record of `rows` has is a misspelling of a member of the first.
    fn check_spelling(&self, mapping: &Mapping, record: &Value, rows: &Rows) -> Result<(), MappingError> {
        let element = self
            .collection
            .as_ref()
            .and_then(|path| elements(path, self.dialect, record)?.next())
            .unwrap_or(record);
        self.misspelt(mapping, record, element)
            .map_or(Ok(()), |other| Err(misspelt(rows, &mapping.label, other)))
    }

    /// The record at `row` with its additional columns, or `None` once it has been rejected.
    fn record(
        &self,
        rows: &Rows,
        row: usize,
        file_path: &str,
        mapped: &mut Mapped,
    ) -> Result<Option<Value>, MappingError> {
        let columns = Column::of(&rows.batch)?;
        let text = match columns.first().map(|documents| documents.cell(row)) {
            Some(Cell::Json(text)) => text,
            _ => "null",
        };
        // The source has checked all else.
        let Some(mut record) = json_text::parse(text.as_bytes()) else {
            let message = "This record nests too deeply. Flatten it.";
            mapped.rejected.push(rows.reject(row, None, "JsonInvalidDataFormat", message));
            return Ok(None);
        };
        if let Some(name) = self.repeated_name(text, &record) {
            let message = format!("An object in this record has '{name}' twice. Rename or remove one.");
            mapped.rejected.push(rows.reject(row, None, "JsonInvalidDataFormat", message));
            return Ok(None);
        }
        if !record.is_object()
            && (!self.added.is_empty() || (!self.has_mapping() && self.collection.is_none()))
        {
            let message =
                "This record is not an object, so it has no columns. Give the Copy a mapping with paths.";
            mapped.rejected.push(rows.reject(row, None, "JsonInvalidDataFormat", message));
            return Ok(None);
        }
        for (name, added) in &self.added {
            if record.get(name).is_some() {
                return Err(MappingError::NameTaken {
                    origin: rows.origin.name.clone(),
                    column: name.clone(),
                });
            }
            record[name] = match added {
                Added::Constant(text) => text.clone().into(),
                Added::FilePath => file_path.into(),
                Added::Duplicate(original) => {
                    Path::of_name(original).find(&record).map(Cow::into_owned).into()
                }
            };
        }
        Ok(Some(record))
    }

    pub(super) fn add_members(
        &self,
        rows: Rows,
        file_path: &str,
        mapped: &mut Mapped,
    ) -> Result<Rows, MappingError> {
        if self.added.is_empty() {
            return Ok(rows);
        }
        let mut documents = ColumnBuilder::new(InterimType::Json);
        let mut positions = Vec::new();
        for (row, &position) in rows.origin.positions.iter().enumerate() {
            if let Some(record) = self.record(&rows, row, file_path, mapped)? {
                documents.push(Cell::Json(&record.to_string()))?;
                positions.push(position);
            }
        }
        Ok(Rows::of_documents(documents, Origin { positions, ..rows.origin })?)
    }

    /// Turns documents into columns, which [`apply`](Self::apply) then takes as it would the documents.
    /// A collection repeats its record's members, and so may give any number of batches: each goes to
    /// `take` when it is full. With mappings, a batch has one column for each, in their order.
    pub fn flatten(
        &self,
        rows: &Rows,
        file_path: &str,
        take: &mut dyn FnMut(Mapped) -> ControlFlow<()>,
    ) -> Result<(), MappingError> {
        let mapped = &mut Mapped::default();
        let mut out = Flattened {
            origin: &rows.origin,
            builder: RowsBuilder::new(),
            bytes: 0,
            found: vec![false; self.mappings.len()],
            batches: Vec::new(),
        };
        let (members, mut lacks_collection) = (Members::of(self), false);
        let step = CELLS_PER_BATCH.div_ceil(self.mappings.len().max(1));
        for range in (0..rows.len()).step_by(step).map(|start| start..rows.len().min(start + step)) {
            if let Some(members) = &members
                && let Some(picked) = members.flatten(rows, range.clone(), &mut out.found)?
            {
                out.flush()?;
                out.batches.push(picked);
                continue;
            }
            for row in range {
                let Some(record) = self.record(rows, row, file_path, mapped)? else { continue };
                let found = self.collection.as_ref().and_then(|path| elements(path, self.dialect, &record));
                lacks_collection |= self.has_collection() && found.is_none();
                let whole = self.collection.is_none().then_some(&record);
                for element in found.into_iter().flatten().chain(whole) {
                    self.flatten_one(&record, element, &mut out)?;
                    out.end_row(rows.origin.positions[row])?;
                    // One is held back, so that a small source is checked before any of it is written.
                    if out.batches.len() > 1 {
                        mapped.batches.extend(out.batches.drain(..out.batches.len() - 1));
                        if take(std::mem::take(mapped)).is_break() {
                            return Ok(());
                        }
                    }
                }
            }
        }
        out.flush()?;
        if lacks_collection {
            mapped.warnings.push("Records that lack the 'collectionReference' gave no row.".to_owned());
        }
        let has_rows = !out.batches.is_empty();
        let has_gaps = has_rows && out.found.contains(&false);
        let first = if has_gaps { self.record(rows, 0, file_path, &mut Mapped::default())? } else { None };
        for (mapping, _) in self.mappings.iter().zip(&out.found).filter(|(_, found)| has_rows && !**found) {
            first.iter().try_for_each(|record| self.check_spelling(mapping, record, rows))?;
            let label = &mapping.label;
            mapped.warnings.push(format!(
                "No record in a whole batch has '{label}', so it gave null. Check the mapping's path."
            ));
        }
        if !has_rows {
            let columns =
                self.mappings.iter().map(|mapping| ColumnBuilder::inferring().finish(&mapping.name));
            let origin = Origin { positions: Vec::new(), ..rows.origin.clone() };
            out.batches.push(Rows { layout: Layout::Columns, batch: assemble(columns, 0)?, origin });
        }
        _ = take(Mapped { batches: out.batches, ..std::mem::take(mapped) });
        Ok(())
    }

    fn flatten_one(&self, record: &Value, element: &Value, out: &mut Flattened) -> Result<(), ColumnError> {
        for (index, mapping) in self.mappings.iter().enumerate() {
            let value = find(mapping, self.dialect, record, element);
            out.found[index] |= value.is_some() || matches!(mapping.from, Selector::Nothing);
            out.push(&mapping.name, &value.unwrap_or_default(), mapping.is_typed(), self)?;
        }
        match &self.collection {
            _ if self.has_mapping() => Ok(()),
            // A query's elements may come from anywhere, so they have no one place in the record.
            Some(path) if path.is_query() || path.steps.is_empty() => {
                self.spread("", element, &[], element, out)
            }
            path => self.spread("", record, path.as_ref().map_or(&[], |path| &path.steps), element, out),
        }
    }

    /// Makes a column of each member of `value`, which is called `name`. The one that the `steps` lead
    /// through is spread in turn, and the collection's `element` stands in the collection's place.
    fn spread(
        &self,
        name: &str,
        value: &Value,
        steps: &[Step],
        element: &Value,
        out: &mut Flattened,
    ) -> Result<(), ColumnError> {
        let next = steps.split_first().and_then(|(first, rest)| {
            Some((follow(std::slice::from_ref(first), self.dialect, value)?, rest))
        });
        let mut add = |name: &str, member: &Value| match next.filter(|(next, _)| std::ptr::eq(*next, member))
        {
            Some((_, [])) => self.spread(name, element, &[], element, out),
            Some((_, rest)) => self.spread(name, member, rest, element, out),
            None => out.push(if name.is_empty() { "value" } else { name }, member, false, self),
        };
        match value {
            Value::Object(members) if name.is_empty() => {
                members.iter().try_for_each(|(own, member)| add(own, member))
            }
            Value::Object(members) => {
                members.iter().try_for_each(|(own, member)| add(&format!("{name}.{own}"), member))
            }
            Value::Array(items) if !steps.is_empty() => {
                items.iter().enumerate().try_for_each(|(index, item)| add(&format!("{name}[{index}]"), item))
            }
            _ => add(name, value),
        }
    }

    pub(super) fn nest(&self, rows: Rows) -> Result<Rows, ColumnError> {
        let columns = Column::of(&rows.batch)?;
        let mut documents = ColumnBuilder::new(InterimType::Json);
        for row in 0..rows.len() {
            let mut document = Value::Object(Map::new());
            for (mapping, column) in self.mappings.iter().zip(&columns) {
                let names = mapping.nested.as_deref().unwrap_or(std::slice::from_ref(&mapping.name));
                // No path runs through another's end, so each step finds an object or nothing.
                *names.iter().fold(&mut document, |parent, name| &mut parent[name]) =
                    column.cell(row).to_json();
            }
            documents.push(Cell::Json(&document.to_string()))?;
        }
        Rows::of_documents(documents, rows.origin)
    }
}

/// An `exact` number is about to be converted, so it must not pass through a Double. The text of
/// an object or an array is kept in `json`.
pub(super) fn value_cell<'a>(value: &'a Value, exact: bool, json: &'a mut String) -> Cell<'a> {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Boolean(*flag),
        Value::String(text) => Cell::String(text),
        Value::Number(number) => number_cell(number.as_str(), exact),
        Value::Array(_) | Value::Object(_) => {
            *json = value.to_string();
            Cell::Json(json)
        }
    }
}

pub(super) fn number_cell(text: &str, exact: bool) -> Cell<'_> {
    exact.then(|| parse_decimal(text)).flatten().map_or_else(|| json_number(text), Cell::Decimal)
}

fn find<'a>(
    mapping: &Mapping,
    dialect: Dialect,
    record: &'a Value,
    element: &'a Value,
) -> Option<Cow<'a, Value>> {
    let at = |path: &Path| path.find_in(dialect, if path.rooted { record } else { element });
    match &mapping.from {
        Selector::Path(path) => at(path),
        // Older definitions put a dotted path where a name goes.
        Selector::Name(name) => {
            let member = |of: &'a Value| Some(gristmill_expression::member(of.as_object()?, name)?.1);
            let own = member(element).or_else(|| member(record));
            own.map(Cow::Borrowed).or_else(|| at(&Path::of_steps(name.trim())?))
        }
        Selector::Ordinal(_) | Selector::Nothing => None,
    }
}
