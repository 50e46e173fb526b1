//! Turns the pieces of one split into files.

use futures::TryStreamExt;
use gristmill_connector_api::{
    Checkpoint, Context, Delivery, Error, FileDetails, FileHeader, Piece, Pieces, Result,
};
use gristmill_formats::{FileWriter, Spool};
use gristmill_rows::Rows;
use jiff::Timestamp;
use tokio::sync::oneshot;

use super::blocking::{BlockingHandle, cancelled};
use super::path::{join, split};
use super::sink::{FileSink, LAST_MODIFIED, Naming};
use super::store::{inconsistent, undated};
use super::uploads::Uploads;

/// One call of `write`, on its own thread.
pub(super) struct SplitWriter<'a> {
    sink: &'a FileSink,
    context: &'a Context,
    delivery: &'a Delivery,
    runtime: &'a BlockingHandle,
    uploads: &'a mut Uploads,
    /// The source file that the open one is named after.
    source: Option<String>,
    /// Those of the source's latest file.
    details: FileDetails,
    modified: Option<Timestamp>,
    open: Option<(FileWriter, oneshot::Sender<()>)>,
    spool: Option<Spool>,
    part: u64,
    rows_in_part: u64,
    written: Written,
}

#[derive(Default)]
pub(super) struct Written {
    pub rows: u64,
    /// The source files that are confirmed only by the whole write.
    pub pending: Checkpoint,
}

impl<'a> SplitWriter<'a> {
    pub fn new(
        sink: &'a FileSink,
        context: &'a Context,
        delivery: &'a Delivery,
        runtime: &'a BlockingHandle,
        uploads: &'a mut Uploads,
    ) -> Self {
        let (details, written) = Default::default();
        Self {
            sink,
            context,
            delivery,
            runtime,
            uploads,
            source: None,
            details,
            modified: None,
            open: None,
            spool: None,
            part: 0,
            rows_in_part: 0,
            written,
        }
    }

    pub fn run(mut self, mut pieces: Pieces) -> Result<Written> {
        let apart = !matches!(self.sink.naming, Naming::One { .. });
        let mut has_started = false;
        while let Some(piece) = self.runtime.wait(pieces.try_next())?? {
            let is_in_file = has_started;
            has_started = matches!(piece, Piece::FileStart(_))
                || (has_started && !matches!(piece, Piece::FileEnd | Piece::SkippedFile { .. }));
            match piece {
                Piece::Folder { path, access } => {
                    self.uploads.put_folder(join(&self.sink.folder, &path), access)?
                }
                Piece::Details(details) => self.details = *details,
                Piece::FileStart(header) => self.start(header)?,
                Piece::SkippedFile { path, reason, .. } if is_in_file => {
                    self.give_up(apart, &path, &reason)?
                }
                Piece::FileEnd if apart => self.end()?,
                Piece::Bytes(bytes) => self.writer()?.write_bytes(&bytes)?,
                Piece::Encoded(encoded) => {
                    self.writer()?.write_encoded(&encoded)?;
                    self.rows_in_part += encoded.rows;
                }
                Piece::Rows(rows) if self.sink.spools => self
                    .spool
                    .take()
                    .map_or_else(Spool::new, Ok)
                    .and_then(|spool| self.spool.insert(spool).push(&rows))?,
                Piece::Rows(rows) => self.write_rows(rows)?,
                Piece::FileEnd | Piece::Rejected(_) | Piece::SkippedFile { .. } => {}
            }
        }
        if !apart && (self.source.is_some() || !self.sink.binary) {
            self.end()?;
        }
        Ok(self.written)
    }

    /// Whether the file that is being written is all that the source's latest gives, and no more.
    fn is_one_to_one(&self) -> bool {
        self.sink.publishes_at_once() && !self.details.is_archive
    }

    fn give_up(&mut self, apart: bool, path: &str, reason: &str) -> Result<()> {
        if !apart {
            let message =
                format!("{reason} '{path}' cannot be skipped, since a part of it is in the sink's one file.");
            return Err(inconsistent(message));
        }
        (self.source, self.open) = (None, None);
        self.uploads.give_up()
    }

    /// What the file gets: what is preserved, and over that the sink's own `metadata`.
    fn described(&self) -> Result<FileDetails> {
        let mut details = self.details.clone();
        for (name, value) in &self.sink.metadata {
            let value = match self.modified {
                _ if value != LAST_MODIFIED => value.clone(),
                Some(time) => time.to_string(),
                None => return Err(undated(self.source.as_deref().unwrap_or_default(), LAST_MODIFIED)),
            };
            details.attributes.metadata.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
            details.attributes.metadata.push((name.clone(), value));
        }
        Ok(details)
    }

    fn start(&mut self, FileHeader { path, modified, .. }: FileHeader) -> Result<()> {
        self.modified = modified;
        if self.sink.binary && !self.is_one_to_one() {
            self.written.pending.add(self.details.index, self.details.size, 0);
        }
        let archives = self.sink.format.is_archive();
        if let (Some(first), Naming::One { merges: false, .. }, true, false) =
            (&self.source, &self.sink.naming, self.sink.binary, archives)
        {
            let message = format!(
                "The sink names one file, and the source has several ('{first}', '{path}'). Remove its 'fileName', or set 'copyBehavior' to MergeFiles."
            );
            return Err(Error::user("DuplicateFileName", message));
        }
        let entry =
            if matches!(self.sink.naming, Naming::One { .. }) { &path } else { split(&path).1 }.to_owned();
        self.source.get_or_insert(path);
        if self.sink.binary { self.writer()?.start_entry(&entry) } else { Ok(()) }
    }

    fn writer(&mut self) -> Result<&mut FileWriter> {
        let open = self.open.take().map(Ok).unwrap_or_else(|| {
            let path = self.sink.path(self.delivery, self.source.as_deref().unwrap_or_default(), self.part);
            let (output, ending) = self.uploads.open(path.clone(), self.described()?)?;
            Ok::<_, Error>((self.sink.format.open(split(&path.0).1, output)?, ending))
        });
        Ok(&mut self.open.insert(open?).0)
    }

    fn write_rows(&mut self, mut rows: Rows) -> Result<()> {
        let most = self.sink.format.max_rows_per_file.unwrap_or(u64::MAX);
        loop {
            if self.rows_in_part == most && !rows.is_empty() {
                self.close()?;
                self.part += 1;
            }
            let count = (most - self.rows_in_part).min(rows.len() as u64) as usize;
            let rejected = self.writer()?.write_rows(&rows.slice(0, count))?;
            self.rows_in_part += (count - rejected.len()) as u64;
            for row in rejected {
                self.runtime.wait(self.delivery.rejects.reject(row))??;
            }
            if count == rows.len() {
                return Ok(());
            }
            rows = rows.slice(count, rows.len() - count);
        }
    }

    fn close(&mut self) -> Result<()> {
        self.written.rows += std::mem::take(&mut self.rows_in_part);
        let Some((writer, ending)) = self.open.take() else { return Ok(()) };
        writer.finish()?;
        ending.send(()).map_err(|()| cancelled())
    }

    /// Finishes what the current source file, or the whole source, goes to.
    fn end(&mut self) -> Result<()> {
        if let Some(spool) = self.spool.take() {
            spool.drain(&self.context.meter, |rows| self.write_rows(rows))?;
        }
        self.writer()?;
        (self.source, self.part) = (None, 0);
        self.close()
    }
}
