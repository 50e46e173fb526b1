//! A rerun's place in its group, and the children that it starts again.
//!
//! The runs of a group are attempts at one piece of work. Only the latest can be rerun, and only once
//! it has ended. Whoever does so holds `ActiveRuns::rerunning` from finding it until the rerun is recorded.

use std::sync::Arc;

use gristmill_definitions::{Pipeline, Problem};
use gristmill_proto::v1::Status;
use uuid::Uuid;

use super::launch::CallSite;
use super::leader::LeaderState;
use crate::catalog::Version;
use crate::record::{ActivityRecord, Attempt, Caller, Changes, Run, RunRecord};
use crate::store::Error;

/// Why a rerun cannot be made.
pub(crate) enum RerunError {
    /// Not until this run has ended.
    Awaits(String),
    Refused(String),
    Store(Error),
}

impl From<Error> for RerunError {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl RerunError {
    pub(super) fn forgotten(activity: &str, child: &str) -> Self {
        Self::Refused(format!(
            "The run {child}, which '{activity}' started, has been deleted after --retention-days, so what it did is unknown. Rerun with --from or --from-start."
        ))
    }
}

/// The runs of a group that are marked as its latest, the newest first. That one has either ended or is not about to.
pub(crate) async fn latest(leader: &LeaderState, group: &str) -> Result<Vec<RunRecord>, RerunError> {
    let marked = leader.store.latest(group).await?;
    let Some(RunRecord { id, status, .. }) = marked.first() else { return Ok(marked) };
    match leader.runs.is_cancelled(id) {
        None if status.has_ended() => Ok(marked),
        Some(false) if matches!(status, Status::Queued | Status::InProgress) => Ok(marked),
        None if leader.store.record(id).await?.is_some_and(|run| !run.status.has_ended()) => {
            Err(RerunError::Refused(format!("The run {id} cannot go on: see the server's log.")))
        }
        _ => Err(RerunError::Awaits(id.clone())),
    }
}

/// Makes a rerun, and those of the children that go with it. It records nothing.
pub(crate) struct Rerun<'a> {
    leader: &'a Arc<LeaderState>,
    version: &'a Arc<Version>,
    /// Each with the runs that it supersedes.
    children: Vec<(Run, Vec<RunRecord>)>,
}

impl<'a> Rerun<'a> {
    pub fn new(leader: &'a Arc<LeaderState>, version: &'a Arc<Version>) -> Self {
        Self { leader, version, children: Vec::new() }
    }

    /// Gives `run` what succeeded in the run `earlier`. An ExecutePipeline that does not wait succeeds
    /// whatever becomes of its child, so each child below a kept one is looked at too.
    pub async fn take_over(
        &mut self,
        run: &mut Run,
        pipeline: &Pipeline,
        earlier: Run,
        from: Option<usize>,
    ) -> Result<(), RerunError> {
        run.reuse(&self.version.factory, pipeline, earlier, from);
        let Run { record: parent, attempts, .. } = run;
        for (position, attempt) in attempts.iter_mut().enumerate() {
            if attempt.record.reused && has_child(&attempt.record) {
                let site = CallSite { parent, above: &parent.callers, position, call: &attempt.record };
                if let Some(child) = Box::pin(self.follow(&site)).await? {
                    redirect(attempt, child);
                }
            }
        }
        Ok(())
    }

    /// Gives the run that now does the child's work, if the child had left that undone.
    async fn follow(&mut self, site: &CallSite<'_>) -> Result<Option<String>, RerunError> {
        let (store, call) = (&self.leader.store, site.call);
        let child = store.record(&call.child_run_id).await?;
        // Only a parent that has waited has a return value.
        let is_detached =
            call.output.get("pipelineRunId").is_some() && call.output.get("pipelineReturnValue").is_none();
        let is_owed = call.status == Status::Succeeded
            && child.as_ref().map_or(is_detached, |child| child.status != Status::Succeeded);
        let marked =
            latest(self.leader, child.as_ref().map_or(&call.child_run_id, |run| &run.group_id)).await?;
        let Some(last) = marked.first().cloned() else {
            return if is_owed {
                Err(RerunError::forgotten(&call.name, &call.child_run_id))
            } else {
                Ok(None)
            };
        };
        match last.status {
            Status::Failed | Status::Cancelled if is_owed => return self.restart(site, &last, marked).await,
            status if status.has_ended() => {
                let above: Vec<Caller> = site.callers();
                for (position, call) in store.calls(&last.id).await? {
                    if has_child(&call) {
                        Box::pin(self.follow(&CallSite {
                            parent: &last,
                            above: &above,
                            position,
                            call: &call,
                        }))
                        .await?;
                    }
                }
            }
            _ => {}
        }
        Ok(is_owed.then_some(last.id))
    }

    async fn restart(
        &mut self,
        site: &CallSite<'_>,
        last: &RunRecord,
        marked: Vec<RunRecord>,
    ) -> Result<Option<String>, RerunError> {
        let (leader, version, id) = (self.leader, self.version, Uuid::new_v4().to_string());
        // The definitions no longer ask for its work.
        let Ok(pipeline) = version.factory.pipeline(&last.pipeline) else { return Ok(None) };
        if let Some(problems) = Problem::summary(&version.verdict(pipeline).obstacles()) {
            return Err(RerunError::Refused(format!(
                "The child '{}' cannot run again. {problems}",
                pipeline.name
            )));
        }
        let earlier = leader.store.load(&last.id, true).await?;
        let earlier = earlier.ok_or_else(|| RerunError::forgotten(&site.call.name, &last.id))?;
        let mut run =
            site.child(leader, version, &id, pipeline, &earlier.parameters, &last.secure_parameters);
        run.record.group_id.clone_from(&last.group_id);
        self.take_over(&mut run, pipeline, earlier, None).await?;
        self.children.push((run, marked));
        Ok(Some(id))
    }

    /// The runs to start. The children come first, so that no crash lets `run` succeed without them.
    /// Another rerun finds those that were started.
    pub fn finish(self, run: Run, changes: Changes) -> Vec<(Run, Changes)> {
        let children = self
            .children
            .into_iter()
            .map(|(child, superseded)| (child, Changes { superseded, ..Changes::default() }));
        children.chain([(run, changes)]).collect()
    }
}

/// An attempt that was retried has left its child's work to the next.
fn has_child(call: &ActivityRecord) -> bool {
    !call.child_run_id.is_empty() && call.retry_at.is_none()
}

/// Later activities may ask after the run that the output names.
fn redirect(Attempt { record, private, .. }: &mut Attempt, child: String) {
    let outputs = private.output.iter_mut().chain([&mut record.output]);
    outputs.filter_map(|output| output.get_mut("pipelineRunId")).for_each(|id| *id = child.as_str().into());
    record.child_run_id = child;
}
