//! The Validation activity, which asks what GetMetadata does until the answer suits it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gristmill_connector_api::{Answer, Command, Context, Invocation, Item, Result};
use gristmill_definitions::description::{ActivityDescription, Kind, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_definitions::{Inspection, Pipeline, Properties, Work};
use serde_json::json;

use crate::dataset::{self, DATASET};
use crate::metadata::{MOST_CHILDREN, READING, Subject, check_size, children};
use crate::registry::{Activity, Reader};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["Validation"],
        help: "Waits until a file, a folder or a table is there.",
        settings: &[DATASET, READING, SETTINGS],
        notes: Notes { own: notes, ..Notes::NONE },
        runs: Runs::Work(WorkRules {
            id: "Validation",
            resolve: dataset::resolve,
            steps: Steps::Command,
            error_code: "2100",
            is_repeatable: |_| true,
            has_own_url: false,
        }),
    },
    Reader::Command(inspect),
);

const SETTINGS: &[Setting] = &[
    Setting::new("timeout", Kind::Timespan, "It fails after this long.")
        .default("7.00:00:00")
        .zero_is_unset(),
    Setting::new("sleep", Kind::COUNT, "The seconds between two looks.").default("10"),
    Setting::new("minimumSize", Kind::Integer(0, i64::MAX), "The bytes that a file must have.").default("0"),
    Setting::new("childItems", Kind::Flag, "Whether a folder must have something in it, or must be empty."),
];

fn notes(pipeline: &Pipeline, index: usize) -> Vec<String> {
    let outer = pipeline.activities[index].parent.map(|outer| &pipeline.activities[outer].kind);
    outer.map(|outer| format!("Data Factory would refuse Validation within {outer}.")).into_iter().collect()
}

struct Validation {
    subject: Subject,
    sleep: Duration,
    minimum_size: u64,
    /// Whether a folder must have something in it, or must be empty.
    has_children: Option<bool>,
}

fn inspect(work: &Work, settings: &Properties, inspection: &Inspection) -> Option<Arc<dyn Command>> {
    let sleep = Duration::from_secs(settings.number("sleep").unwrap_or(0).max(1));
    let (minimum_size, has_children) =
        (settings.number("minimumSize").unwrap_or_default(), settings.flag("childItems"));
    let subject = Subject::inspect(work, settings, inspection, false)?;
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
    async fn run(&self, context: &Context, _: &Invocation) -> Result<Answer> {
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
