//! The Delete activity.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use gristmill_connector_api::{
    Answer, Command, Context, DatasetPath, Deletion, Delivery, Error, FileHeader, Invocation, Piece, Rejects,
    Result,
};
use gristmill_definitions::description::{ActivityDescription, Kind, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_definitions::{Given, Inspection, Properties, Resolver, Work};
use gristmill_expression::to_text;
use gristmill_files::path::join;
use gristmill_stores::registry::open_dataset;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::dataset::{self, CONNECTIONS, DATASET, as_bytes, connection_limit};
use crate::log::{self, LOCATION, Log, log, log_cell};
use crate::registry::{Activity, Reader};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["Delete"],
        help: "Deletes files or folders.",
        settings: &[DATASET, CONNECTIONS, SETTINGS],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Delete",
            resolve,
            steps: Steps::Command,
            error_code: "2100",
            is_repeatable: |_| true,
            has_own_url: false,
        }),
    },
    Reader::Command(inspect),
);

const SETTINGS: &[Setting] = &[
    Setting::new(
        "recursive",
        Kind::Flag,
        "Also deletes what is in subfolders, unless 'storeSettings' say otherwise.",
    ),
    Setting::flag("enableLogging", false, "Lists what was deleted in a file."),
    Setting::object("logStorageSettings", "Where that file goes.", &[LOCATION]),
];

fn resolve(resolver: &mut Resolver, given: Given) -> Work {
    let is_logged = !matches!(
        to_text(&given.settings.child("enableLogging").value).to_lowercase().as_str(),
        "" | "false"
    );
    let log_store =
        is_logged.then(|| log::store_of(resolver, &given.settings.child("logStorageSettings"))).flatten();
    Work { log_store, ..dataset::resolve(resolver, given) }
}

struct Delete {
    place: Arc<dyn DatasetPath>,
    connections: Option<usize>,
    log: Option<Log>,
    /// The part of the output that the settings decide.
    output: Value,
}

fn inspect(work: &Work, settings: &Properties, inspection: &Inspection) -> Option<Arc<dyn Command>> {
    settings.accept(&["dataset", "storeSettings", "logStorageSettings", "recursive"]);
    let (connections, is_logged) = (connection_limit(settings), settings.is_on("enableLogging"));
    let store = settings.object("storeSettings");
    if is_logged && !settings.has("logStorageSettings") {
        settings.invalid("logStorageSettings", "The log needs 'logStorageSettings', with a linked service.");
    }
    let log = is_logged
        .then(|| log(&settings.object("logStorageSettings"), work.log_store.as_ref(), inspection))
        .flatten();
    let resolved = work.dataset.as_ref().map(as_bytes);
    let opened = resolved.as_ref().and_then(|resolved| open_dataset(inspection, resolved));
    let place = opened.as_ref().and_then(|(connector, dataset)| {
        dataset.type_properties.accept_all();
        let place = connector.dataset_path(
            dataset,
            settings.describe(connector.description().source.unwrap_or_default()),
            true,
        );
        if place.is_none() {
            dataset.linked_service.type_properties.accept_all();
            settings.invalid(
                "dataset",
                format!("'{}' has no files that can be deleted. To remove a table's rows, use a Script or a data flow.", dataset.name),
            );
        }
        place
    });
    let (Some(place), Some((_, dataset))) = (place, opened) else {
        store.accept_all();
        return None;
    };
    let output = json!({
        "datasetName": dataset.name,
        "type": dataset.linked_service.kind,
        "recursive": store.flag("recursive").or(settings.flag("recursive")).unwrap_or(false),
        "isWildcardUsed": store.has("wildcardFileName") || store.has("wildcardFolderPath"),
        "maxConcurrentConnections": connections,
    });
    Some(Arc::new(Delete { place, connections, log, output }))
}

/// Gives the path of the log's folder.
async fn write_log(
    log: &Log,
    deletions: &[Deletion],
    context: &Context,
    invocation: &Invocation,
) -> Result<String> {
    let line = |Deletion { path, is_folder, error }: &Deletion| {
        let (category, status) =
            (if *is_folder { "Folder" } else { "File" }, if error.is_none() { "Deleted" } else { "Failed" });
        format!(
            "{},{category},{status},{}\r\n",
            log_cell(path),
            error.as_ref().map(|error| log_cell(&error.message)).unwrap_or_default()
        )
    };
    let (nonce, context) = (Uuid::new_v4(), Context::new(context.access.clone()));
    let header = FileHeader {
        path: format!("{}/{nonce}.csv", invocation.activity_run_id),
        size: None,
        modified: None,
    };
    let text: String =
        ["Name,Category,Status,Error\r\n".to_owned()].into_iter().chain(deletions.iter().map(line)).collect();
    let pieces =
        stream::iter([Piece::FileStart(header), Piece::Bytes(text.into()), Piece::FileEnd]).map(Ok).boxed();
    log.sink
        .write(&context, &Delivery { instance: nonce, split: 0, nonce, rejects: Rejects::Fail }, pieces)
        .await?;
    Ok(join(&log.folder, &invocation.activity_run_id))
}

#[async_trait]
impl Command for Delete {
    async fn run(&self, context: &Context, invocation: &Invocation) -> Result<Answer> {
        let (started, mut output) = (std::time::Instant::now(), self.output.clone());
        // A log that cannot be kept should fail the activity while the files are still there.
        if let Some(log) = &self.log {
            log.sink.prepare(context).await?;
        }
        let limited = self.connections.map(|limit| gristmill_connector_api::Connections::new(Some(limit)));
        let deletions = self
            .place
            .delete(&Context {
                connections: limited.unwrap_or(context.connections.clone()),
                ..context.clone()
            })
            .await?;
        if let Some(log) = &self.log {
            output["logPath"] = write_log(log, &deletions, context, invocation).await?.into();
        }
        let count = |is_folder| {
            deletions.iter().filter(|one| one.is_folder == is_folder && one.error.is_none()).count()
        };
        let errors: Vec<&Error> = deletions.iter().filter_map(|one| one.error.as_ref()).collect();
        if let Some(&first) = errors.first() {
            let message = format!(
                "{} file(s) were deleted, and {} could not be. The first: {first}",
                count(false),
                errors.len()
            );
            return Err(Error { message, ..first.clone() });
        }
        output["filesDeleted"] = count(false).into();
        output["foldersDeleted"] = count(true).into();
        output["executionDuration"] = started.elapsed().as_secs().into();
        Ok(Answer::Done(output))
    }
}
