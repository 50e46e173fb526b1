//! Runs the smaller side of each join ahead of the rest, so that the kind of join is chosen from a true size.

use std::any::Any;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinType, Result as Planned};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, Join, LogicalPlan, LogicalPlanBuilder, Projection, TableScan, ident};
use gristmill_connector_api::Result;

use super::{Engine, failure};
use crate::source::Unread;
use crate::spool::Spool;

/// What a hash table takes for a row, beside the row.
const ENTRY: usize = 32;
/// A filter or an aggregate is taken to leave one row in so many.
const REDUCTION: f64 = 4.0;
const ROWS_WORTH_A_SIEVE: f64 = 100_000.0;

/// Its rows, and the bytes of the columns that it reads.
fn size_of(scan: &TableScan) -> (usize, usize) {
    let Some(all) = source_as_provider(&scan.source).ok().and_then(|table| table.statistics()) else {
        return (0, 0);
    };
    let [rows, bytes] = [all.num_rows, all.total_byte_size].map(|own| own.get_value().copied().unwrap_or(0));
    let (read, columns) = (scan.projected_schema.fields().len(), all.column_statistics.len() - 1);
    (rows, (bytes / columns.max(1)).saturating_mul(read.min(columns)))
}

/// What the plan's tables give it.
pub(super) fn bytes_read(plan: &LogicalPlan) -> usize {
    match plan {
        LogicalPlan::TableScan(scan) => size_of(scan).1,
        other => other.inputs().into_iter().map(bytes_read).fold(0, usize::saturating_add),
    }
}

fn likely_rows(plan: &LogicalPlan) -> f64 {
    let inputs = plan.inputs().into_iter().map(likely_rows);
    match plan {
        LogicalPlan::TableScan(scan) => size_of(scan).0 as f64,
        LogicalPlan::Filter(_) | LogicalPlan::Aggregate(_) => inputs.sum::<f64>() / REDUCTION,
        LogicalPlan::Join(Join { join_type: JoinType::Inner, .. }) => inputs.product::<f64>().sqrt(),
        _ => inputs.sum(),
    }
}

/// For a side that has been run.
fn hash_table(side: &LogicalPlan) -> usize {
    bytes_read(side).saturating_add((likely_rows(side) as usize).saturating_mul(ENTRY))
}

/// The memory that a staged plan needs if all its joins hold their left sides.
pub(super) fn hash_tables(plan: &LogicalPlan) -> usize {
    let own = if let LogicalPlan::Join(join) = plan { hash_table(&join.left) } else { 0 };
    plan.inputs().into_iter().map(hash_tables).fold(own, usize::saturating_add)
}

/// The same join, with the side that is likely to be the smaller on the left.
pub(super) fn smaller_first(join: Join) -> Planned<Join> {
    let cells = |side: &LogicalPlan| likely_rows(side) * side.schema().fields().len() as f64;
    // The other way round, the rows mostly come out in the flow's order.
    if cells(&join.right) * 2.0 < cells(&join.left) { swapped(join) } else { Ok(join) }
}

/// The plan with other inputs, one for each.
pub(super) fn with_inputs(plan: LogicalPlan, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    Ok(plan.map_children(|own| Ok(Transformed::yes(inputs.next().unwrap_or(own)))).map_err(failure)?.data)
}

fn name(position: usize) -> String {
    format!("v{position}")
}

/// The same columns, under names that a spool can have.
pub(super) fn numbered(side: &LogicalPlan) -> Result<LogicalPlan> {
    let columns = side.schema().columns().into_iter().enumerate();
    let numbered = columns.map(|(at, own)| Expr::Column(own).alias(name(at)));
    Projection::try_new(numbered.collect(), Arc::new(side.clone()))
        .map(LogicalPlan::Projection)
        .map_err(failure)
}

/// A plan that takes the place of `side`, whose [`numbered`] rows are in the spool.
pub(super) fn reading(side: &LogicalPlan, rows: Spool) -> Result<LogicalPlan> {
    let fields = side.schema().fields().iter().enumerate();
    let table = rows.into_table(fields.map(|(at, own)| own.as_ref().clone().with_name(name(at))));
    let columns = side.schema().columns();
    let all = Some((0..columns.len()).collect());
    let named = columns
        .into_iter()
        .enumerate()
        .map(|(at, own)| ident(name(at)).alias_qualified(own.relation, own.name));
    LogicalPlanBuilder::scan("side", table, all)
        .and_then(|scan| scan.project(named)?.build())
        .map_err(failure)
}

fn swapped(join: Join) -> Planned<Join> {
    let Join { left, right, on, filter, join_type, join_constraint, null_equality, null_aware, .. } = join;
    let on = on.into_iter().map(|(left, right)| (right, left)).collect();
    Join::try_new(right, left, on, filter, join_type.swap(), join_constraint, null_equality, null_aware)
}

impl Engine {
    /// The same optimised plan, with a spool in the place of each SQL table.
    pub(super) async fn with_tables(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(Box::pin(self.with_tables(input.clone())).await?);
        }
        let mut plan = with_inputs(plan, inputs)?;
        if let LogicalPlan::TableScan(scan) = &mut plan
            && let Some(table) = (scan.source.clone().as_ref() as &dyn Any).downcast_ref::<Unread>()
        {
            scan.source = table.read(scan, self.spool()).await?;
            scan.filters.clear();
        }
        Ok(plan)
    }

    /// The same, with a spool on the left of each join.
    pub(super) async fn staged(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            inputs.push(Box::pin(self.staged(input.clone())).await?);
        }
        match with_inputs(plan, inputs)? {
            LogicalPlan::Join(join) => self.join(join).await,
            other => Ok(other),
        }
    }

    async fn join(&self, join: Join) -> Result<LogicalPlan> {
        let (schema, mut join) = (join.schema.clone(), smaller_first(join).map_err(failure)?);
        join.left = self.ran(&join.left).await?;
        // A join by sorting would put the other side on disk too.
        if hash_table(&join.left) > self.room_for_joins() {
            join.right = self.ran(&join.right).await?;
            if hash_table(&join.right) < hash_table(&join.left) {
                join = swapped(join).map_err(failure)?;
            }
        } else if likely_rows(&join.right) >= likely_rows(&join.left).max(ROWS_WORTH_A_SIEVE) {
            join.right = self.sieved(&join).await?;
        }
        Ok(LogicalPlan::Projection(Projection::new_from_schema(Arc::new(LogicalPlan::Join(join)), schema)))
    }

    async fn ran(&self, side: &LogicalPlan) -> Result<Arc<LogicalPlan>> {
        reading(side, self.spooled(self.execute(&numbered(side)?).await?).await?).map(Arc::new)
    }
}
