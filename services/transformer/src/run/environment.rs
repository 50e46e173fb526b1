//! Gives the binder the tables and the rows that it asks for.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use gristmill_connector_api::{Error, Side};
use gristmill_flow_script::{self as script, Endpoint, Environment, Table};

use super::Run;
use crate::engine::failure;
use crate::source;
use crate::spool::bytes_of;

/// Of a cache sink, or of a pivot's values.
const LARGEST_CACHE: usize = 256 << 20;

impl Environment for Run<'_> {
    fn source(&mut self, endpoint: &Endpoint) -> script::Result<Table> {
        let source = self.settings.source(endpoint).map_err(script::Error::caused_by)?;
        let read = self.waiter.wait(async {
            let read = source::read(&source, endpoint, &self.reading, self.engine.spool()).await?;
            // A query that changes data is refused, since its rows are safe only much later.
            match self.reading.pending_commit.take() {
                Some(_) => Err(Error::user(
                    "DataFlowFailed",
                    "The source's query changes data, so it was undone. Use a Script activity for that.",
                )),
                None => Ok(read),
            }
        });
        // The readers' remedies name a Copy's settings.
        let in_own_words =
            |error: Error| Error { message: error.message.replace("skipLineCount", "skipLines"), ..error };
        let read = read.map_err(|error| script::Error::caused_by(in_own_words(error).on(Side::Source)))?;
        self.rows_of(&endpoint.name).store(read.rows, Relaxed);
        let doomed = self.doom(&endpoint.name, &source, read.files);
        self.sources.insert(endpoint.name.clone(), (source, read.rows, doomed));
        Ok(read.table)
    }

    fn keep(&mut self, plan: LogicalPlan) -> script::Result<Table> {
        let spool = self.waiter.wait(self.engine.keep(&plan)).map_err(script::Error::caused_by)?;
        Ok(spool
            .into_table(plan.schema().fields().iter().map(|own| own.as_ref().clone().with_nullable(true))))
    }

    fn collect(&mut self, plan: LogicalPlan) -> script::Result<RecordBatch> {
        let collecting = async {
            let (mut batches, mut all, mut bytes) = (self.engine.run(&plan).await?, Vec::new(), 0);
            while let Some(batch) = batches.try_next().await? {
                bytes += bytes_of(&batch);
                if bytes > LARGEST_CACHE {
                    return Err(Error::user(
                        "OutOfMemory",
                        format!("A cache holds at most {} MiB. Use a lookup or a join.", LARGEST_CACHE >> 20),
                    ));
                }
                all.push(batch);
            }
            concat_batches(&all.first().map_or(plan.schema().inner().clone(), RecordBatch::schema), &all)
                .map_err(failure)
        };
        self.waiter.wait(collecting).map_err(script::Error::caused_by)
    }

    fn rows_of(&mut self, step: &str) -> Arc<AtomicU64> {
        self.steps.entry(step.to_owned()).or_default().clone()
    }

    fn nulls_of(&mut self, source: &str, column: &str) -> Arc<AtomicU64> {
        self.nulls.entry((source.to_owned(), column.to_owned())).or_default().clone()
    }
}
