//! Mends what DataFusion's planner may assume within one process, and what its encoding loses.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::LexOrdering;
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, SlidingAggregateWindowExpr};
use datafusion::physical_plan::aggregates::AggregateExec;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{CrossJoinExec, NestedLoopJoinExec};
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, WindowExpr, replace_children_if_necessary,
};

use datafusion::physical_plan::sorts::sort_preserving_merge::SortPreservingMergeExec;

use super::TallyExec;

/// A merge has all its inputs open, and each holds one of the 512 blocking threads of the executor that serves it.
const WIDEST_MERGE: usize = 256;

type Plan = Arc<dyn ExecutionPlan>;

/// A plan that gives the same rows once Ballista has cut it into stages, if there is one.
pub(super) fn portable(plan: Plan) -> Result<Option<Plan>> {
    if plan.exists(|node| Ok(has_reversed_aggregate(node) || is_wide_merge(node)))? {
        return Ok(None);
    }
    Ok(Some(plan.transform_up(|node| mended(node).map(Transformed::yes))?.data))
}

fn windows_of(plan: &Plan) -> &[Arc<dyn WindowExpr>] {
    let whole = plan.downcast_ref::<WindowAggExec>().map(WindowAggExec::window_expr);
    whole.or(plan.downcast_ref().map(BoundedWindowAggExec::window_expr)).unwrap_or_default()
}

/// The planner does that to spare a sort, and DataFusion 55 encodes the aggregate without it.
fn has_reversed_aggregate(plan: &Plan) -> bool {
    let in_windows = windows_of(plan).iter().filter_map(|own| {
        let plain = own.as_any().downcast_ref().map(PlainAggregateWindowExpr::get_aggregate_expr);
        plain.or(own.as_any().downcast_ref().map(SlidingAggregateWindowExpr::get_aggregate_expr))
    });
    let grouped = plan.downcast_ref::<AggregateExec>().into_iter().flat_map(AggregateExec::aggr_expr);
    in_windows.chain(grouped.map(AsRef::as_ref)).any(|own| own.is_reversed())
}

fn is_wide_merge(plan: &Plan) -> bool {
    let merge = plan.downcast_ref::<SortPreservingMergeExec>();
    merge.is_some_and(|own| own.input().output_partitioning().partition_count() > WIDEST_MERGE)
}

fn sorted(plan: Plan, order: LexOrdering) -> Plan {
    Arc::new(SortExec::new(order, plan).with_preserve_partitioning(true))
}

/// Ballista plans a stage again by the row counts of its inputs. It would turn a join round whose order the plan
/// counts on, and after a loss those counts can have rows twice. No statistics pass this node.
fn opaque(input: Plan) -> Plan {
    Arc::new(TallyExec { input, rows: Arc::default() })
}

fn mended(plan: Plan) -> Result<Plan> {
    match plan.children()[..] {
        // A shuffle keeps no order.
        [_] if plan.is::<RepartitionExec>() => {
            Ok(plan.output_ordering().cloned().into_iter().fold(opaque(plan.clone()), sorted))
        }
        [_] if plan.is::<CoalescePartitionsExec>() || plan.is::<SortPreservingMergeExec>() => {
            Ok(opaque(plan))
        }
        // The planner leaves a key out of a sort if it knows that to be constant, which a later stage cannot know.
        [input] if let Some(window) = windows_of(&plan).first() => {
            let known: Vec<_> = input.output_ordering().into_iter().flatten().cloned().collect();
            let keys = window.partition_by();
            if keys.iter().all(|key| known.iter().take(keys.len()).any(|own| own.expr.eq(key))) {
                return Ok(plan);
            }
            let needed =
                plan.required_input_ordering().into_iter().flatten().flat_map(|own| own.into_single());
            let order = LexOrdering::new(needed.map(PhysicalSortExpr::from).chain(known));
            let input = order.into_iter().fold(input.clone(), sorted);
            replace_children_if_necessary(plan, vec![input])
        }
        // Every task reads the left side. As a stage of its own, that is computed and counted once.
        [left, right] if plan.is::<CrossJoinExec>() || plan.is::<NestedLoopJoinExec>() => {
            let sides = vec![opaque(Arc::new(CoalescePartitionsExec::new(left.clone()))), right.clone()];
            replace_children_if_necessary(plan, sides)
        }
        _ => Ok(plan),
    }
}
