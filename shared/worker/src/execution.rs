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
        let mut outcome = self.assignment.redacted(self.outcome().instrument(scope.clone()).await);
        if let Outcome::Failure(failure) = &mut outcome {
            failure.output = self.assignment.tracker.left_output();
        }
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
        let shield = &self.assignment.shield;
        match &self.assignment.task.step {
            // Stopping halfway would publish some files and not others.
            Some(Step::Commit(_)) => shield.raise(),
            Some(Step::Command(command)) if command.starts_job => shield.raise(),
            _ => {}
        }
        let mut work = AssertUnwindSafe(self.handle().boxed()).catch_unwind();
        let leased =
            std::future::poll_fn(
                |context| {
                    if self.lease.is_held() { work.poll_unpin(context) } else { Poll::Pending }
                },
            );
        let ended = tokio::select! {
            biased;
            ended = leased => Some(ended),
            () = self.stop.cancelled().then(|()| shield.lowered()) => None,
        };
        outcome_of(match ended {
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
            access.check_vaults(&self.assignment.work()?)?;
        }
        let revealed = self.assignment.with_kept_texts().await?;
        let assignment = revealed.as_ref().unwrap_or(&self.assignment);
        if access.is_isolated() {
            access.check_work(assignment.work()?).await?;
        }
        self.handler.run(assignment).await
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
            Some(Step::Cancel(_)) => "cancel",
            Some(Step::Lookup(_)) => "lookup",
            Some(Step::Flow(_)) => "flow",
            Some(Step::Execute(_)) => "execute",
            Some(Step::Command(_) | Step::Probe(_)) | None => "request",
        }
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use gristmill_connector_api::Scratch;
    use gristmill_credentials::Access;
    use gristmill_proto::v1::{CommandStep, Finished, Task};
    use tokio::sync::watch;

    use super::*;
    use crate::Shield;
    use crate::permits::Permits;

    /// It does each thing to its shield, and then waits once.
    struct Script(Vec<fn(&Shield)>);

    #[async_trait]
    impl Handler for Script {
        async fn run(&self, assignment: &Assignment) -> Result<Outcome, Error> {
            for action in &self.0 {
                action(&assignment.shield);
                tokio::task::yield_now().await;
            }
            Ok(Outcome::Finished(Finished {}))
        }
    }

    async fn outlasts_a_cancellation(step: Step, script: Vec<fn(&Shield)>) -> bool {
        let (length, stop) = (Duration::from_secs(3600), CancellationToken::new());
        let assignment = Assignment {
            task: Task { step: Some(step), ..Task::default() },
            access: Arc::new(Access::unrestricted()),
            tracker: Arc::default(),
            pending_commit: Default::default(),
            shield: Shield::default(),
            page_store: Arc::new(Scratch::default()),
            permits: Arc::new(Permits::new(true, Arc::default(), watch::channel(length).1)),
        };
        stop.cancel();
        let (handler, lease) = (Arc::new(Script(script)), Lease::new(length));
        match (Execution { role: Role::Lookup, handler, assignment, stop, lease }).run().await.outcome {
            Some(Outcome::Finished(_)) => true,
            Some(Outcome::Failure(failure)) if failure.code == CANCELLED => false,
            other => panic!("{other:?}"),
        }
    }

    #[tokio::test]
    async fn only_a_shield_puts_off_a_cancellation() {
        let wait: fn(&Shield) = |_| {};
        let command = |starts_job| Step::Command(CommandStep { starts_job, ..CommandStep::default() });
        assert!(!outlasts_a_cancellation(command(false), vec![wait]).await);
        assert!(outlasts_a_cancellation(command(true), vec![wait]).await);
        assert!(outlasts_a_cancellation(Step::Commit(Default::default()), vec![wait]).await);
        let transfer = || Step::Transfer(Default::default());
        assert!(outlasts_a_cancellation(transfer(), vec![Shield::raise, wait]).await);
        assert!(!outlasts_a_cancellation(transfer(), vec![Shield::raise, Shield::lower]).await);
    }
}
