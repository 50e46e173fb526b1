//! Reads one text on several threads.
//!
//! Where a record starts is known only from the text's start, since a line break may be within quotes. So the
//! text ahead is cut where records seem to start, and each part is read on that guess. A part counts only if the
//! reader arrives exactly at its start. It ends before the first record that is anything but sound, and the
//! reader itself goes on from there. A wrong guess thus costs time, and changes nothing.

use std::collections::VecDeque;
use std::ops::Range;

use gristmill_connector_api::{Piece, Result};
use gristmill_rows::Rows;
use rayon::prelude::*;

use crate::cores::{Claim, Cores};
use crate::encoding::Text;
use crate::{BATCH_BYTES, BATCH_ROWS, Emit};

static READING: Cores = Cores::new();

/// A format of text whose records can be read from the start of any.
pub(crate) trait Divisible: Sync {
    /// A position after `from` at which a record seems to start.
    fn guess_start(&self, text: &str, from: usize) -> Option<usize>;

    /// Reads the sound records that start in `range`, from its start on. Its lines count from 0.
    fn read(&self, text: &str, range: Range<usize>) -> Result<Part>;
}

#[derive(Default)]
pub(crate) struct Part {
    pub batches: Vec<Rows>,
    pub length: usize,
    pub line_breaks: u64,
}

/// What a part's reader emits to.
pub(crate) fn keep(batches: &mut Vec<Rows>, piece: Piece) -> Result<()> {
    if let Piece::Rows(rows) = piece {
        batches.push(rows);
    }
    Ok(())
}

impl Part {
    /// It starts on `line`.
    pub fn emit(self, line: u64, emit: Emit) -> Result<()> {
        self.batches.into_iter().try_for_each(|mut rows| {
            rows.origin.positions.iter_mut().for_each(|position| *position += line);
            emit(Piece::Rows(rows))
        })
    }
}

/// Its places count from the start of the whole text.
pub(crate) struct Parts {
    ready: VecDeque<(u64, Part)>,
    /// Where the next are cut.
    next: u64,
    longest: usize,
    claim: Option<Claim>,
}

impl Default for Parts {
    /// A small file has none, and a preview has its rows before any is read.
    fn default() -> Self {
        Self { ready: VecDeque::new(), next: BATCH_BYTES as u64, longest: BATCH_BYTES, claim: None }
    }
}

impl Parts {
    /// The reader should next ask at the first record that starts at or after this place in the window.
    pub fn next_stop(&self, text: &Text) -> usize {
        let place = self.ready.front().map_or(self.next, |(start, _)| *start);
        usize::try_from(place.saturating_sub(text.dropped)).unwrap_or(usize::MAX)
    }

    /// For a reader whose rules have changed since they were read.
    pub fn forget(&mut self) {
        self.ready.clear();
    }

    /// The part that starts with the record `at`, which is on `line`. It may move the window, and `at` with it.
    pub fn take(
        &mut self,
        text: &mut Text,
        at: &mut usize,
        line: u64,
        format: &impl Divisible,
    ) -> Result<Option<Part>> {
        let place = text.dropped + *at as u64;
        while self.ready.pop_front_if(|(start, _)| *start < place).is_some() {}
        if place >= self.next {
            // Most parts are then one batch, and nearly a full one.
            let length = ((place / line) as usize * BATCH_ROWS).clamp(1, self.longest) / 16 * 15 + 1;
            let count = self.claim.get_or_insert_with(|| READING.claim()).cores().max(2);
            text.look_ahead(at, line, count * length + length / 8)?;
            self.read(text, cuts(&text.window, *at, length, count, format), format)?;
        }
        Ok(self.ready.pop_front_if(|(start, _)| *start == place).map(|(_, part)| part))
    }

    fn read(&mut self, text: &Text, cuts: Vec<usize>, format: &impl Divisible) -> Result<()> {
        let (window, dropped) = (text.window.as_str(), text.dropped);
        let read = |ends: &[usize]| {
            // A record is known to have ended only by what follows it.
            let seen = &window[..window.floor_char_boundary(ends[1] + 128)];
            Ok((dropped + ends[0] as u64, format.read(seen, ends[0]..ends[1])?))
        };
        self.ready = cuts.par_windows(2).map(read).collect::<Result<_>>()?;
        self.ready.retain(|(_, part)| part.length > 0);
        let end = if let [_, .., last] = cuts[..] { last } else { window.len() + 1 };
        self.next = dropped + end as u64;
        Ok(())
    }
}

/// The ends of up to `count` parts of about this `length`, after the `start` of the first.
fn cuts(window: &str, start: usize, length: usize, count: usize, format: &impl Divisible) -> Vec<usize> {
    let next = |&cut: &usize| {
        let from = window.ceil_char_boundary(cut + length);
        format.guess_start(&window[..window.floor_char_boundary(from + length)], from)
    };
    std::iter::successors(Some(start), next).take(count + 1).collect()
}

#[cfg(test)]
impl Parts {
    /// None at all, and tiny ones from the second record on.
    pub fn none_and_many() -> [Self; 2] {
        [Self { next: u64::MAX, ..Self::default() }, Self { next: 16, longest: 96, ..Self::default() }]
    }
}
