//! What a worker makes of a script's sink.

use std::sync::Arc;

use gristmill_connector_api::{
    ByKey, Clearing, Command, Connector, Dataset, Gives, Incoming, Sink, SourceShape, TableRules, Takes,
};
use gristmill_definitions::{Inspection, Properties, ResolvedDataset, same_name};
use gristmill_files::FlowFolder;
use gristmill_flow_script::{CHANGE, PART, RowChange, SinkPlan};
use gristmill_rows::{Conversion, Layout, RowShape};
use serde_json::{Value, json};

use super::endpoint::{Step, Store, StoreId, is_text, open, refuse_flags};
use super::options::{INLINE_OPTIONS, SINK_OPTIONS};

pub enum FlowSink {
    Cache { is_in_output: bool },
    Folder(Box<FolderSink>),
    Table(TableSink),
}

pub struct FolderSink {
    pub store: StoreId,
    pub folder: FlowFolder,
    pub names: FileNames,
    pub truncates: bool,
    pub is_text: bool,
}

/// How the plan's `file_keys` name a row's file.
pub enum FileNames {
    /// Spark's name for a part, within a folder `key=value` for each key.
    Parts,
    /// The key is a position among these. Without a key there is one.
    Listed(Vec<String>),
    /// The key is the path.
    Paths,
    /// The key is the folder of a part.
    Folders,
}

pub struct TableSink {
    /// Its store and its name, if it is to be cleared.
    pub cleared: Option<(StoreId, String)>,
    pub recreates: bool,
    /// Its preparation clears the table, and a batch without rows creates it.
    pub table: Arc<dyn Sink>,
    /// For each change that is allowed, in the order in which they are made.
    pub changes: Vec<(RowChange, Arc<dyn Sink>)>,
    pub keys: Vec<String>,
    /// Whether an insert leaves the keys to the table.
    pub skips_keys: bool,
    pub before: Option<Arc<dyn Command>>,
    pub after: Option<Arc<dyn Command>>,
}

/// The options that the binder reads.
const OF_BINDER: &[&str] = &[
    "allowSchemaDrift",
    "validateSchema",
    "store",
    "skipDuplicateMapInputs",
    "skipDuplicateMapOutputs",
    "saveOrder",
];

const METHODS: [(&str, RowChange, ByKey); 4] = [
    ("deletable", RowChange::Delete, ByKey::Delete),
    ("updateable", RowChange::Update, ByKey::Update),
    ("upsertable", RowChange::Upsert, ByKey::Upsert),
    ("insertable", RowChange::Insert, ByKey::Upsert),
];

fn incoming(table_rules: TableRules) -> Incoming {
    let gives = Gives::Rows(RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: true });
    let shape = SourceShape {
        gives,
        from_files: false,
        single_file: false,
        unpacks: false,
        partitioned: false,
        table_name: None,
    };
    Incoming {
        shape,
        mapped: None,
        conversion: Conversion::truncating(),
        source_is_columnar: false,
        table_rules,
    }
}

/// Spark ends a row with a line feed.
fn with_line_feeds(mut dataset: ResolvedDataset) -> ResolvedDataset {
    let is_unset = dataset
        .properties
        .child("typeProperties")
        .child("rowDelimiter")
        .value
        .as_str()
        .is_none_or(str::is_empty);
    if let Some(settings) = dataset.properties.value["typeProperties"]
        .as_object_mut()
        .filter(|_| is_unset && same_name(&dataset.kind, "DelimitedText"))
    {
        settings.retain(|key, _| !same_name(key, "rowDelimiter"));
        settings.insert("rowDelimiter".to_owned(), "\n".into());
    }
    dataset
}

fn file_names(options: &Properties, plan: &SinkPlan) -> FileNames {
    let [paths, folders] =
        ["rowUrlColumn", "rowFolderUrlColumn"].map(|key| options.nonempty_text(key).is_some());
    let pattern = options.nonempty_text("filePattern").map(|pattern| pattern.replace("[n]", "1"));
    let listed: Vec<_> = options.texts("partitionFileNames").into_iter().chain(pattern).collect();
    if paths {
        FileNames::Paths
    } else if folders {
        FileNames::Folders
    } else if listed.is_empty() {
        FileNames::Parts
    } else {
        if plan.file_keys.iter().any(|key| key != PART) {
            options.unsupported(
                "partitionFileNames",
                "Files of a key partition cannot be named. Remove the names, or the key.",
            );
        }
        FileNames::Listed(listed)
    }
}

impl FlowSink {
    pub(super) fn inspect(step: &Step, plan: &SinkPlan, inspection: &Inspection) -> Option<Self> {
        let options = inspection.open(&step.options);
        options.describe(SINK_OPTIONS).describe(INLINE_OPTIONS).accept(OF_BINDER);
        if plan.rows.is_some() {
            options.accept(&["format", "keys"]);
            return Some(Self::Cache { is_in_output: options.is_on("output") });
        }
        refuse_flags(&options, &["outputRejectedData", "outputAssertFailedRows"]);
        for key in ["preCommands", "postCommands"].into_iter().filter(|key| !options.texts(key).is_empty()) {
            options.unsupported(
                key,
                "Gristmill runs no file commands in a data flow. Use a Delete or a Copy activity.",
            );
        }
        if options.text("errorHandlingOption").is_some_and(|own| !same_name(&own, "stopOnFirstError")) {
            options.unsupported(
                "errorHandlingOption",
                "A data flow stops at the first row that a table refuses. Choose stopOnFirstError.",
            );
        }
        let resolved = with_line_feeds(step.dataset(&options)?);
        let (connector, dataset, store) = open(inspection, &resolved, &options)?;
        let Store::Files(store) = store else {
            return TableSink::inspect(step, plan, (connector, &dataset, &resolved), &options, inspection)
                .map(Self::Table);
        };
        // Marks mean nothing to files.
        options.accept(&METHODS.map(|(option, ..)| option));
        let (names, truncates, quotes_all) =
            (file_names(&options, plan), options.is_on("truncate"), options.is_on("quoteAll"));
        let from_container = matches!(names, FileNames::Paths | FileNames::Folders);
        if truncates && from_container {
            options.unsupported(
                "truncate",
                "With paths from a column, it would clear the whole container. Use a Delete activity.",
            );
        }
        let settings = step.made(
            "sink",
            if is_text(&resolved) {
                json!({"formatSettings": {"quoteAllText": quotes_all}})
            } else {
                json!({})
            },
        );
        let (settings, incoming) = (inspection.open(&settings), incoming(TableRules::default()));
        settings.describe(connector.description().sink.unwrap_or_default());
        match connector.takes(&dataset) {
            // This says why it cannot be written.
            None => return connector.sink(&dataset, &settings, &incoming).and(None),
            Some(Takes::Bytes) => options
                .invalid("", format!("'{}' is Binary, so it takes no rows. Give it a format.", dataset.name)),
            Some(Takes::Rows(_) | Takes::Text) => {}
        }
        let folder = FlowFolder::from_settings(store, &dataset, &settings, &incoming, from_container)?;
        if truncates && !from_container && !folder.has_folder {
            options.invalid("truncate", "The sink's folder is empty, so this would delete every file in its store or container. Name a folder.");
        }
        Some(Self::Folder(Box::new(FolderSink {
            store: StoreId::of(&resolved),
            folder,
            names,
            truncates,
            is_text: is_text(&resolved),
        })))
    }
}

impl TableSink {
    fn inspect(
        step: &Step,
        plan: &SinkPlan,
        (connector, dataset, resolved): (&Connector, &Dataset, &ResolvedDataset),
        options: &Properties,
        inspection: &Inspection,
    ) -> Option<Self> {
        let (keys, is_marked) =
            (options.texts("keys"), plan.plan.schema().has_column_with_unqualified_name(CHANGE));
        let allowed: Vec<_> = METHODS.into_iter().filter(|(option, ..)| options.is_on(option)).collect();
        if let Some((option, ..)) = allowed.iter().find(|(_, change, _)| *change != RowChange::Insert) {
            if options.value("keys").is_some_and(|list| list == &json!([])) || !options.has("keys") {
                options.invalid(option, "It needs 'keys', the columns that identify a row.");
            } else if !is_marked && !options.is_on("insertable") {
                options.invalid(option, "No row is marked for it. Put an alterRow before the sink.");
            }
        }
        let skips_keys = options.is_on("skipKeyWrites");
        if skips_keys && options.is_on("upsertable") {
            options.unsupported(
                "skipKeyWrites",
                "An upsert writes its keys. Mark each row for insert or for update instead.",
            );
        }
        let open = |settings: Value, rules| {
            let settings = step.made("sink", settings);
            let settings = inspection.open(&settings);
            connector.sink(
                dataset,
                settings.describe(connector.description().sink.unwrap_or_default()),
                &incoming(rules),
            )
        };
        let script = |key| {
            let texts = options.texts(key).into_iter().filter(|text| !text.trim().is_empty());
            let scripts: Vec<_> = texts.map(|text| json!({"type": "NonQuery", "text": text})).collect();
            let settings = (!scripts.is_empty()).then(|| step.made(key, json!({"scripts": scripts})))?;
            connector.script(
                &dataset.linked_service,
                inspection.open(&settings).describe(&[gristmill_sql::script::SETTINGS]),
            )
        };
        let (before, after, truncates) = (script("preSQLs"), script("postSQLs"), options.is_on("truncate"));
        let clearing = if options.is_on("recreate") {
            Some(Clearing::Drop)
        } else {
            truncates.then_some(Clearing::Truncate)
        };
        let table =
            open(json!({"tableOption": "autoCreate"}), TableRules { clearing, ..TableRules::default() })?;
        let change = |(_, change, by_key)| {
            let settings = if change == RowChange::Insert {
                json!({})
            } else {
                json!({"writeBehavior": "upsert", "upsertSettings": {"keys": keys}})
            };
            Some((change, open(settings, TableRules { by_key, clearing: None })?))
        };
        Some(Self {
            cleared: clearing.map(|_| {
                (
                    StoreId::of(resolved),
                    resolved.properties.value["typeProperties"].to_string().to_lowercase(),
                )
            }),
            recreates: clearing == Some(Clearing::Drop),
            table,
            changes: allowed.into_iter().map(change).collect::<Option<_>>()?,
            keys,
            skips_keys,
            before,
            after,
        })
    }
}
