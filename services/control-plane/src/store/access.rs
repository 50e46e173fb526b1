//! The hashes of tokens, and the record of who did what.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store};
use crate::record::Holder;

#[derive(Serialize, Deserialize)]
pub(crate) struct AuditEntry {
    pub id: String,
    pub time: Timestamp,
    pub actor: String,
    pub action: String,
    pub factory: String,
    pub subject: String,
}

impl Store {
    /// By their digests.
    pub async fn tokens(&self) -> Result<HashMap<String, Holder>> {
        let rows: Vec<(String, String)> =
            query_as("SELECT digest, record FROM tokens").fetch_all(&self.pool).await?;
        rows.into_iter().map(|(digest, record)| Ok((digest, serde_json::from_str(&record)?))).collect()
    }

    /// Replaces them all.
    pub async fn save_tokens(&self, tokens: &HashMap<String, Holder>) -> Result<()> {
        let mut transaction = self.begin_writing().await?;
        query("DELETE FROM tokens").execute(&mut *transaction).await?;
        for (digest, holder) in tokens {
            let insert = query("INSERT INTO tokens (digest, record) VALUES ($1, $2)");
            insert.bind(digest).bind(serde_json::to_string(holder)?).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub async fn add_audit_entry(&self, entry: &AuditEntry) -> Result<()> {
        let insert = query("INSERT INTO audit (id, made_at, record) VALUES ($1, $2, $3)").bind(&entry.id);
        self.write(insert.bind(entry.time.as_microsecond()).bind(serde_json::to_string(entry)?))
            .await
            .map(drop)
    }

    /// The newest first. `after` is the id of the last on the page before, or empty.
    pub async fn audit_entries(&self, after: &str, limit: u32) -> Result<Vec<AuditEntry>> {
        let statement = "SELECT record FROM audit
            WHERE $1 = '' OR (made_at, id) < (SELECT made_at, id FROM audit WHERE id = $1)
            ORDER BY made_at DESC, id DESC LIMIT $2";
        let records: Vec<String> =
            query_scalar(statement).bind(after).bind(i64::from(limit)).fetch_all(&self.pool).await?;
        records.iter().map(|record| Ok(serde_json::from_str(record)?)).collect()
    }
}
