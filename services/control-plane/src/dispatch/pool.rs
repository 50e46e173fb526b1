//! The attached workers and the queued tasks, and how they are matched.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use gristmill_proto::v1::attach_response::Message;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::{Hello, Role, TaskKey};
use jiff::Timestamp;

use super::task::{AssignedTask, QueueKey, Submission};
use super::worker::Worker;
use crate::record::{Handover, Report};

/// What one worker has in hand at most, and what one sink-writer is sent. It bounds their memory.
pub(super) const TASKS_PER_WORKER: usize = 16;
/// How many workers that have left are still listed.
const REMEMBERED: usize = 300;

/// One whose worker is between two attachments.
pub(super) struct MovingTask {
    pub assigned: AssignedTask,
    since: Instant,
}

#[derive(Default)]
pub(super) struct Pool {
    pub workers: BTreeMap<u64, Worker>,
    attachments: u64,
    pub queues: BTreeMap<QueueKey, VecDeque<(Instant, Submission)>>,
    /// The workers that took tasks when the queues were sorted.
    queued_for: Vec<u64>,
    /// The latest first, each with its last contact.
    pub departed: VecDeque<(Hello, Timestamp)>,
    pub moving: HashMap<TaskKey, MovingTask>,
    pub trusted_until: Option<Instant>,
    pub is_closed: bool,
}

fn wanted(submission: &Submission, role: Role) -> String {
    match (&submission.runtime, role) {
        (Some(runtime), _) => format!("an agent of the integration runtime '{runtime}'"),
        (None, Role::SourceReader) => "a source-reader".to_owned(),
        (None, Role::SinkWriter) => "a sink-writer".to_owned(),
        (None, Role::Transformer) => "a transformer".to_owned(),
        (None, _) => "a lookup service".to_owned(),
    }
}

impl Pool {
    pub fn add(&mut self, worker: Worker) -> u64 {
        self.attachments += 1;
        self.workers.insert(self.attachments, worker);
        self.reclaim(self.attachments);
        self.assign_queued();
        self.attachments
    }

    pub fn remove(&mut self, id: u64) -> Option<Worker> {
        let worker = self.workers.remove(&id)?;
        let is_same = |other: &Hello| {
            (&other.node, &other.runtime, other.role)
                == (&worker.hello.node, &worker.hello.runtime, worker.hello.role)
        };
        self.departed.retain(|(other, _)| !is_same(other));
        self.departed.push_front((worker.hello.clone(), worker.last_contact));
        self.departed.truncate(REMEMBERED);
        Some(worker)
    }

    pub fn submit(&mut self, submission: Submission) {
        if self.is_closed {
            return (submission.report)(Report::HandedOver(Handover::Returned));
        }
        let queue = self.queue_for(&submission);
        match self.choose(&queue) {
            Ok((worker, writer)) => self.assign(submission, Instant::now(), worker, writer),
            Err(role) => {
                (submission.report)(Report::Waiting(wanted(&submission, role)));
                self.queues.entry(queue).or_default().push_back((Instant::now(), submission));
            }
        }
    }

    pub fn serving<'a>(
        &'a self,
        runtime: &'a str,
        role: Role,
    ) -> impl Iterator<Item = (&'a u64, &'a Worker)> {
        self.workers.iter().filter(move |(_, worker)| worker.takes_tasks() && worker.serves(runtime, role))
    }

    /// Each agent has queues of its own, so that a full one holds up no task of another.
    fn queue_for(&self, submission: &Submission) -> QueueKey {
        let queue = QueueKey::of(submission);
        let rank = |process: &&String| {
            let mut hasher = DefaultHasher::new();
            (&submission.affinity, process).hash(&mut hasher);
            hasher.finish()
        };
        let processes = self.serving(&queue.runtime, queue.role).map(|(_, worker)| &worker.hello.process);
        let agent = submission.runtime.as_ref().and_then(|_| processes.min_by_key(rank).cloned());
        QueueKey { agent, ..queue }
    }

    /// Sorts the tasks into their queues again, if a worker has come or gone since that was done.
    fn requeue(&mut self) {
        let available: Vec<u64> =
            self.workers.iter().filter(|(_, worker)| worker.takes_tasks()).map(|(id, _)| *id).collect();
        if available == self.queued_for {
            return;
        }
        self.queued_for = available;
        let mut queued: Vec<_> = std::mem::take(&mut self.queues).into_values().flatten().collect();
        queued.sort_by_key(|(since, _)| *since);
        for (since, submission) in queued {
            let queue = self.queue_for(&submission);
            self.queues.entry(queue).or_default().push_back((since, submission));
        }
    }

    /// The worker for a queue's next task, and the sink-writer that it is to send to; or the role that is lacking.
    fn choose(&self, queue: &QueueKey) -> Result<(u64, Option<u64>), Role> {
        if self.trusted_until.is_some_and(|until| Instant::now() >= until) {
            return Err(queue.role);
        }
        let serving = |role| self.serving(&queue.runtime, role);
        let best = serving(queue.role)
            .filter(|(_, worker)| queue.agent.as_ref().is_none_or(|agent| *agent == worker.hello.process))
            .min_by_key(|(_, worker)| worker.tasks.len());
        let (&id, worker) =
            best.filter(|(_, worker)| worker.tasks.len() < TASKS_PER_WORKER).ok_or(queue.role)?;
        if worker.hello.has_writer || !queue.is_transfer {
            return Ok((id, None));
        }
        let writers = serving(Role::SinkWriter).filter(|(_, writer)| {
            !writer.hello.writer_address.is_empty() && writer.inbound.len() < TASKS_PER_WORKER
        });
        let (&writer, _) = writers.min_by_key(|(_, writer)| writer.inbound.len()).ok_or(Role::SinkWriter)?;
        Ok((id, Some(writer)))
    }

    fn assign(&mut self, mut submission: Submission, since: Instant, worker: u64, writer: Option<u64>) {
        let queue = QueueKey::of(&submission);
        let (key, mut task) =
            (submission.task.key.clone().unwrap_or_default(), std::mem::take(&mut submission.task));
        if let (Some(writer), Some(Step::Transfer(transfer))) =
            (writer.and_then(|id| self.workers.get_mut(&id)), &mut task.step)
        {
            transfer.writer_address.clone_from(&writer.hello.writer_address);
            transfer.pass = uuid::Uuid::new_v4().simple().to_string();
            writer.inbound.insert(key.clone());
            writer.send(Message::Task(task.clone()));
        }
        if let (Some(driver), Some(Step::Flow(flow))) = (self.workers.get(&worker), &mut task.step) {
            flow.executors = self.executors_for(driver, &queue.runtime).count() as u32;
            // Its executors get the same work.
            submission.task = task.clone();
        }
        gristmill_telemetry::metrics::queued(
            submission.runtime.as_deref().unwrap_or_default(),
            since.elapsed(),
        );
        (submission.report)(Report::Assigned(since.elapsed()));
        if let Some(worker) = self.workers.get_mut(&worker) {
            worker.send(Message::Task(task));
            worker.tasks.insert(key, AssignedTask { queue, writer, ..AssignedTask::new(submission) });
        }
    }

    /// For a task that its worker no longer has. Its sink-writer or its executors stop too, and forget its pass.
    pub fn release(&mut self, key: &TaskKey, assigned: AssignedTask) -> Submission {
        if let Some(writer) = assigned.writer.and_then(|id| self.workers.get_mut(&id)) {
            writer.inbound.remove(key);
            writer.send(Message::Cancel(key.clone()));
        }
        self.dismiss(assigned.executors);
        assigned.submission
    }

    /// Lets go of the leaving workers that are idle, and assigns what can be, the oldest first.
    pub fn assign_queued(&mut self) {
        let is_done = |worker: &Worker| {
            (worker.is_leaving || self.is_closed) && worker.tasks.is_empty() && worker.inbound.is_empty()
        };
        let done: Vec<u64> =
            self.workers.iter().filter(|(_, worker)| is_done(worker)).map(|(id, _)| *id).collect();
        done.into_iter().for_each(|id| drop(self.remove(id)));
        self.requeue();
        loop {
            self.queues.retain(|_, submissions| !submissions.is_empty());
            let ready = self.queues.iter().filter_map(|(queue, submissions)| {
                let (since, _) = submissions.front()?;
                Some((*since, queue, self.choose(queue).ok()?))
            });
            let Some((_, queue, (worker, writer))) = ready.min() else { return };
            if let Some((since, submission)) =
                self.queues.get_mut(&queue.clone()).and_then(VecDeque::pop_front)
            {
                self.assign(submission, since, worker, writer);
            }
        }
    }

    pub fn withdraw(&mut self, key: &TaskKey) -> Option<Submission> {
        self.queues.values_mut().find_map(|submissions| {
            let position =
                submissions.iter().position(|(_, submission)| submission.task.key.as_ref() == Some(key))?;
            submissions.remove(position).map(|(_, submission)| submission)
        })
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        std::mem::take(&mut self.queues)
            .into_values()
            .flatten()
            .for_each(|(_, submission)| self.submit(submission));
        std::mem::take(&mut self.moving)
            .into_iter()
            .for_each(|(key, moving)| self.expect(key, moving.assigned));
        self.assign_queued();
    }
}

/// The tasks of workers that are between two attachments.
impl Pool {
    pub fn expect(&mut self, key: TaskKey, assigned: AssignedTask) {
        if self.is_closed {
            (assigned.submission.report)(Report::HandedOver(Handover::Kept));
        } else {
            self.moving.insert(key, MovingTask { assigned, since: Instant::now() });
        }
    }

    /// Gives a new worker the tasks that it has kept, if they are still expected of one like it.
    pub fn reclaim(&mut self, id: u64) {
        let Some(mut worker) = self.workers.remove(&id) else { return };
        for key in std::mem::take(&mut worker.hello.kept) {
            let is_own = |moving: &MovingTask| {
                worker.serves(&moving.assigned.queue.runtime, moving.assigned.queue.role)
            };
            if self.moving.get(&key).is_some_and(is_own)
                && let Some(MovingTask { assigned, .. }) = self.moving.remove(&key)
            {
                (assigned.submission.report)(Report::Assigned(Duration::ZERO));
                let is_cancelled = assigned.is_cancelled;
                worker.tasks.insert(key.clone(), assigned);
                if !is_cancelled {
                    continue;
                }
            } else if let Some(assigned) = self.assigned(&key)
                && assigned.queue.is_transfer
                && worker.serves(&assigned.queue.runtime, Role::SinkWriter)
            {
                assigned.writer = Some(id);
                worker.inbound.insert(key.clone());
                if !assigned.is_cancelled {
                    continue;
                }
            }
            worker.send(Message::Cancel(key));
        }
        self.workers.insert(id, worker);
    }

    pub fn assigned(&mut self, key: &TaskKey) -> Option<&mut AssignedTask> {
        let in_hand = self.workers.values_mut().find_map(|worker| worker.tasks.get_mut(key));
        in_hand.or_else(|| Some(&mut self.moving.get_mut(key)?.assigned))
    }

    pub fn give_up_after(&mut self, patience: Duration) {
        let late: Vec<_> = self.moving.extract_if(|_, moving| moving.since.elapsed() >= patience).collect();
        for (key, moving) in late {
            self.release(&key, moving.assigned).lose();
            self.assign_queued();
        }
    }
}
