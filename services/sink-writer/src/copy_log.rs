//! Counts what a split skips, and writes it to the session log and the redirect file.

use std::sync::Arc;

use futures::{StreamExt, stream};
use gristmill_activities::copy::CopySettings;
use gristmill_activities::log::Log;
use gristmill_activities::log::{log_cell as quoted, rejected_line};
use gristmill_connector_api::{
    Context, Delivery, FileHeader, Meter, Piece, Receipt, RejectLimit, Rejects, Result, SpillList,
};
use gristmill_proto::v1::TransferStep;
use gristmill_rows::RejectedRow;
use gristmill_worker::{Assignment, ProgressTracker};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

const HEADER: &str = "Timestamp,Level,OperationName,OperationItem,Message\r\n";

pub(crate) struct CopyLog {
    tracker: Arc<ProgressTracker>,
    session: Option<LogFile>,
    redirect: Option<LogFile>,
    /// Set where the log lists each file: those that have ended so far, each with its position in a binary copy.
    files: Option<SpillList<(String, Option<u32>)>>,
    position: Option<u32>,
    /// The file that has started last.
    path: String,
    resumes: bool,
    reject_limit: Option<RejectLimit>,
    /// The rows that have come from the source, and those that were skipped on either side.
    seen: u64,
    skipped: u64,
}

/// It is created at its first line, and appears when it is finished.
struct LogFile {
    log: Log,
    context: Context,
    delivery: Delivery,
    path: String,
    header: &'static str,
    open: Option<(mpsc::Sender<Piece>, AbortOnDropHandle<Result<Receipt>>)>,
}

impl CopyLog {
    pub fn new(
        assignment: &Assignment,
        transfer: &TransferStep,
        settings: &CopySettings,
        instance: Uuid,
    ) -> Self {
        let delivery =
            Delivery { instance, split: transfer.index, nonce: Uuid::new_v4(), rejects: Rejects::Fail };
        // A split that is dispatched again replaces its own log, unless it leaves out finished files.
        let finished = transfer
            .checkpoint
            .iter()
            .flat_map(|checkpoint| &checkpoint.edges)
            .flat_map(|edge| edge.to_be_bytes());
        let place: Vec<u8> = transfer.index.to_be_bytes().into_iter().chain(finished).collect();
        let (run, name) = (&transfer.activity_run_id, Uuid::new_v5(&delivery.instance, &place));
        let file = |log: &Option<Log>, path: String, header| {
            let context = Context::new(assignment.access.clone());
            log.clone().map(|log| LogFile {
                log,
                context,
                delivery: delivery.clone(),
                path,
                header,
                open: None,
            })
        };
        let session = format!("copyactivity-logs/{}/{run}/{name}.txt", transfer.activity_name);
        Self {
            tracker: assignment.tracker.clone(),
            session: file(&settings.session_log, session, HEADER),
            redirect: file(&settings.redirect, format!("{run}/{name}.csv"), ""),
            files: settings.session_log.as_ref().is_some_and(|log| log.lists_files).then(SpillList::default),
            position: None,
            path: String::new(),
            resumes: !settings.sink.needs_one_stream(),
            reject_limit: settings.reject_limit,
            seen: 0,
            skipped: 0,
        }
    }

    pub async fn note(&mut self, piece: &Piece) -> Result<()> {
        match piece {
            Piece::Rejected(rows) => {
                self.seen += rows.len() as u64;
                for row in rows {
                    self.skip_row(row).await?;
                }
            }
            Piece::SkippedFile { path, reason, inconsistent } => {
                self.tracker.update(|totals| {
                    totals.warnings.extend(
                        (totals.files_skipped == 0)
                            .then(|| format!("Files were skipped. The first: {reason}")),
                    );
                    totals.files_skipped += 1;
                    totals.files_inconsistent += u64::from(*inconsistent);
                });
                self.record("Warning", "FileSkip", path, &format!("File is skipped. {reason}")).await?;
            }
            Piece::FileStart(FileHeader { path, .. }) => {
                if self.files.is_some() {
                    self.path.clone_from(path);
                    self.record("Info", "FileRead", path, "Start to read file.").await?;
                }
            }
            Piece::Details(details) => self.position = Some(details.index),
            Piece::FileEnd => {
                if let Some(files) = &mut self.files {
                    files.push((std::mem::take(&mut self.path), self.position))?;
                }
            }
            Piece::Rows(rows) => {
                self.seen += rows.len() as u64;
                self.check_limit(false)?;
            }
            Piece::Encoded(encoded) => self.seen += encoded.rows,
            Piece::Bytes(_) | Piece::Folder { .. } => {}
        }
        Ok(())
    }

    pub fn check_limit(&self, is_end: bool) -> Result<()> {
        self.reject_limit.map_or(Ok(()), |limit| limit.check(self.skipped, self.seen, is_end))
    }

    pub async fn skip_row(&mut self, row: &RejectedRow) -> Result<()> {
        let RejectedRow { error, data } = row;
        self.skipped += 1;
        self.tracker.update(|totals| {
            totals.warnings.extend(
                (totals.rows_skipped == 0)
                    .then(|| format!("Incompatible rows were skipped. The first: {error}")),
            );
            totals.rows_skipped += 1;
        });
        if let Some(file) = &mut self.redirect {
            file.append(rejected_line(row)).await?;
        }
        self.record("Warning", "TabularRowSkip", data, &format!("ErrorCode={}, {error}", error.code)).await
    }

    async fn record(&mut self, level: &str, operation: &str, item: &str, message: &str) -> Result<()> {
        let Some(file) = &mut self.session else { return Ok(()) };
        let now = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S%.7f");
        file.append(format!("{now},{level},{operation},{},{}\r\n", quoted(item), quoted(message))).await
    }

    /// Publishes the logs, also of a split that was not `written`.
    pub async fn finish(&mut self, written: bool, meter: &Meter) -> Result<()> {
        let (finished, resumes) = (meter.checkpoint().clone(), self.resumes);
        let stays =
            |position: Option<u32>| written || (resumes && position.is_some_and(|index| finished.has(index)));
        let files = self.files.take().unwrap_or_default();
        for file in files.iter() {
            let (path, position) = file?;
            if stays(position) {
                self.record(
                    "Info",
                    "FileWrite",
                    &path,
                    "Complete writing file. File is successfully copied.",
                )
                .await?;
            }
        }
        if let Some(session) = &mut self.session {
            session.append(String::new()).await?;
        }
        for file in self.session.iter_mut().chain(&mut self.redirect) {
            file.send(Piece::FileEnd).await?;
            file.close().await?;
        }
        Ok(())
    }
}

impl LogFile {
    async fn append(&mut self, text: String) -> Result<()> {
        if self.open.is_none() {
            let (sender, mut receiver) = mpsc::channel(64);
            let start = [
                Piece::FileStart(FileHeader { path: self.path.clone(), size: None, modified: None }),
                Piece::Bytes(self.header.into()),
            ];
            let pieces = stream::iter(start)
                .chain(stream::poll_fn(move |context| receiver.poll_recv(context)))
                .map(Ok)
                .boxed();
            let (sink, context, delivery) =
                (self.log.sink.clone(), self.context.clone(), self.delivery.clone());
            let writing = tokio::spawn(async move { sink.write(&context, &delivery, pieces).await });
            self.open = Some((sender, AbortOnDropHandle::new(writing)));
        }
        self.send(Piece::Bytes(text.into())).await
    }

    async fn send(&mut self, piece: Piece) -> Result<()> {
        match &self.open {
            Some((sender, _)) if sender.send(piece).await.is_err() => self.close().await,
            _ => Ok(()),
        }
    }

    async fn close(&mut self) -> Result<()> {
        let Some((sender, writing)) = self.open.take() else { return Ok(()) };
        drop(sender);
        writing.await?.map(drop)
    }
}
