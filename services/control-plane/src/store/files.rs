//! The files beside the database: its key, and the locks that say who is using it.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::Path;

use tempfile::NamedTempFile;

use super::{Error, Mode, Result};

pub(super) const KEY_LENGTH: usize = 32;

/// Held for as long as the process uses the state. The system releases it when the process dies.
pub(super) enum StateLock {
    Server { _lock: File },
    Run(NamedTempFile),
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::File { path: path.to_owned(), cause }
}

/// Opens a file that only its owner may read, and creates it if need be.
fn open_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

/// The key, and its file, which stays locked so that one process at a time runs the migrations.
pub(super) fn prepare(state: &Path) -> Result<([u8; KEY_LENGTH], File)> {
    state.parent().map(std::fs::create_dir_all).transpose().map_err(failure(state))?;
    let path = state.with_added_extension("key");
    let read_or_make = || {
        let (mut file, mut key) = (open_private(&path)?, [0; KEY_LENGTH]);
        file.lock()?;
        if file.metadata()?.len() == 0 {
            getrandom::fill(&mut key).map_err(io::Error::other)?;
            file.write_all(&key)?;
            file.sync_all()?;
        } else {
            file.read_exact(&mut key)?;
        }
        Ok((key, file))
    };
    let prepared = read_or_make().map_err(|cause: io::Error| match cause.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::Damaged { path: path.clone(), cause: "the key is cut short".to_owned() }
        }
        _ => failure(&path)(cause),
    })?;
    // Closing any handle on an open database would drop SQLite's own locks on it.
    if !state.exists() {
        open_private(state).map_err(failure(state))?;
    }
    Ok(prepared)
}

impl StateLock {
    pub fn new(state: &Path, mode: Mode) -> Result<Self> {
        if mode == Mode::Server {
            let path = state.with_added_extension("server");
            let file = open_private(&path).map_err(failure(&path))?;
            return match file.try_lock() {
                Ok(()) => Ok(Self::Server { _lock: file }),
                Err(TryLockError::WouldBlock) => Err(Error::InUse(state.to_owned())),
                Err(TryLockError::Error(cause)) => Err(failure(&path)(cause)),
            };
        }
        let prefix = Path::new(state.file_name().unwrap_or_default()).with_added_extension("run-");
        let file = tempfile::Builder::new().prefix(&prefix).tempfile_in(state.with_file_name("."));
        file.and_then(|file| file.as_file().lock().map(|()| Self::Run(file))).map_err(failure(state))
    }

    /// What marks this process's runs as its own.
    pub fn owner(&self) -> Option<&str> {
        match self {
            Self::Server { .. } => None,
            Self::Run(file) => file.path().file_name()?.to_str(),
        }
    }
}

/// Whether the process that owned a run has ended. If so, its lock file is removed.
pub(super) fn is_gone(state: &Path, owner: &str) -> bool {
    let path = state.with_file_name(owner);
    match File::open(&path) {
        Ok(file) => file.try_lock().is_ok() && std::fs::remove_file(&path).is_ok(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}
