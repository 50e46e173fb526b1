//! What spools and scans of files have in common as the leaves of a plan.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Statistics;
use datafusion::common::stats::Precision::Inexact;
use datafusion::error::DataFusionError;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{Stream, TryStreamExt};
use gristmill_connector_api::Result;
use gristmill_flow_script::ORDINAL;

use super::failure;
use crate::budget::Budget;
use crate::spool::bytes_of;

const BATCHES_IN_A_BUDGET: usize = 512;

/// Keeps the batches of one flow small, since an operator must have room for several.
#[derive(Debug)]
pub(crate) struct Sizes {
    /// The average row of the batch or file in which that is largest.
    widest_row: AtomicUsize,
    largest_batch: usize,
}

impl Sizes {
    pub fn new(budget: &Budget) -> Self {
        Self { widest_row: 1.into(), largest_batch: budget.bytes / BATCHES_IN_A_BUDGET }
    }

    pub fn note_row(&self, bytes: usize) {
        self.widest_row.fetch_max(bytes, Relaxed);
    }

    pub fn rows_of_a_batch(&self) -> usize {
        (self.largest_batch / self.widest_row.load(Relaxed)).clamp(1, gristmill_rows::BATCH_ROWS)
    }

    /// Its rows, in batches that are neither empty nor too large.
    pub fn cut(&self, batch: RecordBatch) -> Result<Vec<RecordBatch>> {
        let rows = batch.num_rows();
        if rows == 0 {
            return Ok(Vec::new());
        }
        let row = bytes_of(&batch).div_ceil(rows).max(1);
        self.note_row(row);
        let step = (self.largest_batch / row).max(1);
        if rows <= step {
            return Ok(vec![batch]);
        }
        // A slice would be counted with all the memory that it shares.
        let part = |start: usize| {
            let positions = UInt64Array::from_iter_values(start as u64..rows.min(start + step) as u64);
            take_record_batch(&batch, &positions).map_err(failure)
        };
        (0..rows).step_by(step).map(part).collect()
    }
}

pub(crate) fn statistics(schema: &SchemaRef, rows: usize, bytes: usize) -> Statistics {
    Statistics::new_unknown(schema).with_num_rows(Inexact(rows)).with_total_byte_size(Inexact(bytes))
}

/// A table's order, if its ordinal is read.
pub(crate) fn by_ordinal(schema: &SchemaRef) -> Option<LexOrdering> {
    LexOrdering::new([PhysicalSortExpr::new_default(col(ORDINAL, schema).ok()?).nulls_last()])
}

/// Each of the `threads` gives its rows by rising ordinal.
pub(crate) fn ordered_plan(
    schema: &SchemaRef,
    threads: Vec<Arc<dyn PartitionStream>>,
    limit: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
    Ok(Arc::new(StreamingTableExec::try_new(
        schema.clone(),
        threads,
        None,
        by_ordinal(schema),
        false,
        limit,
    )?))
}

pub(crate) fn into_stream(
    schema: &SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
) -> SendableRecordBatchStream {
    let batches = batches.map_err(|error| DataFusionError::External(error.into()));
    Box::pin(RecordBatchStreamAdapter::new(schema.clone(), batches))
}
