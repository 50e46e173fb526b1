//! Converts what the runs in progress have stored in format 4: an outcome that is a `Text`, a list of
//! files that is `{"pages": [ID], "last": [ITEM]}`, and a split of SQL Server that is one bare statement.

use gristmill_proto::v1::CopyPlan;
use serde_json::{Value, json};
use sqlx::{query, query_as};

use crate::record::{Done, Private, Task};
use crate::store::{Mode, Result, Store};

/// Its row in the table `upgrades`.
const NAME: &str = "convert tasks";

/// A receipt is a list, and a split has lists as its members.
fn convert_lists(stored: &mut String) {
    let convert = |list: &mut Value| {
        let (Some(pages), Some(last)) = (list["pages"].as_array(), list["last"].as_array()) else {
            return false;
        };
        *list = pages.iter().map(|id| json!({"$page": id})).chain(last.iter().cloned()).collect();
        true
    };
    let Ok(mut value) = serde_json::from_str::<Value>(stored) else { return };
    let mut has_changed = convert(&mut value);
    for member in value.as_object_mut().into_iter().flat_map(|members| members.values_mut()) {
        has_changed |= convert(member);
    }
    if has_changed {
        *stored = value.to_string();
    }
}

fn convert_plan(plan: &mut CopyPlan) {
    for split in &mut plan.splits {
        let is_statement = |value: Value| value["query"].is_string() && value["decimals"].is_object();
        if serde_json::from_str(split).is_ok_and(is_statement) {
            *split = format!("[{split}]");
        }
        convert_lists(split);
    }
}

fn convert_task(mut stored: Value) -> Result<Task> {
    if let Some(text) = stored["result"]["Ok"]["Text"].as_str() {
        let done = Done::of_text(serde_json::from_value(stored["step"].clone())?, text.to_owned());
        stored["result"]["Ok"] = serde_json::to_value(done)?;
    }
    let mut task: Task = serde_json::from_value(stored)?;
    match &mut task.result {
        Some(Ok(Done::Plan(plan))) => convert_plan(plan),
        Some(Ok(Done::Receipt(receipt))) => convert_lists(receipt),
        _ => {}
    }
    Ok(task)
}

impl Store {
    /// It may be broken off and repeated, since converting twice changes nothing.
    pub(super) async fn convert_tasks(&self) -> Result<()> {
        let due = query("SELECT 1 FROM upgrades WHERE name = $1").bind(NAME);
        if self.mode() != Mode::Server || due.fetch_optional(&self.pool).await?.is_none() {
            return Ok(());
        }
        for id in self.unfinished().await? {
            self.convert_run(&id).await?;
        }
        self.write(query("DELETE FROM upgrades WHERE name = $1").bind(NAME)).await.map(drop)
    }

    async fn convert_run(&self, id: &str) -> Result<()> {
        let tasks = query_as("SELECT activity, position, sealed FROM tasks WHERE run_id = $1").bind(id);
        let tasks: Vec<(i64, i64, String)> = tasks.fetch_all(&self.pool).await?;
        let attempts =
            query_as("SELECT position, sealed FROM activity_runs WHERE run_id = $1 AND sealed IS NOT NULL")
                .bind(id);
        let attempts: Vec<(i64, String)> = attempts.fetch_all(&self.pool).await?;
        let mut transaction = self.begin_writing().await?;
        for (activity, position, sealed) in tasks {
            let sealed = self.seal.close(&convert_task(self.seal.open(&sealed)?)?)?;
            let update =
                query("UPDATE tasks SET sealed = $4 WHERE run_id = $1 AND activity = $2 AND position = $3");
            update.bind(id).bind(activity).bind(position).bind(sealed).execute(&mut *transaction).await?;
        }
        for (position, sealed) in attempts {
            let mut private: Private = self.seal.open(&sealed)?;
            let Some(resume) = &mut private.resume else { continue };
            convert_plan(&mut resume.plan);
            let update = query("UPDATE activity_runs SET sealed = $3 WHERE run_id = $1 AND position = $2");
            update
                .bind(id)
                .bind(position)
                .bind(self.seal.close(&private)?)
                .execute(&mut *transaction)
                .await?;
        }
        Ok(transaction.commit().await?)
    }
}

#[test]
fn a_task_of_format_4_gets_the_outcome_of_its_step_and_flat_lists() {
    let convert = |step: Value, done: Value| {
        let stored = json!({"step": step, "attempt": 1, "losses": 0, "progress": {}, "result": {"Ok": done},
            "state": null, "rests_until": null, "parting": "Kept"});
        let once = json!(convert_task(stored).unwrap());
        assert_eq!(
            (json!(convert_task(once.clone()).unwrap()), &once["parting"]),
            (once.clone(), &json!("Kept"))
        );
        once["result"]["Ok"].clone()
    };
    let (long, flat) = (r#"{"pages":["p","q"],"last":["a"]}"#, r#"[{"$page":"p"},{"$page":"q"},"a"]"#);
    assert_eq!(convert(json!("Prepare"), json!({"Text": ""})), json!("Finished"));
    assert_eq!(convert(json!("Command"), json!({"Text": long})), json!({"Output": long}));
    for (old, new) in [("", ""), (r#"["a"]"#, r#"["a"]"#), (long, flat)] {
        assert_eq!(convert(json!({"Transfer": 0}), json!({"Text": old})), json!({"Receipt": new}));
    }
    let split = |files| format!(r#"{{"files":{files},"versions":[]}}"#);
    let statement = r#"{"query":"SELECT 1","decimals":{"a":[9,2]}}"#;
    let plan = convert(json!("Plan"), json!({"Plan": {"splits": [split(long), "null", statement]}}));
    assert_eq!(plan["Plan"]["splits"], json!([split(flat), "null", format!("[{statement}]")]));
}
