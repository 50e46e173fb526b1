//! Fetches and decodes small row groups before their turn, each on a thread of its own.

use std::collections::VecDeque;
use std::thread::{self, Scope, ScopedJoinHandle};

use arrow_array::RecordBatch;
use gristmill_connector_api::{Error, Result};

use super::CORES;
use super::reader::Batches;
use crate::cores::Claim;

/// Each adds about 25 MiB to a copy. As many cores again must be there to convert and write.
const THREADS: usize = 2;
/// Of the group in hand and those that have been started, by what the footer says.
const MOST_BYTES: u64 = 40 << 20;
/// Each column has buffers of its own.
pub(super) const MOST_COLUMNS: usize = 64;
/// Smaller groups share their requests to the store.
const LEAST_BYTES: u64 = 1 << 20;

pub(super) struct Ahead<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    /// Each with its position.
    started: VecDeque<(usize, ScopedJoinHandle<'scope, Batches>)>,
    claim: Option<Claim>,
}

impl<'scope, 'env> Ahead<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>) -> Self {
        Self { scope, started: VecDeque::new(), claim: None }
    }

    /// Starts as many as there is room for, after the group `in_hand`. `sizes` are those of all groups.
    pub fn start(&mut self, in_hand: usize, sizes: &[u64], open: &'env (dyn Fn(usize) -> Batches + Sync)) {
        for (index, &size) in sizes.iter().enumerate().skip(in_hand + 1 + self.started.len()) {
            let room = sizes[in_hand..index].iter().copied().fold(MOST_BYTES, u64::saturating_sub);
            if self.started.len() >= THREADS || !(LEAST_BYTES..=room).contains(&size) || !self.has_cores() {
                self.claim.take_if(|_| self.started.is_empty());
                return;
            }
            let thread = thread::Builder::new().name(crate::COMPUTE.to_owned());
            let Ok(thread) = thread.spawn_scoped(self.scope, move || decoded(open(index), size + size / 2))
            else {
                return;
            };
            self.started.push_back((index, thread));
        }
    }

    /// A share that is too small is left to the other files.
    fn has_cores(&mut self) -> bool {
        let claim = self.claim.take().unwrap_or_else(|| CORES.claim());
        self.claim = (claim.cores() >= 2 * THREADS).then_some(claim);
        self.claim.is_some()
    }

    /// `None` if that group has not been started.
    pub fn take(&mut self, index: usize) -> Result<Option<Batches>> {
        let started = self.started.pop_front_if(|(own, _)| *own == index);
        let lost = |_| Error::system("InternalError", "A row group was not decoded. Please report it.");
        started.map(|(_, thread)| thread.join().map_err(lost)).transpose()
    }
}

/// The same batches, of which about so many `bytes` are ready. A footer need not tell how large they are.
fn decoded(mut batches: Batches, bytes: u64) -> Batches {
    let (mut ready, mut held) = (Vec::new(), 0);
    while held < bytes {
        let Some(batch) = batches.next() else { return Box::new(ready.into_iter()) };
        held += batch.as_ref().map_or(bytes, |own| RecordBatch::get_array_memory_size(own) as u64);
        ready.push(batch);
    }
    Box::new(ready.into_iter().chain(batches))
}
