//! Moves filters towards their sources, without a fault of DataFusion 55.
//!
//! Its rule merges the comparisons of one column, and misreads those that have the constant on the left: it makes
//! `id >= 2 && 2 < id` into `id >= 2`. A derived constant comes to stand there as the filter moves past its step.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, binary_expr};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

#[derive(Debug)]
struct PushDown(PushDownFilter);

/// DataFusion's own, with that one replaced.
pub(super) fn rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let own = Arc::new(PushDown(PushDownFilter::new()));
    Optimizer::new()
        .rules
        .into_iter()
        .map(|rule| if rule.name() == own.name() { own.clone() } else { rule })
        .collect()
}

/// The same plan, with its filters as near to their tables as they can be.
pub(super) fn pushed_down(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
    Optimizer::with_rules(vec![Arc::new(PushDown(PushDownFilter::new()))]).optimize(plan, config, |_, _| {})
}

/// For a filter, and those directly below it, which the rule takes together.
fn with_constants_last(plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Filter(mut filter) = plan else { return Ok(plan) };
    let turned = filter.predicate.transform(|expr| match expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right })
            if left.as_literal().is_some()
                && right.try_as_col().is_some()
                && let Some(op) = op.swap() =>
        {
            Ok(Transformed::yes(binary_expr(*right, op, *left)))
        }
        other => Ok(Transformed::no(other)),
    });
    filter.predicate = turned?.data;
    filter.input = Arc::new(with_constants_last(Arc::unwrap_or_clone(filter.input))?);
    Ok(LogicalPlan::Filter(filter))
}

impl OptimizerRule for PushDown {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        self.0.rewrite(with_constants_last(plan)?, config)
    }
}
