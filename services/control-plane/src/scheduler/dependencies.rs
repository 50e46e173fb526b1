//! Which activities of one list are due, and how the list ends: a pure function of the activities
//! and their records. A pipeline and a container's body follow the same rules.

use gristmill_definitions::{Activity, Outcome};
use gristmill_proto::v1::Status;
use jiff::Timestamp;

use crate::record::ActivityRecord;

/// Its indexes are the pipeline's.
#[derive(Debug, PartialEq)]
pub(super) enum Next {
    /// Each activity with the number of its attempt.
    Start(Vec<(usize, u32)>),
    /// For a running activity, or until a retry is due.
    Wait(Option<Timestamp>),
    End(Verdict),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Succeeded,
    /// Because of this activity.
    Failed(usize),
    Cancelled,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Blocked,
    Due(u32),
    Running,
    RetryAt(Timestamp),
    Done(Outcome),
}

/// `members` are the consecutive indexes of the list among `all`. `last` gives the record of one's last attempt.
pub(super) fn next<'a>(
    all: &[Activity],
    members: &[usize],
    last: impl Fn(usize) -> Option<&'a ActivityRecord>,
    cancelled: bool,
    now: Timestamp,
) -> Next {
    let first = members.first().copied().unwrap_or(0);
    let list = List { activities: &all[first..first + members.len()], first };
    let states = list.states(last, now);
    let due = states.iter().zip(first..).filter_map(|(state, index)| match state {
        State::Due(attempt) => Some((index, *attempt)),
        _ => None,
    });
    let retries = states.iter().filter_map(|state| match state {
        State::RetryAt(time) => Some(*time),
        _ => None,
    });
    let (due, retry, running): (Vec<_>, _, _) =
        (due.collect(), retries.min(), states.contains(&State::Running));
    if cancelled {
        if running { Next::Wait(None) } else { Next::End(Verdict::Cancelled) }
    } else if !due.is_empty() {
        Next::Start(due)
    } else if running || retry.is_some() {
        Next::Wait(retry)
    } else {
        Next::End(list.failed_leaf(&states).map_or(Verdict::Succeeded, |leaf| Verdict::Failed(first + leaf)))
    }
}

struct List<'a> {
    activities: &'a [Activity],
    first: usize,
}

impl List<'_> {
    fn states<'a>(&self, last: impl Fn(usize) -> Option<&'a ActivityRecord>, now: Timestamp) -> Vec<State> {
        let recorded = self.activities.iter().zip(self.first..).map(|(activity, index)| match last(index) {
            None => State::Blocked,
            Some(record) => match (record.status, record.retry_at) {
                (Status::Succeeded, _) => State::Done(Outcome::Succeeded),
                (Status::Inactive, _) => State::Done(activity.inactive.unwrap_or(Outcome::Succeeded)),
                (Status::Failed, Some(time)) if time <= now => State::Due(record.retry_attempt + 1),
                (Status::Failed, Some(time)) => State::RetryAt(time),
                (Status::Failed | Status::Cancelled, _) => State::Done(Outcome::Failed),
                _ => State::Running,
            },
        });
        let mut states: Vec<State> = recorded.collect();
        // A skip can decide an activity that is listed earlier, so this repeats until nothing changes.
        loop {
            let before = states.clone();
            for (own, activity) in
                self.activities.iter().enumerate().filter(|&(own, _)| before[own] == State::Blocked)
            {
                let met = activity.depends_on.iter().map(|dependency| {
                    match states[dependency.activity - self.first] {
                        State::Done(outcome) => Some(dependency.is_met_by(outcome)),
                        _ => None,
                    }
                });
                if let Some(met) = met.collect::<Option<Vec<bool>>>() {
                    states[own] =
                        if met.contains(&false) { State::Done(Outcome::Skipped) } else { State::Due(0) };
                }
            }
            if states == before {
                return states;
            }
        }
    }

    /// The leaf rule: the activities that nothing depends on decide, and a skipped one passes the
    /// question to its parents.
    fn failed_leaf(&self, states: &[State]) -> Option<usize> {
        let parents = |own: usize| {
            self.activities[own].depends_on.iter().map(|dependency| dependency.activity - self.first)
        };
        let mut decides = vec![true; states.len()];
        (0..states.len()).flat_map(parents).for_each(|parent| decides[parent] = false);
        let mut pending: Vec<usize> = (0..states.len()).filter(|&own| decides[own]).collect();
        while let Some(own) = pending.pop() {
            if states[own] == State::Done(Outcome::Skipped) {
                pending.extend(parents(own).filter(|&parent| !std::mem::replace(&mut decides[parent], true)));
            }
        }
        (0..states.len()).find(|&own| decides[own] && states[own] == State::Done(Outcome::Failed))
    }
}
