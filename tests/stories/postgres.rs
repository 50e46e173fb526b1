//! PostgreSQL as source and sink, checked with psycopg.

use gristmill_tests::postgres::Database;
use gristmill_tests::{Cluster, Finished, Runner, lookup, merge, python, server};
use serde_json::{Value, json};

#[test]
fn every_type_goes_table_to_table_unchanged() {
    let database = Database::with(
        r#"create type mood as enum ('calm'); create domain positive as int check (value > 0);
        create table a ("order" smallint, "a""]b" bigint, r real, d float8, n numeric, fixed numeric(38, 10), wide numeric(60, 2), m money, c char(3),
            v varchar(5), raw bytea, u uuid, day date, t time, ts timestamp, tz timestamptz, i interval, j json, jb jsonb, list int[], e mood, p positive, bits bit(3));
        insert into a values
            (-32768, 9223372036854775807, 0.1, 'NaN', -0.000055900, 9999999999999999999999999999.9999999999, 1e50, 92233720368547758.07, 'é', '😀', '\x00ff',
             gen_random_uuid(), '0001-01-01', '24:00', '9999-12-31 23:59:59.999999', '2021-06-01 14:02:47.169672+05:45', '1 year -3 days 0.000001 seconds',
             '{"b": 1.10,  "a": 1}', '[1.10]', '{1,NULL}', 'calm', 7, B'101');
        insert into a default values; insert into a (n) values (0), (10000), (1e37);
        create table b (like a)"#,
    );
    let factory = database.factory(&[("In", "a"), ("Out", "b")]);
    for runner in Runner::both() {
        let run = runner.run(factory.copy(json!({"sink": {"preCopyScript": "truncate b"}}))).succeeded();
        assert_eq!((database.sql("table b"), run.warnings("Copy")), (database.sql("table a"), String::new()));
    }
}

#[test]
fn text_takes_the_table_s_types_and_loses_digits_only_where_allowed() {
    let database = Database::with(
        "create domain cents as numeric(6, 2); create table t (id int generated always as identity, price numeric(6, 2), own cents,
            wide numeric(60, 2), m money, at timestamp, tz timestamptz(3), kept text default 'default')",
    );
    let factory = database.factory(&[("Out", "t")]);
    factory.files("In", "DelimitedText", "in.csv", json!({})).copy(json!({}));
    let long = [
        ("PRICE", "1.2345"),
        ("own", "1.2345"),
        ("wide", "1.2345"),
        ("m", "1.2345"),
        ("at", "2021-06-01T14:02:47.1696724"),
        ("tz", "2021-06-01T14:02:47.1696+02:00"),
    ];
    for (column, value) in long {
        let run = factory.put("in.csv", format!("{column}\n{value}\n")).run();
        run.failed_with(&[&format!("line 2, column '{column}'"), "'allowDataTruncation'"]);
    }
    let exact =
        factory.put("in.csv", "wide,m,tz\n1.2300,$1.23,2021-06-01T14:02:47.169+02:00\n").run().succeeded();
    assert_eq!(
        (exact.warnings("Copy"), database.value("select tz from t")),
        (String::new(), "2021-06-01 12:02:47.169+00".into())
    );

    database.sql("truncate t restart identity");
    factory.put(
        "in.csv",
        format!("{}\n{}\n", long.map(|pair| pair.0).join(","), long.map(|pair| pair.1).join(",")),
    );
    let allowing = json!({"typeConversion": true, "typeConversionSettings": {"allowDataTruncation": true}});
    factory.copy(json!({"translator": allowing})).run().succeeded();
    let cut = [
        "1",
        "1.23",
        "1.23",
        "1.23",
        "$1.23",
        "2021-06-01 14:02:47.169672",
        "2021-06-01 12:02:47.17+00",
        "default",
    ];
    assert_eq!(database.sql("table t"), json!([cut]));
    factory.put("in.csv", "prize\n1\n").run().failed_with(&["no column 'prize'", "Did you mean 'price'?"]);
}

#[test]
fn one_bad_row_among_three_hundred_thousand_is_named_or_skipped() {
    let database = Database::with(
        "create table a as select n as id, n as v from generate_series(1, 300000) n union all select 7, 0; create table b (id int primary key, v int)",
    );
    let factory = database.factory(&[("In", "a"), ("Out", "b")]);
    let run = factory.copy(json!({"sink": {"writeBatchSize": 130000}})).run();
    run.failed_with(&["public.a, row 300001", "Key (id)=(7) already exists", "confirmed 260000 row(s)"]);
    assert_eq!(database.sql("select count(*) from b"), json!([["260000"]]));

    let log = json!({"linkedServiceName": {"referenceName": "Local"}, "path": "logs"});
    let skipping = json!({"sink": {"preCopyScript": "truncate b"}, "enableSkipIncompatibleRow": true, "redirectIncompatibleRowSettings": log});
    assert_eq!(factory.copy(skipping).run().succeeded().output("Copy")["rowsSkipped"], 1);
    assert_eq!(database.sql("select count(*), min(v) from b"), json!([["300000", "1"]]));
    assert!(factory.tree("logs").into_values().next().unwrap().starts_with(br#""7","0","23505""#));
}

#[test]
fn an_upsert_uses_the_primary_key_and_the_last_row_wins() {
    let database = Database::with(
        "create table t (a int, b text, v text, other int, primary key (a, b)); insert into t values (1, 'x', 'old', 5)",
    );
    let factory = database.factory(&[("Out", "t")]);
    factory.put("in.csv", "a,b,v\n1,x,first\n2,x,new\n1,x,last\n").files(
        "In",
        "DelimitedText",
        "in.csv",
        json!({}),
    );
    factory.copy(json!({"sink": {"writeMethod": "Upsert"}})).run().succeeded();
    assert_eq!(database.sql("table t order by a"), json!([["1", "x", "last", "5"], ["2", "x", "new", null]]));
    factory.put("in.csv", "a,b,v\n3,x,y\n,,y\n").run().failed_with(&["line 3, column 'a'", "key is null"]);
    factory.put("in.csv", "a\n3\n").run().failed_with(&["key 'b' is not among"]);
}

#[test]
fn a_missing_source_does_not_empty_the_sink() {
    let database = Database::with("create table t as select 1 as a");
    let factory = database.factory(&[("Out", "t"), ("In", "gone")]);
    factory.copy(json!({"sink": {"preCopyScript": "truncate t"}})).run().failed_with(&["does not exist"]);
    factory.files("In", "DelimitedText", "gone.csv", json!({})).run().failed_with(&["does not exist"]);
    assert_eq!(database.sql("table t"), json!([["1"]]));
}

#[test]
fn partitions_are_read_in_parallel_and_lose_no_row() {
    let database = Database::with(
        "create table t (id int primary key, k int, at timestamptz, day date) partition by range (id);
        create table low partition of t for values from (minvalue) to (300); create table \"High\" partition of t default;
        insert into t select n, nullif(n % 100, 7), nullif(now() + n * interval '1 hour', now()), current_date + n from generate_series(0, 999) n",
    );
    let range = |settings: Value| json!({"partitionOption": "DynamicRange", "partitionSettings": settings});
    let stated =
        range(json!({"partitionColumnName": "k", "partitionLowerBound": 20, "partitionUpperBound": "80"}));
    let sources = [
        (range(json!({})), 4),
        (range(json!({"partitionColumnName": "at"})), 4),
        (range(json!({"partitionColumnName": "day"})), 4),
        (
            merge(
                stated,
                json!({"query": "select * from t where ?AdfDynamicRangePartitionCondition and true; -- all"}),
            ),
            4,
        ),
        (json!({"partitionOption": "PhysicalPartitionsOfTable"}), 2),
    ];
    for (source, files) in sources {
        let factory = database.factory(&[("In", "t")]);
        let run = factory
            .files("Out", "Parquet", "out/", json!({}))
            .copy(json!({"source": source}))
            .run()
            .succeeded();
        let query = format!(
            "select count(*), count(distinct id) from '{}*.parquet'",
            factory.local("out/").display()
        );
        assert_eq!(
            (&python::sql(&query)["rows"], &run.output("Copy")["filesWritten"]),
            (&json!([["1000", "1000"]]), &json!(files)),
            "{source}"
        );
    }
    let factory = database.factory(&[("In", "t"), ("Out", "made")]);
    factory
        .copy(json!({"source": range(json!({})), "sink": {"tableOption": "autoCreate"}}))
        .run()
        .succeeded();
    assert_eq!(database.sql("select count(*) from made natural join t"), json!([["989"]]));
    factory
        .copy(json!({"source": merge(range(json!({})), json!({"query": "select * from t"}))}))
        .run()
        .refused_with(&["would read all rows"]);
}

#[test]
fn types_come_from_the_server_and_not_from_the_rows() {
    let factory = Database::with("").factory(&[("In", "")]);
    factory.files("Out", "Parquet", "out.parquet", json!({}));
    for filter in ["true", "false"] {
        factory.copy(json!({"source": {"query": format!("select null::bigint a, null::numeric(9, 2) b, null::timestamptz c where {filter}")}})).run().succeeded();
        let found = python::sql(&format!("from '{}'", factory.local("out.parquet").display()));
        assert_eq!(
            found["types"],
            json!({"a": "BIGINT", "b": "DECIMAL(9,2)", "c": "TIMESTAMP WITH TIME ZONE"})
        );
    }
    factory
        .copy(json!({"source": {"query": "select 'infinity'::date as never"}}))
        .run()
        .failed_with(&["row 1, column 'never'", "::text"]);
}

#[test]
fn each_ssl_mode_checks_what_it_promises() {
    let database = Database::with("");
    let (factory, issuer) = (database.factory(&[("In", "")]), server::tls("ca.pem"));
    factory.pipeline([lookup(
        "Ssl",
        "In",
        json!({"source": {"query": "select ssl from pg_stat_ssl where pid = pg_backend_pid()"}}),
    )]);
    let cases = [
        (0, "127.0.0.1", false, Some(false)),
        (2, "127.0.0.1", false, Some(true)),
        (4, "127.0.0.1", false, None),
        (4, "127.0.0.1", true, Some(true)),
        (5, "127.0.0.1", true, None),
        (5, "localhost", true, Some(true)),
    ];
    for (mode, server, knows_issuer, encrypted) in cases {
        factory.store(
            "Db",
            "AzurePostgreSql",
            merge(database.settings(), json!({"sslMode": mode, "server": server})),
        );
        let run = Finished::of(
            factory
                .command(&["run", ".", "Main", "--json"])
                .envs(knows_issuer.then_some(("SSL_CERT_FILE", &issuer))),
        );
        match encrypted {
            Some(encrypted) => assert_eq!(run.succeeded().output("Ssl")["firstRow"]["ssl"], encrypted),
            None => drop(run.failed_with(&["certificate"])),
        }
    }
}

#[test]
fn a_connection_string_signs_in_and_a_wrong_password_is_not_shown() {
    let database = Database::with("");
    let (factory, settings) = (database.factory(&[]), database.settings());
    let test = |password: &str| {
        let [port, name] = ["port", "database"].map(|key| settings[key].as_str().unwrap());
        let text = format!(
            "Server=127.0.0.1;Port={port};Database={name};UID=mill;Password={password};EncryptionMethod=1"
        );
        factory.store("Db", "PostgreSql", json!({"connectionString": text})).call(&[
            "test-connection",
            ".",
            "Db",
        ])
    };
    test("'flour;power'").succeeded();
    let refused = test("chaff").exited(1).stdout;
    assert!(refused.contains("password authentication failed") && !refused.contains("chaff"), "{refused}");
}

#[test]
fn a_server_lists_databases_tables_and_parameters() {
    let database = Database::with(
        "create table t (a int); create view v as table t; create procedure p(a text, inout b int) language sql as 'select 1'",
    );
    let cluster = Cluster::of(&[""]);
    cluster.publish(&database.factory(&[]));
    let list = |listing| {
        cluster.grpc(
            "gristmill.v1.CatalogService/ListStoreObjects",
            json!({"linkedService": "Db", "listing": listing}),
        )[0]
        .take()
    };
    assert!(
        list(json!({"databases": true}))["objects"]
            .as_array()
            .unwrap()
            .contains(&json!({"name": database.settings()["database"]}))
    );
    let tables = json!([{"schema": "public", "name": "t", "type": "Table"}, {"schema": "public", "name": "v", "type": "View"}]);
    assert_eq!(list(json!({"tables": true}))["objects"], tables);
    let parameters = json!([{"name": "a", "type": "text", "direction": "Input"}, {"name": "b", "type": "integer", "direction": "InputOutput"}]);
    assert_eq!(list(json!({"parametersOf": "P"}))["objects"], parameters);
    assert_eq!(list(json!({"parametersOf": "other.p"}))["failure"]["code"], "ProcedureNotFound");
}

#[test]
fn a_domain_refuses_a_long_text_and_an_upsert_finds_a_key_that_was_rounded() {
    let database = Database::with(
        "create domain code as varchar(5); create domain short as code; create table t (at timestamp(0), c short)",
    );
    let factory = database.factory(&[("Out", "t")]);
    factory.files("In", "DelimitedText", "in.csv", json!({}));
    let allowing = json!({"typeConversion": true, "typeConversionSettings": {"allowDataTruncation": true}});
    factory.copy(json!({"sink": {"writeMethod": "Upsert", "upsertSettings": {"keys": ["at"]}}, "translator": allowing}));
    for code in ["first", "last"] {
        factory.put("in.csv", format!("at,c\n2024-01-01 10:00:00.4,{code}\n")).run().succeeded();
    }
    factory.put("in.csv", "at,c\n2024-01-02,123456\n").run().failed_with(&["line 2", "too long"]);
    assert_eq!(database.sql("table t"), json!([["2024-01-01 10:00:00", "last"]]));
}

#[test]
fn a_partition_with_its_columns_in_another_order_is_read_by_name() {
    let database = Database::with(
        "create table t (id int, a text, b text) partition by list (id); create table t1 partition of t for values in (1);
        create table t2 (id int, b text, a text); alter table t attach partition t2 for values in (2);
        insert into t values (1, 'a', 'b'), (2, 'a', 'b')",
    );
    let factory = database.factory(&[("In", "t")]);
    factory.files("Out", "DelimitedText", "out.csv", json!({}));
    let mut copy = json!({"source": {"partitionOption": "PhysicalPartitionsOfTable"}});
    factory.copy(copy.clone()).run().succeeded();
    let written = std::fs::read_to_string(factory.local("out.csv")).unwrap();
    assert_eq!(written, "id,a,b\r\n1,\"a\",\"b\"\r\n2,\"a\",\"b\"\r\n");
    copy["source"]["query"] = "select * from ?AdfTabularPartitionName".into();
    factory.copy(copy).run().failed_with(&["differ in name or order"]);
}
