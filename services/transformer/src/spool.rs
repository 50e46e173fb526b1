//! Rows that are kept for several readers: in memory while the budget lasts, and then in a file.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{
    ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::Statistics;
use datafusion::datasource::provider_as_source;
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::stream;
use gristmill_connector_api::{Result, Scratch};
use gristmill_flow_functions::{cast, json};
use gristmill_flow_script::{ORDINAL, Table};
use gristmill_rows::{BatchDecoder, BatchEncoder};
use serde_json::Value;

use crate::budget::Budget;
use crate::cluster::{JobTable, Leaves};
use crate::engine::{Sizes, failure, into_stream, ordered_plan, statistics};

/// The name of a batch's column that has each row as a JSON object. Its members are columns too.
pub(crate) const DOCUMENT: &str = "gristmill document";

#[derive(Debug)]
enum Kept {
    Memory(RecordBatch),
    /// The places of its schema and of its rows.
    File([Range<u64>; 2]),
}

/// Its batches may differ in their columns.
#[derive(Debug)]
pub(crate) struct Spool {
    /// Each with the number of rows before it.
    batches: Vec<(i64, Kept)>,
    rows: i64,
    bytes: usize,
    file: Scratch,
    memory: MemoryReservation,
    sizes: Arc<Sizes>,
}

/// Those of its own rows, whatever buffers it shares.
pub(crate) fn bytes_of(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|own| own.to_data().get_slice_memory_size().unwrap_or_default()).sum()
}

impl Spool {
    pub fn new(budget: &Budget, sizes: Arc<Sizes>) -> Self {
        let memory = MemoryConsumer::new("spool").register(&budget.spools);
        Self { batches: Vec::new(), rows: 0, bytes: 0, file: Scratch::in_memory_up_to(0), memory, sizes }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        self.bytes += bytes_of(&batch);
        self.sizes.cut(batch)?.into_iter().try_for_each(|part| self.keep(part))
    }

    fn keep(&mut self, batch: RecordBatch) -> Result<()> {
        let rows = batch.num_rows() as i64;
        let kept = if self.memory.try_grow(batch.get_array_memory_size()).is_ok() {
            Kept::Memory(batch)
        } else {
            let (schema, message) = BatchEncoder::default().encode(&batch)?;
            Kept::File([self.file.append(&schema.unwrap_or_default())?, self.file.append(&message)?])
        };
        self.batches.push((self.rows, kept));
        self.rows += rows;
        Ok(())
    }

    fn batch(&self, index: usize) -> Result<RecordBatch> {
        match &self.batches[index].1 {
            Kept::Memory(batch) => Ok(batch.clone()),
            Kept::File([schema, message]) => {
                let mut decoder = BatchDecoder::default();
                decoder.change_schema(self.file.read(schema.clone())?)?;
                Ok(decoder.decode(self.file.read(message.clone())?)?)
            }
        }
    }

    pub fn batches(self: Arc<Self>) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.batches.len()).map(move |index| self.batch(index))
    }

    pub fn into_table(self, columns: impl IntoIterator<Item = Field>) -> Table {
        let schema = with_ordinal(columns);
        provider_as_source(Arc::new(Scan { spool: Arc::new(self), schema, share: (0, 1) }))
    }

    /// These columns of every `step`th batch from `first` on.
    pub fn share(
        self: Arc<Self>,
        schema: SchemaRef,
        (first, step): (usize, usize),
    ) -> impl Iterator<Item = Result<RecordBatch>> {
        (first..self.batches.len()).step_by(step).map(move |index| self.conformed(index, &schema))
    }

    fn conformed(&self, index: usize, schema: &SchemaRef) -> Result<RecordBatch> {
        let (start, batch) = (self.batches[index].0, self.batch(index)?);
        conformed(&batch, schema, || Int64Array::from_iter_values(start..start + batch.num_rows() as i64))
    }
}

pub(crate) fn with_ordinal(columns: impl IntoIterator<Item = Field>) -> SchemaRef {
    let fields: Vec<_> = columns.into_iter().chain([Field::new(ORDINAL, DataType::Int64, false)]).collect();
    Arc::new(Schema::new(fields))
}

/// The columns of `schema`, which are found by name. One that the batch lacks is null.
pub(crate) fn conformed(
    batch: &RecordBatch,
    schema: &SchemaRef,
    ordinals: impl Fn() -> Int64Array,
) -> Result<RecordBatch> {
    let parse =
        |text: Option<&str>| serde_json::from_str::<Value>(text.unwrap_or_default()).unwrap_or_default();
    let documents: Option<Vec<_>> =
        batch.column_by_name(DOCUMENT).map(|own| own.as_string::<i32>().iter().map(parse).collect());
    let column = |field: &Arc<Field>| match (batch.column_by_name(field.name()), &documents) {
        _ if field.name() == ORDINAL => Ok(Arc::new(ordinals()) as ArrayRef),
        (Some(own), _) if own.data_type() == field.data_type() => Ok(own.clone()),
        (Some(own), _) => cast(own, field.data_type()).map_err(failure),
        (None, Some(documents)) => {
            let members: Vec<_> = documents
                .iter()
                .map(|own| gristmill_definitions::member(own, field.name()).map(|(_, value)| value))
                .collect();
            json::to_array(&members, field.data_type()).map_err(failure)
        }
        (None, None) => Ok(new_null_array(field.data_type(), batch.num_rows())),
    };
    let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(failure)
}

/// Some columns of a spool, for one of several threads.
#[derive(Debug)]
struct Scan {
    spool: Arc<Spool>,
    schema: SchemaRef,
    /// Its first batch, and how far apart its batches lie.
    share: (usize, usize),
}

#[async_trait]
impl TableProvider for Scan {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn statistics(&self) -> Option<Statistics> {
        Some(statistics(&self.schema, self.spool.rows as usize, self.spool.bytes))
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let schema =
            projection.map_or(Ok(self.schema.clone()), |wanted| self.schema.project(wanted).map(Arc::new))?;
        let threads = session.config().target_partitions().min(self.spool.batches.len()).max(1);
        if let Some(leaves) = session.config().get_extension::<Leaves>() {
            return leaves.read(JobTable::Spool(self.spool.clone()), schema, threads, None);
        }
        let share = |first| {
            Arc::new(Self { spool: self.spool.clone(), schema: schema.clone(), share: (first, threads) }) as _
        };
        ordered_plan(&schema, (0..threads).map(share).collect(), limit)
    }
}

impl PartitionStream for Scan {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        into_stream(&self.schema, stream::iter(self.spool.clone().share(self.schema.clone(), self.share)))
    }
}
