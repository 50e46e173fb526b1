//! Runs a plan on several transformers, with Ballista.
//!
//! The transformer that has the flow is its `driver`. For each job it starts a `scheduler` and an `executor`, and
//! the control plane sends it the runtime's other transformers as further executors. Functions are closures, which
//! cannot travel, so those executors `replay` the binding of the flow, and the `codec` names a function by its place.
//! A plan's `ends` read the stores or the driver's spools, and deliver the result through the driver's `service`.
//! Only the driver writes sinks.

mod codec;
mod driver;
mod ends;
mod executor;
mod folder;
mod functions;
mod peers;
mod replay;
mod scheduler;
mod service;
mod shuffle;
mod task;
mod threads;
pub(crate) mod wire;

use std::time::Duration;

use gristmill_connector_api::Result;
use gristmill_proto::v1::Scheduler;
use gristmill_worker::Assignment;
use tonic::service::Routes;

pub(crate) use self::driver::{Driver, Job};
pub(crate) use self::ends::{JobTable, Leaves};
use self::executor::Executor;
pub(crate) use self::functions::Functions;
pub use self::peers::Peers;
use crate::budget::Budget;

/// How often an executor joins one job. It starts afresh each time, without its shuffle files.
const JOINS: usize = 5;
const PAUSE: Duration = Duration::from_secs(1);

/// This transformer's part in it.
#[derive(Clone)]
pub(crate) struct Cluster {
    peers: Peers,
    budget: Budget,
    /// A plan that reads fewer bytes stays in one process.
    least: usize,
}

impl Cluster {
    pub fn new(peers: Peers, budget: Budget, least: usize) -> Self {
        folder::remove_abandoned(&std::env::temp_dir());
        Self { peers, budget, least }
    }

    /// Runs tasks of another transformer's job. If one fails for a cause that may lie with this machine, it leaves
    /// the job, whose tasks then go to the others.
    pub async fn assist(&self, assignment: &Assignment, scheduler: &Scheduler) -> Result<()> {
        let mut joins = 1;
        loop {
            match self.join(assignment, scheduler).await {
                Err(error) if error.retryable && joins < JOINS => joins += 1,
                ended => {
                    let shown = |error: &_| assignment.access.redact(&format!("{error}"));
                    return ended.inspect_err(|error| {
                        tracing::warn!(cause = shown(error), "left a flow to the other transformers")
                    });
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn join(&self, assignment: &Assignment, scheduler: &Scheduler) -> Result<()> {
        let executor = Executor::new(self, scheduler)?;
        let _served = self.peers.serve(&scheduler.pass, executor.with_shuffle_files(Routes::default()));
        let (briefing, membership) = executor.join().await?;
        let (own, budget) = (assignment.clone(), self.budget.clone());
        let (functions, files) = crate::on_own_thread(move || replay::bind(&own, briefing, &budget)).await?;
        let ended = executor.run(functions, files, membership).await;
        if let Some(error) = ended.as_ref().err().filter(|error| task::is_fault_of_flow(error)) {
            return executor.report_failure(assignment, error.clone()).await;
        }
        ended
    }
}
