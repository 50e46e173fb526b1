//! The parts of a file that were read last. The reader takes a page of each column in turn, so it
//! comes back to as many blocks as the file has columns.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use gristmill_connector_api::{Result, Scratch};

const BLOCK: u64 = 1 << 18;
/// For a file of few columns.
const LARGEST_BLOCK: u64 = 1 << 20;
const IN_MEMORY: usize = 128;
/// A request costs about as much as reading so many bytes that are not wanted.
const LARGEST_GAP: u64 = 1 << 15;
const MOST_ON_DISK: usize = 4096;
/// Enough for a page's header, which is asked for a byte at a time.
const LEAST_READ: u64 = 1 << 10;

#[derive(Default)]
pub(super) struct Blocks {
    /// Each with its offset, the oldest first.
    latest: VecDeque<(u64, Bytes)>,
    /// By their offsets: where in `scratch` earlier ones are.
    earlier: BTreeMap<u64, Range<u64>>,
    scratch: Scratch,
    /// How many may be there.
    room: usize,
    /// How many of the usual size a block may stand for.
    factor: usize,
    /// The parts of the file that are to be read, by their ends.
    wanted: BTreeMap<u64, u64>,
}

impl Blocks {
    pub fn make_room_for(&mut self, columns: usize) {
        self.room = if columns > IN_MEMORY / 2 { (4 * columns).min(MOST_ON_DISK) } else { 0 };
        self.factor = (IN_MEMORY / 4 / columns.max(1)).min((LARGEST_BLOCK / BLOCK) as usize);
    }

    /// No block will reach beyond these `ranges`.
    pub fn expect(&mut self, mut ranges: Vec<Range<u64>>) {
        ranges.sort_unstable_by_key(|range| range.start);
        for Range { mut start, mut end } in ranges {
            if let Some(last) =
                self.wanted.last_entry().filter(|last| start <= last.key().saturating_add(LARGEST_GAP))
            {
                (end, start) = (end.max(*last.key()), last.remove());
            }
            self.wanted.insert(end, start);
        }
    }

    /// Frees the blocks that end before all these `ranges`, so that the next ones take their memory.
    pub fn move_on_to(&mut self, ranges: impl Iterator<Item = Range<u64>>) {
        let start = ranges.map(|range| range.start).min().unwrap_or(0);
        self.latest.retain(|(offset, block)| offset + block.len() as u64 > start);
    }

    /// Where a block that is read from `start` ends.
    pub fn end_of(&self, start: u64) -> u64 {
        match self.wanted.range(start + 1..).next().filter(|(_, first)| **first <= start) {
            Some((end, _)) => (start + BLOCK * self.factor.max(1) as u64).min(*end),
            None => start + BLOCK,
        }
    }

    /// At least the `wanted` bytes, from their start.
    pub fn find(&self, wanted: &Range<u64>) -> Result<Option<Bytes>> {
        let holds = |offset: u64, length: u64| offset <= wanted.start && wanted.end <= offset + length;
        if let Some((offset, block)) = self.latest.iter().find(|(at, block)| holds(*at, block.len() as u64)) {
            return Ok(Some(block.slice((wanted.start - offset) as usize..)));
        }
        let nearest = self.earlier.range(..=wanted.start).next_back();
        let Some((offset, place)) = nearest.filter(|(at, place)| holds(**at, place.end - place.start)) else {
            return Ok(None);
        };
        let start = place.start + (wanted.start - offset);
        let end = place.end.min(start + LEAST_READ.max(wanted.end - wanted.start));
        self.scratch.read(start..end).map(|bytes| Some(bytes.into()))
    }

    pub fn keep(&mut self, offset: u64, block: Bytes) -> Result<()> {
        self.latest.push_back((offset, block));
        let is_full = self.latest.len() > IN_MEMORY / self.factor.max(1);
        let Some((offset, block)) = self.latest.pop_front_if(|_| is_full).filter(|_| self.room > 0) else {
            return Ok(());
        };
        if self.earlier.len() >= self.room {
            self.earlier.clear();
            self.scratch.clear();
        }
        self.earlier.insert(offset, self.scratch.append(&block)?);
        Ok(())
    }
}
