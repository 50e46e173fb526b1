//! One task from its start to its result.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use gristmill_connector_api::Error;
use gristmill_proto::CANCELLED;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Role, TaskResult};
use gristmill_telemetry::{Span, SpanContext};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::{Assignment, Handler, outcome_of};

/// A worker's own view of its lease. After a pause that has outlasted it, the tasks in hand have
/// gone to others, so they must not take one more step while the worker learns that.
pub(crate) struct Lease(Mutex<Instant>);

impl Lease {
    pub fn new(length: Duration) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Instant::now() + length)))
    }

    fn end(&self) -> Option<MutexGuard<'_, Instant>> {
        Some(self.0.lock().unwrap_or_else(PoisonError::into_inner)).filter(|end| Instant::now() < **end)
    }

    pub fn is_held(&self) -> bool {
        self.end().is_some()
    }

    /// One that has lapsed stays so.
    pub fn renew(&self, length: Duration) {
        if let Some(mut end) = self.end() {
            *end = Instant::now() + length;
        }
    }
}

impl Assignment {
    /// An outcome as it may leave the worker. The control plane cannot mask a secret that it never saw.
    pub fn redacted(&self, mut outcome: Outcome) -> Outcome {
        if let Outcome::Failure(failure) = &mut outcome {
            failure.message = self.access.redact(&failure.message);
        }
        outcome
    }
}

pub(crate) struct Execution {
    pub role: Role,
    pub handler: Arc<dyn Handler>,
    pub assignment: Assignment,
    pub stop: CancellationToken,
    pub lease: Arc<Lease>,
}

impl Execution {
    pub async fn run(mut self) -> TaskResult {
        let work = self.assignment.work().unwrap_or_default();
        self.assignment.access = Arc::new(self.assignment.access.for_task(work));
        let (task, started) = (&self.assignment.task, SystemTime::now());
        let (activity, key) =
            (SpanContext::from_traceparent(&task.traceparent), task.key.clone().unwrap_or_default());
        let scope = activity.map_or(tracing::Span::none(), |context| context.log_scope(&task.run_id));
        let outcome = self.assignment.redacted(self.outcome().instrument(scope.clone()).await);
        let error = if let Outcome::Failure(failure) = &outcome { Some(failure.code.clone()) } else { None };
        tracing::debug!(parent: &scope, step = self.name(), task = key.id, attempt = key.attempt, error, "a task ended");
        if let Some(activity) = activity {
            gristmill_telemetry::record(|| Span {
                name: self.name().to_owned(),
                context: activity.sibling(),
                parent: Some(activity),
                time: started..SystemTime::now(),
                attributes: vec![
                    ("gristmill.task.id", key.id.clone()),
                    ("gristmill.task.attempt", key.attempt.to_string()),
                ],
                error,
            });
        }
        TaskResult {
            key: Some(key),
            progress: Some(self.assignment.tracker.progress()),
            outcome: Some(outcome),
        }
    }

    async fn outcome(&self) -> Outcome {
        // Stopping halfway through a commit would publish some files and not others.
        let is_commit = matches!(self.assignment.task.step, Some(Step::Commit(_)));
        let stop = if is_commit { &CancellationToken::new() } else { &self.stop };
        let mut work = AssertUnwindSafe(self.handle().boxed()).catch_unwind();
        let leased =
            std::future::poll_fn(
                |context| {
                    if self.lease.is_held() { work.poll_unpin(context) } else { Poll::Pending }
                },
            );
        outcome_of(match stop.run_until_cancelled(leased).await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(Error::system(
                "InternalError",
                "The task crashed. Please report it, with the worker's log.",
            )),
            None => Err(Error::system(CANCELLED, "The task was stopped.")),
        })
    }

    async fn handle(&self) -> Result<Outcome, Error> {
        let Assignment { access, .. } = &self.assignment;
        if access.is_isolated() {
            access.check_work(self.assignment.work()?).await?;
        }
        self.handler.run(&self.assignment).await
    }

    fn name(&self) -> &'static str {
        match self.assignment.task.step {
            Some(Step::Transfer(_)) if self.role == Role::SinkWriter => "write",
            Some(Step::Transfer(_)) => "transfer",
            Some(Step::Plan(_)) => "plan",
            Some(Step::Prepare(_)) => "prepare",
            Some(Step::Commit(_)) => "commit",
            Some(Step::Abort(_)) => "abort",
            Some(Step::Clear(_)) => "clear",
            Some(Step::Lookup(_)) => "lookup",
            Some(Step::Command(_) | Step::Probe(_)) | None => "request",
        }
    }
}
