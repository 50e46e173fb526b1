//! Holds a chunk's pages as they are written, so that no buffer is moved as it grows.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use bytes::{Buf, Bytes};
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

#[derive(Clone, Default)]
pub(crate) struct WrittenPages(VecDeque<Bytes>);

impl Write for WrittenPages {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.extend((!bytes.is_empty()).then(|| Bytes::copy_from_slice(bytes)));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for WrittenPages {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.0.front_mut().map_or(Ok(0), |piece| piece.reader().read(into));
        self.0.pop_front_if(|piece| piece.is_empty());
        count
    }
}

impl Length for WrittenPages {
    fn len(&self) -> u64 {
        self.0.iter().map(|piece| piece.len() as u64).sum()
    }
}

impl ChunkReader for WrittenPages {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        let mut rest = self.clone();
        io::copy(&mut Read::by_ref(&mut rest).take(start), &mut io::sink())?;
        Ok(rest)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes).map(|()| bytes.into()).map_err(ParquetError::from)
    }
}
