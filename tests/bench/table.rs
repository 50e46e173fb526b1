//! Azure Table: on Azurite beside Microsoft's SDK, and on a double that is as slow to answer as Azure.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use gristmill_tests::{Factory, azurite, python};
use serde_json::json;

use crate::measure::{Measured, measure, ours, peer, race, report};
use crate::table_double::TableDouble;

const DELAY: Duration = Duration::from_millis(20);

/// Copies rows whose partitions take turns.
fn loading(rows: usize, partitions: usize, table: &str, connection_string: &str) -> Factory {
    let lines: String =
        (0..rows).map(|row| format!("p{},{row:08},{}\n", row % partitions, "x".repeat(200))).collect();
    let factory = Factory::default();
    factory.put("in.csv", format!("p,r,v\n{lines}")).files("In", "DelimitedText", "in.csv", json!({}));
    factory.table_at("Out", table, connection_string);
    factory.copy(json!({"sink": {"azureTablePartitionKeyName": "p", "azureTableRowKeyName": "r"}}));
    factory
}

/// Also gives how many requests that took.
pub fn write(delay: Duration, rows: usize, partitions: usize) -> (Measured, usize) {
    let (double, connection_string) = TableDouble::start(delay, Vec::new());
    let measured = measure(&loading(rows, partitions, "orders", &connection_string));
    assert_eq!(double.written.load(Relaxed), rows);
    (measured, double.requests.load(Relaxed))
}

/// Also gives how many requests that took.
pub fn read(
    delay: Duration,
    rows: usize,
    key: fn(usize) -> (String, String),
    connections: Option<u32>,
) -> (Measured, usize) {
    let ((double, connection_string), factory) =
        (TableDouble::start(delay, (0..rows).map(key).collect()), Factory::default());
    factory.table_at("In", "orders", &connection_string).files("Out", "Parquet", "out.parquet", json!({}));
    let measured = measure(factory.copy(json!({"source": {"maxConcurrentConnections": connections}})));
    let ordered = format!(
        "select count(*), count(*) filter (where own <= earlier) from
            (select (PartitionKey, RowKey) as own, lag((PartitionKey, RowKey), 1, ('', '')) over () as earlier from '{}')",
        factory.local("out.parquet").display()
    );
    assert_eq!(python::sql(&ordered)["rows"], json!([[rows.to_string(), "0"]]));
    (measured, double.requests.load(Relaxed))
}

pub fn beside_the_sdk() -> bool {
    const ROWS: usize = 30_000;
    let table = azurite::unique_name();
    let factory = loading(ROWS, 20, &table, &azurite::connection_string());
    let sdk = peer(&["tables", factory.local("in.csv").to_str().unwrap(), &table]);
    let [own, sdk] = race(3, [ours(&factory), sdk], |_| {
        assert_eq!(azurite::entities(&table).len(), ROWS);
        python::client("table", &["drop", &table], &json!(null));
    });
    let line = format!(
        "csv to Table: {own} | Microsoft's SDK {sdk} | 1/{:.0} of its CPU (target 1/100)",
        sdk.cpu / own.cpu
    );
    report(own.cpu * 100.0 <= sdk.cpu, line)
}

pub fn interleaved_partitions() -> bool {
    const ROWS: usize = 50_500;
    // One request makes the table.
    let full = ROWS as f64 / (write(Duration::ZERO, ROWS, 20).1 - 1) as f64;
    report(
        full >= 95.0,
        format!("{ROWS} rows in 20 interleaved partitions: transactions {full:.1}% full (target 95)"),
    )
}

pub fn at_azure_s_pace() -> bool {
    const ROWS: usize = 500_000;
    let rate = ROWS as f64 / write(DELAY, ROWS, 20).0.seconds;
    let writes = report(
        rate >= 20_000.0,
        format!("Table write at 20 ms a request: {rate:.0} entities a second (target 20,000)"),
    );
    type Key = fn(usize) -> (String, String);
    let shapes: [(&str, Key); 4] = [
        ("20 partitions", |row| (format!("p{}", row % 20), format!("{row:08}"))),
        ("one partition of GUIDs", |row| {
            ("all".into(), uuid::Uuid::new_v5(&uuid::Uuid::nil(), &row.to_le_bytes()).to_string())
        }),
        ("a partition for each row", |row| (format!("customer-{row}"), "profile".into())),
        ("a partition for each day", |row| {
            (
                format!("{}-{:02}-{:02}", 2020 + row / 504_000, row / 42_000 % 12 + 1, row / 1500 % 28 + 1),
                format!("{:06}", row % 1500 * 57),
            )
        }),
    ];
    let (pager, pages) = read(DELAY, ROWS, shapes[0].1, Some(1));
    let reads = shapes.map(|(name, key)| {
        let (own, requests) = read(DELAY, ROWS, key, None);
        let speed = pager.seconds / own.seconds;
        let line = format!("Table read, {name}: {own}, {requests} requests | one pager {:.1} s, {pages} requests | {speed:.1} times the speed (target 4)", pager.seconds);
        report(speed >= 4.0, line)
    });
    writes && !reads.contains(&false)
}
