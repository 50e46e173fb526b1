//! A rerun does what is missing, once. Each step of these pipelines is a request, which a website counts.

use std::collections::BTreeMap;

use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, Finished, Website, activity, chain, merge, python, reference};
use serde_json::{Value, json};

use super::children::call;
use super::control_flow::{each, get, set, with_variables};

struct Stage {
    site: Website,
    factory: Factory,
    cluster: Cluster,
}

fn fails_once() -> Value {
    json!([{"status": 400}, {}])
}

fn stalls_once() -> Value {
    json!([{"stall": true}, {}])
}

fn detached(pipeline: &str, parameters: Value) -> Value {
    merge(call(pipeline, parameters), json!({"typeProperties": {"waitOnCompletion": false}}))
}

fn id(run: &Value) -> String {
    run["runId"].as_str().unwrap().to_owned()
}

impl Stage {
    /// The pipeline `Child` asks for `/first` and then `/work`, each with its parameter `n`. It returns its caller's name.
    fn new(routes: Value) -> Self {
        let site = Website::start(&merge(json!({"/first": [{}], "/work": [{}]}), routes));
        let stage = Self { site, factory: Factory::default(), cluster: Cluster::of(&[""]) };
        let value = json!([{"key": "caller", "value": {"type": "Expression", "content": "@pipeline().TriggeredByPipelineName"}}]);
        let give = json!({"variableName": "pipelineReturnValue", "setSystemVariable": true, "value": value});
        let [first, work] = ["first", "work"].map(|path| stage.step(path, "?@{pipeline().parameters.n}"));
        let activities = chain([first, work, activity("Give", "SetVariable", give)]);
        let parameters = json!({"n": {"type": "String", "defaultValue": "0"}});
        stage.factory.define(
            "pipeline",
            "Child",
            json!({"parameters": parameters, "activities": activities}),
        );
        stage
    }

    fn step(&self, path: &str, query: &str) -> Value {
        get(path, format!("{}/{path}{query}", self.site.url))
    }

    /// How often each was asked for.
    fn counts<const N: usize>(&self, paths: [&str; N]) -> [usize; N] {
        let lines = self.site.lines();
        paths.map(|path| lines.iter().filter(|line| **line == format!("GET /{path}")).count())
    }

    /// The newest first.
    fn runs(&self, pipeline: &str) -> Vec<Value> {
        serde_json::from_value(self.cluster.call(&["runs", "list", "--pipeline", pipeline]).succeeded().json)
            .unwrap()
    }

    fn await_runs<const N: usize>(&self, pipeline: &str, statuses: [&str; N]) -> [String; N] {
        let runs = eventually(|| {
            Some(self.runs(pipeline)).filter(|runs| runs.iter().map(|run| &run["status"]).eq(statuses.iter()))
        });
        std::array::from_fn(|index| id(&runs[index]))
    }

    fn rerun(&self, id: &str) -> Finished {
        self.cluster.call(&["runs", "rerun", id, "--wait"])
    }

    fn cancel(&self, id: &str) {
        self.cluster.call(&["runs", "cancel", id]).succeeded();
        self.cluster.await_run(id, |run| run["status"] == "Cancelled");
    }

    /// Waits for every run's end, and gives the status of each group's one latest run.
    fn outcomes(&self, pipeline: &str) -> Vec<Value> {
        let runs = eventually(|| {
            Some(self.runs("")).filter(|runs| runs.iter().all(|run| run["runEnd"].is_string()))
        });
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for run in runs.iter().filter(|run| run["pipelineName"] == pipeline) {
            let latest = groups.entry(run["runGroupId"].to_string()).or_default();
            latest.extend((run["isLatest"] == true).then(|| run["status"].clone()));
        }
        assert!(groups.values().all(|latest| latest.len() == 1), "{groups:?}");
        groups.into_values().flatten().collect()
    }

    fn rest(&self, path: &str, query: &str) -> Value {
        let factory = "subscriptions/a/resourceGroups/b/providers/Microsoft.DataFactory/factories/default";
        let url = format!("http://{}/{factory}/{path}?api-version=2018-06-01{query}", self.cluster.server());
        python::client("post_json", &[&url, &self.cluster.token()], &Value::Null)
    }

    fn recover(&self, pipeline: &str, run: &str) -> Value {
        let query = format!("&referencePipelineRunId={run}&isRecovery=true&startFromFailure=true");
        self.rest(&format!("pipelines/{pipeline}/createRun"), &query)
    }

    /// Starts one past window of `Child`.
    fn window(&self, retries: u32, interval: u32, n: &str) {
        let settings = json!({
            "frequency": "Hour", "interval": 1, "startTime": "2020-01-01T00:00:00.5Z", "endTime": "2020-01-01T01:30:00Z",
            "maxConcurrency": 1, "retryPolicy": {"count": retries, "intervalInSeconds": interval},
        });
        let pipeline = json!({"pipelineReference": reference("Child"), "parameters": {"n": n}});
        let trigger =
            json!({"type": "TumblingWindowTrigger", "pipeline": pipeline, "typeProperties": settings});
        self.cluster.publish(self.factory.define("trigger", "Hour", trigger));
        self.cluster.call(&["triggers", "start", "Hour"]).succeeded();
    }

    /// Waits until no window is open, and gives the runs of those that failed.
    fn failed_windows(&self) -> Value {
        let listed = || self.cluster.call(&["triggers", "list"]).json[0].take();
        eventually(|| Some(listed()).filter(|trigger| trigger["openWindows"] == 0))["failedRunIds"].take()
    }
}

#[test]
pub fn cancelled_children_that_nobody_waited_for_go_on_at_any_depth() {
    let stage =
        Stage::new(json!({"/work?1": stalls_once(), "/work?deep": stalls_once(), "/last": stalls_once()}));
    stage.factory.define("pipeline", "Middle", json!({"activities": chain([detached("Child", json!({"n": "deep"})), stage.step("first", "?middle")])}));
    let many = each("@range(1, 2)", true, [detached("Child", json!({"n": "@item()"}))]);
    let middle = merge(call("Middle", json!({})), json!({"name": "Middle"}));
    stage.cluster.publish(stage.factory.pipeline(chain([many, middle, stage.step("last", "")])));
    let first = stage.cluster.begin();
    eventually(|| (stage.counts(["work?1", "work?deep", "last"]) == [1; 3]).then_some(()));
    stage.await_runs("Child", ["InProgress", "Succeeded", "InProgress"]);
    stage.cancel(&first);

    let rerun = stage.rerun(&first).succeeded();
    assert_eq!(stage.outcomes("Child"), ["Succeeded"; 3]);
    assert_eq!(stage.counts(["first?1", "first?2", "first?deep", "first?middle", "work?2"]), [1; 5]);
    assert_eq!(stage.counts(["work?1", "work?deep", "last"]), [2; 3]);
    let named = rerun.attempts("Call")[0]["output"]["pipelineRunId"].as_str().unwrap();
    let child = stage.cluster.call(&["runs", "show", named]).json;
    assert_eq!(
        [&child["status"], &child["invokedBy"]["pipelineRunId"]],
        [&json!("Succeeded"), &rerun.json["runId"]]
    );
}

#[test]
fn a_child_that_nobody_waited_for_goes_on_if_it_failed_and_is_left_alone_while_it_runs() {
    let stage =
        Stage::new(json!({"/work?1": fails_once(), "/work?2": [{"stall": true}], "/last": fails_once()}));
    let many = each("@range(1, 2)", true, [detached("Child", json!({"n": "@item()"}))]);
    let first = stage.cluster.run(stage.factory.pipeline(chain([many, stage.step("last", "")]))).exited(1);
    stage.await_runs("Child", ["InProgress", "Failed"]);
    stage.rerun(&id(&first.json)).succeeded();
    eventually(|| (stage.counts(["work?1", "work?2"]) == [2, 1]).then_some(()));
    stage.await_runs("Child", ["Succeeded", "InProgress", "Failed"]);
    assert_eq!(stage.counts(["first?1", "first?2"]), [1, 1]);
}

#[test]
pub fn what_a_child_s_own_rerun_did_is_not_done_again_by_its_parents() {
    let stage = Stage::new(json!({"/work": fails_once()}));
    let note = set("Note", "text", "@activity('Call').output.pipelineReturnValue.caller");
    stage.factory.define("pipeline", "Middle", with_variables(chain([call("Child", json!({})), note])));
    let first = stage.cluster.run(stage.factory.pipeline([call("Middle", json!({}))])).exited(1);
    let [child] = stage.await_runs("Child", ["Failed"]);
    stage.rerun(&child).succeeded();
    stage.rerun(&id(&first.json)).succeeded();

    assert_eq!(stage.counts(["first?0", "work?0"]), [1, 2]);
    assert_eq!(["Child", "Middle", "Main"].map(|pipeline| stage.outcomes(pipeline)), [["Succeeded"]; 3]);
    let middle = stage.cluster.call(&["runs", "show", &id(&stage.runs("Middle")[0])]).json;
    assert_eq!(middle["variables"]["text"], "Middle");
}

#[test]
pub fn a_parent_waits_for_its_child_s_own_rerun_across_a_cancel_and_a_kill() {
    let mut stage = Stage::new(json!({"/work": fails_once()}));
    let first = stage.cluster.run(stage.factory.pipeline([call("Child", json!({}))])).exited(1);
    let [child] = stage.await_runs("Child", ["Failed"]);
    let child_with = |stage: &Stage, middle: Value| {
        let activities = chain([stage.step("first", "?0"), middle, stage.step("work", "?0")]);
        stage.cluster.publish(stage.factory.define("pipeline", "Child", json!({"activities": activities})));
    };
    child_with(&stage, super::control_flow::wait(3600));
    let own = id(&stage.cluster.call(&["runs", "rerun", &child]).succeeded().json);
    child_with(&stage, super::control_flow::wait(0));

    let second = id(&stage.cluster.call(&["runs", "rerun", &id(&first.json)]).succeeded().json);
    stage.cancel(&second);
    let third = id(&stage.cluster.call(&["runs", "rerun", &second]).succeeded().json);
    stage.cluster.kill("");
    stage.cluster.start("");
    assert_eq!(stage.runs("Child").iter().map(id).collect::<Vec<_>>(), [own.clone(), child]);
    stage.cancel(&own);
    stage.cluster.await_run(&third, |run| run["status"] == "Succeeded");
    assert_eq!(
        (stage.counts(["first?0", "work?0"]), stage.outcomes("Child")),
        ([1, 2], vec![json!("Succeeded")])
    );
}

#[test]
pub fn reruns_at_once_of_a_parent_and_its_children_do_each_step_once() {
    let stage =
        Stage::new(json!({"/work?1": fails_once(), "/work?2": fails_once(), "/work?3": fails_once()}));
    let many = each("@range(1, 3)", false, [call("Child", json!({"n": "@item()"}))]);
    let first = id(&stage.cluster.run(stage.factory.pipeline([many])).exited(1).json);
    let children = stage.await_runs("Child", ["Failed"; 3]);
    std::thread::scope(|scope| {
        for run in [&first, &first].into_iter().chain(&children).chain(&children) {
            scope.spawn(|| stage.rerun(run));
        }
    });
    assert_eq!((stage.outcomes("Main"), stage.runs("Main").len()), (vec![json!("Succeeded")], 2));
    assert_eq!(stage.outcomes("Child"), ["Succeeded"; 3]);
    assert_eq!(
        stage.counts(["first?1", "first?2", "first?3", "work?1", "work?2", "work?3"]),
        [1, 1, 1, 2, 2, 2]
    );
}

#[test]
fn a_loop_goes_on_under_another_batch_count_and_starts_over_with_other_items() {
    let stage = Stage::new(json!({"/work?2": [{"status": 400}]}));
    let publish = |items, is_sequential| {
        stage.factory.pipeline([each(items, is_sequential, [stage.step("work", "?@{item()}")])]);
        stage.cluster.publish(&stage.factory);
    };
    publish("@range(1, 3)", false);
    let first = stage.cluster.call(&["start", "Main", "--wait"]).exited(1);
    publish("@range(1, 3)", true);
    let second = stage.rerun(&id(&first.json)).exited(1);
    assert_eq!(stage.counts(["work?1", "work?2", "work?3"]), [1, 2, 1]);
    publish("@range(4, 3)", true);
    stage.rerun(&id(&second.json)).succeeded();
    assert_eq!(stage.counts(["work?2", "work?4", "work?5", "work?6"]), [2, 1, 1, 1]);
}

#[test]
fn a_child_that_retention_has_deleted_is_neither_repeated_nor_taken_for_done() {
    for calling in [call, detached] {
        let mut stage = Stage::new(json!({"/work": fails_once(), "/last": [{"status": 400}]}));
        let first = stage
            .cluster
            .run(stage.factory.pipeline(chain([calling("Child", json!({})), stage.step("last", "")])));
        stage.await_runs("Child", ["Failed"]);
        stage.cluster.kill("");
        stage.cluster.run_on_state(
            "UPDATE pipeline_runs SET ended_at = ended_at - 3 * 86400000000 WHERE pipeline = 'child'",
        );
        stage.cluster.start("--retention-days 2");
        stage.await_runs("Child", []);
        let rerun = stage.rerun(&id(&first.json)).exited(1);
        assert!(rerun.stderr.contains("has been deleted after --retention-days"), "{}", rerun.stderr);
        assert_eq!(stage.counts(["first?0"]), [1]);
    }
}

#[test]
fn a_recovery_that_is_sent_twice_does_the_work_once() {
    let stage = Stage::new(json!({"/work": fails_once()}));
    stage.cluster.publish(&stage.factory);
    let first = id(&stage.cluster.call(&["start", "Child", "--wait"]).exited(1).json);
    for _ in 0..2 {
        assert_eq!(stage.recover("Child", &first)["status"], 200);
        assert_eq!(stage.outcomes("Child"), ["Succeeded"]);
    }
    assert_eq!(stage.counts(["first?0", "work?0"]), [1, 2]);
}

#[test]
pub fn only_a_window_s_last_attempt_is_rerun_and_that_decides_it() {
    // In a state of format 4, each attempt is the latest of a group of its own.
    let as_in_format_4 = r#"UPDATE pipeline_runs SET group_id = id, is_latest = 'true', record =
        replace(replace(record, '"superseded":true', '"superseded":false'), '"group_id":"' || group_id, '"group_id":"' || id)"#;
    for change in [None, Some(as_in_format_4)] {
        let stage = Stage::new(json!({"/work": [{"status": 400}, {"status": 400}, {}]}));
        stage.window(1, 0, "w");
        let [last, first] = stage.await_runs("Child", ["Failed"; 2]);
        assert_eq!(stage.failed_windows(), json!([last]));
        match change {
            Some(statement) => drop(stage.cluster.run_on_state(statement)),
            None => assert_eq!(stage.outcomes("Child"), ["Failed"]),
        }
        let refusal = stage.rerun(&first).exited(1).stderr;
        assert!(refusal.contains(&last), "{refusal}");

        assert_eq!(stage.recover("Child", &first)["status"], 200);
        assert_eq!((stage.failed_windows(), stage.counts(["first?w", "work?w"])), (json!([]), [2, 3]));
        stage.rerun(&first).exited(1);
    }
}

#[test]
pub fn a_rerun_takes_the_place_of_a_window_s_retry() {
    let stage = Stage::new(json!({"/work": fails_once()}));
    stage.window(1, 3600, "w");
    let [first] = stage.await_runs("Child", ["Failed"]);
    stage.rerun(&first).succeeded();
    assert_eq!((stage.failed_windows(), stage.counts(["first?w", "work?w"])), (json!([]), [1, 2]));
}

#[test]
fn cancelling_a_window_cancels_its_retry() {
    let stage = Stage::new(json!({"/work": fails_once()}));
    stage.window(1, 3600, "w");
    let [first] = stage.await_runs("Child", ["Failed"]);
    assert_eq!(stage.rest("triggers/Hour/triggerRuns/20200101T010000Z/cancel", "")["status"], 200);
    assert_eq!(stage.failed_windows(), json!([first]));
}

#[test]
fn a_child_s_retries_are_one_group_and_each_runs_all_of_it() {
    let stage = Stage::new(json!({"/work": fails_once()}));
    let retried =
        merge(call("Child", json!({})), json!({"policy": {"retry": 1, "retryIntervalInSeconds": 0}}));
    stage.cluster.run(stage.factory.pipeline([retried])).succeeded();
    assert_eq!(
        (stage.outcomes("Child"), stage.counts(["first?0", "work?0"])),
        (vec![json!("Succeeded")], [2, 2])
    );
}

#[test]
fn a_window_whose_rerun_fails_has_failed() {
    let stage = Stage::new(json!({"/work": [{}, {"status": 400}]}));
    stage.window(0, 0, "w");
    stage.await_runs("Child", ["Succeeded"]);
    assert_eq!(stage.rest("triggers/Hour/triggerRuns/20200101T010000Z/rerun", "")["status"], 200);
    let [rerun, _] = stage.await_runs("Child", ["Failed", "Succeeded"]);
    assert_eq!(stage.failed_windows(), json!([rerun]));
}

#[test]
fn a_window_that_could_not_start_is_rerun_with_its_own_arguments() {
    let (stage, year) = (Stage::new(json!({})), "formatDateTime(trigger().outputs.windowStartTime, 'yyyy')");
    stage.window(0, 0, &format!("@div(1, sub(int({year}), 2020))"));
    let [first] = stage.await_runs("Child", ["Failed"]);
    stage.window(0, 0, &format!("@{year}"));
    stage.rerun(&first).succeeded();
    assert_eq!(stage.counts(["work?2020", "work?0"]), [1, 0]);
}

#[test]
fn a_trigger_run_s_rerun_covers_each_call_of_one_pipeline() {
    let stage = Stage::new(json!({"/work?b": stalls_once()}));
    let calls = ["b", "a"].map(|n| json!({"pipelineReference": reference("Child"), "parameters": {"n": n}}));
    let recurrence = json!({"frequency": "Day", "interval": 1, "startTime": "2020-01-02T00:00:00Z", "endTime": "2020-01-02T01:00:00Z"});
    let trigger =
        json!({"type": "ScheduleTrigger", "pipelines": calls, "typeProperties": {"recurrence": recurrence}});
    stage.cluster.publish(stage.factory.define("trigger", "Daily", trigger));
    stage.cluster.call(&["triggers", "start", "Daily"]).succeeded();
    stage.cluster.run_on_state(
        r#"UPDATE triggers SET record = '{"started":true,"fired_until":"2020-01-01T00:00:00Z"}'"#,
    );
    stage.cluster.publish(&stage.factory);
    stage.await_runs("Child", ["Succeeded", "InProgress"]);
    eventually(|| (stage.counts(["work?b"]) == [1]).then_some(()));

    let act = |verb: &str| {
        stage.rest(&format!("triggers/Daily/triggerRuns/20200102T000000Z/{verb}"), "")["status"].take()
    };
    assert_eq!([act("rerun"), act("cancel")], [409, 200]);
    stage.await_runs("Child", ["Succeeded", "Cancelled"]);
    assert_eq!(act("rerun"), 200);
    assert_eq!(
        (stage.outcomes("Child"), stage.counts(["work?a", "work?b"])),
        (vec![json!("Succeeded"); 2], [2, 2])
    );
}
