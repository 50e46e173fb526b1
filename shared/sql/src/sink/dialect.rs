//! What a database does for the sink. The caller applies `writeBatchTimeout` to each call.

use std::ops::Range;

use async_trait::async_trait;
use gristmill_connector_api::{Context, Error, RejectLimit, Result};
use gristmill_rows::{Cell, Column, InterimType, Rows};

use super::{ColumnType, SinkSettings, TableChange};
use crate::{Database, Session};

#[async_trait]
pub trait SinkDialect: Database {
    type Loader: Loader<Session = Self::Session>;

    fn transactions(&self, settings: &SinkSettings) -> Transactions;

    /// Whether something other than an upsert needs all rows in their order.
    fn needs_one_stream(&self) -> bool {
        false
    }

    fn reject_limit(&self) -> Option<RejectLimit> {
        None
    }

    /// Applies what its own settings do to values before they are converted.
    fn clean(&self, rows: Rows) -> Result<Rows> {
        Ok(rows)
    }

    /// Runs once, before `preCopyScript` does anything. It fails for what would fail every write.
    async fn prepare(&self, _context: &Context) -> Result<()> {
        Ok(())
    }

    /// Whether [`end_predecessors`](Self::end_predecessors) is worth a connection of its own.
    const ENDS_PREDECESSORS: bool = false;

    /// Ends the transactions that lost workers of this copy, or of one of its splits, have left open.
    async fn end_predecessors(&self, _: &mut Self::Session, _: &Context, _split: Option<u32>) -> Result<()> {
        Ok(())
    }

    async fn run_pre_copy_script(&self, session: &mut Self::Session, script: &str) -> Result<()> {
        session.run(script).await
    }

    /// The table's, or `None` if it is missing.
    async fn columns(&self, session: &mut Self::Session) -> Result<Option<Vec<ColumnType>>>;

    /// No transaction is open, and none is left open.
    async fn change_table(&self, session: &mut Self::Session, change: &TableChange) -> Result<()>;

    /// Matches `incoming` with the table's columns. It is called again whenever either changes.
    async fn loader(
        &self,
        session: &mut Self::Session,
        context: &Context,
        split: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<Self::Loader>;
}

/// Writes batches of one schema. A transaction is `begin`, any number of `load`s, and `commit`.
#[async_trait]
pub trait Loader: Send + Sync + 'static {
    type Session: Session;
    /// A batch as the driver takes it.
    type Records: Send + Sync + 'static;

    /// For each incoming column, the interim type that it must be converted to.
    fn kinds(&self) -> &[InterimType];

    /// Encodes so many `rows` of those types, once for any number of loads. `earlier` rows came before them.
    /// It runs on a thread, perhaps while the batch before is loaded.
    fn encode(&self, incoming: &[Column], rows: usize, earlier: usize) -> Encoded<Self::Records>;

    async fn begin(&self, session: &mut Self::Session) -> Result<()>;

    /// Sends one or more records, and gives their size in bytes. Nothing lasts before `commit`.
    async fn load(
        &self,
        session: &mut Self::Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure>;

    /// Any failure but [`Failure::Other`] means that nothing was committed.
    async fn commit(&self, session: &mut Self::Session) -> Result<(), Failure>;

    /// Where `commit` may refuse a row: fails as it would, and keeps nothing.
    async fn try_commit(&self, _session: &mut Self::Session) -> Result<(), Failure> {
        Ok(())
    }

    /// Undoes as much as [`Transactions::rollback`] says. The server may have done so already.
    async fn roll_back(&self, session: &mut Self::Session) -> Result<()>;
}

/// How a sink's rows fall into transactions.
#[derive(Clone, Copy, Debug)]
pub struct Transactions {
    /// The most rows in one. With `None`, each load is one.
    pub most_rows: Option<usize>,
    /// Whether each load is one in any case, as it must be where `commit` may refuse a row.
    pub commits_each_load: bool,
    /// Whether one may stay open while the next loader is made, and be committed by that one.
    pub outlasts_loader: bool,
    pub rollback: Rollback,
}

/// What is lost when the server refuses a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rollback {
    /// Only that load, as with a savepoint.
    Load,
    Transaction,
    /// Every failure of the loader is [`Failure::Other`].
    Never,
}

pub struct Encoded<R> {
    pub records: R,
    /// For each record, its row in the batch.
    pub rows: Vec<usize>,
    /// The other rows, which the server would refuse or would not store exactly.
    pub refused: Vec<(usize, Refusal)>,
}

impl<T> Encoded<Vec<T>> {
    /// Encodes so many `rows` one by one.
    pub fn each(rows: usize, record: impl Fn(usize) -> Result<T, Refusal>) -> Self {
        let mut encoded = Self { records: Vec::with_capacity(rows), rows: Vec::new(), refused: Vec::new() };
        for row in 0..rows {
            match record(row) {
                Ok(record) => {
                    encoded.records.push(record);
                    encoded.rows.push(row);
                }
                Err(refusal) => encoded.refused.push((row, refusal)),
            }
        }
        encoded
    }
}

/// Why the server has not taken some rows.
#[derive(Debug)]
pub enum Failure {
    /// One of them is at fault: a bad value, or a broken constraint.
    Refused(Refusal),
    /// The server has undone the transaction, and may take the same one later.
    Deadlock(Error),
    Other(Error),
}

#[derive(Debug)]
pub struct Refusal {
    /// Its position among the incoming ones, if it is known.
    pub column: Option<usize>,
    pub error: Error,
}

impl Refusal {
    pub fn of_value(column: usize, message: impl Into<String>) -> Self {
        Self { column: Some(column), error: Error::user("TypeConversionFailure", message) }
    }

    pub fn lost_decimals(column: usize) -> Self {
        let message = "The value has more decimals than its column holds. Widen the column, or set 'allowDataTruncation' to true.";
        Self::of_value(column, message)
    }

    /// For a row whose upsert `keys`, as positions among the `incoming` columns, are all null.
    pub fn of_null_keys(incoming: &[Column], keys: &[usize], row: usize) -> Option<Self> {
        let first = keys.first().filter(|_| keys.iter().all(|&key| incoming[key].cell(row) == Cell::Null));
        first.map(|&first| Self::null_key(first))
    }

    /// For a key of nothing but nulls. All such rows would become one.
    pub fn null_key(column: usize) -> Self {
        let message = "The upsert's key is null. Fill it, or choose other keys.";
        Self { column: Some(column), error: Error::user("InvalidUpsertKeys", message) }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(Refusal { error, .. }) | Failure::Deadlock(error) | Failure::Other(error) => {
                error
            }
        }
    }
}
