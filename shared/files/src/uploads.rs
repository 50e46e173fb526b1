//! The files of one write, on their way from a blocking writer into a store.

use std::collections::{HashSet, VecDeque};
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use base64::prelude::*;
use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    AccessControl, Error, ErrorKind, FileDetails, Meter, NameRules, Result, SpillList,
};
use md5::{Digest, Md5};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::blocking::{BlockingHandle, cancelled};
use super::store::{Content, FileStore, Staged, Upload, inconsistent, misnamed};

const CHUNK: usize = 1 << 20;
/// Parquet writes a row group at once, and should not wait long for the store meanwhile.
const CHUNKS_OF_ROWS: usize = 8;
/// Small files are mostly waiting, so several finish at once.
const FILES_IN_FLIGHT: usize = 16;
const BYTES_IN_FLIGHT: u64 = 16 << 20;
/// Files come by name, so two that would become one are mostly near each other, and fail long before the commit.
const LATEST_PATHS: usize = 1000;

/// Staged files, which are discarded if this is dropped with them in it.
pub struct StagedFiles {
    store: Arc<dyn FileStore>,
    pub files: SpillList<Staged>,
}

impl StagedFiles {
    fn of(store: Arc<dyn FileStore>) -> Self {
        Self { store, files: SpillList::default() }
    }
}

impl Drop for StagedFiles {
    fn drop(&mut self) {
        for file in self.files.iter() {
            if let Some(Err(error)) = async { self.store.discard(&file?).await }.now_or_never() {
                tracing::warn!(code = error.code, "a staged file was left behind");
            }
        }
    }
}

/// What holds for every file of one write.
#[derive(Clone, Copy, Default)]
pub struct UploadOptions {
    pub nonce: Uuid,
    pub block_size: Option<usize>,
    /// Whether each file is published as it ends, rather than staged. An archive's never is, since
    /// damage to it may show only at the archive's end.
    pub at_once: bool,
    /// `validateDataConsistency`.
    pub checks: bool,
    pub names: NameRules,
    /// Whether two files may come under one name, with no commit to find that out.
    pub remembers_paths: bool,
}

pub struct Uploads {
    runtime: BlockingHandle,
    meter: Arc<Meter>,
    options: UploadOptions,
    /// A digest of each path so far, or of the latest.
    paths: HashSet<Uuid>,
    opened: u64,
    /// Each with the bytes that it has been given.
    running: VecDeque<(AbortOnDropHandle<Result<StagedFiles>>, Arc<AtomicU64>)>,
    staged_files: StagedFiles,
}

/// Fails unless the file at `path` has the size that was written.
pub(super) async fn check_size(store: &dyn FileStore, path: &str, written: u64) -> Result<()> {
    match store.read(path, 0..0, None).await?.0.size {
        size if size == written => Ok(()),
        size => {
            let message = format!(
                "'{path}' has {size} bytes, and {written} were written. Copy it again when nothing else writes to it."
            );
            Err(inconsistent(message))
        }
    }
}

/// Sets `md5` when the content ends.
fn digested(content: Content, md5: Arc<OnceLock<String>>) -> Content {
    let next = |(mut content, mut digest, md5): (Content, Md5, Arc<OnceLock<String>>)| async move {
        let Some(chunk) = content.try_next().await? else {
            md5.get_or_init(|| BASE64_STANDARD.encode(digest.finalize()));
            return Ok(None);
        };
        digest.update(&chunk);
        Ok(Some((chunk, (content, digest, md5))))
    };
    stream::try_unfold((content, Md5::new(), md5), next).boxed()
}

pub(super) fn collision(path: &str) -> Error {
    let message =
        format!("Two source files would both become '{path}'. Rename one, or choose another 'copyBehavior'.");
    Error::user("DuplicateFileName", message)
}

impl Uploads {
    pub fn new(
        store: Arc<dyn FileStore>,
        runtime: BlockingHandle,
        meter: Arc<Meter>,
        options: UploadOptions,
    ) -> Self {
        Self {
            runtime,
            meter,
            options,
            paths: HashSet::new(),
            opened: 0,
            running: VecDeque::new(),
            staged_files: StagedFiles::of(store),
        }
    }

    fn claim(&mut self, path: &str) -> Result<()> {
        let rules = self.options.names;
        if let Some(cause) = (rules.refuse)(path) {
            return Err(misnamed(path, cause));
        }
        if self.paths.len() >= LATEST_PATHS && !self.options.remembers_paths {
            self.paths.clear();
        }
        self.opened += 1;
        let is_new = self.paths.insert(Uuid::new_v5(&self.options.nonce, rules.key(path).as_bytes()));
        if is_new { Ok(()) } else { Err(collision(path)) }
    }

    /// The file is whole once the sender has been used. If that is dropped instead, the upload fails.
    pub fn open(
        &mut self,
        (path, number_end): (String, Option<usize>),
        details: FileDetails,
    ) -> Result<(Output, oneshot::Sender<()>)> {
        self.settle(FILES_IN_FLIGHT - 1)?;
        self.claim(&path)?;
        let (chunks, mut received) = mpsc::channel(if self.options.at_once { 2 } else { CHUNKS_OF_ROWS });
        let (ending, ended) = oneshot::channel();
        let ending_or_error =
            stream::once(ended).filter_map(|sent| std::future::ready(sent.err().map(|_| Err(cancelled()))));
        let content = stream::poll_fn(move |context| received.poll_recv(context))
            .map(Ok)
            .chain(ending_or_error)
            .boxed();
        let UploadOptions { nonce, block_size, at_once, checks, .. } = self.options;
        let FileDetails { index, size, is_archive, attributes, access } = details;
        let md5 = checks.then(Arc::default);
        let content = md5.iter().cloned().fold(content, digested);
        let upload = Upload {
            nonce: Uuid::new_v5(&nonce, &self.opened.to_be_bytes()),
            path,
            block_size,
            attributes,
            access,
            md5,
        };
        let (store, meter, given) =
            (self.staged_files.store.clone(), self.meter.clone(), Arc::<AtomicU64>::default());
        let sending = self.runtime.spawn(async move {
            if !at_once || is_archive {
                let (staged, mut staged_files) =
                    (store.stage(&upload, content).await?, StagedFiles::of(store));
                return staged_files.files.push(Staged { number_end, ..staged }).map(|()| staged_files);
            }
            let written = store.put(&upload, content).await?;
            if checks {
                check_size(store.as_ref(), &upload.path, written).await?;
            }
            meter.checkpoint().add(index, size, written);
            meter.add_file();
            Ok(StagedFiles::of(store))
        });
        self.running.push_back((sending, given.clone()));
        Ok((
            Output {
                runtime: self.runtime.clone(),
                meter: self.meter.clone(),
                buffer: Vec::new(),
                chunks,
                given,
            },
            ending,
        ))
    }

    /// Forgets the file that was opened last, whose writer and sender have been dropped.
    pub fn give_up(&mut self) -> Result<()> {
        let Some((upload, given)) = self.running.pop_back() else { return Ok(()) };
        self.meter.take_back_bytes(given.load(Relaxed));
        match self.runtime.wait(upload)?? {
            Err(error) if error.kind != ErrorKind::Cancelled => Err(error),
            _ => Ok(()),
        }
    }

    pub fn put_folder(&mut self, path: String, access: AccessControl) -> Result<()> {
        self.settle(FILES_IN_FLIGHT - 1)?;
        if let Some(cause) = (self.options.names.refuse)(&path) {
            return Err(misnamed(&path, cause));
        }
        let store = self.staged_files.store.clone();
        let making = async move { store.put_folder(&path, &access).await.map(|()| StagedFiles::of(store)) };
        self.running.push_back((self.runtime.spawn(making), Arc::default()));
        Ok(())
    }

    fn settle(&mut self, keep: usize) -> Result<()> {
        while self.running.len() > keep
            || self.running.iter().map(|(_, given)| given.load(Relaxed)).sum::<u64>() > BYTES_IN_FLIGHT
        {
            if let Some((upload, _)) = self.running.pop_front() {
                let staged = std::mem::take(&mut self.runtime.wait(upload)???.files);
                staged.iter().try_for_each(|file| self.staged_files.files.push(file?))?;
            }
        }
        Ok(())
    }

    /// A failed upload stops its writer as cancelled. This gives the upload's own error, once the writer is dropped.
    pub fn cause_of(&mut self, error: Error) -> Error {
        if error.kind == ErrorKind::Cancelled { self.settle(0).err().unwrap_or(error) } else { error }
    }

    /// Waits for every upload. Each writer must have been dropped.
    pub fn finish(mut self) -> Result<StagedFiles> {
        self.settle(0).map(|()| self.staged_files)
    }
}

pub struct Output {
    runtime: BlockingHandle,
    meter: Arc<Meter>,
    buffer: Vec<u8>,
    chunks: mpsc::Sender<Bytes>,
    given: Arc<AtomicU64>,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = &bytes[..bytes.len().min(CHUNK - self.buffer.len())];
        // A file that has filled one chunk is likely to fill the next.
        self.buffer.reserve(if self.given.load(Relaxed) > 0 { CHUNK - self.buffer.len() } else { 0 });
        self.buffer.extend_from_slice(taken);
        if self.buffer.len() == CHUNK {
            self.flush()?;
        }
        Ok(taken.len())
    }

    /// It fails as cancelled when the upload has failed, whose own error tells why.
    fn flush(&mut self) -> io::Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let chunk = Bytes::from(std::mem::take(&mut self.buffer));
        self.meter.add_bytes(chunk.len() as u64);
        self.given.fetch_add(chunk.len() as u64, Relaxed);
        Ok(self.runtime.wait(self.chunks.send(chunk))?.map_err(|_| cancelled())?)
    }
}
