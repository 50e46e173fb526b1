//! Keeps the pages of a row group that is too large for memory until it is whole.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use gristmill_connector_api::{Error, Scratch};
use parquet::arrow::arrow_writer::{PageKey, PageStore, PageStoreArgs, PageStoreFactory};
use parquet::errors::{ParquetError, Result};

/// All columns share it.
#[derive(Debug)]
pub(super) struct Spill(pub Arc<Scratch>);

struct Chunk {
    scratch: Arc<Scratch>,
    pages: Vec<Range<u64>>,
}

fn failure(error: Error) -> ParquetError {
    std::io::Error::from(error).into()
}

impl PageStoreFactory for Spill {
    fn create(&self, _: &PageStoreArgs<'_>) -> Result<Box<dyn PageStore>> {
        Ok(Box::new(Chunk { scratch: self.0.clone(), pages: Vec::new() }))
    }
}

impl PageStore for Chunk {
    fn put(&mut self, page: Bytes) -> Result<PageKey> {
        self.pages.push(self.scratch.append(&page).map_err(failure)?);
        Ok(PageKey::new(self.pages.len() as u64 - 1))
    }

    fn take(&mut self, key: PageKey) -> Result<Bytes> {
        self.scratch.read(self.pages[key.get() as usize].clone()).map(Bytes::from).map_err(failure)
    }
}
