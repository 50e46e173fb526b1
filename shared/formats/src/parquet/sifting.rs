//! Decodes the columns that a filter tests, and then of the other columns only the rows that pass.
//!
//! It gives up on any trouble. The group is then read whole, which tells what is wrong with it.

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBufferBuilder;
use arrow_schema::Schema;
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use gristmill_rows::{Origin, Rows};
use parquet::arrow::arrow_reader::{RowSelection, RowSelectionPolicy};

use super::columns::FileColumn;
use super::pages::Pages;
use super::reader::{Reader, checked, checked_batches, converted};
use super::{bands, batch_size};
use crate::{BATCH_BYTES, Sift};

/// Each gap between rows has its cost, so it is done only where at most one row in so many passes.
const LEAST_SPACING: usize = 24;
/// Of the rows that pass in one group, which are held together.
const MOST_BYTES: usize = 4 * BATCH_BYTES;
/// So many groups are read whole after one that was not worth it.
const PAUSE: usize = 16;

pub(super) struct Sifting<'a> {
    reader: &'a Reader,
    sift: &'a Sift,
    /// The positions among the reader's columns of those that are tested.
    tested: Vec<usize>,
    paused: usize,
}

impl<'a> Sifting<'a> {
    /// `None` unless some of the columns are tested and some are not.
    pub fn new(reader: &'a Reader, sift: &'a Sift) -> Option<Self> {
        let tested = sift.columns.select(reader.schema.fields().iter().map(|field| field.name().as_str()))?;
        Some(Self { reader, sift, tested, paused: 0 })
    }

    /// The rows that pass in the group at `index`, which follows so many `earlier` rows of the file.
    pub fn take(&mut self, pages: &Pages, index: usize, earlier: u64) -> Option<Vec<Rows>> {
        if self.paused > 0 {
            self.paused -= 1;
            return None;
        }
        let rows = self.passing(pages, index, earlier);
        if rows.is_none() {
            // A store's error must not be taken for the cause of a later one.
            pages.failure();
            self.paused = PAUSE;
        }
        rows
    }

    fn is_tested(&self, column: usize) -> bool {
        self.tested.binary_search(&column).is_ok()
    }

    fn columns(&self, tested: bool) -> impl Iterator<Item = &'a FileColumn> {
        let all = self.reader.columns.iter().enumerate();
        all.filter(move |(at, _)| self.is_tested(*at) == tested).map(|(_, column)| column)
    }

    fn leaves(&self, tested: bool) -> Vec<usize> {
        self.columns(tested).flat_map(|column| column.positions.clone()).collect()
    }

    fn passing(&self, pages: &Pages, index: usize, earlier: u64) -> Option<Vec<Rows>> {
        let (reader, group) = (self.reader, self.reader.metadata.metadata().row_group(index));
        checked(|| bands::of(pages, group, &reader.columns)).ok()?.is_empty().then_some(())?;
        let rows = checked(|| batch_size::rows(pages, group, &reader.leaves)).ok()?;
        let (passes, tested) = self.test(pages, index, earlier, rows)?;
        let mut places = passes.values().set_indices().map(|row| earlier + 1 + row as u64);
        let selection = RowSelection::from_filters(std::slice::from_ref(&passes));
        // By default the library may decode all the rows between those of a batch, and filter them.
        let others = reader
            .builder(pages, vec![index], &self.leaves(false), rows)
            .with_row_selection(selection)
            .with_row_selection_policy(RowSelectionPolicy::Selectors);
        let (mut all, mut done, mut bytes) = (Vec::new(), 0, 0);
        for others in checked_batches(checked(|| others.build()).ok()?) {
            let others = others.ok().filter(|own| done + own.num_rows() <= tested.num_rows())?;
            bytes += others.get_array_memory_size();
            (bytes <= MOST_BYTES).then_some(())?;
            let batch = self.together(&tested.slice(done, others.num_rows()), &others)?;
            let positions = places.by_ref().take(batch.num_rows()).collect();
            all.push(converted(&reader.columns, &batch, Origin { positions, ..reader.origin(0, 0) }).ok()?);
            done += batch.num_rows();
        }
        (done == tested.num_rows()).then_some(all)
    }

    /// Which of the group's rows pass, and their tested columns.
    fn test(
        &self,
        pages: &Pages,
        index: usize,
        earlier: u64,
        rows: usize,
    ) -> Option<(BooleanArray, RecordBatch)> {
        let reader = self.reader;
        let count = usize::try_from(reader.metadata.metadata().row_group(index).num_rows()).ok()?;
        let batches =
            checked(|| reader.builder(pages, vec![index], &self.leaves(true), rows).build()).ok()?;
        let (mut passes, mut kept, mut passed, mut bytes) = (BooleanBufferBuilder::new(0), Vec::new(), 0, 0);
        for batch in checked_batches(batches) {
            let batch = batch.ok()?;
            let origin = reader.origin(earlier + passes.len() as u64, batch.num_rows());
            let own = (self.sift.test)(converted(self.columns(true), &batch, origin).ok()?)?;
            passes.append_buffer(&own);
            let batch = filter_record_batch(&batch, &own.into()).ok()?;
            (passed, bytes) = (passed + batch.num_rows(), bytes + batch.get_array_memory_size());
            (passed <= count / LEAST_SPACING && bytes <= MOST_BYTES).then_some(())?;
            kept.push(batch);
        }
        let tested = concat_batches(kept.first()?.schema_ref(), &kept).ok()?;
        (passes.len() == count).then(|| (passes.finish().into(), tested))
    }

    /// The columns of both, in the file's order.
    fn together(&self, tested: &RecordBatch, others: &RecordBatch) -> Option<RecordBatch> {
        let mut sides = [others, tested].map(|own| own.schema_ref().fields().iter().zip(own.columns()));
        let columns = (0..self.reader.columns.len()).map(|at| {
            let (field, array) = sides[usize::from(self.is_tested(at))].next()?;
            Some((field.clone(), array.clone()))
        });
        let (fields, arrays): (Vec<_>, Vec<ArrayRef>) = columns.collect::<Option<_>>()?;
        RecordBatch::try_new(Schema::new(fields).into(), arrays).ok()
    }
}
