//! Triggers on a real store, with a controlled clock. Their pipelines need no worker.

use gristmill_definitions::{SourceFile, Sources};
use serde_json::{Value, json};
use tempfile::TempDir;
use uuid::Uuid;

use super::*;
use crate::store::{Location, Mode, Search, Store};

struct Server {
    folder: TempDir,
    leader: Arc<LeaderState>,
}

fn at(text: &str) -> Timestamp {
    format!("2024-{text}Z").parse().unwrap()
}

impl Server {
    async fn open(folder: TempDir) -> Self {
        let state = Location::Sqlite(folder.path().join("state.db"));
        let store = Store::open(&state, Mode::Server, Default::default()).await.unwrap();
        let leader =
            driver::take_over(store, Default::default(), gristmill_activities::registry()).await.unwrap();
        Self { folder, leader }
    }

    async fn with(triggers: &Value, now: &str) -> Self {
        let server = Self::open(tempfile::tempdir().unwrap()).await;
        server.publish(triggers, now).await;
        for name in triggers.as_object().unwrap().keys() {
            server.switch(name, true, now).await;
        }
        server
    }

    async fn restart(self) -> Self {
        while Arc::strong_count(&self.leader) > 1 {
            tokio::task::yield_now().await;
        }
        self.leader.store.close().await;
        drop(self.leader);
        Self::open(self.folder).await
    }

    /// The pipeline `Good` succeeds and `Bad` fails. Both take the parameter `at`.
    async fn publish(&self, triggers: &Value, now: &str) {
        let failing =
            json!([{"name": "A", "type": "Copy", "state": "Inactive", "onInactiveMarkAs": "Failed"}]);
        let file = |path: String, text: &Value| SourceFile::new(path, text.to_string());
        let pipelines = [("Good", json!([])), ("Bad", failing)].map(|(name, activities)| {
            file(
                format!("pipeline/{name}.json"),
                &json!({"parameters": {"at": {}}, "activities": activities}),
            )
        });
        let triggers = triggers
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, trigger)| file(format!("trigger/{name}.json"), trigger));
        let sources =
            Sources { folder: "/".into(), files: triggers.chain(pipelines).collect(), overrides: None };
        lock(&self.leader).await.before_publishing("f", at(now)).await.unwrap();
        self.leader
            .catalog
            .publish(
                &self.leader.store,
                "f",
                Version::new(Some(Uuid::new_v4().to_string()), sources, self.leader.registry),
            )
            .await
            .unwrap();
    }

    async fn switch(&self, name: &str, started: bool, now: &str) {
        let version = self.leader.catalog.current(&self.leader.store, "f").await.unwrap().unwrap();
        let trigger = version.factory.trigger(name).unwrap();
        assert_eq!(trigger.problems(&version.factory), []);
        lock(&self.leader).await.switch("f", trigger, started, at(now)).await.unwrap();
    }

    async fn state(&self, name: &str) -> TriggerState {
        self.leader.store.trigger_states("f").await.unwrap().remove(name).unwrap()
    }

    /// Lets all that is due by `now` happen, and gives every run so far, oldest first, by its parameter.
    async fn until(&self, now: &str) -> Vec<String> {
        loop {
            let before = self.leader.store.trigger_states("f").await.unwrap();
            let wake = lock(&self.leader).await.fire(at(now)).await.unwrap();
            while !self.leader.store.unfinished().await.unwrap().is_empty() {
                tokio::task::yield_now().await;
            }
            let running = before
                .values()
                .flat_map(|state| &state.windows)
                .any(|windows| windows.runs().next().is_some());
            if !running && wake.is_none_or(|wake| wake > at(now)) {
                return self
                    .leader
                    .store
                    .search(&Search::new(1000))
                    .await
                    .unwrap()
                    .iter()
                    .rev()
                    .map(|run| run.parameters["at"].clone())
                    .collect();
            }
        }
    }
}

fn daily(hour: u8) -> Value {
    let recurrence = json!({"frequency": "Day", "startTime": "2024-01-01T00:00:00", "timeZone": "Eastern Standard Time", "schedule": {"hours": [hour], "minutes": [30]}});
    let call = json!({"pipelineReference": {"referenceName": "Good"}, "parameters": {"at": "@formatDateTime(trigger().scheduledTime, 'MM-dd HH:mm')"}});
    json!({"s": {"type": "ScheduleTrigger", "pipelines": [call], "typeProperties": {"recurrence": recurrence}}})
}

fn hourly(tag: &str, pipeline: &str, interval: u8, more: Value) -> Value {
    let window = format!(
        "{tag}@{{formatDateTime(trigger().outputs.windowStartTime, '%H')}}-@{{formatDateTime(trigger().outputs.windowEndTime, '%H')}}"
    );
    let mut settings = json!({"frequency": "Hour", "interval": interval, "startTime": "2024-01-01T00:00:00Z", "maxConcurrency": 2});
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({"type": "TumblingWindowTrigger", "pipeline": {"pipelineReference": {"referenceName": pipeline}, "parameters": {"at": window}}, "typeProperties": settings})
}

#[tokio::test]
async fn a_schedule_fires_once_a_day_across_both_clock_changes_and_restarts() {
    let server = Server::with(&daily(2), "03-09T00:00").await;
    assert_eq!(server.until("03-09T07:29").await, [""; 0]);
    assert_eq!(server.until("03-09T07:30").await, ["03-09 07:30"]);
    let server = server.restart().await;
    assert_eq!(server.until("03-11T12:00").await, ["03-09 07:30", "03-10 07:30", "03-11 06:30"]);

    let server = Server::with(&daily(1), "11-02T00:00").await;
    assert_eq!(server.until("11-03T05:45").await.len(), 2);
    assert_eq!(
        server.restart().await.until("11-04T12:00").await,
        ["11-02 05:30", "11-03 05:30", "11-04 06:30"]
    );
}

#[tokio::test]
async fn dying_between_the_run_and_its_note_starts_no_second_run() {
    let server = Server::with(&daily(2), "03-01T00:00").await;
    let before = server.state("s").await;
    let runs = server.until("03-03T00:00").await;
    server.leader.store.save_trigger("f", "s", &before).await.unwrap();
    assert_eq!((runs.len(), server.restart().await.until("03-03T00:00").await), (2, runs));
}

#[tokio::test]
async fn neither_a_pause_nor_a_new_schedule_is_backfilled() {
    let server = Server::with(&daily(2), "01-01T00:00").await;
    server.switch("s", false, "01-01T01:00").await;
    assert_eq!(server.until("01-05T00:00").await, [""; 0]);
    server.switch("s", true, "01-05T00:00").await;
    server.publish(&daily(4), "01-05T12:00").await;
    assert_eq!(server.until("01-06T12:00").await, ["01-05 07:30", "01-06 09:30"]);
}

#[tokio::test]
async fn windows_are_backfilled_in_order_within_their_concurrency() {
    let server = Server::with(
        &json!({"w": hourly("", "Good", 1, json!({"delay": "00:10:00", "endTime": "2024-01-01T06:30Z"}))}),
        "01-01T05:05",
    )
    .await;
    lock(&server.leader).await.fire(at("01-01T05:05")).await.unwrap();
    assert_eq!(server.state("w").await.windows.unwrap().runs().count(), 2);
    let server = server.restart().await;
    assert_eq!(server.until("01-01T05:05").await, ["0-1", "1-2", "2-3", "3-4"]);
    assert_eq!(server.until("01-02T00:00").await[4..], ["4-5", "5-6"]);
}

#[tokio::test]
async fn a_failed_window_is_retried_and_then_holds_back_those_that_depend_on_it() {
    let on_itself = json!({"type": "SelfDependencyTumblingWindowTriggerReference", "offset": "-01:00:00"});
    let on_other = json!({"type": "TumblingWindowTriggerDependencyReference", "referenceTrigger": {"referenceName": "A"}});
    let triggers = |pipeline| {
        let retrying =
            json!({"dependsOn": [on_itself], "retryPolicy": {"count": 1, "intervalInSeconds": 60}});
        json!({"a": hourly("a", pipeline, 1, retrying), "b": hourly("b", "Good", 2, json!({"dependsOn": [on_other]}))})
    };
    let server = Server::with(&triggers("Bad"), "01-01T03:00").await;
    assert_eq!(server.until("01-01T03:00").await, ["a0-1"]);
    assert_eq!(server.until("01-01T03:01").await, ["a0-1", "a0-1"]);
    assert_eq!(server.until("01-01T03:30").await.len(), 2);

    server.publish(&triggers("Good"), "01-01T03:30").await;
    let failed = server.state("a").await.windows.unwrap().failed.remove(&0).unwrap();
    let failed = server.leader.store.record(&failed).await.unwrap().unwrap();
    let reopened = lock(&server.leader).await.reopened(&failed, "again").await.ok().flatten().unwrap();
    server.leader.store.save_trigger("f", "a", &reopened).await.unwrap();
    assert_eq!(server.until("01-01T03:30").await[2..], ["a0-1", "a1-2", "a2-3", "b0-2"]);
}
