//! Values arrive whole, or the copy says why not.

use gristmill_tests::azurite::{entities, unique_name};
use gristmill_tests::postgres::Database;
use gristmill_tests::{Cluster, Factory, Finished, Runner, lookup, merge, python};
use serde_json::{Value, json};

use super::formats::typed;

fn copying(from: (&str, &str), to: (&str, &str), copy: Value) -> Factory {
    let factory = Factory::default();
    factory.files("In", from.0, from.1, json!({})).files("Out", to.0, to.1, json!({})).copy(copy);
    factory
}

fn text_to_json(copy: Value) -> Factory {
    copying(("DelimitedText", "in.csv"), ("Json", "out.json"), copy)
}

fn stating(settings: Value) -> Value {
    json!({"translator": {"typeConversionSettings": settings}})
}

fn run_with_overrides(factory: &Factory, settings: Value) -> Finished {
    let overrides = json!({"typeConversionSettings": settings}).to_string();
    factory.write("local.json", overrides).run_with(&["--overrides", "local.json"])
}

fn pyarrow(factory: &Factory, command: &str, path: &str, input: Value) -> Value {
    std::fs::create_dir_all(factory.local(path).parent().unwrap()).unwrap();
    python::client("formats", &[command, factory.local(path).to_str().unwrap()], &input)
}

/// The distinct values of a column in every JSON file below `out`, in order.
fn distinct(factory: &Factory, column: &str) -> Value {
    let files = factory.local("out/*.json").display().to_string();
    python::sql(&format!("select distinct {column} from read_json('{files}') order by 1"))["rows"].take()
}

#[test]
fn digits_go_only_where_the_definition_or_the_overrides_say_so() {
    let sink = json!({"name": "n", "type": "Decimal", "precision": 6, "scale": 2});
    let money = json!({"translator": {"mappings": [{"source": {"name": "n"}, "sink": sink}]}});
    let factory = text_to_json(money.clone());
    factory.put("in.csv", "n\n1.2345\n").run().failed_with(&["line 2", "'1.2345'", "'allowDataTruncation'"]);
    let allowing = json!({"allowDataTruncation": true});
    assert_eq!(run_with_overrides(&factory, allowing.clone()).succeeded().warnings("Copy"), "");
    assert_eq!(factory.text("out.json"), "{\"n\":1.23}\n");
    factory.copy(merge(money.clone(), stating(json!({"allowDataTruncation": false}))));
    run_with_overrides(&factory, allowing.clone()).failed_with(&["'allowDataTruncation'"]);
    factory.copy(merge(money, stating(allowing)));
    run_with_overrides(&factory, json!({"allowDataTruncation": false})).succeeded();
    run_with_overrides(&factory, json!({"culture": "en-UK"})).refused_with(&["local.json", "en-UK"]);

    for (text, kind) in [
        ("0.123456789", "Single"),
        ("2024-01-01 10:00", "Date"),
        ("2024-01-01 00:00:00.12345678", "DateTime"),
    ] {
        factory.put("in.csv", format!("n\n{text}\n")).copy(typed(&[("n", kind)]));
        factory.run().failed_with(&[text, "'allowDataTruncation'"]);
    }
}

#[test]
fn a_server_gives_the_overrides_settings_to_a_copy_without_a_translator() {
    let database = Database::with("create table t (d date, n numeric(6, 2))");
    let factory = database.factory(&[("Out", "t")]);
    factory
        .put("in.csv", "d,n\n03/10/2024,1.2345\n")
        .files("In", "DelimitedText", "in.csv", json!({}))
        .copy(json!({}));
    let cluster = Cluster::of_four();
    cluster.run(&factory).failed_with(&["'03/10/2024'", "'culture'"]);
    let overrides = json!({"typeConversionSettings": {"allowDataTruncation": true, "culture": "en-GB"}});
    let path = factory.write("local.json", overrides.to_string()).folder().join("local.json");
    cluster
        .call(&["publish", factory.folder().to_str().unwrap(), "--overrides", path.to_str().unwrap()])
        .succeeded();
    cluster.await_run(&cluster.begin(), |run| run["status"] == "Succeeded");
    assert_eq!(database.sql("table t"), json!([["2024-10-03", "1.23"]]));
}

#[test]
fn a_factory_s_culture_reaches_a_lookup_and_changes_no_written_text() {
    let factory =
        copying(("DelimitedText", "in.csv"), ("DelimitedText", "out.csv"), typed(&[("n", "Double")]));
    run_with_overrides(factory.put("in.csv", "n\n\"1,234\"\n"), json!({"culture": "de-DE"})).succeeded();
    assert_eq!(factory.text("out.csv"), "n\r\n1.234\r\n");
    let properties = json!({"location": {"fileName": "in.csv"}, "firstRowAsHeader": true});
    let dataset = json!({"type": "DelimitedText", "linkedServiceName": {"referenceName": "Local"},
        "typeProperties": properties, "structure": [{"name": "n", "type": "Double"}]});
    factory.define("dataset", "In", dataset).pipeline([lookup("Read", "In", json!({}))]);
    factory.run().failed_with(&["'1,234'", "'culture'"]);
    let run = run_with_overrides(&factory, json!({"culture": "de-DE"})).succeeded();
    assert_eq!(run.output("Read")["firstRow"], json!({"n": 1.234}));
}

#[test]
fn text_that_would_read_back_as_null_is_refused() {
    let factory = copying(("Json", "in.json"), ("DelimitedText", "out.csv"), json!({}));
    factory.put("in.json", r#"{"a": "", "b": null}"#).files(
        "Out",
        "DelimitedText",
        "out.csv",
        json!({"quoteChar": ""}),
    );
    factory.run().failed_with(&["column 'a'", "'quoteChar'", "'nullValue'"]);
    run_with_overrides(&factory, json!({"allowDataTruncation": true})).succeeded();
    assert_eq!(factory.text("out.csv"), "a,b\r\n,\r\n");
}

#[test]
fn a_record_that_repeats_a_copied_name_is_refused() {
    let factory = copying(("Json", "in.json"), ("DelimitedText", "out.csv"), json!({}));
    factory.put("in.json", r#"{"a": 1, "b": "x:\"{", "a": 2}"#);
    for copy in [json!({}), typed(&[("a", "Int32")])] {
        factory.copy(copy).run().failed_with(&["line 1", "'a' twice"]);
    }
    factory.copy(typed(&[("b", "String")])).run().succeeded();
}

const NINE_DIGITS: i64 = 1_704_067_200_123_456_789;

#[test]
fn parquet_times_and_durations_keep_their_types_and_digits() {
    let columns = json!({
        "ns": ["timestamp[ns]", [NINE_DIGITS, null]],
        "paris": ["timestamp[ns] Europe/Paris", [-1, null]],
        "us": ["timestamp[us] UTC", [253_402_300_799_999_999_i64, null]],
        "wait": ["duration[ms]", [90_000, null]],
        "lag": ["duration[ns]", [-5, null]],
        "clock": ["time64[ns]", [1, null]],
        "bell": ["time32[ms]", [1500, null]],
    });
    let factory = copying(("Parquet", "in.parquet"), ("Parquet", "out.parquet"), json!({}));
    pyarrow(&factory, "write-counts", "in.parquet", columns.clone());
    for runner in Runner::both() {
        assert_eq!(runner.run(&factory).succeeded().warnings("Copy"), "");
        assert_eq!(pyarrow(&factory, "read-counts", "out.parquet", Value::Null), columns);
    }
    factory.copy(typed(&[("ns", "DateTime")])).run().succeeded();
    let found = python::sql(&format!("from '{}'", factory.local("out.parquet").display()));
    assert_eq!(found["rows"][0][0], "2024-01-01 00:00:00.123456789");

    factory.files("Out", "DelimitedText", "out.csv", json!({})).copy(json!({})).run().succeeded();
    let line = "2024-01-01 00:00:00.123456789,1969-12-31 23:59:59.999999999 +00:00,\
        9999-12-31 23:59:59.9999990 +00:00,00:01:30,-00:00:00.000000005,00:00:00.000000001,00:00:01.5000000";
    assert_eq!(factory.text("out.csv").lines().nth(1), Some(line));

    let nested = json!({"at": ["list timestamp[us]", [[253_402_300_799_999_999_i64]]], "waits": ["list duration[s]", [[90]]],
        "ns": ["timestamp[ns]", [NINE_DIGITS]]});
    pyarrow(&factory, "write-int96", "in.parquet", nested);
    let expected = json!([{"at": ["9999-12-31T23:59:59.999999Z"], "waits": ["00:01:30"], "ns": "2024-01-01T00:00:00.123456789Z"}]);
    assert_eq!(factory.call(&["preview", ".", "In"]).json, expected);
}

#[test]
fn merged_parquet_files_get_a_type_that_holds_the_times_of_all() {
    let factory = copying(("Parquet", "in/"), ("Parquet", "out.parquet"), json!({}));
    let file = |at: Value, wait: Value| json!({"at": at, "wait": wait});
    pyarrow(
        &factory,
        "write-counts",
        "in/a.parquet",
        file(json!(["timestamp[us]", [1]]), json!(["duration[s]", [90]])),
    );
    pyarrow(
        &factory,
        "write-counts",
        "in/b.parquet",
        file(json!(["timestamp[ns]", [1]]), json!(["duration[ms]", [1]])),
    );
    assert_eq!(factory.run().succeeded().warnings("Copy"), "");
    let expected = file(json!(["timestamp[ns]", [1000, 1]]), json!(["duration[ms]", [90_000, 1]]));
    assert_eq!(pyarrow(&factory, "read-counts", "out.parquet", Value::Null), expected);
}

#[test]
fn seven_decimals_reach_parquet_over_all_years() {
    let factory = copying(
        ("DelimitedText", "in.csv"),
        ("Parquet", "out.parquet"),
        typed(&[("t", "DateTime"), ("o", "DateTimeOffset")]),
    );
    let times = ["0001-01-01T00:00:00.0000001", "2024-01-01T00:00:00.1234567", "9999-12-31T23:59:59.9999999"];
    let lines = times.map(|time| format!("{time},2024-01-01T01:00:00.1234567+01:00\n"));
    let run = factory.put("in.csv", format!("t,o\n{}", lines.concat())).run().succeeded();
    assert_eq!(run.warnings("Copy"), "");
    let expected =
        times.map(|time| json!({"t": format!("{time}Z"), "o": "2024-01-01T00:00:00.1234567+00:00"}));
    assert_eq!(factory.call(&["preview", ".", "Out"]).json, json!(expected));
    // Both columns' orders, which end the footer, are the one that older readers know.
    let bytes = std::fs::read(factory.local("out.parquet")).unwrap();
    assert!(bytes[..bytes.len() - 9].ends_with(&[0x1c, 0, 0, 0x1c, 0, 0]));
    // Of INT96, pyarrow reads every digit within the years 1678 to 2262, and DuckDB every year.
    let counts = pyarrow(&factory, "read-counts", "out.parquet", Value::Null);
    assert_eq!([&counts["t"][1][1], &counts["o"][1][0]], [1_704_067_200_123_456_700_i64; 2]);
    let found =
        python::sql(&format!("select min(t), max(t) from '{}'", factory.local("out.parquet").display()));
    assert_eq!(found["rows"], json!([["0001-01-01 00:00:00", "9999-12-31 23:59:59.999999"]]));

    let sink = json!({"name": "t", "type": "DateTime", "physicalType": "TIMESTAMP_MICROS"});
    factory.copy(json!({"translator": {"mappings": [{"source": {"name": "t"}, "sink": sink}]}}));
    factory.run().failed_with(&["line 2", "6 decimals", "'allowDataTruncation'"]);
    run_with_overrides(&factory, json!({"allowDataTruncation": true})).succeeded();
    let counts = pyarrow(&factory, "read-counts", "out.parquet", Value::Null);
    assert_eq!(
        (&counts["t"][0], &counts["t"][1][2]),
        (&json!("timestamp[us]"), &json!(253_402_300_799_999_999_i64))
    );
}

#[test]
fn many_times_and_nulls_reach_parquet_in_narrow_and_wide_files() {
    for (width, rows) in [(1, 60_000), (40, 1500)] {
        let names: Vec<_> = (0..width).map(|index| format!("t{index}")).collect();
        let mapping = typed(&names.iter().map(|name| (name.as_str(), "DateTime")).collect::<Vec<_>>());
        let factory = copying(("DelimitedText", "in.csv"), ("Parquet", "out.parquet"), mapping);
        let [input, output] = ["in.csv", "out.parquet"].map(|file| factory.local(file).display().to_string());
        let time = "if(n % 9 = 4, null, timestamp '0001-01-01' + to_microseconds(n * 5000000000001))";
        let columns: Vec<_> = names.iter().map(|name| format!("{time} as {name}")).collect();
        let table = format!("(select n, {} from range({rows}) numbers(n))", columns.join(", "));
        python::sql(&format!("copy {table} to '{input}'"));
        factory.run().succeeded();
        let digest = |from: &str| {
            python::sql(&format!("select count(*), sum(hash(columns('t'))) from {from}"))["rows"].take()
        };
        assert_eq!(digest(&format!("'{output}'")), digest(&table));
    }
}

#[test]
fn nanoseconds_are_cut_for_a_store_only_if_that_is_allowed() {
    let database = Database::with("create table t (at timestamp, kept text)");
    let (factory, table) = (database.factory(&[("Out", "t")]), unique_name());
    let column = json!(["timestamp[ns]", [1_704_067_200_123_456_009_i64]]);
    pyarrow(&factory, "write-counts", "in.parquet", json!({"at": column, "kept": column}));
    factory.files("In", "Parquet", "in.parquet", json!({})).copy(json!({}));
    factory.run().failed_with(&["column 'at'", "'allowDataTruncation'"]);
    run_with_overrides(&factory, json!({"allowDataTruncation": true})).succeeded();
    assert_eq!(
        database.sql("table t"),
        json!([["2024-01-01 00:00:00.123456", "2024-01-01 00:00:00.123456009"]])
    );

    factory.table("Out", &table).run().failed_with(&["column 'at'", "'allowDataTruncation'"]);
    run_with_overrides(&factory, json!({"allowDataTruncation": true})).succeeded();
    assert!(entities(&table)[0]["at"].to_string().contains("00:00:00.123456"));
}

#[test]
fn a_table_takes_an_offset_without_remark_and_drops_no_column() {
    let (factory, table) = (Factory::default(), unique_name());
    factory.files("In", "DelimitedText", "in.csv", json!({})).table("Out", &table);
    let run =
        factory.put("in.csv", "at\n2024-01-01T01:00+01:00\n").copy(typed(&[("at", "DateTimeOffset")])).run();
    assert_eq!(run.succeeded().warnings("Copy"), "");
    assert!(entities(&table)[0]["at"].to_string().contains("2024-01-01T00:00:00"));
    for name in ["Timestamp", "RowKey", "PartitionKey"] {
        let run = factory.put("in.csv", format!("{name},n\nx,1\n")).copy(json!({})).run();
        run.failed_with(&[&format!("'{name}' of 'in.csv' would be lost"), "another name"]);
    }
}

#[test]
fn a_parquet_footer_that_counts_no_rows_loses_none() {
    let factory = copying(("Parquet", "in.parquet"), ("Json", "out.json"), json!({}));
    pyarrow(&factory, "write-counts", "in.parquet", json!({"n": ["int64", [1, 2, 3, 4, 5, 6]]}));
    // In Thrift's compact form: the file's num_rows of 6, and the start of its list of one row group.
    let mut bytes = std::fs::read(factory.local("in.parquet")).unwrap();
    let at = bytes.windows(4).position(|field| field == [0x16, 12, 0x19, 0x1c]).unwrap();
    bytes[at + 1] = 0;
    factory.put("in.parquet", bytes).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), (1..=6).map(|n| json!({"n": n})).collect::<Value>());
}

#[test]
fn a_column_has_one_date_order_whatever_its_files_and_splits() {
    let factory = copying(("DelimitedText", "in/"), ("Json", "out/"), json!({}));
    let dates = |file: &str, dates: &str| factory.put(&format!("in/{file}.csv"), format!("d\n{dates}"));
    let copy = |splits: u32| {
        let skipping = json!({"parallelCopies": splits, "enableSkipIncompatibleRow": true});
        factory.copy(merge(typed(&[("d", "Date")]), skipping))
    };
    for runner in Runner::both() {
        for splits in [1, 3] {
            dates("a", "03/10/2024\n");
            dates("b", "2024-10-03\n");
            dates("c", &format!("{}27/09/2024\n", "03/10/2024\n".repeat(20_000)));
            let run = runner.run(copy(splits)).succeeded();
            assert_eq!(distinct(&factory, "d"), json!([["2024-09-27"], ["2024-10-03"]]));
            let output = run.output("Copy");
            assert_eq!([&output["rowsRead"], &output["filesRead"]], [20_003, 3]);
            assert_eq!(
                (&output["usedParallelCopies"], run.warnings("Copy")),
                (&json!(splits), String::new())
            );

            runner.run(dates("c", "09/27/2024\n")).succeeded();
            assert_eq!(distinct(&factory, "d"), json!([["2024-03-10"], ["2024-09-27"], ["2024-10-03"]]));
            runner.run(dates("a", "27/09/2024\n")).failed_with(&["other dates in the column", "'culture'"]);
            dates("a", "2024-10-03\n");
            runner.run(dates("c", "03/10/2024\n")).failed_with(&[
                "c.csv, line 2",
                "'03/10/2024'",
                "'culture'",
            ]);
        }
    }
    run_with_overrides(&factory, json!({"culture": "en-GB"})).succeeded();
    assert_eq!(distinct(&factory, "d"), json!([["2024-10-03"]]));
    factory.copy(merge(typed(&[("d", "Date")]), stating(json!({"culture": "en-US"}))));
    run_with_overrides(&factory, json!({"culture": "en-GB"})).succeeded();
    assert_eq!(distinct(&factory, "d"), json!([["2024-03-10"], ["2024-10-03"]]));
}

#[test]
fn a_table_s_own_types_are_read_by_the_evidence_of_the_whole_source() {
    let database = Database::with("create table t (d date, n numeric, note text)");
    let factory = database.factory(&[("Out", "t")]);
    factory.files("In", "Json", "in/", json!({}));
    factory.put("in/a.json", json!({"d": "03/10/2024", "n": "1,234", "note": "01/02/2024"}).to_string());
    for runner in Runner::both() {
        for splits in [1, 2] {
            factory.copy(json!({"parallelCopies": splits, "sink": {"preCopyScript": "truncate t"}}));
            let second = |d: &str, n: &str| factory.put("in/b.json", json!({"d": d, "n": n}).to_string());
            runner.run(second("27/09/2024", "0.5")).succeeded();
            let expected = json!([["2024-09-27", "0.5", null], ["2024-10-03", "1234", "01/02/2024"]]);
            assert_eq!(database.sql("select * from t order by d"), expected);
            runner.run(second("27/09/2024", "5")).failed_with(&["'1,234'", "'culture'"]);
            runner.run(second("2024-09-27", "0.5")).failed_with(&["'03/10/2024'", "'culture'"]);
        }
    }
    let mapping = json!({"source": {"name": "d", "culture": "en-GB"}, "sink": {"name": "d"}});
    factory
        .copy(json!({"sink": {"preCopyScript": "truncate t"}, "translator": {"mappings": [mapping]}}))
        .run()
        .succeeded();
    assert_eq!(database.sql("select max(d) from t"), json!([["2024-10-03"]]));
}

#[test]
fn a_comma_in_a_number_is_never_guessed() {
    let factory = text_to_json(merge(typed(&[("n", "Decimal")]), json!({"enableSkipIncompatibleRow": true})));
    factory.put("in.csv", "n\n\"1,234\"\n").run().failed_with(&["line 2", "'1,234'", "'culture'"]);
    factory.put("in.csv", "n\n1.234\n\"1,5\"\n").run().failed_with(&["line 3", "'1,5'", "'culture'"]);
    let run = factory
        .put("in.csv", format!("n\n\"1,234\"\n{}\"1,234,567\"\n", "7\n".repeat(20_000)))
        .run()
        .succeeded();
    assert_eq!(
        (&factory.json_lines("out.json")[0], run.warnings("Copy")),
        (&json!({"n": 1234}), String::new())
    );
}

#[test]
fn a_first_line_is_a_title_only_where_something_shows_it() {
    let addresses = "Address\n12 High St, Leeds, UK\n3 Low Rd, York, UK\n";
    let factory = text_to_json(json!({}));
    for text in
        [addresses, "Address,,\nRose Cottage,Leeds,UK\nThe Mill,York,UK\n", "Staff\n\nname,city\nAnn,York\n"]
    {
        factory.put("in.csv", text).run().failed_with(&[
            "two ways",
            "'skipLineCount' to 1",
            "'columnDelimiter'",
        ]);
    }
    let run = factory.copy(typed(&[("city", "String")])).run().succeeded();
    assert_eq!(
        (factory.json_lines("out.json"), run.warnings("Copy")),
        (json!([{"city": "York"}]), String::new())
    );
    factory.put("in.csv", "Staff\nname,age\nAnn,41\n").copy(json!({})).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"name": "Ann", "age": "41"}]));

    let whole = json!([{"Address": "12 High St, Leeds, UK"}, {"Address": "3 Low Rd, York, UK"}]);
    factory.put("in.csv", addresses).copy(typed(&[("Address", "String")])).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), whole);
    let properties = json!({"location": {"fileName": "in.csv"}, "firstRowAsHeader": true});
    let dataset = json!({"type": "DelimitedText", "linkedServiceName": {"referenceName": "Local"},
        "typeProperties": properties, "schema": [{"name": "Address", "type": "String"}]});
    assert_eq!(factory.define("dataset", "In", dataset).call(&["preview", ".", "In"]).json, whole);
}

#[test]
fn a_header_s_names_are_kept_and_a_mapping_finds_them_loosely() {
    let factory = text_to_json(json!({}));
    factory.put("in.csv", "ID ,x\n1,2\n").run().succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"ID ": "1", "x": "2"}]));
    factory.copy(typed(&[("id", "Int32")])).run().succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"id": 1}]));
}

#[test]
fn backslashes_are_escapes_only_where_the_dataset_or_the_value_shows_it() {
    let factory = text_to_json(json!({}));
    let read = |field: &str| factory.put("in.csv", format!("v,n\n{field},1\n")).run();
    for (field, value) in [
        (r#""\\srv\share""#, r"\\srv\share"),
        (r#""say ""\\d""""#, r#"say "\\d""#),
        (r#""a \"b\" \\ c""#, r#"a "b" \ c"#),
        (r"\\srv", r"\\srv"),
    ] {
        read(field).succeeded();
        assert_eq!(factory.json_lines("out.json")[0]["v"], value);
    }
    read(r#""\\srv""#).failed_with(&["line 2", "'escapeChar'"]);
    for (properties, field, value) in [
        (json!({"escapeChar": "\\"}), r#""\\srv""#, r"\srv"),
        (json!({"escapeChar": "\""}), r#""\\srv""#, r"\\srv"),
        (json!({"quoteChar": ""}), r"\\srv\share", r"\\srv\share"),
    ] {
        factory.files("In", "DelimitedText", "in.csv", properties);
        read(field).succeeded();
        assert_eq!(factory.json_lines("out.json")[0]["v"], value);
    }
}
