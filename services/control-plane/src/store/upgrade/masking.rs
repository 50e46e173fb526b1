//! Masks the records of the formats before the fifth.
//! It may be broken off and repeated, since masking twice changes nothing.

use std::collections::HashMap;

use sqlx::{query, query_as, query_scalar};

use crate::record::Run;
use crate::store::connection::Backend;
use crate::store::{Error, Mode, Result, Store};

/// The rows of the table `upgrades`.
const BY_RUN: &str = "mask by run";
const BY_SERVER: &str = "mask by server";

/// The secrets that runs have echoed, by their ids, until their parents are reached.
type ChildSecrets = HashMap<String, Vec<String>>;

fn records(run: &Run) -> Result<(String, Vec<String>)> {
    let attempts = run.attempts.iter().map(|attempt| serde_json::to_string(&attempt.record));
    Ok((serde_json::to_string(&run.record)?, attempts.collect::<Result<_, _>>()?))
}

impl Store {
    pub(super) async fn mask_records(&self) -> Result<()> {
        let name = if self.mode() == Mode::Server { BY_SERVER } else { BY_RUN };
        let pending = query("SELECT 1 FROM upgrades WHERE name = $1").bind(name);
        if pending.fetch_optional(&self.pool).await?.is_none() {
            return Ok(());
        }
        let is_whole = self.mask_runs().await?;
        if self.erase_old_pages().await && is_whole {
            self.write(query("DELETE FROM upgrades WHERE name IN ($1, $2)").bind(BY_RUN).bind(name)).await?;
        }
        Ok(())
    }

    /// The latest first, so that a child comes before its parent. It tells whether all could be read.
    async fn mask_runs(&self) -> Result<bool> {
        let (mut last, mut echoed, mut is_whole) = ((i64::MAX, String::new()), ChildSecrets::new(), true);
        loop {
            let statement = "SELECT started_at, id, ended_at, owner FROM pipeline_runs
                WHERE (started_at, id) < ($1, $2) ORDER BY started_at DESC, id DESC LIMIT 500";
            let page: Vec<(i64, String, Option<i64>, Option<String>)> =
                query_as(statement).bind(last.0).bind(&last.1).fetch_all(&self.pool).await?;
            if page.is_empty() {
                return Ok(is_whole);
            }
            for (started, id, ended, owner) in page {
                // A server may be carrying its own on, and in PostgreSQL it alone has their key.
                let is_at_rest = ended.is_some() && matches!(*self.backend, Backend::Sqlite { .. });
                if self.mode() == Mode::Server || owner.is_some() || is_at_rest {
                    match self.mask_run(&id, &mut echoed).await {
                        Err(error @ (Error::Key | Error::Record)) if is_whole => {
                            tracing::warn!(%error, run = id, "an earlier run may still show credentials");
                            is_whole = false;
                        }
                        Err(Error::Key | Error::Record) => {}
                        other => other?,
                    }
                }
                last = (started, id);
            }
        }
    }

    async fn mask_run(&self, id: &str, echoed: &mut ChildSecrets) -> Result<()> {
        let Some(mut run) = self.load(id, true).await? else { return Ok(()) };
        let (before, mut inherited) = (records(&run)?, Vec::new());
        for attempt in run.attempts.iter_mut().filter(|attempt| !attempt.record.child_run_id.is_empty()) {
            inherited.extend(echoed.get(&attempt.record.child_run_id).into_iter().flatten().cloned());
            if let Some(child) = self.record(&attempt.record.child_run_id).await? {
                attempt.mask_arguments(&child);
            }
        }
        let told = |run: &Run| {
            let warnings = run.attempts.iter().flat_map(|attempt| attempt.record.progress.warnings.clone());
            (run.record.message.clone(), run.record.returned.clone(), warnings.collect::<Vec<_>>())
        };
        let (was_told, secrets) = (told(&run), run.mask_stored(inherited));
        if !run.record.callers.is_empty() && told(&run) != was_told {
            echoed.insert(id.to_owned(), secrets);
        }
        let after = records(&run)?;
        if after == before {
            return Ok(());
        }
        let mut transaction = self.begin_writing().await?;
        // A server beside a `gristmill run` may have marked it as rerun meanwhile.
        let own = query("UPDATE pipeline_runs SET record = $2 WHERE id = $1 AND updated_at = $3");
        own.bind(id)
            .bind(after.0)
            .bind(run.record.updated.as_microsecond())
            .execute(&mut *transaction)
            .await?;
        for (position, record) in after.1.into_iter().enumerate().filter(|(at, own)| *own != before.1[*at]) {
            let statement =
                "UPDATE activity_runs SET record = $3, sealed = CASE WHEN sealed IS NOT NULL THEN $4 END
                WHERE run_id = $1 AND position = $2";
            let sealed = self.seal.close(&run.attempts[position].private)?;
            let update = query(statement).bind(id).bind(position as i64).bind(record).bind(sealed);
            update.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// SQLite leaves what was replaced or deleted in free pages and in its log. It tells whether they are gone.
    async fn erase_old_pages(&self) -> bool {
        if !matches!(*self.backend, Backend::Sqlite { .. }) {
            return true;
        }
        let rewrite = async {
            sqlx::raw_sql("VACUUM").execute(&self.pool).await?;
            query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&self.pool).await
        };
        let cause = match rewrite.await {
            Ok(0) => return true,
            Ok(_) => "another process is reading it".to_owned(),
            Err(error) => error.to_string(),
        };
        tracing::warn!(
            cause,
            "the state's file may hold earlier credentials until the next start rewrites it"
        );
        false
    }
}
