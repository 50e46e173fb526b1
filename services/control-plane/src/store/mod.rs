//! The state store, in SQLite or PostgreSQL. Both run the same statements and migrations.

mod access;
mod definitions;
mod files;
mod pages;
mod postgres;
mod runs;
mod seal;
mod search;
mod sqlite;
mod triggers;
mod upgrade;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use access::AuditEntry;
pub(crate) use pages::Shelf;
pub(crate) use postgres::{Leader, Session};
pub(crate) use runs::Changes;
pub(crate) use search::{Column, Operand, Search, Test};
use secrecy::SecretString;
use sqlx::any::AnyArguments;
use sqlx::migrate::MigrateError;
use sqlx::query::Query;
use sqlx::{Any, AnyPool, Transaction};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Location {
    Sqlite(PathBuf),
    /// Servers derive their encryption key from `key`. One process alone makes up its own.
    Postgres {
        url: SecretString,
        key: SecretString,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It stores factories, and carries on with its runs after a restart. SQLite allows one at a time.
    Server,
    /// Its factories stay in memory, and no other process touches its runs while it lives.
    OneProcess,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot use '{}' for the state: {cause}. Set GRISTMILL_STATE to a file in a folder that you may write to.", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("Another server is using '{}'. Stop it, give this one its own GRISTMILL_STATE, or let both share PostgreSQL.", .0.display())]
    InUse(PathBuf),
    #[error("'{}' is damaged, or is not a state: {cause}. It was left as it is. Restore a backup, or move it and the files beside it away to start anew.", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("The state store failed: {0}. Check GRISTMILL_STATE, and its disk or server.")]
    Database(#[from] sqlx::Error),
    #[error(
        "The state store cannot be brought to this version: {0}. If a later Gristmill wrote it, use that."
    )]
    Migration(MigrateError),
    #[error(
        "The state's key does not open what is stored. Restore its '.key' file, or for PostgreSQL give every replica the same GRISTMILL_STATE_KEY."
    )]
    Key,
    #[error("Another replica has taken over. Try again.")]
    Deposed,
    #[error("Starting the run crashed. Please report it, with the log.")]
    Crashed,
    /// The cause is left out, since it may quote a secret.
    #[error("A record in the state store cannot be read. If a later Gristmill wrote it, use that.")]
    Record,
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => Self::Database(cause),
            other => Self::Migration(other),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Record
    }
}

#[derive(Clone)]
pub(crate) struct Store {
    pool: AnyPool,
    seal: Arc<seal::Seal>,
    backend: Arc<Backend>,
    /// A leader's. Its writes fail once the next has begun.
    term: Option<i64>,
}

enum Backend {
    Sqlite { path: PathBuf, claim: files::Claim },
    Postgres(Session),
}

impl Store {
    /// `lease` is how long a replica may be silent before another takes over.
    pub async fn open(location: &Location, mode: Mode, lease: Duration) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (pool, seal, backend) = match location {
            Location::Sqlite(path) => sqlite::open(path, mode).await?,
            Location::Postgres { url, key } => postgres::open(url, key, mode, lease).await?,
        };
        let store = Self { pool, seal: Arc::new(seal), backend: Arc::new(backend), term: None };
        store.complete_runs().await?;
        Ok(store)
    }

    /// Differs for each text, and tells nothing about it to those who lack the state's key.
    pub fn fingerprint(&self, text: &str) -> String {
        self.seal.fingerprint(text)
    }

    pub fn in_term(&self, term: i64) -> Self {
        Self { term: Some(term), ..self.clone() }
    }

    /// Present where replicas may share the store.
    pub fn session(&self) -> Option<&Session> {
        match &*self.backend {
            Backend::Postgres(session) if session.mode == Mode::Server => Some(session),
            _ => None,
        }
    }

    /// What marks the runs of a `gristmill run` as its own.
    fn owner(&self) -> Option<&str> {
        match &*self.backend {
            Backend::Sqlite { claim, .. } => claim.owner(),
            Backend::Postgres(session) => (session.mode == Mode::OneProcess).then_some(&session.name),
        }
    }

    async fn is_gone(&self, owner: &str) -> Result<bool> {
        match &*self.backend {
            Backend::Sqlite { path, .. } => Ok(files::is_gone(path, owner)),
            Backend::Postgres(session) => session.is_gone(owner).await,
        }
    }

    pub fn mode(&self) -> Mode {
        if self.owner().is_some() { Mode::OneProcess } else { Mode::Server }
    }

    /// Every write begins here. The lock keeps a takeover waiting until the write has ended.
    async fn begin_writing(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.pool.begin().await?;
        if let Some(term) = self.term {
            let fence = sqlx::query("SELECT 1 FROM leader WHERE term = $1 FOR KEY SHARE").bind(term);
            fence.fetch_optional(&mut *transaction).await?.ok_or(Error::Deposed)?;
        }
        Ok(transaction)
    }

    /// Runs one statement, and gives how many rows it has changed.
    async fn write(&self, statement: Query<'_, Any, AnyArguments>) -> Result<u64> {
        let mut transaction = self.begin_writing().await?;
        let changed = statement.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(changed)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
