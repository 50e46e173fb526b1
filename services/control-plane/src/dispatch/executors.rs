//! Lends a flow the other transformers of its runtime, for as long as its heartbeats name a scheduler.

use std::collections::HashMap;

use gristmill_proto::v1::attach_response::Message;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::{Role, Scheduler, Task, TaskKey};

use super::pool::Pool;
use super::worker::Worker;

/// Those of one job.
pub(super) struct Executors {
    scheduler: Scheduler,
    /// The task that each worker was sent. One that has given its task up is not asked again.
    enlisted: HashMap<u64, TaskKey>,
}

impl Pool {
    /// The transformers that can work with `driver`, which is among them. Plans travel only within one version.
    pub fn executors_for<'a>(&'a self, driver: &'a Worker, runtime: &'a str) -> impl Iterator<Item = u64> {
        self.serving(runtime, Role::Transformer)
            .filter(|(_, other)| {
                driver.hello.has_executor
                    && other.hello.has_executor
                    && other.hello.version == driver.hello.version
            })
            .map(|(id, _)| *id)
    }

    /// Each heartbeat comes here, so a transformer that attaches later joins a job that is running.
    pub fn enlist(&mut self, driver: u64, key: &TaskKey, wanted: Option<&Scheduler>) {
        let Some(assigned) = self.workers.get_mut(&driver).and_then(|own| own.tasks.get_mut(key)) else {
            return;
        };
        let wanted = wanted.filter(|_| assigned.queue.role == Role::Transformer && !assigned.is_cancelled);
        let ended = assigned.executors.take_if(|own| Some(&own.scheduler) != wanted);
        let running = assigned.executors.take();
        self.dismiss(ended);
        let Some(scheduler) = wanted else { return };
        let mut executors =
            running.unwrap_or(Executors { scheduler: scheduler.clone(), enlisted: HashMap::new() });
        let own = &self.workers[&driver];
        let assigned = &own.tasks[key];
        for id in self.executors_for(own, &assigned.queue.runtime).filter(|id| *id != driver) {
            executors.enlisted.entry(id).or_insert_with(|| {
                // With the flow's own key, a worker that moves could claim the flow.
                let key = TaskKey { id: uuid::Uuid::new_v4().to_string(), attempt: 1 };
                let step = Some(Step::Execute(scheduler.clone()));
                let task = Task { key: Some(key.clone()), step, ..assigned.submission.task.clone() };
                self.workers[&id].send(Message::Task(task));
                key
            });
        }
        if let Some(assigned) = self.workers.get_mut(&driver).and_then(|own| own.tasks.get_mut(key)) {
            assigned.executors = Some(executors);
        }
    }

    pub fn dismiss(&self, executors: Option<Executors>) {
        for (id, key) in executors.into_iter().flat_map(|own| own.enlisted) {
            self.workers.get(&id).into_iter().for_each(|worker| worker.send(Message::Cancel(key.clone())));
        }
    }
}
