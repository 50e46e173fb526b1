//! Connections that wait, perhaps within a transaction, for the other side of a copy.

use std::pin::pin;
use std::time::Duration;

use gristmill_connector_api::{Context, Error, Fault, Result, Supervisor};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::Timeout;

/// Azure SQL's gateway ends a connection that has had no query for 30 minutes, whatever TCP says.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

pub trait Connection: Send {
    fn run(&mut self, batch: &str) -> impl Future<Output = Result<()>> + Send;
}

/// Waits for `other`, and meanwhile shows the server that this worker is alive.
pub async fn keep_alive<T>(
    connection: &mut impl Connection,
    supervisor: &dyn Supervisor,
    limit: Timeout,
    other: impl Future<Output = T>,
) -> Result<T> {
    let mut other = pin!(other);
    loop {
        let silence = supervisor.lease().map_or(LONGEST_SILENCE, |lease| LONGEST_SILENCE.min(lease / 4));
        match tokio::time::timeout(silence, &mut other).await {
            Ok(result) => return Ok(result),
            Err(_) => limit.of(connection.run("SELECT 1")).await??,
        }
    }
}

/// Leaves a source's transaction open, for its reader to end with `commit`.
pub fn leave_open(
    mut connection: impl Connection + 'static,
    context: &Context,
    limit: Timeout,
    commit: &'static str,
) {
    let ((order, ordered), supervisor) = (oneshot::channel(), context.supervisor.clone());
    let holder = AbortOnDropHandle::new(tokio::spawn(async move {
        match keep_alive(&mut connection, &*supervisor, limit, ordered).await? {
            Ok(()) => limit.of(connection.run(commit)).await?,
            Err(_) => Ok(()),
        }
    }));
    context.pending_commit.set(async move {
        order.send(()).ok();
        holder.await?
    });
}

/// For the failure of a request that commits `rows`. Unless the server has refused it, nobody knows its fate.
pub fn in_commit(error: Error, rows: usize) -> Error {
    if error.fault == Fault::User && error.code != Timeout::CODE {
        return error;
    }
    let message = format!("{} The last {rows} row(s) may have been committed.", error.message);
    Error { message, fault: Fault::System, ..error }
}
