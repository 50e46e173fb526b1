//! Reads the files of one split, several ahead, on a thread of its own.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use base64::prelude::*;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use gristmill_connector_api::{
    AccessControl, Context, Error, ErrorKind, FileDetails, FileHeader, Gives, Meter, Piece, Result,
};
use gristmill_formats::{Emit, FIRST_CHUNK, RandomAccess};
use md5::{Digest, Md5};
use tokio::sync::mpsc::Sender;
use tokio_util::task::AbortOnDropHandle;

use super::bridge::{Bridge, abandoned};
use super::planning::Part;
use super::source::FileSource;
use super::store::{FileInfo, FileStore, inconsistent, misnamed};

/// Each file that is open holds its first chunk. After a large file, one more is enough to hide the wait.
const FILES_AHEAD: usize = 8;
const LEAST_FILES_AHEAD: usize = 2;
const BYTES_AHEAD: u64 = 16 << 20;
const RANGES_AHEAD: usize = 6;
const RANGE: u64 = 1 << 20;

pub(super) struct Reading {
    pub source: FileSource,
    pub store: Arc<dyn FileStore>,
    pub context: Context,
    pub bridge: Bridge,
}

/// As much of a path's access control as the copy preserves.
async fn preserved(store: &dyn FileStore, path: &str, context: &Context) -> Result<AccessControl> {
    let wanted = context.fidelity;
    let all = if wanted.keeps_access() { store.access(path).await? } else { AccessControl::default() };
    Ok(AccessControl {
        owner: all.owner.filter(|_| wanted.owner),
        group: all.group.filter(|_| wanted.group),
        acl: all.acl.filter(|_| wanted.acl),
        sticky: all.sticky && wanted.acl,
    })
}

impl Reading {
    pub fn run(&self, part: Part, output: &Sender<Piece>) -> Result<()> {
        let (bridge, meter) = (&self.bridge, &self.context.meter);
        let emit = |piece| bridge.wait(output.send(piece))?.map_err(|_| abandoned());
        let look = |path: String| {
            let (store, context) = (self.store.clone(), self.context.clone());
            bridge
                .spawn(async move { (preserved(store.as_ref(), &path, &context).await, path) })
                .err_into::<Error>()
        };
        let mut folders =
            part.folders.read(self.context.page_store.clone()).map_ok(look).try_buffered(FILES_AHEAD);
        while let Some(next) = bridge.wait(folders.next())? {
            let (access, path) = next?;
            emit(Piece::Folder { path: self.source.relative(&path).to_owned(), access: access? })?;
        }

        let finished = meter.checkpoint().clone();
        let open = |(index, path): (u32, String)| {
            let (store, context) = (self.store.clone(), self.context.clone());
            let first = async move |path: &str| {
                let (info, head) = store.read(path, 0..FIRST_CHUNK, None).await?;
                Ok((info, head, preserved(store.as_ref(), path, &context).await?))
            };
            bridge.spawn(async move { (index, first(&path).await, path) })
        };
        let mut files = stream::iter(0..)
            .zip(part.files.read(self.context.page_store.clone()))
            .map(|(index, path)| path.map(|path| (index, path)))
            .try_filter(|(index, _)| std::future::ready(!finished.has(*index)))
            .fuse();
        let (mut opened, mut ahead) = (VecDeque::new(), LEAST_FILES_AHEAD);
        loop {
            while opened.len() < ahead
                && let Some(file) = bridge.wait(files.try_next())??
            {
                opened.push_back(open(file));
            }
            let Some(next) = opened.pop_front() else { return Ok(()) };
            let ((index, first, path), mut has_started) = (bridge.wait(next)??, false);
            let read = first.and_then(|(info, head, access)| {
                ahead = ((BYTES_AHEAD / info.size.max(1)) as usize).clamp(LEAST_FILES_AHEAD, FILES_AHEAD);
                self.read_file(index, info, head, access, &mut |piece| {
                    has_started |= matches!(piece, Piece::FileStart(_));
                    emit(piece)
                })
            });
            match read {
                Ok(()) => meter.add_file(),
                Err(error) if self.skips(&error, has_started) => {
                    let inconsistent = matches!(error.kind, ErrorKind::Changed | ErrorKind::Inconsistent);
                    emit(Piece::SkippedFile { path, reason: error.message, inconsistent })?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// `skipErrorFile`. A sink can give up a file that has started only if it is copied as it is.
    fn skips(&self, error: &Error, has_started: bool) -> bool {
        let (allowed, format) = (self.context.skip_files, &self.source.format);
        let is_allowed = match error.kind {
            ErrorKind::NotFound => allowed.missing && !has_started,
            ErrorKind::Forbidden => allowed.forbidden && !has_started,
            ErrorKind::Changed | ErrorKind::Inconsistent => allowed.inconsistent && format.is_verbatim(),
            ErrorKind::InvalidName => allowed.misnamed && !has_started,
            _ => false,
        };
        is_allowed && format.gives() == Gives::Bytes && !self.source.selection.is_one_file()
    }

    fn read_file(
        &self,
        index: u32,
        info: FileInfo,
        head: Bytes,
        access: AccessControl,
        emit: Emit,
    ) -> Result<()> {
        let (format, fidelity) = (&self.source.format, self.context.fidelity);
        let path = self.source.relative(&info.path).to_owned();
        if format.gives() == Gives::Bytes {
            if let Some(cause) =
                (self.context.sink_names.refuse)(&path).filter(|_| self.context.skip_files.misnamed)
            {
                return Err(misnamed(&path, cause));
            }
            let attributes =
                Some(info.attributes.clone()).filter(|_| fidelity.attributes).unwrap_or_default();
            emit(Piece::Details(Box::new(FileDetails {
                index,
                size: info.size,
                is_archive: format.is_archive(),
                attributes,
                access,
            })))?;
        }
        let header = FileHeader { path, size: Some(info.size), modified: info.modified };
        let (store, bridge, meter) = (self.store.clone(), self.bridge.clone(), self.context.meter.clone());
        let file = Remote { store, bridge, meter, info, head, ahead: Mutex::default(), counted: 0.into() };
        if format.is_verbatim() {
            emit(Piece::FileStart(header))?;
            file.pass_on(fidelity.checksums, emit)?;
            return emit(Piece::FileEnd);
        }
        self.source.decode(Arc::new(file), header, emit)
    }
}

type Fetch = AbortOnDropHandle<Result<Bytes>>;

/// One version of a file. A read fails if the file has changed since the first.
pub(super) struct Remote {
    store: Arc<dyn FileStore>,
    bridge: Bridge,
    pub meter: Arc<Meter>,
    pub info: FileInfo,
    head: Bytes,
    ahead: Mutex<Option<(Range<u64>, Fetch)>>,
    /// Parquet and zip read some bytes twice, which the meter should not show.
    counted: AtomicU64,
}

impl Remote {
    fn fetch(&self, range: Range<u64>) -> Fetch {
        let (store, path, version) = (self.store.clone(), self.info.path.clone(), self.info.version.clone());
        self.bridge.spawn(async move { Ok(store.read(&path, range, Some(&version)).await?.1) })
    }

    /// Emits the bytes as they are, with several ranges on their way. If it `checks`, they must have
    /// the MD5 that the store has recorded.
    fn pass_on(&self, checks: bool, emit: Emit) -> Result<()> {
        let mut check = self.info.md5.as_ref().filter(|_| checks).map(|recorded| (recorded, Md5::new()));
        let starts = (self.head.size()..self.info.size).step_by(RANGE as usize);
        let mut fetches = starts.map(|start| self.fetch(start..start + RANGE));
        let (mut ahead, mut bytes): (VecDeque<_>, _) =
            (fetches.by_ref().take(RANGES_AHEAD).collect(), self.head.clone());
        while !bytes.is_empty() {
            check.iter_mut().for_each(|(_, digest)| digest.update(&bytes));
            self.meter.add_bytes(bytes.size());
            emit(Piece::Bytes(bytes))?;
            bytes = ahead.pop_front().map_or(Ok(Bytes::new()), |fetch| self.bridge.wait(fetch)??)?;
            ahead.extend(fetches.next());
        }
        match check.map(|(recorded, digest)| (recorded, BASE64_STANDARD.encode(digest.finalize()))) {
            Some((recorded, found)) if *recorded != found => {
                let path = &self.info.path;
                let message = format!(
                    "'{path}' has the MD5 {found}, and its store has recorded {recorded}. Write it again, or mend the record."
                );
                Err(inconsistent(message))
            }
            _ => Ok(()),
        }
    }
}

impl RandomAccess for Remote {
    fn size(&self) -> u64 {
        self.info.size
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        let bytes = if range.end <= self.head.size() {
            self.head.read_at(range)?
        } else {
            let ahead = self
                .ahead
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .take_if(|(known, _)| *known == range);
            self.bridge.wait(ahead.map_or_else(|| self.fetch(range), |(_, fetch)| fetch))???
        };
        let counted = self.counted.fetch_add(bytes.size(), Relaxed);
        self.meter.add_bytes(bytes.size().min(self.info.size.saturating_sub(counted)));
        Ok(bytes)
    }

    fn expect(&self, range: Range<u64>) {
        *self.ahead.lock().unwrap_or_else(PoisonError::into_inner) = Some((range.clone(), self.fetch(range)));
    }
}
