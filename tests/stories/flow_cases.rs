//! Runs the cases in `tests/flows`, whose README has their form.

use gristmill_tests::{Factory, Finished};
use serde_json::Value;

const SINK: &str =
    "out sink(allowSchemaDrift: true, format: 'json', partitionFileNames: ['out.json']) ~> written";

/// What is wrong with a case's result, if anything.
fn check(
    run: &dyn Fn(&Factory) -> Finished,
    factory: &Factory,
    sources: &[(&str, String)],
    case: &str,
) -> Option<String> {
    let marked = |mark| case.lines().filter_map(move |line| line.strip_prefix(mark));
    let own = case.lines().skip(1).filter(|line| !line.starts_with("=> ") && !line.starts_with("!! "));
    let script: Vec<_> =
        own.chain(sources.iter().map(|(_, statement)| statement.as_str())).chain([SINK]).collect();
    let steps: Vec<_> = sources.iter().map(|(name, _)| *name).chain(["written"]).collect();
    let (run, mut errors) = (run(factory.local_flow(&script.join("\n"), &steps)), marked("!! ").peekable());
    let said = run.stdout + &run.stderr;
    if errors.peek().is_some() {
        return (run.code == 0 || !errors.all(|part| said.contains(part))).then_some(said);
    } else if run.code != 0 {
        return Some(said);
    }
    // As text, so that the columns' order counts.
    let wanted: Value = marked("=> ").map(|row| serde_json::from_str::<Value>(row).unwrap()).collect();
    let [rows, wanted] = [factory.json_lines("out.json"), wanted].map(|own| own.to_string());
    (rows != wanted).then_some(rows)
}

#[test]
fn every_transformation_gives_the_rows_of_its_cases() {
    check_all(&Factory::run);
}

pub fn check_all(run: &dyn Fn(&Factory) -> Finished) {
    let (mut faults, mut count) = (Vec::new(), 0);
    for (file, bytes) in
        gristmill_tests::factory::tree(concat!(env!("CARGO_MANIFEST_DIR"), "/flows").as_ref())
    {
        let (factory, text) = (Factory::default(), format!("\n{}", String::from_utf8(bytes).unwrap()));
        let mut parts = text.split("\n-- ");
        let sources = parts.next().unwrap().split("\n== ").skip(1).map(|source| {
            let (head, rows) = source.split_once('\n').unwrap();
            let (name, columns) = head.split_once('(').unwrap();
            factory.put(&format!("{name}.csv"), rows);
            (name, format!("source(output({columns}, format: 'delimited', fileName: '{name}.csv') ~> {name}"))
        });
        let sources: Vec<_> = sources.collect();
        for case in parts.inspect(|_| count += 1) {
            let title = case.lines().next().unwrap();
            faults.extend(
                check(run, &factory, &sources, case).map(|fault| format!("{file}: {title}: {fault}")),
            );
        }
    }
    assert!(count > 40 && faults.is_empty(), "{count} cases:\n{}", faults.join("\n"));
}
