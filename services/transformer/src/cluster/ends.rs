//! The nodes through which rows enter and leave a job.
//!
//! Ballista gives a task its part of a leaf only for DataFusion's own sources. So a table is read by a node above
//! such a source, whose rows are the numbers of the table's shares.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{AsArray, RecordBatch, UInt32Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt32Type};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::EquivalenceProperties;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PhysicalExpr,
    PlanProperties,
};
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_proto::v1::TableRead;

use super::task::Task;
use crate::engine::{by_ordinal, into_stream};
use crate::source::Files;
use crate::spool::Spool;

#[derive(Clone)]
pub(crate) enum JobTable {
    Files(Arc<Files>),
    Spool(Arc<Spool>),
}

/// A table that finds this among the session's extensions is being planned for a job.
#[derive(Default)]
pub(crate) struct Leaves(Mutex<Vec<JobTable>>);

impl Leaves {
    pub fn read(
        &self,
        table: JobTable,
        schema: SchemaRef,
        shares: usize,
        filter: Option<Arc<dyn PhysicalExpr>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let mut tables = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let read = TableRead { table: tables.len() as u32, shares: shares as u32, ..TableRead::default() };
        tables.push(table);
        let numbers = Arc::new(Schema::new(vec![Field::new("share", DataType::UInt32, false)]));
        let number = |share| {
            Ok(vec![RecordBatch::try_new(numbers.clone(), vec![Arc::new(UInt32Array::from(vec![share]))])?])
        };
        let partitions = (0..read.shares).map(number).collect::<Result<Vec<_>>>()?;
        let input = MemorySourceConfig::try_new_exec(&partitions, numbers, None)?;
        Ok(EndExec::over(input, End::Read(Read { wire: read, schema, filter }), None))
    }

    /// In the order of their numbers.
    pub fn tables(&self) -> Vec<JobTable> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[derive(Clone, Debug)]
pub(super) struct Read {
    pub wire: TableRead,
    pub schema: SchemaRef,
    pub filter: Option<Arc<dyn PhysicalExpr>>,
}

#[derive(Clone, Debug)]
pub(super) enum End {
    Read(Read),
    /// It gives no rows. A job that has succeeded thus needs nothing more of any executor.
    Deliver,
    /// Shows its task the errors of its input, which Ballista's writer above it would mix with its own.
    Stage,
}

pub(super) struct EndExec {
    input: Arc<dyn ExecutionPlan>,
    pub end: End,
    properties: Arc<PlanProperties>,
    /// In an executor.
    task: Option<Arc<Task>>,
}

impl EndExec {
    pub fn over(input: Arc<dyn ExecutionPlan>, end: End, task: Option<Arc<Task>>) -> Arc<dyn ExecutionPlan> {
        let columns = match &end {
            End::Read(Read { schema, .. }) => {
                EquivalenceProperties::new_with_orderings(schema.clone(), by_ordinal(schema))
            }
            End::Deliver | End::Stage => EquivalenceProperties::new(input.schema()),
        };
        let partitioning = Partitioning::UnknownPartitioning(input.output_partitioning().partition_count());
        let properties =
            PlanProperties::new(columns, partitioning, EmissionType::Incremental, Boundedness::Bounded);
        Arc::new(Self { input, end, properties: properties.into(), task })
    }

    pub fn delivering(plan: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        let is_whole = plan.output_partitioning().partition_count() == 1;
        Self::over(
            if is_whole { plan } else { Arc::new(CoalescePartitionsExec::new(plan)) },
            End::Deliver,
            None,
        )
    }
}

impl fmt::Debug for EndExec {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl DisplayAs for EndExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for EndExec {
    fn name(&self) -> &str {
        "EndExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(
        self: Arc<Self>,
        mut children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Self::over(children.swap_remove(0), self.end.clone(), self.task.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let Some(task) = self.task.clone() else {
            return internal_err!("Only an executor runs a job's plan.");
        };
        let (input, schema) = (self.input.execute(partition, context)?, self.schema());
        let batches = match self.end.clone() {
            End::Stage => input.map_err(move |error| task.note(error)).boxed(),
            End::Deliver => stream::once(async move { task.deliver(input).await })
                .try_filter_map(async |()| Ok(None))
                .boxed(),
            End::Read(read) => {
                let number = |batch: &RecordBatch| batch.column(0).as_primitive::<UInt32Type>().value(0);
                input
                    .map_ok(move |batch| into_stream(&read.schema, task.read(&read, number(&batch))))
                    .try_flatten()
                    .boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}
