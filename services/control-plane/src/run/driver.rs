//! Carries one run to its end. Each turn decides what is due, saves it, and only then acts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use gristmill_definitions::Pipeline;
use gristmill_proto::CANCELLED;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Failure, Permit, PipelineRun, Progress, Status, TaskKey};
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot, watch};

use super::children;
use super::flow::{ChildNews, Flow, Place};
use super::state::{Run, Step};
use super::telemetry::Reporter;
use crate::Parts;
use crate::catalog::Version;
use crate::dispatch::{Parting, Report, Ticket};
use crate::store::{Error, Result, Shelf};

/// The wall clock may jump, or the machine sleep, so no wait is long.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) enum Event {
    Task(Place, Box<Report>),
    /// For the ExecutePipeline at this position.
    Child(usize, ChildNews),
    /// For the WebHook at this position. `taken` says whether it waits for this call.
    Callback {
        position: usize,
        token: String,
        body: Map<String, Value>,
        taken: oneshot::Sender<bool>,
    },
    Cancel,
    /// An earlier run of the same pipeline has ended, a simulated clock has moved, or the term is ending.
    Nudge,
}

pub(super) struct Driver<'a> {
    pub parts: &'a Arc<Parts>,
    pub version: &'a Arc<Version>,
    pub pipeline: &'a Pipeline,
    pub flow: Flow<'a>,
    pub events: mpsc::UnboundedSender<Event>,
    pub view: watch::Sender<PipelineRun>,
    pub reporter: Reporter,
}

impl Driver<'_> {
    pub async fn drive(&mut self, mut events: mpsc::UnboundedReceiver<Event>) -> Result<()> {
        let (live, mut answers) = (&self.parts.live, Vec::<(oneshot::Sender<bool>, bool)>::new());
        let (id, mut has_cancelled) = (self.flow.run.record.id.clone(), false);
        let mut asking = HashMap::<(TaskKey, Permit), Place>::new();
        loop {
            let now = live.now();
            let wake = if self.is_admitted() { self.flow.advance(now) } else { None };
            self.save(now).await?;
            answers.drain(..).for_each(|(taken, answer)| _ = taken.send(answer));
            asking.retain(|(key, permit), place| self.keeps_waiting(*place, key, *permit));
            self.show();
            let has_news = self.act().await?;
            let status = self.flow.run.record.status;
            if matches!(status, Status::Canceling | Status::Cancelled)
                && !std::mem::replace(&mut has_cancelled, true)
            {
                live.cancel_below(&id);
            }
            if status.has_ended() {
                return Ok(());
            } else if live.is_suspended() && events.is_empty() {
                return Err(Error::Deposed);
            }
            let mut event = if has_news || wake.is_some_and(|wake| wake <= now) {
                tokio::task::yield_now().await;
                events.try_recv().ok()
            } else {
                let is_simulated = live.rest(&id, wake.unwrap_or(Timestamp::MAX), || {
                    !self.flow.effects.is_busy && events.is_empty()
                });
                let pause = wake
                    .filter(|_| !is_simulated)
                    .map(|wake| live.now().duration_until(wake).try_into().unwrap_or_default());
                tokio::time::timeout(pause.unwrap_or(LONGEST_PAUSE).min(LONGEST_PAUSE), events.recv())
                    .await
                    .ok()
                    .flatten()
            };
            while let Some(next) = event {
                match next {
                    Event::Task(place, report) => {
                        if let (Report::Asks(permit), Some(key)) =
                            (&*report, self.flow.run.pending_key(place))
                        {
                            asking.insert((key, *permit), place);
                        }
                        self.flow.take_report(place, *report, live.now());
                    }
                    Event::Child(position, news) => self.flow.hear(position, news),
                    Event::Callback { position, token, body, taken } => {
                        answers.push((taken, self.flow.call_back(position, &token, body)))
                    }
                    Event::Cancel => self.flow.set_status(Status::Canceling, String::new()),
                    Event::Nudge => {}
                }
                event = events.try_recv().ok();
            }
        }
    }

    /// Grants a permit if what has been saved allows it.
    fn keeps_waiting(&self, place: Place, key: &TaskKey, permit: Permit) -> bool {
        if self.flow.run.pending_key(place).as_ref() != Some(key) {
            return false;
        }
        let is_granted = self.flow.run.attempts[place.0].permits(place.1, permit);
        if is_granted {
            self.parts.dispatcher.grant(key.clone(), permit);
        }
        !is_granted
    }

    /// Whether the pipeline's `concurrency` lets it run.
    fn is_admitted(&mut self) -> bool {
        let record = &self.flow.run.record;
        if record.status != Status::Queued {
            return true;
        }
        let reached =
            self.pipeline.concurrency.filter(|&limit| self.parts.live.ahead_of(record) >= limit as usize);
        match reached {
            Some(limit) => self.flow.set_status(
                Status::Queued,
                format!("Waiting for earlier runs: the pipeline's 'concurrency' is {limit}."),
            ),
            None => self.flow.set_status(Status::InProgress, String::new()),
        }
        reached.is_none()
    }

    async fn save(&mut self, now: Timestamp) -> Result<()> {
        while !self.flow.effects.changes.is_empty() {
            self.flow.run.record.updated = now;
            match self.parts.store.save(&self.flow.run, &self.flow.effects.changes).await {
                Ok(()) => self
                    .reporter
                    .saved(&self.flow.run, &std::mem::take(&mut self.flow.effects.changes).attempts),
                Err(error) => self.parts.bear(error).await?,
            }
        }
        Ok(())
    }

    /// Only what has changed is made again, so that a long loop stays linear.
    fn show(&mut self) {
        let (touched, run) = (std::mem::take(&mut self.flow.effects.touched), &self.flow.run);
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
    }

    /// Does what has been saved, and tells whether that has brought news.
    async fn act(&mut self) -> Result<bool> {
        self.flow.effects.cancel.drain(..).for_each(|key| self.parts.dispatcher.cancel(&key));
        for place in std::mem::take(&mut self.flow.effects.dispatch) {
            self.dispatch(place)?;
        }
        let positions = std::mem::take(&mut self.flow.effects.start_children);
        for &position in &positions {
            let news = loop {
                match children::start(self.parts, self.version, &self.flow.run, position).await {
                    Ok(news) => break news,
                    Err(error) => self.parts.bear(error).await?,
                }
            };
            if let ChildNews::Awaits(other) = &news {
                self.ask_again_after(other.clone(), position);
            }
            self.flow.hear(position, news);
        }
        self.flow.effects.cancel_children.drain(..).for_each(|child| self.parts.live.cancel(&child));
        Ok(!positions.is_empty())
    }

    fn ask_again_after(&self, other: String, position: usize) {
        let (parts, own) = (self.parts.clone(), self.flow.run.record.id.clone());
        tokio::spawn(async move {
            parts.live.await_end(&other).await;
            if !parts.live.is_suspended() {
                parts.live.send(&own, Event::Child(position, ChildNews::Due));
            }
        });
    }

    fn dispatch(&self, place: Place) -> Result<()> {
        let ticket = ticket(self.parts, &self.flow.run, place, self.events.clone())?;
        let attempt = &self.flow.run.attempts[place.0];
        // An attempt that is stopping finishes a commit that may have begun, and starts nothing else.
        if attempt.private.stopping.is_some()
            && !matches!(attempt.tasks[place.1].step, Step::Commit | Step::Abort)
        {
            (ticket.report)(Report::Ended(
                Progress::default(),
                Outcome::Failure(Failure::system(CANCELLED, "")),
            ));
        } else {
            self.parts.dispatcher.submit(ticket);
        }
        Ok(())
    }
}

fn ticket(parts: &Parts, run: &Run, place: Place, events: mpsc::UnboundedSender<Event>) -> Result<Ticket> {
    let attempt = &run.attempts[place.0];
    Ok(Ticket {
        task: run.task(place, &parts.settings.callbacks)?,
        runtime: attempt.private.runtime.clone(),
        affinity: attempt.record.id.clone(),
        shelf: attempt
            .tasks
            .first()
            .is_some_and(|task| task.step == Step::Plan)
            .then(|| Shelf { run_id: run.record.id.clone(), instance: run.instance(place.0) }),
        report: Box::new(move |report| drop(events.send(Event::Task(place, Box::new(report))))),
    })
}

/// Tells the dispatcher of the tasks that workers have kept. It must know them before any attaches.
pub(super) fn expect_kept(parts: &Parts, run: &Run, events: &mpsc::UnboundedSender<Event>) -> Result<()> {
    for (position, attempt) in run.attempts.iter().enumerate() {
        for (index, task) in attempt.tasks.iter().enumerate() {
            if task.is_pending() && task.parting == Some(Parting::Kept) {
                parts.dispatcher.expect(ticket(parts, run, (position, index), events.clone())?);
                if attempt.private.stopping.is_some() {
                    parts.dispatcher.cancel(&run.task_key((position, index)));
                }
            }
        }
    }
    Ok(())
}
