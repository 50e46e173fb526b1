//! Goes through a pipeline's list of activities, and through the lists in its containers.

use std::collections::HashMap;

use gristmill_definitions::{Control, Factory, MOST_ITERATIONS, Pipeline};
use gristmill_proto::v1::{ActivityError, Status};
use jiff::Timestamp;

use super::dependencies::{self, Next, Verdict};
use super::history::RunHistory;
use super::state::{Effects, Scheduler};
use super::{begin, failed_items};
use crate::record::{Cause, Frame, Run, TaskIndex, user_error};

/// A loop that never waits is saved, and can be cancelled, after this many steps.
const STEPS_PER_SAVE: usize = 1000;

/// A run is held in memory, and shown in one message.
const MOST_ATTEMPTS: usize = 500_000;

/// How far a list of activities has come.
enum ListStage {
    /// Perhaps only until a time.
    Waiting(Option<Timestamp>),
    Ended(Verdict),
}

/// How far a container has come.
enum ContainerStage {
    Wait(Option<Timestamp>),
    End(Option<ActivityError>),
}

fn earliest(left: Option<Timestamp>, right: Option<Timestamp>) -> Option<Timestamp> {
    left.into_iter().chain(right).min()
}

impl<'a> Scheduler<'a> {
    pub fn new(factory: &'a Factory, pipeline: &'a Pipeline, mut run: Run) -> Self {
        for attempt in &mut run.attempts {
            attempt.rules = attempt.private.work.as_ref().and_then(|work| factory.registry.rules_of(work));
        }
        let mut scheduler = Self {
            factory,
            facts: begin::facts(factory, pipeline, &run),
            history: RunHistory::new(pipeline, &run),
            now: run.record.started,
            run,
            effects: Effects::default(),
            loops: HashMap::new(),
            children: HashMap::new(),
            steps_left: 0,
            is_new: true,
        };
        scheduler.recover_tasks();
        scheduler
    }

    /// Gives the time at which there is more to do, even if nothing happens until then.
    pub fn advance(&mut self, now: Timestamp) -> Option<Timestamp> {
        (self.now, self.steps_left, self.effects.is_busy) = (now, STEPS_PER_SAVE, false);
        if std::mem::take(&mut self.is_new) {
            self.renew_grace();
        }
        let pipeline = self.history.pipeline;
        match self.advance_list(None, &pipeline.top, self.run.record.status == Status::Canceling) {
            ListStage::Waiting(wake) => return wake,
            ListStage::Ended(Verdict::Succeeded) => self.set_status(Status::Succeeded, String::new()),
            ListStage::Ended(Verdict::Cancelled) => {
                self.set_status(Status::Cancelled, "The run was cancelled.".to_owned())
            }
            ListStage::Ended(Verdict::Failed(activity)) => {
                let (name, error) = (&pipeline.activities[activity].name, self.error_of(None, activity));
                self.set_status(
                    Status::Failed,
                    format!("Operation on target {name} failed: {}", error.message),
                );
                self.run.record.error_code = error.error_code;
            }
        }
        let (record, variables) =
            (&mut self.run.record, pipeline.variables.iter().zip(&self.history.variables));
        record.variables = variables.map(|(variable, value)| (&variable.name, value.shown())).collect();
        (record.returned, record.ended) = (self.history.returned.shown(), Some(now));
        None
    }

    /// That of an activity that has made its list fail.
    fn error_of(&self, frame: Option<Frame>, activity: usize) -> ActivityError {
        let error =
            self.history.last(frame, activity).and_then(|last| self.run.attempts[last].record.error.clone());
        error.unwrap_or(user_error("ActionFailed", "It is inactive, and marked as failed."))
    }

    fn advance_list(&mut self, frame: Option<Frame>, members: &[usize], cancelled: bool) -> ListStage {
        loop {
            let mut wake = None;
            for &activity in members {
                if let Some(position) = self.history.last(frame, activity) {
                    wake = earliest(wake, self.advance_attempt(activity, position, cancelled));
                }
            }
            let last = |activity| Some(&self.run.attempts[self.history.last(frame, activity)?].record);
            match dependencies::next(&self.history.pipeline.activities, members, last, cancelled, self.now) {
                Next::Start(_) if self.steps_left == 0 => return ListStage::Waiting(Some(self.now)),
                Next::Start(due) => {
                    due.into_iter().for_each(|(activity, retry)| self.begin(frame, activity, retry))
                }
                Next::Wait(retry) => return ListStage::Waiting(earliest(wake, retry)),
                Next::End(verdict) => return ListStage::Ended(verdict),
            }
        }
    }

    fn begin(&mut self, frame: Option<Frame>, activity: usize, retry_attempt: u32) {
        let (mut attempt, position) =
            (self.evaluation(frame, activity).attempt(retry_attempt), self.run.attempts.len());
        if let Some(earlier) = self.history.last(frame, activity)
            && let Some(resume) = self.run.attempts[earlier].private.resume.take()
        {
            attempt.resume(resume);
            self.change(earlier);
            self.effects.changes.tasks.insert(TaskIndex { attempt: position, task: 0 });
        }
        if let (Some(earlier), Some(child)) = (self.history.last(frame, activity), &mut attempt.private.child)
        {
            let earlier = &self.run.attempts[earlier];
            child.earlier = earlier.last_child().filter(|_| {
                matches!((&earlier.private.control, &attempt.private.control), (Some(old), Some(new)) if old == new)
            });
        }
        self.run.attempts.push(attempt);
        self.change(position);
        // Variables must change in the order of their attempts, which is how a recovery replays them.
        self.end_if_instant(activity, position);
        self.history.note(position, &self.run.attempts[position]);
        self.steps_left = self.steps_left.saturating_sub(1);
    }

    fn advance_attempt(&mut self, activity: usize, position: usize, cancelled: bool) -> Option<Timestamp> {
        match &self.run.attempts[position] {
            attempt if attempt.record.status.has_ended() => None,
            attempt if attempt.private.control.is_some() => {
                self.advance_control(activity, position, cancelled)
            }
            _ => self.advance_work(activity, position, cancelled),
        }
    }

    fn advance_control(&mut self, activity: usize, position: usize, cancelled: bool) -> Option<Timestamp> {
        let deadline = self.run.attempts[position].deadline();
        if cancelled || self.now >= deadline {
            self.stop(position, if cancelled { Cause::Cancelled } else { Cause::TimedOut });
        }
        let attempt = &self.run.attempts[position];
        let wake = match (&attempt.private.control, &attempt.private.stopping) {
            (Some(Control::Wait(_)), Some(stopping)) => {
                self.end(activity, position, Err(stopping.cause.clone()), None)
            }
            (Some(Control::Wait(length)), None) => match attempt.record.started.checked_add(*length) {
                Ok(end) if self.now < end => Some(end),
                _ => self.end(activity, position, Ok(()), None),
            },
            (Some(Control::Call { .. }), _) => self.advance_call(activity, position),
            _ => self.advance_container(activity, position),
        };
        let attempt = &self.run.attempts[position];
        let is_timed = !attempt.record.status.has_ended() && attempt.private.stopping.is_none();
        earliest(wake, is_timed.then_some(deadline))
    }
}

/// ForEach, Until, IfCondition and Switch run their bodies in frames.
impl Scheduler<'_> {
    fn advance_container(&mut self, activity: usize, position: usize) -> Option<Timestamp> {
        if self.run.attempts.len() >= MOST_ATTEMPTS {
            let message = format!(
                "The run has had {MOST_ATTEMPTS} activity runs. Move the loop's body into a child pipeline."
            );
            self.stop(position, Cause::Raised(user_error("TooManyActivityRuns", message)));
        }
        let (bodies, private) =
            (&self.history.pipeline.activities[activity].bodies, &self.run.attempts[position].private);
        let body = |index: usize| bodies.get(index).map_or(&[][..], Vec::as_slice);
        let cause = private.stopping.as_ref().map(|stopping| stopping.cause.clone());
        let stage = match private.control {
            Some(Control::ForEach { ref items, width }) => {
                self.for_each((activity, position), body(0), items.len() as u32, width, cause.is_some())
            }
            Some(Control::Branch(index)) => {
                self.pass(Frame { container: position, iteration: 0 }, body(index), cause.is_some())
            }
            _ => self.until(activity, position, body(0), cause.is_some()),
        };
        match stage {
            ContainerStage::Wait(wake) => wake,
            ContainerStage::End(error) => {
                self.end(activity, position, cause.or(error.map(Cause::Raised)).map_or(Ok(()), Err), None)
            }
        }
    }

    fn inner_error(&self, frame: Frame, activity: usize, place: &str) -> ActivityError {
        let (name, error) =
            (&self.history.pipeline.activities[activity].name, self.error_of(Some(frame), activity));
        let message = format!(
            "Activity failed because an inner activity failed{place}; Inner activity name: {name}, Error: {}",
            error.message
        );
        ActivityError { error_code: "ActionFailed".to_owned(), message, ..error }
    }

    fn pass(&mut self, frame: Frame, body: &[usize], stopping: bool) -> ContainerStage {
        match self.advance_list(Some(frame), body, stopping) {
            ListStage::Waiting(wake) => ContainerStage::Wait(wake),
            ListStage::Ended(Verdict::Failed(inner)) => {
                ContainerStage::End(Some(self.inner_error(frame, inner, "")))
            }
            ListStage::Ended(_) => ContainerStage::End(None),
        }
    }

    fn for_each(
        &mut self,
        (activity, container): (usize, usize),
        body: &[usize],
        count: u32,
        width: usize,
        stopping: bool,
    ) -> ContainerStage {
        let mut state = self.loops.remove(&container).unwrap_or_default();
        let last = if stopping { self.history.begun(container) } else { count };
        let (mut known, mut wake) = (std::mem::take(&mut state.open).into_iter(), None);
        loop {
            let iteration = match known.next() {
                Some(iteration) => iteration,
                None if state.open.len() < width && state.next < last => {
                    state.next += 1;
                    state.next - 1
                }
                None => break,
            };
            match self.advance_list(Some(Frame { container, iteration }), body, stopping) {
                ListStage::Waiting(own) => {
                    wake = earliest(wake, own);
                    state.open.push(iteration);
                }
                ListStage::Ended(Verdict::Failed(inner)) => _ = state.failed.insert(iteration, inner),
                ListStage::Ended(_) => {}
            }
        }
        if !state.open.is_empty() {
            self.loops.insert(container, state);
            return ContainerStage::Wait(wake);
        }
        ContainerStage::End(state.failed.first_key_value().map(|(&iteration, &inner)| {
            let private = &self.run.attempts[container].private;
            let is_secure = private.secure || self.history.pipeline.activities[activity].secure_input;
            let items = match &private.control {
                Some(Control::ForEach { items, .. }) if private.secrets.is_empty() && !is_secure => {
                    &items[..]
                }
                _ => &[],
            };
            let (failures, all) =
                (state.failed.len(), failed_items::list(state.failed.keys().copied(), items));
            let place = format!(" for {failures} of {count} items ({all}), first for item {}", iteration + 1);
            self.inner_error(Frame { container, iteration }, inner, &place)
        }))
    }

    fn until(&mut self, activity: usize, container: usize, body: &[usize], stopping: bool) -> ContainerStage {
        loop {
            let frame = Frame { container, iteration: self.run.attempts[container].private.iteration };
            let stage = self.pass(frame, body, stopping);
            if stopping || matches!(stage, ContainerStage::Wait(_)) {
                return stage;
            }
            match self.evaluation(Some(frame), activity).until_is_done() {
                Ok(true) => return stage,
                Ok(false) if frame.iteration as usize + 1 < MOST_ITERATIONS => {}
                Ok(false) => {
                    let message = format!(
                        "Its expression is still false after {MOST_ITERATIONS} iterations. Check it, or put a Wait in the loop."
                    );
                    return ContainerStage::End(Some(user_error("TooManyIterations", message)));
                }
                Err(error) => {
                    // The failure within is the likely cause.
                    let ContainerStage::End(Some(inner)) = stage else {
                        return ContainerStage::End(Some(error));
                    };
                    return ContainerStage::End(Some(ActivityError {
                        message: format!("{} {}", error.message, inner.message),
                        ..error
                    }));
                }
            }
            self.run.attempts[container].private.iteration += 1;
            self.change(container);
        }
    }
}
