//! `validate`.

use std::io::Write;
use std::path::Path;

use gristmill_definitions::{Factory, Problem, Report, Status, validate};

use crate::arguments::Validate;
use crate::exit::{Exit, Outcome};
use crate::screen::{self, Mark, count, plain};

const BLOCKERS_SHOWN: usize = 10;

pub fn run(arguments: &Validate, json: bool) -> Outcome {
    let report = validate(&Factory::new(&arguments.definitions.read()?, gristmill_activities::registry()));
    let written = arguments.write_overrides.as_ref().map(|path| write_skeleton(&report, path)).transpose()?;
    if json {
        screen::print_json(&serde_json::json!(report));
    } else {
        print(&report);
    }
    written.into_iter().for_each(screen::say);
    let sound = report.problems.is_empty()
        && report.pipelines.iter().chain(&report.triggers).all(|verdict| verdict.status == Status::Runnable);
    if sound { Ok(()) } else { Err(Exit::Unsuccessful) }
}

/// Gives what to tell the user.
fn write_skeleton(report: &Report, path: &Path) -> Outcome<String> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(std::path::absolute(path)?.with_file_name(""))?;
        writeln!(file, "{:#}", report.skeleton)?;
        file.persist_noclobber(path).map_err(|refusal| refusal.error)
    };
    let path = path.display();
    write().map_err(|cause| {
        Exit::refused(format!("Cannot write '{path}': {cause}. Name a new file after --write-overrides."))
    })?;
    let [stores, stand_ins] = ["linkedServices", "standIns"]
        .map(|group| report.skeleton[group].as_object().map_or(0, |entries| entries.len() as u64));
    let stand_ins = match stand_ins {
        0 => String::new(),
        _ => format!(" It has {} for Web activities, which then send nothing.", count(stand_ins, "stand-in")),
    };
    Ok(format!(
        "Wrote '{path}' for {}.{stand_ins} Fill it in, remove what may stay as it is, and pass it as --overrides.",
        count(stores, "linked service")
    ))
}

fn print(report: &Report) {
    let list = |mark, problems: &[Problem]| {
        problems.iter().for_each(|p| screen::print(screen::problem(mark, &p.file, &p.path, &p.message)))
    };
    let triggers = report.triggers.iter().map(|trigger| (trigger, " (trigger)"));
    for (pipeline, kind) in report.pipelines.iter().map(|pipeline| (pipeline, "")).chain(triggers) {
        let (mark, verdict) = match pipeline.status {
            Status::Runnable if pipeline.obstacles().is_empty() => (Mark::Good, "runnable"),
            Status::Runnable => (Mark::Note, "runnable with overrides"),
            Status::Unsupported => (Mark::Bad, "unsupported"),
            Status::Invalid => (Mark::Bad, "invalid"),
        };
        screen::print(format!("{mark} {}{kind}: {verdict}", plain(&pipeline.name)));
        list(Mark::Bad, &pipeline.problems);
        list(Mark::Note, &pipeline.notes);
    }
    if !report.problems.is_empty() {
        screen::print(format!("{} In files that no pipeline uses:", Mark::Bad));
        list(Mark::Bad, &report.problems);
    }
    if report.pipelines.len() > 1 && !report.blockers.is_empty() {
        screen::print("\nWhat blocks the most pipelines:");
        for blocker in report.blockers.iter().take(BLOCKERS_SHOWN) {
            screen::print(format!(
                "{:>5} ({} by this alone)  {}",
                blocker.pipelines,
                blocker.alone,
                plain(&blocker.cause)
            ));
        }
    }
    let [runnable, unsupported, invalid] = [Status::Runnable, Status::Unsupported, Status::Invalid]
        .map(|status| report.pipelines.iter().filter(|p| p.status == status).count());
    let all = count(report.pipelines.len() as u64, "pipeline");
    screen::print(format!("{all}: {runnable} runnable, {unsupported} unsupported, {invalid} invalid."));
}
