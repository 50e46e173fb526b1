//! A step of an attempt as a worker gets it.

use gristmill_proto::v1::task::Step as Order;
use gristmill_proto::v1::{self, TaskKey};
use uuid::Uuid;

use super::flow::Place;
use super::state::{Run, Step};
use crate::store::Result;

impl Run {
    pub(super) fn task_key(&self, (attempt, task): Place) -> TaskKey {
        let attempt = &self.attempts[attempt];
        TaskKey { id: format!("{}/{task}", attempt.record.id), attempt: attempt.tasks[task].attempt }
    }

    /// That of a task which has not ended.
    pub(super) fn pending_key(&self, place: Place) -> Option<TaskKey> {
        self.attempts[place.0]
            .tasks
            .get(place.1)
            .filter(|task| task.is_pending())
            .map(|_| self.task_key(place))
    }

    /// What the attempt at `position` shares with the other attempts and the reruns of its activity.
    pub(crate) fn instance(&self, position: usize) -> String {
        let record = &self.attempts[position].record;
        let iterations: String =
            self.frames(record.frame).map(|frame| format!("/{}", frame.iteration)).collect();
        let instance = format!("{}/{}{iterations}", self.record.group_id, record.name);
        Uuid::new_v5(&Uuid::nil(), instance.as_bytes()).to_string()
    }

    /// `callbacks` is the address at which this control plane takes them.
    pub(super) fn task(&self, place: Place, callbacks: &str) -> Result<v1::Task> {
        let (record, attempt) = (&self.record, &self.attempts[place.0]);
        let (task, splits) = (&attempt.tasks[place.1], attempt.plan().map_or(&[][..], |plan| &plan.splits));
        let split = |index: u32, with_checkpoint: bool| v1::TransferStep {
            index,
            count: splits.len() as u32,
            split: splits.get(index as usize).cloned().unwrap_or_default(),
            instance: self.instance(place.0),
            activity_name: attempt.record.name.clone(),
            activity_run_id: attempt.record.id.clone(),
            writer_address: String::new(),
            pass: String::new(),
            awaits_preparation: !attempt.is_prepared(),
            checkpoint: attempt.checkpoint(index).filter(|_| with_checkpoint),
        };
        let receipts = || v1::ReceiptsStep { receipts: attempt.receipts(), instance: self.instance(place.0) };
        let callback = attempt.private.callback.as_ref();
        let order = match task.step {
            Step::Lookup => Order::Lookup(v1::LookupStep {}),
            Step::Command => Order::Command(v1::CommandStep {
                activity_run_id: attempt.record.id.clone(),
                callback_url: callback
                    .map(|callback| {
                        format!("{callbacks}/callbacks/{}/{}/{}", record.id, place.0, callback.token)
                    })
                    .unwrap_or_default(),
                state: task.state.clone(),
            }),
            Step::Plan => Order::Plan(v1::PlanStep {}),
            Step::Prepare => Order::Prepare(v1::PrepareStep { instance: self.instance(place.0) }),
            Step::Commit => Order::Commit(receipts()),
            Step::Abort => Order::Abort(receipts()),
            Step::Transfer(index) => {
                Order::Transfer(split(index, attempt.plan().is_some_and(|plan| plan.resumes)))
            }
            Step::Clear(index) => Order::Clear(split(index, true)),
        };
        let work = serde_json::to_string(&attempt.private.work)?;
        Ok(v1::Task {
            key: Some(self.task_key(place)),
            work,
            options: Some(record.options),
            step: Some(order),
            repeatable: attempt.may_repeat(task),
            run_id: record.id.clone(),
            traceparent: super::telemetry::place(record, &attempt.record.id).traceparent(),
        })
    }
}
