//! Carries one run to its end. Each round decides what is due, saves it, and only then acts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use gristmill_definitions::Pipeline;
use gristmill_proto::CANCELLED;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Failure, Permit, PipelineRun, Progress, Status, TaskKey};
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};
use tracing::Instrument;

use super::active::Event;
use super::children::{self, Child};
use super::leader::LeaderState;
use super::tasks::{expect_kept, submission};
use super::telemetry::{self, Reporter};
use crate::catalog::Version;
use crate::lock::lock;
use crate::record::{Changes, Report, Run, RunRecord, TaskIndex, outline};
use crate::scheduler::{ChildState, Scheduler};
use crate::store::{Error, Mode, Result};

/// The wall clock may jump, or the machine sleep, so no wait is long.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Records a new run and drives it, unless one has its id already. It gives whichever is recorded.
/// `changes` has what else is to be saved in the same step.
pub(crate) async fn start(
    leader: &Arc<LeaderState>,
    version: Arc<Version>,
    run: Run,
    changes: Changes,
) -> Result<RunRecord> {
    let leader = leader.clone();
    // As a task, so that a caller who is dropped cannot leave a run recorded and not driven.
    let starting = tokio::spawn(async move {
        let _alone = leader.runs.starting(&run.record.id).lock().await;
        if let Some(earlier) = leader.store.record(&run.record.id).await? {
            return Ok(earlier);
        }
        // A save that fails may have been committed all the same, so it is seen through.
        let outline = version.factory.pipeline(&run.record.pipeline).map(outline).unwrap_or_default();
        let alert = leader.failure_alert(&run);
        let changes = Changes { attempts: (0..run.attempts.len()).collect(), outline, alert, ..changes };
        while let Err(error) = leader.store.save(&run, &changes).await {
            leader.pause_for_retry(error).await?;
        }
        let record = run.record.clone();
        if record.status.has_ended() {
            telemetry::run_ended(&record);
            leader.wake_triggers.notify_one();
        } else {
            tokio::spawn(register(&leader, version, run));
        }
        Ok(record)
    });
    starting.await.unwrap_or(Err(Error::Crashed))
}

/// Makes a run known at once, and gives the future that drives it.
pub(super) fn register(leader: &Arc<LeaderState>, version: Arc<Version>, run: Run) -> BoxFuture<'static, ()> {
    let (events, inbox) = mpsc::unbounded_channel();
    let (view, watcher) = watch::channel(run.view(false));
    let (leader, record) = (leader.clone(), run.record.clone());
    let concurrency =
        version.factory.pipeline(&record.pipeline).ok().and_then(|pipeline| pipeline.concurrency);
    leader.runs.add(&record, concurrency, events.clone(), watcher);
    let (scope, counted) =
        (telemetry::span_context(&record, &record.id).log_scope(&record.id), leader.runs.drivers.token());
    let expected = expect_kept(&leader, &version.factory, &run, &events);
    let whole = async move {
        let driving = async {
            expected?;
            let pipeline = version.factory.pipeline(&record.pipeline).map_err(|_| Error::Record)?;
            let (reporter, scheduler) =
                (Reporter::new(&run), Scheduler::new(&version.factory, pipeline, run));
            let mut driver =
                Driver { leader: &leader, version: &version, pipeline, scheduler, events, view, reporter };
            driver.drive(inbox).await?;
            telemetry::run_ended(&driver.scheduler.run.record);
            Ok(driver.scheduler.result())
        };
        let child_state = match leader.end.run_until_cancelled(driving).await {
            Some(Ok(child_state)) => child_state,
            // It keeps its place in the queue, and the next leader carries on with it.
            None | Some(Err(Error::Deposed)) => return,
            Some(Err(error)) => {
                tracing::error!(%error, "a run cannot go on");
                ChildState::Refused(error.to_string())
            }
        };
        if let Some(parent) = record.callers.last() {
            leader.runs.send(&parent.run_id, Event::Child(record.call, child_state));
        }
        leader.runs.remove(&record);
        leader.wake_triggers.notify_one();
        drop(counted);
    };
    Box::pin(whole.instrument(scope))
}

/// Starts runs in their order, and gives the last.
pub(crate) async fn start_all(
    leader: &Arc<LeaderState>,
    version: &Arc<Version>,
    runs: Vec<(Run, Changes)>,
) -> Result<RunRecord> {
    let mut last = Err(Error::Record);
    for (run, changes) in runs {
        last = Ok(start(leader, version.clone(), run, changes).await?);
    }
    last
}

struct Driver<'a> {
    leader: &'a Arc<LeaderState>,
    version: &'a Arc<Version>,
    pipeline: &'a Pipeline,
    scheduler: Scheduler<'a>,
    events: mpsc::UnboundedSender<Event>,
    view: watch::Sender<PipelineRun>,
    reporter: Reporter,
}

impl Driver<'_> {
    async fn drive(&mut self, mut events: mpsc::UnboundedReceiver<Event>) -> Result<()> {
        let (runs, mut answers) = (&self.leader.runs, Vec::<(oneshot::Sender<bool>, bool)>::new());
        let (id, mut has_cancelled) = (self.scheduler.run.record.id.clone(), false);
        let mut asking = HashMap::<(TaskKey, Permit), TaskIndex>::new();
        let limit = self.pipeline.expected_duration.or(self.leader.settings.alert_after);
        let mut limit = limit.filter(|_| !self.leader.settings.channels.is_empty());
        loop {
            let now = runs.now();
            let wake = if self.is_admitted() { self.scheduler.advance(now) } else { None };
            self.save(now).await?;
            answers.drain(..).for_each(|(taken, answer)| _ = taken.send(answer));
            asking.retain(|(key, permit), index| self.keeps_waiting(*index, key, *permit));
            self.show();
            let has_changes = self.act().await?;
            let status = self.scheduler.run.record.status;
            if matches!(status, Status::Canceling | Status::Cancelled)
                && !std::mem::replace(&mut has_cancelled, true)
            {
                runs.cancel_below(&id);
            }
            if status.has_ended() {
                return Ok(());
            } else if runs.is_suspended() && events.is_empty() {
                return Err(Error::Deposed);
            }
            let wake = wake.into_iter().chain(self.check_lateness(&mut limit, now).await?).min();
            let mut event = if has_changes || wake.is_some_and(|wake| wake <= now) {
                tokio::task::yield_now().await;
                events.try_recv().ok()
            } else {
                let is_simulated = runs.rest(&id, wake.unwrap_or(Timestamp::MAX), || {
                    !self.scheduler.effects.is_busy && events.is_empty()
                });
                let pause = wake
                    .filter(|_| !is_simulated)
                    .map(|wake| runs.now().duration_until(wake).try_into().unwrap_or_default());
                tokio::time::timeout(pause.unwrap_or(LONGEST_PAUSE).min(LONGEST_PAUSE), events.recv())
                    .await
                    .ok()
                    .flatten()
            };
            while let Some(next) = event {
                match next {
                    Event::Task(index, report) => {
                        if let (Report::Asks(permit), Some(key)) =
                            (&*report, self.scheduler.run.pending_key(index))
                        {
                            asking.insert((key, *permit), index);
                        }
                        self.scheduler.take_report(index, *report, runs.now());
                    }
                    Event::Child(position, child_state) => self.scheduler.update_child(position, child_state),
                    Event::Callback { position, token, body, taken } => {
                        answers.push((taken, self.scheduler.call_back(position, &token, body)))
                    }
                    Event::Cancel => self.scheduler.set_status(Status::Canceling, String::new()),
                    Event::Wake => {}
                }
                event = events.try_recv().ok();
            }
        }
    }

    /// Raises an alert once the run has passed its `limit`, and else gives the time at which it will have.
    async fn check_lateness(
        &self,
        limit: &mut Option<Duration>,
        now: Timestamp,
    ) -> Result<Option<Timestamp>> {
        let record = &self.scheduler.run.record;
        let due = limit.and_then(|limit| record.started.checked_add(limit).ok());
        let passed = limit.take_if(|_| due.is_some_and(|due| due <= now));
        let Some(raised) = passed.and_then(|limit| self.leader.lateness_alert(record, limit)) else {
            return Ok(due);
        };
        while let Err(error) = self.leader.store.add_alert(&raised).await {
            self.leader.pause_for_retry(error).await?;
        }
        Ok(None)
    }

    /// Grants a permit if what has been saved allows it.
    fn keeps_waiting(&self, index: TaskIndex, key: &TaskKey, permit: Permit) -> bool {
        if self.scheduler.run.pending_key(index).as_ref() != Some(key) {
            return false;
        }
        let is_granted = self.scheduler.run.attempts[index.attempt].permits(index.task, permit);
        if is_granted {
            self.leader.dispatcher.grant(key.clone(), permit);
        }
        !is_granted
    }

    /// Whether the pipeline's `concurrency` lets it run.
    fn is_admitted(&mut self) -> bool {
        let record = &self.scheduler.run.record;
        if record.status != Status::Queued {
            return true;
        }
        let reached =
            self.pipeline.concurrency.filter(|&limit| self.leader.runs.ahead_of(record) >= limit as usize);
        match reached {
            Some(limit) => self.scheduler.set_status(
                Status::Queued,
                format!("Waiting for earlier runs: the pipeline's 'concurrency' is {limit}."),
            ),
            None => self.scheduler.set_status(Status::InProgress, String::new()),
        }
        reached.is_none()
    }

    async fn save(&mut self, now: Timestamp) -> Result<()> {
        while !self.scheduler.effects.changes.is_empty() {
            self.scheduler.run.record.updated = now;
            self.scheduler.effects.changes.alert = self.leader.failure_alert(&self.scheduler.run);
            match self.leader.store.save(&self.scheduler.run, &self.scheduler.effects.changes).await {
                Ok(()) => self.reporter.saved(
                    &self.scheduler.run,
                    &std::mem::take(&mut self.scheduler.effects.changes).attempts,
                ),
                Err(error) => self.leader.pause_for_retry(error).await?,
            }
        }
        Ok(())
    }

    /// Only what has changed is made again, so that a long loop stays linear.
    fn show(&mut self) {
        let (touched, run) = (std::mem::take(&mut self.scheduler.effects.touched), &self.scheduler.run);
        self.view.send_modify(|view| {
            if run.record.status.has_ended() {
                return *view = run.view(true);
            }
            let mut activity_runs = std::mem::take(&mut view.activity_runs);
            activity_runs.resize_with(run.attempts.len(), Default::default);
            touched
                .into_iter()
                .for_each(|position| activity_runs[position] = run.attempt_view(position, false));
            *view = PipelineRun { activity_runs, ..run.record.view() };
        });
        self.leader.runs.changes.send_modify(|count| *count += 1);
    }

    /// Does what has been saved, and tells whether a child's state has changed.
    async fn act(&mut self) -> Result<bool> {
        self.scheduler.effects.cancel.drain(..).for_each(|key| self.leader.dispatcher.cancel(&key));
        for index in std::mem::take(&mut self.scheduler.effects.dispatch) {
            self.dispatch(index)?;
        }
        let positions = std::mem::take(&mut self.scheduler.effects.start_children);
        for &position in &positions {
            let child_state = loop {
                match self.start_child(position).await {
                    Ok(child_state) => break child_state,
                    Err(error) => self.leader.pause_for_retry(error).await?,
                }
            };
            if let ChildState::Awaits(other) = &child_state {
                self.ask_again_after(other.clone(), position);
            }
            self.scheduler.update_child(position, child_state);
        }
        self.scheduler.effects.cancel_children.drain(..).for_each(|child| self.leader.runs.cancel(&child));
        Ok(!positions.is_empty())
    }

    /// It may be repeated: a child that is on record is not started again.
    async fn start_child(&self, position: usize) -> Result<ChildState> {
        match children::prepare(self.leader, self.version, &self.scheduler.run, position).await? {
            Child::Known(child_state) => Ok(child_state),
            Child::New { mut runs, waits, _rerunning } => {
                runs.last_mut().into_iter().for_each(|(child, _)| child.record.is_awaited = waits);
                let child = start_all(self.leader, self.version, runs).await?;
                if !waits && self.leader.store.mode() == Mode::OneProcess {
                    lock(&self.leader.runs.detached).push(child.id);
                }
                Ok(ChildState::Started)
            }
        }
    }

    fn ask_again_after(&self, other: String, position: usize) {
        let (leader, own) = (self.leader.clone(), self.scheduler.run.record.id.clone());
        tokio::spawn(async move {
            leader.runs.await_end(&other).await;
            if !leader.runs.is_suspended() {
                leader.runs.send(&own, Event::Child(position, ChildState::Due));
            }
        });
    }

    fn dispatch(&self, index: TaskIndex) -> Result<()> {
        let submission =
            submission(self.leader, &self.version.factory, &self.scheduler.run, index, self.events.clone())?;
        let attempt = &self.scheduler.run.attempts[index.attempt];
        if attempt.private.stopping.is_some() && !attempt.tasks[index.task].step.runs_while_stopping() {
            (submission.report)(Report::Ended(
                Progress::default(),
                Outcome::Failure(Failure::system(CANCELLED, "")),
            ));
        } else {
            self.leader.dispatcher.submit(submission);
        }
        Ok(())
    }
}
