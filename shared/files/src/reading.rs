//! Reads the files of one split, several ahead, on a thread of its own.

use std::collections::VecDeque;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use gristmill_connector_api::{
    AccessControl, Context, Error, ErrorKind, FileDetails, FileHeader, Gives, Piece, Result,
};
use gristmill_formats::{Emit, FIRST_CHUNK, Input};
use md5::{Digest, Md5};
use tokio::sync::mpsc::Sender;

use super::blocking::{BlockingHandle, cancelled};
use super::planning::FileSplit;
use super::ranged::RangedFile;
use super::source::FileSource;
use super::store::{FileInfo, FileStore, FileStream, inconsistent, misnamed};
use super::streamed::StreamedFile;

/// Each file that is open holds its first chunk. After a large file, one more is enough to hide the wait.
const FILES_AHEAD: usize = 8;
const LEAST_FILES_AHEAD: usize = 2;
const BYTES_AHEAD: u64 = 16 << 20;

pub(super) struct SplitReader {
    pub source: FileSource,
    pub store: Arc<dyn FileStore>,
    pub context: Context,
    pub runtime: BlockingHandle,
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

impl SplitReader {
    pub fn run(&self, part: FileSplit, output: &Sender<Piece>) -> Result<()> {
        let (runtime, meter) = (&self.runtime, &self.context.meter);
        let emit = |piece| runtime.wait(output.send(piece))?.map_err(|_| cancelled());
        let look = |path: String| {
            let (store, context) = (self.store.clone(), self.context.clone());
            runtime
                .spawn(async move { (preserved(store.as_ref(), &path, &context).await, path) })
                .err_into::<Error>()
        };
        let mut folders =
            part.folders.read(self.context.page_store.clone()).map_ok(look).try_buffered(FILES_AHEAD);
        while let Some(next) = runtime.wait(folders.next())? {
            let (access, path) = next?;
            emit(Piece::Folder { path: self.source.relative(&path).to_owned(), access: access? })?;
        }

        let finished = meter.checkpoint().clone();
        let open = |(index, path): (u32, String)| {
            let (store, context) = (self.store.clone(), self.context.clone());
            let first = async move |path: &str| {
                let (info, head) = store.read(path, 0..FIRST_CHUNK, None).await?;
                Ok::<_, Error>((info, head, preserved(store.as_ref(), path, &context).await?))
            };
            runtime.spawn(async move { (index, first(&path).await, path) })
        };
        let mut files = stream::iter(0..)
            .zip(part.files.read(self.context.page_store.clone()))
            .map(|(index, path)| path.map(|path| (index, path)))
            .try_filter(|(index, _)| std::future::ready(!finished.has(*index)))
            .fuse();
        if self.source.is_sequential() {
            // A stream may hold the only connection, so none is opened ahead.
            while let Some((index, path)) = runtime.wait(files.try_next())?? {
                self.read_or_skip(&path, &emit, |emit| self.read_stream(index, &path, emit))?;
            }
            return Ok(());
        }
        let (mut opened, mut ahead) = (VecDeque::new(), LEAST_FILES_AHEAD);
        loop {
            while opened.len() < ahead
                && let Some(file) = runtime.wait(files.try_next())??
            {
                opened.push_back(open(file));
            }
            let Some(next) = opened.pop_front() else { return Ok(()) };
            let (index, first, path) = runtime.wait(next)??;
            self.read_or_skip(&path, &emit, |emit| {
                let (info, head, access) = first?;
                ahead = ((BYTES_AHEAD / info.size.max(1)) as usize).clamp(LEAST_FILES_AHEAD, FILES_AHEAD);
                self.read_ranges(index, info, head, access, emit)
            })?;
        }
    }

    fn read_or_skip(
        &self,
        path: &str,
        emit: &dyn Fn(Piece) -> Result<()>,
        read: impl FnOnce(Emit) -> Result<()>,
    ) -> Result<()> {
        let mut has_started = false;
        let read = read(&mut |piece| {
            has_started |= matches!(piece, Piece::FileStart(_));
            emit(piece)
        });
        match read {
            Err(error) if self.skips(&error, has_started) => {
                let inconsistent = matches!(error.kind, ErrorKind::Changed | ErrorKind::Inconsistent);
                emit(Piece::SkippedFile { path: path.to_owned(), reason: error.message, inconsistent })
            }
            read => read.map(|()| self.context.meter.add_file()),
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

    fn read_ranges(
        &self,
        index: u32,
        info: FileInfo,
        head: Bytes,
        access: AccessControl,
        emit: Emit,
    ) -> Result<()> {
        let header = self.announce(index, &info, access, emit)?;
        let file = RangedFile::new(
            self.store.clone(),
            self.runtime.clone(),
            self.context.meter.clone(),
            info.clone(),
            head,
        );
        if self.source.format.is_verbatim() {
            return self.pass_on(file.chunks(), &info, header, emit);
        }
        self.source.decode(Input::Ranges(Arc::new(file)), &info.path, header, &self.context, emit)
    }

    fn read_stream(&self, index: u32, path: &str, emit: Emit) -> Result<()> {
        let access = self.runtime.wait(preserved(self.store.as_ref(), path, &self.context))??;
        let FileStream { info, has_size, content } = self.runtime.wait(self.store.stream(path))??;
        let header =
            FileHeader { size: has_size.then_some(info.size), ..self.announce(index, &info, access, emit)? };
        let file = StreamedFile::new(content, &self.runtime, &self.context.meter);
        if self.source.format.is_verbatim() {
            return self.pass_on(file.chunks(), &info, header, emit);
        }
        self.source.decode(Input::Stream(Box::new(file)), path, header, &self.context, emit)
    }

    /// Tells a sink of bytes which file comes next, and gives its header.
    fn announce(&self, index: u32, info: &FileInfo, access: AccessControl, emit: Emit) -> Result<FileHeader> {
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
        Ok(FileHeader { path, size: Some(info.size), modified: info.modified })
    }

    /// Emits the bytes as they are. In a checked copy they must have the MD5 that the store has recorded.
    fn pass_on(
        &self,
        chunks: impl Iterator<Item = Result<Bytes>>,
        info: &FileInfo,
        header: FileHeader,
        emit: Emit,
    ) -> Result<()> {
        let recorded = info.md5.as_ref().filter(|_| self.context.fidelity.checksums);
        let mut check = recorded.map(|recorded| (recorded, Md5::new()));
        emit(Piece::FileStart(header))?;
        for bytes in chunks {
            let bytes = bytes?;
            check.iter_mut().for_each(|(_, digest)| digest.update(&bytes));
            emit(Piece::Bytes(bytes))?;
        }
        match check.map(|(recorded, digest)| (recorded, BASE64_STANDARD.encode(digest.finalize()))) {
            Some((recorded, found)) if *recorded != found => Err(inconsistent(format!(
                "'{}' has the MD5 {found}, and its store has recorded {recorded}. Write it again, or mend the record.",
                info.path
            ))),
            _ => emit(Piece::FileEnd),
        }
    }
}
