//! Stops a small file that unpacks without end, before it fills the sink.

use std::cell::Cell;
use std::io::{self, Read};

use gristmill_connector_api::Error;

/// Any file may unpack to this much, and a larger one to this many times its size. Real data stays
/// below a hundred times, and deflate reaches a thousand on one repeated byte.
const FREE: u64 = 1 << 30;
const MOST_TIMES: u64 = 500;

/// One for a whole archive.
pub(crate) struct Inflation<'a> {
    name: &'a str,
    left: Cell<u64>,
}

impl<'a> Inflation<'a> {
    pub fn new(name: &'a str, size: u64) -> Self {
        Self { name, left: Cell::new(FREE.max(size.saturating_mul(MOST_TIMES))) }
    }

    fn add_unpacked(&self, count: usize) -> Result<(), Error> {
        let left = self.left.get().checked_sub(count as u64).ok_or_else(|| {
            let name = self.name;
            let message = format!("'{name}' unpacks to over 1 GiB, and over {MOST_TIMES} times its size. If it is sound, unpack it with another program.");
            Error::user("CompressedFileTooLarge", message)
        });
        left.map(|left| self.left.set(left))
    }

    pub fn watch<R: Read>(&'a self, unpacked: R) -> Watched<'a, R> {
        Watched(unpacked, self)
    }
}

pub(crate) struct Watched<'a, R>(R, &'a Inflation<'a>);

impl<R: Read> Read for Watched<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(out)?;
        self.1.add_unpacked(count)?;
        Ok(count)
    }
}

#[test]
fn a_large_file_may_unpack_to_more() {
    let inflation = Inflation::new("f", 10 << 20);
    assert!(inflation.add_unpacked(4 << 30).is_ok() && inflation.add_unpacked(1 << 30).is_err());
}
