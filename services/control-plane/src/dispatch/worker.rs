//! One attached worker.

use std::collections::{HashMap, HashSet};

use gristmill_definitions::same_name;
use gristmill_proto::v1::attach_response::Message;
use gristmill_proto::v1::{Hello, Role, TaskKey};
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::task::AssignedTask;

pub(super) struct Worker {
    pub hello: Hello,
    pub via: String,
    /// Dropping it closes the worker's stream.
    outbox: UnboundedSender<Message>,
    pub tasks: HashMap<TaskKey, AssignedTask>,
    /// The transfers that readers send to this sink-writer.
    pub inbound: HashSet<TaskKey>,
    pub is_leaving: bool,
    pub is_moving: bool,
    pub last_contact: Timestamp,
    pub _attached: TaskTrackerToken,
}

impl Worker {
    pub fn new(
        hello: Hello,
        via: String,
        outbox: UnboundedSender<Message>,
        _attached: TaskTrackerToken,
    ) -> Self {
        let ((tasks, inbound, is_moving), is_leaving) = (Default::default(), hello.leaving);
        Self {
            hello,
            via,
            outbox,
            tasks,
            inbound,
            is_leaving,
            is_moving,
            last_contact: Timestamp::now(),
            _attached,
        }
    }

    /// If the worker has just gone, its detachment follows and reports its tasks as lost.
    pub fn send(&self, message: Message) {
        self.outbox.send(message).ok();
    }

    pub fn takes_tasks(&self) -> bool {
        !self.is_leaving && !self.is_moving
    }

    pub fn serves(&self, runtime: &str, role: Role) -> bool {
        self.hello.role() == role && (self.hello.every_runtime || same_name(&self.hello.runtime, runtime))
    }
}
