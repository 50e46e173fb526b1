//! One column of texts that is being read.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use gristmill_rows::ColumnError;

/// What [`copy_short`] may overwrite past its end.
pub(crate) const SLACK: usize = 16;

/// Copies the first `length` bytes. A copy of a fixed length needs no call, so it takes what follows them too.
#[inline(always)]
pub(crate) fn copy_short(from: &[u8], length: usize, to: &mut [u8]) {
    match (from.first_chunk::<SLACK>(), to.first_chunk_mut::<SLACK>()) {
        (Some(from), Some(to)) if length <= SLACK => *to = u128::from_ne_bytes(*from).to_ne_bytes(),
        _ => copy_long(&from[..length], to),
    }
}

#[inline(never)]
fn copy_long(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}

/// The limits on a record and on a batch keep it far below the 2 GiB of its offsets.
pub(crate) struct Texts {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Texts {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(bytes + SLACK), offsets, nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    pub fn push(&mut self, text: Option<&str>) {
        self.bytes.extend_from_slice(text.unwrap_or_default().as_bytes());
        self.offsets.push(self.bytes.len() as i32);
        self.nulls.append(text.is_some());
    }

    /// Adds these `parts` of `text`, none of which is null.
    #[inline(always)]
    pub fn extend(&mut self, text: &[u8], parts: impl ExactSizeIterator<Item = Range<usize>> + Clone) {
        let (mut at, mut end) = (self.bytes.len(), self.bytes.len());
        self.nulls.append_n_non_nulls(parts.len());
        self.offsets.extend(parts.clone().map(|part| {
            end += part.len();
            end as i32
        }));
        self.bytes.resize(end + SLACK, 0);
        let bytes = &mut self.bytes[..];
        for part in parts {
            copy_short(&text[part.start..], part.len(), &mut bytes[at..]);
            at += part.len();
        }
        self.bytes.truncate(end);
    }

    /// Makes room for so many times what it holds.
    pub fn expect(&mut self, factor: usize) {
        self.bytes.reserve_exact(self.bytes.len() * factor + SLACK);
        self.offsets.reserve_exact(self.offsets.len() * factor);
    }

    /// It then has room for as much again.
    pub fn take(&mut self) -> Result<ArrayRef, ColumnError> {
        let next = Self::with_capacity(self.offsets.len(), self.bytes.len() * 9 / 8);
        let Self { bytes, offsets, mut nulls } = std::mem::replace(self, next);
        Ok(Arc::new(StringArray::try_new(OffsetBuffer::new(offsets.into()), bytes.into(), nulls.finish())?))
    }
}
