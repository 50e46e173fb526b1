//! Inserts or upserts rows in transactions, or hands them to a procedure.

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::columns::{convert, reject_bare};
use gristmill_connector_api::{
    Backoff, Context, Dataset, Delivery, Error, Incoming, Meter, Piece, Pieces, Receipt, RejectLimit,
    Rejects, Repeatable, Result, Sink, Supervisor,
};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, Rows};
use gristmill_sql::table::TableName;
use gristmill_sql::transaction::{in_commit, keep_alive};
use gristmill_sql::writing::{WriteSettings, in_pre_copy_script, sink_table};

use super::dialect::in_transaction;
use super::landing::{Destination, Landing};
use super::loader::Record;
use super::login::{DEADLOCK, is_among};
use super::poly_base::PolyBase;
use super::procedure::{Procedure, parameter_name};
use super::server::Server;
use super::session::{Session, drain};
use super::{name_at, table_of};

/// The errors that one row can cause: constraints, sizes, conversions, and XML that does not parse.
fn is_refusal(error: &Error) -> bool {
    is_among(
        error,
        &[220, 232, 241, 242, 244, 245, 511, 515, 547, 1946, 2601, 2627, 2628, 6522, 8114, 8115, 8152, 8169],
    ) || error.code.parse().is_ok_and(|number| (9400..9500).contains(&number))
}

const ROWS_FOR_A_PROCEDURE: usize = 10_000;
const MOST_DEADLOCKS: u32 = 5;

pub(super) struct SqlServerSink {
    server: Server,
    destination: Destination,
    settings: WriteSettings,
    reject_limit: Option<RejectLimit>,
}

impl SqlServerSink {
    pub fn from_settings(dataset: &Dataset, sink: &Properties, incoming: &Incoming) -> Self {
        let (settings, table) = (WriteSettings::from_settings(sink, incoming), table_of(dataset));
        let (server, poly_base) = (
            Server::from_settings(&dataset.linked_service),
            PolyBase::from_settings(sink, incoming.source_is_columnar),
        );
        let locks_table = sink.flag("sqlWriterUseTableLock") == Some(true);
        let (table_type, parameter) = (
            name_at(sink, "sqlWriterTableType"),
            sink.nonempty_text("storedProcedureTableTypeParameterName"),
        );
        let destination = match Procedure::from_settings(sink, "sqlWriterStoredProcedureName") {
            None => Destination::Table {
                name: sink_table(dataset, table),
                locks_table,
                fills_nulls: poly_base.uses_type_default,
            },
            Some(procedure) => {
                if settings.creates_table || settings.upsert.is_some() {
                    sink.invalid(
                        "sqlWriterStoredProcedureName",
                        "A procedure does its own writing. Remove autoCreate and upsert.",
                    );
                }
                sink.required_text("sqlWriterTableType");
                // Older definitions give the parameter's name as the dataset's table.
                let key = "storedProcedureTableTypeParameterName";
                let parameter =
                    parameter.or(table.map(|table| table.table)).or_else(|| sink.required_text(key));
                let parameter = parameter_name(sink, key, &parameter.unwrap_or_default());
                Destination::Procedure { procedure, parameter, table_type: table_type.unwrap_or_default() }
            }
        };
        Self { server, destination, settings, reject_limit: poly_base.reject_limit }
    }

    fn upserted_table(&self) -> Option<&TableName> {
        match &self.destination {
            Destination::Table { name, .. } => self.settings.upsert.as_ref().map(|_| name),
            Destination::Procedure { .. } => None,
        }
    }

    fn procedure(&self) -> Option<&Procedure> {
        match &self.destination {
            Destination::Procedure { procedure, .. } => Some(procedure),
            Destination::Table { .. } => None,
        }
    }
}

/// One call of `write`.
struct Writing<'a> {
    sink: &'a SqlServerSink,
    session: &'a mut Session,
    supervisor: &'a dyn Supervisor,
    meter: &'a Meter,
    rejects: &'a Rejects,
    /// The rows and the bytes in the open transaction, or waiting for the procedure.
    pending: (usize, usize),
}

impl Writing<'_> {
    async fn run(&mut self, mut pieces: Pieces) -> Result<()> {
        let (sink, settings) = (self.sink, &self.sink.settings);
        let (mut current, mut earlier) = (None, 0);
        while let Some(piece) =
            keep_alive(self.session, self.supervisor, settings.timeout, pieces.try_next()).await??
        {
            let Piece::Rows(rows) = piece else { continue };
            if reject_bare(&rows, self.rejects).await? {
                continue;
            }
            let landing = match current.take() {
                Some((schema, landing)) if schema == rows.batch.schema() => landing,
                other => {
                    if let Some((_, landing)) = other {
                        self.confirm(&landing).await?;
                    }
                    let columns = Column::of(&rows.batch)?;
                    let new = Landing::new(self.session, &sink.destination, settings, &columns, self.meter);
                    settings.timeout.of(new).await??
                }
            };
            for rows in
                &convert(&settings.conversion, rows.clone(), &landing.kinds, self.meter, self.rejects).await?
            {
                let incoming = Column::of(&rows.batch)?;
                let records = landing.encode(rows, &incoming, earlier, self.rejects).await?;
                earlier += rows.len();
                self.write(&landing, rows, &records).await?;
            }
            current = Some((rows.batch.schema(), landing));
        }
        match current {
            Some((_, landing)) => self.confirm(&landing).await,
            None => Ok(()),
        }
    }

    /// SQL Server may roll a whole transaction back for one row, so where rows may be skipped,
    /// each part is committed by itself. So is each part of an upsert. A refused part is halved until the bad row stands alone.
    async fn write(&mut self, landing: &Landing, rows: &Rows, records: &[Record<'_>]) -> Result<()> {
        let (stated, calls) = (self.sink.settings.batch_size, self.sink.procedure().is_some());
        let skips = matches!(self.rejects, Rejects::Skip(_));
        let commits_parts = !calls && (skips || stated.is_none() || self.sink.upserted_table().is_some());
        let batch_size = stated.unwrap_or(if calls { ROWS_FOR_A_PROCEDURE } else { usize::MAX });
        let (mut parts, mut deadlocks) = (vec![records], 0);
        while let Some(part) = parts.pop() {
            let (part, rest) = part.split_at(part.len().min(batch_size - self.pending.0));
            parts.extend(Some(rest).filter(|rest| !rest.is_empty()));
            let stood_alone = self.pending.0 == 0;
            match self.attempt(landing, part, true).await {
                Ok(()) if self.pending.0 == batch_size || commits_parts => self.confirm(landing).await?,
                Ok(()) => {}
                Err(error) if calls => return Err(error),
                Err(error) if is_among(&error, &[DEADLOCK]) && stood_alone && deadlocks < MOST_DEADLOCKS => {
                    deadlocks += 1;
                    self.roll_back(landing).await?;
                    tokio::time::sleep(Backoff::STORE.pause(deadlocks)).await;
                    parts.push(part);
                }
                Err(error) if !is_refusal(&error) => return Err(error),
                Err(error) if !skips => return Err(self.locate(landing, rows, part, error).await?),
                Err(error) => {
                    self.roll_back(landing).await?;
                    match part.split_at(part.len() / 2) {
                        ([], [only]) => {
                            self.rejects
                                .reject(rows.reject(only.row, None, error.code, error.message))
                                .await?
                        }
                        (first, second) => parts.extend([second, first]),
                    }
                }
            }
        }
        Ok(())
    }

    /// An insert stays in the open transaction. An upsert is committed at once if it `keeps`, and is otherwise undone.
    async fn attempt(&mut self, landing: &Landing, part: &[Record<'_>], keeps: bool) -> Result<()> {
        let (session, timeout) = (&mut *self.session, self.sink.settings.timeout);
        let begins = landing.apply.is_empty() && self.pending.0 == 0 && !part.is_empty();
        let work = async {
            if begins {
                session.batch("BEGIN TRANSACTION").await?;
            }
            landing.loader.load(session, part).await
        };
        timeout.of(work).await??;
        if let Some(table) = self.sink.upserted_table().filter(|_| !part.is_empty()) {
            let upserted = timeout.of(landing.upsert(session, table, keeps)).await.flatten();
            upserted.map_err(|error| {
                if is_among(&error, &[DEADLOCK]) { error } else { in_commit(error, part.len()) }
            })?;
        }
        self.pending = (
            self.pending.0 + part.len(),
            self.pending.1 + part.iter().map(|record| record.bytes).sum::<usize>(),
        );
        Ok(())
    }

    /// Finds the row for which `part` was refused, as the end of its shortest start that is refused too.
    async fn locate(
        &mut self,
        landing: &Landing,
        rows: &Rows,
        part: &[Record<'_>],
        error: Error,
    ) -> Result<Error> {
        let (mut accepted, mut refused, mut found) = (0, part.len() + 1, None);
        self.roll_back(landing).await?;
        while refused - accepted > 1 {
            let length = (accepted + refused) / 2;
            match self.attempt(landing, &part[..length], false).await {
                Ok(()) => accepted = length,
                Err(again) if is_refusal(&again) => (refused, found) = (length, Some(again)),
                Err(_) => return Ok(error),
            }
            self.roll_back(landing).await?;
        }
        Ok(match found {
            Some(found) => rows.reject(part[refused - 1].row, None, found.code, found.message).error.into(),
            // It conflicts with an earlier row of the transaction that was rolled back.
            None => {
                let start = rows.origin.place(part[0].row, None);
                Error {
                    message: format!("Among the {} rows from {start}: {}", part.len(), error.message),
                    ..error
                }
            }
        })
    }

    async fn roll_back(&mut self, landing: &Landing) -> Result<()> {
        self.pending = (0, 0);
        self.sink.settings.timeout.of(landing.clear(self.session)).await?
    }

    async fn confirm(&mut self, landing: &Landing) -> Result<()> {
        let ((rows @ 1.., bytes), timeout) = (std::mem::take(&mut self.pending), self.sink.settings.timeout)
        else {
            return Ok(());
        };
        let commit = async {
            match self.sink.procedure() {
                // As in Data Factory, a procedure that fails halfway leaves nothing done.
                Some(procedure) => procedure.run(self.session, &in_transaction(&landing.apply, true)).await,
                None if landing.apply.is_empty() => self.session.batch("COMMIT TRANSACTION").await,
                None => Ok(()),
            }
        };
        timeout.of(commit).await.flatten().map_err(|error| in_commit(error, rows))?;
        self.meter.add_rows(rows as u64);
        self.meter.add_bytes(bytes as u64);
        Ok(())
    }
}

#[async_trait]
impl Sink for SqlServerSink {
    /// Of an upsert's rows with the same key the last must win, and a procedure mostly is an upsert.
    /// A limit on rejected rows counts them all.
    fn needs_one_stream(&self) -> bool {
        self.settings.upsert.is_some() || self.procedure().is_some() || self.reject_limit.is_some()
    }

    fn reject_limit(&self) -> Option<RejectLimit> {
        self.reject_limit
    }

    fn writes_files(&self) -> bool {
        false
    }

    fn converts_text(&self) -> bool {
        true
    }

    fn repeatable(&self) -> Repeatable {
        self.settings.repeatable()
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        // A value that does not convert fails here, before the script does anything.
        self.procedure().map(Procedure::values).transpose()?;
        let Some(script) = &self.settings.pre_copy_script else { return Ok(()) };
        let mut session = Session::open(&self.server, context).await?;
        // In a scope of its own, a transaction that it leaves open is an error.
        self.settings
            .timeout
            .of(async { drain(Ok(session.start(script, &[]).await?)).await })
            .await
            .flatten()
            .map_err(in_pre_copy_script)?;
        session.release().await;
        Ok(())
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let mut session = Session::open(&self.server, context).await?;
        let (supervisor, meter, rejects) = (&*context.supervisor, &*context.meter, &delivery.rejects);
        Writing { sink: self, session: &mut session, supervisor, meter, rejects, pending: (0, 0) }
            .run(pieces)
            .await?;
        session.release().await;
        Ok(Receipt::default())
    }
}
