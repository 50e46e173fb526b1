//! Parquet files of several row groups, as DuckDB and pyarrow see them.

use gristmill_tests::{Factory, Finished, python};
use serde_json::json;

use super::formats::typed;

const ROWS: &str = "select n as id, if(n % 7 = 0, null, (hash(n) % 2000000)::int - 1000000) as number,
    if(n // 30000 = 5, null, (n - 9999.5)::double) as ratio, date '0900-01-01' + n::int as day,
    if(n % 3 = 0, null, timestamp '2024-01-01' + to_seconds(n * 7)) as time, 'region ' || n % 50 as region,
    if(n % 11 = 0, null, 'é' || sha256(n::varchar) || md5(n || 'a')) as note,
    'order ' || md5(n || 'b') as code from range(260000) numbers(n)";

#[test]
fn columns_without_a_dictionary_keep_their_values_and_have_true_statistics() {
    let factory = Factory::default();
    let [input, output, rewritten] =
        ["in.csv", "out.parquet", "pyarrow.parquet"].map(|file| factory.local(file).display().to_string());
    python::sql(&format!("copy ({ROWS}) to '{input}'"));
    let kinds = [
        ("id", "Int64"),
        ("number", "Int32"),
        ("ratio", "Double"),
        ("day", "Date"),
        ("time", "DateTime"),
        ("region", "String"),
        ("note", "String"),
        ("code", "String"),
    ];
    factory.files("In", "DelimitedText", "in.csv", json!({})).files(
        "Out",
        "Parquet",
        "out.parquet",
        json!({}),
    );
    factory.copy(typed(&kinds));
    let chunks = format!("parquet_metadata('{output}')");
    for threads in ["1", "8"] {
        Finished::of(factory.command(&["run", ".", "Main", "--json"]).env("RAYON_NUM_THREADS", threads))
            .succeeded();
        assert_eq!(python::digest(&format!("from '{output}'")), python::digest(ROWS));
        python::client("formats", &["rewrite", &output, &rewritten], &json!(null));
        assert_eq!(python::digest(&format!("from '{rewritten}'")), python::digest(ROWS));

        let second =
            format!("select path_in_schema from {chunks} where row_group_id = 1 and encodings like '%DICT%'");
        assert_eq!(python::sql(&second)["rows"], json!([["region"]]));
        // Its digits and three bytes for the rest show that no repeats were searched for.
        let size = format!(
            "select (total_compressed_size / num_values)::int from {chunks} where row_group_id = 1 and path_in_schema = 'code'"
        );
        assert_eq!(python::sql(&size)["rows"], json!([["35"]]));
        for (column, kind) in
            [("id", "int"), ("number", "int"), ("ratio", "double"), ("day", "date"), ("note", "text")]
        {
            // The footer has the first 64 bytes of a text.
            let shown = |value: &str| {
                if kind == "text" { format!("left({value}, 60)") } else { format!("{value}::{kind}") }
            };
            let groups = format!(
                "select *, sum(num_values) over (order by row_group_id) as stop from {chunks} where path_in_schema = '{column}'"
            );
            let stated = [shown("stats_min_value"), shown("stats_max_value")].join(", ");
            let found = ["min", "max"].map(|end| shown(&format!("{end}({column})"))).join(", ");
            assert_eq!(
                python::digest(&format!("select {stated}, stats_null_count from ({groups}) order by stop")),
                python::digest(&format!(
                    "select {found}, count(*) - count({column}) from ({ROWS}) join ({groups})
                    on id >= stop - num_values and id < stop group by stop order by stop"
                )),
                "{column}"
            );
        }
    }
}
