//! Chooses the parts of a plan that run on several transformers, and plans each so that Ballista can cut it up.

use std::sync::Arc;

use ballista_core::config as ballista;
use ballista_core::extension::SessionConfigExt;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result as Planned};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
use datafusion::prelude::SessionConfig;
use gristmill_connector_api::Result;

use super::portable::portable;
use super::{Engine, failure, stages};
use crate::cluster::{Driver, Functions, Job, Leaves};
use crate::spool::Spool;

/// With fewer, a lost executor would cost much. The last merge holds some rows of each.
const PARTITIONS: std::ops::RangeInclusive<usize> = 16..=128;

pub(super) enum Spread {
    Whole(Spool),
    /// What this process must still run.
    Rest(Box<LogicalPlan>),
}

/// A plan that only passes rows along is as fast as its sink, which is in one process.
fn gains(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Join(_) | LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) => true,
        LogicalPlan::Sort(sort) if sort.expr.len() > 1 => true,
        other => other.inputs().into_iter().any(gains),
    }
}

/// A task must give the same rows when it runs again, and one that sees a part of a join's right side cannot
/// tell which rows of the whole left side have no match.
fn can_travel(plan: &LogicalPlan) -> bool {
    let varies = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if !gristmill_flow_functions::is_repeatable(&call.func)))
    };
    !matches!(plan, LogicalPlan::Join(join) if join.on.is_empty() && join.join_type != JoinType::Inner)
        && plan.expressions().iter().all(|expr| expr.exists(varies).is_ok_and(|found| !found))
        && plan.inputs().into_iter().all(can_travel)
}

/// Whether its reader counts on the order of its rows.
fn is_sorted(plan: &LogicalPlan) -> bool {
    match (plan, &plan.inputs()[..]) {
        (LogicalPlan::Sort(_), _) => true,
        (_, [only]) => is_sorted(only),
        _ => false,
    }
}

fn with_smaller_sides_first(plan: LogicalPlan) -> Planned<Transformed<LogicalPlan>> {
    let LogicalPlan::Join(join) = plan else { return Ok(Transformed::no(plan)) };
    let (schema, join) = (join.schema.clone(), LogicalPlan::Join(stages::smaller_first(join)?));
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::new_from_schema(Arc::new(join), schema))))
}

impl Engine {
    /// `bound` is the plan as the binder made it.
    pub(super) async fn spread(
        &self,
        driver: &Driver,
        bound: &LogicalPlan,
        plan: LogicalPlan,
    ) -> Result<Spread> {
        if !self.is_large(driver, &plan) {
            return Ok(Spread::Rest(plan.into()));
        }
        let functions = Arc::new(Functions::of(bound).map_err(failure)?);
        if !can_travel(&plan) {
            return Ok(Spread::Rest(self.spread_parts(driver, &functions, plan).await?.into()));
        }
        Ok(self.job(driver, &functions, &plan).await?.map_or(Spread::Rest(plan.into()), Spread::Whole))
    }

    fn is_large(&self, driver: &Driver, plan: &LogicalPlan) -> bool {
        driver.takes(stages::bytes_read(plan)) && gains(plan)
    }

    /// The same plan, with a spool in the place of each large part that can travel.
    async fn spread_parts(
        &self,
        driver: &Driver,
        functions: &Arc<Functions>,
        plan: LogicalPlan,
    ) -> Result<LogicalPlan> {
        if !self.is_large(driver, &plan) {
            return Ok(plan);
        } else if can_travel(&plan) && !is_sorted(&plan) {
            let rows = self.job(driver, functions, &stages::numbered(&plan)?).await?;
            return rows.map_or(Ok(plan.clone()), |rows| stages::reading(&plan, rows));
        }
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(Box::pin(self.spread_parts(driver, functions, input.clone())).await?);
        }
        stages::with_inputs(plan, inputs)
    }

    /// The plan's rows in their order, or `None` if this process must compute them after all.
    async fn job(
        &self,
        driver: &Driver,
        functions: &Arc<Functions>,
        plan: &LogicalPlan,
    ) -> Result<Option<Spool>> {
        let plan = plan.clone().transform_up(with_smaller_sides_first).map_err(failure)?.data;
        let threads = self.budget.threads();
        let partitions = (driver.executors * threads * 2).clamp(*PARTITIONS.start(), *PARTITIONS.end());
        let hashes_to_join = stages::hash_tables(&plan) / partitions * threads <= self.room_for_joins();
        let config = self
            .configure(SessionConfig::new_with_ballista())
            .with_target_partitions(partitions)
            .with_prefer_existing_union(true)
            .set_bool("datafusion.optimizer.join_reordering", false)
            .set_bool("datafusion.optimizer.prefer_hash_join", hashes_to_join)
            // Ballista would make a join of one kind into the other, and lose an order that the plan counts on.
            .set_usize("datafusion.optimizer.hash_join_single_partition_threshold", 0)
            .set_usize("datafusion.optimizer.hash_join_single_partition_threshold_rows", 0)
            .with_ballista_broadcast_join_threshold_bytes(0)
            .set_usize(ballista::BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
            .set_usize(ballista::BALLISTA_SHUFFLE_SORT_BASED_BATCH_SIZE, self.sizes.rows_of_a_batch())
            .set_usize(
                ballista::BALLISTA_SHUFFLE_SORT_BASED_MEMORY_LIMIT_PER_TASK_BYTES,
                self.budget.bytes / 8 / threads,
            );
        let leaves = Arc::new(Leaves::default());
        let state = self.state(config.clone().with_extension(leaves.clone()));
        let plan = state.query_planner().create_physical_plan(&plan, &state).await.map_err(failure)?;
        let Some(plan) = portable(plan).map_err(failure)? else { return Ok(None) };
        let (functions, tables) = (functions.clone(), leaves.tables());
        driver.run(Job { plan, config, functions, tables, sizes: self.sizes() }).await
    }
}
