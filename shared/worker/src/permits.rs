//! What a task asks of the control plane while it runs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use gristmill_connector_api::Supervisor;
use gristmill_proto::ENDLESS_LEASE;
use gristmill_proto::v1::{Permit, Scheduler};
use tokio::sync::{Notify, watch};

/// One task's.
#[derive(Debug)]
pub(crate) struct Permits {
    /// Whether each that it has asked for is granted.
    asked: watch::Sender<BTreeMap<Permit, bool>>,
    scheduler: watch::Sender<Option<Scheduler>>,
    /// Makes the worker send its heartbeat now.
    heartbeat: Arc<Notify>,
    lease: watch::Receiver<Duration>,
    is_repeatable: bool,
}

impl Permits {
    pub fn new(is_repeatable: bool, heartbeat: Arc<Notify>, lease: watch::Receiver<Duration>) -> Self {
        Self {
            asked: watch::Sender::default(),
            scheduler: watch::Sender::default(),
            heartbeat,
            lease,
            is_repeatable,
        }
    }

    pub async fn obtain(&self, permit: Permit) {
        self.asked.send_modify(|asked| {
            asked.entry(permit).or_insert_with(|| {
                self.heartbeat.notify_one();
                false
            });
        });
        self.asked.subscribe().wait_for(|asked| asked.get(&permit) == Some(&true)).await.ok();
    }

    pub fn wanted(&self) -> Vec<i32> {
        self.asked
            .borrow()
            .iter()
            .filter(|(_, granted)| !**granted)
            .map(|(permit, _)| *permit as i32)
            .collect()
    }

    pub fn want_executors(&self, scheduler: Option<Scheduler>) {
        self.scheduler.send_replace(scheduler);
        self.heartbeat.notify_one();
    }

    pub fn scheduler(&self) -> Option<Scheduler> {
        self.scheduler.borrow().clone()
    }

    pub fn grant(&self, permit: Permit) {
        self.asked.send_modify(|asked| _ = asked.insert(permit, true));
    }
}

#[async_trait]
impl Supervisor for Permits {
    fn lease(&self) -> Option<Duration> {
        Some(*self.lease.borrow()).filter(|lease| *lease < ENDLESS_LEASE)
    }

    async fn permit_change(&self) {
        if self.is_repeatable {
            self.obtain(Permit::ChangeSource).await;
        }
    }
}
