//! Reads runs for those who look at them. An output can have 64 MiB, so it is never parsed here.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use serde_json::value::RawValue;
use sqlx::{query_as, query_scalar};

use crate::record::{ActivityRecord, Attempt, Run};
use crate::store::{Result, Store};

/// An activity run's input and output, as JSON.
type Details = (String, String);

/// A stored record without its input and output, and these as text.
fn split(stored: &str) -> Result<(ActivityRecord, [&str; 2])> {
    let mut members: BTreeMap<&str, &RawValue> = serde_json::from_str(stored)?;
    let details =
        ["input", "output"].map(|key| members.insert(key, RawValue::NULL).map_or("null", RawValue::get));
    Ok((serde_json::from_str(&serde_json::to_string(&members)?)?, details))
}

impl Store {
    /// A run without inputs and outputs. Beside it come those of the activity run `details_of`, or else of all.
    pub async fn load_shown(
        &self,
        id: &str,
        details_of: Option<&str>,
    ) -> Result<Option<(Run, Vec<Details>)>> {
        // First, so that a run which has ended has no activity that has not.
        let Some(record) = self.record(id).await? else { return Ok(None) };
        let (mut attempts, mut details) = (Vec::new(), Vec::new());
        let statement = "SELECT record FROM activity_runs WHERE run_id = $1 ORDER BY position";
        let mut rows = query_scalar::<_, String>(statement).bind(id).fetch(&self.pool);
        while let Some(stored) = rows.try_next().await? {
            let (record, [input, output]) = split(&stored)?;
            let is_wanted = details_of.is_none_or(|wanted| record.id == wanted);
            details.push(if is_wanted { (input.to_owned(), output.to_owned()) } else { Details::default() });
            attempts.push(Attempt { record, ..Attempt::default() });
        }
        Ok(Some((Run { record, parameters: Default::default(), attempts }, details)))
    }

    pub async fn details(&self, id: &str, position: usize) -> Result<Details> {
        let found = query_scalar("SELECT record FROM activity_runs WHERE run_id = $1 AND position = $2");
        let stored: Option<String> = found.bind(id).bind(position as i64).fetch_optional(&self.pool).await?;
        let Some(stored) = stored else { return Ok(Details::default()) };
        let (_, [input, output]) = split(&stored)?;
        Ok((input.to_owned(), output.to_owned()))
    }

    /// A run's activity runs that have started a child, each with its position.
    pub async fn calls(&self, id: &str) -> Result<Vec<(usize, ActivityRecord)>> {
        let statement = r#"SELECT position, record FROM activity_runs
            WHERE run_id = $1 AND record LIKE '%"child_run_id":%' ORDER BY position"#;
        let rows: Vec<(i64, String)> = query_as(statement).bind(id).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(position, stored)| Ok((position as usize, serde_json::from_str(&stored)?)))
            .collect()
    }
}
