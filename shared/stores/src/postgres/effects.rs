//! Asks the server whether a query changes data.

use gristmill_connector_api::Result;
use tokio_postgres::SimpleQueryMessage;

use super::session::{Session, failure};

/// What the planner makes of a query, with its views and rules expanded.
pub(super) struct QueryPlan(String);

async fn first_value(session: &Session, query: &str) -> Result<Option<String>> {
    let messages = session.client.simple_query(query).await.map_err(failure)?;
    Ok(messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0).map(str::to_owned),
        _ => None,
    }))
}

impl QueryPlan {
    /// `query` has been prepared, and so is one statement.
    pub async fn of(session: &Session, query: &str) -> Result<Self> {
        let plan =
            first_value(session, &format!("EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {query}\n")).await?;
        Ok(Self(plan.unwrap_or_default()))
    }

    pub fn writes(&self) -> bool {
        // Within the query's own text, these quotes would be escaped.
        self.0.contains(r#""Node Type": "ModifyTable""#)
    }

    /// Whether it calls a function that could write: a volatile one that is not built in.
    pub async fn may_write(&self, session: &Session) -> Result<bool> {
        let query = r#"SELECT EXISTS (SELECT FROM pg_proc
            WHERE provolatile = 'v' AND (pronamespace <> 'pg_catalog'::regnamespace OR proname IN ('nextval', 'setval', 'pg_notify'))
            AND (strpos($1, proname || '(') > 0 OR strpos($1, proname || '\"(') > 0))"#;
        session.client.query_one(query, &[&self.0]).await.and_then(|row| row.try_get(0)).map_err(failure)
    }
}

/// A transaction gets its id with its first change.
pub(super) async fn has_written(session: &Session) -> Result<bool> {
    Ok(first_value(session, "SELECT txid_current_if_assigned()").await?.is_some())
}
