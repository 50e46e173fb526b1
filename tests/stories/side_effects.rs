//! Statements that change data take effect once, and only when their rows are safe. On PostgreSQL.

use gristmill_tests::database_relay::Trouble;
use gristmill_tests::postgres::Database;
use gristmill_tests::proxy::eventually;
use gristmill_tests::website::Website;
use gristmill_tests::{Cluster, Factory, Finished, Runner, copy, lookup, merge};
use serde_json::{Value, json};

fn reading(query: &str) -> Value {
    json!({"source": {"query": query}})
}

/// Its sleep ends once the table `gate` has a row.
const GATE: &str = "create table gate (); create function gate() returns int language plpgsql as
    'begin while not exists (table gate) loop perform pg_sleep(0.5); end loop; return 0; end'";

fn ended(cluster: &Cluster, id: &str) -> Finished {
    cluster.await_run(id, |run| run["status"] == "Succeeded" || run["status"] == "Failed")
}

#[track_caller]
fn assert_lost(run: &Finished) {
    assert!(run.json["message"].as_str().unwrap().contains("WorkerLost"), "{}", run.stdout);
}

#[test]
fn a_lookup_that_stops_early_still_commits_its_change() {
    let database = Database::with(
        "create table jobs as select n as id, 0 as claims, repeat('x', 500) as t from generate_series(1, 30000) n;
        create table calls (id int); create function note(int) returns int language sql as 'insert into calls select $1 where $1 > 29000; select $1'",
    );
    let factory = database.factory(&[("In", "")]);
    let claim = reading("update jobs set claims = claims + 1 returning id, t");
    let run = factory.pipeline([lookup("Claim", "In", claim.clone())]).run().succeeded();
    assert_eq!(run.output("Claim")["firstRow"]["id"], 1);
    factory.pipeline([lookup("Claim", "In", merge(claim, json!({"firstRowOnly": false})))]);
    assert_eq!(factory.run_with(&["--lookup-row-limit", "7"]).succeeded().output("Claim")["count"], 7);
    assert_eq!(database.value("select count(*) from jobs where claims = 2"), "30000");

    factory
        .pipeline([lookup(
            "Note",
            "In",
            reading("select note(n), repeat('x', 500) from generate_series(1, 30000) n"),
        )])
        .run()
        .succeeded();
    assert_eq!(database.value("select count(*) from calls"), "1000");
}

#[test]
fn a_lookup_that_fails_changes_nothing() {
    let database = Database::with("create table queue as select n as id from generate_series(1, 100) n");
    let taking = reading("delete from queue returning repeat('x', 1000000) as t");
    let factory = database.factory(&[("In", "")]);
    factory
        .pipeline([lookup("Take", "In", merge(taking, json!({"firstRowOnly": false})))])
        .run()
        .failed_with(&["64 MiB"]);
    assert_eq!(database.value("select count(*) from queue"), "100");
}

#[test]
fn a_script_runs_only_once_the_source_has_answered() {
    let database = Database::with(
        "create table t as select 1 as a; create table s as select n as a from generate_series(0, 9) n",
    );
    let factory = database.factory(&[("In", "s"), ("Out", "t")]);
    let emptying = json!({"sink": {"preCopyScript": "truncate t"}});
    let in_parts = json!({"source": {"partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": "a"}}});
    for runner in Runner::both() {
        database.sql("truncate t; insert into t values (77)");
        runner
            .run(factory.copy(merge(emptying.clone(), reading("select 1 / a as a from s"))))
            .failed_with(&["division by zero"]);
        assert_eq!(database.sql("table t"), json!([["77"]]));
        runner.run(factory.copy(merge(emptying.clone(), in_parts.clone()))).succeeded();
        assert_eq!(database.sql("select count(*), sum(a) from t"), json!([["10", "45"]]));
        runner.run(factory.copy(merge(emptying.clone(), reading("select a from s where false")))).succeeded();
        assert_eq!(database.value("select count(*) from t"), "0");
    }
}

#[test]
fn a_script_may_wait_for_a_lock_of_the_source() {
    let database = Database::with(
        "create table t as select n as a, repeat('x', 200) as b from generate_series(1, 400000) n",
    );
    let factory = database.factory(&[("In", "t"), ("Out", "t")]);
    factory.copy(json!({"sink": {"preCopyScript": "truncate t"}})).run().succeeded();
    assert_eq!(database.value("select count(distinct a) from t"), "400000");
}

const QUEUE: &str = "create table queue as select n as id from generate_series(1, 100000) n";
const TAKE: &str = "with d as (delete from queue returning id) select id from d";

#[test]
fn a_source_s_change_is_committed_only_after_the_sink() {
    for runner in Runner::both() {
        let database = Database::with(&format!("{QUEUE}; create table t (id int check (id < 99999))"));
        let factory = database.factory(&[("In", ""), ("Out", "t")]);
        runner.run(factory.copy(reading(TAKE))).failed_with(&["check constraint"]);
        // A folder in the file's place lets the rows be staged, and fails their commit.
        factory.put("out.json/in-the-way", "").files("Out", "Json", "out.json", json!({}));
        runner.run(&factory).failed_with(&["out.json"]);
        assert_eq!(
            (database.value("select count(*) from queue").as_str(), factory.tree("").len()),
            ("100000", 1)
        );

        let run = runner.run(factory.files("Out", "Json", "taken.json", json!({}))).succeeded();
        assert_eq!(
            (&run.output("Copy")["rowsCopied"], &run.output("Copy")["filesWritten"]),
            (&json!(100_000), &json!(1))
        );
        assert_eq!(factory.text("taken.json").lines().count(), 100_000);
        assert_eq!(database.value("select count(*) from queue"), "0");
    }
}

#[test]
fn a_function_that_writes_cannot_be_read_in_parts() {
    let database = Database::with(&format!(
        "{QUEUE}; create function take(int) returns int language sql as 'delete from queue where id = $1 returning id'"
    ));
    let factory = database.factory(&[("In", "")]);
    let source = json!({"query": "select n, take(n) from generate_series(1, 9) n where ?AdfDynamicRangePartitionCondition",
        "partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": "n", "partitionLowerBound": 1, "partitionUpperBound": 9}});
    factory
        .files("Out", "Json", "out/", json!({}))
        .copy(json!({"source": source}))
        .run()
        .failed_with(&["cannot be read in parts"]);
    assert_eq!(
        (database.value("select count(*) from queue").as_str(), factory.tree("").len()),
        ("100000", 0)
    );
}

#[test]
fn after_a_lost_worker_a_read_is_repeated_and_a_change_is_not() {
    let (writing, plain) =
        (format!("{TAKE} where gate() = 0"), "select id from queue where gate() = 0 limit 3");
    for role in ["lookup", "source-reader"] {
        let mut cluster = Cluster::of_four();
        for query in [writing.as_str(), plain] {
            let database = Database::with(&format!("{QUEUE}; {GATE}"));
            let factory = database.factory(&[("In", "")]);
            factory.files("Out", "Json", "out.json", json!({}));
            cluster.publish(factory.pipeline([match role {
                "lookup" => lookup("Read", "In", reading(query)),
                _ => copy("Read", "In", "Out", reading(query)),
            }]));
            let id = cluster.begin();
            database.await_sleepers(1);
            cluster.kill(role);
            database.sql("insert into gate default values");
            cluster.start(role);
            match (ended(&cluster, &id), query == plain) {
                (run, true) => assert_eq!(run.json["status"], "Succeeded"),
                (run, false) => assert_lost(&run),
            }
            assert_eq!(database.value("select count(*) from queue"), "100000");
        }
    }
}

fn upserting(factory: &Factory, rows: u32) -> Value {
    let upsert = json!({"sink": {"writeMethod": "Upsert", "upsertSettings": {"keys": ["id"]}}});
    let settings =
        merge(upsert, reading(&format!("select n as id, n as v from generate_series(1, {rows}) n")));
    factory.copy(settings.clone());
    settings
}

const KEYED: &str = "create table t (id int, v int); create index on t (id)";

#[test]
fn two_upserts_at_once_add_each_key_once() {
    let database = Database::with(KEYED);
    let factory = database.factory(&[("In", ""), ("Out", "t")]);
    let settings = upserting(&factory, 300_000);
    factory.pipeline(["One", "Two"].map(|name| copy(name, "In", "Out", settings.clone()))).run().succeeded();
    assert_eq!(database.value("select count(*) from t"), "300000");
}

#[test]
fn a_lost_answer_to_commit_gives_a_lower_bound() {
    let database = Database::with("create table t (id int)");
    let factory = database.factory(&[("In", "")]);
    let _relay = database.behind_relay(&factory, "Relayed", Trouble::LoseAnswerTo(b"COMMIT\0"));
    factory.dataset("Out", "PostgreSqlV2Table", "Relayed", json!({"table": "t"}));
    let run = factory.copy(reading("select generate_series(1, 1200) as id")).run();
    let run = run.failed_with(&["The last 1200 row(s) may have been committed", "at least 0 row(s)"]);
    assert_eq!(
        (&run.output("Copy")["rowsCopiedIsLowerBound"], database.value("select count(*) from t")),
        (&json!(true), "1200".into())
    );
}

#[test]
fn a_lost_worker_leaves_the_count_that_it_had_reported() {
    for role in ["sink-writer", "source-reader"] {
        let (database, mut cluster) =
            (Database::with(&format!("create table t (id int); {GATE}")), Cluster::of_four());
        let factory = database.factory(&[("In", ""), ("Out", "t")]);
        let source = reading("select n as id from generate_series(1, 30000) n where n < 20000 or gate() = 0");
        cluster.publish(factory.copy(merge(source, json!({"sink": {"writeBatchSize": 16384}}))));
        let id = cluster.begin();
        let progress = || cluster.grpc("gristmill.v1.RunService/GetRun", json!({"runId": id})).to_string();
        eventually(|| progress().contains(r#""rowsWritten":"16384""#).then_some(()));
        cluster.kill(role);
        let run = ended(&cluster, &id);
        assert!(run.json["message"].as_str().unwrap().contains("at least 16384 row(s)"), "{}", run.stdout);
        assert_eq!(
            (&run.output("Copy")["rowsCopied"], database.value("select count(*) from t")),
            (&json!(16384), "16384".into())
        );
    }
}

fn with_short_lease() -> Cluster {
    Cluster::of(&[]).with("GRISTMILL_LEASE", "6").with_roles(&[
        "control-plane",
        "source-reader",
        "sink-writer",
    ])
}

#[test]
fn a_frozen_writer_s_transaction_ends_with_its_lease_and_a_waiting_one_s_does_not() {
    let (database, cluster) = (Database::with(&format!("{KEYED}; {GATE}")), with_short_lease());
    let factory = database.factory(&[("In", ""), ("Out", "t")]);
    let slow =
        reading("select n as id, n as v from generate_series(1, 30000) n where n < 20000 or gate() = 0");
    cluster.publish(factory.copy(merge(upserting(&factory, 0), slow)));
    cluster.begin();
    let holders = |more: &str| {
        let holding = "select count(distinct pid) from pg_locks join pg_stat_activity using (pid) where relation = 't'::regclass";
        database.value(&format!("{holding} and datname = current_database() {more}"))
    };
    eventually(|| (holders("and xact_start < now() - interval '8 seconds'") == "1").then_some(()));
    cluster.process("sink-writer").signal("STOP");
    eventually(|| (holders("") == "0").then_some(()));
}

#[test]
fn a_writer_that_is_cut_off_within_a_copy_does_not_hold_up_its_successor() {
    let (database, mut cluster) = (Database::with(KEYED), with_short_lease());
    let factory = database.factory(&[("In", "")]);
    let relay = database.behind_relay(&factory, "Relayed", Trouble::StallRequestAfter(400_000));
    upserting(factory.dataset("Out", "PostgreSqlV2Table", "Relayed", json!({"table": "t"})), 50_000);
    cluster.publish(&factory);
    let id = cluster.begin();
    relay.await_stalled_request();
    cluster.process("sink-writer").signal("STOP");
    cluster.start("sink-writer --node next");
    assert_eq!(ended(&cluster, &id).json["status"], "Succeeded");
    assert_eq!(database.value("select count(*) from t"), "50000");
}

#[test]
fn a_source_that_stalls_halfway_times_out() {
    let database = Database::with("");
    let factory = database.factory(&[("In", "")]);
    let _relay = database.behind_relay(&factory, "Db", Trouble::StallReplyAfter(300_000));
    let source =
        json!({"source": {"query": "select generate_series(1, 100000)", "queryTimeout": "00:00:03"}});
    factory.files("Out", "Json", "out.json", json!({})).copy(source).run().failed_with(&["'queryTimeout'"]);
    assert!(factory.tree("").is_empty());
}

#[test]
fn after_a_lost_worker_a_get_is_repeated_and_a_post_is_not() {
    let mut cluster = Cluster::of(&["control-plane", "agent"]);
    for (store, method) in [("RestService", "POST"), ("HttpServer", "POST"), ("RestService", "GET")] {
        let (site, factory) =
            (Website::start(&json!({"/": [{"stall": true}, {"json": {"id": 1}}]})), Factory::default());
        factory.store("Site", store, json!({"url": site.url, "authenticationType": "Anonymous"}));
        let activity = if store == "RestService" {
            factory.dataset("In", "RestResource", "Site", json!({}));
            lookup("Read", "In", json!({"source": {"requestMethod": method}}))
        } else {
            factory.dataset("In", "Json", "Site", json!({"location": {"type": "HttpServerLocation"}}));
            factory.files("Out", "Json", "out.json", json!({}));
            copy("Read", "In", "Out", json!({"source": {"storeSettings": {"requestMethod": method}}}))
        };
        cluster.publish(factory.pipeline([activity]));
        let id = cluster.begin();
        eventually(|| site.lines().pop());
        cluster.kill("agent");
        cluster.start("agent");
        let run = ended(&cluster, &id);
        if method == "POST" {
            assert_lost(&run);
        }
        assert_eq!(site.lines().len(), if method == "POST" { 1 } else { 2 }, "{store}");
    }
}
