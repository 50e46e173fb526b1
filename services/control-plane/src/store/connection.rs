//! An open state, and the transactions that write to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, AnyPool, Transaction};
use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};
use super::location::{Location, Mode};
use super::postgres::{self, Session};
use super::runs::Waiting;
use super::{files, seal, sqlite};

#[derive(Clone)]
pub(crate) struct Store {
    pub(super) pool: AnyPool,
    pub(super) seal: Arc<seal::Seal>,
    pub(super) backend: Arc<Backend>,
    /// The number of the election that its leader won. Its writes fail once the next has begun.
    term: Option<i64>,
    /// The saves of that term.
    pub(super) waiting: Arc<Waiting>,
}

pub(super) enum Backend {
    Sqlite { path: PathBuf, lock: files::StateLock },
    Postgres(Session),
}

impl Store {
    /// `lease` is how long a replica may be silent before another takes over.
    pub async fn open(location: &Location, mode: Mode, lease: Duration) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (pool, seal, backend) = match location {
            Location::Sqlite(path) => {
                let (pool, seal, lock) = sqlite::open(path, mode).await?;
                (pool, seal, Backend::Sqlite { path: path.clone(), lock })
            }
            Location::Postgres { url, key } => {
                let (pool, seal, session) = postgres::open(url, key, mode, lease).await?;
                (pool, seal, Backend::Postgres(session))
            }
        };
        Ok(Self {
            pool,
            seal: Arc::new(seal),
            backend: Arc::new(backend),
            term: None,
            waiting: Arc::default(),
        })
    }

    /// Differs for each text, and tells nothing about it to those who lack the state's key.
    pub fn fingerprint(&self, text: &str) -> String {
        self.seal.fingerprint(text)
    }

    pub fn in_term(&self, term: i64) -> Self {
        Self { term: Some(term), waiting: Arc::default(), ..self.clone() }
    }

    /// Present where replicas may share the store.
    pub fn session(&self) -> Option<&Session> {
        match &*self.backend {
            Backend::Postgres(session) if session.mode == Mode::Server => Some(session),
            _ => None,
        }
    }

    /// What marks the runs of a `gristmill run` as its own.
    pub(super) fn owner(&self) -> Option<&str> {
        match &*self.backend {
            Backend::Sqlite { lock, .. } => lock.owner(),
            Backend::Postgres(session) => (session.mode == Mode::OneProcess).then_some(&session.name),
        }
    }

    pub(super) async fn is_gone(&self, owner: &str) -> Result<bool> {
        match &*self.backend {
            Backend::Sqlite { path, .. } => Ok(files::is_gone(path, owner)),
            Backend::Postgres(session) => session.is_gone(owner).await,
        }
    }

    pub fn mode(&self) -> Mode {
        if self.owner().is_some() { Mode::OneProcess } else { Mode::Server }
    }

    /// Every write begins here. The lock keeps a takeover waiting until the write has ended.
    pub(super) async fn begin_writing(&self) -> Result<Transaction<'static, Any>> {
        let mut transaction = self.pool.begin().await?;
        if let Some(term) = self.term {
            let fence = sqlx::query("SELECT 1 FROM leader WHERE term = $1 FOR KEY SHARE").bind(term);
            fence.fetch_optional(&mut *transaction).await?.ok_or(Error::Deposed)?;
        }
        Ok(transaction)
    }

    /// Runs one statement, and gives how many rows it has changed.
    pub(super) async fn write(&self, statement: Query<'_, Any, AnyArguments>) -> Result<u64> {
        let mut transaction = self.begin_writing().await?;
        let changed = statement.execute(&mut *transaction).await?.rows_affected();
        transaction.commit().await?;
        Ok(changed)
    }

    /// A server waits for its store to come back, since it cannot act on what is not recorded.
    pub async fn pause_for_retry(&self, error: Error, end: &CancellationToken) -> Result<()> {
        if self.mode() == Mode::OneProcess || matches!(error, Error::Deposed) {
            return Err(error);
        }
        tracing::error!(%error, "the state cannot be saved; trying again");
        end.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.ok_or(Error::Deposed)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
