//! Inserting, upserting, and handing rows to a procedure.

use gristmill_tests::proxy::eventually;
use gristmill_tests::sql_server::Database;
use gristmill_tests::{Cluster, Runner, chain, copy, merge, postgres};
use serde_json::json;

use super::from_csv;
use crate::stories::script::script;

/// Copies `a` to `b`, which have these columns, and compares them as the server spells them.
fn goes_unchanged(columns: &[(&str, &str)], sink: serde_json::Value) {
    let list = |item: &dyn Fn(usize, &str, &str) -> String| {
        columns
            .iter()
            .enumerate()
            .map(|(index, (kind, literal))| item(index, kind, literal))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let declared = format!(
        "[order] int primary key, [a b] int not null, {}",
        list(&|index, kind, _| format!("c{index} {kind} null"))
    );
    let database = Database::with(&format!(
        "create table a ({declared}); create table b ({declared});
        insert into a values (1, 1, {}); insert into a ([order], [a b]) values (2, 2)",
        list(&|_, _, literal| literal.to_owned())
    ));
    let spelt = list(&|index, kind, _| match kind {
        _ if kind.contains("time") => format!("convert(nvarchar(max), c{index}, 121)"),
        _ if kind.contains("money") => format!("cast(c{index} as decimal(19, 4))"),
        _ => format!("c{index}"),
    });
    let factory = database.factory(&[("In", "a"), ("Out", "b")]);
    for runner in Runner::both() {
        let run = runner.run(factory.copy(json!({"sink": sink}))).succeeded();
        let [a, b] = ["a", "b"].map(|table| {
            database.sql(&format!("select [order], [a b], {spelt} from {table} order by [order]"))
        });
        assert_eq!((b, run.warnings("Copy")), (a, String::new()));
    }
}

const PLAIN: [(&str, &str); 15] = [
    ("bit", "1"),
    ("tinyint", "255"),
    ("bigint", "-9223372036854775807"),
    ("real", "0.1"),
    ("float", "1e300"),
    ("decimal(38, 38)", "-.99999999999999999999999999999999999999"),
    ("money", "922337203685477.5807"),
    ("varchar(5)", "'plain'"),
    ("nvarchar(2)", "N'😀'"),
    ("varbinary(max)", "0x00ff"),
    ("uniqueidentifier", "'00112233-4455-6677-8899-AABBCCDDEEFF'"),
    ("date", "'0001-01-01'"),
    ("datetime", "'1753-01-01T00:00:00.997'"),
    ("datetime2(3)", "'9999-12-31T23:59:59.999'"),
    ("datetimeoffset", "'2021-06-01T01:02:47.1696724+05:45'"),
];

#[test]
fn plain_types_go_by_bulk_load_unchanged() {
    goes_unchanged(&PLAIN, json!({"preCopyScript": "truncate table b", "sqlWriterUseTableLock": true}));
}

#[test]
fn types_that_bulk_load_cannot_say_are_upserted_unchanged() {
    let awkward = [
        ("varchar(2)", "'é€'"),
        ("nchar(3)", "N'é'"),
        ("nvarchar(4000)", "N'wide'"),
        ("ntext", "N'é'"),
        ("image", "0x01"),
        ("xml", "'<a>1</a>'"),
        ("time(0)", "'23:59:59'"),
        ("smalldatetime", "'2079-06-06T23:59:00'"),
        ("datetimeoffset(3)", "'2021-06-01T01:02:47.169-05:00'"),
    ];
    goes_unchanged(&[&PLAIN[..], &awkward].concat(), json!({"writeBehavior": "upsert"}));
}

#[test]
fn a_long_value_and_a_variant_go_unchanged() {
    let others = [("nvarchar(max)", "replicate(cast(N'é' as nvarchar(max)), 70000)"), ("sql_variant", "7")];
    goes_unchanged(&[&PLAIN[..], &others].concat(), json!({"preCopyScript": "delete from b"}));
}

#[test]
fn what_a_column_cannot_hold_is_named() {
    let database = Database::with(
        "create table t (n int not null, twice as n * 2, s varchar(3) null, at datetime null, kept int default 9)",
    );
    let factory = database.factory(&[("Out", "t")]);
    factory.copy(json!({}));
    for (row, column, cause) in [
        (",a,", "n", "is null"),
        ("1,four,", "s", "holds 3"),
        ("1,Ω,", "s", "code page"),
        ("1,a,1500-01-01", "at", "1753"),
        ("1,a,2021-06-01T14:02:47.169", "at", "'allowDataTruncation'"),
    ] {
        from_csv(&factory, &format!("n,s,at\n0,a,\n{row}\n"))
            .run()
            .failed_with(&[&format!("line 3, column '{column}'"), cause]);
    }
    factory.copy(json!({"translator": {"typeConversion": true, "typeConversionSettings": {"allowDataTruncation": true}}}));
    let run = from_csv(&factory, "N,twice,at\n4,0,2021-06-01T14:02:47.1696724\n").run().succeeded();
    assert_eq!(
        database.sql("select n, twice, convert(varchar(30), at, 121), kept from t"),
        json!([["4", "8", "2021-06-01 14:02:47.170", "9"]])
    );
    assert!(run.warnings("Copy").contains("'twice' was not written"));
}

#[test]
fn one_bad_row_among_three_hundred_thousand_is_named_or_skipped() {
    let database = Database::with("create table t (id int primary key, v int check (v > 0))");
    let factory = database.factory(&[("Out", "t")]);
    let rows = (1..=300_000).map(|id| format!("{id},{}\n", i32::from(id != 25_007)));
    from_csv(&factory, &format!("id,v\n{}", rows.collect::<String>()));
    let run = factory.copy(json!({"sink": {"writeBatchSize": 10_000}})).run();
    run.failed_with(&["in.csv, line 25008", "ErrorCode=547", "confirmed 20000 row(s)"]);
    assert_eq!(database.sql("select count(*) from t"), json!([["20000"]]));

    let log = json!({"linkedServiceName": {"referenceName": "Local"}, "path": "logs"});
    let skipping = json!({"sink": {"preCopyScript": "truncate table t"}, "enableSkipIncompatibleRow": true, "redirectIncompatibleRowSettings": log});
    assert_eq!(factory.copy(skipping).run().succeeded().output("Copy")["rowsSkipped"], 1);
    assert_eq!(database.sql("select count(*) from t"), json!([["299999"]]));
    assert!(factory.tree("logs").into_values().next().unwrap().starts_with(br#""25007","0","547""#));
}

#[test]
fn an_upsert_uses_the_primary_key_and_the_last_row_wins() {
    let database = Database::with(
        "create table t (a int, b varchar(5), v varchar(5), other int null, primary key (a, b)); insert into t values (1, 'x', 'old', 5)",
    );
    let factory = database.factory(&[("Out", "t")]);
    factory.copy(json!({"sink": {"writeBehavior": "upsert", "upsertSettings": {"useTempDB": true}}}));
    from_csv(&factory, "a,b,v\n1,x,first\n2,x,new\n1,X,last\n").run().succeeded();
    assert_eq!(
        database.sql("select * from t order by a"),
        json!([["1", "x", "last", "5"], ["2", "x", "new", null]])
    );
    from_csv(&factory, "a,b\n3,x\n,x\n").run().failed_with(&["line 3, column 'a'", "is null"]);
    from_csv(&factory, "a\n3\n").run().failed_with(&["key 'b' is not among"]);
}

#[test]
fn a_procedure_gets_a_table_for_each_batch() {
    let database = Database::with(
        "create type notes as table (id int not null, note nvarchar(9) null);
        create table calls (label varchar(9), size int, total int)
        GO
        create procedure take @Rows notes readonly, @label varchar(9) as begin
            insert into calls select @label, count(*), sum(id) from @Rows
            if exists (select 1 from @Rows where id < 0) raiserror('negative', 16, 1)
        end",
    );
    let factory = database.factory(&[("Out", "")]);
    factory.copy(json!({"sink": {
        "sqlWriterStoredProcedureName": "take", "sqlWriterTableType": "[dbo].notes", "storedProcedureTableTypeParameterName": "Rows",
        "storedProcedureParameters": {"label": {"value": "it's"}}, "writeBatchSize": 2,
    }}));
    from_csv(&factory, "note,id\na,1\nb,2\nc,3\nd,4\ne,5\n").run().succeeded();
    assert_eq!(
        database.sql("select * from calls order by total"),
        json!([["it's", "2", "3"], ["it's", "1", "5"], ["it's", "2", "7"]])
    );
    from_csv(&factory, "id\n1\n2\n-3\n").run().failed_with(&["negative", "confirmed 2 row(s)"]);
    assert_eq!(database.sql("select count(*), min(total) from calls"), json!([["4", "3"]]));
    assert!(from_csv(&factory, "number,text\n1,a\n").run().succeeded().warnings("Copy").is_empty());
    from_csv(&factory, "note,number\n1,2\n").run().failed_with(&["no column 'number'"]);
}

#[test]
fn awkward_names_are_quoted() {
    let database = Database::with("");
    let factory = database.factory(&[("Out", "t]; --")]);
    let sink =
        json!({"tableOption": "autoCreate", "writeBehavior": "upsert", "upsertSettings": {"keys": ["a]b"]}});
    from_csv(&factory, "order,a]b\n1,k\n2,k\n").copy(json!({"sink": sink})).run().succeeded();
    assert_eq!(database.sql("select [order], [a]]b] from [t]]; --]"), json!([["2", "k"]]));
}

#[test]
fn an_identity_keeps_the_source_s_values_or_else_numbers_the_rows() {
    let database = Database::with("create table t (id int identity primary key, s varchar(9) null)");
    let factory = database.factory(&[("Out", "t")]);
    from_csv(&factory, "s\nnew\n").copy(json!({})).run().succeeded();
    for rows in ["id,s\n7,plain\n", "id,s\n8,café\n"] {
        from_csv(&factory, rows).run().succeeded();
    }
    from_csv(&factory, "id,s\n7,changed\n9,added\n")
        .copy(json!({"sink": {"writeBehavior": "upsert"}}))
        .run()
        .succeeded();
    assert_eq!(
        database.sql("select * from t order by id"),
        json!([["1", "new"], ["7", "changed"], ["8", "café"], ["9", "added"]])
    );
}

#[test]
fn an_upsert_names_the_row_that_is_refused_or_skips_it() {
    let database = Database::with("create table t (id int primary key, v int check (v > 0))");
    let factory = database.factory(&[("Out", "t")]);
    let upsert = json!({"sink": {"writeBehavior": "upsert"}});
    from_csv(&factory, "id,v\n1,1\n2,2\n3,0\n4,4\n")
        .copy(upsert.clone())
        .run()
        .failed_with(&["line 4", "ErrorCode=547"]);
    assert_eq!(database.sql("select count(*) from t"), json!([["0"]]));
    factory.copy(merge(upsert, json!({"enableSkipIncompatibleRow": true}))).run().succeeded();
    assert_eq!(database.sql("select id from t order by id"), json!([["1"], ["2"], ["4"]]));
}

#[test]
fn an_upsert_waits_for_another_into_the_same_table() {
    let database = Database::with("create table t (id int, v int); create table seen (n int)");
    let factory = database.factory(&[("Out", "t")]);
    let other = "begin transaction; declare @lock nvarchar(255) = N'gristmill upsert ' + cast(object_id('t') as nvarchar(20));
        exec sp_getapplock @Resource = @lock, @LockMode = 'Exclusive'; insert into seen values (1); waitfor delay '00:00:04';
        insert into t values (1, 0); commit";
    let cluster = Cluster::of(&[""]);
    cluster.publish(factory.pipeline([script(json!([{"type": "NonQuery", "text": other}]))]));
    let id = cluster.begin();
    eventually(|| {
        (database.sql("set transaction isolation level read uncommitted; select n from seen") != json!([]))
            .then_some(())
    });
    let upsert = json!({"sink": {"writeBehavior": "upsert", "upsertSettings": {"keys": ["id"]}}});
    from_csv(&factory, "id,v\n1,1\n").copy(upsert).run().succeeded();
    cluster.await_run(&id, |run| run["status"] == "Succeeded");
    assert_eq!(database.sql("select * from t"), json!([["1", "1"]]));
}

#[test]
fn a_connection_outlasts_a_gateway_s_idle_limit_behind_a_slow_source() {
    let database = Database::on_double(&["--idle-seconds", "5"], "create table t (id int)");
    let factory = postgres::Database::with("").factory(&[("In", "")]);
    factory.store("Sink", "AzureSqlDatabase", database.settings()).dataset(
        "Out",
        "AzureSqlTable",
        "Sink",
        json!({"table": "t"}),
    );
    factory.copy(json!({"source": {"query": "select 1 as id from pg_sleep(8)"}}));
    Cluster::of(&[])
        .with("GRISTMILL_LEASE", "6")
        .with_roles(&["control-plane", "agent"])
        .run(&factory)
        .succeeded();
    assert_eq!(database.sql("select id from t"), json!([["1"]]));
}

#[test]
fn a_warehouse_gets_its_own_types_and_no_order_by() {
    let columns = [
        ("id", "Byte"),
        ("name", "String"),
        ("at", "DateTime"),
        ("zoned", "DateTimeOffset"),
        ("took", "TimeSpan"),
    ];
    let mappings =
        columns.map(|(name, kind)| json!({"source": {"name": name, "type": kind}, "sink": {"name": name}}));
    let sink =
        json!({"tableOption": "autoCreate", "writeBehavior": "upsert", "upsertSettings": {"keys": ["id"]}});
    let settings = json!({"sink": sink, "translator": {"type": "TabularTranslator", "mappings": mappings}});
    for edition in ["6", "11"] {
        let database = Database::on_double(&["--edition", edition], "");
        let factory = database.factory(&[("Out", "t")]);
        from_csv(
            &factory,
            "id,name,at,zoned,took\n1,café,2024-01-02T03:04:05.123456,2024-01-02T03:04:05Z,01:02:03.5\n",
        );
        factory
            .pipeline(chain(["First", "Again"].map(|name| copy(name, "In", "Out", settings.clone()))))
            .run()
            .succeeded();
        let stored = database.sql("select id, name, convert(varchar(26), at, 121) from t");
        assert_eq!(stored, json!([["1", "café", "2024-01-02 03:04:05.123456"]]));
    }
}

#[test]
fn poly_base_fills_missing_values_and_rejects_no_more_rows_than_it_may() {
    let database = Database::on_double(
        &["--edition", "6"],
        "create table t (id int, n int null, s varchar(5) null, day date null)",
    );
    let factory = database.factory(&[("Out", "t")]);
    from_csv(&factory, "id,n,s,day\n1,,,\n2,bad,,\n3,bad,,\n4,4,x,2024-01-02\n");
    let load = |settings| {
        factory.copy(json!({"sink": {"allowPolyBase": true, "polyBaseSettings": settings, "preCopyScript": "truncate table t"}})).run()
    };
    load(json!({"rejectValue": 0})).failed_with(&["line 3"]);
    load(json!({"rejectValue": 1})).failed_with(&["2 of 4 rows", "'rejectValue'"]);
    load(json!({"rejectType": "percentage", "rejectValue": 49.5, "rejectSampleValue": 100}))
        .failed_with(&["'rejectValue'"]);
    load(json!({"rejectType": "percentage", "rejectValue": 50, "rejectSampleValue": 100})).succeeded();
    assert_eq!(database.sql("select * from t where id = 1"), json!([["1", null, null, null]]));
    assert_eq!(
        load(json!({"rejectValue": 2, "useTypeDefault": true})).succeeded().output("Copy")["rowsSkipped"],
        2
    );
    assert_eq!(
        database.sql("select * from t order by id"),
        json!([["1", "0", "", "1900-01-01"], ["4", "4", "x", "2024-01-02"]])
    );
}
