//! How far each trigger has come.

use std::collections::BTreeMap;

use sqlx::any::AnyArguments;
use sqlx::query::Query;
use sqlx::{Any, query, query_as, query_scalar};

use super::{Result, Store};
use crate::record::TriggerState;

pub(super) fn saving(
    factory: &str,
    name: &str,
    state: &TriggerState,
) -> Result<Query<'static, Any, AnyArguments>> {
    let statement = "INSERT INTO triggers (factory, name, record) VALUES ($1, $2, $3) ON CONFLICT (factory, name) DO UPDATE SET record = $3";
    Ok(query(statement)
        .bind(factory.to_owned())
        .bind(name.to_lowercase())
        .bind(serde_json::to_string(state)?))
}

impl Store {
    pub async fn factories_with_triggers(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT DISTINCT factory FROM triggers").fetch_all(&self.pool).await?)
    }

    /// By the triggers' names in lower case.
    pub async fn trigger_states(&self, factory: &str) -> Result<BTreeMap<String, TriggerState>> {
        let rows: Vec<(String, String)> = query_as("SELECT name, record FROM triggers WHERE factory = $1")
            .bind(factory)
            .fetch_all(&self.pool)
            .await?;
        rows.into_iter().map(|(name, record)| Ok((name, serde_json::from_str(&record)?))).collect()
    }

    pub async fn save_trigger(&self, factory: &str, name: &str, state: &TriggerState) -> Result<()> {
        self.write(saving(factory, name, state)?).await.map(drop)
    }

    pub async fn forget_trigger(&self, factory: &str, name: &str) -> Result<()> {
        let statement = "DELETE FROM triggers WHERE factory = $1 AND name = $2";
        self.write(query(statement).bind(factory).bind(name)).await.map(drop)
    }
}
