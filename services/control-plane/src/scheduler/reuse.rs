//! What a rerun takes over from the run before it.

use std::collections::HashMap;

use gristmill_definitions::{Control, Factory, Pipeline, RunFacts};
use gristmill_proto::v1::Status;
use jiff::Timestamp;
use uuid::Uuid;

use super::begin::{self, Evaluation, fingerprint};
use super::dependencies::{self, Next, Verdict};
use super::history::{FrameHistory, RunHistory};
use crate::record::{ActivityRecord, Attempt, Child, Frame, Run};

#[derive(Clone, Copy, PartialEq)]
enum Reuse {
    /// With all that is within it.
    Kept,
    /// A container or an ExecutePipeline goes on from what succeeded within it.
    Reopened,
}

struct ReusePlan<'a> {
    factory: &'a Factory,
    facts: RunFacts,
    history: RunHistory<'a>,
    earlier: &'a Run,
    /// An activity that runs again whatever became of it.
    from: Option<usize>,
    reuses: HashMap<usize, Reuse>,
    /// The iterations of reopened loops that stay as they were.
    whole: std::collections::HashSet<Frame>,
    /// The reopened attempts as today's definitions give them, where that is the same work.
    renewed: HashMap<usize, Attempt>,
}

impl ReusePlan<'_> {
    /// Whether an attempt that did not succeed can go on. It can under changed settings, such as
    /// a `batchCount` or a `timeout`, if these give the same items, branch or call.
    fn reopens(&mut self, frame: Option<Frame>, activity: usize, position: usize) -> bool {
        let (defined, old) =
            (&self.history.pipeline.activities[activity], &self.earlier.attempts[position].private);
        if old.settings.is_none() || defined.inactive.is_some() || !defined.stand_ins.is_empty() {
            return false;
        }
        let frame_history = FrameHistory { history: &self.history, run: self.earlier, frame };
        let now = self.earlier.attempts[position].record.started;
        let new =
            Evaluation { factory: self.factory, facts: &self.facts, frame_history, activity, now }.attempt(0);
        let is_same_work = match (&old.control, &new.private.control) {
            (Some(Control::ForEach { items: old, .. }), Some(Control::ForEach { items: new, .. })) => {
                old == new
            }
            (old, new) => old.is_some() && old == new,
        };
        if is_same_work {
            self.renewed.insert(position, new);
        }
        is_same_work || old.settings == Some(fingerprint(defined))
    }

    fn decide(&mut self, frame: Option<Frame>, members: &[usize]) {
        let (pipeline, earlier) = (self.history.pipeline, self.earlier);
        for &index in members {
            let activity = &pipeline.activities[index];
            let status = |other| Some(earlier.attempts[self.history.last(frame, other)?].record.status);
            let is_troubled = |ancestor| {
                Some(ancestor) == self.from
                    || matches!(status(ancestor), Some(Status::Failed | Status::Cancelled))
            };
            let Some(position) = self.history.last(frame, index) else { continue };
            let attempt = &earlier.attempts[position];
            if attempt.record.kind != activity.kind
                || Some(index) == self.from
                || pipeline.ancestors(index).into_iter().any(is_troubled)
            {
                continue;
            } else if attempt.record.status == Status::Succeeded {
                self.reuses.insert(position, Reuse::Kept);
            } else if let Some(control) = &attempt.private.control
                && self.reopens(frame, index, position)
            {
                self.reuses.insert(position, Reuse::Reopened);
                let body = activity.bodies.get(if let Control::Branch(index) = control { *index } else { 0 });
                for iteration in 0..self.history.begun(position) {
                    let (inner, body) =
                        (Frame { container: position, iteration }, body.map_or(&[][..], Vec::as_slice));
                    let last = |index| Some(&earlier.attempts[self.history.last(Some(inner), index)?].record);
                    let next = dependencies::next(&pipeline.activities, body, last, false, Timestamp::MAX);
                    if next == Next::End(Verdict::Succeeded) || iteration < attempt.private.iteration {
                        self.whole.insert(inner);
                    } else {
                        self.decide(Some(inner), body);
                    }
                }
            }
        }
    }
}

impl Run {
    /// Takes over the activities of `earlier` that succeeded, unless something before them did not,
    /// or they are `from` or follow it. Without `from`, a run that succeeded is taken over whole.
    pub fn reuse(&mut self, factory: &Factory, pipeline: &Pipeline, earlier: Run, from: Option<usize>) {
        let (history, facts) =
            (RunHistory::new(pipeline, &earlier), begin::facts(factory, pipeline, &earlier));
        let (reuses, whole, renewed) = Default::default();
        let mut plan = ReusePlan { factory, facts, history, earlier: &earlier, from, reuses, whole, renewed };
        if earlier.record.status == Status::Succeeded && from.is_none() {
            plan.reuses.extend((0..earlier.attempts.len()).map(|position| (position, Reuse::Kept)));
        } else {
            plan.decide(None, &pipeline.top);
        }
        let (ReusePlan { mut reuses, whole, mut renewed, .. }, mut moved) = (plan, HashMap::new());
        // A container comes before all that is within it.
        for (position, mut attempt) in earlier.attempts.into_iter().enumerate() {
            let last_child = attempt.last_child();
            let Attempt { record, private, result, .. } = &mut attempt;
            // It names the earlier run.
            result.take();
            if record.frame.is_some_and(|frame| {
                whole.contains(&frame) || reuses.get(&frame.container) == Some(&Reuse::Kept)
            }) {
                reuses.insert(position, Reuse::Kept);
            }
            let Some(reuse) = reuses.get(&position) else { continue };
            record.frame = record.frame.map(|frame| Frame { container: moved[&frame.container], ..frame });
            record.reused = *reuse == Reuse::Kept;
            if !record.reused {
                if let Some(new) = renewed.remove(&position) {
                    let (iteration, secure) = (private.iteration, private.secure);
                    (record.input, *private) = (new.record.input, new.private);
                    (private.iteration, private.secure) = (iteration, private.secure || secure);
                }
                let (name, kind, input) = (record.name.clone(), record.kind.clone(), record.input.take());
                let (id, status, started) =
                    (Uuid::new_v4().to_string(), Status::InProgress, self.record.started);
                *record = ActivityRecord {
                    id,
                    name,
                    kind,
                    status,
                    started,
                    input,
                    frame: record.frame,
                    ..Default::default()
                };
                if let Some(child) = &mut private.child {
                    *child = Child { run_id: Uuid::new_v4().to_string(), earlier: last_child };
                }
            }
            moved.insert(position, self.attempts.len());
            self.attempts.push(attempt);
        }
    }
}
