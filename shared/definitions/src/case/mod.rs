//! A test of a pipeline: what its run is given, and what is [expected](Expectation) of it.

mod expectation;
mod rows;

use std::collections::BTreeMap;
use std::path::Path;

pub use expectation::Expectation;
use gristmill_expression::to_text;
pub use rows::ExpectedRows;
use serde_json::{Value, json};

use crate::description::Registry;
use crate::document::Document;
use crate::factory::Factory;
use crate::isolation::Overridden;
use crate::problem::Problem;
use crate::properties::{Inspection, Properties};
use crate::sources::{SourceFile, Sources};

pub struct Case {
    pub pipeline: String,
    /// As the command line would give them.
    pub parameters: BTreeMap<String, String>,
    pub clock: Option<jiff::Timestamp>,
    /// The factory, with the case's overrides and stand-ins among its overrides.
    pub sources: Sources,
    /// The linked services and the credentials that its overrides replace.
    pub overridden: Overridden,
    pub expectation: Expectation,
    pub rows: Vec<ExpectedRows>,
    /// A factory of its own, whose datasets read the files that hold expected rows.
    pub row_files: Sources,
}

impl Case {
    /// The case in `file`, which lies in `folder`. It lays its own overrides over those of `sources`.
    pub fn read(
        file: &SourceFile,
        folder: &Path,
        sources: &Sources,
        registry: &'static Registry,
    ) -> Result<Self, Vec<Problem>> {
        let (document, inspection) = (file.parse().map_err(|problem| vec![problem])?, Inspection::new());
        let case = inspection.open(&document);
        case.accept(&["description"]);
        let mut layers: Vec<_> = sources.overrides.iter().map(SourceFile::parse).collect();
        match case.value("overrides") {
            Some(Value::String(path)) => match SourceFile::named(&folder.join(path)) {
                Ok(named) => layers.push(named.parse()),
                Err(error) => case.invalid("overrides", error.to_string()),
            },
            Some(Value::Object(_)) => layers.push(Ok(case.detach("overrides"))),
            _ if case.has("overrides") => {
                case.invalid("overrides", "This must be an object, or a file's path.")
            }
            _ => {}
        }
        layers.push(Ok(Document::new(&file.path, json!({"standIns": case.detach("standIns").value}))));
        let layers: Vec<_> = layers.into_iter().collect::<Result<_, _>>().map_err(|problem| vec![problem])?;
        let merged = Document::new(&file.path, merge(&layers));
        let sources = Sources {
            overrides: Some(SourceFile::new(&file.path, merged.value.to_string())),
            ..sources.clone()
        };
        let factory = Factory::new(&sources, registry);
        for problem in factory.problems.iter().filter(|problem| problem.file == file.path) {
            inspection.report(relocate(problem, &merged, &layers));
        }
        let pipeline = case.required_text("pipeline").and_then(|name| {
            factory.pipeline(&name).map_err(|message| case.invalid("pipeline", message)).ok()
        });
        let (parameters, clock) = (texts_of(&case.object("parameters")), clock(&case));
        let mut row_files = Sources { folder: sources.folder.clone(), files: Vec::new(), overrides: None };
        let datasets = case.object("expect").object("datasets");
        let rows = ExpectedRows::read_all(&datasets, &factory, folder, &mut row_files.files);
        let expectation = Expectation::read(&case.object("expect"), &factory, pipeline);
        let problems: Vec<_> = inspection.finish().into_iter().filter(Problem::stops_a_run).collect();
        let pipeline = pipeline.filter(|_| problems.is_empty()).ok_or(problems)?.name.clone();
        let [linked_services, credentials] = ["linkedServices", "credentials"].map(|group| {
            merged
                .child(group)
                .value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, _)| name.clone())
                .collect()
        });
        let overridden = Overridden { linked_services, credentials };
        Ok(Self { pipeline, parameters, clock, sources, overridden, expectation, rows, row_files })
    }
}

/// Parameters as the command line would give them.
fn texts_of(given: &Properties) -> BTreeMap<String, String> {
    let text = |name: &str| Some((name.to_owned(), to_text(given.value(name)?).into_owned()));
    given.keys().into_iter().filter_map(text).collect()
}

/// A time without a zone is in UTC, as in an expression.
fn clock(case: &Properties) -> Option<jiff::Timestamp> {
    let text = case.nonempty_text("clock")?;
    let in_utc = || {
        text.parse::<jiff::civil::DateTime>()?.to_zoned(jiff::tz::TimeZone::UTC).map(|time| time.timestamp())
    };
    let time = text.parse().or_else(|_| in_utc()).ok().filter(|time| *time >= jiff::Timestamp::UNIX_EPOCH);
    if time.is_none() {
        case.invalid("clock", "This must be a time from 1970 on, such as 2030-01-31T06:00:00Z.");
    }
    time
}

/// A later layer replaces a linked service, a parameter or a stand-in as a whole.
fn merge(layers: &[Document]) -> Value {
    let mut merged = json!({});
    for (group, entries) in layers.iter().filter_map(|layer| layer.value.as_object()).flatten() {
        match (crate::document::member_mut(&mut merged, group), entries) {
            (_, Value::Null) => {}
            (Some(Value::Object(earlier)), Value::Object(later)) => {
                earlier.retain(|name, _| gristmill_expression::member(later, name).is_none());
                earlier.extend(later.clone());
            }
            _ => merged[group] = entries.clone(),
        }
    }
    merged
}

/// Gives a problem of the merged overrides the place at which its cause was written.
fn relocate(problem: &Problem, merged: &Document, layers: &[Document]) -> Problem {
    let keys = |document: &Document| {
        document.value.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>()
    };
    let has_it = |layer: &&Document| {
        keys(layer).iter().any(|group| {
            keys(&layer.child(group)).iter().any(|name| merged.child(group).child(name).holds(problem))
        })
    };
    let has_its_group =
        |layer: &&Document| keys(layer).iter().any(|group| merged.child(group).holds(problem));
    let layer = layers
        .iter()
        .rev()
        .find(has_it)
        .or_else(|| layers.iter().rev().find(has_its_group))
        .unwrap_or(merged);
    Problem { file: layer.file.clone(), path: problem.path.replacen('$', &layer.path, 1), ..problem.clone() }
}
