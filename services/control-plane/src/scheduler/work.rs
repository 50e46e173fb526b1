//! The attempts that workers carry out, as tasks.

use std::time::Duration;

use gristmill_definitions::description::{CallbackResult, Steps};
use gristmill_proto::WORKER_LOST;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Failure, Permit, Progress, TaskKey};
use gristmill_telemetry::metrics;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::state::Scheduler;
use super::steps::{self, Next};
use crate::record::{Attempt, Cause, Done, Handover, Report, Task, TaskIndex, user_error};

/// A task that takes this many workers down with it is given up.
const MOST_LOSSES: u32 = 5;

/// An attempt's result and output, once it has been called back.
fn called_back(attempt: &Attempt) -> Option<(Result<(), Cause>, Value)> {
    let Steps::Callback(read) = attempt.rules?.steps else { return None };
    let body = attempt.private.callback.as_ref()?.body.as_ref()?;
    let CallbackResult { output, error } = read(attempt.private.work.as_ref()?, body);
    Some((error.map_or(Ok(()), |(code, message)| Err(Cause::Raised(user_error(&code, message)))), output))
}

impl Scheduler<'_> {
    pub(super) fn advance_work(
        &mut self,
        activity: usize,
        position: usize,
        cancelled: bool,
    ) -> Option<Timestamp> {
        loop {
            let attempt = &mut self.run.attempts[position];
            match steps::next(attempt, cancelled, self.now) {
                Next::Wait(until) => {
                    self.effects.is_busy |=
                        attempt.tasks.last().is_none_or(|task| task.rests_until.is_none());
                    return Some(until);
                }
                Next::Add(steps) => {
                    let first = attempt.tasks.len();
                    attempt.tasks.extend(steps.into_iter().map(Task::new));
                    (first..attempt.tasks.len())
                        .for_each(|task| self.redispatch(TaskIndex { attempt: position, task }));
                }
                Next::Poll => self.redispatch(TaskIndex { attempt: position, task: 0 }),
                Next::Stop(cause) => {
                    self.cancel_tasks(position);
                    self.stop(position, cause);
                }
                Next::End(result) => {
                    let (result, output) = match called_back(attempt).filter(|_| result.is_ok()) {
                        Some((result, output)) => (result, Some(output)),
                        None => (result, None),
                    };
                    self.cancel_tasks(position);
                    self.effects.dispatch.retain(|index| index.attempt != position);
                    return self.end(activity, position, result, output);
                }
            }
        }
    }

    /// Whether a WebHook waits for this call.
    pub fn call_back(&mut self, position: usize, token: &str, body: Map<String, Value>) -> bool {
        let callback =
            self.run.attempts.get_mut(position).and_then(|attempt| attempt.private.callback.as_mut());
        let is_its = |own: &str| {
            aws_lc_rs::constant_time::verify_slices_are_equal(own.as_bytes(), token.as_bytes()).is_ok()
        };
        let Some(callback) = callback.filter(|callback| is_its(&callback.token)) else { return false };
        callback.body.get_or_insert(body);
        self.change(position);
        true
    }

    fn pending(&self, attempt: usize) -> Vec<TaskIndex> {
        let tasks = self.run.attempts[attempt].tasks.iter().enumerate();
        tasks.filter(|(_, task)| task.is_pending()).map(|(task, _)| TaskIndex { attempt, task }).collect()
    }

    fn cancel_tasks(&mut self, attempt: usize) {
        let keys: Vec<TaskKey> =
            self.pending(attempt).into_iter().map(|index| self.run.task_key(index)).collect();
        self.effects.cancel.extend(keys);
    }

    pub(super) fn recover_tasks(&mut self) {
        let places: Vec<TaskIndex> =
            (0..self.run.attempts.len()).flat_map(|attempt| self.pending(attempt)).collect();
        for index in places {
            match self.run.attempts[index.attempt].tasks[index.task].handover {
                Some(Handover::Returned) => self.redispatch(index),
                Some(Handover::Kept) => {}
                None => self.recover(index),
            }
        }
    }

    /// The time in which no control plane ran does not count, or a restart would leave jobs and staged files behind.
    pub(super) fn renew_grace(&mut self) {
        let at_work = self.run.attempts.iter_mut().filter(|attempt| !attempt.tasks.is_empty());
        at_work
            .filter_map(|attempt| attempt.private.stopping.as_mut())
            .for_each(|stopping| stopping.since = self.now);
    }

    /// For a task whose worker, or whose control plane, went away.
    fn recover(&mut self, index: TaskIndex) {
        let attempt = &mut self.run.attempts[index.attempt];
        if attempt.may_repeat(&attempt.tasks[index.task]) {
            return self.redispatch(index);
        }
        let message = "Contact was lost with a step that is not safe to repeat, and it may have taken effect. Check the store before a rerun, or give the activity a 'retry' if repeating it does no harm.";
        attempt.tasks[index.task].result = Some(Err(Failure::system(WORKER_LOST, message)));
        self.effects.changes.tasks.insert(index);
    }

    fn redispatch(&mut self, index: TaskIndex) {
        let task = &mut self.run.attempts[index.attempt].tasks[index.task];
        (task.attempt, task.rests_until, task.handover) = (task.attempt + 1, None, None);
        task.has_answer = false;
        task.note(Progress::default());
        self.effects.changes.tasks.insert(index);
        self.effects.dispatch.push(index);
        self.effects.touched.insert(index.attempt);
    }

    pub fn take_report(&mut self, index: TaskIndex, report: Report, now: Timestamp) {
        // A keyed store keeps what it has confirmed, whatever becomes of the worker.
        let rows_stay = self.run.attempts[index.attempt].plan().is_some_and(|plan| !plan.writes_files);
        // An attempt that has ended no longer has its tasks.
        let Some(task) = self.run.attempts[index.attempt].tasks.get_mut(index.task) else { return };
        task.waiting_for = None;
        self.effects.touched.insert(index.attempt);
        match report {
            Report::Waiting(wanted) => task.waiting_for = Some(wanted),
            Report::Assigned(waited) => {
                self.effects.changes.tasks.extend(task.handover.take().map(|_| index));
                self.run.attempts[index.attempt].record.queue_milliseconds += waited.as_millis() as u64;
            }
            Report::HandedOver(handover) => {
                task.handover = Some(handover);
                self.effects.changes.tasks.insert(index);
            }
            Report::Progress(progress) => {
                let has_finished_files =
                    progress.checkpoint.is_some() && progress.checkpoint != task.progress.checkpoint;
                if has_finished_files || (rows_stay && progress.rows_written != task.progress.rows_written) {
                    self.effects.changes.tasks.insert(index);
                }
                task.note(progress);
                self.run.attempts[index.attempt].sample(now);
            }
            Report::Asks(Permit::ChangeSource) => {
                task.changes_source = true;
                self.effects.changes.tasks.insert(index);
            }
            Report::Asks(Permit::WriteSink) => task.has_answer = true,
            Report::Asks(Permit::Unspecified) => {}
            Report::Ended(progress, Outcome::Failure(failure)) if failure.code == WORKER_LOST => {
                tracing::warn!(step = ?task.step, "a worker was lost");
                metrics::retried(metrics::Retry::Task);
                task.losses += 1;
                if !rows_stay || progress.rows_written > task.progress.rows_written {
                    task.note(progress);
                }
                if task.losses <= MOST_LOSSES {
                    return self.recover(index);
                }
                task.result = Some(Err(failure));
                self.effects.changes.tasks.insert(index);
            }
            Report::Ended(progress, outcome) => {
                task.note(progress);
                match outcome {
                    Outcome::Failure(failure) => task.result = Some(Err(failure)),
                    Outcome::Plan(plan) => task.result = Some(Ok(Done::Plan(plan))),
                    Outcome::Receipt(receipt) => task.result = Some(Ok(Done::Receipt(receipt))),
                    Outcome::Output(output) => task.result = Some(Ok(Done::Output(output))),
                    Outcome::Finished(_) => task.result = Some(Ok(Done::Finished)),
                    Outcome::Text(text) => task.result = Some(Ok(Done::of_text(task.step, text))),
                    Outcome::Committed(_) => task.result = Some(Ok(Done::Committed)),
                    Outcome::Again(again) => {
                        let time = now.checked_add(Duration::from_millis(again.after_milliseconds));
                        (task.state, task.rests_until) =
                            (Some(again.state), Some(time.unwrap_or(Timestamp::MAX)));
                        task.losses = 0;
                    }
                }
                self.effects.changes.tasks.insert(index);
            }
        }
    }
}
