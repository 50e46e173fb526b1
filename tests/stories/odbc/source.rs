use gristmill_tests::database_relay::{Relay, Trouble};
use gristmill_tests::mysql::numbers;
use gristmill_tests::proxy::eventually;
use gristmill_tests::{Factory, lookup, merge, odbc, python};
use serde_json::json;

use super::{on_mariadb, on_postgresql, through};
use crate::stories::mysql::{first_row, reading};

fn there_and_back(factory: &Factory) -> String {
    factory.copy(json!({})).run().succeeded();
    first_row(factory, reading("select * from t where short is not null"))
}

#[test]
fn postgresql_s_types_keep_their_values_there_and_back() {
    let (database, factory) = on_postgresql(
        r#"create table t (short smallint, single real, wide float8, money numeric(38, 10), free numeric, vast numeric(50, 2), day date,
            moment timestamp, instant timestamptz, span time, id uuid, "Größe" varchar(3), list int[], doc jsonb, long text, raw bytea);
        create table back (like t);
        insert into t values (-32768, 16777215, 1.7976931348623157e308, -9999999999999999999999999999.9999999999, 0.12345678901234567890,
            123456789012345678901234567890123456789012.50, '0001-01-01', '9999-12-31 23:59:59.999999', '2024-04-06 14:30:00.125+02',
            '23:59:58.000001', '6ccd780c-baba-1026-9564-5b8c656024db', '😀''\', '{1,2}', '[1]', E'a\r\nb\n', '\x00ff');
        insert into t (free, long, raw) values (1e30, repeat('é😀', 50000), repeat('z', 70000)::bytea), (null, '', '')"#,
    );
    let expected = r#"{"short":-32768,"single":16777215.0,"wide":1.7976931348623157e+308,"money":-9999999999999999999999999999.9999999999,"free":0.12345678901234567890,"vast":"123456789012345678901234567890123456789012.50","day":"0001-01-01","moment":"9999-12-31T23:59:59.999999Z","instant":"2024-04-06T12:30:00.125Z","span":"23:59:58.0000010","id":"6ccd780c-baba-1026-9564-5b8c656024db","Größe":"😀'\\","list":"{1,2}","doc":"[1]","long":"a\r\nb\n","raw":"AP8="}"#;
    assert_eq!(there_and_back(&factory), expected);
    assert_eq!(database.sql("(table t except table back) union (table back except table t)"), json!([]));
}

#[test]
fn mariadb_s_types_keep_their_values_there_and_back() {
    let (database, factory) = on_mariadb(
        r"create table t (short smallint unsigned, medium int unsigned, huge bigint unsigned, one bit(1), single float, wide double,
            money decimal(38, 10), vast decimal(65, 2), day date, moment datetime(6), instant timestamp(3) null, span time(6), born year,
            `a b` varchar(3), old varchar(9) character set latin1, words longtext, raw longblob);
        create table back like t;
        insert into t values (65535, 4294967295, 18446744073709551615, 1, 16777215, 1.7976931348623157e308,
            -9999999999999999999999999999.9999999999, 123456789012345678901234567890123456789012.50, '0001-01-01',
            '9999-12-31 23:59:59.999999', '2024-04-06 14:30:00.125', '-838:59:58.000001', 2155, '😀''\', 'é€', 'a', x'00ff');
        insert into t (words, raw) values (repeat('é😀', 50000), repeat('z', 70000)), ('', '')",
    );
    let expected = r#"{"short":65535,"medium":4294967295,"huge":18446744073709551615,"one":true,"single":16777215.0,"wide":1.7976931348623157e+308,"money":-9999999999999999999999999999.9999999999,"vast":"123456789012345678901234567890123456789012.50","day":"0001-01-01","moment":"9999-12-31T23:59:59.999999Z","instant":"2024-04-06T14:30:00.125Z","span":"-34.22:59:58.0000010","born":2155,"a b":"😀'\\","old":"é€","words":"a","raw":"AP8="}"#;
    assert_eq!(there_and_back(&factory), expected);
    let all = |table| database.sql(&format!("select *, single + 0e0 from {table}"));
    assert!(all("back") == all("t"));
}

#[test]
fn a_driver_without_a_server_reads_and_writes_its_file() {
    let factory = through(json!({"driver": "SQLite3", "connectionString": "Database=my.db;StepAPI=1"}));
    let file = factory.folder().join("my.db");
    python::sqlite(
        &file,
        "create table t (short integer, word text, raw blob, at timestamp, wide double); create table back (short integer, word text, raw blob, at timestamp, wide double);
        insert into t values (9223372036854775807, 'é''😀', x'00ff', '2024-01-01 10:00:00.123456', 0.5)",
    );
    let expected = r#"{"short":9223372036854775807,"word":"é'😀","raw":"AP8=","at":"2024-01-01T10:00:00.123456Z","wide":0.5}"#;
    assert_eq!(there_and_back(&factory), expected);
    assert_eq!(python::sqlite(&file, "select count(*) from t natural join back"), json!([[1]]));
    python::sqlite(&file, "update t set wide = 'much'");
    factory.run().failed_with(&["column 'wide'"]);
}

#[test]
fn a_time_that_odbc_cannot_hold_is_refused_and_not_changed() {
    let (_, postgresql) = on_postgresql("");
    let (_, mariadb) = on_mariadb("create table t (at date); insert into t values ('0000-00-00')");
    for (factory, query) in [
        (&postgresql, "select '12000-01-01'::timestamp as at"),
        (&postgresql, "select '0044-03-15 BC'::timestamp as at"),
        (&mariadb, "select at from t"),
    ] {
        factory.pipeline([lookup("Read", "In", reading(query))]).run().failed_with(&["column 'at'"]);
    }
}

#[test]
fn ranges_give_each_row_once() {
    let (_, postgresql) = on_postgresql(
        "create table t (id int primary key, at timestamp);
        insert into t select n, timestamp '2024-01-01' + nullif(n % 70, 0) * interval '1 day' from generate_series(1, 999) n",
    );
    let (_, mariadb) = on_mariadb(&format!(
        "create table t (id int primary key, at datetime);
        insert into t select n, '2024-01-01' + interval nullif(n % 70, 0) day from {}",
        numbers(999)
    ));
    let by_time = json!({"partitionSettings": {"partitionColumnName": "AT"}, "query": "select * from t where ?AdfDynamicRangePartitionCondition;"});
    for factory in [postgresql, mariadb] {
        for (folder, source) in [("key/", json!({})), ("time/", by_time.clone())] {
            let source = merge(source, json!({"partitionOption": "DynamicRange"}));
            factory
                .files("Out", "Json", folder, json!({}))
                .copy(json!({"source": source, "parallelCopies": 3}));
            factory.run().succeeded();
            let files = factory.tree(folder);
            let rows = files
                .keys()
                .flat_map(|file| factory.json_lines(&format!("{folder}{file}")).as_array().unwrap().clone());
            let mut ids: Vec<_> = rows.map(|row| row["id"].as_u64().unwrap()).collect();
            ids.sort_unstable();
            assert_eq!((files.len(), ids), (3, (1..=999).collect()), "{folder}");
        }
    }
}

#[test]
fn what_a_source_changes_is_committed_only_after_the_sink() {
    let (database, factory) = on_postgresql("create table t as select 1 as id");
    factory.put("blocked.json/in-the-way", "").files("Out", "Json", "blocked.json", json!({}));
    factory.copy(reading("delete from t returning id")).run().failed_with(&["blocked.json"]);
    assert_eq!(database.value("select count(*) from t"), "1");
    factory.files("Out", "Json", "out.json", json!({})).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"id": 1}]));
    assert_eq!(database.value("select count(*) from t"), "0");
    factory.copy(reading("select 1; drop table t")).run().refused_with(&["one statement"]);
}

#[test]
fn a_source_that_fails_or_is_cut_off_half_way_leaves_no_file() {
    let (database, factory) = on_postgresql("create table t as select generate_series(1, 30000) as n");
    factory.files("Out", "Json", "out.json", json!({}));
    factory.copy(reading("select 1 / (20000 - n) as a from t")).run().failed_with(&["division by zero"]);
    let cut = "select case n when 20000 then pg_terminate_backend(pg_backend_pid()) end as a from t";
    let run = factory.copy(reading(cut)).run().failed_with(&["connection"]);
    // The driver gives the server's last words if it reads them before it finds the socket closed.
    assert!(
        ["ErrorCode=57P01", "ErrorCode=08S01"].iter().any(|code| run.stderr.contains(code)),
        "{}",
        run.stderr
    );
    assert!(!run.stderr.contains("panicked") && !run.stderr.contains("WARN"), "{}", run.stderr);
    assert!(factory.tree("").is_empty());

    let slow = json!({"source": {"query": "select pg_sleep(600)::text as a", "queryTimeout": "00:00:01"}});
    factory.pipeline([lookup("Read", "In", slow)]).run().failed_with(&["'queryTimeout'"]);
    let sleepers =
        "select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    eventually(|| (database.value(sleepers) == "0").then_some(()));
}

#[test]
fn a_lost_answer_to_commit_gives_a_lower_bound() {
    let (database, factory) = on_postgresql("create table back (id int)");
    let port = database.settings()["port"].as_str().unwrap().parse().unwrap();
    let relay = Relay::to(port, Trouble::LoseAnswerTo(b"COMMIT"));
    let driver = "Driver=PostgreSQL Unicode;SSLMode=disable";
    factory.store(
        "Db",
        "Odbc",
        odbc::settings(driver, &merge(database.settings(), json!({"port": relay.port}))),
    );
    crate::stories::mysql::from_json(&factory, r#"{"id": 1} {"id": 2}"#, json!({}))
        .run()
        .failed_with(&["The last 2 row(s) may have been committed"]);
    assert_eq!(database.value("select count(*) from back"), "2");
}
