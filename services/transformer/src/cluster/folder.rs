//! Where an executor keeps its shuffle files and spills.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = "gristmill-shuffle-";
const LOCK: &str = "lock";

/// Dropping it removes it. Its lock tells other processes that its own is alive.
#[derive(Debug)]
pub(super) struct WorkFolder {
    _lock: File,
    folder: TempDir,
}

impl WorkFolder {
    pub fn new(parent: &Path) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(parent)?;
        #[cfg(unix)]
        fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        // It gets its name only once it is held.
        let lock = tempfile::NamedTempFile::new_in(&folder)?;
        lock.as_file().lock()?;
        Ok(Self { _lock: lock.persist(folder.path().join(LOCK))?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Removes what a transformer that was killed has left.
pub(super) fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            fs::remove_dir_all(entry.path()).ok();
        }
    }
}

#[test]
fn only_a_folder_whose_process_has_gone_is_removed() {
    let parent = tempfile::tempdir().unwrap();
    let (live, WorkFolder { _lock: lock, folder }) =
        (WorkFolder::new(parent.path()).unwrap(), WorkFolder::new(parent.path()).unwrap());
    drop(lock);
    remove_abandoned(parent.path());
    assert_eq!((live.path().exists(), folder.path().exists()), (true, false));
}
