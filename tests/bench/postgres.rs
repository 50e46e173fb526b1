//! PostgreSQL as source and sink, beside connectorx, psql, Sling and dlt.

use gristmill_tests::postgres::Database;
use gristmill_tests::server::tool;
use gristmill_tests::{Factory, odbc, python};
use serde_json::json;

use crate::files::{Job, TOTALS};
use crate::measure::{MOST_MIB, Measured, measure, once, ours, peer, race, report};

const ROWS: usize = 2_000_000;

/// A table of six columns, and a factory that copies it to Parquet.
pub struct Export {
    pub database: Database,
    pub factory: Factory,
}

impl Export {
    pub fn new(rows: usize) -> Self {
        let database = Database::with(&format!(
            "create table orders as select n::bigint as id, n % 100000 as customer, (n % 99991 / 100.0)::numeric(12, 2) as amount,
                timestamp '2024-01-01' + n * interval '7 seconds' as placed, n % 3 = 0 as paid, md5(n::text) as note from generate_series(1, {rows}) n"
        ));
        database.sql("vacuum freeze orders");
        let factory = database.factory(&[("In", "orders")]);
        factory.files("Out", "Parquet", "out.parquet", json!({})).copy(json!({}));
        Self { database, factory }
    }

    pub fn check(&self) {
        // Sling marks its timestamps as UTC, so they are compared as seconds.
        let (totals, file) = (
            "count(*), sum(id), sum(amount)::numeric(30, 2), extract(epoch from max(placed))::bigint, count(*) filter (where paid), max(note)",
            self.factory.local("out.parquet"),
        );
        let found = python::sql(&format!("select {totals} from '{}'", file.display()));
        assert_eq!(found["rows"], self.database.sql(&format!("select {totals} from orders")));
        std::fs::remove_file(file).unwrap();
    }
}

fn psql(url: &str, command: &str) -> Vec<String> {
    [tool("postgres/psql").to_str().unwrap(), "--no-psqlrc", "--command", command, url]
        .map(str::to_owned)
        .into()
}

/// A line's end, which compares with Sling and dlt.
fn beside_loaders(own: Measured, sling: Measured, dlt: Measured) -> String {
    let [of_sling, of_dlt] = [sling, dlt].map(|other| other.seconds / own.seconds);
    format!("Sling {sling} | dlt {dlt} | {of_sling:.1} times Sling's speed, {of_dlt:.2} times dlt's")
}

pub fn to_parquet() -> bool {
    let export = Export::new(ROWS);
    // Nobody uses TLS here, as connectorx does not unasked.
    export.factory.store(
        "Db",
        "PostgreSqlV2",
        gristmill_tests::merge(export.database.settings(), json!({"sslMode": 0})),
    );
    let (url, file) = (export.database.url(), export.factory.local("out.parquet"));
    let [connectorx, sling, dlt] =
        ["connectorx", "sling_export", "dlt_export"].map(|job| peer(&[job, &url, file.to_str().unwrap()]));
    let nowhere = psql(&format!("{url}?sslmode=disable"), "\\copy orders to '/dev/null' (format binary)");
    // It takes too long to run in every round.
    let sling = once(&sling);
    export.check();
    let [nowhere, own, connectorx, dlt] =
        race(5, [nowhere, ours(&export.factory), connectorx, dlt], |index| {
            if index > 0 {
                export.check();
            }
        });
    let (speed, time) = (connectorx.seconds / own.seconds, own.seconds / nowhere.seconds);
    let line = format!(
        "PostgreSQL to parquet: {own} | connectorx {connectorx} | COPY to nowhere {nowhere} | {speed:.2} times connectorx's speed (target 2.5), or {time:.2} times COPY's time (target 1.1) | {}",
        beside_loaders(own, sling, dlt)
    );
    report((speed >= 2.5 || time <= 1.1) && own.mib <= MOST_MIB, line)
}

/// A job that copies its CSV file to the table `orders`, without a mapping.
pub fn import(rows: usize) -> (Job, Database) {
    let job = Job::new(rows, "csv", "csv");
    let database = Database::with(
        "create table orders (id bigint, customer int, amount numeric(12, 2), ratio float8, placed timestamp, paid bool, region text, note text)",
    );
    database.join(&job.factory, &[("Out", "orders")]);
    job.factory.copy(json!({}));
    (job, database)
}

pub fn check_import(job: &Job, database: &Database) {
    assert_eq!(database.sql(&format!("select {TOTALS} from orders")), job.totals);
    database.sql("truncate orders; checkpoint");
}

pub fn from_csv() -> bool {
    let (job, database) = import(ROWS);
    let url = database.url();
    let load = psql(&url, &format!("\\copy orders from '{}' csv header", job.input));
    let [sling, dlt] = ["sling_import", "dlt_import"].map(|name| peer(&[name, &job.input, &url]));
    // It takes too long to run in every round.
    let sling = once(&sling);
    check_import(&job, &database);
    let [own, psql, dlt] = race(5, [ours(&job.factory), load, dlt], |_| check_import(&job, &database));
    let speed = psql.seconds / own.seconds;
    let line = format!(
        "csv to PostgreSQL: {own} | psql {psql} | {speed:.2} times the speed (target 1.5) | {}",
        beside_loaders(own, sling, dlt)
    );
    report(speed >= 1.5, line)
}

pub fn one_bad_row() -> bool {
    let database = Database::with(
        "create table a as select n as id, md5(n::text) as v from generate_series(1, 300000) n; create table b (id int primary key, v text)",
    );
    let factory = database.factory(&[("In", "a"), ("Out", "b")]);
    factory.copy(json!({"sink": {"preCopyScript": "truncate b"}, "enableSkipIncompatibleRow": true}));
    let fastest = || (0..3).map(|_| measure(&factory).seconds).fold(f64::MAX, f64::min);
    let clean = fastest();
    database.sql("update a set id = 1 where id = 150000");
    let spoilt = fastest();
    assert_eq!(database.sql("select count(*) from b"), json!([["299999"]]));
    report(
        spoilt < 1.5 * clean,
        format!(
            "300,000 rows within PostgreSQL: {clean:.2} s clean, {spoilt:.2} s with one skipped (target 1.5 times)"
        ),
    )
}

pub fn through_odbc() -> bool {
    crate::growth::there_and_back("PostgreSQL through ODBC", 100_000, |rows| {
        let (job, database) = import(rows);
        job.factory.store("Db", "Odbc", odbc::settings(odbc::POSTGRESQL, &database.settings()));
        let written = measure(&job.factory);
        assert_eq!(database.sql(&format!("select {TOTALS} from orders")), job.totals);
        database.join(&job.factory, &[("In", "orders")]);
        job.factory.store("Db", "Odbc", odbc::settings(odbc::POSTGRESQL, &database.settings()));
        let read = measure(job.factory.files("Out", "DelimitedText", "Out.csv", json!({})));
        ([written, read], job.check()).0
    })
}
