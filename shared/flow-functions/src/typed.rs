//! An expression with its type.

use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DataFusionError, ScalarValue};
use datafusion::logical_expr::execution_props::ExecutionProps;
use datafusion::logical_expr::{Expr, ScalarUDF};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};

use crate::kernel::kernel;
use crate::{Result, cast, json, types};

/// Functions that repeat an argument could otherwise double it at each level.
const MOST_NODES: usize = 50_000;

/// Every conversion is explicit in `expr`, so the engine adds none of its own.
#[derive(Clone, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub kind: DataType,
}

/// Without the engine's prefix.
pub(crate) fn message(error: DataFusionError) -> String {
    error.find_root().strip_backtrace().trim_start_matches("Execution error: ").to_owned()
}

pub(crate) fn compile(expr: &Expr, schema: Schema) -> Result<Arc<dyn PhysicalExpr>> {
    let schema = DFSchema::try_from(schema).map_err(message)?;
    create_physical_expr(expr, &schema, &ExecutionProps::new(), &Default::default()).map_err(message)
}

impl Typed {
    /// It is evaluated if it has only constants in it.
    pub fn new(expr: Expr, kind: DataType) -> Result<Self> {
        let (mut nodes, mut is_constant) = (0, true);
        let count = |node: &Expr| {
            nodes += 1;
            is_constant &= !matches!(node, Expr::Column(_)) && !node.is_volatile_node();
            Ok(TreeNodeRecursion::Continue)
        };
        expr.apply(count).map_err(message)?;
        if nodes > MOST_NODES {
            return Err(format!(
                "The expression has over {MOST_NODES} parts. Compute some of it in an earlier step."
            ));
        } else if !is_constant || nodes == 1 {
            return Ok(Self { expr, kind });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(1));
        let physical = compile(&expr, Schema::empty())?;
        let evaluate = || {
            let row = RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options)?;
            ScalarValue::try_from_array(&physical.evaluate(&row)?.into_array(1)?, 0)
        };
        Ok(Self { expr: Expr::Literal(evaluate().map_err(message)?, None), kind })
    }

    /// A column that has no type has no values either, and need not be in the plan.
    pub fn column(id: &str, kind: DataType) -> Self {
        match kind {
            DataType::Null => Self::null(kind),
            _ => Self { expr: Expr::Column(Column::new_unqualified(id)), kind },
        }
    }

    pub fn literal(value: impl Into<ScalarValue>) -> Self {
        let value = value.into();
        Self { kind: value.data_type(), expr: Expr::Literal(value, None) }
    }

    pub fn null(kind: DataType) -> Self {
        Self { expr: Expr::Literal(ScalarValue::try_from(&kind).unwrap_or(ScalarValue::Null), None), kind }
    }

    /// One of DataFusion's own functions, whose result is then cast to `kind`.
    pub(crate) fn native(function: Arc<ScalarUDF>, arguments: Vec<Self>, kind: DataType) -> Result<Self> {
        let call = function.call(arguments.into_iter().map(|own| own.expr).collect());
        Self::new(datafusion::logical_expr::cast(call, kind.clone()), kind)
    }

    pub fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    /// Whether it is the constant null.
    pub fn is_null(&self) -> bool {
        self.constant().is_some_and(ScalarValue::is_null)
    }

    pub fn as_text(&self) -> Option<&str> {
        self.constant()?.try_as_str()?
    }

    pub fn as_integer(&self) -> Option<i64> {
        let whole = self.constant().filter(|_| self.kind.is_integer())?.cast_to(&DataType::Int64).ok()?;
        if let ScalarValue::Int64(value) = whole { value } else { None }
    }

    pub fn as_flag(&self) -> Option<bool> {
        if let ScalarValue::Boolean(value) = self.constant()? { *value } else { None }
    }

    pub fn as_json(&self) -> Option<serde_json::Value> {
        Some(json::value_at(&self.constant()?.to_array().ok()?, 0))
    }

    /// Converts it as Spark's cast does, so that a value that does not fit becomes null.
    /// The members of a structure in `kind` may have formats.
    pub fn to(self, kind: &DataType) -> Result<Self> {
        let (target, plain) = (kind.clone(), types::plain(kind));
        if self.kind == plain {
            return Ok(self);
        } else if self.is_null() || plain == DataType::Null {
            return Ok(Self::null(plain));
        }
        cast(&datafusion::arrow::array::new_empty_array(&self.kind), kind).map_err(message)?;
        kernel(&format!("to {kind}"), vec![self], plain, move |call| cast(&call.array(0)?, &target))
    }

    /// With a type that a column can have.
    pub fn settled(self) -> Result<Self> {
        let kind = types::settled(&self.kind);
        self.to(&kind)
    }

    /// Converts them to the narrowest type that holds them all.
    pub fn unify(values: Vec<Self>) -> Result<(Vec<Self>, DataType)> {
        let kind = values.iter().try_fold(DataType::Null, |kind, value| {
            types::common(&kind, &value.kind).ok_or_else(|| {
                let [one, other] = [&kind, &value.kind].map(types::name);
                format!("The types {one} and {other} do not go together. Convert one of them.")
            })
        })?;
        Ok((values.into_iter().map(|value| value.to(&kind)).collect::<Result<_>>()?, kind))
    }
}
