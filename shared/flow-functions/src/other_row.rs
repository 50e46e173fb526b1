//! The window functions that give another row's value, in a form that can travel between processes.
//!
//! DataFusion 55 encodes a window function by itself, without whether it skips nulls or has been reversed. So here
//! the first is part of the function, and the second never happens.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Result;
use datafusion::logical_expr::function::{ExpressionArgs, PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, WindowUDF, WindowUDFImpl};
use datafusion::physical_expr::PhysicalExpr;

#[derive(Debug, PartialEq, Eq, Hash)]
struct OtherRow {
    name: String,
    inner: Arc<WindowUDF>,
    skips_nulls: bool,
}

pub(crate) fn other_row(inner: Arc<WindowUDF>, skips_nulls: bool) -> Arc<WindowUDF> {
    let name = format!("flow {}{}", if skips_nulls { "known " } else { "" }, inner.name());
    Arc::new(WindowUDF::new_from_impl(OtherRow { name, inner, skips_nulls }))
}

impl WindowUDFImpl for OtherRow {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.inner.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.inner.coerce_types(arguments)
    }

    fn expressions(&self, given: ExpressionArgs) -> Vec<Arc<dyn PhysicalExpr>> {
        self.inner.expressions(given)
    }

    fn field(&self, given: WindowUDFFieldArgs) -> Result<FieldRef> {
        self.inner.field(given)
    }

    fn partition_evaluator(&self, given: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        let own =
            PartitionEvaluatorArgs::new(given.input_exprs(), given.input_fields(), false, self.skips_nulls);
        self.inner.partition_evaluator_factory(own)
    }
}
