//! The Script activity, on PostgreSQL.

use std::process::{Command, Stdio};

use gristmill_tests::postgres::Database;
use gristmill_tests::{Cluster, Finished, copy, lookup, merge, reference};
use serde_json::{Value, json};

pub fn script(blocks: Value) -> Value {
    json!({"name": "Script", "type": "Script", "linkedServiceName": reference("Db"), "typeProperties": {"scripts": blocks}})
}

#[test]
fn parameters_are_typed_and_bound() {
    let database = Database::with(
        "create table t (s text, iso text, nothing text, n numeric, at timestamptz, raw bytea);
        create procedure double_it(given int, inout twice int) language plpgsql as 'begin twice := 2 * given; raise notice ''doubled''; end'",
    );
    let parameter =
        |name, kind, value: Value| json!({"name": name, "type": kind, "value": value, "direction": "Input"});
    let values = [
        parameter("s", "String", json!("'); drop table t; --")),
        parameter("iso", "String", json!("2023-10-24T00:00:00Z")),
        parameter("nothing", "String", Value::Null),
        parameter("n", "Decimal", json!("12345678901234567890.10")),
        parameter("at", "DateTimeOffset", json!("9999-12-31T23:59:59.999999+01:00")),
        parameter("raw", "Byte[]", json!("AP8=")),
    ];
    let output = json!({"name": "twice", "type": "Int32", "direction": "Output"});
    let blocks = json!([
        {"type": "NonQuery", "text": "insert into t values (@s, @ISO, @nothing, @n, @at, $6)", "parameters": values},
        {"type": "Query", "text": "select n, array[1] as list from t; select 1 as one where false"},
        {"type": "NonQuery", "text": "call double_it(@given, @twice)", "parameters": [parameter("given", "Int32", json!(21)), output]},
    ]);
    let factory = database.factory(&[]);
    let expected = r#"{"resultSetCount":2,"resultSets":[{"rowCount":1,"rows":[{"n":12345678901234567890.10,"list":"{1}"}]},{"rowCount":0,"rows":[]}],"recordsAffected":1,"outputParameters":{"twice":42},"outputLogs":"doubled\n","outputLogsLocation":"","outputTruncated":false}"#;
    assert_eq!(factory.pipeline([script(blocks)]).run().succeeded().output("Script").to_string(), expected);
    let stored = json!([[
        "'); drop table t; --",
        "2023-10-24T00:00:00Z",
        null,
        "12345678901234567890.10",
        "9999-12-31 22:59:59.999999+00",
        "\\x00ff"
    ]]);
    assert_eq!(database.sql("table t"), stored);

    for (given, expected) in [
        (parameter("nn", "Int32", json!(1)), "its parameter 'nn'"),
        (parameter("n", "Int32", json!("x")), "'n' cannot be converted"),
    ] {
        factory
            .pipeline([script(json!([{"text": "select @n", "parameters": [given]}]))])
            .run()
            .failed_with(&[expected]);
    }
    factory
        .pipeline([script(json!([{"text": "delete from t; select 1 / 0"}]))])
        .run()
        .failed_with(&["22012", "division by zero"]);
    assert_eq!(database.sql("table t"), stored);
}

#[test]
fn a_long_result_comes_whole_or_fails() {
    let factory = Database::with("").factory(&[]);
    let select = |items: &str| factory.pipeline([script(json!([{"text": format!("select {items}")}]))]).run();
    let run = select("generate_series(1, 100000)").succeeded();
    assert!(
        run.output("Script")["resultSets"][0]["rowCount"] == 100_000 && run.warnings("Script").is_empty()
    );
    select("generate_series(1, 100), repeat('x', 1000000)").failed_with(&["64 MiB"]);
}

#[test]
fn an_instant_stays_the_same_in_any_time_zone() {
    let database = Database::with(
        "create table t (tz timestamptz, ts timestamp, earlier timestamptz, local timestamptz)",
    );
    let factory = database.factory(&[]);
    factory.store("Db", "PostgreSqlV2", merge(database.settings(), json!({"timezone": "America/New_York"})));
    let insert = |utc: &str| {
        let times =
            [("a", utc), ("b", utc), ("c", "2024-06-01T12:00:00+02:00"), ("d", "2024-06-01T10:00:00")];
        let parameters = times.map(|(name, value)| json!({"name": name, "type": "DateTime", "value": value}));
        let text = "delete from t; insert into t values (@a, @b, @c - interval '1 hour', @d)";
        factory
            .pipeline([script(json!([{"type": "NonQuery", "text": text, "parameters": parameters}]))])
            .run()
    };
    insert("2024-06-01T10:00:00Z").succeeded();
    let stored =
        ["2024-06-01 10:00:00+00", "2024-06-01 10:00:00", "2024-06-01 09:00:00+00", "2024-06-01 14:00:00+00"];
    assert_eq!(database.sql("table t"), json!([stored]));
    insert("2024-06-01T10:00:00.1234567Z").failed_with(&["'a' has seven decimals"]);
}

#[test]
fn ctrl_c_and_a_timeout_stop_the_query_on_the_server() {
    let database = Database::with("");
    let factory = database.factory(&[("In", "")]);
    let sleeping = lookup("Read", "In", json!({"source": {"query": "select pg_sleep(3600)"}}));
    factory
        .pipeline([script(json!([{"type": "NonQuery", "text": "select pg_sleep(3600)"}])), sleeping.clone()]);
    let child =
        factory.command(&["run", ".", "Main"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    database.await_sleepers(2);
    assert!(
        Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success()
    );
    Finished::from(child.wait_with_output().unwrap()).exited(1);
    database.await_sleepers(0);

    factory
        .pipeline([merge(sleeping, json!({"typeProperties": {"source": {"queryTimeout": "00:00:01"}}}))])
        .run()
        .failed_with(&["'queryTimeout'"]);
    database.await_sleepers(0);
}

#[test]
fn what_is_not_safe_to_repeat_fails_when_a_service_dies() {
    let inserting = copy(
        "Script",
        "In",
        "Out",
        json!({"source": {"query": "select nextval('starts') as n, pg_sleep(3600) as s"}}),
    );
    let sleeping = script(json!([{"text": "select nextval('starts'), pg_sleep(3600)"}]));
    for (role, activity) in
        [("lookup", &sleeping), ("control-plane", &sleeping), ("source-reader", &inserting)]
    {
        let (database, mut cluster) =
            (Database::with("create sequence starts; create table t (n int, s text)"), Cluster::of_four());
        let factory = database.factory(&[("In", ""), ("Out", "t")]);
        cluster.publish(factory.pipeline([activity.clone()]));
        let id = cluster.call(&["start", "Main"]).json["runId"].as_str().unwrap().to_owned();
        database.await_sleepers(1);
        cluster.kill(role);
        cluster.start(role);
        let run = cluster.await_run(&id, |run| run["status"] == "Failed");
        assert!(run.json["message"].as_str().unwrap().contains("not safe to repeat"), "{role}");
        assert_eq!(database.sql("select last_value from starts"), json!([["1"]]));
    }
}
