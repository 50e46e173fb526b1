//! Learns a source's columns from its rows, and gives the rows under those columns' names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use datafusion::arrow::compute::kernels::cmp::eq;
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::{DataType, Field, Fields};
use gristmill_activities::execute_data_flow::FlowSource;
use gristmill_connector_api::{Error, Meter, Piece, Result};
use gristmill_definitions::same_name;
use gristmill_flow_functions::json::Shape;
use gristmill_flow_functions::types;
use gristmill_flow_script::Endpoint;
use gristmill_rows::{Conversion, Layout, Rows};
use serde_json::Value;

use crate::engine::failure;
use crate::spool::DOCUMENT;

#[derive(Clone)]
pub(super) struct Columns {
    source: Arc<FlowSource>,
    endpoint: Arc<Endpoint>,
    /// All so far, in the order in which they came.
    columns: Vec<Field>,
    /// Their positions, by their names in lower case.
    positions: HashMap<String, usize>,
    documents: Shape,
}

/// The type of JSON values, with text for each number that the projection will not take as a double, and
/// with the maps that it declares.
fn unrounded(found: &DataType, declared: &DataType, is_xml: bool) -> DataType {
    match (found, declared) {
        (DataType::List(item), DataType::List(own)) => {
            types::list(unrounded(item.data_type(), own.data_type(), is_xml))
        }
        (_, DataType::List(own)) if is_xml => types::list(unrounded(found, own.data_type(), is_xml)),
        (DataType::Struct(members), DataType::Struct(own)) => {
            let member = |field: &Arc<Field>| match types::position(own, field.name()) {
                Some(at) => {
                    types::field(field.name(), unrounded(field.data_type(), own[at].data_type(), is_xml))
                }
                None => field.as_ref().clone(),
            };
            DataType::Struct(members.iter().map(member).collect())
        }
        (_, DataType::Struct(_)) if is_xml && !found.is_nested() => types::plain(declared),
        (DataType::Struct(_), DataType::Map(..)) => types::plain(declared),
        (DataType::Float64, _) if !declared.is_floating() => DataType::Utf8,
        _ => found.clone(),
    }
}

impl Columns {
    pub fn new(source: Arc<FlowSource>, endpoint: &Endpoint) -> Self {
        let endpoint = Arc::new(endpoint.clone());
        Self { source, endpoint, columns: Vec::new(), positions: HashMap::new(), documents: Shape::default() }
    }

    pub fn found(&self) -> &[Field] {
        &self.columns
    }

    /// Starts from what another process has [`found`](Self::found).
    pub fn adopt(&mut self, found: &Fields) -> Result<()> {
        found.iter().try_for_each(|own| self.note(own.name(), own.data_type(), "").map(drop))
    }

    /// The piece's rows in the engine's types, with their places in their file, which is at `url`.
    pub fn take(&mut self, piece: Piece, url: Option<&str>) -> Result<Option<(RecordBatch, Vec<u64>)>> {
        let (layout, mut native) = match piece {
            Piece::Rejected(rows) => {
                return rows.into_iter().try_for_each(|row| Err(row.error.into())).map(|()| None);
            }
            Piece::Rows(rows) => (rows.layout, rows.to_native(&Conversion::truncating())?),
            _ => return Ok(None),
        };
        native.rejected.into_iter().try_for_each(|row| Err(row.error))?;
        let Rows { batch, origin, .. } = native.batches.remove(0);
        let mut columns = match layout {
            Layout::Documents => vec![self.of_documents(&batch, &origin)?],
            Layout::Columns => self.of_columns(&batch, &origin.name)?,
        };
        if let Some((name, url)) = self.source.clone().path_column().zip(url) {
            let name = self.note(name, &DataType::Utf8, &origin.name)?;
            columns.retain(|(own, _)| *own != name);
            columns.push((name, Arc::new(StringArray::new_repeated(url, batch.num_rows()))));
        }
        if columns.is_empty() {
            return Ok(None);
        }
        Ok(Some((RecordBatch::try_from_iter(columns).map_err(failure)?, origin.positions)))
    }

    /// For rows that are read after the flow has been bound to the `known` columns.
    pub fn check_unchanged(&self, known: &Self) -> Result<()> {
        if self.columns == known.columns {
            return Ok(());
        }
        Err(Error::transient("SourceChanged", "Its columns have changed while the flow ran. Run it again."))
    }

    fn of_documents(
        &mut self,
        batch: &RecordBatch,
        origin: &gristmill_rows::Origin,
    ) -> Result<(String, ArrayRef)> {
        for (row, text) in batch.column(0).as_string::<i32>().iter().enumerate() {
            match serde_json::from_str(text.unwrap_or_default()) {
                Ok(document @ Value::Object(_)) => self.documents.add(&document, self.source.is_xml),
                _ => {
                    let message = format!(
                        "The record at {} is no JSON object, or is nested too deeply. A data flow reads objects.",
                        origin.place(row, None)
                    );
                    return Err(Error::user("JsonInvalidDataFormat", message));
                }
            }
        }
        Ok((DOCUMENT.to_owned(), batch.column(0).clone()))
    }

    fn of_columns(&mut self, batch: &RecordBatch, origin: &str) -> Result<Vec<(String, ArrayRef)>> {
        let mut columns: Vec<(String, ArrayRef)> = Vec::new();
        let mut taken = HashSet::new();
        for (position, (field, array)) in batch.schema_ref().fields().iter().zip(batch.columns()).enumerate()
        {
            let name = match self.endpoint.columns.get(position) {
                // Those that folders name come after the file's own.
                _ if self.source.has_names || *field.name() != format!("Prop_{position}") => {
                    field.name().clone()
                }
                Some(declared) => declared.name().clone(),
                None => format!("_col{position}_"),
            };
            let name = self.note(&name, array.data_type(), origin)?;
            if !taken.insert(name.clone()) {
                let message = format!(
                    "'{origin}' has two columns named '{name}', and a data flow ignores letter case. Rename one."
                );
                return Err(Error::user("DuplicateColumn", message));
            }
            let array = match array.as_string_opt::<i32>().filter(|_| self.source.is_text) {
                Some(texts) => eq(texts, &StringArray::new_scalar(""))
                    .and_then(|is_empty| nullif(texts, &is_empty))
                    .map_err(failure)?,
                None => array.clone(),
            };
            columns.push((name, array));
        }
        Ok(columns)
    }

    /// Widens the column to hold this type too, and gives its name as it was first spelt.
    fn note(&mut self, name: &str, kind: &DataType, origin: &str) -> Result<String> {
        let kind = types::plain(kind);
        let position = *self.positions.entry(name.to_lowercase()).or_insert_with(|| {
            self.columns.push(types::field(name, kind.clone()));
            self.columns.len() - 1
        });
        let column = &mut self.columns[position];
        let common = types::common(column.data_type(), &kind).ok_or_else(|| {
            let [own, earlier] = [&kind, column.data_type()].map(types::name);
            Error::user("TypeConversionFailure", format!("In '{origin}' the column '{name}' is {own}, and before it was {earlier}. Read the two apart."))
        })?;
        column.set_data_type(common);
        Ok(column.name().clone())
    }

    pub fn finish(&self, meter: &Meter) -> Result<Vec<Field>> {
        let mut columns = match self.documents.kind() {
            DataType::Struct(members) => members.iter().map(|own| own.as_ref().clone()).collect(),
            _ => Vec::new(),
        };
        columns.retain(|own| !self.positions.contains_key(&own.name().to_lowercase()));
        for column in &mut columns {
            let declared = self.endpoint.columns.iter().find(|own| same_name(own.name(), column.name()));
            declared.iter().for_each(|own| {
                column.set_data_type(unrounded(column.data_type(), own.data_type(), self.source.is_xml))
            });
        }
        columns.extend(self.columns.iter().cloned());
        let found: HashSet<_> = columns.iter().map(|own| own.name().trim().to_lowercase()).collect();
        let mut missing = self
            .endpoint
            .columns
            .iter()
            .map(Field::name)
            .filter(|name| !found.is_empty() && !found.contains(&name.trim().to_lowercase()));
        let source = &self.endpoint.name;
        if self.source.validates_schema
            && let Some(name) = missing.next()
        {
            let hint =
                gristmill_definitions::alternatives(name, columns.iter().map(|own| own.name().as_str()));
            return Err(Error::user(
                "ColumnNotFound",
                format!("The source has no column '{name}', and has validateSchema: true. {hint}"),
            ));
        }
        missing.for_each(|name| {
            meter.warn(format!("The source '{source}' has no column '{name}', so that is null in every row."))
        });
        Ok(columns)
    }
}
