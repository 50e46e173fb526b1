//! What flows from a source to a sink.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::ready;
use futures::stream::{self, BoxStream, StreamExt};
use gristmill_rows::{Mapped, RejectedRow, Rows};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::{AccessControl, FileDetails, Meter, Result};

/// One split, in order. An `Err` is its last item, and means that the split is incomplete.
/// Dropping the stream stops the work behind it.
pub type Pieces = BoxStream<'static, Result<Piece>>;

/// A piece holds a few MiB at most, a single larger row aside, so a short queue is a small one.
#[derive(Clone, Debug)]
pub enum Piece {
    /// A file source puts each file's rows or bytes between this and `FileEnd`.
    FileStart(FileHeader),
    /// A batch. It may be empty, which gives a sink the schema of a source without rows.
    Rows(Rows),
    /// Rows in the sink's [encoding](crate::Sink::encoding), which follow a batch with their schema.
    Encoded(Encoded),
    Bytes(Bytes),
    FileEnd,
    /// Rows that the source could not read, sent ahead of the batch that they lay among. The
    /// services take them out before the sink.
    Rejected(Vec<RejectedRow>),
    /// In a binary copy, it comes before all that one of the source's files gives.
    Details(Box<FileDetails>),
    /// A folder whose access control is preserved, relative to the source's folder.
    Folder {
        path: String,
        access: AccessControl,
    },
    /// A file that `skipErrorFile` passes over. After a `FileStart`, it takes the place of
    /// `FileEnd`, and the sink gives that file up.
    SkippedFile {
        path: String,
        reason: String,
        inconsistent: bool,
    },
}

/// Only the format knows what is in it, so it never leaves the process.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub rows: u64,
    pub content: Arc<dyn Any + Send + Sync>,
}

impl Piece {
    /// What a translator has given, less its warnings, which go to the meter.
    pub fn all_of(mapped: Mapped, meter: &Meter) -> Vec<Self> {
        mapped.warnings.into_iter().for_each(|warning| meter.warn(warning));
        let rejected = (!mapped.rejected.is_empty()).then_some(Self::Rejected(mapped.rejected));
        rejected.into_iter().chain(mapped.batches.into_iter().map(Self::Rows)).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileHeader {
    /// With `/` separators, relative to the source's folder: the path that `PreserveHierarchy`
    /// keeps and that `$$FILEPATH` gives.
    pub path: String,
    /// How many bytes follow, where that is known.
    pub size: Option<u64>,
    pub modified: Option<jiff::Timestamp>,
}

/// The pieces that `work` sends, and then its error. It runs as a task, a piece or two ahead of
/// the reader, so that fetching overlaps with what follows.
pub fn produce<F>(work: impl FnOnce(mpsc::Sender<Piece>) -> F) -> Pieces
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    produce_ahead(1, work)
}

/// The same, so many `pieces` ahead.
pub fn produce_ahead<F>(pieces: usize, work: impl FnOnce(mpsc::Sender<Piece>) -> F) -> Pieces
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(pieces);
    let task = AbortOnDropHandle::new(tokio::spawn(work(sender)));
    let ending = stream::once(async move { task.await? }).filter_map(|result| ready(result.err().map(Err)));
    stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok).chain(ending).boxed()
}
