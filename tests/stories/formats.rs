//! Formats, checked with DuckDB, pyarrow and Python's own codecs.

use gristmill_tests::{Factory, Finished, Runner, lookup, python};
use serde_json::{Value, json};

fn formats(factory: &Factory, command: &str, option: &str, path: &str, input: Value) -> Value {
    python::client("formats", &[command, option, factory.local(path).to_str().unwrap()], &input)
}

pub fn typed(columns: &[(&str, &str)]) -> Value {
    let mapping =
        |(name, kind): &(&str, &str)| json!({"source": {"name": name}, "sink": {"name": name, "type": kind}});
    json!({"translator": {"typeConversion": true, "mappings": columns.iter().map(mapping).collect::<Value>()}})
}

#[test]
fn typed_text_becomes_parquet_that_others_read() {
    let columns = [
        ("i", "Int64"),
        ("d", "Decimal"),
        ("t", "DateTime"),
        ("o", "DateTimeOffset"),
        ("g", "Guid"),
        ("day", "Date"),
        ("s", "TimeSpan"),
    ];
    let csv = "i,d,t,o,g,day,s\n,,,,,,\n9007199254740993,-5.59E-05,9999-12-31 23:59:59.9999999,2024-01-01T00:00Z,\
        {00000000-0000-0000-0000-0000000000AB},1 March 2024,1.02:00:00\n";
    for runner in Runner::both() {
        let factory = Factory::default();
        factory.put("in.csv", csv).files("In", "DelimitedText", "in.csv", json!({})).files(
            "Out",
            "Parquet",
            "out.parquet",
            json!({}),
        );
        runner.run(factory.copy(typed(&columns))).succeeded();
        let path = factory.local("out.parquet").display().to_string();
        let found = python::sql(&format!("select * replace (epoch(o) as o) from '{path}'"));
        let first = [
            "9007199254740993",
            "-0.000055900000000000",
            "9999-12-31 23:59:59.999999",
            "1704067200.0",
            "00000000-0000-0000-0000-0000000000ab",
            "2024-03-01",
            "1.02:00:00",
        ];
        assert_eq!(found["rows"], json!([vec![Value::Null; 7], first]));
        let types = json!({"i": "int64", "d": "decimal128(38, 18)", "t": "timestamp[ns]", "o": "timestamp[ns]", "g": "string", "day": "date32[day]", "s": "string"});
        assert_eq!(python::client("formats", &["arrow-types", &path], &Value::Null), types);
    }
}

#[test]
fn parquet_from_others_is_read_exactly() {
    let factory = Factory::default();
    let select = "select 18446744073709551615::ubigint u, 12345678901234567890.123456789012345678::decimal(38,18) d, \
        timestamp_ns '2024-01-01 00:00:00.1234567' t, time '01:02:03' c, uuid '00000000-0000-0000-0000-0000000000ab' g, \
        [{'a': 1.50, 'b': null}] l, map {1: 'x'} m";
    python::sql(&format!(
        "copy ({select}) to '{}' (compression zstd)",
        factory.local("duck.parquet").display()
    ));
    let times = json!(["9999-12-31T23:59:59.999999", "0001-01-01T00:00:00.000001", "1969-12-31T23:59:59.5"]);
    python::client("formats", &["int96", factory.local("spark.parquet").to_str().unwrap()], &times);
    let preview = |file| {
        factory
            .files("In", "Parquet", file, json!({}))
            .call(&["preview", ".", "In"])
            .succeeded()
            .json
            .to_string()
    };
    let expected = r#"[{"u":18446744073709551615,"d":12345678901234567890.123456789012345678,"t":"2024-01-01T00:00:00.1234567Z","c":"01:02:03","g":"00000000-0000-0000-0000-0000000000ab","l":[{"a":1.50,"b":null}],"m":{"1":"x"}}]"#;
    assert_eq!(preview("duck.parquet"), expected);
    assert_eq!(
        preview("spark.parquet"),
        r#"[{"at":"9999-12-31T23:59:59.999999Z"},{"at":"0001-01-01T00:00:00.000001Z"},{"at":"1969-12-31T23:59:59.5Z"}]"#
    );
}

#[test]
fn awkward_text_is_written_so_that_duckdb_reads_it_back() {
    let value = "a \"quote\", a \\ and\r\na break\\";
    for (quote, escape) in [("\"", "\\"), ("\"", "\""), ("'", "\\")] {
        let factory = Factory::default();
        factory.put("in.json", json!({"v": value, "n": null, "e": ""}).to_string()).files(
            "In",
            "Json",
            "in.json",
            json!({}),
        );
        factory
            .files("Out", "DelimitedText", "out.csv", json!({"quoteChar": quote, "escapeChar": escape}))
            .copy(json!({}))
            .run()
            .succeeded();
        let options =
            format!("header = true, quote = $${quote}$$, escape = $${escape}$$, allow_quoted_nulls = false");
        let found =
            python::sql(&format!("from read_csv('{}', {options})", factory.local("out.csv").display()));
        assert_eq!(found["rows"], json!([[value, null, ""]]));
        assert_eq!(factory.call(&["preview", ".", "Out"]).json, json!([{"v": value, "n": null, "e": ""}]));
    }
}

#[test]
fn each_compression_is_read_and_written() {
    for codec in ["gzip", "bzip2", "deflate", "ZipDeflate"] {
        let factory = Factory::default();
        let parts = if codec == "ZipDeflate" {
            json!({"a.csv": "n\n1\n", "d/b.csv": "n\n2\n"})
        } else {
            json!({"a": "n\n1\n", "b": "2\n"})
        };
        formats(&factory, "pack", codec, "in", parts);
        factory.files("In", "DelimitedText", "in", json!({"compressionCodec": codec}));
        factory
            .files("Out", "Json", "out.json", json!({"compression": {"type": codec, "level": "Fastest"}}))
            .copy(json!({}))
            .run()
            .succeeded();
        let name = if codec == "ZipDeflate" { "out.json" } else { "" };
        assert_eq!(
            formats(&factory, "unpack", codec, "out.json", Value::Null),
            json!({name: "{\"n\":\"1\"}\n{\"n\":\"2\"}\n"})
        );
    }
}

#[test]
fn archives_unpack_into_a_folder_and_cannot_leave_it() {
    for codec in ["ZipDeflate", "TarGzip"] {
        let factory = Factory::default();
        formats(&factory, "pack", codec, "pack", json!({"a.txt": "1", "d/b.txt": "2"}));
        factory.files("In", "Binary", "pack", json!({"compression": {"type": codec}})).files(
            "Out",
            "Binary",
            "out/",
            json!({}),
        );
        factory.copy(json!({})).run().succeeded();
        factory.copy(json!({"source": {"formatSettings": {"compressionProperties": {"preserveZipFileNameAsFolder": false}}}})).run().succeeded();
        assert_eq!(
            factory.tree("out").into_keys().collect::<Vec<_>>(),
            ["a.txt", "d/b.txt", "pack/a.txt", "pack/d/b.txt"]
        );

        formats(&factory, "pack", codec, "pack", json!({"../escape": "1"}));
        factory.run().failed_with(&["points out of the archive"]);

        factory.files("In", "Binary", "out/pack/", json!({})).files(
            "Out",
            "Binary",
            "again.zip",
            json!({"compression": {"type": "ZipDeflate"}}),
        );
        factory.run().succeeded();
        assert_eq!(
            formats(&factory, "unpack", "ZipDeflate", "again.zip", Value::Null),
            json!({"a.txt": "1", "d/b.txt": "2"})
        );
    }
}

#[test]
fn encodings_are_read_and_written() {
    for (ours, pythons, word) in [
        ("UTF-16", "utf-16", "語😀"),
        ("SHIFT-JIS", "shift_jis", "表"),
        ("WINDOWS-1251", "cp1251", "мука"),
        ("UTF-8", "utf-8-sig", "é"),
    ] {
        let (factory, text) = (Factory::default(), format!("{word}\r\n\"{word}\"\r\n"));
        formats(&factory, "encode", pythons, "in.csv", json!(text));
        factory.files("In", "DelimitedText", "in.csv", json!({"encodingName": ours})).files(
            "Out",
            "DelimitedText",
            "out.csv",
            json!({"encodingName": ours}),
        );
        let run = factory
            .pipeline([
                gristmill_tests::copy("Copy", "In", "Out", json!({})),
                lookup("Read", "In", json!({})),
            ])
            .run()
            .succeeded();
        assert_eq!(run.output("Read")["firstRow"], json!({word: word}));
        assert_eq!(formats(&factory, "decode", pythons, "out.csv", Value::Null), text);
    }
}

#[test]
fn a_bad_value_is_named_or_logged_with_its_place() {
    let factory = Factory::default();
    factory.files("In", "DelimitedText", "in.csv", json!({})).files("Out", "Json", "out.json", json!({}));
    factory.put("in.csv", "n,s\n1,a\nabc,b\n").copy(typed(&[("n", "Int32")])).run().failed_with(&[
        "in.csv, line 3, column 'n'",
        "'abc'",
        "Int32",
    ]);

    let location = json!({"linkedServiceName": {"referenceName": "Local"}, "path": "logs"});
    let log = json!({"enableCopyActivityLog": true, "copyActivityLogSettings": {"logLevel": "Info"}, "logLocationSettings": location});
    let settings =
        json!({"enableSkipIncompatibleRow": true, "validateDataConsistency": true, "logSettings": log});
    factory
        .put("in.csv", "n,s\n1,a\nabc,b\n=2\n4,d\n")
        .copy(gristmill_tests::merge(typed(&[("n", "Int32")]), settings));
    for runner in Runner::both() {
        let run = runner.run(&factory).succeeded();
        let output = run.output("Copy");
        assert_eq!(factory.json_lines("out.json"), json!([{"n": 1}, {"n": 4}]));
        assert_eq!(
            (&output["rowsSkipped"], &output["dataConsistencyVerification"]["VerificationResult"]),
            (&json!(2), &json!("Verified"))
        );
        let logs = factory.local(output["logFilePath"].as_str().unwrap());
        let found = python::sql(&format!(
            "select OperationName, OperationItem from read_csv('{}*.txt', header = true, escape = '\"')",
            logs.display()
        ));
        let expected = json!([
            ["FileRead", "in.csv"],
            ["TabularRowSkip", "'=2"],
            ["TabularRowSkip", "\"abc\",\"b\""],
            ["FileWrite", "in.csv"]
        ]);
        assert_eq!(found["rows"], expected);
    }
}

#[test]
fn conversion_settings_shape_the_text_that_is_written() {
    let factory = Factory::default();
    python::sql(&format!(
        "copy (select 1.5 n, true b, timestamp '2024-03-04' t) to '{}'",
        factory.local("in.parquet").display()
    ));
    factory.files("In", "Parquet", "in.parquet", json!({})).files(
        "Out",
        "DelimitedText",
        "out.csv",
        json!({"columnDelimiter": ";"}),
    );
    let settings =
        json!({"culture": "de-DE", "treatBooleanAsNumber": true, "dateTimeFormat": "d. MMMM yyyy"});
    let translator = json!({"typeConversion": true, "typeConversionSettings": settings});
    factory
        .copy(json!({"translator": translator, "sink": {"formatSettings": {"quoteAllText": false}}}))
        .run()
        .succeeded();
    assert_eq!(factory.text("out.csv"), "n;b;t\r\n1,5;1;4. März 2024\r\n");
}

#[test]
fn two_files_cannot_silently_become_one() {
    let factory = Factory::default();
    factory
        .put("in/a.csv", "n\n1\n")
        .put("in/a.txt", "n\n2\n")
        .files("In", "DelimitedText", "in/", json!({}))
        .files("Out", "Json", "out/", json!({}));
    for copies in [1, 2] {
        factory
            .copy(json!({"parallelCopies": copies}))
            .run()
            .failed_with(&["Two source files would both become 'out/a.json'"]);
    }
    factory
        .files("In", "Binary", "in/", json!({}))
        .files("Out", "Binary", "out/one", json!({}))
        .run()
        .failed_with(&["names one file"]);
    assert!(factory.tree("out").is_empty());
}

#[test]
fn a_wide_file_s_row_groups_are_larger_than_what_it_holds_in_memory() {
    let factory = Factory::default();
    let [input, output] = ["in.csv", "out.parquet"].map(|file| factory.local(file).display().to_string());
    let column =
        |index| format!("if(n % 9 = {index} % 9, null, repeat(md5(n || '-{index}'), 32)) as c{index}");
    let columns: Vec<_> = (0..70).map(column).collect();
    python::sql(&format!("copy (select {} from range(1500) numbers(n)) to '{input}'", columns.join(", ")));
    factory.files("In", "DelimitedText", "in.csv", json!({}));
    factory.files("Out", "Parquet", "out.parquet", json!({"compressionCodec": "none"})).copy(json!({}));
    factory.run().succeeded();
    let digest = |file| python::sql(&format!("select sum(hash(own)) from '{file}' own"))["rows"].take();
    assert_eq!(digest(&output), digest(&input));
    let groups = python::sql(&format!("select num_row_groups from parquet_file_metadata('{output}')"));
    assert_eq!(groups["rows"], json!([["2"]]));

    let failed = Finished::of(factory.command(&["run", ".", "Main", "--json"]).env("TMPDIR", "missing"));
    failed.failed_with(&["'missing'", "TMPDIR"]);
}
