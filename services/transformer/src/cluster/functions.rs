//! The functions that a plan calls, in an order that every process agrees on.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion::Continue};
use datafusion::logical_expr::{
    AggregateUDF, Expr, LogicalPlan, ScalarUDF, WindowFunctionDefinition, WindowUDF,
};
use uuid::Uuid;

#[derive(Debug)]
pub(crate) struct Functions {
    /// The same for two plans that read alike.
    pub(super) fingerprint: String,
    pub(super) scalars: Vec<Arc<ScalarUDF>>,
    pub(super) aggregates: Vec<Arc<AggregateUDF>>,
    pub(super) windows: Vec<Arc<WindowUDF>>,
}

impl Functions {
    pub fn of(plan: &LogicalPlan) -> Result<Self> {
        let (mut scalars, mut aggregates, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        let mut note = |expr: &Expr| {
            match expr {
                Expr::ScalarFunction(call) => scalars.push(call.func.clone()),
                Expr::AggregateFunction(call) => aggregates.push(call.func.clone()),
                Expr::WindowFunction(call) => match &call.fun {
                    WindowFunctionDefinition::AggregateUDF(own) => aggregates.push(own.clone()),
                    WindowFunctionDefinition::WindowUDF(own) => windows.push(own.clone()),
                },
                _ => {}
            }
            Ok(Continue)
        };
        plan.apply(|node| node.apply_expressions(|expr| expr.apply(&mut note)))?;
        let text = plan.display_indent_schema().to_string();
        Ok(Self {
            fingerprint: Uuid::new_v5(&Uuid::nil(), text.as_bytes()).to_string(),
            scalars,
            aggregates,
            windows,
        })
    }
}
