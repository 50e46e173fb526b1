//! The transformer service, which runs data flows on DataFusion.
//!
//! A `run` binds one sink after another, and makes a table of each `source` on the way. The `engine` runs
//! the plans, with a `spool` for rows that must wait. `folder` and `table` write the rows through the stores'
//! own sinks, and `requests` sends them to a web service. The engine gives a large plan to the `cluster`.

mod budget;
mod cluster;
mod delta;
mod engine;
mod folder;
mod ledger;
mod rejects;
mod requests;
mod run;
mod source;
mod spool;
mod table;
mod waiter;

use async_trait::async_trait;
use budget::Budget;
use cluster::Cluster;
pub use cluster::Peers;
use gristmill_activities::execute_data_flow::FlowSettings;
use gristmill_connector_api::{Cleanup, Error, Result};
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_worker::{Assignment, Handler, misdirected};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use waiter::Waiter;

/// The variable with the budget, in MiB.
const MEMORY: &str = "GRISTMILL_FLOW_MEMORY_MIB";
const USUAL_MEMORY: usize = 1024;
const LEAST_MEMORY: usize = 32;
/// The one with the size, in MiB, from which a plan runs on several transformers.
const SPREAD: &str = "GRISTMILL_FLOW_SPREAD_MIB";
const USUAL_SPREAD: usize = 512;
/// Binding and planning recurse through a flow.
const STACK: usize = 64 << 20;

/// All its flows, and its tasks of others' flows, share one budget of memory.
pub struct Transformer {
    budget: Budget,
    cluster: Option<Cluster>,
}

fn bytes_in(variable: &str, usual: usize, least: usize) -> Result<usize, String> {
    let stated = std::env::var(variable).map_or(Some(usual), |text| text.parse().ok());
    let bytes = stated.filter(|&own| own >= least).and_then(|own| own.checked_mul(1 << 20));
    bytes.ok_or(format!("{variable} must be a number of MiB, at least {least}."))
}

impl Transformer {
    /// Without `peers` it runs every flow alone.
    pub fn from_environment(peers: Option<Peers>) -> Result<Self, String> {
        let budget = Budget::new(bytes_in(MEMORY, USUAL_MEMORY, LEAST_MEMORY)?);
        let least = bytes_in(SPREAD, USUAL_SPREAD, 0)?;
        Ok(Self { cluster: peers.map(|peers| Cluster::new(peers, budget.clone(), least)), budget })
    }
}

/// Runs `work` on a new thread, which goes on even if nobody waits for it.
async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (result, ended) = oneshot::channel();
    let crashed =
        |cause: String| Error::system("InternalError", format!("The data flow has crashed: {cause}"));
    std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || drop(result.send(work())))
        .map_err(|cause| crashed(cause.to_string()))?;
    ended.await.map_err(|_| crashed("see the transformer's log.".to_owned()))?
}

#[async_trait]
impl Handler for Transformer {
    /// A flow's thread goes on after a cancellation, to remove what it has staged.
    async fn run(&self, assignment: &Assignment) -> Result<Outcome> {
        let step = match (&assignment.task.step, &self.cluster) {
            (Some(Step::Flow(step)), _) => step.clone(),
            (Some(Step::Execute(scheduler)), Some(cluster)) => {
                return cluster
                    .assist(assignment, scheduler)
                    .await
                    .map(|()| Outcome::Finished(Default::default()));
            }
            _ => return Err(misdirected()),
        };
        let stop = CancellationToken::new();
        let (assignment, budget, waiter, promise) =
            (assignment.clone(), self.budget.clone(), Waiter::new(stop.clone())?, Cleanup::promise());
        let cluster = self.cluster.clone().filter(|_| step.executors > 1 && step.preview.is_empty());
        let _stop = stop.drop_guard();
        let output = on_own_thread(move || {
            let (_promise, _within) = (promise, waiter.enter());
            let settings = FlowSettings::read(&assignment.work()?)?;
            run::run(&settings, &assignment, &step, (&budget, cluster), &waiter)
        });
        Ok(Outcome::Output(output.await?.to_string()))
    }
}
