//! The activities that need no worker, other than containers.

use gristmill_definitions::Control;
use gristmill_proto::v1::{ActivityError, Progress, Status};
use jiff::Timestamp;
use serde_json::json;

use super::Flow;
use crate::run::ledger::Held;
use crate::run::state::{Cause, Stopping, user_error};
use crate::run::steps::GRACE;

/// Of a child's warnings, its parent shows this many.
const MOST_WARNINGS: usize = 50;

/// What an ExecutePipeline has heard of its child.
pub(in crate::run) enum ChildNews {
    Due,
    Asked,
    /// It cannot start until this run, which is at the same work, has ended.
    Awaits(String),
    Started,
    Refused(String),
    Ended(Box<Ending>),
}

/// What a run that has ended tells its parent.
pub(in crate::run) struct Ending {
    error: Option<ActivityError>,
    returned: Held,
    progress: Progress,
}

impl Flow<'_> {
    pub fn ending(&self) -> ChildNews {
        let (record, mut progress) = (&self.run.record, Progress::default());
        for attempt in self.run.attempts.iter().filter(|attempt| !attempt.record.reused) {
            progress.add(&attempt.record.progress);
            progress.warnings.truncate(MOST_WARNINGS);
        }
        let code = Some(record.error_code.as_str()).filter(|code| !code.is_empty()).unwrap_or("ActionFailed");
        let error = (record.status != Status::Succeeded).then(|| user_error(code, &record.message));
        ChildNews::Ended(Box::new(Ending { error, returned: self.ledger.returned.clone(), progress }))
    }

    pub fn hear(&mut self, position: usize, news: ChildNews) {
        // A child may end before its start has been noted, or after its parent has stopped waiting.
        let is_open = !self.run.attempts[position].record.status.has_ended();
        if is_open && !matches!(self.children.get(&position), Some(ChildNews::Ended(_))) {
            let attempt = &mut self.run.attempts[position];
            if let (Some(child), ChildNews::Started | ChildNews::Ended(_)) = (&attempt.private.child, &news) {
                attempt.record.child_run_id.clone_from(&child.run_id);
                self.effects.touched.insert(position);
            }
            self.children.insert(position, news);
        }
    }

    pub(super) fn end_if_instant(&mut self, activity: usize, position: usize) {
        let (result, output) = match &self.run.attempts[position].private.control {
            Some(Control::Give(output)) => (Ok(()), output.clone()),
            Some(Control::Set { variable, value }) => (Ok(()), json!({"name": variable, "value": value})),
            Some(Control::Return(values)) => (Ok(()), values.clone().into()),
            Some(Control::Append { .. }) => (Ok(()), json!({})),
            Some(Control::Fail { code, message, output }) => {
                (Err(Cause::Raised(user_error(code, message))), output.clone())
            }
            _ => return,
        };
        self.end(activity, position, result, Some(output));
    }

    pub(super) fn advance_control(
        &mut self,
        activity: usize,
        position: usize,
        cancelled: bool,
    ) -> Option<Timestamp> {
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
        super::earliest(wake, is_timed.then_some(deadline))
    }

    /// The first cause stands.
    pub(super) fn stop(&mut self, position: usize, cause: Cause) {
        let private = &mut self.run.attempts[position].private;
        if private.stopping.is_none() {
            private.stopping = Some(Stopping { cause, since: self.now });
            self.effects.cancel_children.extend(private.child.as_ref().map(|child| child.run_id.clone()));
            self.change(position);
        }
    }

    fn advance_call(&mut self, activity: usize, position: usize) -> Option<Timestamp> {
        let attempt = &mut self.run.attempts[position];
        let (Some(Control::Call { pipeline, waits, .. }), Some(child)) =
            (&attempt.private.control, &attempt.private.child)
        else {
            return None;
        };
        let (mut output, stopping) = (
            json!({"pipelineName": pipeline, "pipelineRunId": child.run_id}),
            attempt.private.stopping.clone(),
        );
        let cause = |error| stopping.as_ref().map_or(Cause::Raised(error), |stopping| stopping.cause.clone());
        let result = match self.children.get(&position) {
            None | Some(ChildNews::Due) => {
                self.effects.start_children.push(position);
                // After a restart, the child may not have heard.
                self.effects.cancel_children.extend(stopping.as_ref().map(|_| child.run_id.clone()));
                self.children.insert(position, ChildNews::Asked);
                return None;
            }
            Some(ChildNews::Asked) => return None,
            Some(ChildNews::Awaits(_)) => Err(stopping.clone()?.cause),
            Some(ChildNews::Refused(message)) => Err(cause(user_error("ChildNotStarted", message))),
            Some(_) if !waits => Ok(()),
            Some(ChildNews::Started) => {
                // The child has a grace of its own.
                let Stopping { cause, since } = stopping.clone()?;
                match since.saturating_add(2 * GRACE) {
                    Ok(patience) if self.now < patience => return Some(patience),
                    _ => Err(cause),
                }
            }
            Some(ChildNews::Ended(ending)) => {
                output["pipelineReturnValue"] = ending.returned.value.clone();
                if attempt.record.kind.eq_ignore_ascii_case("InvokePipeline") {
                    output["properties"] = json!({"returnValue": ending.returned.value});
                }
                (attempt.private.secure, attempt.record.progress) =
                    (ending.returned.secure, ending.progress.clone());
                ending.error.clone().map(cause).map_or(Ok(()), Err)
            }
        };
        self.end(activity, position, result, Some(output))
    }
}
