//! Which worker has which task. Nothing here is stored: after a crash, every unfinished task is
//! submitted again under a new attempt number. A control plane that stops in good order tells its
//! workers to move with their tasks, and its successor expects them.

mod board;
mod moves;
mod nodes;
#[cfg(test)]
mod tests;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use board::{Board, Held, Worker};
use gristmill_definitions::same_name;
use gristmill_proto::v1::attach_response::Message;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{
    Failure, Grant, Hello, Lease, Move, Permit, Progress, Runtime, Task, TaskKey, TaskResult,
};
use gristmill_proto::{CANCELLED, WORKER_LOST};
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::TaskTracker;

use crate::lock;
use crate::store::Shelf;

#[derive(Debug, PartialEq)]
pub(crate) enum Report {
    /// No worker is free or attached. The text completes "Waiting for ...".
    Waiting(String),
    /// After waiting this long.
    Assigned(Duration),
    Progress(Progress),
    /// It waits for a [`grant`](Dispatcher::grant), and asks again with each heartbeat.
    Asks(Permit),
    Ended(Progress, Outcome),
    /// This control plane is stopping.
    Parted(Parting),
}

/// Where a task was when its control plane stopped in good order.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Parting {
    /// No worker had had it.
    Returned,
    /// Its worker goes on with it.
    Kept,
}

pub(crate) struct Ticket {
    pub task: Task,
    /// A self-hosted integration runtime.
    pub runtime: Option<String>,
    /// Tasks that share this go to the same one of a self-hosted runtime's agents.
    pub affinity: String,
    /// A Copy's.
    pub shelf: Option<Shelf>,
    pub report: Box<dyn Fn(Report) + Send>,
}

impl Ticket {
    fn lose(self) {
        self.end(WORKER_LOST, "The worker went away.");
    }

    fn end(self, code: &str, message: &str) {
        (self.report)(Report::Ended(Progress::default(), Outcome::Failure(Failure::system(code, message))));
    }
}

#[derive(Default)]
pub(crate) struct Dispatcher {
    board: Mutex<Board>,
    /// Each worker holds a token of it. Once it is closed, no more may attach.
    attached: TaskTracker,
}

impl Dispatcher {
    pub fn submit(&self, ticket: Ticket) {
        lock(&self.board).submit(ticket);
    }

    /// A queued task ends at once, and a running one when its worker says so.
    pub fn cancel(&self, key: &TaskKey) {
        let mut board = lock(&self.board);
        if let Some(worker) = board.workers.values().find(|worker| worker.tasks.contains_key(key)) {
            worker.send(Message::Cancel(key.clone()));
        } else if let Some(adrift) = board.adrift.get_mut(key) {
            adrift.is_cancelled = true;
        } else if let Some(ticket) = board.withdraw(key) {
            ticket.end(CANCELLED, "The task was stopped.");
        }
    }

    /// `via` names the replica that passes its stream on, if one does.
    pub fn attach(&self, hello: Hello, via: String, outbox: UnboundedSender<Message>) -> Option<u64> {
        let mut board = lock(&self.board);
        (!self.attached.is_closed())
            .then(|| board.add(Worker::new(hello, via, outbox, self.attached.token())))
    }

    /// Ends a worker's lease on all its tasks, unless it is moving with them.
    pub fn detach(&self, worker: u64) {
        let mut board = lock(&self.board);
        let Some(Worker { tasks, is_moving, _attached, .. }) = board.remove(worker) else { return };
        for (key, held) in tasks {
            if is_moving {
                board.expect(key, held);
            } else {
                board.release(&key, held).lose();
            }
        }
        board.settle();
    }

    /// The worker gets no more tasks, and is let go once it has none.
    pub fn dismiss(&self, worker: u64) {
        let mut board = lock(&self.board);
        board.workers.get_mut(&worker).into_iter().for_each(|worker| worker.is_leaving = true);
        board.settle();
    }

    /// Tells the workers whose `via` passes `choose` to attach elsewhere, with their tasks.
    pub fn send_away(&self, choose: impl Fn(&str) -> bool) {
        for worker in lock(&self.board).workers.values_mut().filter(|worker| choose(&worker.via)) {
            if !std::mem::replace(&mut worker.is_moving, true) {
                worker.send(Message::Move(Move {}));
            }
        }
    }

    /// For a task that a worker has kept from the term before.
    pub fn expect(&self, ticket: Ticket) {
        lock(&self.board).expect(ticket.task.key.clone().unwrap_or_default(), Held::new(ticket));
    }

    /// Gives up the tasks that have been expected for this long.
    pub fn give_up_after(&self, patience: Duration) {
        lock(&self.board).give_up_after(patience);
    }

    /// A leader that may have been replaced by then must start nothing after `until`.
    pub fn trust(&self, until: Instant) {
        let mut board = lock(&self.board);
        board.trusted_until = Some(until);
        board.settle();
    }

    /// Parts with the tasks that no worker has, now and from now on, and lets go of each worker that is idle.
    pub fn close(&self) {
        self.attached.close();
        lock(&self.board).close();
    }

    /// Resolves once it is closed and every worker has gone.
    pub async fn deserted(&self) {
        self.attached.wait().await;
    }

    /// Answers a sign of life.
    pub fn renew(&self, worker: u64, lease: Duration) {
        if let Some(worker) = lock(&self.board).workers.get_mut(&worker) {
            worker.last_contact = Timestamp::now();
            worker.send(Message::Lease(Lease { milliseconds: lease.as_millis() as u64 }));
        }
    }

    /// Passes on a heartbeat's part or a result, unless the worker does not hold that attempt.
    pub fn receive(&self, worker: u64, TaskResult { key, progress, outcome }: TaskResult) {
        let mut board = lock(&self.board);
        let Some((tasks, key)) = board.workers.get_mut(&worker).map(|worker| &mut worker.tasks).zip(key)
        else {
            return;
        };
        let progress = progress.unwrap_or_default();
        if let Some(outcome) = outcome {
            if let Some(held) = tasks.remove(&key) {
                (board.release(&key, held).report)(Report::Ended(progress, outcome));
                board.settle();
            }
        } else if let Some(held) = tasks.get(&key) {
            (held.ticket.report)(Report::Progress(progress));
        }
    }

    /// Passes on what a task waits for, unless the worker does not hold that attempt.
    pub fn ask(&self, worker: u64, key: &TaskKey, permit: Permit) {
        if let Some(held) = lock(&self.board).workers.get(&worker).and_then(|worker| worker.tasks.get(key)) {
            (held.ticket.report)(Report::Asks(permit));
        }
    }

    pub fn grant(&self, key: TaskKey, permit: Permit) {
        if let Some(worker) =
            lock(&self.board).workers.values().find(|worker| worker.tasks.contains_key(&key))
        {
            worker.send(Message::Grant(Grant { key: Some(key), permit: permit.into() }));
        }
    }

    /// That of a task which a worker of `runtime`, or without one of any, has in hand.
    pub fn shelf(&self, key: &TaskKey, runtime: Option<&str>) -> Option<Shelf> {
        let mut board = lock(&self.board);
        let held =
            board.held(key).filter(|held| runtime.is_none_or(|own| same_name(own, &held.line.runtime)));
        held?.ticket.shelf.clone()
    }

    /// `keyed` has a runtime's name once for each of its keys.
    pub fn runtimes(&self, keyed: impl Iterator<Item = String>) -> Vec<Runtime> {
        nodes::runtimes(&lock(&self.board), keyed)
    }
}
