//! A step of an attempt as a worker gets it.

use gristmill_definitions::Factory;
use gristmill_proto::v1;
use gristmill_proto::v1::task::Step as Order;
use tokio::sync::mpsc;

use super::active::Event;
use super::leader::LeaderState;
use super::telemetry;
use crate::dispatch::Submission;
use crate::record::{Handover, PageScope, Run, Step, TaskIndex};
use crate::store::Result;

impl Run {
    /// `callbacks` is the address at which this control plane takes them.
    fn task(&self, index: TaskIndex, callbacks: &str) -> Result<v1::Task> {
        let (record, attempt) = (&self.record, &self.attempts[index.attempt]);
        let (task, splits) =
            (&attempt.tasks[index.task], attempt.plan().map_or(&[][..], |plan| &plan.splits));
        let split = |split: u32, with_checkpoint: bool| v1::TransferStep {
            index: split,
            count: splits.len() as u32,
            split: splits.get(split as usize).cloned().unwrap_or_default(),
            instance: self.instance(index.attempt),
            activity_name: attempt.record.name.clone(),
            activity_run_id: attempt.record.id.clone(),
            writer_address: String::new(),
            pass: String::new(),
            awaits_preparation: !attempt.is_prepared(),
            checkpoint: attempt.checkpoint(split).filter(|_| with_checkpoint),
        };
        let receipts =
            || v1::ReceiptsStep { receipts: attempt.receipts(), instance: self.instance(index.attempt) };
        let callback = attempt.private.callback.as_ref();
        let order = match task.step {
            Step::Lookup => Order::Lookup(v1::LookupStep::default()),
            Step::Flow => {
                Order::Flow(v1::FlowStep { instance: self.instance(index.attempt), ..Default::default() })
            }
            Step::Command => Order::Command(v1::CommandStep {
                activity_run_id: attempt.record.id.clone(),
                callback_url: callback
                    .map(|callback| {
                        format!("{callbacks}/callbacks/{}/{}/{}", record.id, index.attempt, callback.token)
                    })
                    .unwrap_or_default(),
                state: task.state.clone(),
                starts_job: attempt.job().is_some_and(|job| job.state.is_none()),
            }),
            Step::Cancel => Order::Cancel(v1::CommandStep {
                activity_run_id: attempt.record.id.clone(),
                state: attempt.job().and_then(|job| job.state.clone()),
                ..v1::CommandStep::default()
            }),
            Step::Plan => Order::Plan(v1::PlanStep {}),
            Step::Prepare => Order::Prepare(v1::PrepareStep { instance: self.instance(index.attempt) }),
            Step::Commit => Order::Commit(receipts()),
            Step::Abort => Order::Abort(receipts()),
            Step::Transfer(number) => {
                Order::Transfer(split(number, attempt.plan().is_some_and(|plan| plan.resumes)))
            }
            Step::Clear(number) => Order::Clear(split(number, true)),
        };
        let work = serde_json::to_string(&attempt.private.work)?;
        Ok(v1::Task {
            key: Some(self.task_key(index)),
            work,
            options: Some(record.options),
            step: Some(order),
            repeatable: attempt.may_repeat(task),
            run_id: record.id.clone(),
            traceparent: telemetry::span_context(record, &attempt.record.id).traceparent(),
        })
    }
}

pub(super) fn submission(
    leader: &LeaderState,
    factory: &Factory,
    run: &Run,
    index: TaskIndex,
    events: mpsc::UnboundedSender<Event>,
) -> Result<Submission> {
    let attempt = &run.attempts[index.attempt];
    Ok(Submission {
        task: run.task(index, &leader.settings.callbacks)?,
        runtime: attempt.private.runtime.clone(),
        affinity: attempt.record.id.clone(),
        page_scope: attempt
            .tasks
            .first()
            .is_some_and(|task| task.step == Step::Plan)
            .then(|| PageScope { run_id: run.record.id.clone(), instance: run.instance(index.attempt) }),
        notebooks: attempt.runs_code().then(|| factory.notebooks.clone()),
        report: Box::new(move |report| drop(events.send(Event::Task(index, Box::new(report))))),
    })
}

/// Tells the dispatcher of the tasks that workers have kept. It must know them before any attaches.
pub(super) fn expect_kept(
    leader: &LeaderState,
    factory: &Factory,
    run: &Run,
    events: &mpsc::UnboundedSender<Event>,
) -> Result<()> {
    for (position, attempt) in run.attempts.iter().enumerate() {
        for (index, task) in attempt.tasks.iter().enumerate() {
            if task.is_pending() && task.handover == Some(Handover::Kept) {
                let index = TaskIndex { attempt: position, task: index };
                leader.dispatcher.expect(submission(leader, factory, run, index, events.clone())?);
                if attempt.private.stopping.is_some() && !task.step.runs_while_stopping() {
                    leader.dispatcher.cancel(&run.task_key(index));
                }
            }
        }
    }
    Ok(())
}
