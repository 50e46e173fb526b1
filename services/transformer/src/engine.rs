//! DataFusion, within a budget of memory.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::arrow::array::RecordBatch;
use datafusion::error::DataFusionError;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::SessionConfig;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{Error, Result};

use crate::budget::Budget;
use crate::spool::{Sizes, Spool};
use crate::tally::Planner;

/// One flow's.
pub(crate) struct Engine {
    budget: Budget,
    runtime: Arc<RuntimeEnv>,
    sizes: Arc<Sizes>,
}

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// With less for each thread, a sort could not merge what it has spilled.
const LEAST_FOR_A_THREAD: usize = 128 << 20;
const BATCHES_IN_A_BUDGET: usize = 512;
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
            Error::user("OutOfMemory", message)
        }
        other => Error::system(
            "DataFlowFailed",
            format!("The query engine has failed: {}", other.strip_backtrace()),
        ),
    }
}

impl Engine {
    pub fn new(budget: &Budget) -> Result<Self> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(budget.operators.clone())
            .with_max_temp_directory_size(u64::MAX);
        Ok(Self {
            budget: budget.clone(),
            runtime: runtime.build_arc().map_err(failure)?,
            sizes: Arc::new(Sizes { largest_batch: budget.bytes / BATCHES_IN_A_BUDGET, ..Sizes::default() }),
        })
    }

    pub fn spool(&self) -> Spool {
        Spool::new(MemoryConsumer::new("spool").register(&self.budget.spools), self.sizes.clone())
    }

    /// The plan's rows, in their order.
    pub async fn run(&self, plan: &LogicalPlan) -> Result<Batches> {
        let (spooled, budget) = (self.sizes.bytes.load(Relaxed), self.budget.bytes);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(budget / LEAST_FOR_A_THREAD).min(spooled / BYTES_WORTH_A_THREAD).max(1);
        let rows = (self.sizes.largest_batch / self.sizes.widest_row.load(Relaxed).max(1)).clamp(1, 8192);
        let mut config = SessionConfig::new().with_target_partitions(threads).with_batch_size(rows);
        let options = config.options_mut();
        // A hash join cannot spill. The engine chooses the other kind only for several threads.
        if spooled > budget / 4 {
            (options.optimizer.prefer_hash_join, options.execution.target_partitions) =
                (false, threads.max(2));
        }
        options.execution.sort_spill_reservation_bytes = (budget / 64).min(10 << 20);
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(self.runtime.clone())
            .with_query_planner(Arc::new(Planner))
            .build();
        let plan = state.create_physical_plan(plan).await.map_err(failure)?;
        Ok(execute_stream(plan, state.task_ctx()).map_err(failure)?.map_err(failure).boxed())
    }

    pub async fn keep(&self, plan: &LogicalPlan) -> Result<Spool> {
        let (mut batches, mut spool) = (self.run(plan).await?, self.spool());
        while let Some(batch) = batches.try_next().await? {
            spool.push(batch)?;
        }
        Ok(spool)
    }
}
