//! One step of an attempt, which a worker carries out.

use std::time::Duration;

use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{CopyPlan, Failure, Permit, Progress};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An attempt's position in the run, and a task's in the attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskIndex {
    pub attempt: usize,
    pub task: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Task {
    pub step: Step,
    /// How often it has been dispatched.
    pub attempt: u32,
    /// How often its worker went away.
    pub losses: u32,
    pub progress: Progress,
    pub result: Option<Result<Done, Failure>>,
    /// What its next dispatch goes on from, if it polls.
    pub state: Option<String>,
    /// Set between two polls.
    pub rests_until: Option<Timestamp>,
    /// Set from when one leader stops until a worker has it under the next.
    #[serde(rename = "parting")]
    pub handover: Option<Handover>,
    /// It has been let change its source.
    #[serde(default)]
    pub changes_source: bool,
    /// Its source has answered, and it waits for the sink's preparation.
    #[serde(skip)]
    pub has_answer: bool,
    /// What it waits for while no worker has it.
    #[serde(skip)]
    pub waiting_for: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Step {
    Lookup,
    Command,
    Flow,
    Plan,
    Prepare,
    /// A split, by its position in the plan.
    Transfer(u32),
    Commit,
    Abort,
    /// Deletes a split's files at the source.
    Clear(u32),
    /// Ends the job that a command has started.
    Cancel,
}

impl Step {
    /// Whether it is carried out in an attempt that is stopping: it cleans up, or may have begun to publish.
    pub fn runs_while_stopping(self) -> bool {
        matches!(self, Self::Commit | Self::Abort | Self::Cancel)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Done {
    Plan(CopyPlan),
    /// What a transfer has staged; empty if nothing.
    Receipt(String),
    /// The activity's, as JSON.
    Output(String),
    /// A step that gives nothing.
    Finished,
    /// A transfer that has committed its sink and its source.
    Committed,
}

/// Where a task was when its control plane stopped in good order.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Handover {
    /// No worker had had it.
    Returned,
    /// Its worker goes on with it.
    Kept,
}

/// What the dispatcher says of a task.
#[derive(Debug, PartialEq)]
pub(crate) enum Report {
    /// No worker is free or attached. The text completes "Waiting for ...".
    Waiting(String),
    /// After waiting this long.
    Assigned(Duration),
    Progress(Progress),
    /// It waits for a grant, and asks again with each heartbeat.
    Asks(Permit),
    Ended(Progress, Outcome),
    /// This control plane is stopping.
    HandedOver(Handover),
}

impl Done {
    /// Version 0.1.0 had one text for three outcomes, which its step tells apart.
    pub fn of_text(step: Step, text: String) -> Self {
        match step {
            Step::Transfer(_) => Self::Receipt(text),
            Step::Lookup | Step::Command => Self::Output(text),
            _ => Self::Finished,
        }
    }
}

impl Task {
    pub fn new(step: Step) -> Self {
        Self {
            step,
            attempt: 0,
            losses: 0,
            progress: Progress::default(),
            result: None,
            state: None,
            rests_until: None,
            handover: None,
            changes_source: false,
            has_answer: false,
            waiting_for: None,
        }
    }

    /// Whether a worker has it, or is to get it.
    pub fn is_pending(&self) -> bool {
        self.result.is_none() && self.rests_until.is_none()
    }

    /// A report without a checkpoint leaves the last one.
    pub fn note(&mut self, progress: Progress) {
        let checkpoint = progress.checkpoint.clone().or(self.progress.checkpoint.take());
        self.progress = Progress { checkpoint, ..progress };
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.result.as_ref()?.as_ref().err()
    }

    pub fn has_succeeded(&self) -> bool {
        matches!(self.result, Some(Ok(_)))
    }

    pub fn receipt(&self) -> Option<&str> {
        if let Some(Ok(Done::Receipt(receipt))) = &self.result { Some(receipt) } else { None }
    }

    /// Whether it has left something for a commit to publish, or for an abort to remove.
    pub fn has_staged(&self) -> bool {
        self.receipt().is_some_and(|receipt| !receipt.is_empty())
    }

    pub fn output(&self) -> Option<&str> {
        if let Some(Ok(Done::Output(output))) = &self.result { Some(output) } else { None }
    }
}
