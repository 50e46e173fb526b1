//! Takes a run as far as it goes without waiting. It touches nothing: what is to be saved, and
//! then done, gathers in its [`Effects`]. Made again from a stored run, it carries on.

mod containers;
mod controls;
#[cfg(test)]
mod tests;
mod work;

use std::collections::{BTreeSet, HashMap};

pub(super) use controls::ChildNews;
use gristmill_definitions::{Factory, Pipeline, RunFacts};
use gristmill_proto::v1::{ActivityError, Status, TaskKey};
use jiff::Timestamp;
use serde_json::Value;
pub(super) use work::Place;

use super::begin::{self, Moment};
use super::conclude;
use super::ledger::{Ledger, Sight};
use super::schedule::{self, Next, Verdict};
use super::state::{Cause, Frame, Run, user_error};
use crate::store::Changes;

/// A loop that never waits is saved, and can be cancelled, after this many steps.
const STEPS_PER_TURN: usize = 1000;

#[derive(Default)]
pub(super) struct Effects {
    pub changes: Changes,
    /// The attempts whose view has changed.
    pub touched: BTreeSet<usize>,
    pub dispatch: Vec<Place>,
    pub cancel: Vec<TaskKey>,
    /// The attempts whose child is to be started, unless it has been.
    pub start_children: Vec<usize>,
    pub cancel_children: Vec<String>,
    /// Whether it waits for more than the clock and its children.
    pub is_busy: bool,
}

/// How far a list of activities has come.
enum Stage {
    /// Perhaps only until a time.
    Waiting(Option<Timestamp>),
    Ended(Verdict),
}

pub(super) struct Flow<'a> {
    factory: &'a Factory,
    facts: RunFacts,
    ledger: Ledger<'a>,
    pub run: Run,
    pub effects: Effects,
    /// Both by the positions of open attempts.
    loops: HashMap<usize, containers::Iterations>,
    children: HashMap<usize, ChildNews>,
    steps_left: usize,
    now: Timestamp,
}

fn earliest(left: Option<Timestamp>, right: Option<Timestamp>) -> Option<Timestamp> {
    left.into_iter().chain(right).min()
}

impl<'a> Flow<'a> {
    pub fn new(factory: &'a Factory, pipeline: &'a Pipeline, mut run: Run) -> Self {
        for attempt in &mut run.attempts {
            attempt.rules = attempt.private.work.as_ref().and_then(|work| factory.registry.rules_of(work));
        }
        let mut flow = Self {
            factory,
            facts: begin::facts(factory, pipeline, &run),
            ledger: Ledger::new(pipeline, &run),
            now: run.record.started,
            run,
            effects: Effects::default(),
            loops: HashMap::new(),
            children: HashMap::new(),
            steps_left: 0,
        };
        flow.recover_tasks();
        flow
    }

    pub fn set_status(&mut self, status: Status, message: String) {
        let record = &mut self.run.record;
        self.effects.changes.run |= (record.status, &record.message) != (status, &message);
        (record.status, record.message) = (status, message);
    }

    /// Gives the time at which there is more to do, even if nothing happens until then.
    pub fn advance(&mut self, now: Timestamp) -> Option<Timestamp> {
        (self.now, self.steps_left, self.effects.is_busy) = (now, STEPS_PER_TURN, false);
        let pipeline = self.ledger.pipeline;
        match self.advance_list(None, &pipeline.top, self.run.record.status == Status::Canceling) {
            Stage::Waiting(wake) => return wake,
            Stage::Ended(Verdict::Succeeded) => self.set_status(Status::Succeeded, String::new()),
            Stage::Ended(Verdict::Cancelled) => {
                self.set_status(Status::Cancelled, "The run was cancelled.".to_owned())
            }
            Stage::Ended(Verdict::Failed(activity)) => {
                let (name, error) = (&pipeline.activities[activity].name, self.error_of(None, activity));
                self.set_status(
                    Status::Failed,
                    format!("Operation on target {name} failed: {}", error.message),
                );
                self.run.record.error_code = error.error_code;
            }
        }
        let (record, variables) =
            (&mut self.run.record, pipeline.variables.iter().zip(&self.ledger.variables));
        record.variables = variables.map(|(variable, held)| (&variable.name, held.shown())).collect();
        (record.returned, record.ended) = (self.ledger.returned.shown(), Some(now));
        None
    }

    /// That of an activity that has made its list fail.
    fn error_of(&self, frame: Option<Frame>, activity: usize) -> ActivityError {
        let error =
            self.ledger.last(frame, activity).and_then(|last| self.run.attempts[last].record.error.clone());
        error.unwrap_or(user_error("ActionFailed", "It is inactive, and marked as failed."))
    }

    fn advance_list(&mut self, frame: Option<Frame>, members: &[usize], cancelled: bool) -> Stage {
        loop {
            let mut wake = None;
            for &activity in members {
                if let Some(position) = self.ledger.last(frame, activity) {
                    wake = earliest(wake, self.advance_attempt(activity, position, cancelled));
                }
            }
            let last = |activity| Some(&self.run.attempts[self.ledger.last(frame, activity)?].record);
            match schedule::next(&self.ledger.pipeline.activities, members, last, cancelled, self.now) {
                Next::Start(_) if self.steps_left == 0 => return Stage::Waiting(Some(self.now)),
                Next::Start(due) => {
                    due.into_iter().for_each(|(activity, retry)| self.begin(frame, activity, retry))
                }
                Next::Wait(retry) => return Stage::Waiting(earliest(wake, retry)),
                Next::End(verdict) => return Stage::Ended(verdict),
            }
        }
    }

    fn moment(&self, frame: Option<Frame>, activity: usize) -> Moment<'_> {
        let sight = Sight { ledger: &self.ledger, run: &self.run, frame };
        Moment { factory: self.factory, facts: &self.facts, sight, activity, now: self.now }
    }

    fn begin(&mut self, frame: Option<Frame>, activity: usize, retry_attempt: u32) {
        let (mut attempt, position) =
            (self.moment(frame, activity).attempt(retry_attempt), self.run.attempts.len());
        if let Some(earlier) = self.ledger.last(frame, activity)
            && let Some(resume) = self.run.attempts[earlier].private.resume.take()
        {
            attempt.resume(resume);
            self.change(earlier);
            self.effects.changes.tasks.insert((position, 0));
        }
        if let (Some(earlier), Some(child)) = (self.ledger.last(frame, activity), &mut attempt.private.child)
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
        self.ledger.note(position, &self.run.attempts[position]);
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

    fn change(&mut self, position: usize) {
        self.effects.changes.attempts.insert(position);
        self.effects.touched.insert(position);
    }

    /// It gives no time to wake at, for its callers to pass on.
    fn end(
        &mut self,
        activity: usize,
        position: usize,
        result: Result<(), Cause>,
        output: Option<Value>,
    ) -> Option<Timestamp> {
        let secure = self.ledger.pipeline.activities[activity].secure_output;
        conclude::attempt(&mut self.run.attempts[position], result, output, secure, self.now);
        self.change(position);
        self.loops.remove(&position);
        self.children.remove(&position);
        None
    }
}
