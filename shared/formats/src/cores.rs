//! Shares the cores among the large files in hand. Each core that a file uses takes memory, which would otherwise
//! grow with the files times the cores.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Each adds about 13 MiB to a copy of text.
const MOST: usize = 10;

/// For one kind of work. It counts its claims.
pub(crate) struct Cores(AtomicUsize);

pub(crate) struct Claim(&'static Cores);

impl Cores {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    pub fn claim(&'static self) -> Claim {
        self.0.fetch_add(1, Relaxed);
        Claim(self)
    }
}

impl Claim {
    /// Its share at present, which may be none.
    pub fn cores(&self) -> usize {
        rayon::current_num_threads().min(MOST) / self.0.0.load(Relaxed).max(1)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
    }
}
