//! Triggers on a real server. Their timing is tested in the control plane, on a controlled clock.

use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, copy};
use serde_json::{Value, json};

/// Each of four past windows copies `in/HOUR` to `out/HOUR`, after the window before it.
fn backfill(interval: u8) -> Value {
    let hour =
        json!({"type": "Expression", "value": "@formatDateTime(trigger().outputs.windowStartTime, 'HH')"});
    json!({
        "type": "TumblingWindowTrigger",
        "runtimeState": "Started",
        "pipeline": {"pipelineReference": {"referenceName": "Main"}, "parameters": {"hour": hour}},
        "typeProperties": {
            "frequency": "Hour", "interval": interval, "startTime": "2020-01-01T00:00:00Z", "endTime": "2020-01-01T04:00:00Z", "maxConcurrency": 4,
            "dependsOn": [{"type": "SelfDependencyTumblingWindowTriggerReference", "offset": "-02:00:00", "size": "02:00:00"}],
        },
    })
}

fn hourly_files() -> Factory {
    let factory = Factory::default();
    factory.files("In", "Binary", "in/@{pipeline().parameters.hour}", json!({})).files(
        "Out",
        "Binary",
        "out/",
        json!({}),
    );
    factory.define("pipeline", "Main", json!({"parameters": {"hour": {"type": "string"}}, "activities": [copy("Copy", "In", "Out", json!({}))]}));
    factory
}

#[test]
pub fn a_backfill_stops_at_a_failed_window_and_goes_on_after_its_rerun() {
    let (factory, mut cluster) = (hourly_files(), Cluster::of(&[""]));
    cluster.publish(factory.put("in/00", "").put("in/02", "").put("in/03", "").define(
        "trigger",
        "Hours",
        backfill(1),
    ));
    let listed = |cluster: &Cluster| cluster.call(&["triggers", "list"]).succeeded().json[0].take();
    assert_eq!(listed(&cluster)["runtimeState"], "Stopped");
    cluster.call(&["triggers", "start", "hours"]).succeeded();
    let failed = eventually(|| listed(&cluster)["failedRunIds"][0].as_str().map(str::to_owned));
    assert_eq!(factory.tree("out").into_keys().collect::<Vec<_>>(), ["00"]);

    cluster.kill("");
    cluster.run_on_state("UPDATE pipeline_runs SET ended_at = ended_at - 3 * 86400000000");
    cluster.start("--retention-days 2");
    eventually(|| cluster.call(&["runs", "list"]).json.get(1).is_none().then_some(()));
    factory.put("in/01", "");
    let rerun = cluster.call(&["runs", "rerun", &failed, "--wait"]).succeeded().json;
    assert_eq!(
        (&rerun["runGroupId"], &rerun["invokedBy"]["invokedByType"]),
        (&json!(failed), &json!("TumblingWindowTrigger"))
    );
    eventually(|| (listed(&cluster)["openWindows"] == 0).then_some(()));
    assert_eq!(factory.tree("out").len(), 4);
    // The failed run is old, and goes now that no window needs it.
    eventually(|| (cluster.call(&["runs", "list"]).json.as_array().unwrap().len() == 3).then_some(()));

    factory.define("trigger", "Hours", backfill(2));
    cluster.call(&["publish", factory.folder().to_str().unwrap()]).refused_with(&["are fixed"]);
}

#[test]
pub fn a_schedule_shows_its_next_firing_and_is_checked_with_its_pipeline() {
    let (factory, cluster) = (hourly_files(), Cluster::of(&[""]));
    let schedule = |pipeline: &str, parameters: Value| {
        let recurrence = json!({"frequency": "Day", "interval": 1, "startTime": "2999-07-01T06:00:00", "timeZone": "Tokyo Standard Time"});
        let call = json!({"pipelineReference": {"referenceName": pipeline}, "parameters": parameters});
        factory.define("trigger", "Daily", json!({"type": "ScheduleTrigger", "pipelines": [call], "typeProperties": {"recurrence": recurrence}}))
    };
    let report = schedule("Mian", json!({})).call(&["validate", "."]).exited(1).json;
    assert!(
        report["triggers"][0]["problems"][0]["message"].as_str().unwrap().ends_with("Did you mean 'Main'?")
    );
    cluster.publish(schedule("Main", json!({})));
    cluster.call(&["triggers", "start", "Daily"]).refused_with(&["'hour' has no default"]);

    cluster.publish(schedule("Main", json!({"hour": "@trigger().scheduledTime"})));
    assert_eq!(
        cluster.call(&["triggers", "start", "Daily"]).succeeded().json["nextFiring"],
        "2999-06-30T21:00:00.0000000Z"
    );
    assert_eq!(cluster.call(&["triggers", "stop", "Daily"]).succeeded().json["nextFiring"], Value::Null);
}
