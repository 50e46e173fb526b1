//! Spares a scan the row groups and the rows that cannot pass a filter. The filter still runs on what is read.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Schema, SchemaRef, TimeUnit};
use datafusion::common::pruning::PruningStatistics;
use datafusion::common::{Column, ScalarValue};
use datafusion::physical_expr::utils::{collect_columns, reassign_expr_columns};
use datafusion::physical_optimizer::pruning::{PruningPredicate, PruningPredicateBuilder};
use datafusion::physical_plan::PhysicalExpr;
use gristmill_connector_api::Piece;
use gristmill_flow_functions::types::TIMESTAMP;
use gristmill_formats::{RowGroups, Sift};
use gristmill_rows::Projection;

use super::columns::Columns;
use crate::spool::conformed;

#[derive(Clone)]
pub(super) struct ScanFilter {
    test: Arc<dyn PhysicalExpr>,
    of_groups: Option<Arc<PruningPredicate>>,
    table: SchemaRef,
}

struct Bounds<'a> {
    groups: &'a dyn RowGroups,
    table: &'a Schema,
    /// A column that takes the place of any that the file has under its name.
    added: Option<&'a str>,
}

impl ScanFilter {
    pub fn new(test: Arc<dyn PhysicalExpr>, table: &SchemaRef) -> Self {
        let of_groups = PruningPredicateBuilder::new().with_file_schema(table.clone()).build(test.clone());
        Self { test, of_groups, table: table.clone() }
    }

    /// For each row group, whether it may have a row that passes.
    pub fn may_pass(&self, groups: &dyn RowGroups, added: Option<&str>) -> Option<Vec<bool>> {
        self.of_groups.as_ref()?.prune(&Bounds { groups, table: &self.table, added }).ok()
    }

    /// For the file at `url`, whose rows become the table's through these `columns`.
    pub fn sift(&self, columns: Columns, url: String) -> Option<Sift> {
        let positions: BTreeSet<_> = collect_columns(&self.test).iter().map(|own| own.index()).collect();
        let schema = Arc::new(self.table.project(&Vec::from_iter(positions)).ok()?);
        let test = reassign_expr_columns(self.test.clone(), &schema).ok()?;
        let names = schema.fields().iter().map(|own| own.name().clone());
        let (wanted, columns) = (Projection::default().with_optional(names), Mutex::new(columns));
        let test = move |rows| {
            let (batch, _) = columns.lock().ok()?.take(Piece::Rows(rows), Some(&url)).ok()??;
            // Nothing may be taken for null that is merely not among these columns, such as the ordinal.
            schema.fields().iter().all(|own| batch.column_by_name(own.name()).is_some()).then_some(())?;
            let batch = conformed(&batch, &schema, || Int64Array::new_null(0)).ok()?;
            let passes = test.evaluate(&batch).ok()?.into_array(batch.num_rows()).ok()?;
            let passes = passes.as_boolean_opt()?;
            Some(
                passes
                    .nulls()
                    .map_or_else(|| passes.values().clone(), |known| passes.values() & known.inner()),
            )
        };
        Some(Sift { columns: wanted, test: Box::new(test) })
    }
}

impl Bounds<'_> {
    /// They say nothing of a column that is converted as it is read.
    fn of(&self, column: &Column, end: usize) -> Option<ArrayRef> {
        let is_added = self.added.is_some_and(|name| gristmill_definitions::same_name(name, &column.name));
        let values = self.groups.bounds(&column.name).filter(|_| !is_added)?[end].clone();
        let kind = self.table.field_with_name(&column.name).ok()?.data_type();
        match values.data_type() {
            own if own == kind => Some(values),
            DataType::Timestamp(TimeUnit::Microsecond, _) if *kind == TIMESTAMP => {
                cast(&cast(&values, &DataType::Int64).ok()?, kind).ok()
            }
            _ => None,
        }
    }
}

impl PruningStatistics for Bounds<'_> {
    fn min_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column, 0)
    }

    fn max_values(&self, column: &Column) -> Option<ArrayRef> {
        self.of(column, 1)
    }

    fn num_containers(&self) -> usize {
        self.groups.rows().len()
    }

    fn null_counts(&self, _: &Column) -> Option<ArrayRef> {
        None
    }

    fn row_counts(&self) -> Option<ArrayRef> {
        None
    }

    fn contained(&self, _: &Column, _: &HashSet<ScalarValue>) -> Option<BooleanArray> {
        None
    }
}
