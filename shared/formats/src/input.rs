//! A file in a store, as the formats see it.

use std::io::{self, BufRead, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use gristmill_connector_api::{Result, Scratch};

use crate::read::unreadable;

/// A format takes it in the way that it needs, whichever way it comes.
pub enum Input<'a> {
    Ranges(Arc<dyn RandomAccess>),
    /// From a store without ranges, a decompressor or an archive. A store's error travels inside the `io::Error`.
    Stream(Box<dyn BufRead + 'a>),
}

impl<'a> Input<'a> {
    pub fn into_stream(self) -> Box<dyn BufRead + 'a> {
        match self {
            Self::Ranges(file) => Box::new(Cursor::new(file)),
            Self::Stream(stream) => stream,
        }
    }

    /// A stream is first copied to a temporary file.
    pub fn into_random_access(self, name: &str) -> Result<Arc<dyn RandomAccess>> {
        let mut stream = match self {
            Self::Ranges(file) => return Ok(file),
            Self::Stream(stream) => stream,
        };
        let mut copy = TemporaryCopy { bytes: Scratch::default(), size: 0 };
        loop {
            let chunk = stream.fill_buf().map_err(unreadable(name))?;
            let count = chunk.len();
            if count == 0 {
                return Ok(Arc::new(copy));
            }
            copy.size = copy.bytes.append(chunk)?.end;
            stream.consume(count);
        }
    }
}

struct TemporaryCopy {
    bytes: Scratch,
    size: u64,
}

impl RandomAccess for TemporaryCopy {
    fn size(&self) -> u64 {
        self.size
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        self.bytes.read(range).map(Bytes::from)
    }
}

pub trait RandomAccess: Send + Sync {
    fn size(&self) -> u64;

    /// All of `range`, which lies within the file. It blocks.
    fn read_at(&self, range: Range<u64>) -> Result<Bytes>;

    /// Says that `range` is likely to be read next.
    fn expect(&self, _range: Range<u64>) {}
}

impl RandomAccess for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.slice(range.start as usize..range.end as usize))
    }
}

/// A file's first chunk is small, so that a preview or a first row comes quickly.
pub const FIRST_CHUNK: u64 = 1 << 19;
const CHUNK: u64 = 2 << 20;

/// Reads a file in order, one chunk ahead. A store's error travels inside the `io::Error`.
pub(crate) struct Cursor {
    file: Arc<dyn RandomAccess>,
    /// What is left of the chunk that ends at `end`.
    chunk: Bytes,
    end: u64,
}

impl Cursor {
    pub fn new(file: Arc<dyn RandomAccess>) -> Self {
        Self { file, chunk: Bytes::new(), end: 0 }
    }
}

impl BufRead for Cursor {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !self.chunk.is_empty() {
            return Ok(&self.chunk);
        }
        let size = self.file.size();
        let after = |start: u64| start..size.min(start + if start == 0 { FIRST_CHUNK } else { CHUNK });
        if self.end < size {
            self.chunk = self.file.read_at(after(self.end))?;
            self.end = after(self.end).end;
            if self.end < size {
                self.file.expect(after(self.end));
            }
        }
        Ok(&self.chunk)
    }

    fn consume(&mut self, count: usize) {
        self.chunk.advance(count);
    }
}

impl Read for Cursor {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = self.end - self.chunk.len() as u64;
        let target = match to {
            SeekFrom::Start(target) => Some(target),
            SeekFrom::Current(offset) => position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.file.size().checked_add_signed(offset),
        };
        let target = target.ok_or(io::ErrorKind::InvalidInput)?;
        if (position..=self.end).contains(&target) {
            self.consume((target - position) as usize);
        } else {
            (self.chunk, self.end) = (Bytes::new(), target);
        }
        Ok(target)
    }
}
