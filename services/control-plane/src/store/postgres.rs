//! Opens a state in PostgreSQL, and keeps the row that says which replica leads.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use secrecy::{ExposeSecret, SecretString};
use sqlx::any::AnyPoolOptions;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AnyPool, Connection, PgConnection, PgPool, query, query_as, query_scalar};
use url::Url;

use super::seal::Seal;
use super::{Error, Mode, Result};

/// Its payload is the name of a replica that is leaving, or empty when the leader has changed.
const CHANNEL: &str = "gristmill_replicas";
const CONNECTIONS: u32 = 8;
const TIMEOUT: Duration = Duration::from_secs(10);

/// This process as PostgreSQL sees it. Its connections are apart from those that runs queue for.
pub(crate) struct Session {
    pool: PgPool,
    /// The `application_name` of all its connections, of which one is always open.
    pub name: String,
    pub(super) mode: Mode,
    lease: Duration,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Leader {
    pub term: i64,
    pub replica: String,
    pub address: String,
}

pub(super) async fn open(
    url: &SecretString,
    key: &SecretString,
    mode: Mode,
    lease: Duration,
) -> Result<(AnyPool, Seal, Session)> {
    let name =
        format!("gristmill {} {}", if mode == Mode::Server { "serve" } else { "run" }, uuid::Uuid::new_v4());
    let mut url =
        Url::parse(url.expose_secret()).map_err(|cause| sqlx::Error::Configuration(cause.into()))?;
    url.query_pairs_mut().append_pair("application_name", &name);
    if mode == Mode::Server {
        // A paused leader's lock would otherwise keep its successor waiting for ever.
        let setting = "options[idle_in_transaction_session_timeout]";
        url.query_pairs_mut().append_pair(setting, &lease.as_millis().to_string());
    }
    // A pool would go on trying, and then say only that it had timed out.
    let first = tokio::time::timeout(TIMEOUT, PgConnection::connect(url.as_str())).await;
    sqlx::migrate!().run(&mut first.map_err(|_| sqlx::Error::PoolTimedOut)??).await?;
    let pool = AnyPoolOptions::new()
        .max_connections(CONNECTIONS)
        .acquire_timeout(TIMEOUT)
        .connect_lazy(url.as_str())?;
    let own =
        PgPoolOptions::new().min_connections(1).max_connections(2).max_lifetime(None).idle_timeout(None);
    let session =
        Session { pool: own.acquire_timeout(TIMEOUT).connect(url.as_str()).await?, name, mode, lease };

    // Nobody else need open what one process seals.
    let random = uuid::Uuid::new_v4().to_string();
    let hash =
        digest(&SHA256, if mode == Mode::Server { key.expose_secret().trim() } else { &random }.as_bytes());
    let seal = Seal::new(hash.as_ref().try_into().map_err(|_| Error::Key)?)?;
    if mode == Mode::Server {
        let statement =
            "INSERT INTO key_check VALUES (0, $1) ON CONFLICT (id) DO UPDATE SET id = 0 RETURNING sealed";
        let sealed: String = query_scalar(statement).bind(seal.close(&())?).fetch_one(&pool).await?;
        seal.open::<()>(&sealed)?;
    }
    Ok((pool, seal, session))
}

impl Session {
    /// Renews this replica's lease, or takes over from a leader that has resigned, has no connection
    /// or has let its lease lapse. After the database's own restart, the leader gets a lease's time to return.
    /// It gives whoever leads then.
    pub async fn campaign(&self, address: &str, may_take_over: bool) -> Result<Option<Leader>> {
        let renewal = "UPDATE leader SET expires_at = (extract(epoch FROM now()) * 1e6)::bigint + $2
            WHERE replica = $1 AND expires_at > 0";
        let takeover = "UPDATE leader SET term = term + 1, replica = $1, address = $3,
                expires_at = (extract(epoch FROM clock_timestamp()) * 1e6)::bigint + $2
            WHERE expires_at = 0 OR (
                (address = $3 OR pg_postmaster_start_time() + $2 * interval '1 microsecond' < now())
                AND (expires_at < extract(epoch FROM now()) * 1e6
                    OR NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = replica)))";
        let lease = self.lease.as_micros() as i64;
        if query(renewal).bind(&self.name).bind(lease).execute(&self.pool).await?.rows_affected() == 0
            && may_take_over
            && query(takeover)
                .bind(&self.name)
                .bind(lease)
                .bind(address)
                .execute(&self.pool)
                .await?
                .rows_affected()
                > 0
        {
            self.notify("").await?;
        }
        let statement = "SELECT term, replica, address FROM leader WHERE expires_at > 0";
        let row: Option<(i64, String, String)> = query_as(statement).fetch_optional(&self.pool).await?;
        Ok(row.map(|(term, replica, address)| Leader { term, replica, address }))
    }

    /// The term's number goes up, so that no write of it can follow.
    pub async fn resign(&self) -> Result<()> {
        let statement = "UPDATE leader SET term = term + 1, expires_at = 0 WHERE replica = $1";
        query(statement).bind(&self.name).execute(&self.pool).await?;
        self.notify("").await
    }

    pub async fn notify(&self, payload: &str) -> Result<()> {
        query("SELECT pg_notify($1, $2)").bind(CHANNEL).bind(payload).execute(&self.pool).await?;
        Ok(())
    }

    pub async fn listen(&self) -> Result<PgListener> {
        let mut listener = PgListener::connect_with(&self.pool).await?;
        listener.listen(CHANNEL).await?;
        Ok(listener)
    }

    /// Whether another replica is connected to this database.
    pub async fn has_peer(&self) -> Result<bool> {
        let statement = "SELECT EXISTS (SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
            AND application_name LIKE 'gristmill serve %' AND application_name <> $1)";
        Ok(query_scalar(statement).bind(&self.name).fetch_one(&self.pool).await?)
    }

    pub(super) async fn is_gone(&self, name: &str) -> Result<bool> {
        let statement = "SELECT NOT EXISTS (SELECT 1 FROM pg_stat_activity WHERE application_name = $1)";
        Ok(query_scalar(statement).bind(name).fetch_one(&self.pool).await?)
    }
}
