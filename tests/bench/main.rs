//! `make bench`: measures the release binary, and fails if it misses a target. Arguments choose
//! measures by the start of their names.

#![allow(clippy::unwrap_used)]

mod delta;
mod documents;
mod files;
mod flows;
mod formats;
mod growth;
mod measure;
mod mysql;
mod network;
mod objects;
mod postgres;
mod server;
mod services;
mod table;
mod table_double;

use std::process::ExitCode;

/// It tells whether its targets are met.
type Measure = fn() -> bool;

const MEASURES: &[(&str, Measure)] = &[
    ("start", server::one_row),
    ("loops", server::long_loops),
    ("dispatch", server::dispatch),
    ("thousand", server::a_thousand_runs_at_once),
    ("hundred", server::a_hundred_workers),
    ("history", server::a_long_history),
    ("csv-parquet", files::csv_to_parquet),
    ("parquet-csv", files::parquet_to_csv),
    ("json-parquet", files::json_to_parquet),
    ("json-nested", files::nested_json_to_parquet),
    ("parquet-parquet", files::parquet_to_parquet),
    ("parquet-wide", files::wide_pages),
    ("serial-share", files::serial_share),
    ("parquet-mapped", files::mapped_on_many_cores),
    ("xlsx", formats::xlsx_beside_openpyxl),
    ("services", files::across_services),
    ("postgres-read", postgres::to_parquet),
    ("postgres-load", postgres::from_csv),
    ("postgres-skip", postgres::one_bad_row),
    ("mysql", mysql::to_parquet),
    ("table-azurite", table::beside_the_sdk),
    ("table-fill", table::interleaved_partitions),
    ("table-rate", table::at_azure_s_pace),
    ("objects", objects::s3_to_blob),
    ("delta-append", delta::append),
    ("sftp", network::sftp_beside_rclone),
    ("flow-start", flows::ten_rows),
    ("flow-small", flows::small_queries),
    ("flow-large", flows::large_queries),
    ("flow-spread", flows::spread),
    ("flow-cleaning", flows::cleaning),
    ("flow-memory", flows::beyond_memory),
    ("growth-rows", growth::rows),
    ("growth-postgres", growth::database),
    ("growth-mysql", mysql::growth),
    ("growth-odbc", postgres::through_odbc),
    ("growth-formats", formats::growth),
    ("growth-snowflake", services::snowflake),
    ("growth-odata", services::odata),
    ("growth-mongodb", documents::mongodb),
    ("growth-cosmos", documents::cosmos_db),
    ("growth-columns", growth::columns),
    ("growth-delta", delta::growth),
    ("growth-table", growth::table),
    ("growth-files", growth::small_files),
    ("growth-objects", growth::large_objects),
    ("growth-network", network::large_files),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    let chosen = MEASURES
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|part| name.starts_with(part)));
    ExitCode::from(u8::from(chosen.filter(|(_, measure)| !measure()).count() > 0))
}
