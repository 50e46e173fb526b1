//! Starting, control flow and the server.

use gristmill_tests::postgres::Database;
use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, chain, copy, lookup, python};
use serde_json::{Value, json};

use crate::measure::{Usage, measure, report};

pub fn one_row() -> bool {
    let factory = Factory::default();
    factory.put("in.csv", "a,b\n1,2\n").files("In", "DelimitedText", "in.csv", json!({})).files(
        "Out",
        "Parquet",
        "out.parquet",
        json!({}),
    );
    let mut times: Vec<f64> = (0..21).map(|_| measure(factory.copy(json!({}))).seconds * 1000.0).collect();
    let first = times.remove(0);
    times.sort_by(f64::total_cmp);
    let line = format!(
        "one row, start to exit: median {:.0} ms, slowest of 20 {:.0} ms, on a new state {first:.0} ms (target 150)",
        times[10], times[19]
    );
    report(times[10].max(first) < 150.0, line)
}

pub fn long_loops() -> bool {
    let set = json!({"name": "Set", "type": "SetVariable", "typeProperties": {"variableName": "v", "value": "@string(item())"}});
    let fastest = |items: usize| {
        let settings =
            json!({"items": format!("@range(0, {items})"), "isSequential": true, "activities": [set]});
        let each = json!({"name": "Each", "type": "ForEach", "typeProperties": settings});
        let factory = Factory::default();
        factory.define(
            "pipeline",
            "Main",
            json!({"variables": {"v": {"type": "String"}}, "activities": [each]}),
        );
        let run = factory.run().succeeded();
        assert_eq!(
            (run.attempts("Set").len(), &run.json["variables"]["v"]),
            (items, &json!((items - 1).to_string()))
        );
        (0..3).map(|_| measure(&factory).seconds).fold(f64::MAX, f64::min)
    };
    let [short, long] = [1000, 10_000].map(fastest);
    let line = format!(
        "a ForEach of SetVariables: {short:.2} s for 1,000 (target 2), {long:.2} s for 10,000, {:.1} times as long (target 12)",
        long / short
    );
    report(short < 2.0 && long <= 12.0 * short, line)
}

/// On PostgreSQL, with the four services as processes. Each run is a Lookup and a one-row Copy.
pub fn a_thousand_runs_at_once() -> bool {
    let state = Database::with("select");
    let cluster = Cluster::of(&[]).on(&state.url()).with("GRISTMILL_LOG", "warn");
    let cluster = cluster.with_roles(&["control-plane", "source-reader", "sink-writer", "lookup"]);
    cluster.await_nodes(3);
    let seconds = thousand_runs(&cluster, &state);
    let [plane, reader, writer, lookup] = ["control-plane", "source-reader", "sink-writer", "lookup"]
        .map(|role| Usage::of(cluster.process(role)).cpu);
    // A third of what 0.1.0 took on two cores.
    let line = format!(
        "that is {:.0} runs a second (target 290); a run costs the control plane {plane:.1} CPU-ms, the reader {reader:.1}, the writer {writer:.1} and the lookup {lookup:.1}",
        1000.0 / seconds
    );
    report(1000.0 / seconds >= 290.0, line)
}

/// What workers and runs cost a control plane and its state, for the page on sizing.
pub fn a_hundred_workers() -> bool {
    let state = Database::with("select");
    let mut cluster =
        Cluster::of(&[]).on(&state.url()).with("GRISTMILL_LOG", "warn").with_roles(&["control-plane"]);
    let usage = |cluster: &Cluster, role: &str| Usage::of(cluster.process(role));
    let idle_share = |cluster: &Cluster| {
        let before = usage(cluster, "control-plane").cpu;
        std::thread::sleep(std::time::Duration::from_secs(20));
        (usage(cluster, "control-plane").cpu - before) / 20.0 * 100.0
    };
    let (alone, empty) = (idle_share(&cluster), usage(&cluster, "control-plane"));
    let roles = ["source-reader", "sink-writer", "lookup", "transformer"].iter().cycle();
    let roles: Vec<_> = roles.zip(0..100).map(|(role, number)| format!("{role} --node n{number}")).collect();
    roles.iter().for_each(|role| cluster.start(role));
    cluster.await_nodes(100);
    let (attached, before) = (idle_share(&cluster), usage(&cluster, "control-plane"));
    println!(
        "       100 idle workers: the control plane takes {attached:.1}% of a core and {:.0} MiB, and without them {alone:.1}% and {:.0} MiB; a worker takes {:.0} MiB",
        before.mib,
        empty.mib,
        usage(&cluster, &roles[0]).mib
    );
    let stored = || state.value("select pg_database_size(current_database())").parse::<f64>().unwrap();
    let commits = || state.value("select txid_current()").parse::<f64>().unwrap();
    let of_workers = || roles.iter().map(|role| usage(&cluster, role).cpu).sum::<f64>();
    let (bytes, transactions, worked) = (stored(), commits(), of_workers());
    thousand_runs(&cluster, &state);
    let after = usage(&cluster, "control-plane");
    println!(
        "       a run costs the control plane {:.1} CPU-ms, the workers {:.1}, and the state {:.1} commits and {:.1} kB; the control plane's peak is {:.0} MiB",
        after.cpu - before.cpu,
        of_workers() - worked,
        (commits() - transactions) / 1000.0,
        (stored() - bytes) / 1e6,
        after.mib
    );
    true
}

/// How many seconds they take.
fn thousand_runs(cluster: &Cluster, state: &Database) -> f64 {
    let factory = Factory::default();
    factory.put("in.csv", "a\n1\n").files("In", "DelimitedText", "in.csv", json!({}));
    factory.files("Out", "Parquet", "out/@{pipeline().RunId}.parquet", json!({}));
    factory.pipeline(chain([lookup("Read", "In", json!({})), copy("Copy", "In", "Out", json!({}))]));
    cluster.publish(&factory);
    let call = [&cluster.server(), &cluster.token(), "gristmill.v1.RunService/StartRun", "1000"];
    python::client("reflect", &call, &json!({"pipeline": "Main"}));
    eventually(|| (state.sql("select count(ended_at) from pipeline_runs")[0][0] == "1000").then_some(()));
    let figures = state.sql(
        "select count(*) filter (where status = 'Succeeded'), round((max(ended_at) - min(started_at)) / 1e6, 1),
            percentile_disc(0.5) within group (order by queued), percentile_disc(0.99) within group (order by queued)
        from pipeline_runs, lateral (select round(sum((record::jsonb ->> 'queue_milliseconds')::int)
                + extract(epoch from min((record::jsonb ->> 'started')::timestamptz)) * 1000 - started_at / 1000) as queued
            from activity_runs where run_id = id) as waits",
    );
    let [succeeded, seconds, p50, p99] = [0, 1, 2, 3].map(|column| figures[0][column].as_str().unwrap());
    let rows = python::sql(&format!("select count(*) from '{}*.parquet'", factory.local("out/").display()));
    assert_eq!([succeeded, rows["rows"][0][0].as_str().unwrap()], ["1000"; 2]);
    println!(
        "       1,000 runs at once succeeded in {seconds} s; a run queued {p50} ms at p50, {p99} ms at p99"
    );
    seconds.parse().unwrap()
}

/// The slowest of the lists that the monitor and the REST API ask for, on either store.
pub fn a_long_history() -> bool {
    let copies = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 99999)
        INSERT INTO pipeline_runs (id, factory, pipeline, status, started_at, ended_at, updated_at, group_id, record)
        SELECT id || n, factory, 'p' || (n % 50), CASE WHEN n % 500 = 0 THEN 'Failed' ELSE status END,
            started_at - n * 60000000.0, ended_at - n * 60000000.0, updated_at - n * 60000000.0, id || n, replace(record, id, id || n)
        FROM pipeline_runs, numbers";
    let [sqlite, postgres] =
        [Cluster::of(&[]), Cluster::of(&[]).on(&Database::with("select").url())].map(|cluster| {
            let cluster = cluster.with("GRISTMILL_LOG", "warn").with_roles(&["control-plane"]);
            cluster.run(Factory::default().pipeline([])).succeeded();
            cluster.run_on_state(copies);
            let timed = python::client("lists", &[&cluster.server(), &cluster.token()], &Value::Null);
            timed.as_object().unwrap().values().map(|time| time.as_f64().unwrap()).fold(0.0, f64::max)
        });
    let line = format!(
        "the slowest list over 100,000 runs: {sqlite:.0} ms on SQLite, {postgres:.0} ms on PostgreSQL (target 200)"
    );
    report(sqlite.max(postgres) < 200.0, line)
}

/// From the activity's start to its end, which has the dispatch, the read and the saves between them.
pub fn dispatch() -> bool {
    let (factory, cluster) = (
        Factory::default(),
        Cluster::of(&[]).with("GRISTMILL_LOG", "error").with_roles(&["control-plane", "lookup"]),
    );
    let each = json!({"items": "@range(0, 1000)", "isSequential": true, "activities": [lookup("Read", "One", json!({}))]});
    factory
        .put("one.json", "{}")
        .files("One", "Json", "one.json", json!({}))
        .pipeline([gristmill_tests::activity("Each", "ForEach", each)]);
    let run = cluster.run(&factory).succeeded();
    let mut times: Vec<_> =
        run.attempts("Read").iter().map(|read| read["durationInMs"].as_u64().unwrap()).collect();
    times.sort_unstable();
    let line = format!(
        "a trivial Lookup on a warm server: {} ms at p50 (target 10), {} ms at p99 (target 50)",
        times[500], times[990]
    );
    report(times[500] < 10 && times[990] < 50, line)
}
