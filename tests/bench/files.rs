//! One large file from one format to another, beside DuckDB and Polars.

use std::time::Instant;

use gristmill_tests::{Cluster, Factory, python};
use serde_json::{Value, json};

use crate::measure::{MOST_MIB, measure, median, ours, peer, race, report, serial_shares, with_variables};

pub const ROWS: usize = 3_000_000;
pub const COLUMNS: [(&str, &str); 8] = [
    ("id", "Int64"),
    ("customer", "Int32"),
    ("amount", "Decimal"),
    ("ratio", "Double"),
    ("placed", "DateTime"),
    ("paid", "Boolean"),
    ("region", "String"),
    ("note", "String"),
];
/// It gives the same in DuckDB and PostgreSQL, and changes with any column.
pub const TOTALS: &str = "count(*), sum(id), sum(customer), sum(amount)::numeric(30, 2), sum(round(ratio * 1e6))::bigint,
    sum(extract(second from placed))::bigint, count(*) filter (where paid), count(distinct region), sum(length(note)), max(note)";

/// A factory whose datasets `In` and `Out` are files with these extensions. A note in ten is quoted.
pub struct Job {
    pub factory: Factory,
    pub input: String,
    pub output: String,
    pub totals: Value,
}

pub fn typed() -> Value {
    let mapping = |(name, kind)| json!({"source": {"name": name}, "sink": {"name": name, "type": kind, "precision": 12, "scale": 2}});
    json!({"translator": {"mappings": COLUMNS.map(mapping)}})
}

/// The rows, as DuckDB makes them.
fn made(rows: usize) -> String {
    format!(
            "(select n as id, (hash(n, 1) % 100000)::int as customer, ((hash(n, 2) % 10000000)::bigint * 0.01)::decimal(12, 2) as amount,
                (hash(n, 3) % 999000 + 1000) / 1e6 as ratio, timestamp '2024-01-01' + to_seconds((hash(n, 4) % 31000000)::bigint) as placed,
                hash(n, 5) % 2 = 0 as paid, 'region ' || hash(n, 6) % 50 as region,
                'order ' || md5(n::varchar) || if(n % 10 = 0, ', rush', '') as note from range({rows}) numbers(n))"
        )
}

impl Job {
    pub fn new(rows: usize, from: &str, to: &str) -> Self {
        let factory = Factory::default();
        let [input, output] = [("In", from), ("Out", to)].map(|(name, extension)| {
            let kind = [("csv", "DelimitedText"), ("json", "Json")]
                .iter()
                .find(|(own, _)| *own == extension)
                .map_or("Parquet", |pair| pair.1);
            let file = format!("{name}.{extension}");
            factory.files(name, kind, &file, json!({})).local(&file).display().to_string()
        });
        let made = made(rows);
        python::sql(&format!("copy {made} to '{input}'"));
        factory.copy(if from == "parquet" { json!({}) } else { typed() });
        Self {
            factory,
            input,
            output,
            totals: python::sql(&format!("select {TOTALS} from {made}"))["rows"].take(),
        }
    }

    /// Checks and removes the output, and gives its size.
    pub fn check(&self) -> f64 {
        let file = match self.output.ends_with(".csv") {
            true => format!("read_csv('{}', types = {{'amount': 'decimal(12, 2)'}})", self.output),
            false => format!("'{}'", self.output),
        };
        assert_eq!(python::sql(&format!("select {TOTALS} from {file}"))["rows"], self.totals);
        let size = std::fs::metadata(&self.output).unwrap().len();
        std::fs::remove_file(&self.output).map(|()| size as f64).unwrap()
    }
}

/// What a copy must reach beside the faster peer.
struct Target {
    speed: f64,
    /// Of the file.
    size: f64,
    mib: f64,
}

impl Target {
    fn speed(speed: f64) -> Self {
        Self { speed, size: 1.1, mib: MOST_MIB }
    }
}

/// `peers` are DuckDB's job and Polars'.
fn beside_peers(title: &str, job: &Job, peers: [&str; 2], target: Target) -> bool {
    let ([duckdb, polars], mut sizes) = (peers.map(|name| peer(&[name, &job.input, &job.output])), [0.0; 3]);
    let [own, duckdb, polars] =
        race(5, [ours(&job.factory), duckdb, polars], |index| sizes[index] = job.check());
    let (faster, its_size) =
        if duckdb.seconds < polars.seconds { (duckdb, sizes[1]) } else { (polars, sizes[2]) };
    let (speed, size) = (faster.seconds / own.seconds, sizes[0] / its_size);
    let mib = std::fs::metadata(&job.input).unwrap().len() >> 20;
    let line = format!(
        "{title}, from {mib} MiB: {own} | DuckDB {duckdb} | Polars {polars} | {speed:.2} times the speed (target {}, within {} MiB), {size:.2} times the size",
        target.speed, target.mib
    );
    report(speed >= target.speed && size <= target.size && own.mib <= target.mib, line)
}

const PEERS: [&str; 2] = ["duckdb", "polars"];

pub fn csv_to_parquet() -> bool {
    beside_peers(
        "csv to parquet",
        &Job::new(ROWS, "csv", "parquet"),
        PEERS,
        Target { mib: 128.0, ..Target::speed(2.0) },
    )
}

pub fn parquet_to_csv() -> bool {
    beside_peers(
        "parquet to csv",
        &Job::new(ROWS, "parquet", "csv"),
        PEERS,
        Target { size: f64::MAX, ..Target::speed(1.5) },
    )
}

pub fn json_to_parquet() -> bool {
    beside_peers("json to parquet", &Job::new(ROWS, "json", "parquet"), PEERS, Target::speed(2.0))
}

pub fn parquet_to_parquet() -> bool {
    beside_peers("parquet to parquet", &Job::new(ROWS, "parquet", "parquet"), PEERS, Target::speed(2.0))
}

/// The same rows, with most values in objects and one in an array.
fn nested() -> Job {
    let job = Job::new(ROWS, "json", "parquet");
    let records = "id, {'id': customer, 'address': {'region': region}} as customer,
        {'amount': amount, 'ratio': ratio, 'paid': paid} as payment, placed, [note] as notes";
    python::sql(&format!("copy (select {records} from {}) to '{}'", made(ROWS), job.input));
    let paths = [
        "id",
        "customer.id",
        "payment.amount",
        "payment.ratio",
        "placed",
        "payment.paid",
        "customer.address.region",
        "notes[0]",
    ];
    let mut settings = typed();
    for (mapping, path) in settings["translator"]["mappings"].as_array_mut().unwrap().iter_mut().zip(paths) {
        mapping["source"] = json!({"path": format!("$.{path}")});
    }
    job.factory.copy(settings);
    job
}

pub fn nested_json_to_parquet() -> bool {
    beside_peers("nested json to parquet", &nested(), ["duckdb_nested", "polars_nested"], Target::speed(1.0))
}

/// With twelve threads, a copy divides its work as on a large machine.
pub fn serial_share() -> bool {
    let jobs = [("csv", "parquet"), ("json", "parquet"), ("parquet", "csv"), ("parquet", "parquet")];
    let met = jobs.map(|(from, to)| {
        let job = Job::new(ROWS, from, to);
        let (own, [busiest, all]) = with_variables(&[("RAYON_NUM_THREADS", "12")], || {
            ((measure(&job.factory), job.check()).0, (serial_shares(&job.factory), job.check()).0)
        });
        let line = format!(
            "{from} to {to} on 12 threads: {own} | the busiest serial thread takes {:.1}% (target 5), and all of them {:.1}%",
            busiest * 100.0,
            all * 100.0
        );
        report(busiest < 0.05 && own.mib <= MOST_MIB, line)
    });
    !met.contains(&false)
}

/// Reading and writing Parquet both hold a row group for each core that they use.
pub fn mapped_on_many_cores() -> bool {
    let job = Job::new(ROWS, "parquet", "parquet");
    job.factory.copy(typed());
    let [own] =
        with_variables(&[("RAYON_NUM_THREADS", "12")], || race(3, [ours(&job.factory)], |_| _ = job.check()));
    report(
        own.mib <= MOST_MIB,
        format!("parquet to parquet with a mapping, on 12 threads: {own} (target {MOST_MIB} MiB)"),
    )
}

/// DuckDB writes one page for each column of a row group.
pub fn wide_pages() -> bool {
    let factory = Factory::default();
    let [input, output] =
        ["in.parquet", "out.csv"].map(|name| factory.put(name, "").local(name).display().to_string());
    let values: Vec<_> =
        (0..1000).map(|column| format!("(hash(n, {column}) % 100000)::int as c{column}")).collect();
    python::sql(&format!("copy (select {} from range(200000) numbers(n)) to '{input}'", values.join(", ")));
    factory.files("In", "Parquet", "in.parquet", json!({})).files(
        "Out",
        "DelimitedText",
        "out.csv",
        json!({}),
    );
    let own = measure(factory.copy(json!({})));
    let totals = |file| {
        python::sql(&format!("select count(*), sum(c0), sum(c500), sum(c0::bigint * c999) from '{file}'"))["rows"].take()
    };
    assert_eq!(totals(&output), totals(&input));
    report(
        own.mib <= MOST_MIB,
        format!("DuckDB's Parquet file of 1,000 columns to csv: {own} (target {MOST_MIB} MiB)"),
    )
}

pub fn across_services() -> bool {
    let (job, cluster) = (Job::new(ROWS, "csv", "parquet"), Cluster::of(&[]).with("GRISTMILL_LOG", "error"));
    let cluster = cluster.with_roles(&["control-plane", "source-reader", "sink-writer"]);
    cluster.publish(&job.factory);
    let apart = || {
        let start = Instant::now();
        cluster.call(&["start", "Main", "--wait"]).succeeded();
        start.elapsed().as_secs_f64()
    };
    let rounds: Vec<_> =
        (0..5).map(|_| [(measure(&job.factory).seconds, job.check()).0, (apart(), job.check()).0]).collect();
    let [together, apart] = [0, 1].map(|index| median(rounds.iter().map(|round| round[index])));
    let line = format!(
        "csv to parquet across services: {apart:.2} s | one process {together:.2} s | {:.2} times the time (target 1.3)",
        apart / together
    );
    report(apart <= 1.3 * together, line)
}
