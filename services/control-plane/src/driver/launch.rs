//! Makes a new run: by hand, for a trigger or a parent, or as the rerun of another.

use gristmill_definitions::masking::shown_text;
use gristmill_definitions::{MASK, Pipeline, Problem, Severity, same_name};
use gristmill_proto::v1::{InvokedBy, RunOptions, Status};
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::leader::LeaderState;
use crate::catalog::Version;
use crate::record::{ActivityRecord, Caller, Run, RunRecord};

pub(crate) struct Launch<'a> {
    pub id: String,
    pub factory: &'a str,
    pub pipeline: &'a str,
    pub invoked_by: InvokedBy,
    pub options: RunOptions,
    /// The parameters that hold a secret without being declared so.
    pub secure: &'a [String],
}

pub(crate) struct Prepared {
    /// Or what keeps the pipeline from running.
    pub run: Result<Run, Vec<Problem>>,
    pub notes: Vec<Problem>,
}

impl Launch<'_> {
    fn record(&self, now: Timestamp) -> RunRecord {
        RunRecord {
            id: self.id.clone(),
            group_id: self.id.clone(),
            factory: self.factory.to_owned(),
            pipeline: self.pipeline.to_owned(),
            options: self.options,
            invoked_by: self.invoked_by.clone(),
            status: Status::Queued,
            started: now,
            updated: now,
            secure_parameters: self.secure.to_vec(),
            ..RunRecord::default()
        }
    }

    pub fn prepare(
        &self,
        leader: &LeaderState,
        version: &Version,
        arguments: &Map<String, Value>,
    ) -> Prepared {
        let problem = |file: &str, path: &str, message| Problem {
            file: file.to_owned(),
            path: path.to_owned(),
            message,
            severity: Severity::Invalid,
        };
        let pipeline = match version.factory.pipeline(self.pipeline) {
            Ok(pipeline) => pipeline,
            Err(message) => {
                return Prepared { run: Err(vec![problem("pipeline", "$", message)]), notes: Vec::new() };
            }
        };
        let report = version.verdict(pipeline);
        let mut problems = report.obstacles();
        let parameters = pipeline.bind(arguments).unwrap_or_else(|errors| {
            problems.extend(
                errors.into_iter().map(|message| problem(&pipeline.file, "$.properties.parameters", message)),
            );
            Map::new()
        });
        Prepared {
            run: if problems.is_empty() {
                Ok(self.run(leader, version, pipeline, parameters))
            } else {
                Err(problems)
            },
            notes: report.notes.into_iter().filter(|note| !note.stops_a_run()).collect(),
        }
    }

    fn run(
        &self,
        leader: &LeaderState,
        version: &Version,
        pipeline: &Pipeline,
        parameters: Map<String, Value>,
    ) -> Run {
        let shown = pipeline.parameters.iter().filter_map(|parameter| {
            let (name, value) = parameters.get_key_value(&parameter.name)?;
            let is_secure = parameter.is_secure() || self.secure.iter().any(|secure| same_name(secure, name));
            Some((name.clone(), if is_secure { MASK.to_owned() } else { shown_text(value) }))
        });
        let record = RunRecord {
            pipeline: pipeline.name.clone(),
            definitions: version.id.clone(),
            parameters: shown.collect(),
            ..self.record(leader.runs.now())
        };
        Run { record, parameters, attempts: Vec::new() }
    }

    /// A run that has failed without starting. It keeps its `arguments` for a rerun.
    pub fn refused(&self, version: &Version, arguments: Map<String, Value>, problems: &[Problem]) -> Run {
        let (record, message) =
            (self.record(Timestamp::now()), Problem::summary(problems).unwrap_or_default());
        let record = RunRecord {
            status: Status::Failed,
            message,
            ended: Some(record.started),
            definitions: version.id.clone(),
            ..record
        };
        Run { record, parameters: arguments, attempts: Vec::new() }
    }
}

/// An attempt of an ExecutePipeline in its run.
pub(super) struct CallSite<'a> {
    pub parent: &'a RunRecord,
    /// The runs above the parent.
    pub above: &'a [Caller],
    pub position: usize,
    pub call: &'a ActivityRecord,
}

impl CallSite<'_> {
    pub fn callers(&self) -> Vec<Caller> {
        let own = Caller { run_id: self.parent.id.clone(), pipeline: self.parent.pipeline.clone() };
        [self.above, &[own]].concat()
    }

    pub fn child(
        &self,
        leader: &LeaderState,
        version: &Version,
        id: &str,
        pipeline: &Pipeline,
        arguments: &Map<String, Value>,
        secure: &[String],
    ) -> Run {
        let invoked_by = InvokedBy {
            name: self.call.name.clone(),
            id: self.call.id.clone(),
            invoked_by_type: "PipelineActivity".to_owned(),
            pipeline_name: self.parent.pipeline.clone(),
            pipeline_run_id: self.parent.id.clone(),
        };
        let launch = Launch {
            id: id.to_owned(),
            factory: &self.parent.factory,
            pipeline: &pipeline.name,
            invoked_by,
            options: self.parent.options,
            secure,
        };
        let mut run = launch.run(leader, version, pipeline, pipeline.bind_for_parent(arguments));
        (run.record.callers, run.record.call) = (self.callers(), self.position);
        run
    }
}
