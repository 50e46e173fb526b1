//! Saves what has changed of runs. Those that wait at the same time share a transaction, and its statements.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use sqlx::{Any, AssertSqlSafe, Transaction, query};
use tokio::sync::{Semaphore, oneshot};

use crate::lock::lock;
use crate::record::{Changes, Raised, Run, RunRecord, TaskIndex, TriggerState};
use crate::store::{Result, Store, alerts, triggers};

/// One commits while the next is sent.
const TRANSACTIONS_AT_ONCE: usize = 2;
const MOST_SAVES: usize = 128;
/// A statement takes a power of two of rows, so that there are few to prepare.
const MOST_ROWS: usize = 64;

/// It is run as `start`, a `row` for each with a `joint` between them, and `end`.
struct Statement {
    start: &'static str,
    row: &'static str,
    joint: &'static str,
    end: &'static str,
}

const fn insert(start: &'static str, row: &'static str, end: &'static str) -> Statement {
    Statement { start, row, joint: ", ", end }
}

const fn delete(start: &'static str, row: &'static str) -> Statement {
    Statement { start, row, joint: " OR ", end: "" }
}

/// In the order in which they are run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Run,
    Outline,
    Task,
    Attempt,
    EndedAttempt,
    EndedCopy,
    EndedRun,
}

impl Change {
    fn statement(self) -> Statement {
        match self {
            Self::Run => insert(
                "INSERT INTO pipeline_runs (id, updated_at, group_id, trigger_name, trigger_run, is_latest,
                    factory, pipeline, status, started_at, ended_at, definitions_id, owner, record, sealed) VALUES ",
                "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                " ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at, is_latest = excluded.is_latest,
                    status = excluded.status, ended_at = excluded.ended_at, record = excluded.record",
            ),
            Self::Outline => insert("INSERT INTO outlines (run_id, record) VALUES ", "(?, ?)", " ON CONFLICT DO NOTHING"),
            Self::Task => insert(
                "INSERT INTO tasks (run_id, activity, position, sealed) VALUES ",
                "(?, ?, ?, ?)",
                " ON CONFLICT (run_id, activity, position) DO UPDATE SET sealed = excluded.sealed",
            ),
            Self::Attempt => insert(
                "INSERT INTO activity_runs (run_id, position, record, sealed) VALUES ",
                "(?, ?, ?, ?)",
                " ON CONFLICT (run_id, position) DO UPDATE SET record = excluded.record, sealed = excluded.sealed",
            ),
            Self::EndedAttempt => delete("DELETE FROM tasks WHERE ", "(run_id = ? AND activity = ?)"),
            Self::EndedCopy => delete("DELETE FROM pages WHERE ", "(run_id = ? AND instance = ?)"),
            Self::EndedRun => delete("DELETE FROM pages WHERE ", "run_id = ?"),
        }
    }
}

enum Value {
    Text(Option<String>),
    Number(Option<i64>),
}

fn text(text: impl Into<String>) -> Value {
    Value::Text(Some(text.into()))
}

fn position(position: usize) -> Value {
    Value::Number(Some(position as i64))
}

/// All that one save writes.
struct Save {
    rows: Vec<(Change, Vec<Value>)>,
    superseded: Vec<RunRecord>,
    /// With its factory and its name.
    trigger: Option<(String, String, TriggerState)>,
    alert: Option<Raised>,
}

pub(in crate::store) struct Waiting {
    /// Each is told once it has been committed.
    saves: Mutex<Vec<(Arc<Save>, oneshot::Sender<()>)>>,
    turns: Semaphore,
}

impl Default for Waiting {
    fn default() -> Self {
        Self { saves: Mutex::default(), turns: Semaphore::new(TRANSACTIONS_AT_ONCE) }
    }
}

impl Store {
    /// Saves all the changes or none.
    pub async fn save(&self, run: &Run, changes: &Changes) -> Result<()> {
        let (save, (told, committed)) = (Arc::new(self.prepare(run, changes)?), oneshot::channel());
        lock(&self.waiting.saves).push((save.clone(), told));
        tokio::spawn(self.clone().commit_waiting());
        // Another's fault must not stop this run, so after a failure each is tried alone.
        if committed.await.is_ok() { Ok(()) } else { self.commit(&[save]).await }
    }

    async fn commit_waiting(self) {
        let _turn = self.waiting.turns.acquire().await;
        let (saves, told): (Vec<_>, Vec<_>) = {
            let mut waiting = lock(&self.waiting.saves);
            let count = waiting.len().min(MOST_SAVES);
            waiting.drain(..count).unzip()
        };
        if !saves.is_empty() && self.commit(&saves).await.is_ok() {
            told.into_iter().for_each(|own| _ = own.send(()));
        }
    }

    async fn commit(&self, saves: &[Arc<Save>]) -> Result<()> {
        let mut transaction = self.begin_writing().await?;
        let mut rows: Vec<_> = saves.iter().flat_map(|save| &save.rows).collect();
        rows.sort_by_key(|(change, _)| *change);
        let mut rest = &rows[..];
        while let Some((first, _)) = rest.first() {
            let alike = rest.iter().take(MOST_ROWS).take_while(|(change, _)| change == first).count();
            let (some, later) = rest.split_at(1 << alike.ilog2());
            execute(&mut transaction, first.statement(), some).await?;
            rest = later;
        }
        for Save { superseded, trigger, alert, .. } in saves.iter().map(Arc::as_ref) {
            for earlier in superseded {
                query("UPDATE pipeline_runs SET updated_at = $2, is_latest = 'false', record = $3 WHERE id = $1")
                    .bind(&earlier.id)
                    .bind(earlier.updated.as_microsecond())
                    .bind(serde_json::to_string(earlier)?)
                    .execute(&mut *transaction)
                    .await?;
            }
            if let Some((factory, name, state)) = trigger {
                triggers::saving(factory, name, state)?.execute(&mut *transaction).await?;
            }
            if let Some(raised) = alert {
                alerts::add(&mut transaction, raised).await?;
            }
        }
        Ok(transaction.commit().await?)
    }

    fn prepare(&self, run: &Run, changes: &Changes) -> Result<Save> {
        let (record, id) = (&run.record, || text(&run.record.id));
        let mut rows = vec![(Change::Run, self.row_of(run)?)];
        if !changes.outline.is_empty() {
            rows.push((Change::Outline, vec![id(), text(serde_json::to_string(&changes.outline)?)]));
        }
        for &TaskIndex { attempt, task } in &changes.tasks {
            // Those of an attempt that has ended are deleted.
            let own = Some(&run.attempts[attempt])
                .filter(|own| !(own.record.status.has_ended() && changes.attempts.contains(&attempt)));
            let sealed = own.and_then(|own| own.tasks.get(task)).map(|task| self.sealed(task)).transpose()?;
            rows.extend(
                sealed.flatten().map(|sealed| {
                    (Change::Task, vec![id(), position(attempt), position(task), text(sealed)])
                }),
            );
        }
        for &at in &changes.attempts {
            let (attempt, has_ended) = (&run.attempts[at], run.attempts[at].record.status.has_ended());
            let (visible, sealed) = (serde_json::to_string(&attempt.record)?, self.sealed(&attempt.private)?);
            rows.push((Change::Attempt, vec![id(), position(at), text(visible), Value::Text(sealed)]));
            if has_ended && self.owner().is_none() {
                rows.push((Change::EndedAttempt, vec![id(), position(at)]));
            }
            // A retry goes on from the same pages.
            if has_ended
                && attempt.is_copy()
                && attempt.record.retry_at.is_none()
                && !record.status.has_ended()
            {
                rows.push((Change::EndedCopy, vec![id(), text(run.instance(at))]));
            }
        }
        rows.extend(record.status.has_ended().then(|| (Change::EndedRun, vec![id()])));
        let supersede =
            |earlier: &RunRecord| RunRecord { superseded: true, updated: record.started, ..earlier.clone() };
        Ok(Save {
            rows,
            superseded: changes.superseded.iter().map(supersede).collect(),
            trigger: changes
                .trigger
                .clone()
                .map(|state| (record.factory.clone(), record.invoked_by.name.clone(), state)),
            alert: changes.alert.clone(),
        })
    }

    fn row_of(&self, run: &Run) -> Result<Vec<Value>> {
        let (record, time) = (&run.record, |time: Option<jiff::Timestamp>| {
            Value::Number(time.map(jiff::Timestamp::as_microsecond))
        });
        let trigger = record.trigger().map(|_| &record.invoked_by);
        Ok(vec![
            text(&record.id),
            time(Some(record.updated)),
            text(&record.group_id),
            text(trigger.map(|by| by.name.to_lowercase()).unwrap_or_default()),
            text(trigger.map(|by| by.id.clone()).unwrap_or_default()),
            text((!record.superseded).to_string()),
            text(&record.factory),
            text(record.pipeline.to_lowercase()),
            text(record.status.name()),
            time(Some(record.started)),
            time(record.ended),
            Value::Text(record.definitions.clone()),
            Value::Text(self.owner().map(str::to_owned)),
            text(serde_json::to_string(record)?),
            Value::Text(self.sealed(&run.parameters)?),
        ])
    }
}

async fn execute(
    transaction: &mut Transaction<'static, Any>,
    Statement { start, row, joint, end }: Statement,
    rows: &[&(Change, Vec<Value>)],
) -> Result<()> {
    let mut statement = start.to_owned();
    for (number, part) in vec![row; rows.len()].join(joint).split('?').enumerate() {
        if number > 0 {
            write!(statement, "${number}").ok();
        }
        statement.push_str(part);
    }
    // Its text is made of constants alone.
    let mut query = query(AssertSqlSafe(statement + end));
    for value in rows.iter().flat_map(|(_, values)| values) {
        query = match value {
            Value::Text(text) => query.bind(text.clone()),
            Value::Number(number) => query.bind(*number),
        };
    }
    Ok(query.execute(&mut **transaction).await.map(drop)?)
}
