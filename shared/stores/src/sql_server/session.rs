//! One connection, lent from a pool. Dropping it stops its statement on the server and closes it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use gristmill_connector_api::{Cleanup, Connection, Context, Error, Result};
use gristmill_sql::Database;
use tiberius::{ColumnData, Command, CommandItem, QueryItem, QueryStream, Row, ToSql};
use tokio::time::{Instant, timeout};

use super::decode::texts;
use super::login::{Client, connect, failure};
use super::server::{Address, Server};

/// How long a connection waits for its next task, and how long it may take over housekeeping.
const IDLE: Duration = Duration::from_secs(60);
const HOUSEKEEPING: Duration = Duration::from_secs(5);

static POOL: Mutex<Vec<(Address, Client, Instant)>> = Mutex::new(Vec::new());

fn pool() -> MutexGuard<'static, Vec<(Address, Client, Instant)>> {
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_idle(address: &Address) -> Option<Client> {
    let mut pool = pool();
    let index = pool.iter().rposition(|(own, ..)| own == address)?;
    Some(pool.remove(index).1)
}

pub(super) struct Session {
    /// Taken when the session ends.
    client: Option<Client>,
    address: Address,
    cleanup: Cleanup,
    _connection: Connection,
}

pub(super) type Reply<'a> = BoxStream<'a, tiberius::Result<CommandItem>>;

fn reply(results: tiberius::Result<QueryStream<'_>>) -> Result<Reply<'_>> {
    let item = |item| match item {
        QueryItem::Metadata(result) => CommandItem::Metadata(result),
        QueryItem::Row(row) => CommandItem::Row(row),
    };
    Ok(results.map_err(failure)?.map_ok(item).boxed())
}

/// Reads a reply to its end, which is where tiberius gives the server's error.
pub(super) async fn drain<T>(reply: tiberius::Result<impl Stream<Item = tiberius::Result<T>>>) -> Result<()> {
    reply.map_err(failure)?.try_for_each(|_| std::future::ready(Ok(()))).await.map_err(failure)
}

#[async_trait]
impl Database for Server {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        Session::open(self, context).await
    }
}

impl Session {
    pub async fn open(server: &Server, context: &Context) -> Result<Self> {
        let (address, connection) =
            (server.address(&context.access).await?, context.connections.acquire().await);
        // A reset keeps the isolation level. Setting it also shows that the connection still works.
        let level = if server.is_synapse { "UNCOMMITTED" } else { "COMMITTED" };
        let client = loop {
            let Some(mut client) = take_idle(&address) else {
                break connect(&address).await.map_err(|error| Error {
                    message: format!("{} Check the linked service '{}'.", error.message, server.login.name),
                    ..error
                })?;
            };
            let check = async {
                drain(client.simple_query(format!("SET TRANSACTION ISOLATION LEVEL READ {level}")).await)
                    .await
            };
            if let Ok(Ok(())) = timeout(HOUSEKEEPING, check).await {
                break client;
            }
        };
        Ok(Self { client: Some(client), address, cleanup: Cleanup::promise(), _connection: connection })
    }

    pub fn client(&mut self) -> Result<&mut Client> {
        self.client
            .as_mut()
            .ok_or_else(|| Error::system("InternalError", "The connection is closed. Please report it."))
    }

    /// Starts a batch, whose temporary tables, options and transaction outlast it.
    pub async fn start_batch(&mut self, text: &str) -> Result<Reply<'_>> {
        reply(self.client()?.simple_query(text.to_owned()).await)
    }

    pub async fn batch(&mut self, text: &str) -> Result<()> {
        drain(Ok(self.start_batch(text).await?)).await
    }

    /// Starts `text` in a scope of its own, with `values` as `@P1`, `@P2` and so on.
    pub async fn start(&mut self, text: &str, values: &[ColumnData<'_>]) -> Result<Reply<'_>> {
        let values: Vec<&dyn ToSql> = values.iter().map(|value| value as _).collect();
        reply(self.client()?.query(text, &values).await)
    }

    /// The rows of what [`start`](Self::start) starts.
    pub async fn query(&mut self, text: &str, values: &[ColumnData<'_>]) -> Result<Vec<Row>> {
        let rows =
            self.start(text, values).await?.try_filter_map(|item| std::future::ready(Ok(item.into_row())));
        rows.try_collect().await.map_err(failure)
    }

    /// The first value of a batch.
    pub async fn number(&mut self, query: &str) -> Result<u64> {
        let row =
            self.client()?.simple_query(query).await.map_err(failure)?.into_row().await.map_err(failure)?;
        Ok(row.iter().flat_map(texts::<1>).find_map(|text| text.parse().ok()).unwrap_or(0))
    }

    /// Fails if more transactions are open than Gristmill has begun. `subject` starts the error's sentence.
    pub async fn check_transactions(&mut self, own: u64, subject: &str) -> Result<()> {
        if self.number("SELECT @@TRANCOUNT").await? > own {
            let message =
                format!("{subject} left a transaction open, so it was rolled back. End it with COMMIT.");
            return Err(Error::user("TransactionLeftOpen", message));
        }
        Ok(())
    }
}

#[async_trait]
impl gristmill_sql::Session for Session {
    async fn run(&mut self, statements: &str) -> Result<()> {
        self.batch(statements).await
    }

    /// Gives a connection whose every reply has been read back to the pool, without what its user left in it.
    async fn release(mut self) {
        let Some(mut client) = self.client.take().filter(|_| self.address.is_pooled()) else { return };
        let reset = async { drain(Command::new("sp_reset_connection").exec(&mut client).await).await };
        if let Ok(Ok(())) = timeout(HOUSEKEEPING, reset).await {
            pool().push((self.address.clone(), client, Instant::now()));
            tokio::spawn(async {
                tokio::time::sleep(IDLE).await;
                pool().retain(|(.., since)| since.elapsed() < IDLE);
            });
        }
    }
}

impl Drop for Session {
    /// The server may notice a closed connection only when it next writes to it.
    fn drop(&mut self) {
        if let Some(mut client) = self.client.take() {
            self.cleanup.spawn(async move { drop(timeout(HOUSEKEEPING, client.cancel_query()).await) });
        }
    }
}

pub(super) fn text(value: &str) -> ColumnData<'_> {
    ColumnData::String(Some(value.into()))
}
