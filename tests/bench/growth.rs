//! Each job at two sizes, the second ten times the first.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use gristmill_tests::{Factory, python};
use serde_json::json;

use crate::files::{Job, ROWS};
use crate::measure::{MOST_MIB, Measured, measure, report, with_variables};
use crate::objects::Migration;
use crate::{postgres, table};

/// A larger job no longer fits the processor's caches, or the disk's.
const MOST_GROWTH: f64 = 13.0;

const MOST_MEMORY_GROWTH: f64 = 1.2;

/// The allocator keeps what is freed, in regions of 32 MiB. Each thread looks for room in another one first, so a job
/// that once needs a further region soon touches all of it. Whether it does is a matter of timing. With this it keeps nothing.
const KEEPS_NOTHING: &[(&str, &str)] = &[("MIMALLOC_PURGE_DELAY", "0")];

/// The smaller job runs once as a user's would. Growth is measured without what the allocator keeps.
pub fn tenfold(what: &str, size: usize, job: impl Fn(usize) -> Measured) -> bool {
    let usual = job(size);
    let [one, other, large] = with_variables(KEEPS_NOTHING, || [size, size, size * 10].map(&job));
    let (seconds, mib) = (f64::midpoint(one.seconds, other.seconds), one.mib.max(other.mib));
    let (time, memory) = (large.seconds / seconds, large.mib / mib);
    let line = format!(
        "{what}, {size}: {usual} | in use, at that size and ten times: {seconds:.1} s, {mib:.0} MiB | {large} | {time:.1} times the time (target about 10), {memory:.2} times the memory (target about 1)"
    );
    let peak = usual.mib + (large.mib - mib).max(0.0);
    report(time <= MOST_GROWTH && memory <= MOST_MEMORY_GROWTH && peak <= MOST_MIB, line)
}

/// For a job whose input is slow to make.
pub fn once_for_each_size<T>(
    make: impl Fn(usize) -> T,
    run: impl Fn(&T) -> Measured,
) -> impl Fn(usize) -> Measured {
    let made = RefCell::new(BTreeMap::new());
    move |size| run(made.borrow_mut().entry(size).or_insert_with(|| make(size)))
}

/// For a job that writes rows to a store, and then reads them.
pub fn there_and_back(store: &str, size: usize, job: impl Fn(usize) -> [Measured; 2]) -> bool {
    let reads = RefCell::new(Vec::new());
    let writes = tenfold(&format!("rows to {store}"), size, |rows| {
        let [written, read] = job(rows);
        reads.borrow_mut().insert(0, read);
        written
    });
    let read = |_| reads.borrow_mut().pop().unwrap();
    tenfold(&format!("rows from {store}"), size, read) && writes
}

pub fn rows() -> bool {
    let met = [("csv", "parquet"), ("parquet", "csv"), ("json", "parquet")].map(|(from, to)| {
        tenfold(&format!("rows of {from} to {to}"), ROWS, |rows| {
            let job = Job::new(rows, from, to);
            (measure(&job.factory), job.check()).0
        })
    });
    !met.contains(&false)
}

pub fn database() -> bool {
    let reads = tenfold("rows from PostgreSQL", 2_000_000, |rows| {
        let export = postgres::Export::new(rows);
        (measure(&export.factory), export.check()).0
    });
    let writes = tenfold("rows to PostgreSQL", 2_000_000, |rows| {
        let (job, database) = postgres::import(rows);
        (measure(&job.factory), postgres::check_import(&job, &database)).0
    });
    reads && writes
}

/// A CSV of 1,000 columns, and a factory that makes it Parquet.
fn wide(rows: usize) -> Factory {
    let (factory, names) = (Factory::default(), (0..1000).map(|column| format!("c{column}")));
    let values: Vec<_> = names.clone().map(|name| format!("hash(n, '{name}') % 100000 as {name}")).collect();
    let input = factory.local("in.csv").display().to_string();
    python::sql(&format!("copy (select {} from range({rows}) numbers(n)) to '{input}'", values.join(", ")));
    let mappings: Vec<_> = names
        .map(|name| json!({"source": {"name": name}, "sink": {"name": name, "type": "Int32"}}))
        .collect();
    factory.files("In", "DelimitedText", "in.csv", json!({})).files(
        "Out",
        "Parquet",
        "out.parquet",
        json!({}),
    );
    factory.copy(json!({"translator": {"mappings": mappings}}));
    factory
}

pub fn columns() -> bool {
    let checked = |factory: &Factory, rows: usize, output: &str| {
        let measured = measure(factory);
        let totals = |table: &str, last: &str| {
            python::sql(&format!("select count(*), sum({last}) from {table}"))["rows"].take()
        };
        assert_eq!(
            totals(&format!("'{}'", factory.local(output).display()), "c999"),
            totals(&format!("range({rows}) numbers(n)"), "hash(n, 'c999') % 100000")
        );
        measured
    };
    let writes = tenfold("rows of 1,000 columns, csv to parquet", 20_000, |rows| {
        checked(&wide(rows), rows, "out.parquet")
    });
    let reads = tenfold("rows of 1,000 columns, parquet to csv", 20_000, |rows| {
        let factory = wide(rows);
        factory.run().succeeded();
        factory.files("In", "Parquet", "out.parquet", json!({})).files(
            "Out",
            "DelimitedText",
            "out.csv",
            json!({}),
        );
        checked(factory.copy(json!({})), rows, "out.csv")
    });
    writes && reads
}

pub fn table() -> bool {
    let met = [
        tenfold("entities written", 300_000, |rows| table::write(Duration::ZERO, rows, 20).0),
        tenfold("partition keys written", 100_000, |rows| table::write(Duration::ZERO, rows, rows).0),
        tenfold("partition keys read", 500_000, |rows| {
            table::read(Duration::ZERO, rows, |row| (row.to_string(), String::new()), None).0
        }),
    ];
    !met.contains(&false)
}

pub fn small_files() -> bool {
    // ext4 without a journal is slow to make files for a while after many were deleted.
    let kept = RefCell::new(Vec::new());
    let job = |files: usize, kind: &str| {
        let factory = Factory::default();
        for file in 0..files {
            // Half are in one folder, and the others in a folder for every ten.
            let folder = if file % 2 == 0 { "all".to_owned() } else { format!("day={}", file / 20) };
            let name = format!("in/{folder}/part-{}.csv", uuid::Uuid::new_v4());
            factory.put(&name, format!("n\r\n{file:01000}\r\n"));
        }
        factory.files("In", kind, "in/", json!({})).files("Out", kind, "out/", json!({}));
        let measured = measure(factory.copy(json!({"source": {"storeSettings": {"recursive": true}}})));
        let mut copied = factory.tree("out");
        if kind == "DelimitedText" {
            copied.values_mut().for_each(|bytes| bytes.retain(|&byte| byte != b'"'));
        }
        assert!(copied == factory.tree("in"));
        kept.borrow_mut().push(factory);
        measured
    };
    let met = ["Binary", "DelimitedText"]
        .map(|kind| tenfold(&format!("small local files, as {kind}"), 10_000, |files| job(files, kind)));
    !met.contains(&false)
}

pub fn large_objects() -> bool {
    let copy = |migration: Migration| (measure(&migration.factory), migration.check(true)).0;
    let larger = tenfold("S3 to Blob, small files with two large ones", 600, |files| {
        copy(Migration::new(files, 2, files * 96 / 600))
    });
    tenfold("S3 to Blob, files of 48 MiB", 4, |files| copy(Migration::new(0, files, 48))) && larger
}
