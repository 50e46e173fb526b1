//! Follows each page as a reader would, in an empty folder that has only `examples`.
//!
//! A block of code below a line that ends in "`PATH`:" is that file. A `console` block's commands run,
//! and must print the lines below them. A command that is meant to fail ends in `# fails`. At the
//! page's end, each factory must be runnable, each other JSON file beside one must be a valid overrides
//! file, and no test case may be invalid.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use gristmill_tests::command::binary;
use gristmill_tests::{Finished, factory, gristmill};
use serde_json::Value;

use super::{pages, root};

const FOLDERS: [&str; 7] =
    ["pipeline", "dataset", "dataflow", "linkedService", "trigger", "credential", "tests"];

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
}

/// A line without its spacing. `…` stands for anything, such as a duration.
fn matches(expected: &str, found: &str) -> bool {
    let [expected, found] =
        [expected, found].map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let mut parts = expected.split('…');
    let rest = found.strip_prefix(parts.next().unwrap_or_default());
    let rest = parts.fold(rest, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.is_empty() || expected.ends_with('…'))
}

/// A shell with the environment of [`gristmill`], and that binary on its path.
fn shell(folder: &Path, line: &str) -> Command {
    let mut shell = Command::new("bash");
    for (name, value) in gristmill(folder).get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    let path = format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    shell.env("PATH", path).current_dir(folder).args(["-c", &format!("exec 2>&1; {line}")]);
    shell
}

fn run_commands(folder: &Path, block: &str) -> Result<(), String> {
    for step in format!("\n{block}").split("\n$ ").skip(1) {
        let (line, expected) = step.split_once('\n').unwrap_or((step, ""));
        let finished = Finished::of(&mut shell(folder, line));
        let mut found = finished.stdout.lines();
        let is_shown = |expected: &str| expected.is_empty() || found.any(|found| matches(expected, found));
        if (finished.code != 0) != line.ends_with("# fails") || !expected.lines().all(is_shown) {
            return Err(format!("`{line}` ended with {}, and printed:\n{}", finished.code, finished.stdout));
        }
    }
    Ok(())
}

fn check_factory(folder: &Path, name: &str, files: &[&str]) -> Result<(), String> {
    let is_overrides =
        |file: &&&str| Path::new(file).parent() == Some(Path::new(name)) && file.ends_with(".json");
    // A page that shows only an overrides file has no definitions.
    if files.iter().all(|file| !file.starts_with(&format!("{name}/")) || file.matches('/').count() == 1) {
        write(&folder.join(name).join("pipeline/Empty.json"), r#"{"properties": {"activities": []}}"#);
    }
    let overrides =
        files.iter().filter(is_overrides).map(|file| vec!["--overrides", file]).collect::<Vec<_>>();
    for more in if overrides.is_empty() { vec![Vec::new()] } else { overrides } {
        let report = Finished::of(gristmill(folder).args(["validate", name, "--json"]).args(&more));
        let mut all = ["pipelines", "triggers"]
            .iter()
            .flat_map(|key| report.json[key].as_array().into_iter().flatten());
        if report.code != 0 || !all.all(|own| own["status"] == "runnable") {
            return Err(format!(
                "'{name}' is not runnable with {more:?}: {}{}",
                report.stdout, report.stderr
            ));
        }
        if files.iter().any(|file| file.starts_with(&format!("{name}/tests/"))) {
            run_commands(folder, &format!("$ gristmill test {name} {}", more.join(" ")))?;
        }
    }
    Ok(())
}

fn follow(page: &str) -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    if page.contains(" examples/") {
        let sources = factory::tree(&root().join("examples")).into_iter().filter(|(name, _)| {
            !["/output/", "sales/local", "warehouse.db"].iter().any(|made| name.contains(made))
        });
        sources.for_each(|(name, content)| write(&folder.join("examples").join(name), content));
    }
    let (parts, mut files) = (page.split("\n```").collect::<Vec<_>>(), Vec::new());
    for [before, block] in parts.as_chunks().0 {
        let (language, code) = block.split_once('\n').unwrap();
        let file = before.trim_end().strip_suffix("`:").and_then(|line| line.rsplit('`').next());
        match (language, file) {
            ("console", _) => run_commands(folder, code)?,
            ("sh", _) => {}
            (_, Some(file)) if !file.starts_with('/') => {
                if language == "json" {
                    serde_json::from_str::<Value>(code).map_err(|cause| format!("{file}: {cause}"))?;
                }
                write(&folder.join(file), format!("{code}\n"));
                files.push(file);
            }
            // What a command or an activity gives is marked `jsonc`.
            ("json", _) => return Err(format!("This JSON is no named file, so nothing checks it:\n{code}")),
            _ => {}
        }
    }
    let is_part = |file: &&&str| file.ends_with(".json") && !file.contains("/.");
    let factories = files.iter().filter(is_part).filter_map(|file| file.split_once('/'));
    let names =
        factories.filter(|(_, rest)| !rest.contains('/') || FOLDERS.iter().any(|own| rest.starts_with(own)));
    names
        .map(|(name, _)| name)
        .collect::<BTreeSet<_>>()
        .iter()
        .try_for_each(|name| check_factory(folder, name, &files))
}

#[test]
fn every_definition_is_runnable_and_every_command_prints_what_the_page_shows() {
    let fault = |(path, page): (std::path::PathBuf, String)| {
        Some(format!("{}: {}", path.display(), follow(&page).err()?))
    };
    let faults: Vec<_> = pages().into_iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_page_that_is_wrong_is_found() {
    let page = |kind: &str, shown: &str| {
        let activity =
            format!(r#"{{"name": "W", "type": "{kind}", "typeProperties": {{"waitTimeInSeconds": 0}}}}"#);
        let file = format!(
            "`f/pipeline/P.json`:\n\n```json\n{{\"properties\": {{\"activities\": [{activity}]}}}}\n```\n"
        );
        follow(&format!("{file}\n```console\n$ gristmill eval '@add(1, 2)'\n{shown}\n```\n")).is_ok()
    };
    assert_eq!([page("Wait", "3"), page("Wait", "4"), page("Wiat", "3")], [true, false, false]);
}
