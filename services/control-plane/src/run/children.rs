//! Starts the run of an ExecutePipeline.

use std::sync::Arc;

use gristmill_definitions::{Control, Pipeline, Problem};
use gristmill_proto::v1::{InvokedBy, Status};
use serde_json::{Map, Value};

use super::flow::{ChildNews, Flow};
use super::launch::Launch;
use super::rerun::{self, Hindrance, Rerun};
use super::state::{ActivityRecord, Caller, Run, RunRecord};
use crate::Parts;
use crate::catalog::Version;
use crate::store::{Changes, Error, Mode, Result};

/// How often a pipeline may be among its own callers, and how many runs such a family may have at once.
const DEEPEST: usize = 32;
const LARGEST_FAMILY: usize = 1000;

/// An attempt of an ExecutePipeline in its run.
pub(super) struct Site<'a> {
    pub parent: &'a RunRecord,
    /// The runs above the parent.
    pub above: &'a [Caller],
    pub position: usize,
    pub call: &'a ActivityRecord,
}

impl Site<'_> {
    pub fn callers(&self) -> Vec<Caller> {
        let own = Caller { run_id: self.parent.id.clone(), pipeline: self.parent.pipeline.clone() };
        [self.above, &[own]].concat()
    }

    pub fn child(
        &self,
        parts: &Parts,
        version: &Version,
        id: &str,
        pipeline: &Pipeline,
        arguments: &Map<String, Value>,
        secure: &[String],
    ) -> Run {
        let invoked_by = InvokedBy {
            name: self.call.name.clone(),
            id: self.call.id.clone(),
            invoked_by_type: "PipelineActivity".to_owned(),
            pipeline_name: self.parent.pipeline.clone(),
            pipeline_run_id: self.parent.id.clone(),
        };
        let launch = Launch {
            id: id.to_owned(),
            factory: &self.parent.factory,
            pipeline: &pipeline.name,
            invoked_by,
            options: self.parent.options,
            secure,
        };
        let mut run = launch.run(parts, version, pipeline, pipeline.bind_for_parent(arguments));
        (run.record.callers, run.record.call) = (self.callers(), self.position);
        run
    }
}

/// Why a pipeline may not be called below these runs.
fn refusal(parts: &Parts, pipeline: &Pipeline, callers: &[Caller], waits: bool) -> Option<String> {
    let (name, depth) =
        (&pipeline.name, callers.iter().filter(|caller| caller.pipeline == pipeline.name).count());
    if depth == 0 {
        None
    } else if waits && pipeline.concurrency.is_some_and(|limit| depth >= limit as usize) {
        Some(format!(
            "'{name}' calls itself, and its 'concurrency' would keep this run waiting for ever. Raise it."
        ))
    } else {
        parts.live.runs_away(&callers.first()?.run_id, depth >= DEEPEST, LARGEST_FAMILY).then(|| {
            format!("'{name}' keeps calling itself: recursion may go {DEEPEST} deep, with {LARGEST_FAMILY} runs at once. Check the condition that should end it.")
        })
    }
}

/// It may be repeated: a child that is on record is not started again.
pub(super) async fn start(
    parts: &Arc<Parts>,
    version: &Arc<Version>,
    parent: &Run,
    position: usize,
) -> Result<ChildNews> {
    let (attempt, store) = (&parent.attempts[position], &parts.store);
    let (Some(Control::Call { pipeline, arguments, secure, waits }), Some(child)) =
        (&attempt.private.control, &attempt.private.child)
    else {
        return Err(Error::Record);
    };
    let pipeline = match version.factory.pipeline(pipeline) {
        Ok(pipeline) => pipeline,
        Err(message) => return Ok(ChildNews::Refused(message)),
    };
    if let Some(record) = store.record(&child.run_id).await? {
        let ended = if record.status.has_ended() { store.load(&record.id, true).await? } else { None };
        return Ok(
            ended.map_or(ChildNews::Started, |run| Flow::new(&version.factory, pipeline, run).ending())
        );
    }
    let site =
        Site { parent: &parent.record, above: &parent.record.callers, position, call: &attempt.record };
    // Validation has not seen a child whose name is computed.
    let obstacles = Problem::summary(&version.verdict(pipeline).obstacles());
    let is_late =
        attempt.private.stopping.as_ref().map(|_| "It was stopped before its child had started.".to_owned());
    if let Some(message) = obstacles.or(is_late).or_else(|| refusal(parts, pipeline, &site.callers(), *waits))
    {
        return Ok(ChildNews::Refused(message));
    }
    let run = site.child(parts, version, &child.run_id, pipeline, arguments, secure);
    let started = match &child.earlier {
        // `gristmill run` stores nothing that a later run could take over.
        Some(earlier) if store.mode() == Mode::Server => {
            start_again(parts, version, pipeline, run, earlier, &attempt.record).await
        }
        _ => super::start(parts, version.clone(), run, Changes::default()).await.map_err(Hindrance::Store),
    };
    match started {
        Ok(record) => {
            if !waits && store.mode() == Mode::OneProcess {
                crate::lock(&parts.live.detached).push(record.id);
            }
            Ok(ChildNews::Started)
        }
        Err(Hindrance::Awaits(id)) => Ok(ChildNews::Awaits(id)),
        Err(Hindrance::Refused(message)) => Ok(ChildNews::Refused(message)),
        Err(Hindrance::Store(error)) => Err(error),
    }
}

/// Goes on from the latest run of the group of `earlier`, which a person may have rerun meanwhile.
async fn start_again(
    parts: &Arc<Parts>,
    version: &Arc<Version>,
    pipeline: &Pipeline,
    mut run: Run,
    earlier: &str,
    call: &ActivityRecord,
) -> Result<RunRecord, Hindrance> {
    let (store, _alone) = (&parts.store, parts.live.rerunning.lock().await);
    let group = store.record(earlier).await?.map_or_else(|| earlier.to_owned(), |run| run.group_id);
    let (superseded, mut rerun) = (rerun::latest(parts, &group).await?, Rerun::new(parts, version));
    match superseded.first() {
        Some(last) if !last.status.has_ended() => return Err(Hindrance::Awaits(last.id.clone())),
        // A retry runs all of a child that has failed.
        Some(last) if call.retry_attempt > 0 && last.status != Status::Succeeded => {}
        None => return Err(Hindrance::forgotten(&call.name, earlier)),
        Some(last) => {
            let taken = store
                .load(&last.id, true)
                .await?
                .ok_or_else(|| Hindrance::forgotten(&call.name, &last.id))?;
            rerun.take_over(&mut run, pipeline, taken, None).await?;
        }
    }
    run.record.group_id = group;
    Ok(rerun.start(run, Changes { superseded, ..Changes::default() }).await?)
}
