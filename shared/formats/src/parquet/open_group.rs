//! A row group that is being encoded: on the writer's own thread, or on another beside later ones.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowColumnWriter, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedRowGroupWriter;
use rayon::prelude::*;

use super::plain::{PlainChunk, WrittenPages};
use super::schema;
use crate::compression::Output;

enum Encoder {
    /// One for each of the column's leaves.
    Library(Vec<ArrowColumnWriter>),
    Plain(Box<PlainChunk>),
}

/// One leaf of a row group that is whole.
pub(super) enum Chunk {
    Library(ArrowColumnChunk),
    Plain(WrittenPages, ColumnCloseResult),
}

/// One for each column.
pub(super) struct Encoders(Vec<Encoder>);

impl Encoders {
    /// `plain` gives another encoder for the leaf at a position, if that is a column.
    pub fn new(
        schema: &Schema,
        leaves: Vec<ArrowColumnWriter>,
        plain: impl Fn(usize) -> Option<PlainChunk>,
    ) -> Self {
        let (count, mut leaves) = (leaves.len(), leaves.into_iter());
        let columns = schema.fields().iter().map(|field| {
            let other = plain(count - leaves.len());
            let own = leaves.by_ref().take(schema::leaves(field).len()).collect();
            other.map_or(Encoder::Library(own), |other| Encoder::Plain(Box::new(other)))
        });
        Self(columns.collect())
    }

    /// It takes up to so many `threads`, each for some of the columns.
    pub fn write(&mut self, batch: &RecordBatch, threads: usize) -> Result<()> {
        let share = self.0.len() / threads.max(1);
        let columns = self.0.par_iter_mut().zip(&batch.schema_ref().fields()[..]).zip(batch.columns());
        columns.with_min_len(share).try_for_each(|((column, field), array)| match column {
            Encoder::Plain(chunk) => chunk.write(array),
            Encoder::Library(writers) => {
                compute_leaves(field, array)?.iter().zip(writers).try_for_each(|(leaf, own)| own.write(leaf))
            }
        })
    }

    pub fn encoded_bytes(&self) -> usize {
        self.sum(ArrowColumnWriter::get_estimated_total_bytes, PlainChunk::encoded_bytes)
    }

    pub fn memory(&self) -> usize {
        self.sum(ArrowColumnWriter::memory_size, PlainChunk::memory)
    }

    fn sum(&self, library: fn(&ArrowColumnWriter) -> usize, plain: fn(&PlainChunk) -> usize) -> usize {
        let sizes = self.0.iter().map(|column| match column {
            Encoder::Library(writers) => writers.iter().map(library).sum(),
            Encoder::Plain(chunk) => plain(chunk),
        });
        sizes.sum()
    }

    pub fn close(self) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::new();
        for column in self.0 {
            match column {
                Encoder::Plain(chunk) => {
                    chunks.push(chunk.close().map(|(pages, close)| Chunk::Plain(pages, close))?)
                }
                Encoder::Library(writers) => writers
                    .into_iter()
                    .try_for_each(|own| own.close().map(|own| chunks.push(Chunk::Library(own))))?,
            }
        }
        Ok(chunks)
    }
}

impl Chunk {
    pub fn close_mut(&mut self) -> &mut ColumnCloseResult {
        match self {
            Self::Library(chunk) => chunk.close_mut(),
            Self::Plain(_, close) => close,
        }
    }

    pub fn append_to(self, group: &mut SerializedRowGroupWriter<Output>) -> Result<()> {
        match self {
            Self::Library(chunk) => chunk.append_to_row_group(group),
            Self::Plain(pages, close) => group.append_column(&pages, close),
        }
    }
}

/// Encoders on a thread of their own, for which batches queue.
pub(super) struct Lane {
    batches: Option<mpsc::Sender<RecordBatch>>,
    thread: JoinHandle<Result<Vec<Chunk>>>,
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

    pub fn close(mut self) -> Result<Vec<Chunk>> {
        self.end();
        self.thread.join().map_err(|_| ParquetError::General("an encoder has crashed".to_owned()))?
    }
}
