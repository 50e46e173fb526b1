//! A rerun's place in its group, and the children that it starts again.
//!
//! The runs of a group are attempts at one piece of work. Only the latest can be rerun, and only once
//! it has ended. Whoever does so holds [`Live::rerunning`](super::Live) from finding it until the rerun is recorded.

use std::sync::Arc;

use gristmill_definitions::{Pipeline, Problem};
use gristmill_proto::v1::Status;
use uuid::Uuid;

use super::children::Site;
use super::state::{ActivityRecord, Attempt, Caller, Run, RunRecord};
use crate::Parts;
use crate::catalog::Version;
use crate::store::{Changes, Error};

/// Why a rerun cannot be made.
pub(crate) enum Hindrance {
    /// Not until this run has ended.
    Awaits(String),
    Refused(String),
    Store(Error),
}

impl From<Error> for Hindrance {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl Hindrance {
    pub(super) fn forgotten(activity: &str, child: &str) -> Self {
        Self::Refused(format!(
            "The run {child}, which '{activity}' started, has been deleted after --retention-days, so what it did is unknown. Rerun with --from or --from-start."
        ))
    }
}

/// The runs of a group that are marked as its latest, the newest first. That one has either ended or is not about to.
pub(crate) async fn latest(parts: &Parts, group: &str) -> Result<Vec<RunRecord>, Hindrance> {
    let marked = parts.store.latest(group).await?;
    let Some(RunRecord { id, status, .. }) = marked.first() else { return Ok(marked) };
    match parts.live.is_cancelled(id) {
        None if status.has_ended() => Ok(marked),
        Some(false) if matches!(status, Status::Queued | Status::InProgress) => Ok(marked),
        None if parts.store.record(id).await?.is_some_and(|run| !run.status.has_ended()) => {
            Err(Hindrance::Refused(format!("The run {id} cannot go on: see the server's log.")))
        }
        _ => Err(Hindrance::Awaits(id.clone())),
    }
}

/// Makes a rerun, and those of the children that go with it. Nothing is recorded before [`Self::start`].
pub(crate) struct Rerun<'a> {
    parts: &'a Arc<Parts>,
    version: &'a Arc<Version>,
    /// Each with the runs that it supersedes.
    children: Vec<(Run, Vec<RunRecord>)>,
}

impl<'a> Rerun<'a> {
    pub fn new(parts: &'a Arc<Parts>, version: &'a Arc<Version>) -> Self {
        Self { parts, version, children: Vec::new() }
    }

    /// Gives `run` what succeeded in the run `earlier`. An ExecutePipeline that does not wait succeeds
    /// whatever becomes of its child, so each child below a kept one is looked at too.
    pub async fn take_over(
        &mut self,
        run: &mut Run,
        pipeline: &Pipeline,
        earlier: Run,
        from: Option<usize>,
    ) -> Result<(), Hindrance> {
        run.reuse(&self.version.factory, pipeline, earlier, from);
        let Run { record: parent, attempts, .. } = run;
        for (position, attempt) in attempts.iter_mut().enumerate() {
            if attempt.record.reused && has_child(&attempt.record) {
                let site = Site { parent, above: &parent.callers, position, call: &attempt.record };
                if let Some(child) = Box::pin(self.follow(&site)).await? {
                    redirect(attempt, child);
                }
            }
        }
        Ok(())
    }

    /// Gives the run that now does the child's work, if the child had left that undone.
    async fn follow(&mut self, site: &Site<'_>) -> Result<Option<String>, Hindrance> {
        let (store, call) = (&self.parts.store, site.call);
        let child = store.record(&call.child_run_id).await?;
        // Only a parent that has waited has a return value.
        let is_detached =
            call.output.get("pipelineRunId").is_some() && call.output.get("pipelineReturnValue").is_none();
        let is_owed = call.status == Status::Succeeded
            && child.as_ref().map_or(is_detached, |child| child.status != Status::Succeeded);
        let marked =
            latest(self.parts, child.as_ref().map_or(&call.child_run_id, |run| &run.group_id)).await?;
        let Some(last) = marked.first().cloned() else {
            return if is_owed {
                Err(Hindrance::forgotten(&call.name, &call.child_run_id))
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
                        Box::pin(self.follow(&Site { parent: &last, above: &above, position, call: &call }))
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
        site: &Site<'_>,
        last: &RunRecord,
        marked: Vec<RunRecord>,
    ) -> Result<Option<String>, Hindrance> {
        let (parts, version, id) = (self.parts, self.version, Uuid::new_v4().to_string());
        // The definitions no longer ask for its work.
        let Ok(pipeline) = version.factory.pipeline(&last.pipeline) else { return Ok(None) };
        if let Some(problems) = Problem::summary(&version.verdict(pipeline).obstacles()) {
            return Err(Hindrance::Refused(format!(
                "The child '{}' cannot run again. {problems}",
                pipeline.name
            )));
        }
        let earlier = parts.store.load(&last.id, true).await?;
        let earlier = earlier.ok_or_else(|| Hindrance::forgotten(&site.call.name, &last.id))?;
        let mut run = site.child(parts, version, &id, pipeline, &earlier.parameters, &last.secure_parameters);
        run.record.group_id.clone_from(&last.group_id);
        self.take_over(&mut run, pipeline, earlier, None).await?;
        self.children.push((run, marked));
        Ok(Some(id))
    }

    /// The children come first, so that no crash lets `run` succeed without them. Another rerun
    /// finds those that were started.
    pub async fn start(self, run: Run, changes: Changes) -> Result<RunRecord, Error> {
        for (child, superseded) in self.children {
            super::start(
                self.parts,
                self.version.clone(),
                child,
                Changes { superseded, ..Changes::default() },
            )
            .await?;
        }
        super::start(self.parts, self.version.clone(), run, changes).await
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
