//! The GetMetadata activity.

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Answer, Command, Context, Error, Invocation, Result};
use gristmill_definitions::description::{ActivityDescription, Kind, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_definitions::{Inspection, Properties, Work, alternatives, same_name};
use serde_json::{Value, json};

use crate::dataset::{self, DATASET};
use crate::metadata::{MOST_CHILDREN, READING, Subject, check_size, children, kind};
use crate::registry::{Activity, Reader};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["GetMetadata"],
        help: "Describes a file, a folder or a table.",
        settings: &[
            DATASET,
            READING,
            &[Setting::new("fieldList", Kind::List(&Kind::Choice(&FIELDS)), "What to find out.")],
        ],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Metadata",
            resolve: dataset::resolve,
            steps: Steps::Command,
            error_code: "2100",
            is_repeatable: |_| true,
            has_own_url: false,
        }),
    },
    Reader::Command(inspect),
);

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

struct GetMetadata {
    subject: Subject,
    fields: Vec<&'static str>,
}

fn inspect(work: &Work, settings: &Properties, inspection: &Inspection) -> Option<Arc<dyn Command>> {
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
        settings,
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
    async fn run(&self, context: &Context, _: &Invocation) -> Result<Answer> {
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
