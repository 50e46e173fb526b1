//! What a rerun takes over from the run before it.

use std::collections::HashMap;

use gristmill_definitions::{Control, Factory, Pipeline, RunFacts};
use gristmill_proto::v1::Status;
use jiff::Timestamp;
use uuid::Uuid;

use super::begin::{self, Moment, fingerprint};
use super::ledger::{Ledger, Sight};
use super::schedule::{self, Next, Verdict};
use super::state::{ActivityRecord, Attempt, Child, Frame, Run};

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// With all that is within it.
    Kept,
    /// A container or an ExecutePipeline goes on from what succeeded within it.
    Reopened,
}

struct Sorting<'a> {
    factory: &'a Factory,
    facts: RunFacts,
    ledger: Ledger<'a>,
    earlier: &'a Run,
    /// An activity that runs again whatever became of it.
    from: Option<usize>,
    fates: HashMap<usize, Fate>,
    /// The iterations of reopened loops that stay as they were.
    whole: std::collections::HashSet<Frame>,
    /// The reopened attempts as today's definitions give them, where that is the same work.
    renewed: HashMap<usize, Attempt>,
}

impl Sorting<'_> {
    /// Whether an attempt that did not succeed can go on. It can under changed settings, such as
    /// a `batchCount` or a `timeout`, if these give the same items, branch or call.
    fn reopens(&mut self, frame: Option<Frame>, activity: usize, position: usize) -> bool {
        let (defined, old) =
            (&self.ledger.pipeline.activities[activity], &self.earlier.attempts[position].private);
        if old.settings.is_none() || defined.inactive.is_some() || !defined.stand_ins.is_empty() {
            return false;
        }
        let sight = Sight { ledger: &self.ledger, run: self.earlier, frame };
        let now = self.earlier.attempts[position].record.started;
        let new = Moment { factory: self.factory, facts: &self.facts, sight, activity, now }.attempt(0);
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

    fn sort(&mut self, frame: Option<Frame>, members: &[usize]) {
        let (pipeline, earlier) = (self.ledger.pipeline, self.earlier);
        for &index in members {
            let activity = &pipeline.activities[index];
            let status = |other| Some(earlier.attempts[self.ledger.last(frame, other)?].record.status);
            let is_troubled = |ancestor| {
                Some(ancestor) == self.from
                    || matches!(status(ancestor), Some(Status::Failed | Status::Cancelled))
            };
            let Some(position) = self.ledger.last(frame, index) else { continue };
            let attempt = &earlier.attempts[position];
            if attempt.record.kind != activity.kind
                || Some(index) == self.from
                || pipeline.ancestors(index).into_iter().any(is_troubled)
            {
                continue;
            } else if attempt.record.status == Status::Succeeded {
                self.fates.insert(position, Fate::Kept);
            } else if let Some(control) = &attempt.private.control
                && self.reopens(frame, index, position)
            {
                self.fates.insert(position, Fate::Reopened);
                let body = activity.bodies.get(if let Control::Branch(index) = control { *index } else { 0 });
                for iteration in 0..self.ledger.begun(position) {
                    let (inner, body) =
                        (Frame { container: position, iteration }, body.map_or(&[][..], Vec::as_slice));
                    let last = |index| Some(&earlier.attempts[self.ledger.last(Some(inner), index)?].record);
                    let next = schedule::next(&pipeline.activities, body, last, false, Timestamp::MAX);
                    if next == Next::End(Verdict::Succeeded) || iteration < attempt.private.iteration {
                        self.whole.insert(inner);
                    } else {
                        self.sort(Some(inner), body);
                    }
                }
            }
        }
    }
}

impl Attempt {
    /// The last run of an ExecutePipeline's child, which is an older one if this attempt has started none.
    pub(super) fn last_child(&self) -> Option<String> {
        let child = self.private.child.as_ref()?;
        if self.record.child_run_id.is_empty() { child.earlier.clone() } else { Some(child.run_id.clone()) }
    }
}

impl Run {
    /// Takes over the activities of `earlier` that succeeded, unless something before them did not,
    /// or they are `from` or follow it. Without `from`, a run that succeeded is taken over whole.
    pub(super) fn reuse(
        &mut self,
        factory: &Factory,
        pipeline: &Pipeline,
        earlier: Run,
        from: Option<usize>,
    ) {
        let (ledger, facts) = (Ledger::new(pipeline, &earlier), begin::facts(factory, pipeline, &earlier));
        let (fates, whole, renewed) = Default::default();
        let mut sorting = Sorting { factory, facts, ledger, earlier: &earlier, from, fates, whole, renewed };
        if earlier.record.status == Status::Succeeded && from.is_none() {
            sorting.fates.extend((0..earlier.attempts.len()).map(|position| (position, Fate::Kept)));
        } else {
            sorting.sort(None, &pipeline.top);
        }
        let (Sorting { mut fates, whole, mut renewed, .. }, mut moved) = (sorting, HashMap::new());
        // A container comes before all that is within it.
        for (position, mut attempt) in earlier.attempts.into_iter().enumerate() {
            let last_child = attempt.last_child();
            let Attempt { record, private, result, .. } = &mut attempt;
            // It names the earlier run.
            result.take();
            if record.frame.is_some_and(|frame| {
                whole.contains(&frame) || fates.get(&frame.container) == Some(&Fate::Kept)
            }) {
                fates.insert(position, Fate::Kept);
            }
            let Some(fate) = fates.get(&position) else { continue };
            record.frame = record.frame.map(|frame| Frame { container: moved[&frame.container], ..frame });
            record.reused = *fate == Fate::Kept;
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
