//! Sources that are large enough to be read while a flow computes.

use gristmill_tests::{Factory, azurite, python};
use serde_json::{Value, json};

const SINK: &str = "result sink(format: 'parquet', partitionFileNames: ['out.parquet']) ~> out";

fn copy(factory: &Factory, query: &str, file: &str, options: &str) -> String {
    let path = factory.put(file, "").local(file).display().to_string();
    python::sql(&format!("copy ({query}) to '{path}' {options}"));
    path
}

fn written(factory: &Factory) -> Value {
    python::digest(&format!("from '{}'", factory.local("out.parquet").display()))
}

/// Twenty row groups, in which each column but `pad` and `x` rises.
fn rising(factory: &Factory) -> String {
    let rows = "select i as id, if(i % 9 = 0, null, date '2020-01-01' + (i // 100)::int) as day, (i / 4)::decimal(20, 2) as amount,
        printf('é%06d', i) as code, timestamp '2020-01-01' + to_seconds(i) as at, if(i = 5, 'nan'::double, i % 7) as x,
        md5(i::varchar) || md5((-i)::varchar) as pad from range(40960) t(i)";
    copy(factory, rows, "in.parquet", "(row_group_size 2048)")
}

#[test]
fn a_filter_spares_only_the_row_groups_in_which_no_row_passes() {
    let factory = Factory::default();
    let path = rising(&factory);
    let columns =
        "id as long, day as date, amount as decimal(20,2), code as string, at as timestamp, x as double";
    for (own, sql) in [
        ("id >= 2047 && id <= 6144", "id between 2047 and 6144"),
        ("day == toDate('2020-06-01') || id == 40959", "day = '2020-06-01' or id = 40959"),
        ("isNull(day) && amount > 10000", "day is null and amount > 10000"),
        ("code < 'é002049'", "code < 'é002049'"),
        ("at > toTimestamp('2020-01-01 11:00:00')", "\"at\" > '2020-01-01 11:00:00'"),
        ("x > 6", "x > 6"),
        ("id < 0", "false"),
    ] {
        let script = format!(
            "source(output({columns}), format: 'parquet', fileName: 'in.parquet') ~> in\nin filter({own}) ~> result\n{SINK}"
        );
        let run = factory.local_flow(&script, &["in", "out"]).run().succeeded();
        assert_eq!(
            written(&factory),
            python::digest(&format!("select * exclude (pad) from '{path}' where {sql}")),
            "{own}"
        );
        assert_eq!(run.output("Flow")["runStatus"]["rowsOfSteps"]["in"], 40960);
    }
}

#[test]
fn the_columns_and_row_groups_that_a_flow_does_not_need_are_not_read() {
    let factory = Factory::default();
    let path = rising(&factory);
    let query = format!(
        "select coalesce(dictionary_page_offset, data_page_offset) from parquet_metadata('{path}')
        where (path_in_schema = 'pad' and row_group_id = 0) or (path_in_schema = 'id' and row_group_id = 19)"
    );
    let mut bytes = std::fs::read(&path).unwrap();
    for row in python::sql(&query)["rows"].as_array().unwrap() {
        bytes[row[0].as_str().unwrap().parse().unwrap()..][..16].fill(0xff);
    }
    let run = |test: &str, total: &str| {
        let script = format!(
            "source(output(id as long, pad as string), format: 'parquet', fileName: 'in.parquet') ~> in
            in filter({test}) ~> some\nsome aggregate(total = {total}) ~> result\n{SINK}"
        );
        factory.put("in.parquet", &bytes).local_flow(&script, &["in", "out"]).run()
    };
    run("id < 5000", "sum(id)").succeeded();
    assert_eq!(written(&factory), python::digest("select 12497500"));
    run("id < 5000", "max(pad)").failed_with(&["In 'in': 'in.parquet' cannot be read"]);
    run("id > 5000", "sum(id)").failed_with(&["In 'in': 'in.parquet' cannot be read"]);
}

#[test]
fn large_files_keep_their_order_and_are_aligned_by_name() {
    for format in ["parquet", "csv"] {
        let factory = Factory::default();
        let pad = "md5(i::varchar) || md5((-i)::varchar) as pad";
        let options = if format == "csv" { "" } else { "(row_group_size 4096)" };
        let one = format!("select i::int as id, {pad} from range(30000) t(i)");
        let other = format!("select {pad}, i as ID, 'm' as more from range(30000, 60000) t(i)");
        copy(&factory, &one, &format!("in/k=a/1.{format}"), options);
        copy(&factory, &other, &format!("in/k=b/2.{format}"), options);
        let kind = if format == "csv" { "'delimited', columnNamesAsHeader: true" } else { "'parquet'" };
        let script = format!(
            "source(output(id as long, k as string), allowSchemaDrift: true, format: {kind}, folderPath: 'in', rowUrlColumn: 'file') ~> in
            in filter(id % 3 > 0) ~> some
            some keyGenerate(output(n as long)) ~> numbered
            numbered select(mapColumn(id, k, file, more = byName('more'), n)) ~> result\n{SINK}"
        );
        let run = factory.local_flow(&script, &["in", "out"]).run().succeeded();
        let wanted = format!(
            "select i, if(i < 30000, 'a', 'b'), if(i < 30000, '/in/k=a/1.', '/in/k=b/2.') || '{format}', if(i < 30000, null, 'm'),
            row_number() over (order by i) from range(60000) t(i) where i % 3 > 0 order by i"
        );
        assert_eq!(written(&factory), python::digest(&wanted), "{format}");
        assert_eq!(run.output("Flow")["runStatus"]["rowsOfSteps"], json!({"in": 60000, "some": 40000}));
    }
}

#[test]
fn few_rows_that_pass_come_with_all_their_columns_and_spare_the_others() {
    let factory = Factory::default();
    let rows = "select md5(i::varchar) as pad, if(i % 9 = 0, null, i * 7919 % 122887) as k, (i / 4)::decimal(20, 2) as amount,
        [i, i % 3] as pair from range(122880) t(i)";
    let path = copy(&factory, rows, "in.parquet", "(row_group_size 2048)");
    copy(&factory, "select unnest([7919, 15838, 23757]) as f", "few.parquet", "");
    let run = |step: &str| {
        let script = format!(
            "source(output(pad as string, k as long, amount as decimal(20,2), pair as long[]), format: 'parquet', fileName: 'in.parquet') ~> in
            source(output(f as long), format: 'parquet', fileName: 'few.parquet') ~> few
            {step} ~> result\n{SINK}"
        );
        factory.local_flow(&script, &["in", "few", "out"]).run()
    };
    let check = |step: &str, sql: &str| {
        assert_eq!(run(step).succeeded().output("Flow")["runStatus"]["rowsOfSteps"]["in"], 122_880);
        assert_eq!(
            written(&factory),
            python::digest(&format!("from ({rows}) where {sql} order by amount")),
            "{step}"
        );
    };
    check("in filter(k % 100 == 7)", "k % 100 = 7");
    check("in filter(isNull(k) && left(pad, 1) == 'a')", "k is null and pad like 'a%'");
    check("in filter(k % 50 == 0 || amount > 5000)", "k % 50 = 0 or amount > 5000");

    let query = format!(
        "select coalesce(dictionary_page_offset, data_page_offset) from parquet_metadata('{path}') where path_in_schema = 'amount' and row_group_id = 7"
    );
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[python::sql(&query)["rows"][0][0].as_str().unwrap().parse().unwrap()..][..16].fill(0xff);
    factory.put("in.parquet", &bytes);
    check("in filter(k % 122887 == 7919)", "k = 7919");
    check("in, few exists(k == f)", "k in (7919, 15838, 23757)");
    run("in filter(k % 100 == 7)").failed_with(&["In 'in': 'in.parquet' cannot be read"]);
}

#[test]
fn a_large_stream_joins_a_few_scattered_keys() {
    let factory = Factory::default();
    let many = "select i as n, if(i % 11 = 0, null, i // 2 - 500)::int as k from range(120000) t(i)";
    let few = "select i as m, if(i = 3, null, i // 2 * 997 - 1497) as f from range(140) t(i)";
    let [many, few] =
        [(many, "many.parquet"), (few, "few.parquet")].map(|(rows, file)| copy(&factory, rows, file, ""));
    let joined = |kind: &str| format!("from '{many}' {kind} join '{few}' on k = f");
    let reversed = |kind: &str| format!("from '{few}' {kind} join '{many}' on k = f");
    for (step, sql) in [
        ("many, few join(k == f, joinType: 'inner')", joined("inner") + " order by n, m"),
        ("many, few join(k == f, joinType: 'left')", joined("left") + " order by n, m"),
        ("few, many join(k == f, joinType: 'left')", reversed("left") + " order by m, n"),
        (
            "many, few join(k === f, joinType: 'inner')",
            joined("inner").replace("k = f", "k is not distinct from f order by n, m"),
        ),
        ("many, few exists(k == f)", joined("semi") + " order by n"),
        ("many, few exists(k == f, negate: true)", joined("anti") + " order by n"),
        ("few, many exists(k == f)", reversed("semi") + " order by m"),
        ("few, many exists(k == f, negate: true)", reversed("anti") + " order by m"),
    ] {
        let script = format!(
            "source(output(n as long, k as integer), format: 'parquet', fileName: 'many.parquet') ~> many
            source(output(m as long, f as long), format: 'parquet', fileName: 'few.parquet') ~> few
            {step} ~> result\n{SINK}"
        );
        factory.local_flow(&script, &["many", "few", "out"]).run().succeeded();
        assert_eq!(written(&factory), python::digest(&sql), "{step}");
    }
}

#[test]
fn a_bad_row_far_into_a_file_names_its_source_and_leaves_nothing() {
    let factory = Factory::default();
    factory.put("in.csv", format!("a,b\n{}1,2,3\n", "1234567890,1234567890\n".repeat(100_000)));
    let script = format!(
        "source(format: 'delimited', columnNamesAsHeader: true, fileName: 'in.csv') ~> result\n{SINK}"
    );
    let run =
        factory.local_flow(&script, &["result", "out"]).run().failed_with(&["In 'result'", "line 100002"]);
    assert!(!run.stderr.contains("In 'out'") && factory.tree("").len() == 1, "{}", run.stderr);

    // The join needs none of its rows, and it is still not deleted unread.
    let script = format!(
        "source(output(a as long), format: 'delimited', columnNamesAsHeader: true, fileName: 'in.csv', purgeFiles: true) ~> in
        source(output(c as long), format: 'delimited', columnNamesAsHeader: true, fileName: 'none.csv') ~> none
        in, none join(a == c) ~> result\n{SINK}"
    );
    factory
        .put("none.csv", "c\n")
        .local_flow(&script, &["in", "none", "out"])
        .run()
        .failed_with(&["line 100002"]);
    assert!(factory.local("in.csv").exists());
}

#[test]
fn a_join_gives_the_same_rows_whichever_side_is_smaller() {
    let factory = Factory::default();
    let (large, small) = (
        rising(&factory),
        copy(&factory, "select i * 700 as j from range(-2, 70) t(i)", "small.parquet", ""),
    );
    for (streams, kind) in ["large, small", "small, large"]
        .into_iter()
        .flat_map(|own| ["left", "right", "full"].map(|kind| (own, kind)))
    {
        let script = format!(
            "source(output(id as long), format: 'parquet', fileName: 'in.parquet') ~> large
            source(output(j as long), format: 'parquet', fileName: 'small.parquet') ~> small
            {streams} join(id == j, joinType: '{kind}') ~> both
            both aggregate(rows = count(), ids = sum(id), js = sum(j)) ~> result\n{SINK}"
        );
        factory.local_flow(&script, &["large", "small", "out"]).run().succeeded();
        let (one, other) = if streams.starts_with("large") { (&large, &small) } else { (&small, &large) };
        let wanted = format!("select count(*), sum(id), sum(j) from '{one}' {kind} join '{other}' on id = j");
        assert_eq!(written(&factory), python::digest(&wanted), "{streams} {kind}");
    }
}

#[test]
fn a_large_blob_is_read_in_ranges() {
    let (factory, container) = (Factory::default(), azurite::unique_name());
    let path = rising(&factory);
    azurite::write_blobs("put", &container, &[("in/1.parquet", &std::fs::read(&path).unwrap())]);
    factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": azurite::connection_string()}));
    let script =
        format!("source(format: 'parquet', container: '{container}', folderPath: 'in') ~> result\n{SINK}");
    factory
        .flow(&script, &[("result", "linkedService", "Blobs"), ("out", "linkedService", "Local")])
        .run()
        .succeeded();
    assert_eq!(written(&factory), python::digest(&format!("from '{path}'")));
}
