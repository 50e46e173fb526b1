//! A row group that is being encoded: on the writer's own thread, or on another beside later ones.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::errors::{ParquetError, Result};
use rayon::prelude::*;

use super::schema;

/// For each column, the encoders of its leaves.
pub(super) struct Encoders(Vec<Vec<ArrowColumnWriter>>);

impl Encoders {
    pub fn new(schema: &Schema, leaves: Vec<ArrowColumnWriter>) -> Self {
        let mut leaves = leaves.into_iter();
        Self(
            schema
                .fields()
                .iter()
                .map(|field| leaves.by_ref().take(schema::leaves(field).len()).collect())
                .collect(),
        )
    }

    /// It takes up to so many `threads`, each for some of the columns.
    pub fn write(&mut self, batch: &RecordBatch, threads: usize) -> Result<()> {
        let share = self.0.len() / threads.max(1);
        let columns = self.0.par_iter_mut().zip(&batch.schema_ref().fields()[..]).zip(batch.columns());
        columns.with_min_len(share).try_for_each(|((column, field), array)| {
            compute_leaves(field, array)?.iter().zip(column).try_for_each(|(leaf, writer)| writer.write(leaf))
        })
    }

    pub fn sum(&self, size: fn(&ArrowColumnWriter) -> usize) -> usize {
        self.0.iter().flatten().map(size).sum()
    }

    pub fn close(self) -> Result<Vec<ArrowColumnChunk>> {
        self.0.into_iter().flatten().map(ArrowColumnWriter::close).collect()
    }
}

/// Encoders on a thread of their own, for which batches queue.
pub(super) struct Lane {
    batches: Option<mpsc::Sender<RecordBatch>>,
    thread: JoinHandle<Result<Vec<ArrowColumnChunk>>>,
}

impl Lane {
    pub fn start(mut encoders: Encoders) -> Result<Self> {
        let (batches, queue) = mpsc::channel();
        let thread = thread::Builder::new().name(crate::COMPUTE.to_owned()).spawn(move || {
            queue.into_iter().try_for_each(|batch| encoders.write(&batch, 1))?;
            encoders.close()
        })?;
        Ok(Self { batches: Some(batches), thread })
    }

    /// If the thread has failed, `close` tells why.
    pub fn write(&self, batch: &RecordBatch) {
        self.batches.iter().for_each(|queue| drop(queue.send(batch.clone())));
    }

    /// No more batches will come.
    pub fn end(&mut self) {
        self.batches = None;
    }

    pub fn close(mut self) -> Result<Vec<ArrowColumnChunk>> {
        self.end();
        self.thread.join().map_err(|_| ParquetError::General("an encoder has crashed".to_owned()))?
    }
}
