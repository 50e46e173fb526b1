//! Between documents and columns.

use std::collections::BTreeMap;

use gristmill_definitions::alternatives;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::members::Members;
use super::misspelling::{is_misspelling, misspelt};
use super::path::{Path, Step};
use super::{Added, Mapped, Mapping, MappingError, Selector, Translator};
use crate::batch::{Layout, Origin, Rows, assemble};
use crate::column::Column;
use crate::column_builder::ColumnBuilder;
use crate::convert::{json_number, parse_decimal};
use crate::field::ColumnError;
use crate::rows_builder::RowsBuilder;
use crate::types::{Cell, InterimType};

/// A collection or sparse records can make many cells from a small batch, so output is cut at these.
const CELLS_PER_BATCH: usize = 1 << 18;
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
        complex_as_text: bool,
    ) -> Result<(), ColumnError> {
        let mut json = String::new();
        self.builder.push(name, value_cell(value, exact, complex_as_text, &mut json))?;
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

/// What `json` lacks of a path, and what it has instead. It builds no value, since a record may be huge.
fn lack(json: &str, steps: &[Step]) -> Option<String> {
    let (step, rest) = steps.split_first()?;
    match step {
        Step::Index(index) => {
            match serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().get(*index) {
                Some(element) => lack(element.get(), rest),
                None => Some(format!("[{index}]. Check the path.")),
            }
        }
        Step::Name(name) => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json).unwrap_or_default();
            let in_any_case = || members.iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase());
            match members.get_key_value(name).or_else(in_any_case) {
                Some((_, member)) => lack(member.get(), rest),
                None if members.is_empty() => Some(format!("'{name}'. Check the path.")),
                None => Some(format!("'{name}'. {}", alternatives(name, members.keys().map(String::as_str)))),
            }
        }
    }
}

impl Translator {
    pub fn has_collection(&self) -> bool {
        self.collection.is_some()
    }

    /// A sentence for the case that no other record has the collection either. `None` if one of these has it.
    pub fn lack_of_collection(&self, rows: &Rows) -> Option<String> {
        let (steps, columns) = (&self.collection.as_ref()?.steps, Column::of(&rows.batch).ok()?);
        let mut first = None;
        for row in 0..rows.len() {
            if let Cell::Json(record) = columns.first()?.cell(row) {
                first = first.or(Some(lack(record, steps)?));
            }
        }
        Some(format!(
            "No record has the 'collectionReference': in '{}', there is no {}",
            rows.origin.name, first?
        ))
    }

    /// The member of `element` or `record` that a mapping which finds nothing is a misspelling of.
    fn misspelt<'a>(&self, mapping: &Mapping, record: &'a Value, element: &'a Value) -> Option<&'a str> {
        let (parent, name) = match &mapping.from {
            Selector::Name(name) => (element, name),
            Selector::Path(path) => {
                let (Step::Name(name), above) = path.steps.split_last()? else { return None };
                let above = Path { rooted: path.rooted, steps: above.to_vec() };
                (above.find(if path.rooted { record } else { element })?, name)
            }
            Selector::Ordinal(_) | Selector::Nothing => return None,
        };
        let is_mapped = |value: &Value| {
            self.mappings
                .iter()
                .filter_map(|other| find(other, record, element))
                .any(|own| std::ptr::eq(own, value))
        };
        let others = parent.as_object()?.iter().filter(|(other, _)| is_misspelling(name, other));
        others.into_iter().find(|(_, value)| !is_mapped(value)).map(|(other, _)| other.as_str())
    }

    /// Fails if a mapping that no record of `rows` has is a misspelling of a member of the first.
    fn check_spelling(&self, mapping: &Mapping, record: &Value, rows: &Rows) -> Result<(), MappingError> {
        let collection = self.collection.as_ref().and_then(|path| path.find(record));
        let element = collection.map_or(record, |collection| collection.get(0).unwrap_or(collection));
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
        let Ok(mut record) = serde_json::from_str::<Value>(text) else {
            let message = "A '\\u' escape in this record is half of a character. Mend the record.";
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
                Added::Duplicate(original) => Path::of_name(original).find(&record).cloned().into(),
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

    /// With mappings, each batch has one column for each, in their order.
    pub(super) fn flatten(
        &self,
        rows: &Rows,
        file_path: &str,
        mapped: &mut Mapped,
    ) -> Result<Vec<Rows>, MappingError> {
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
                let elements = match self.collection.as_ref().map(|path| path.find(&record)) {
                    None => std::slice::from_ref(&record),
                    Some(Some(Value::Array(elements))) => elements,
                    Some(Some(Value::Null)) => &[],
                    Some(None) => {
                        lacks_collection = true;
                        &[]
                    }
                    Some(Some(single)) => std::slice::from_ref(single),
                };
                for element in elements {
                    self.flatten_one(&record, element, &mut out)?;
                    out.end_row(rows.origin.positions[row])?;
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
        Ok(out.batches)
    }

    fn flatten_one(&self, record: &Value, element: &Value, out: &mut Flattened) -> Result<(), ColumnError> {
        for (index, mapping) in self.mappings.iter().enumerate() {
            let value = find(mapping, record, element);
            out.found[index] |= value.is_some() || matches!(mapping.from, Selector::Nothing);
            out.push(&mapping.name, value.unwrap_or(&Value::Null), mapping.is_typed(), self.complex_as_text)?;
        }
        if self.has_mapping() {
            return Ok(());
        }
        // Without mappings, a collection's element stands in its place among the record's members.
        let collection = self.collection.as_ref().and_then(|path| path.find(record));
        for (name, value) in record.as_object().into_iter().flatten() {
            if !collection.is_some_and(|collection| std::ptr::eq(collection, value)) {
                out.push(name, value, false, self.complex_as_text)?;
            } else if let Value::Object(members) = element {
                for (inner, value) in members {
                    out.push(&format!("{name}.{inner}"), value, false, self.complex_as_text)?;
                }
            } else {
                out.push(name, element, false, self.complex_as_text)?;
            }
        }
        Ok(())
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
pub(super) fn value_cell<'a>(
    value: &'a Value,
    exact: bool,
    complex_as_text: bool,
    json: &'a mut String,
) -> Cell<'a> {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(flag) => Cell::Boolean(*flag),
        Value::String(text) => Cell::String(text),
        Value::Number(number) => number_cell(number.as_str(), exact),
        Value::Array(_) | Value::Object(_) => {
            *json = value.to_string();
            if complex_as_text { Cell::String(json) } else { Cell::Json(json) }
        }
    }
}

pub(super) fn number_cell(text: &str, exact: bool) -> Cell<'_> {
    exact.then(|| parse_decimal(text)).flatten().map_or_else(|| json_number(text), Cell::Decimal)
}

fn find<'a>(mapping: &Mapping, record: &'a Value, element: &'a Value) -> Option<&'a Value> {
    let follow = |path: &Path| path.find(if path.rooted { record } else { element });
    match &mapping.from {
        Selector::Path(path) => follow(path),
        // Older definitions put a dotted path where a name goes.
        Selector::Name(name) => {
            let member = |of: &'a Value| Some(gristmill_expression::member(of.as_object()?, name)?.1);
            member(element).or_else(|| member(record)).or_else(|| follow(&Path::parse(name)?))
        }
        Selector::Ordinal(_) | Selector::Nothing => None,
    }
}
