//! A flow's expressions, against the answers that `clients/spark_answers.py` has recorded from pyspark.

use gristmill_tests::Factory;
use serde_json::Value;

#[test]
fn random_expressions_give_what_spark_gives() {
    let mut lines =
        include_str!("spark_answers.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (table, factory) = (lines.next().unwrap(), Factory::default());
    let cases: Vec<_> = lines.collect();
    let field = |value: &Value| value.as_str().map(|text| format!("\"{text}\"")).unwrap_or_default();
    let line = |row: &Value| row.as_array().unwrap().iter().map(field).collect::<Vec<_>>().join(",") + "\n";
    factory.put("in.csv", table["rows"].as_array().unwrap().iter().map(line).collect::<String>());
    let derived = cases
        .iter()
        .enumerate()
        .map(|(index, case)| format!("e{index} = toString({})", case[0].as_str().unwrap()));
    let script = format!(
        "source(output({}), format: 'delimited', fileName: 'in.csv') ~> in
        in derive({}) ~> more
        more sink(format: 'json', partitionFileNames: ['out.json']) ~> out",
        table["columns"].as_str().unwrap(),
        derived.collect::<Vec<_>>().join(",\n")
    );
    factory.local_flow(&script, &["in", "out"]).run().succeeded();
    let rows = factory.json_lines("out.json");
    let fault = |(index, case): (usize, &Value)| {
        let own: Value =
            rows.as_array().unwrap().iter().map(|row| row[format!("e{index}")].clone()).collect();
        (own != case[1]).then(|| format!("{}\n  gives {own}\n  Spark {}", case[0], case[1]))
    };
    let faults: Vec<_> = cases.iter().enumerate().filter_map(fault).collect();
    assert!(cases.len() > 300 && faults.is_empty(), "{} differ:\n{}", faults.len(), faults.join("\n"));
}
