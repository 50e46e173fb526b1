//! GetMetadata, and Validation, which asks the same until the answer suits it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector::{Answer, Command, Context, Error, Gives, Item, Piece, Place, Result, Source, Turn};
use gristmill_definitions::{Inspection, LookupWork, Properties, alternatives, same_name};
use gristmill_rows::{InterimType, Layout};
use serde_json::{Map, Value, json};

use super::{LARGEST_OUTPUT, Made, check_size};
use crate::files::{as_bytes, with_text_format};
use crate::registry::open_dataset;

const FIELDS: [&str; 10] = [
    "exists",
    "itemName",
    "itemType",
    "size",
    "created",
    "lastModified",
    "childItems",
    "contentMD5",
    "structure",
    "columnCount",
];
const OF_TABLES: [&str; 3] = ["exists", "structure", "columnCount"];
/// More could not fit into the output, even with the shortest names.
const MOST_CHILDREN: usize = LARGEST_OUTPUT / r#"{"name":"a","type":"File"}"#.len();
/// What SQL Server, PostgreSQL and the Table service say.
const NO_SUCH_TABLE: [&str; 3] = ["208", "42P01", "TableNotFound"];

/// A file or a folder has a place. Whatever is asked for its columns, as a table is, has a source.
struct Subject {
    name: String,
    place: Option<Arc<dyn Place>>,
    source: Option<Arc<dyn Source>>,
    wants_columns: bool,
}

impl Subject {
    fn inspect(
        work: &LookupWork,
        settings: &Properties,
        inspection: &Inspection,
        wants_columns: bool,
    ) -> Option<Self> {
        settings.accept(&["dataset", "storeSettings", "formatSettings"]);
        let resolved = work.dataset.as_ref()?;
        let resolved = if wants_columns { with_text_format(resolved) } else { as_bytes(resolved) };
        let (connector, dataset) = open_dataset(inspection, &resolved)?;
        let place = connector.place(&dataset, settings, false);
        let source =
            if wants_columns || place.is_none() { Some(connector.source(&dataset, settings)?) } else { None };
        if source.is_none() {
            dataset.type_properties.accept_all();
        } else if source.iter().any(
            |source| !matches!(source.shape().gives, Gives::Rows(rows) if rows.layout == Layout::Columns),
        ) {
            settings.invalid(
                "dataset",
                format!("'{}' has no columns. Choose a table, delimited text or Parquet.", dataset.name),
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
    async fn describe(&self, context: &Context, most_children: usize) -> Result<Option<(Item, Vec<Value>)>> {
        let item = match &self.place {
            Some(place) => place.describe(context, most_children).await?,
            None => Some(Item::default()),
        };
        let (Some(source), Some(_)) = (&self.source, &item) else {
            return Ok(item.map(|item| (item, Vec::new())));
        };
        let varies = matches!(source.shape().gives, Gives::Rows(rows) if !rows.fixed_schema);
        match columns(source.as_ref(), context, self.wants_columns && varies).await {
            Err(error) if NO_SUCH_TABLE.contains(&error.code.as_str()) => Ok(None),
            columns => Ok(item.zip(Some(columns?))),
        }
    }
}

/// Those of the first batch, or of all. A column whose type differs between batches is text.
async fn columns(source: &dyn Source, context: &Context, reads_all: bool) -> Result<Vec<Value>> {
    let mut kinds = Map::new();
    'splits: for split in source.plan(context, 1).await? {
        let mut pieces = source.read(context, &split).await?;
        while let Some(piece) = pieces.try_next().await? {
            let Piece::Rows(rows) = piece else { continue };
            for field in rows.batch.schema_ref().fields() {
                let kind = json!(InterimType::of(field)?.name());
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

fn kind(item: &Item) -> &'static str {
    if item.is_folder { "Folder" } else { "File" }
}

fn children(folder: &Item) -> Value {
    folder.children.iter().map(|child| json!({"name": child.name, "type": kind(child)})).collect()
}

struct GetMetadata {
    subject: Subject,
    fields: Vec<&'static str>,
}

pub(super) fn inspect(work: &LookupWork, inspection: &Inspection) -> Made {
    let settings = inspection.open(&work.type_properties);
    let field = |written: String| {
        let known = FIELDS.into_iter().find(|field| same_name(field, written.trim()));
        if known.is_none() {
            settings.invalid(
                "fieldList",
                format!("'{written}' is not a field. {}", alternatives(&written, FIELDS)),
            );
        }
        known
    };
    let fields: Vec<_> = settings.texts("fieldList").into_iter().filter_map(field).collect();
    let subject = Subject::inspect(
        work,
        &settings,
        inspection,
        fields.iter().any(|field| OF_TABLES[1..].contains(field)),
    )?;
    if let Some(field) = fields.iter().find(|field| subject.place.is_none() && !OF_TABLES.contains(field)) {
        settings.invalid(
            "fieldList",
            format!("Only a file or a folder has '{field}'. A table has {}.", OF_TABLES.join(", ")),
        );
    }
    Some(Arc::new(GetMetadata { subject, fields }))
}

#[async_trait]
impl Command for GetMetadata {
    async fn run(&self, context: &Context, _: &Turn) -> Result<Answer> {
        let (name, most) =
            (&self.subject.name, if self.fields.contains(&"childItems") { MOST_CHILDREN } else { 0 });
        let Some((item, columns)) = self.subject.describe(context, most).await? else {
            let message =
                format!("'{name}' does not exist. Check the dataset, or ask for 'exists' in 'fieldList'.");
            return match self.fields.contains(&"exists") {
                true => Ok(Answer::Done(json!({"exists": false}))),
                false => Err(Error::user("UserErrorFileNotFound", message)),
            };
        };
        let time = |time: jiff::Timestamp| json!(time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let mut output = json!({});
        for &field in &self.fields {
            let value = match field {
                "exists" => Some(json!(true)),
                "itemName" => Some(json!(item.name)),
                "itemType" => Some(json!(kind(&item))),
                "size" => item.size.map(Value::from),
                "created" => item.created.map(time),
                "lastModified" => item.modified.map(time),
                "contentMD5" => (!item.is_folder).then(|| json!(item.md5)),
                "structure" => Some(json!(columns)),
                "columnCount" => Some(json!(columns.len())),
                _ => item.is_folder.then(|| children(&item)),
            };
            match value {
                Some(value) => output[field] = value,
                None => context.meter.warn(format!(
                    "Its store has no '{field}' for the {} '{name}'.",
                    kind(&item).to_lowercase()
                )),
            }
        }
        check_size(output, "Ask for fewer children, by their time of change.").map(Answer::Done)
    }
}

struct Validation {
    subject: Subject,
    sleep: Duration,
    minimum_size: u64,
    /// Whether a folder must have something in it, or must be empty.
    has_children: Option<bool>,
}

pub(super) fn inspect_validation(work: &LookupWork, inspection: &Inspection) -> Made {
    let settings = inspection.open(&work.type_properties);
    let sleep =
        Duration::from_secs(settings.integer("sleep", 0..=i32::MAX.into()).unwrap_or(10).max(1) as u64);
    let (minimum_size, has_children) =
        (settings.integer("minimumSize", 0..=i64::MAX).unwrap_or(0) as u64, settings.flag("childItems"));
    let subject = Subject::inspect(work, &settings, inspection, false)?;
    if subject.place.is_none() && (minimum_size > 0 || has_children.is_some()) {
        settings.invalid(
            "dataset",
            "A table has no size and no children. Remove 'minimumSize' and 'childItems'.",
        );
    }
    Some(Arc::new(Validation { subject, sleep, minimum_size, has_children }))
}

#[async_trait]
impl Command for Validation {
    async fn run(&self, context: &Context, _: &Turn) -> Result<Answer> {
        let suits = |item: &Item| match item.is_folder {
            true => self.has_children.is_none_or(|wanted| wanted != item.children.is_empty()),
            false => item.size.is_none_or(|size| size >= self.minimum_size),
        };
        let lists = self.has_children == Some(true);
        let found = self.subject.describe(context, if lists { MOST_CHILDREN } else { 1 }).await?;
        let Some((item, _)) = found.filter(|(item, _)| suits(item)) else {
            return Ok(Answer::Again { after: self.sleep, state: String::new() });
        };
        let mut output = json!({"exists": true, "itemName": item.name});
        item.size.inspect(|&size| output["size"] = size.into());
        if lists && item.is_folder {
            let mut listing = output.clone();
            listing["childItems"] = children(&item);
            // It should not fail for the size of a list that few pipelines read. One that does read it fails.
            match check_size(listing, "So 'childItems' is left out.") {
                Ok(listing) => output = listing,
                Err(error) => context.meter.warn(error.message),
            }
        }
        Ok(Answer::Done(output))
    }
}
