//! Reading tables, queries and procedures.

use gristmill_tests::proxy::eventually;
use gristmill_tests::sql_server::Database;
use gristmill_tests::{Cluster, lookup, merge, python};
use serde_json::{Value, json};

#[test]
fn every_type_is_read_exactly() {
    // A type, a literal, and the value as JSON.
    let cases = [
        ("bit", "1", "true"),
        ("tinyint", "255", "255"),
        ("smallint", "-32768", "-32768"),
        ("int", "2147483647", "2147483647"),
        ("bigint", "9223372036854775807", "9223372036854775807"),
        ("real", "0.1", "0.1"),
        ("float", "0.1", "0.1"),
        (
            "decimal(38, 10)",
            "-9999999999999999999999999999.9999999999",
            "-9999999999999999999999999999.9999999999",
        ),
        ("numeric(5, 0)", "5", "5"),
        ("money", "922337203685477.5807", "922337203685477.5807"),
        ("smallmoney", "-214748.3648", "-214748.3648"),
        ("char(3)", "'é'", "\"é  \""),
        ("nvarchar(max)", "N'😀'", "\"😀\""),
        ("text", "'€'", "\"€\""),
        ("xml", "'<a>1</a>'", "\"<a>1</a>\""),
        ("varbinary(9)", "0x00ff", "\"AP8=\""),
        ("image", "0x00ff", "\"AP8=\""),
        (
            "uniqueidentifier",
            "'00112233-4455-6677-8899-AABBCCDDEEFF'",
            "\"00112233-4455-6677-8899-aabbccddeeff\"",
        ),
        ("date", "'0001-01-01'", "\"0001-01-01\""),
        ("time(3)", "'23:59:59.999'", "\"23:59:59.9990000\""),
        ("smalldatetime", "'2079-06-06T23:59:00'", "\"2079-06-06T23:59:00Z\""),
        ("datetime", "'1753-01-01T00:00:00.997'", "\"1753-01-01T00:00:00.997Z\""),
        ("datetime2", "'9999-12-31T23:59:59.9999999'", "\"9999-12-31T23:59:59.9999999Z\""),
        ("datetimeoffset", "'2021-06-01T01:02:47.1696724+05:45'", "\"2021-06-01T01:02:47.1696724+05:45\""),
        ("sql_variant", "7", "7"),
    ];
    let columns = cases.iter().enumerate().map(|(index, (kind, ..))| format!("c{index} {kind} null"));
    let database = Database::with(&format!(
        "create table t ({}); insert into t values ({}); insert into t default values",
        columns.collect::<Vec<_>>().join(", "),
        cases.map(|(_, literal, _)| literal).join(", ")
    ));
    let factory = database.factory(&[("In", "t")]);
    factory.files("Out", "Json", "out.json", json!({})).copy(json!({})).run().succeeded();
    let rows = factory.json_lines("out.json");
    let read = |row: usize| rows[row].as_object().unwrap().values().map(Value::to_string).collect::<Vec<_>>();
    let differing: Vec<_> =
        cases.iter().zip(read(0)).filter(|((.., expected), found)| expected != found).collect();
    assert_eq!((differing, read(1)), (vec![], vec!["null".to_owned(); cases.len()]));

    let money = |column: &str| {
        factory.copy(json!({"source": {"sqlReaderQuery": format!("select {column} from t")}})).run()
    };
    money("c9").failed_with(&["row 1, column 'c9'", "decimal(19, 4)"]);
    money("c10").succeeded();
    assert_eq!(factory.json_lines("out.json")[0].to_string(), r#"{"c10":-214748.3648}"#);
}

#[test]
fn types_come_from_the_server_and_not_from_the_rows() {
    let database =
        Database::with("create table t (a bigint null, b decimal(9, 2) null); insert into t default values");
    let factory = database.factory(&[("In", "t")]);
    factory.files("Out", "Parquet", "out.parquet", json!({}));
    for (query, rows) in [("", 1), ("select * from t", 1), ("select a, b from t where 1 = 0", 0)] {
        let run = factory.copy(json!({"source": {"sqlReaderQuery": query}})).run().succeeded();
        let found = python::sql(&format!("from '{}'", factory.local("out.parquet").display()));
        assert_eq!(
            (&found["types"], &run.output("Copy")["rowsCopied"]),
            (&json!({"a": "BIGINT", "b": "DECIMAL(9,2)"}), &json!(rows))
        );
    }
}

/// A thousand rows, whose `k` and `at` are null in ten.
const THOUSAND: &str = "create table d (n int); insert into d values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    insert into t select n, nullif(n % 100, 7), dateadd(hour, nullif(n % 100, 7), '2021-06-01')
    from (select a.n * 100 + b.n * 10 + c.n as n from d as a join d as b on 1 = 1 join d as c on 1 = 1) as numbers";

fn read_in_parts(database: &Database, source: Value, files: usize) {
    let factory = database.factory(&[("In", "t")]);
    let run =
        factory.files("Out", "Parquet", "out/", json!({})).copy(json!({"source": source})).run().succeeded();
    let found = python::sql(&format!(
        "select count(*), count(distinct id) from '{}*.parquet'",
        factory.local("out/").display()
    ));
    assert_eq!(
        (&found["rows"], &run.output("Copy")["filesWritten"]),
        (&json!([["1000", "1000"]]), &json!(files)),
        "{source}"
    );
}

#[test]
fn ranges_are_read_in_parallel_and_lose_no_null_key() {
    let database = Database::with(&format!(
        "create table t (id int primary key, k int null, at datetime null); {THOUSAND}"
    ));
    let range = |settings: Value| json!({"partitionOption": "DynamicRange", "partitionSettings": settings});
    let stated =
        range(json!({"partitionColumnName": "k", "partitionLowerBound": 20, "partitionUpperBound": "80"}));
    let query =
        json!({"sqlReaderQuery": "select * from t where ?DfDynamicRangePartitionCondition and 1 = 1;"});
    let by_time = range(json!({"partitionColumnName": "at"}));
    for source in [range(json!({})), stated, merge(by_time, query)] {
        read_in_parts(&database, source, 4);
    }
}

#[test]
fn physical_partitions_are_read_in_parallel() {
    let database = Database::with(&format!(
        "create partition function thirds (int) as range left for values (33, 66);
        create partition scheme spread as partition thirds all to ([PRIMARY]);
        create table t (id int, k int null, at datetime null) on spread (k); {THOUSAND}"
    ));
    read_in_parts(&database, json!({"partitionOption": "PhysicalPartitionsOfTable"}), 3);
}

#[test]
fn a_lookup_lets_its_procedure_finish_and_hears_of_a_late_error() {
    let database = Database::with(
        "create table calls (n int)
        GO
        create procedure p @n int as begin
            select @n as n union all select 0; insert into calls values (@n); select 'more' as other;
            if @n > 1 raiserror('too late', 16, 1)
        end",
    );
    let factory = database.factory(&[("In", "")]);
    let call = |n: i32| {
        let source = json!({"sqlReaderStoredProcedureName": "[[dbo].[p]", "storedProcedureParameters": {"n": {"value": n, "type": "Int32"}}});
        factory.pipeline([lookup("Read", "In", json!({"source": source}))]).run()
    };
    let run = call(1).succeeded();
    assert_eq!(
        (&run.output("Read")["firstRow"], database.sql("select n from calls")),
        (&json!({"n": 1}), json!([["1"]]))
    );
    assert!(run.warnings("Read").is_empty());
    call(2).failed_with(&["too late"]);
    let two_results = json!({"source": {"sqlReaderQuery": "select 1 as a; select 2 as a"}});
    factory
        .files("Out", "Json", "out.json", json!({}))
        .copy(two_results)
        .run()
        .failed_with(&["more than one result"]);
}

#[test]
fn a_source_that_cannot_be_read_does_not_empty_the_sink() {
    let database = Database::with("create table t (a int); insert into t values (1)");
    let factory = database.factory(&[("In", "gone"), ("Out", "t")]);
    for query in ["", "select a from gone", "exec gone", "select cast('gone' as int) as a"] {
        let settings =
            json!({"source": {"sqlReaderQuery": query}, "sink": {"preCopyScript": "truncate table t"}});
        factory.copy(settings).run().failed_with(&["'Source' side", "gone"]);
    }
    assert_eq!(database.sql("select a from t"), json!([["1"]]));
}

/// Thirty thousand rows, too many to wait in a connection's buffers.
const JOBS: &str =
    "create table d (n int); insert into d values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
    create table jobs (id int, claims int, t varchar(500));
    insert into jobs select e.n * 10000 + a.n * 1000 + b.n * 100 + c.n * 10 + d.n, 0, replicate('x', 500)
    from d as a join d as b on 1 = 1 join d as c on 1 = 1 join d on 1 = 1 join d as e on e.n < 3";

#[test]
fn a_lookup_that_stops_early_still_commits_its_change() {
    let database = Database::with(&format!(
        "{JOBS}
        GO
        create procedure claim as begin begin transaction; update jobs set claims = claims + 1; select * from jobs; commit end"
    ));
    let factory = database.factory(&[("In", "")]);
    let sources = [
        json!({"sqlReaderQuery": "update jobs set claims = claims + 1 output inserted.*"}),
        json!({"sqlReaderQuery": "exec claim"}),
        json!({"sqlReaderStoredProcedureName": "claim"}),
        json!({"sqlReaderQuery": "select * from jobs"}),
    ];
    for source in sources {
        factory.pipeline([lookup("Claim", "In", json!({"source": source}))]).run().succeeded();
    }
    assert_eq!(database.sql("select count(*) from jobs where claims = 3"), json!([["30000"]]));
}

#[test]
fn a_source_s_change_is_committed_only_after_the_sink() {
    let database = Database::with(
        "create table queue (id int); insert into queue values (1), (2); create table t (id int check (id < 2))
        GO
        create procedure take as begin begin transaction; delete from queue output deleted.*; commit end",
    );
    let factory = database.factory(&[("In", ""), ("Out", "t")]);
    for source in [
        json!({"sqlReaderQuery": "delete from queue output deleted.*"}),
        json!({"sqlReaderStoredProcedureName": "take"}),
    ] {
        factory.copy(json!({"source": source})).run().failed_with(&["ErrorCode=547"]);
        eventually(|| (database.sql("select count(*) from queue") == json!([["2"]])).then_some(()));
    }
    factory.files("Out", "Json", "out.json", json!({})).run().succeeded();
    assert_eq!(
        (factory.json_lines("out.json"), database.sql("select id from queue")),
        (json!([{"id": 1}, {"id": 2}]), json!([]))
    );
}

#[test]
fn a_lookup_that_calls_a_procedure_is_not_repeated_after_a_lost_worker() {
    let database = Database::with(
        "create table calls (n int)
        GO
        create procedure p as begin insert into calls values (1); waitfor delay '00:10:00'; select 1 as n end",
    );
    let (factory, mut cluster) = (database.factory(&[("In", "")]), Cluster::of(&["control-plane", "lookup"]));
    cluster.publish(factory.pipeline([lookup(
        "Call",
        "In",
        json!({"source": {"sqlReaderQuery": "EXEC p"}}),
    )]));
    let id = cluster.begin();
    eventually(|| (database.sql("select n from calls") != json!([])).then_some(()));
    cluster.kill("lookup");
    let run = cluster.await_run(&id, |run| run["status"] == "Failed");
    assert!(run.json["message"].as_str().unwrap().contains("WorkerLost"));
}

#[test]
fn a_source_that_stalls_halfway_times_out() {
    let database = Database::with(JOBS);
    let source =
        json!({"sqlReaderQuery": "select * from jobs; waitfor delay '00:10:00'", "queryTimeout": "00:00:05"});
    let factory = database.factory(&[("In", "")]);
    factory
        .files("Out", "Json", "out.json", json!({}))
        .copy(json!({"source": source}))
        .run()
        .failed_with(&["'queryTimeout'"]);
}
