//! What follows from a run's attempts: where each activity's last one is, and the variables' values.
//! It is never stored. Going through the attempts in order gives it again.

use std::collections::HashMap;

use gristmill_definitions::masking::hide_credentials;
use gristmill_definitions::{Control, History, Known, MASK, Pipeline};
use gristmill_proto::v1::Status;
use serde_json::{Value, json};

use crate::record::{Attempt, Frame, Run, RunRecord};

/// That of a variable, or the pipeline's return value.
#[derive(Clone)]
pub(super) struct VariableValue {
    pub value: Value,
    pub secure: bool,
}

impl VariableValue {
    pub fn shown(&self) -> Value {
        let mut shown = if self.secure { MASK.into() } else { self.value.clone() };
        hide_credentials(&mut shown);
        shown
    }
}

pub(super) struct RunHistory<'a> {
    pub pipeline: &'a Pipeline,
    indexes: HashMap<&'a str, usize>,
    /// The position of an activity's last attempt in a frame.
    last: HashMap<(Option<Frame>, usize), usize>,
    /// How many iterations of a container, by its position, have begun.
    begun: HashMap<usize, u32>,
    /// How many attempts each activity has had.
    pub attempt_counts: Vec<usize>,
    pub variables: Vec<VariableValue>,
    pub returned: VariableValue,
    skipped: Value,
}

impl<'a> RunHistory<'a> {
    pub fn new(pipeline: &'a Pipeline, run: &Run) -> Self {
        let initial = pipeline
            .variables
            .iter()
            .map(|variable| VariableValue { value: variable.initial(), secure: variable.is_secure() });
        let mut history = Self {
            pipeline,
            indexes: pipeline.activities.iter().map(|activity| activity.name.as_str()).zip(0..).collect(),
            last: HashMap::new(),
            begun: HashMap::new(),
            attempt_counts: vec![0; pipeline.activities.len()],
            variables: initial.collect(),
            returned: VariableValue { value: json!({}), secure: false },
            skipped: json!({"Status": "Skipped"}),
        };
        run.attempts.iter().enumerate().for_each(|(position, attempt)| history.note(position, attempt));
        history
    }

    /// Takes in a new attempt. One that sets a variable has ended by then.
    pub fn note(&mut self, position: usize, Attempt { record, private, .. }: &Attempt) {
        // The run that a rerun starts from may have other activities.
        let Some(&index) = self.indexes.get(record.name.as_str()) else { return };
        self.last.insert((record.frame, index), position);
        self.attempt_counts[index] += 1;
        if let Some(Frame { container, iteration }) = record.frame {
            let begun = self.begun.entry(container).or_default();
            *begun = (*begun).max(iteration + 1);
        }
        let secure = private.secure;
        match &private.control {
            _ if record.status != Status::Succeeded => {}
            Some(Control::Return(values)) => {
                self.returned = VariableValue { value: values.clone().into(), secure }
            }
            Some(Control::Set { variable, value }) => {
                if let Ok(index) = self.pipeline.variable(variable) {
                    let secure = secure || self.pipeline.variables[index].is_secure();
                    self.variables[index] = VariableValue { value: value.clone(), secure };
                }
            }
            Some(Control::Append { variable, value }) => {
                if let Ok(index) = self.pipeline.variable(variable) {
                    let known = &mut self.variables[index];
                    known.secure |= secure;
                    match known.value.as_array_mut() {
                        Some(items) => items.push(value.clone()),
                        None => known.value = json!([value]),
                    }
                }
            }
            _ => {}
        }
    }

    pub fn last(&self, frame: Option<Frame>, activity: usize) -> Option<usize> {
        self.last.get(&(frame, activity)).copied()
    }

    pub fn begun(&self, container: usize) -> u32 {
        self.begun.get(&container).copied().unwrap_or(0)
    }
}

/// A run as the activities of one frame see it.
pub(super) struct FrameHistory<'a> {
    pub history: &'a RunHistory<'a>,
    pub run: &'a Run,
    pub frame: Option<Frame>,
}

impl FrameHistory<'_> {
    /// In this frame or one around it, or else in the last pass through a container that has ended.
    fn find(&self, activity: usize) -> Option<usize> {
        let mut around = self.run.frames(self.frame).map(Some).chain([None]);
        around.find_map(|frame| self.history.last(frame, activity)).or_else(|| {
            let activities = &self.history.pipeline.activities;
            let container = self.find(activities[activity].parent.filter(|&outer| {
                activities[outer].container() != gristmill_definitions::description::Bodies::ForEach
            })?)?;
            let iteration = self.run.attempts[container].private.iteration;
            self.history.last(Some(Frame { container, iteration }), activity)
        })
    }
}

impl History for FrameHistory<'_> {
    fn activity(&self, index: usize) -> Known<'_> {
        match self.find(index).map(|position| &self.run.attempts[position]) {
            Some(attempt) if attempt.record.status.has_ended() => Known {
                value: attempt.result.get_or_init(|| result(&self.run.record, attempt)),
                secure: attempt.private.secure || self.history.pipeline.activities[index].secure_output,
            },
            _ => Known { value: &self.history.skipped, secure: false },
        }
    }

    fn variable(&self, index: usize) -> Known<'_> {
        let VariableValue { value, secure } = &self.history.variables[index];
        Known { value, secure: *secure }
    }

    fn item(&self) -> Known<'_> {
        let item = |Frame { container, iteration }| {
            let private = &self.run.attempts[container].private;
            let Some(Control::ForEach { items, .. }) = &private.control else { return None };
            Some(Known { value: items.get(iteration as usize)?, secure: private.secure })
        };
        self.run.frames(self.frame).find_map(item).unwrap_or(Known { value: &Value::Null, secure: false })
    }
}

/// What `activity('name')` gives. An inactive one has neither output nor error.
fn result(run: &RunRecord, Attempt { record, private, .. }: &Attempt) -> Value {
    if record.status == Status::Inactive {
        return json!({"Status": record.status.name()});
    }
    let error = record.error.as_ref().map(|error| {
        json!({"errorCode": error.error_code, "message": error.message, "failureType": error.failure_type, "target": record.name, "details": []})
    });
    json!({
        "Status": record.status.name(),
        "Output": private.output.as_ref().unwrap_or(&record.output),
        "Error": error,
        "StatusCode": if record.status == Status::Succeeded { 200 } else { 400 },
        "PipelineName": run.pipeline,
        "PipelineRunId": run.id,
        "ActivityType": record.kind,
        "ActivityRunId": record.id,
        "ExecutionStartTime": record.started,
        "ExecutionEndTime": record.ended,
        "Duration": record.ended.map(|ended| ended.duration_since(record.started).as_secs()),
    })
}
