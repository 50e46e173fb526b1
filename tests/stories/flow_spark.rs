//! Flows, against what `clients/spark_answers.py` and `clients/spark_flows.py` have recorded from pyspark.

use gristmill_tests::{Factory, Finished};
use serde_json::Value;

#[test]
fn random_expressions_give_what_spark_gives() {
    check_random_expressions(&Factory::run, usize::MAX);
}

/// The first `most` of them.
pub fn check_random_expressions(run: &dyn Fn(&Factory) -> Finished, most: usize) {
    let mut lines =
        include_str!("spark_answers.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (table, factory) = (lines.next().unwrap(), Factory::default());
    let cases: Vec<_> = lines.take(most).collect();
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
        more keyGenerate(output(number as long)) ~> numbered
        numbered sink(format: 'json', partitionFileNames: ['out.json']) ~> out",
        table["columns"].as_str().unwrap(),
        derived.collect::<Vec<_>>().join(",\n")
    );
    run(factory.local_flow(&script, &["in", "out"])).succeeded();
    let rows = factory.json_lines("out.json");
    let fault = |(index, case): (usize, &Value)| {
        let own: Value =
            rows.as_array().unwrap().iter().map(|row| row[format!("e{index}")].clone()).collect();
        (own != case[1]).then(|| format!("{}\n  gives {own}\n  Spark {}", case[0], case[1]))
    };
    let faults: Vec<_> = cases.iter().enumerate().filter_map(fault).collect();
    assert!(
        cases.len() >= most.min(300) && faults.is_empty(),
        "{} differ:\n{}",
        faults.len(),
        faults.join("\n")
    );
}

fn texts(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

#[test]
fn random_flows_give_the_rows_that_spark_gives() {
    check_random_flows(&Factory::run, usize::MAX);
}

/// The first `most` of them.
pub fn check_random_flows(run: &dyn Fn(&Factory) -> Finished, most: usize) {
    let mut lines =
        include_str!("spark_flows.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let (tables, factory) = (lines.next().unwrap(), Factory::default());
    let cases: Vec<_> = lines.take(most).collect();
    let (mut script, mut steps) = (Vec::<String>::new(), Vec::<String>::new());
    for table in tables.as_array().unwrap() {
        let [name, columns, rows] = ["name", "columns", "rows"].map(|key| table[key].as_str().unwrap());
        factory.put(&format!("{name}.csv"), rows);
        script.push(format!(
            "source(output({columns}), format: 'delimited', fileName: '{name}.csv') ~> {name}"
        ));
        steps.push(name.to_owned());
    }
    for (index, case) in cases.iter().enumerate() {
        let options = format!("columnNamesAsHeader: true, partitionFileNames: ['out{index}.csv']");
        script.push(texts(&case["script"]).join("\n"));
        script.push(format!(
            "{} sink(format: 'delimited', {options}) ~> out{index}",
            case["last"].as_str().unwrap()
        ));
        steps.push(format!("out{index}"));
    }
    let steps: Vec<_> = steps.iter().map(String::as_str).collect();
    run(factory.local_flow(&script.join("\n"), &steps)).succeeded();
    let fault = |(index, case): (usize, &Value)| {
        let text = factory.text(&format!("out{index}.csv"));
        let (mut own, wanted) = (text.lines().collect::<Vec<_>>(), texts(&case["lines"]));
        if case["sorted"] == false {
            own[1..].sort_unstable();
        }
        (own != wanted)
            .then(|| format!("{}\n  gives {own:?}\n  Spark {wanted:?}", texts(&case["script"]).join("\n")))
    };
    let faults: Vec<_> = cases.iter().enumerate().filter_map(fault).collect();
    assert!(
        cases.len() >= most.min(100) && faults.is_empty(),
        "{} differ:\n{}",
        faults.len(),
        faults.join("\n")
    );
}
