//! Which columns a SQL source reads, and which a SQL sink writes.

use gristmill_tests::{Factory, Runner, merge, postgres, reference, sql_server};
use serde_json::{Value, json};

fn mapping(names: &[&str]) -> Value {
    let mappings = names.iter().map(|name| json!({"source": {"name": name}, "sink": {"name": name}}));
    json!({"translator": {"mappings": mappings.collect::<Value>()}})
}

fn metadata(factory: &Factory, settings: Value) -> Value {
    let settings = merge(json!({"dataset": reference("In"), "fieldList": ["exists", "structure"]}), settings);
    factory.pipeline([json!({"name": "Look", "type": "GetMetadata", "typeProperties": settings})]);
    factory.run().succeeded().output("Look").clone()
}

#[test]
fn postgres_reads_only_the_mapped_columns() {
    let database = postgres::Database::with(
        "create table t (id int, a text, never date); insert into t values (1, 'x', 'infinity'), (2, 'y', null);
        create view v as select id, a, 1 / (id - 1) as fails from t",
    );
    let ranges =
        json!({"partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": "id"}});
    for (table, source) in [("v", json!({})), ("v", ranges), ("t", json!({"query": "table t"}))] {
        database.sql("drop table if exists out; create table out (a text)");
        let factory = database.factory(&[("In", table), ("Out", "out")]);
        factory.copy(merge(mapping(&["A"]), json!({"source": source}))).run().succeeded();
        assert_eq!(database.sql("table out order by a"), json!([["x"], ["y"]]));
    }
    let factory = database.factory(&[("In", "t"), ("Out", "out")]);
    database.sql("update t set never = null");
    factory.copy(mapping(&["a", "nevr"])).run().failed_with(&["'nevr'", "Did you mean 'never'?"]);
}

#[test]
fn sql_server_reads_only_the_mapped_columns() {
    let database = sql_server::Database::with(
        "create table t (a varchar(5), amount money); insert into t values ('x', 922337203685477.5807)",
    );
    let factory = database.factory(&[("In", "t")]);
    factory.files("Out", "Json", "out.json", json!({}));
    for source in [json!({}), json!({"sqlReaderQuery": "select * from t"})] {
        factory.copy(merge(mapping(&["a"]), json!({"source": source}))).run().succeeded();
        assert_eq!(factory.json_lines("out.json"), json!([{"a": "x"}]));
    }
    factory.copy(mapping(&["a", "amont"])).run().failed_with(&["'amont'", "Did you mean 'amount'?"]);
}

#[test]
fn postgres_describes_columns_without_running_anything() {
    let database = postgres::Database::with(
        "create table t (id int, at timestamptz); insert into t values (0, null); create view v as select 1 / id as fails, at from t",
    );
    let structure = json!([{"name": "fails", "type": "Int32"}, {"name": "at", "type": "DateTimeOffset"}]);
    assert_eq!(metadata(&database.factory(&[("In", "v")]), json!({}))["structure"], structure);
    assert_eq!(metadata(&database.factory(&[("In", "gone")]), json!({}))["exists"], false);
}

#[test]
fn sql_server_describes_a_query_as_it_describes_a_table() {
    let types = "bit tinyint smallint int bigint real float decimal(9,2) money uniqueidentifier date time datetime smalldatetime \
        datetime2 datetimeoffset varchar(5) nvarchar(max) xml varbinary(5) sql_variant";
    let columns: Vec<_> =
        types.split(' ').enumerate().map(|(index, kind)| format!("c{index} {kind} null")).collect();
    let database = sql_server::Database::with(&format!(
        "create table t ({}); insert into t (c0) values (1)",
        columns.join(", ")
    ));
    let factory = database.factory(&[("In", "t")]);
    let structure = |settings| metadata(&factory, settings)["structure"].take();
    let of_table = structure(json!({}));
    assert_eq!(of_table[7], json!({"name": "c7", "type": "Decimal"}));
    for query in [
        "select * from t",
        "select * into #copy from t; select * from #copy",
        "delete from t; select * from t",
    ] {
        assert_eq!(structure(json!({"sqlReaderQuery": query})), of_table, "{query}");
    }
    assert_eq!(database.sql("select count(*) from t"), json!([["1"]]));
    assert_eq!(metadata(&database.factory(&[("In", "gone")]), json!({}))["exists"], false);
}

/// Row 1 and row 3 lack `v`. Row 2 has it, and shares a batch only with row 1. No row has `other`.
fn writes_absent_values_alike(factory: &Factory, sql: impl Fn(&str) -> Value) {
    factory.put("in/a.json", r#"[{"id": 1}, {"id": 2, "v": "given"}]"#).put("in/b.json", r#"[{"id": 3}]"#);
    factory.files("In", "Json", "in/", json!({}));
    let source = json!({"storeSettings": {"wildcardFileName": "*.json"}});
    let rows = || sql("select id, v, other from t order by id");
    for runner in Runner::both() {
        runner
            .run(factory.copy(json!({"source": source, "sink": {"preCopyScript": "delete from t"}})))
            .succeeded();
        assert_eq!(
            rows(),
            json!([["1", null, "default"], ["2", "given", "default"], ["3", null, "default"]])
        );
    }
    sql("update t set v = 'old', other = 'kept'");
    factory.copy(json!({"source": source, "sink": {"writeBehavior": "upsert"}})).run().succeeded();
    assert_eq!(rows(), json!([["1", null, "kept"], ["2", "given", "kept"], ["3", null, "kept"]]));
    factory
        .put("in/b.json", r#"[{"id": 3}, {"v": "keyless"}]"#)
        .run()
        .failed_with(&["b.json", "key is null"]);
}

const WITH_DEFAULTS: &str = "create table t (id int primary key, v varchar(9) null default 'default', other varchar(9) null default 'default')";

#[test]
fn postgres_writes_an_absent_value_alike_in_every_batch() {
    let database = postgres::Database::with(WITH_DEFAULTS);
    writes_absent_values_alike(&database.factory(&[("Out", "t")]), |script| database.sql(script));
}

#[test]
fn sql_server_writes_an_absent_value_alike_in_every_batch() {
    let database = sql_server::Database::with(WITH_DEFAULTS);
    writes_absent_values_alike(&database.factory(&[("Out", "t")]), |script| database.sql(script));
}
