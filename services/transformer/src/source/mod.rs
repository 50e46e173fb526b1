//! Makes a table of a source. A flow is bound to its source's `columns`, so those must be known first.
//!
//! Large files of text or Parquet tell their columns at their start, and become a `scan`. A SQL or a Delta table tells
//! them when it is asked, and stays `unread` until the plan says which are needed. Any other source is read
//! whole into a spool.

mod columns;
mod pruning;
mod scan;
mod unread;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::TryStreamExt;
use gristmill_activities::execute_data_flow::{FlowSource, Origin};
use gristmill_connector_api::{Context, Error, Pieces, Result, Side, Source};
use gristmill_files::store::FileInfo;
use gristmill_flow_script::{Endpoint, Table};

use self::columns::Columns;
pub(crate) use self::scan::Files;
pub(crate) use self::unread::Unread;
use crate::engine::Engine;
use crate::run::in_step;
use crate::spool::Spool;

/// A scan asks for a file's start twice, which is not worth it for files that are smaller on average.
const SMALLEST_SCANNED: u64 = 1 << 20;

/// One source of one run.
#[derive(Clone)]
pub(crate) struct Reader {
    name: String,
    source: Arc<FlowSource>,
    columns: Columns,
    context: Context,
    /// The step's count.
    rows: Arc<AtomicU64>,
}

impl Reader {
    pub fn new(source: Arc<FlowSource>, endpoint: &Endpoint, context: Context, rows: Arc<AtomicU64>) -> Self {
        let columns = Columns::new(source.clone(), endpoint);
        Self { name: endpoint.name.clone(), source, columns, context, rows }
    }

    /// The table, and the files that it has its rows from.
    pub async fn open(mut self, engine: &Engine) -> Result<(Table, Vec<FileInfo>)> {
        self.table(engine).await.map_err(|error| self.explain(error))
    }

    async fn table(&mut self, engine: &Engine) -> Result<(Table, Vec<FileInfo>)> {
        let (source, mut spool, mut listed) = (self.source.clone(), engine.spool(), Vec::new());
        match &source.origin {
            Origin::Store { rows, is_table } => {
                if *is_table
                    && !source.infers_types
                    && let Some(table) = Unread::table(self, rows).await?
                {
                    return Ok((table, listed));
                }
                self.read_store(rows.as_ref(), &mut spool).await?;
            }
            Origin::Files { files, may_be_none, afterwards, .. } => {
                listed = files.list(&self.context).await?;
                if listed.is_empty() && !may_be_none {
                    let message = format!(
                        "No file with rows is at '{}'. Change the path, or set ignoreNoFilesFound: true.",
                        files.shown()
                    );
                    return Err(Error::user("UserErrorFileNotFound", message));
                }
                let average = listed.iter().map(|file| file.size).sum::<u64>() / listed.len().max(1) as u64;
                // A plan may leave part of a scan unread, and no file is to go unless all its rows were sound.
                let is_read_once = !source.infers_types && afterwards.is_none();
                if average >= SMALLEST_SCANNED && files.can_be_scanned() && is_read_once {
                    return Ok((scan::table(self, files, &listed, engine.sizes()).await?, listed));
                }
                for file in &listed {
                    let pieces = files.read(&self.context, file).await?;
                    self.keep(pieces, Some(&files.url_of(file)), &mut spool).await?;
                }
            }
        }
        Ok((spool.into_table(self.columns.finish(&self.context.meter)?), listed))
    }

    async fn read_store(&mut self, store: &dyn Source, spool: &mut Spool) -> Result<()> {
        for split in store.plan(&self.context, 1).await? {
            self.keep(store.read(&self.context, &split).await?, None, spool).await?;
        }
        // A query that changes data is refused, since it would hold its locks until the sinks have been written.
        match (!self.source.is_procedure).then(|| self.context.pending_commit.take()).flatten() {
            Some(_) => Err(Error::user(
                "DataFlowFailed",
                "The source's query changes data, so it was undone. Use a Script activity for that.",
            )),
            None => Ok(()),
        }
    }

    async fn keep(&mut self, mut pieces: Pieces, url: Option<&str>, spool: &mut Spool) -> Result<()> {
        while let Some(piece) = pieces.try_next().await? {
            if let Some((batch, _)) = self.columns.take(piece, url)? {
                self.count(batch.num_rows() as u64);
                spool.push(batch)?;
            }
        }
        Ok(())
    }

    fn count(&self, rows: u64) {
        self.context.meter.add_rows(rows);
        self.rows.fetch_add(rows, Relaxed);
    }

    /// The readers' remedies name a Copy's settings.
    fn explain(&self, error: Error) -> Error {
        let message = error.message.replace("skipLineCount", "skipLines");
        in_step(&self.name, Error { message, ..error }).on(Side::Source)
    }
}
