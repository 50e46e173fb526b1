//! Data flows, beside DuckDB and Spark. Each has its script and the same work as SQL in the folder `flows`.

use std::path::Path;
use std::process::Command;

use gristmill_tests::server::tool;
use gristmill_tests::{Cluster, Factory, python};
use serde_json::Value;

use crate::measure::{Measured, Usage, median, once, ours, peer, race, report};

const TABLES: [&str; 6] = ["lineitem", "orders", "customer", "supplier", "nation", "region"];
const SINK: &str =
    "result sink(format: 'parquet', folderPath: 'out', partitionFileNames: ['all.parquet']) ~> out";

fn path_of(file: &str) -> String {
    format!("{}/bench/flows/{file}", env!("CARGO_MANIFEST_DIR"))
}

fn text_of(file: &str) -> String {
    std::fs::read_to_string(path_of(file)).unwrap()
}

/// A factory whose folder has the tables of TPC-H.
fn tpch(scale: &str) -> Factory {
    let factory = Factory::default();
    let mut command = Command::new(tool("python/bin/tpchgen-cli"));
    command.args(["parquet", "--quiet", "--scale-factor", scale, "--tables", &TABLES.join(",")]);
    assert!(command.arg("--output-dir").arg(factory.local("")).status().unwrap().success());
    factory
}

/// Makes `Main` run the job, and gives the commands for it, for DuckDB and for Spark.
fn commands(factory: &Factory, job: &str) -> [Vec<String>; 3] {
    let script = [text_of("tpch.flow"), text_of(&format!("{job}.flow")), SINK.to_owned()].join("\n");
    factory.local_flow(&script, &[&TABLES[..], &["people", "out"]].concat());
    let (folder, query) = (factory.local("").display().to_string(), path_of(&format!("{job}.sql")));
    let in_spark = Some(path_of(&format!("{job}.spark.sql"))).filter(|own| Path::new(own).exists());
    let java = tool("java/lib/jvm").display().to_string();
    [
        ours(factory),
        peer(&["duckdb_query", &query, &folder]),
        peer(&["spark_query", &in_spark.unwrap_or(query), &folder, &java]),
    ]
}

/// The output's digest. It removes the output.
fn take_output(factory: &Factory) -> Value {
    let folder = factory.local("out");
    let sum = python::digest(&format!("from '{}/*.parquet'", folder.display()));
    std::fs::remove_dir_all(folder).unwrap();
    assert_ne!(sum[0][0], "0");
    sum
}

fn beside_peers(factory: &Factory, job: &str, title: &str, rounds: usize) -> bool {
    let [own, duckdb, spark] = commands(factory, job);
    let (spark, expected) = (once(&spark).seconds, take_output(factory));
    let [own, duckdb] =
        race(rounds, [own, duckdb], |_| assert_eq!(take_output(factory), expected, "{title}"));
    let [of_duckdb, of_spark] = [duckdb.seconds, spark].map(|seconds| seconds / own.seconds);
    let line = format!(
        "{title}: {own} | DuckDB {duckdb} | Spark {spark:.1} s | {of_duckdb:.2} times DuckDB's speed (target 1), {of_spark:.1} times Spark's (target 5)"
    );
    report(of_duckdb >= 1.0 && of_spark >= 5.0, line)
}

fn queries(scale: &str, rounds: usize) -> bool {
    let factory = tpch(scale);
    let met = ["q1", "q3", "q5", "q18"]
        .map(|job| beside_peers(&factory, job, &format!("TPC-H {job} at scale {scale}"), rounds));
    !met.contains(&false)
}

pub fn small_queries() -> bool {
    queries("1", 5)
}

pub fn large_queries() -> bool {
    queries("10", 3)
}

/// What it costs to run a flow on three transformers, over TLS. They share this machine's cores.
pub fn spread() -> bool {
    let factory = tpch("10");
    for job in ["q1", "q3", "q18"] {
        let [own, duckdb, _] = commands(&factory, job);
        let expected = (once(&duckdb), take_output(&factory)).1;
        let (alone, _) = (once(&own), take_output(&factory));
        let cluster = Cluster::of_transformers();
        let run = cluster.run(&factory).succeeded();
        assert_eq!((take_output(&factory), run.warnings("Flow").as_str()), (expected, ""), "{job}");
        let used =
            ["t1", "t2", "t3"].map(|node| Usage::of(cluster.process(&format!("transformer --node {node}"))));
        let (cpu, mib) = used.iter().fold((0.0, 0.0), |(cpu, mib), own| (cpu + own.cpu, own.mib.max(mib)));
        let seconds = run.json["durationInMs"].as_f64().unwrap() / 1000.0;
        println!(
            "       TPC-H {job} at scale 10: {} on three transformers | {alone} in one process",
            Measured { seconds, cpu, mib }
        );
    }
    true
}

pub fn cleaning() -> bool {
    let factory = Factory::default();
    let file = factory.put("people.csv", "").local("people.csv");
    python::sql(&format!("copy ({}) to '{}'", text_of("people.sql"), file.display()));
    let mib = std::fs::metadata(file).unwrap().len() >> 20;
    beside_peers(&factory, "cleaning", &format!("cleaning a CSV of {mib} MiB"), 3)
}

pub fn ten_rows() -> bool {
    let factory = Factory::default();
    factory.put("in.csv", (0..10).map(|row| format!("{},{row}\n", row % 2)).collect::<String>());
    let script = format!(
        "source(output(side as integer, n as integer), format: 'delimited', fileName: 'in.csv') ~> in
        in aggregate(groupBy(side), total = sum(n)) ~> result
        {SINK}"
    );
    factory.local_flow(&script, &["in", "out"]);
    let milliseconds = median((0..20).map(|_| once(&ours(&factory)).seconds * 1000.0));
    let totals = python::sql(&format!("select total from '{}'", factory.local("out/all.parquet").display()));
    assert_eq!(totals["rows"], serde_json::json!([["20"], ["25"]]));
    report(milliseconds <= 200.0, format!("a flow of ten rows: {milliseconds:.0} ms (target 200)"))
}

/// At scale 1, `lineitem` takes 1 GiB when it is decoded.
pub fn beyond_memory() -> bool {
    const BUDGET: f64 = 96.0;
    let (factory, most) = (tpch("1"), BUDGET * 1.5 + 200.0);
    let met = ["sort", "join", "aggregate"].map(|job| {
        let [own, duckdb, _] = commands(&factory, job);
        let limited = ["env".to_owned(), format!("GRISTMILL_FLOW_MEMORY_MIB={BUDGET}")];
        let (own, output) = (once(&[&limited, &own[..]].concat()), take_output(&factory));
        assert_eq!((once(&duckdb), take_output(&factory)).1, output, "{job}");
        report(
            own.mib <= most,
            format!("{job} of 1 GiB with a budget of {BUDGET} MiB: {own} (target {most} MiB)"),
        )
    });
    !met.contains(&false)
}
