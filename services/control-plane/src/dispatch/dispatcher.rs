//! The calls that drivers and the workers' streams make, each under one lock.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use gristmill_definitions::{Notebook, same_name};
use gristmill_proto::CANCELLED;
use gristmill_proto::v1::attach_response::Message;
use gristmill_proto::v1::{Grant, Hello, Lease, Move, Permit, Role, Runtime, Scheduler, TaskKey, TaskResult};
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::TaskTracker;

use super::nodes;
use super::pool::Pool;
use super::task::{AssignedTask, QueueKey, Submission};
use super::worker::Worker;
use crate::lock::lock;
use crate::record::{PageScope, Report};

#[derive(Default)]
pub(crate) struct Dispatcher {
    pool: Mutex<Pool>,
    /// Each worker holds a token of it. Once it is closed, no more may attach.
    attached: TaskTracker,
}

impl Dispatcher {
    pub fn submit(&self, submission: Submission) {
        lock(&self.pool).submit(submission);
    }

    /// A queued task ends at once, and a running one when its worker says so. Both ends of a transfer are told.
    pub fn cancel(&self, key: &TaskKey) {
        let mut pool = lock(&self.pool);
        if let Some(assigned) = pool.assigned(key) {
            assigned.is_cancelled = true;
            let has_it = |worker: &&Worker| worker.tasks.contains_key(key) || worker.inbound.contains(key);
            pool.workers.values().filter(has_it).for_each(|worker| worker.send(Message::Cancel(key.clone())));
        } else if let Some(submission) = pool.withdraw(key) {
            submission.end(CANCELLED, "The task was stopped.");
        }
    }

    /// `via` names the replica that passes its stream on, if one does.
    pub fn attach(&self, hello: Hello, via: String, outbox: UnboundedSender<Message>) -> Option<u64> {
        let mut pool = lock(&self.pool);
        (!self.attached.is_closed()).then(|| pool.add(Worker::new(hello, via, outbox, self.attached.token())))
    }

    /// Ends a worker's lease on all its tasks, unless it is moving with them.
    pub fn detach(&self, worker: u64) {
        let mut pool = lock(&self.pool);
        let Some(Worker { tasks, is_moving, _attached, .. }) = pool.remove(worker) else { return };
        for (key, assigned) in tasks {
            if is_moving {
                pool.expect(key, assigned);
            } else {
                pool.release(&key, assigned).lose();
            }
        }
        pool.assign_queued();
    }

    /// The worker gets no more tasks, and is let go once it has none.
    pub fn drain(&self, worker: u64) {
        let mut pool = lock(&self.pool);
        pool.workers.get_mut(&worker).into_iter().for_each(|worker| worker.is_leaving = true);
        pool.assign_queued();
    }

    /// Tells the workers whose `via` passes `choose` to attach elsewhere, with their tasks.
    pub fn move_workers(&self, choose: impl Fn(&str) -> bool) {
        let mut pool = lock(&self.pool);
        for worker in pool.workers.values_mut().filter(|worker| choose(&worker.via)) {
            if !std::mem::replace(&mut worker.is_moving, true) {
                worker.send(Message::Move(Move {}));
            }
        }
        pool.assign_queued();
    }

    /// For a task that a worker has kept from the leader before.
    pub fn expect(&self, submission: Submission) {
        lock(&self.pool)
            .expect(submission.task.key.clone().unwrap_or_default(), AssignedTask::new(submission));
    }

    /// Gives up the tasks that have been expected for this long.
    pub fn give_up_after(&self, patience: Duration) {
        lock(&self.pool).give_up_after(patience);
    }

    /// A leader that may have been replaced by then must start nothing after `until`.
    pub fn trust(&self, until: Instant) {
        let mut pool = lock(&self.pool);
        pool.trusted_until = Some(until);
        pool.assign_queued();
    }

    /// Hands over the tasks that no worker has, now and from now on, and lets go of each worker that is idle.
    pub fn close(&self) {
        self.attached.close();
        lock(&self.pool).close();
    }

    /// Resolves once it is closed and every worker has gone.
    pub async fn all_detached(&self) {
        self.attached.wait().await;
    }

    /// Answers a sign of life.
    pub fn renew(&self, worker: u64, lease: Duration) {
        if let Some(worker) = lock(&self.pool).workers.get_mut(&worker) {
            worker.last_contact = Timestamp::now();
            worker.send(Message::Lease(Lease { milliseconds: lease.as_millis() as u64 }));
        }
    }

    /// Passes on a heartbeat's part or a result, unless the worker does not hold that attempt.
    pub fn receive(&self, worker: u64, TaskResult { key, progress, outcome }: TaskResult) {
        let mut pool = lock(&self.pool);
        let Some((tasks, key)) = pool.workers.get_mut(&worker).map(|worker| &mut worker.tasks).zip(key)
        else {
            return;
        };
        let progress = progress.unwrap_or_default();
        if let Some(outcome) = outcome {
            if let Some(assigned) = tasks.remove(&key) {
                (pool.release(&key, assigned).report)(Report::Ended(progress, outcome));
                pool.assign_queued();
            }
        } else if let Some(assigned) = tasks.get(&key) {
            (assigned.submission.report)(Report::Progress(progress));
        }
    }

    /// Passes on what a task waits for, unless the worker does not hold that attempt.
    pub fn ask(&self, worker: u64, key: &TaskKey, permit: Permit) {
        if let Some(assigned) = lock(&self.pool).workers.get(&worker).and_then(|worker| worker.tasks.get(key))
        {
            (assigned.submission.report)(Report::Asks(permit));
        }
    }

    /// `scheduler` is the one that a task's heartbeat names.
    pub fn enlist(&self, worker: u64, key: &TaskKey, scheduler: Option<&Scheduler>) {
        lock(&self.pool).enlist(worker, key, scheduler);
    }

    pub fn grant(&self, key: TaskKey, permit: Permit) {
        if let Some(worker) = lock(&self.pool).workers.values().find(|worker| worker.tasks.contains_key(&key))
        {
            worker.send(Message::Grant(Grant { key: Some(key), permit: permit.into() }));
        }
    }

    /// That of a task which a worker of `runtime`, or without one of any, has in hand.
    pub fn page_scope(&self, key: &TaskKey, runtime: Option<&str>) -> Option<PageScope> {
        self.of_assigned(key, runtime, |submission| submission.page_scope.clone())
    }

    /// On the same terms.
    pub fn notebooks(&self, key: &TaskKey, runtime: Option<&str>) -> Option<Arc<[Notebook]>> {
        self.of_assigned(key, runtime, |submission| submission.notebooks.clone())
    }

    fn of_assigned<T>(
        &self,
        key: &TaskKey,
        runtime: Option<&str>,
        read: fn(&Submission) -> Option<T>,
    ) -> Option<T> {
        let mut pool = lock(&self.pool);
        let assigned = pool
            .assigned(key)
            .filter(|assigned| runtime.is_none_or(|own| same_name(own, &assigned.queue.runtime)));
        read(&assigned?.submission)
    }

    /// How many are queued or running. A transfer counts for both its ends.
    pub fn tasks_for(&self, runtime: &str, role: Role) -> usize {
        let (pool, is_own) = (lock(&self.pool), |queue: &QueueKey| {
            same_name(&queue.runtime, runtime)
                && (queue.role == role || queue.is_transfer && role == Role::SinkWriter)
        });
        let queued = pool.queues.iter().filter(|(queue, _)| is_own(queue)).map(|(_, tasks)| tasks.len());
        let running = pool.workers.values().flat_map(|worker| worker.tasks.values());
        queued.sum::<usize>() + running.filter(|task| is_own(&task.queue)).count()
    }

    /// `keyed` has a runtime's name once for each of its keys.
    pub fn runtimes(&self, keyed: impl Iterator<Item = String>) -> Vec<Runtime> {
        nodes::runtimes(&lock(&self.pool), keyed)
    }
}
