//! A task from its submission to its result.

use std::sync::Arc;

use gristmill_definitions::Notebook;
use gristmill_proto::WORKER_LOST;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Failure, Progress, Role, Task};

use super::executors::Executors;
use crate::record::{PageScope, Report};

pub(crate) struct Submission {
    pub task: Task,
    /// A self-hosted integration runtime.
    pub runtime: Option<String>,
    /// Tasks that share this go to the same one of a self-hosted runtime's agents.
    pub affinity: String,
    /// A Copy's.
    pub page_scope: Option<PageScope>,
    /// Those of its factory, if it runs one of them.
    pub notebooks: Option<Arc<[Notebook]>>,
    pub report: Box<dyn Fn(Report) + Send>,
}

impl Submission {
    pub fn lose(self) {
        self.end(WORKER_LOST, "The worker went away.");
    }

    pub fn end(self, code: &str, message: &str) {
        (self.report)(Report::Ended(Progress::default(), Outcome::Failure(Failure::system(code, message))));
    }
}

pub(super) struct AssignedTask {
    pub submission: Submission,
    pub queue: QueueKey,
    pub writer: Option<u64>,
    /// A worker that attaches again with it is told so again.
    pub is_cancelled: bool,
    /// A flow's.
    pub executors: Option<Executors>,
}

impl AssignedTask {
    pub fn new(submission: Submission) -> Self {
        Self {
            queue: QueueKey::of(&submission),
            submission,
            writer: None,
            is_cancelled: false,
            executors: None,
        }
    }
}

/// Tasks that wait for the same workers, so that only the first need be tried.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct QueueKey {
    /// In lower case; empty for the default one.
    pub runtime: String,
    pub role: Role,
    pub is_transfer: bool,
    /// The process that their affinity has chosen, in a self-hosted runtime.
    pub agent: Option<String>,
}

impl QueueKey {
    pub fn of(submission: &Submission) -> Self {
        let role = match submission.task.step {
            Some(Step::Plan(_) | Step::Transfer(_) | Step::Clear(_)) => Role::SourceReader,
            Some(Step::Prepare(_) | Step::Commit(_) | Step::Abort(_)) => Role::SinkWriter,
            Some(Step::Flow(_) | Step::Execute(_)) => Role::Transformer,
            Some(Step::Lookup(_) | Step::Command(_) | Step::Cancel(_) | Step::Probe(_)) | None => {
                Role::Lookup
            }
        };
        let runtime = submission.runtime.as_deref().unwrap_or_default().to_lowercase();
        Self {
            runtime,
            role,
            agent: None,
            is_transfer: matches!(submission.task.step, Some(Step::Transfer(_))),
        }
    }
}
