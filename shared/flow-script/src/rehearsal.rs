//! The environment of validation, whose tables have their declared columns and no rows.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::logical_expr::{LogicalPlan, LogicalTableSource};

use crate::{Endpoint, Environment, ORDINAL, Result, Table, answered};

/// A step that a run would read from.
pub enum Input {
    Source,
    Call,
}

/// It shows each input to its function, which can check the settings.
pub struct Rehearsal<'a>(pub &'a dyn Fn(Input, &Endpoint));

fn table(fields: impl Iterator<Item = Field>) -> Table {
    let fields: Vec<_> = fields.chain([Field::new(ORDINAL, DataType::Int64, false)]).collect();
    Arc::new(LogicalTableSource::new(Arc::new(Schema::new(fields))))
}

impl Environment for Rehearsal<'_> {
    fn is_rehearsal(&self) -> bool {
        true
    }

    fn source(&mut self, source: &Endpoint) -> Result<Table> {
        self.0(Input::Source, source);
        let mut names = HashSet::new();
        let columns = source.columns.iter().filter(|own| names.insert(own.name()));
        Ok(table(columns.map(|own| own.clone().with_metadata(Default::default()))))
    }

    fn keep(&mut self, plan: LogicalPlan) -> Result<Table> {
        Ok(table(plan.schema().fields().iter().map(|own| own.as_ref().clone())))
    }

    fn call(&mut self, call: &Endpoint, plan: LogicalPlan) -> Result<Table> {
        self.0(Input::Call, call);
        Ok(table(answered(plan.schema().inner()).into_iter()))
    }

    fn collect(&mut self, plan: LogicalPlan) -> Result<RecordBatch> {
        Ok(RecordBatch::new_empty(plan.schema().inner().clone()))
    }
}
