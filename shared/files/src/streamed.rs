//! A file that is read as a stream, by code that blocks.

use std::io::{self, BufRead, Read};

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use gristmill_connector_api::{Meter, Result};

use super::blocking::BlockingHandle;

/// A network's chunks are too small to be a piece each.
const PIECE: usize = 1 << 20;

/// A store's error travels inside the `io::Error`.
pub(super) struct StreamedFile<'a> {
    /// `None` after its end.
    content: Option<BoxStream<'a, Result<Bytes>>>,
    chunk: Bytes,
    runtime: &'a BlockingHandle,
    meter: &'a Meter,
}

impl<'a> StreamedFile<'a> {
    pub fn new(content: BoxStream<'a, Result<Bytes>>, runtime: &'a BlockingHandle, meter: &'a Meter) -> Self {
        Self { content: Some(content), chunk: Bytes::new(), runtime, meter }
    }

    /// Empty at the file's end.
    fn fill(&mut self) -> Result<&[u8]> {
        while self.chunk.is_empty()
            && let Some(content) = &mut self.content
        {
            match self.runtime.wait(content.try_next())?? {
                Some(chunk) => self.chunk = chunk,
                None => self.content = None,
            }
            self.meter.add_bytes(self.chunk.len() as u64);
        }
        Ok(&self.chunk)
    }

    fn next_piece(&mut self) -> Result<Option<Bytes>> {
        let mut piece = Vec::new();
        while piece.len() < PIECE && !self.fill()?.is_empty() {
            piece.extend_from_slice(&self.chunk.split_to(self.chunk.len().min(PIECE - piece.len())));
        }
        Ok((!piece.is_empty()).then(|| piece.into()))
    }

    pub fn chunks(mut self) -> impl Iterator<Item = Result<Bytes>> {
        std::iter::from_fn(move || self.next_piece().transpose())
    }
}

impl BufRead for StreamedFile<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        Ok(self.fill()?)
    }

    fn consume(&mut self, count: usize) {
        self.chunk.advance(count);
    }
}

impl Read for StreamedFile<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}
