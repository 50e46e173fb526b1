//! Goes through a file's row groups in order, and takes each in the quickest way that suits it.

use std::sync::Arc;
use std::thread;

use arrow_array::RecordBatch;
use gristmill_connector_api::{Piece, Result};
use gristmill_rows::Rows;

use super::ahead::{Ahead, MOST_COLUMNS};
use super::pages::Pages;
use super::passing::Passing;
use super::reader::{Batches, Reader, chunks, converted, damaged};
use super::sifting::Sifting;
use crate::input::RandomAccess;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit, ReadRequest, RowGroups};

pub(super) fn read(file: Arc<dyn RandomAccess>, request: &ReadRequest, emit: Emit) -> Result<()> {
    let pages = Pages::new(file.clone());
    let reader = &Reader::open(&pages, request.name, request.projection)?;
    let groups = reader.metadata.metadata().row_groups();
    let chosen = request.choose.map(|choose| choose(&reader.metadata));
    let is_chosen = |index: &usize| chosen.as_ref().is_none_or(|chosen| chosen.binary_search(index).is_ok());
    let chunks_of = |index: usize| chunks(&groups[index], &reader.leaves);
    pages.blocks().expect((0..groups.len()).filter(is_chosen).flat_map(chunks_of).collect());

    let mut held = Held { reader, batches: Vec::new(), rows: 0, bytes: 0, earlier: 0 };
    let mut passing = request.sink_encoding.and_then(|encoding| {
        let batches = [&RecordBatch::new_empty(reader.schema.clone()), &held.take().ok()?.batch];
        Passing::new(reader, file.clone(), encoding, batches)
    });
    let mut sifting = request.sift.and_then(|sift| Sifting::new(reader, sift));
    let sizes: Vec<_> = (0..groups.len()).map(|index| reader.bytes_of(index)).collect();
    let apart = |index| {
        let own = Pages::new(file.clone());
        own.blocks().make_room_for(reader.leaves.len());
        own.blocks().expect(chunks_of(index).collect());
        reader.group(&own, index).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    };
    thread::scope(|scope| {
        let (mut ahead, mut position) = (Ahead::new(scope), 0u64);
        for (index, rows) in reader.metadata.rows().into_iter().enumerate() {
            let earlier = position;
            position = position.saturating_add(rows);
            if !is_chosen(&index) {
                continue;
            } else if let Some(encoded) = passing.as_mut().map_or(Ok(None), |own| own.take(index))? {
                emit(Piece::Rows(held.take()?))?;
                emit(Piece::Encoded(encoded))?;
                continue;
            }
            // The sink takes them only if the file's first group is one.
            passing.take_if(|_| index == 0);
            pages.blocks().move_on_to(chunks_of(index));
            if let Some(sifted) = sifting.as_mut().and_then(|own| own.take(&pages, index, earlier)) {
                let before = (!held.batches.is_empty()).then(|| held.take()).transpose()?;
                before.into_iter().chain(sifted).try_for_each(|rows| emit(Piece::Rows(rows)))?;
                continue;
            }
            let started = ahead.take(index)?;
            // A preview needs only the first group, and a flow deals the groups out itself.
            if index > 0 && passing.is_none() && chosen.is_none() && reader.leaves.len() <= MOST_COLUMNS {
                ahead.start(index, &sizes, &apart);
            }
            let batches = started.map_or_else(|| reader.group(&pages, index), Ok)?;
            let (expected, found) = (groups[index].num_rows(), held.add(batches, earlier, emit)?);
            if u64::try_from(expected) != Ok(found) {
                let cause = format!("a row group should have {expected} rows, and has {found}");
                return Err(damaged(&reader.name, &cause));
            }
        }
        emit(Piece::Rows(held.take()?))
    })
}

/// Small batches are joined, since each costs a sink about as much as a full one.
struct Held<'a> {
    reader: &'a Reader,
    batches: Vec<RecordBatch>,
    rows: usize,
    bytes: usize,
    /// The file's rows before them.
    earlier: u64,
}

impl Held<'_> {
    /// The `batches` follow so many `earlier` rows. It gives how many they have.
    fn add(&mut self, batches: Batches, earlier: u64, emit: Emit) -> Result<u64> {
        let mut position = earlier;
        for batch in batches {
            let batch = batch?;
            let has_room = self.rows + batch.num_rows() <= BATCH_ROWS && self.bytes < BATCH_BYTES / 2;
            if !(self.batches.is_empty() || (has_room && self.earlier + self.rows as u64 == position)) {
                emit(Piece::Rows(self.take()?))?;
            }
            self.earlier = position - self.rows as u64;
            position += batch.num_rows() as u64;
            self.rows += batch.num_rows();
            self.bytes += batch.get_array_memory_size();
            self.batches.push(batch);
        }
        Ok(position - earlier)
    }

    fn take(&mut self) -> Result<Rows> {
        let (reader, batches) = (self.reader, std::mem::take(&mut self.batches));
        (self.rows, self.bytes) = (0, 0);
        let batch = match &batches[..] {
            [only] => only.clone(),
            _ => arrow_select::concat::concat_batches(&reader.schema, &batches)
                .map_err(|cause| damaged(&reader.name, &cause))?,
        };
        converted(&reader.columns, &batch, reader.origin(self.earlier, batch.num_rows()))
    }
}
