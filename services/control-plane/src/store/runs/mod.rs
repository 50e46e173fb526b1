//! Runs, their activity runs and their tasks.

mod saving;
mod shown;

use gristmill_proto::v1::ActivityOutline;
pub(super) use saving::Waiting;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::{query, query_as, query_scalar};

use super::{Result, Store};
use crate::record::{Attempt, Run, RunRecord};

impl Store {
    /// With `private`, also what is sealed, which carrying on needs.
    pub async fn load(&self, id: &str, private: bool) -> Result<Option<Run>> {
        type Row = (String, Option<String>);
        let mut transaction = self.pool.begin().await?;
        let row: Option<Row> = query_as("SELECT record, sealed FROM pipeline_runs WHERE id = $1")
            .bind(id)
            .fetch_optional(&mut *transaction)
            .await?;
        let Some((record, sealed)) = row else { return Ok(None) };
        let mut run = Run {
            record: serde_json::from_str(&record)?,
            parameters: self.unseal(sealed, private)?,
            attempts: Vec::new(),
        };
        let statement = "SELECT record, sealed FROM activity_runs WHERE run_id = $1 ORDER BY position";
        for (record, sealed) in query_as::<_, Row>(statement).bind(id).fetch_all(&mut *transaction).await? {
            run.attempts.push(Attempt {
                record: serde_json::from_str(&record)?,
                private: self.unseal(sealed, private)?,
                ..Attempt::default()
            });
        }
        if private {
            let statement =
                "SELECT activity, sealed FROM tasks WHERE run_id = $1 ORDER BY activity, position";
            for (activity, sealed) in
                query_as::<_, (i64, String)>(statement).bind(id).fetch_all(&mut *transaction).await?
            {
                run.attempts
                    .get_mut(activity as usize)
                    .ok_or(super::Error::Record)?
                    .tasks
                    .push(self.seal.open(&sealed)?);
            }
        }
        Ok(Some(run))
    }

    /// Nobody else can carry on with an owned run, so its secrets are not stored at all.
    fn sealed(&self, value: &impl Serialize) -> Result<Option<String>> {
        self.owner().is_none().then(|| self.seal.close(value)).transpose()
    }

    fn unseal<T: DeserializeOwned + Default>(&self, sealed: Option<String>, wanted: bool) -> Result<T> {
        sealed.filter(|_| wanted).map_or(Ok(T::default()), |sealed| self.seal.open(&sealed))
    }

    pub async fn record(&self, id: &str) -> Result<Option<RunRecord>> {
        let record: Option<String> = query_scalar("SELECT record FROM pipeline_runs WHERE id = $1")
            .bind(id)
            .fetch_optional(&self.pool)
            .await?;
        Ok(record.map(|record| serde_json::from_str(&record)).transpose()?)
    }

    /// Deletes some of the runs that ended before `horizon`, and tells whether there were any. One
    /// that a trigger still names stays, since only its rerun opens a failed window again.
    pub async fn forget_runs(&self, horizon: jiff::Timestamp) -> Result<bool> {
        let statement = "DELETE FROM pipeline_runs WHERE id IN (SELECT id FROM pipeline_runs r WHERE ended_at < $1
            AND NOT EXISTS (SELECT 1 FROM triggers t WHERE t.factory = r.factory AND t.record LIKE '%' || r.id || '%') LIMIT 500)";
        Ok(self.write(query(statement).bind(horizon.as_microsecond())).await? > 0)
    }

    pub async fn outline(&self, id: &str) -> Result<Vec<ActivityOutline>> {
        let found = query_scalar("SELECT record FROM outlines WHERE run_id = $1").bind(id);
        let record: Option<String> = found.fetch_optional(&self.pool).await?;
        Ok(serde_json::from_str(record.as_deref().unwrap_or("[]"))?)
    }

    /// A server's runs that have not ended, the oldest first.
    pub async fn unfinished(&self) -> Result<Vec<String>> {
        let statement =
            "SELECT id FROM pipeline_runs WHERE ended_at IS NULL AND owner IS NULL ORDER BY started_at, id";
        Ok(query_scalar(statement).fetch_all(&self.pool).await?)
    }

    /// The runs whose own process died before they ended.
    pub async fn orphans(&self) -> Result<Vec<String>> {
        let statement = "SELECT id, owner FROM pipeline_runs WHERE ended_at IS NULL AND owner IS NOT NULL";
        let mut orphans = Vec::new();
        for (id, owner) in query_as::<_, (String, String)>(statement).fetch_all(&self.pool).await? {
            orphans.extend(self.is_gone(&owner).await?.then_some(id));
        }
        Ok(orphans)
    }
}
