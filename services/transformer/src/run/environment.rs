//! Gives the binder the tables and the rows that it asks for.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use gristmill_connector_api::{Context, Error, PendingCommit};
use gristmill_flow_script::{self as script, Endpoint, Environment, Table};

use super::{Opened, Run};
use crate::engine::failure;
use crate::requests;
use crate::source::Reader;
use crate::spool::bytes_of;

/// Of a cache sink, or of a pivot's values.
const LARGEST_CACHE: usize = 256 << 20;

impl Run<'_> {
    fn open(&mut self, endpoint: &Endpoint) -> script::Result<Table> {
        let source = Arc::new(self.settings.source(endpoint).map_err(script::Error::caused_by)?);
        let rows = self.rows_of(&endpoint.name);
        let context = Context { pending_commit: PendingCommit::default(), ..self.reading.clone() };
        let (commit, reader) =
            (context.pending_commit.clone(), Reader::new(source.clone(), endpoint, context, rows.clone()));
        let (table, files) = self.waiter.wait(reader.open(&self.engine)).map_err(script::Error::caused_by)?;
        let doomed = self.doom(&endpoint.name, &source, files);
        self.sources.insert(endpoint.name.clone(), Opened { source, rows, doomed, commit });
        Ok(table)
    }

    fn kept(&self, plan: LogicalPlan) -> script::Result<Table> {
        let spool = self.waiter.wait(self.engine.keep(&plan)).map_err(script::Error::caused_by)?;
        Ok(spool
            .into_table(plan.schema().fields().iter().map(|own| own.as_ref().clone().with_nullable(true))))
    }

    fn answers(&self, endpoint: &Endpoint, plan: LogicalPlan) -> script::Result<Table> {
        let (fields, mut answers) = (script::answered(plan.schema().inner()), self.engine.spool());
        let calling = async {
            let call = self.settings.call(endpoint)?;
            if self.is_preview && !call.method.is_safe() {
                let message = format!(
                    "A preview changes nothing, so it sends no {}. Preview an earlier step.",
                    call.method
                );
                return Err(Error::user("DataFlowFailed", message));
            }
            let rows = self.engine.keep(&plan).await?;
            requests::call((&call, endpoint), &self.reading, rows, (&mut answers, &fields)).await
        };
        self.waiter.wait(calling).map_err(script::Error::caused_by)?;
        Ok(answers.into_table(fields))
    }

    fn collected(&self, plan: LogicalPlan) -> script::Result<RecordBatch> {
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

    /// Executors bind the flow by the same answers.
    fn noted<T>(&self, answer: script::Result<T>, rows: fn(&T) -> RecordBatch) -> script::Result<T> {
        self.engine.driver.iter().for_each(|driver| driver.note(answer.as_ref().ok().map(rows)));
        answer
    }
}

fn columns(table: &Table) -> RecordBatch {
    RecordBatch::new_empty(table.schema())
}

impl Environment for Run<'_> {
    fn source(&mut self, endpoint: &Endpoint) -> script::Result<Table> {
        let table = self.open(endpoint);
        self.noted(table, columns)
    }

    fn keep(&mut self, plan: LogicalPlan) -> script::Result<Table> {
        self.noted(self.kept(plan), columns)
    }

    fn call(&mut self, endpoint: &Endpoint, plan: LogicalPlan) -> script::Result<Table> {
        self.noted(self.answers(endpoint, plan), columns)
    }

    fn collect(&mut self, plan: LogicalPlan) -> script::Result<RecordBatch> {
        self.noted(self.collected(plan), RecordBatch::clone)
    }

    fn rows_of(&mut self, step: &str) -> Arc<AtomicU64> {
        self.assignment.tracker.rows_of(step)
    }

    fn nulls_of(&mut self, source: &str, column: &str) -> Arc<AtomicU64> {
        self.nulls.entry((source.to_owned(), column.to_owned())).or_default().clone()
    }
}
