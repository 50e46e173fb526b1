//! Writes one split: cuts its rows into transactions, and halves a load that is refused.

use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use gristmill_connector_api::columns::reject_bare;
use gristmill_connector_api::{
    Backoff, Context, Delivery, Error, ErrorKind, Fault, Piece, Pieces, Rejects, Result,
};
use gristmill_rows::{Cell, Column, RejectedRow, Rows, SchemaRef};

use super::prepared::{Prepared, prepare};
use super::{
    ColumnType, Encoded, Failure, Loader, Refusal, Rollback, SinkDialect, SqlSink, TableChange, Transactions,
    table,
};
use crate::Timeout;
use crate::connection::keep_alive;

const MOST_DEADLOCKS: u32 = 5;

pub(super) struct SplitWriter<'a, D: SinkDialect> {
    sink: &'a SqlSink<D>,
    session: &'a mut D::Session,
    context: &'a Context,
    delivery: &'a Delivery,
    timeout: Timeout,
    transactions: Transactions,
    /// What the open transaction holds, if there is one.
    open: Option<Loaded>,
    /// The rows of earlier batches.
    earlier: usize,
    /// The table's, once they have been asked for and found.
    columns: Option<Vec<ColumnType>>,
}

#[derive(Clone, Copy, Default)]
struct Loaded {
    rows: usize,
    bytes: usize,
}

/// The next batch, as the dialect takes it. Dropping this loses nothing.
async fn next_rows(dialect: &impl SinkDialect, pieces: &mut Pieces) -> Result<Option<Rows>> {
    while let Some(piece) = pieces.try_next().await? {
        if let Piece::Rows(rows) = piece {
            return dialect.clean(rows).map(Some);
        }
    }
    Ok(None)
}

fn rejected(rows: &Rows, row: usize, Refusal { column, error }: Refusal) -> RejectedRow {
    let one = rows.slice(row, 1);
    let columns = Column::of(&one.batch).unwrap_or_default();
    let texts: Vec<String> = columns.iter().map(|column| column.cell(0).text()).collect();
    let is_quoted = |at: &usize| {
        ['"', '\''].iter().any(|mark| error.message.contains(&format!("{mark}{}{mark}", texts[*at])))
    };
    // A server may quote the value that it refuses, and not name its column.
    let quoted: Vec<usize> = (0..texts.len()).filter(is_quoted).collect();
    let column =
        column.or(quoted.first().copied().filter(|_| quoted.len() == 1)).filter(|&at| at < texts.len());
    let unshown = column.filter(|at| !quoted.contains(at) && columns[*at].cell(0) != Cell::Null);
    let value =
        unshown.map(|at| format!(" The value is '{}'.", texts[at].chars().take(100).collect::<String>()));
    rows.reject(
        row,
        column.map(|at| columns[at].name()),
        error.code,
        error.message + &value.unwrap_or_default(),
    )
}

/// Unless the server has refused a commit, nobody knows its fate.
fn in_commit(error: Error, rows: usize) -> Error {
    if error.fault == Fault::User && error.kind != ErrorKind::TimedOut {
        return error;
    }
    let message = format!("{} The last {rows} row(s) may have been committed.", error.message);
    Error { message, fault: Fault::System, ..error }
}

impl<'a, D: SinkDialect> SplitWriter<'a, D> {
    pub fn new(
        sink: &'a SqlSink<D>,
        session: &'a mut D::Session,
        context: &'a Context,
        delivery: &'a Delivery,
    ) -> Self {
        let mut transactions = sink.dialect.transactions(&sink.settings);
        // A skipped row must not take those of earlier loads with it.
        let skips = matches!(delivery.rejects, Rejects::Skip(_));
        transactions.commits_each_load |=
            transactions.most_rows.is_none() || (skips && transactions.rollback == Rollback::Transaction);
        let timeout = sink.settings.timeout;
        Self {
            sink,
            session,
            context,
            delivery,
            timeout,
            transactions,
            open: None,
            earlier: 0,
            columns: None,
        }
    }

    pub async fn run(&mut self, mut pieces: Pieces) -> Result<()> {
        let (SqlSink { dialect, settings }, context, delivery) = (self.sink, self.context, self.delivery);
        let (mut current, mut ahead) = (None::<(SchemaRef, Arc<D::Loader>)>, None);
        loop {
            let (rows, early) = match ahead.take() {
                Some(ahead) => ahead,
                None => (
                    keep_alive(
                        self.session,
                        &*context.supervisor,
                        self.timeout,
                        next_rows(dialect, &mut pieces),
                    )
                    .await?,
                    None,
                ),
            };
            let Some(rows) = rows? else { break };
            if reject_bare(&rows, &delivery.rejects).await? {
                continue;
            }
            let schema = rows.batch.schema();
            if settings.widens_types || current.as_ref().is_none_or(|(known, _)| *known != schema) {
                for change in self.changes_for(&rows).await? {
                    if let Some((_, loader)) = current.take() {
                        self.commit(&loader).await?;
                    }
                    self.timeout.of(dialect.change_table(self.session, &change)).await?;
                    self.columns = None;
                }
            }
            let loader = match current.take() {
                Some((known, loader)) if known == schema => loader,
                previous => {
                    if let Some((_, loader)) = previous.filter(|_| !self.transactions.outlasts_loader) {
                        self.commit(&loader).await?;
                    }
                    let columns = Column::of(&rows.batch)?;
                    let new = dialect.loader(self.session, context, delivery.split, settings, &columns);
                    Arc::new(self.timeout.of(new).await?)
                }
            };
            let batch =
                early.unwrap_or_else(|| prepare(&loader, &settings.conversion, rows, self.earlier)).await??;
            self.earlier += batch.rows.len();
            // The server and this worker would otherwise wait for each other in turn.
            let earlier = self.earlier;
            let look_ahead = async {
                let next = next_rows(dialect, &mut pieces).await;
                let alike =
                    next.iter().flatten().find(|own| !settings.widens_types && own.batch.schema() == schema);
                let early = alike.map(|rows| prepare(&loader, &settings.conversion, rows.clone(), earlier));
                ahead = Some((next, early));
                std::future::pending().await
            };
            tokio::select! {
                written = self.write(&loader, batch) => written?,
                () = look_ahead => {}
            }
            current = Some((schema, loader));
        }
        if let Some((_, loader)) = current {
            self.commit(&loader).await?;
        }
        Ok(())
    }

    async fn changes_for(&mut self, rows: &Rows) -> Result<Vec<TableChange>> {
        let SqlSink { dialect, settings } = self.sink;
        if !settings.creates_table && !settings.alters_table() {
            return Ok(Vec::new());
        } else if self.columns.is_none() {
            self.columns = self.timeout.of(dialect.columns(self.session)).await?;
        }
        table::changes(
            &settings.table,
            self.columns.as_deref(),
            (&Column::of(&rows.batch)?, rows.len()),
            settings,
        )
    }

    /// A load that is refused is halved until the bad row stands alone, so one bad row costs
    /// about as much as sending its batch three times.
    async fn write(
        &mut self,
        loader: &D::Loader,
        batch: Prepared<<D::Loader as Loader>::Records>,
    ) -> Result<()> {
        let (Prepared { rows, encoded, unfit, warnings }, rejects) = (batch, &self.delivery.rejects);
        let (Encoded { records, rows: indexes, refused }, rows) = (encoded, &rows);
        warnings.into_iter().for_each(|warning| self.context.meter.warn(warning));
        for row in unfit {
            rejects.reject(row).await?;
        }
        for (row, refusal) in refused {
            rejects.reject(rejected(rows, row, refusal)).await?;
        }
        let Transactions { most_rows, commits_each_load, rollback, .. } = self.transactions;
        // Halving would commit the rows before the bad one, though their transaction has failed.
        let only_locates = rollback == Rollback::Transaction && matches!(rejects, Rejects::Fail);
        let mut waiting: Vec<_> = Some(0..indexes.len()).into_iter().filter(|all| !all.is_empty()).collect();
        let mut deadlocks = 0;
        while let Some(whole) = waiting.pop() {
            let held = self.open.map_or(0, |open| open.rows);
            let room = most_rows.map_or(usize::MAX, |most| most - held);
            let range = whole.start..whole.start + whole.len().min(room);
            waiting.extend(Some(range.end..whole.end).filter(|rest| !rest.is_empty()));

            let mut outcome = self.load(loader, &records, range.clone()).await;
            if outcome.is_ok() && (commits_each_load || range.len() == room) {
                outcome = self.commit(loader).await;
            }
            match outcome {
                Ok(()) => {}
                Err(Failure::Deadlock(_)) if held == 0 && deadlocks < MOST_DEADLOCKS => {
                    deadlocks += 1;
                    self.roll_back(loader).await?;
                    self.open = None;
                    tokio::time::sleep(Backoff::STORE.pause(deadlocks)).await;
                    waiting.push(range);
                }
                Err(Failure::Refused(Refusal { error, .. })) if only_locates => {
                    return Err(match self.locate(loader, &records, range.clone()).await {
                        Ok(Some((record, refusal))) => rejected(rows, indexes[record], refusal).error.into(),
                        // It conflicts with an earlier row of the transaction that was rolled back.
                        Ok(None) => {
                            let (count, start) = (range.len(), rows.origin.place(indexes[range.start], None));
                            let message = format!("Among the {count} rows from {start}: {}", error.message);
                            Error { message, ..error }
                        }
                        Err(_) => error,
                    });
                }
                Err(Failure::Refused(refusal)) => {
                    self.roll_back(loader).await?;
                    if range.len() == 1 {
                        rejects.reject(rejected(rows, indexes[range.start], refusal)).await?;
                    } else {
                        let middle = range.start + range.len() / 2;
                        waiting.extend([middle..range.end, range.start..middle]);
                    }
                }
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    /// Finds the record for which `range` was refused, as the end of its shortest start that is
    /// refused too. It keeps nothing.
    async fn locate(
        &mut self,
        loader: &D::Loader,
        records: &<D::Loader as Loader>::Records,
        range: Range<usize>,
    ) -> Result<Option<(usize, Refusal)>> {
        let (mut accepted, mut refused, mut found) = (range.start, range.end + 1, None);
        self.roll_back(loader).await?;
        while refused - accepted > 1 {
            let end = (accepted + refused) / 2;
            let mut outcome = self.load(loader, records, range.start..end).await;
            if outcome.is_ok() {
                outcome = self.timeout.around(loader.try_commit(self.session)).await?;
            }
            match outcome {
                Ok(()) => accepted = end,
                Err(Failure::Refused(refusal)) => (refused, found) = (end, Some((end - 1, refusal))),
                Err(failure) => return Err(failure.into()),
            }
            self.roll_back(loader).await?;
        }
        Ok(found)
    }

    async fn load(
        &mut self,
        loader: &D::Loader,
        records: &<D::Loader as Loader>::Records,
        range: Range<usize>,
    ) -> Result<(), Failure> {
        if self.open.is_none() {
            self.timeout.of(loader.begin(self.session)).await?;
        }
        let (open, rows) = (self.open.get_or_insert_default(), range.len());
        open.bytes += self.timeout.around(loader.load(self.session, records, range)).await??;
        open.rows += rows;
        Ok(())
    }

    async fn roll_back(&mut self, loader: &D::Loader) -> Result<()> {
        if self.transactions.rollback != Rollback::Load {
            self.open = None;
        }
        self.timeout.of(loader.roll_back(self.session)).await
    }

    /// Only what the server has confirmed is counted, so after any failure the count is a lower bound.
    async fn commit(&mut self, loader: &D::Loader) -> Result<(), Failure> {
        let Some(Loaded { rows, bytes }) = self.open.take() else { return Ok(()) };
        match self.timeout.around(loader.commit(self.session)).await {
            Ok(Ok(())) => {
                self.context.meter.add_rows(rows as u64);
                self.context.meter.add_bytes(bytes as u64);
                Ok(())
            }
            Err(error) | Ok(Err(Failure::Other(error))) => Err(in_commit(error, rows).into()),
            // Earlier loads have gone with it, and cannot be sent again.
            Ok(Err(failure)) if !self.transactions.commits_each_load => Err(Failure::Other(failure.into())),
            Ok(Err(failure)) => Err(failure),
        }
    }
}
