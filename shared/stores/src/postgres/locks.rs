//! Keeps a worker that is frozen, or cut off, from holding its locks for ever.
//!
//! The server ends a transaction that idles for longer than the worker's lease. It cannot do so in
//! the middle of a COPY, so each transaction also bears its copy's name, by which later steps end it.

use gristmill_connector_api::{Context, ErrorKind, Result};

use super::session::{Session, failure};

/// The first key of the advisory lock that upserts take, whose second is the table: "mill".
const UPSERTS: i32 = 0x6d69_6c6c;

/// The statement that bounds the open transaction's idle time by the lease.
pub(super) fn idle_limit(context: &Context) -> String {
    match context.supervisor.lease().and_then(|lease| i32::try_from(lease.as_millis()).ok()) {
        Some(milliseconds) => format!("SET LOCAL idle_in_transaction_session_timeout = {milliseconds};"),
        None => String::new(),
    }
}

/// What the names of a copy's transactions start with, or those of one of its splits.
fn name(context: &Context, split: Option<u32>) -> Option<String> {
    let split = split.map(|split| format!("{split}.")).unwrap_or_default();
    Some(format!("gristmill {} {split}", context.instance?.simple()))
}

/// The statements that start a sink's transaction. Two upserts could each miss the other's new key,
/// so those into one table take turns, and each then sees what the other has committed.
pub(super) fn begin(context: &Context, split: u32, upserted_table: Option<u32>) -> String {
    let named = name(context, Some(split)).map(|name| format!("SET LOCAL application_name = '{name}';"));
    let (level, turn) = match upserted_table {
        Some(table) => (
            "ISOLATION LEVEL READ COMMITTED",
            format!("SELECT pg_advisory_xact_lock({UPSERTS}, {});", table as i32),
        ),
        None => ("", String::new()),
    };
    format!(
        "BEGIN {level}; SET CONSTRAINTS ALL IMMEDIATE; {} {} {turn}",
        idle_limit(context),
        named.unwrap_or_default()
    )
}

/// Ends the transactions that earlier workers of this copy, or of one split, have left open.
pub(super) async fn end_predecessors(session: &Session, context: &Context, split: Option<u32>) -> Result<()> {
    let Some(name) = name(context, split) else { return Ok(()) };
    let query = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE starts_with(application_name, $1) AND usename = session_user AND pid <> pg_backend_pid()";
    match session.client.execute(query, &[&name]).await.map_err(failure) {
        // A hosted server may keep this function from its users.
        Err(error) if error.kind == ErrorKind::Forbidden => Ok(()),
        ended => ended.map(drop),
    }
}
