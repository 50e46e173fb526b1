//! Makes the run of an ExecutePipeline.

use std::sync::Arc;

use gristmill_definitions::{Control, Pipeline, Problem};
use gristmill_proto::v1::Status;
use tokio::sync::MutexGuard;

use super::launch::CallSite;
use super::leader::LeaderState;
use super::rerun::{self, Rerun, RerunError};
use crate::catalog::Version;
use crate::record::{ActivityRecord, Caller, Changes, Run};
use crate::scheduler::{ChildState, Scheduler};
use crate::store::{Error, Mode, Result};

/// How often a pipeline may be among its own callers, and how many runs such a family may have at once.
const DEEPEST: usize = 32;
const LARGEST_FAMILY: usize = 1000;

pub(super) enum Child<'a> {
    /// There is nothing to start.
    Known(ChildState),
    /// The last of the runs is the child. The lock is held until they are recorded.
    New { runs: Vec<(Run, Changes)>, waits: bool, _rerunning: Option<MutexGuard<'a, ()>> },
}

/// Why a pipeline may not be called below these runs.
fn refusal(leader: &LeaderState, pipeline: &Pipeline, callers: &[Caller], waits: bool) -> Option<String> {
    let (name, depth) =
        (&pipeline.name, callers.iter().filter(|caller| caller.pipeline == pipeline.name).count());
    if depth == 0 {
        None
    } else if waits && pipeline.concurrency.is_some_and(|limit| depth >= limit as usize) {
        Some(format!(
            "'{name}' calls itself, and its 'concurrency' would keep this run waiting for ever. Raise it."
        ))
    } else {
        leader.runs.runs_away(&callers.first()?.run_id, depth >= DEEPEST, LARGEST_FAMILY).then(|| {
            format!("'{name}' keeps calling itself: recursion may go {DEEPEST} deep, with {LARGEST_FAMILY} runs at once. Check the condition that should end it.")
        })
    }
}

/// The child of the attempt at `position`.
pub(super) async fn prepare<'a>(
    leader: &'a Arc<LeaderState>,
    version: &Arc<Version>,
    parent: &Run,
    position: usize,
) -> Result<Child<'a>> {
    let (attempt, store) = (&parent.attempts[position], &leader.store);
    let (Some(Control::Call { pipeline, arguments, secure, waits }), Some(child)) =
        (&attempt.private.control, &attempt.private.child)
    else {
        return Err(Error::Record);
    };
    let pipeline = match version.factory.pipeline(pipeline) {
        Ok(pipeline) => pipeline,
        Err(message) => return Ok(Child::Known(ChildState::Refused(message))),
    };
    if let Some(record) = store.record(&child.run_id).await? {
        let ended = if record.status.has_ended() { store.load(&record.id, true).await? } else { None };
        return Ok(Child::Known(
            ended.map_or(ChildState::Started, |run| Scheduler::new(&version.factory, pipeline, run).result()),
        ));
    }
    let site =
        CallSite { parent: &parent.record, above: &parent.record.callers, position, call: &attempt.record };
    // Validation has not seen a child whose name is computed.
    let obstacles = Problem::summary(&version.verdict(pipeline).obstacles());
    let is_late =
        attempt.private.stopping.as_ref().map(|_| "It was stopped before its child had started.".to_owned());
    if let Some(message) =
        obstacles.or(is_late).or_else(|| refusal(leader, pipeline, &site.callers(), *waits))
    {
        return Ok(Child::Known(ChildState::Refused(message)));
    }
    let run = site.child(leader, version, &child.run_id, pipeline, arguments, secure);
    // `gristmill run` stores nothing that a later run could take over.
    let Some(earlier) = child.earlier.as_ref().filter(|_| store.mode() == Mode::Server) else {
        return Ok(Child::New { runs: vec![(run, Changes::default())], waits: *waits, _rerunning: None });
    };
    let _rerunning = Some(leader.runs.rerunning.lock().await);
    match as_rerun(leader, version, pipeline, run, earlier, &attempt.record).await {
        Ok(runs) => Ok(Child::New { runs, waits: *waits, _rerunning }),
        Err(RerunError::Awaits(id)) => Ok(Child::Known(ChildState::Awaits(id))),
        Err(RerunError::Refused(message)) => Ok(Child::Known(ChildState::Refused(message))),
        Err(RerunError::Store(error)) => Err(error),
    }
}

/// Goes on from the latest run of the group of `earlier`, which a person may have rerun meanwhile.
async fn as_rerun(
    leader: &Arc<LeaderState>,
    version: &Arc<Version>,
    pipeline: &Pipeline,
    mut run: Run,
    earlier: &str,
    call: &ActivityRecord,
) -> Result<Vec<(Run, Changes)>, RerunError> {
    let store = &leader.store;
    let group = store.record(earlier).await?.map_or_else(|| earlier.to_owned(), |run| run.group_id);
    let (superseded, mut rerun) = (rerun::latest(leader, &group).await?, Rerun::new(leader, version));
    match superseded.first() {
        Some(last) if !last.status.has_ended() => return Err(RerunError::Awaits(last.id.clone())),
        // A retry runs all of a child that has failed.
        Some(last) if call.retry_attempt > 0 && last.status != Status::Succeeded => {}
        None => return Err(RerunError::forgotten(&call.name, earlier)),
        Some(last) => {
            let taken = store
                .load(&last.id, true)
                .await?
                .ok_or_else(|| RerunError::forgotten(&call.name, &last.id))?;
            rerun.take_over(&mut run, pipeline, taken, None).await?;
        }
    }
    run.record.group_id = group;
    Ok(rerun.finish(run, Changes { superseded, ..Changes::default() }))
}
