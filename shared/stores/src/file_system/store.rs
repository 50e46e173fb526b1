//! A folder on the worker's machine, as a store.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{Context, Error, Result};
use gristmill_files::path::split;
use gristmill_files::store::{
    Content, Entry, FileInfo, FileStore, Staged, Upload, already_exists, changed, content_of, forbidden,
    invalid_name, is_not_found, not_found, staged_path,
};
use itertools::Itertools;
use jiff::Timestamp;
use tempfile::TempPath;
use tokio::task::JoinSet;
use uuid::Uuid;

use super::threads::Threads;
use super::walk::Walk;

/// A file goes to the disk while it is written, so that its last sync has little to wait for.
const SYNC_STEP: usize = 8 << 20;
const RENAMES_PER_SYNC: usize = 128;

#[derive(Clone)]
pub(super) struct LocalStore {
    pub host: Arc<Path>,
    pub context: Context,
    threads: Arc<Threads>,
}

/// Whether `path` is made only of plain names, so that it cannot leave the folder it starts in.
pub(super) fn stays_inside(path: &str) -> bool {
    let plain = |name: &str| Path::new(name).components().eq([Component::Normal(name.as_ref())]);
    path.is_empty() || path.split('/').all(plain)
}

impl LocalStore {
    pub fn new(host: Arc<Path>, context: Context) -> Result<Self> {
        Ok(Self { host, context, threads: Arc::new(Threads::new()?) })
    }

    /// Where `path` is on this machine, if a definition may go there.
    pub fn locate(&self, path: &str) -> Result<PathBuf> {
        if !stays_inside(path) {
            let message = format!(
                "'{path}' cannot name a file in '{}': it has an empty name, '.' or '..' in it. Rename it.",
                self.host.display()
            );
            return Err(invalid_name(message));
        }
        let place = if path.is_empty() { self.host.to_path_buf() } else { self.host.join(path) };
        self.context.access.check_path(&place)?;
        Ok(place)
    }

    fn locate_staged(&self, path: &str, nonce: Uuid) -> Result<PathBuf> {
        self.locate(&staged_path(path, nonce))
    }

    async fn request<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _connection = self.context.connections.acquire().await;
        let store = self.clone();
        self.threads.run(move || work(&store)).await
    }

    fn find_now(&self, path: &str) -> Result<Option<FileInfo>> {
        let place = self.locate(path)?;
        match fs::metadata(&place).map_err(cannot_read(&place)) {
            Ok(metadata) => Ok(metadata.is_file().then(|| describe(path, &metadata))),
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn read_now(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let place = self.locate(path)?;
        // Looking first keeps a named pipe, which would block, from being opened.
        let info = self.find_now(path)?.ok_or_else(|| cannot_read(&place)(ErrorKind::NotFound.into()))?;
        let length = range.end.min(info.size).saturating_sub(range.start);
        let read = || {
            let mut file = File::open(&place)?;
            let mut bytes = Vec::with_capacity(length as usize);
            file.seek(SeekFrom::Start(range.start))?;
            (&file).take(length).read_to_end(&mut bytes)?;
            Ok((bytes, file.metadata()?))
        };
        let (bytes, after) = read().map_err(cannot_read(&place))?;
        let same = describe(path, &after) == info && version.is_none_or(|version| version == info.version);
        if !same || bytes.len() as u64 != length {
            return Err(changed(path));
        }
        Ok((info, bytes.into()))
    }

    /// The file is removed when the `TempPath` is dropped.
    fn create_staged(&self, upload: &Upload) -> Result<(File, TempPath)> {
        let target = self.locate(&upload.path)?;
        let place = self.locate_staged(&upload.path, upload.nonce)?;
        let create = || {
            let old = fs::metadata(&target).ok();
            if old.as_ref().is_some_and(Metadata::is_dir) {
                return Err(ErrorKind::IsADirectory.into());
            }
            place.parent().map(fs::create_dir_all).transpose()?;
            let file = File::create_new(&place)?;
            let guard = TempPath::try_from_path(&place)?;
            // Replacing a private file must not open it to others.
            old.map(|old| file.set_permissions(old.permissions())).transpose()?;
            Ok((file, guard))
        };
        create().map_err(cannot_write(&target))
    }

    async fn fill(&self, upload: &Upload, mut content: Content) -> Result<(Staged, TempPath)> {
        let (owned, target) = (upload.clone(), Arc::new(self.host.join(&upload.path)));
        let (file, guard) = self.request(move |store| store.create_staged(&owned)).await?;
        let (file, mut syncing, mut unsynced) = (Arc::new(file), JoinSet::new(), 0);
        while let Some(chunk) = content.try_next().await? {
            unsynced += chunk.len();
            let (written, place) = (file.clone(), target.clone());
            self.request(move |_| (&*written).write_all(&chunk).map_err(cannot_write(&place))).await?;
            // A failed sync is reported once, so none may go unheard.
            syncing.try_join_next().transpose()?.transpose().map_err(cannot_write(&target))?;
            if unsynced >= SYNC_STEP && syncing.is_empty() {
                let file = file.clone();
                syncing.spawn_blocking(move || sync_so_far(&file));
                unsynced = 0;
            }
        }
        syncing.join_next().await.transpose()?.transpose().map_err(cannot_write(&target))?;
        let close =
            move |_: &Self| file.sync_all().and_then(|()| file.metadata()).map_err(cannot_write(&target));
        let FileInfo { size, version, .. } = describe(&upload.path, &self.request(close).await?);
        Ok((upload.staged(size, version), guard))
    }

    fn publish_now(&self, files: &[Staged]) -> Result<()> {
        files.iter().try_for_each(|staged| self.rename(staged))?;
        files
            .iter()
            .map(|staged| split(&staged.path).0)
            .unique()
            .try_for_each(|folder| self.sync_folder(folder))
    }

    /// A rename survives a power cut once its folder is synced, which not every system can do.
    fn sync_folder(&self, folder: &str) -> Result<()> {
        let place = self.locate(folder)?;
        match File::open(&place).and_then(|folder| folder.sync_all()) {
            Err(error) if !cannot_sync(&error) => Err(cannot_write(&place)(error)),
            _ => Ok(()),
        }
    }

    fn rename(&self, staged: &Staged) -> Result<()> {
        let target = self.locate(&staged.path)?;
        match fs::rename(self.locate_staged(&staged.path, staged.nonce)?, &target) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if self.find_now(&staged.path)?.is_none_or(|file| file.version != staged.ticket) {
                    let message = format!(
                        "What was staged for '{}' is gone. Run the copy again, and let every worker see the same folder.",
                        target.display()
                    );
                    return Err(Error::system("StagedFileMissing", message));
                }
            }
            renamed => renamed.map_err(cannot_write(&target))?,
        }
        Ok(())
    }
}

#[async_trait]
impl FileStore for LocalStore {
    async fn probe(&self) -> Result<()> {
        self.request(|store| fs::read_dir(store.locate("")?).map(drop).map_err(cannot_read(&store.host)))
            .await
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        let pages = stream::try_unfold(Walk::new(folder, start, recursive), move |mut walk| {
            self.request(move |store| Ok(walk.next_page(store)?.map(|entries| (entries, walk))))
        });
        pages.map_ok(|entries| stream::iter(entries).map(Ok)).try_flatten().boxed()
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let (path, version) = (path.to_owned(), version.map(str::to_owned));
        self.request(move |store| store.read_now(&path, range, version.as_deref())).await
    }

    async fn delete(&self, file: &FileInfo) -> Result<()> {
        let place = self.locate(&file.path)?;
        self.request(move |_| fs::remove_file(&place).map_err(cannot_delete(&place))).await
    }

    async fn folder_times(&self, path: &str) -> Result<[Option<Timestamp>; 2]> {
        let place = self.locate(path)?;
        let folder =
            describe(path, &self.request(move |_| fs::metadata(&place).map_err(cannot_read(&place))).await?);
        Ok([folder.created, folder.modified])
    }

    async fn is_link(&self, path: &str) -> Result<bool> {
        let place = self.locate(path)?;
        self.request(move |_| Ok(place.is_symlink())).await
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        let place = self.locate(path)?;
        self.request(move |_| fs::remove_dir(&place).map_err(cannot_delete(&place))).await
    }

    /// Folders are made for the files that need them, so a copy of nothing leaves nothing.
    async fn prepare(&self, folder: &str) -> Result<()> {
        let folder = folder.to_owned();
        self.request(move |store| store.locate(&folder).map(drop)).await
    }

    async fn stage(&self, upload: &Upload, content: Content) -> Result<Staged> {
        let (staged, mut guard) = self.fill(upload, content).await?;
        guard.disable_cleanup(true);
        Ok(staged)
    }

    async fn publish(&self, staged: &Staged) -> Result<()> {
        self.publish_all(std::slice::from_ref(staged)).await
    }

    async fn publish_all(&self, files: &[Staged]) -> Result<()> {
        let publish = |some: &[Staged]| {
            let some = some.to_vec();
            self.request(move |store| store.publish_now(&some))
        };
        futures::future::try_join_all(files.chunks(RENAMES_PER_SYNC).map(publish)).await.map(drop)
    }

    async fn discard(&self, staged: &Staged) -> Result<()> {
        let place = self.locate_staged(&staged.path, staged.nonce)?;
        match fs::remove_file(&place) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot_write(&place)(error)),
            _ => Ok(()),
        }
    }

    async fn create(&self, upload: &Upload, content: Bytes) -> Result<()> {
        let (staged, file) = self.fill(upload, content_of(content)).await?;
        self.request(move |store| {
            let target = store.locate(&staged.path)?;
            file.persist_noclobber(&target).map_err(|failure| match failure.error.kind() {
                ErrorKind::AlreadyExists => already_exists(&staged.path),
                _ => cannot_write(&target)(failure.error),
            })?;
            store.sync_folder(split(&staged.path).0)
        })
        .await
    }

    async fn put(&self, upload: &Upload, content: Content) -> Result<u64> {
        let (staged, _guard) = self.fill(upload, content).await?;
        self.publish(&staged).await?;
        Ok(staged.size)
    }
}

pub(super) fn describe(path: &str, metadata: &Metadata) -> FileInfo {
    let modified = metadata.modified().ok().and_then(|time| Timestamp::try_from(time).ok());
    let version = format!("{:x}-{:x}", metadata.len(), modified.map_or(0, Timestamp::as_nanosecond));
    let created = metadata.created().ok().and_then(|time| Timestamp::try_from(time).ok());
    FileInfo {
        path: path.to_owned(),
        size: metadata.len(),
        modified,
        created,
        version,
        ..FileInfo::default()
    }
}

/// A large file gives back its cached pages as they reach the disk. Its next pages then reuse that memory,
/// and push out nothing else.
fn sync_so_far(file: &File) -> io::Result<()> {
    file.sync_data()?;
    #[cfg(target_os = "linux")]
    if file.metadata()?.len() > 64 << 20 {
        rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed).ok();
    }
    Ok(())
}

fn cannot_sync(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported | ErrorKind::PermissionDenied)
}

pub(super) fn cannot_read(place: &Path) -> impl Fn(io::Error) -> Error {
    move |error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => not_found(format!(
            "'{}' does not exist. Check the linked service's host and the dataset's path, letter case included.",
            place.display()
        )),
        _ => failure("read", place, &error),
    }
}

fn cannot_delete(place: &Path) -> impl Fn(io::Error) -> Error {
    move |error| {
        if error.kind() == ErrorKind::NotFound {
            cannot_read(place)(error)
        } else {
            failure("delete", place, &error)
        }
    }
}

fn cannot_write(place: &Path) -> impl Fn(io::Error) -> Error {
    move |error| failure("write", place, &error)
}

fn failure(verb: &str, place: &Path, error: &io::Error) -> Error {
    let cause = format!("Cannot {verb} '{}': {error}.", place.display());
    let with = |remedy: &str| format!("{cause} {remedy}");
    match error.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            forbidden(with("Let the user that runs Gristmill do so, or choose another folder."))
        }
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
            Error::user("DiskFull", with("Make room, or choose another folder."))
        }
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::AlreadyExists => {
            invalid_name(with("A file and a folder cannot share a name: rename one."))
        }
        ErrorKind::InvalidFilename | ErrorKind::InvalidInput => invalid_name(with("Choose another name.")),
        _ => Error::system("FileSystemOperationFailed", cause),
    }
}
