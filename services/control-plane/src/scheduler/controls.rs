//! The activities that need no worker, other than containers.

use gristmill_definitions::Control;
use gristmill_definitions::description::Steps;
use gristmill_proto::v1::{Progress, Status};
use jiff::Timestamp;
use serde_json::json;

use super::state::{ChildResult, ChildState, Scheduler};
use super::steps::GRACE;
use crate::record::{Cause, Stopping, user_error};

/// Of a child's warnings, its parent shows this many.
const MOST_WARNINGS: usize = 50;

impl Scheduler<'_> {
    pub fn result(&self) -> ChildState {
        let (record, mut progress) = (&self.run.record, Progress::default());
        for attempt in self.run.attempts.iter().filter(|attempt| !attempt.record.reused) {
            // What a Lookup or a Script has read was not copied.
            let rules = self.factory.registry.activity(&attempt.record.kind).and_then(|own| own.work());
            let own = &attempt.record.progress;
            match rules.is_none_or(|rules| matches!(rules.steps, Steps::Copy)) {
                true => progress.add(own),
                false => progress.add(&Progress { warnings: own.warnings.clone(), ..Progress::default() }),
            }
            progress.warnings.truncate(MOST_WARNINGS);
        }
        let code = Some(record.error_code.as_str()).filter(|code| !code.is_empty()).unwrap_or("ActionFailed");
        let error = (record.status != Status::Succeeded).then(|| user_error(code, &record.message));
        ChildState::Ended(Box::new(ChildResult { error, returned: self.history.returned.clone(), progress }))
    }

    pub fn update_child(&mut self, position: usize, child_state: ChildState) {
        // A child may end before its start has been noted, or after its parent has stopped waiting.
        let is_open = !self.run.attempts[position].record.status.has_ended();
        if is_open && !matches!(self.children.get(&position), Some(ChildState::Ended(_))) {
            let attempt = &mut self.run.attempts[position];
            if let (Some(child), ChildState::Started | ChildState::Ended(_)) =
                (&attempt.private.child, &child_state)
            {
                attempt.record.child_run_id.clone_from(&child.run_id);
                self.effects.touched.insert(position);
            }
            self.children.insert(position, child_state);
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

    pub(super) fn advance_call(&mut self, activity: usize, position: usize) -> Option<Timestamp> {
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
            None | Some(ChildState::Due) => {
                self.effects.start_children.push(position);
                // After a restart, the child may not have heard.
                self.effects.cancel_children.extend(stopping.as_ref().map(|_| child.run_id.clone()));
                self.children.insert(position, ChildState::Asked);
                return None;
            }
            Some(ChildState::Asked) => return None,
            Some(ChildState::Awaits(_)) => Err(stopping.clone()?.cause),
            Some(ChildState::Refused(message)) => Err(cause(user_error("ChildNotStarted", message))),
            Some(_) if !waits => Ok(()),
            Some(ChildState::Started) => {
                // The child has a grace of its own.
                let Stopping { cause, since } = stopping.clone()?;
                match since.saturating_add(2 * GRACE) {
                    Ok(grace_end) if self.now < grace_end => return Some(grace_end),
                    _ => Err(cause),
                }
            }
            Some(ChildState::Ended(result)) => {
                output["pipelineReturnValue"] = result.returned.value.clone();
                (attempt.private.secure, attempt.record.progress) =
                    (result.returned.secure, result.progress.clone());
                result.error.clone().map(cause).map_or(Ok(()), Err)
            }
        };
        self.end(activity, position, result, Some(output))
    }
}
