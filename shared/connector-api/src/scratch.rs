//! Room for what would otherwise grow in memory with the job.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::SpooledTempFile;

use crate::{Error, Result};

/// Bytes that move to a file in `TMPDIR` once they are many. The file has no name, so it is gone
/// when this is dropped or the process dies.
#[derive(Debug)]
pub struct Scratch(Mutex<(SpooledTempFile, u64)>);

impl Default for Scratch {
    fn default() -> Self {
        Self::in_memory_up_to(256 << 10)
    }
}

impl Scratch {
    pub fn in_memory_up_to(bytes: usize) -> Self {
        Self(Mutex::new((SpooledTempFile::new(bytes), 0)))
    }

    fn lock(&self) -> MutexGuard<'_, (SpooledTempFile, u64)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives where they are.
    pub fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let (file, end) = &mut *self.lock();
        file.seek(SeekFrom::Start(*end)).and_then(|_| file.write_all(bytes)).map_err(Self::failure)?;
        Ok(std::mem::replace(end, *end + bytes.len() as u64)..*end)
    }

    pub fn read(&self, place: Range<u64>) -> Result<Vec<u8>> {
        let (mut bytes, (file, _)) = (vec![0; (place.end - place.start) as usize], &mut *self.lock());
        file.seek(SeekFrom::Start(place.start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(Self::failure)?;
        Ok(bytes)
    }

    /// What is appended next takes the place of all that it holds.
    pub fn clear(&self) {
        self.lock().1 = 0;
    }

    /// For any temporary file.
    pub fn failure(error: io::Error) -> Error {
        let message = format!(
            "A temporary file cannot be kept in '{}': {error}. Make room there, or set TMPDIR to another folder.",
            std::env::temp_dir().display()
        );
        Error::system("SpoolFailed", message)
    }
}
