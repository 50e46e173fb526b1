//! Which occurrence of its trigger a run belongs to.

use gristmill_definitions::{Firing, Grid, Problem, Trigger, Tumbling, same_name};
use gristmill_proto::v1::Status;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};
use uuid::Uuid;

use crate::catalog::Version;
use crate::record::{Run, RunRecord};

/// A run's `invokedBy.id` is the time for which its trigger was due, in this form.
pub(super) const FIRING_ID: &str = "%Y%m%dT%H%M%SZ";

/// To the second.
fn due_time(run: &RunRecord) -> Option<Timestamp> {
    jiff::tz::Offset::UTC
        .to_timestamp(jiff::civil::DateTime::strptime(FIRING_ID, &run.invoked_by.id).ok()?)
        .ok()
}

pub(super) fn window_of(run: &RunRecord, grid: &Grid) -> Option<u64> {
    let end = due_time(run)?;
    let number = grid.covering(end.checked_sub(SignedDuration::from_secs(1)).ok()?..end).start;
    (grid.edge(number + 1).strftime(FIRING_ID).to_string() == run.invoked_by.id).then_some(number)
}

pub(super) fn window_firing(grid: &Grid, number: u64, started: Timestamp) -> Firing {
    let window = (grid.edge(number), grid.edge(number + 1));
    Firing { scheduled: window.1, started, window: Some(window) }
}

pub(super) fn scheduled_id(factory: &str, trigger: &Trigger, due: Timestamp, call: usize) -> String {
    let key = json!(["trigger", factory, trigger.name.to_lowercase(), due, call]);
    Uuid::new_v5(&Uuid::nil(), key.to_string().as_bytes()).to_string()
}

/// What its trigger now passes to a run that could not start. That run may lack its arguments, and
/// the pipeline's defaults would stand for another time.
pub(crate) fn arguments_of_refused(
    version: &Version,
    run: &Run,
) -> Option<Result<Map<String, Value>, Vec<Problem>>> {
    let record =
        Some(&run.record).filter(|record| record.status == Status::Failed && run.attempts.is_empty())?;
    let trigger = version.factory.trigger(&record.invoked_by.name).ok();
    let trigger = trigger.filter(|trigger| same_name(&trigger.kind, &record.invoked_by.invoked_by_type))?;
    let firing = match trigger.tumbling() {
        Some(Tumbling { grid, .. }) => window_firing(grid, window_of(record, grid)?, record.started),
        None => Firing { scheduled: due_time(record)?, started: record.started, window: None },
    };
    let calls =
        || trigger.calls.iter().enumerate().filter(|(_, call)| same_name(&call.pipeline, &record.pipeline));
    let own = calls().find(|(index, _)| {
        scheduled_id(&record.factory, trigger, firing.scheduled, *index) == record.group_id
    });
    Some(trigger.arguments(&version.factory, own.or_else(|| calls().next())?.1, firing))
}
