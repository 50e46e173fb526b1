//! What GetMetadata and Validation ask of a dataset.

use std::sync::Arc;

use futures::TryStreamExt;
use gristmill_connector_api::{Context, DatasetPath, Error, ErrorKind, Gives, Item, Piece, Result, Source};
use gristmill_definitions::description::{Kind, Setting};
use gristmill_definitions::{Inspection, Properties, Work};
use gristmill_rows::{InterimType, Layout};
use gristmill_stores::registry::open_dataset;
use serde_json::{Map, Value, json};

use crate::dataset::{as_bytes, with_text_format};

pub(crate) const READING: &[Setting] = &[
    Setting::new("storeSettings", Kind::Any, "As in a Copy's source."),
    Setting::new("formatSettings", Kind::Any, "As in a Copy's source."),
];

/// Data Factory's limit.
pub(crate) const LARGEST_OUTPUT: usize = 4 << 20;
/// More could not fit into the output, even with the shortest names.
pub(crate) const MOST_CHILDREN: usize = LARGEST_OUTPUT / r#"{"name":"a","type":"File"}"#.len();

/// A file or a folder has a place. Whatever is asked for its columns, as a table is, has a source.
pub(crate) struct Subject {
    pub name: String,
    pub place: Option<Arc<dyn DatasetPath>>,
    source: Option<Arc<dyn Source>>,
    wants_columns: bool,
}

impl Subject {
    pub fn inspect(
        work: &Work,
        settings: &Properties,
        inspection: &Inspection,
        wants_columns: bool,
    ) -> Option<Self> {
        settings.accept(&["dataset", "storeSettings", "formatSettings"]);
        let resolved = work.dataset.as_ref()?;
        let resolved = if wants_columns { with_text_format(resolved) } else { as_bytes(resolved) };
        let (connector, dataset) = open_dataset(inspection, &resolved)?;
        settings.describe(connector.description().source.unwrap_or_default());
        let place = connector.dataset_path(&dataset, settings, false);
        let source =
            if wants_columns || place.is_none() { Some(connector.source(&dataset, settings)?) } else { None };
        if source.is_none() {
            dataset.type_properties.accept_all();
        } else if source.iter().any(
            |source| !matches!(source.shape().gives, Gives::Rows(rows) if rows.layout == Layout::Columns),
        ) {
            settings.invalid(
                "dataset",
                match wants_columns {
                    true => format!(
                        "'{}' has no columns. Choose a table, or a format with columns, such as Parquet.",
                        dataset.name
                    ),
                    false => format!(
                        "The store of '{}' cannot say whether it exists. Read it with a Lookup instead.",
                        dataset.name
                    ),
                },
            );
        }
        Some(Self {
            name: place.as_ref().map_or(resolved.name.clone(), |place| place.path()),
            place,
            source,
            wants_columns,
        })
    }

    /// `None` if it does not exist.
    pub async fn describe(
        &self,
        context: &Context,
        most_children: usize,
    ) -> Result<Option<(Item, Vec<Value>)>> {
        let item = match &self.place {
            Some(place) => place.describe(context, most_children).await?,
            None => Some(Item::default()),
        };
        let (Some(source), Some(_)) = (&self.source, &item) else {
            return Ok(item.map(|item| (item, Vec::new())));
        };
        let varies = matches!(source.shape().gives, Gives::Rows(rows) if !rows.fixed_schema);
        match columns(source.as_ref(), context, self.wants_columns && varies).await {
            Err(error) if error.kind == ErrorKind::NotFound && self.place.is_none() => Ok(None),
            columns => Ok(item.zip(Some(columns?))),
        }
    }
}

/// Data Factory has no name for a column of several types, or of none.
fn type_name(kind: InterimType) -> &'static str {
    if matches!(kind, InterimType::Mixed | InterimType::Null) { InterimType::String } else { kind }.name()
}

/// Those that the source declares, or else those of its first batch, or of all. A column whose type differs between batches is text.
async fn columns(source: &dyn Source, context: &Context, reads_all: bool) -> Result<Vec<Value>> {
    if let Some(schema) = source.schema(context).await? {
        let kinds =
            schema.fields().iter().map(|field| Ok((field.name(), type_name(InterimType::of(field)?))));
        return kinds.map(|column| column.map(|(name, kind)| json!({"name": name, "type": kind}))).collect();
    }
    let mut kinds = Map::new();
    'splits: for split in source.plan(context, 1).await? {
        let mut pieces = source.read(context, &split).await?;
        while let Some(piece) = pieces.try_next().await? {
            let Piece::Rows(rows) = piece else { continue };
            for field in rows.batch.schema_ref().fields() {
                let kind = json!(type_name(InterimType::of(field)?));
                let known = kinds.entry(field.name()).or_insert(kind.clone());
                if *known != kind {
                    *known = json!(InterimType::String.name());
                }
            }
            if !reads_all {
                break 'splits;
            }
        }
    }
    Ok(kinds.into_iter().map(|(name, kind)| json!({"name": name, "type": kind})).collect())
}

pub(crate) fn kind(item: &Item) -> &'static str {
    if item.is_folder { "Folder" } else { "File" }
}

pub(crate) fn children(folder: &Item) -> Value {
    folder.children.iter().map(|child| json!({"name": child.name, "type": kind(child)})).collect()
}

pub(crate) fn check_size(output: Value, remedy: &str) -> Result<Value> {
    match output.to_string().len() > LARGEST_OUTPUT {
        true => Err(Error::user("OutputTooLarge", format!("The output is larger than 4 MiB. {remedy}"))),
        false => Ok(output),
    }
}
