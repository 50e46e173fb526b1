//! Flows on several transformers.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, Finished, python};
use serde_json::{Value, json};

use super::{flow_cases, flow_spark};

const NODES: [&str; 3] = ["t1", "t2", "t3"];
const ALONE: &str = "went on in one transformer";

pub fn tasks_of(run: &Finished) -> Vec<u64> {
    let tasks = run.output("Flow")["runStatus"]["tasksOfTransformers"].as_object().into_iter().flatten();
    tasks.map(|(_, count)| count.as_u64().unwrap()).collect()
}

/// How many tasks have left their whole output in an executor's scratch folder.
pub fn shuffle_files(folder: &Path) -> usize {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries
        .map(|entry| usize::from(entry.file_name() == "data.arrow.index") + shuffle_files(&entry.path()))
        .sum()
}

fn has_shuffle_files(folder: &Path) -> bool {
    shuffle_files(folder) > 0
}

fn await_clean_scratch(cluster: &Cluster) {
    eventually(|| {
        NODES.iter().all(|node| cluster.scratch_of(node).read_dir().unwrap().count() == 0).then_some(())
    });
}

fn random_cases() -> usize {
    std::env::var("TEST_FLOWS").map_or(20, |count| count.parse().unwrap())
}

/// How many of the runs of `check` were spread. None may have gone back to one process.
fn spread_runs(check: impl Fn(&dyn Fn(&Factory) -> Finished)) -> usize {
    let (cluster, spread) = (Cluster::of_transformers(), Cell::new(0));
    check(&|factory| {
        let folder = factory.folder().to_str().unwrap();
        let published = cluster.call(&["publish", folder]);
        let run = if published.code == 0 { cluster.call(&["start", "Main", "--wait"]) } else { published };
        assert!(!run.stdout.contains(ALONE), "{}", run.stdout);
        spread.set(spread.get() + usize::from(run.code == 0 && !tasks_of(&run).is_empty()));
        run
    });
    await_clean_scratch(&cluster);
    spread.get()
}

#[test]
fn every_transformation_gives_the_same_rows_on_several_transformers() {
    let spread = spread_runs(flow_cases::check_all);
    assert!(spread > 20, "{spread}");
}

#[test]
fn random_expressions_give_what_spark_gives_on_several_transformers() {
    assert_eq!(spread_runs(|run| flow_spark::check_random_expressions(run, random_cases() * 4)), 1);
}

#[test]
fn random_flows_give_the_rows_that_spark_gives_on_several_transformers() {
    assert_eq!(spread_runs(|run| flow_spark::check_random_flows(run, random_cases())), 1);
}

/// Parquet and text that every executor reads, a small file that the driver has, a cache and a value that is lost.
fn sales(more: &str) -> Factory {
    let factory = Factory::default();
    factory
        .put("shops.csv", (0..50).map(|shop| format!("{shop},shop {shop}\n")).collect::<String>())
        .put("notes/_", "");
    let mut sql = format!(
        "copy (select i as id, (i % 60)::int as shop, (i % 977 / 4)::decimal(9, 2) as price, md5(i::text) as code
        from range(240000) t(i)) to '{}' (row_group_size 10000);",
        factory.local("sales.parquet").display()
    );
    for part in 0..3 {
        sql += &format!(
            "copy (select i, if(i % 1000 = 0, 'many', (i % 7)::text), md5(i::text) from range({part}, 120000, 3) t(i)) to '{}' (header false);",
            factory.local(&format!("notes/{part}.csv")).display()
        );
    }
    python::sql(&sql);
    let script = format!(
        "source(output(id as long, shop as integer, price as decimal(9,2), code as string), format: 'parquet', fileName: 'sales.parquet') ~> sales
        source(output(sale as long, pieces as integer, note as string), format: 'delimited', folderPath: 'notes') ~> notes
        source(output(number as integer, name as string), format: 'delimited', fileName: 'shops.csv') ~> shops
        shops sink(store: 'cache', keys: ['number']) ~> known
        sales filter(id >= 20000) ~> recent
        recent, notes join(id == sale, joinType: 'left') ~> noted
        noted, shops exists(shop == number) ~> sold
        sold derive(name = known#lookup(shop).name, digits = size(filter(split(code, ''), #item < 'a')){more}) ~> named
        named aggregate(groupBy(name, digits), total = sum(price * pieces), rows = count(), first = first(id)) ~> totals
        totals window(over(name), asc(digits, true), so_far = sum(rows)) ~> result
        result sink(format: 'json', partitionFileNames: ['out.json']) ~> out"
    );
    factory.local_flow(&script, &["sales", "notes", "shops", "out"]);
    factory
}

/// The rows, and all that the run has counted.
fn outcome(factory: &Factory, run: &Finished) -> Value {
    let (status, rows) = (&run.output("Flow")["runStatus"], factory.text("out.json"));
    std::fs::remove_file(factory.local("out.json")).unwrap();
    json!([
        status["rowsOfSteps"],
        status["nulledValues"],
        status["metrics"]["out"]["sources"],
        run.warnings("Flow"),
        rows
    ])
}

#[test]
fn a_lost_executor_costs_only_its_tasks_and_every_row_counts_once() {
    let (factory, mut cluster) = (sales(""), Cluster::of_transformers());
    let alone = outcome(&factory, &factory.run().succeeded());
    assert_eq!(alone[1], json!({"notes": {"pieces": 120}}));
    let calm = cluster.run(&factory).succeeded();
    assert_eq!((outcome(&factory, &calm), tasks_of(&calm).len()), (alone.clone(), 3));
    await_clean_scratch(&cluster);

    let id = cluster.begin();
    eventually(|| (shuffle_files(&cluster.scratch_of("t2")) > 2).then_some(()));
    cluster.kill("transformer --node t2");
    let run = cluster.await_run(&id, |run| run["status"] == "Succeeded" || run["status"] == "Failed");
    assert_eq!(outcome(&factory, &run), alone);
    // After another dispatch, only two transformers would have tasks.
    assert_eq!(tasks_of(&run).len(), 3);
    // What it has left goes when it is back.
    cluster.start("transformer --node t2");
    await_clean_scratch(&cluster);
}

/// Ballista then runs whole stages again, and lists the files of both attempts.
#[test]
fn an_executor_that_is_lost_late_doubles_no_row() {
    let (factory, mut cluster) = (sales(""), Cluster::of_transformers());
    let alone = outcome(&factory, &factory.run().succeeded());
    cluster.publish(&factory);
    let id = cluster.begin();
    // Three stages read the sources, so the fourth that has files is a join.
    let inside =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    eventually(|| {
        let stages = NODES
            .iter()
            .map(|node| cluster.scratch_of(node))
            .flat_map(inside)
            .flat_map(inside)
            .flat_map(inside);
        let begun: HashSet<_> = stages
            .filter(|own| has_shuffle_files(own))
            .map(|own| own.file_name().unwrap().to_owned())
            .collect();
        (begun.len() >= 4).then_some(())
    });
    cluster.kill("transformer --node t2");
    let run = cluster.await_run(&id, |run| run["status"] == "Succeeded" || run["status"] == "Failed");
    assert_eq!(outcome(&factory, &run), alone);
}

#[test]
fn a_flow_is_dispatched_again_when_its_scheduler_is_lost() {
    let (factory, mut cluster) = (sales(""), Cluster::of_transformers());
    let alone = outcome(&factory, &factory.run().succeeded());
    cluster.publish(&factory);
    let id = cluster.begin();
    eventually(|| has_shuffle_files(&cluster.scratch_of("t2")).then_some(()));
    cluster.kill("transformer --node t1");
    let run = cluster.await_run(&id, |run| run["status"] == "Succeeded" || run["status"] == "Failed");
    assert_eq!((outcome(&factory, &run), tasks_of(&run).len()), (alone, 2));
}

#[test]
fn a_cancellation_reaches_every_executor_and_no_port_answers_without_the_pass() {
    let factory = sales(" + size(mapLoop(100, sha2(256, #index, id)))");
    let cluster = Cluster::of_transformers();
    cluster.publish(&factory);
    let id = cluster.begin();
    eventually(|| NODES.iter().all(|node| has_shuffle_files(&cluster.scratch_of(node))).then_some(()));
    let methods = [
        "/ballista.protobuf.SchedulerGrpc/PollWork",
        "/arrow.flight.protocol.FlightService/DoGet",
        "/gristmill.v1.TransformerService/Join",
    ];
    for node in ["t1", "t2"] {
        let address = &cluster.process(&format!("transformer --node {node}")).address;
        let answers = python::client("strangers", &[address, &cluster.token()], &json!(methods));
        assert_eq!(answers, json!({"tls": ["UNAUTHENTICATED"], "plain": ["UNAVAILABLE"]}));
    }
    cluster.call(&["runs", "cancel", &id]).succeeded();
    cluster.await_run(&id, |run| run["status"] == "Cancelled");
    await_clean_scratch(&cluster);
    assert!(!factory.local("out.json").exists());
}

#[test]
fn a_transformer_that_may_not_read_the_files_leaves_the_flow_to_the_others() {
    let (factory, mut cluster) = (sales(""), Cluster::of_transformers());
    let alone = outcome(&factory, &factory.run().succeeded());
    cluster.kill("transformer --node t3");
    let stranger = gristmill_tests::Process::start(
        "stranger",
        &mut cluster.command(&["serve", "transformer", "--node", "t3"]),
    );
    cluster.await_nodes(3);
    assert_eq!(outcome(&factory, &cluster.run(&factory).succeeded()), alone);
    stranger.await_log("left a flow to the other transformers");
}

#[test]
fn a_small_flow_stays_in_one_process_and_so_does_one_that_no_other_can_reach() {
    let factory = sales("");
    let mut cluster = Cluster::of(&["control-plane", "transformer --node t1", "transformer --node t2"]);
    cluster.await_nodes(2);
    let small = cluster.run(&factory).succeeded();
    assert!(tasks_of(&small).is_empty() && !small.stdout.contains(ALONE));
    let rows = factory.text("out.json");

    ["t1", "t2"].iter().for_each(|node| cluster.kill(&format!("transformer --node {node}")));
    cluster.await_nodes(0);
    cluster.variables.insert("GRISTMILL_FLOW_SPREAD_MIB", "0".into());
    let cluster = cluster.with_roles(&[
        "transformer --node t1 --advertise 127.0.0.1:1",
        "transformer --node t2 --advertise 127.0.0.1:1",
    ]);
    cluster.await_nodes(2);
    assert!(cluster.run(&factory).succeeded().warnings("Flow").contains(ALONE));
    assert_eq!(factory.text("out.json"), rows);
}

#[test]
fn a_flow_that_computes_for_longer_than_a_lease_keeps_its_transformer() {
    let cluster = Cluster::of(&[]).with("GRISTMILL_LEASE", "4").with_roles(&["control-plane", "transformer"]);
    let factory = sales("");
    cluster.run(&factory).succeeded();
    assert!(factory.text("out.json").contains("shop 49"));
}
