//! DataFusion, within a budget of memory.

mod filters;
mod portable;
mod sieve;
mod spread;
mod stages;
mod tables;
mod tally;

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::runtime_env::RuntimeEnv;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{Error, Result};
pub(crate) use tables::{Sizes, by_ordinal, into_stream, ordered_plan, statistics};
pub(crate) use tally::TallyExec;

use self::spread::Spread;
use self::tally::Planner;
use crate::budget::Budget;
use crate::cluster::Driver;
use crate::spool::Spool;

/// One flow's.
pub(crate) struct Engine {
    budget: Budget,
    runtime: Arc<RuntimeEnv>,
    sizes: Arc<Sizes>,
    /// If other transformers can take part in the flow.
    pub driver: Option<Driver>,
}

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

pub(crate) const OUT_OF_MEMORY: &str = "OutOfMemory";
const BYTES_WORTH_A_THREAD: usize = 1 << 20;

pub(crate) fn failure(error: impl Into<DataFusionError>) -> Error {
    match error.into().find_root() {
        DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
        DataFusionError::Execution(message) => Error::user("DataFlowFailed", message),
        DataFusionError::ResourcesExhausted(cause) => {
            tracing::debug!("{cause}");
            let message = format!(
                "A step needs more memory than the transformer has, and cannot spill. Raise {}.",
                crate::MEMORY
            );
            Error::user(OUT_OF_MEMORY, message)
        }
        other => Error::system(
            "DataFlowFailed",
            format!("The query engine has failed: {}", other.strip_backtrace()),
        ),
    }
}

impl Engine {
    pub fn new(budget: &Budget, driver: Option<Driver>) -> Result<Self> {
        let (runtime, sizes) = (budget.runtime(None).map_err(failure)?, Arc::new(Sizes::new(budget)));
        Ok(Self { budget: budget.clone(), runtime, sizes, driver })
    }

    pub fn spool(&self) -> Spool {
        Spool::new(&self.budget, self.sizes.clone())
    }

    pub fn sizes(&self) -> Arc<Sizes> {
        self.sizes.clone()
    }

    fn room_for_joins(&self) -> usize {
        self.budget.bytes / 4
    }

    fn state(&self, config: SessionConfig) -> SessionState {
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(self.runtime.clone());
        state.with_optimizer_rules(filters::rules()).with_query_planner(Arc::new(Planner)).build()
    }

    /// The plan's rows, in their order.
    pub async fn run(&self, plan: &LogicalPlan) -> Result<Batches> {
        let optimized = self.state(SessionConfig::new()).optimize(plan).map_err(failure)?;
        let mut optimized = self.with_tables(optimized).await?;
        if let Some(driver) = &self.driver {
            match self.spread(driver, plan, optimized).await? {
                Spread::Whole(rows) => return Ok(stream::iter(Arc::new(rows).batches()).boxed()),
                Spread::Rest(rest) => optimized = *rest,
            }
        }
        self.execute(&self.staged(optimized).await?).await
    }

    fn configure(&self, config: SessionConfig) -> SessionConfig {
        config
            .with_batch_size(self.sizes.rows_of_a_batch())
            .with_sort_spill_reservation_bytes((self.budget.bytes / 64).min(10 << 20))
    }

    /// For a plan that has been staged.
    async fn execute(&self, plan: &LogicalPlan) -> Result<Batches> {
        let threads = self.budget.threads().min(stages::bytes_read(plan) / BYTES_WORTH_A_THREAD);
        // A hash join cannot spill. The engine chooses the other kind only for several threads.
        let sorts_to_join = stages::hash_tables(plan) > self.room_for_joins();
        let mut config = self
            .configure(SessionConfig::new())
            .with_target_partitions(threads.max(if sorts_to_join { 2 } else { 1 }))
            .with_repartition_joins(sorts_to_join);
        let optimizer = &mut config.options_mut().optimizer;
        (optimizer.prefer_hash_join, optimizer.join_reordering) = (!sorts_to_join, false);
        let state = self.state(config);
        let plan = state.query_planner().create_physical_plan(plan, &state).await.map_err(failure)?;
        Ok(execute_stream(plan, state.task_ctx()).map_err(failure)?.map_err(failure).boxed())
    }

    pub async fn keep(&self, plan: &LogicalPlan) -> Result<Spool> {
        self.spooled(self.run(plan).await?).await
    }

    pub async fn spooled(&self, mut batches: Batches) -> Result<Spool> {
        let mut spool = self.spool();
        while let Some(batch) = batches.try_next().await? {
            spool.push(batch)?;
        }
        Ok(spool)
    }
}
