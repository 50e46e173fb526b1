//! Runs as lines for people.

use std::collections::HashMap;

use gristmill_definitions::description::{ActivityDescription, Bodies, Steps};
use gristmill_proto::v1::{ActivityRun, PipelineRun, Progress, Status};
use indicatif::{HumanBytes, HumanCount};

use crate::record::{duration, elapsed};
use crate::screen::{Mark, count, plain};

/// Of a loop's later iterations, only what is remarkable gets a line.
const ITERATIONS_SHOWN: u32 = 10;

fn description(activity: &ActivityRun) -> Option<&'static ActivityDescription> {
    gristmill_activities::registry().activity(&activity.activity_type)
}

fn is_loop(activity: &ActivityRun) -> bool {
    let rules = description(activity).and_then(ActivityDescription::control);
    rules.is_some_and(|rules| matches!(rules.bodies, Bodies::ForEach | Bodies::Until))
}

fn mark(status: Status) -> Mark {
    match status {
        Status::Succeeded => Mark::Good,
        Status::Failed => Mark::Bad,
        _ => Mark::Neutral,
    }
}

/// Knows where in its run each activity run is.
#[derive(Default)]
pub struct Outline {
    /// For each activity run by its id: what its inner ones start with, whether it is a loop, and
    /// whether it lies in a late iteration.
    places: HashMap<String, (String, bool, bool)>,
    /// How many iterations each loop has begun.
    iterations: HashMap<String, u64>,
}

impl Outline {
    /// Takes in the activity runs that are new.
    pub fn note(&mut self, run: &PipelineRun) {
        for activity in run.activity_runs.iter().skip(self.places.len()) {
            let (mut path, mut is_late) = (String::new(), false);
            if let Some((outer, is_loop, is_outer_late)) = self.places.get(&activity.container_run_id) {
                let number = activity.iteration + 1;
                path = if *is_loop { format!("{outer} #{number} › ") } else { format!("{outer} › ") };
                is_late = *is_outer_late || number > ITERATIONS_SHOWN;
                if *is_loop {
                    let begun = self.iterations.entry(activity.container_run_id.clone()).or_default();
                    *begun = (*begun).max(number.into());
                }
            }
            let place = (path + &activity.activity_name, is_loop(activity), is_late);
            self.places.insert(activity.activity_run_id.clone(), place);
        }
    }

    pub fn title(&self, activity: &ActivityRun) -> String {
        let attempt =
            (activity.retry_attempt > 0).then(|| format!(", attempt {}", activity.retry_attempt + 1));
        let (attempt, stand_in) =
            (attempt.unwrap_or_default(), if activity.stand_in { ", stand-in" } else { "" });
        let path =
            self.places.get(&activity.activity_run_id).map_or(&activity.activity_name, |place| &place.0);
        plain(&format!("{path} ({}{attempt}{stand_in})", activity.activity_type))
    }

    /// What it has done, such as "12 rows, 1.2 KiB read". It may be empty.
    pub fn totals(&self, activity: &ActivityRun) -> String {
        let Progress {
            rows_read, rows_written, rows_skipped, bytes_read, files_written, files_skipped, ..
        } = activity.progress.clone().unwrap_or_default();
        let steps = description(activity).and_then(ActivityDescription::work).map(|rules| rules.steps);
        let copied = matches!(steps, Some(Steps::Copy) | None) && activity.status().has_ended();
        let reads = matches!(steps, Some(Steps::Copy | Steps::Lookup(_) | Steps::Flow)) && !activity.stand_in;
        let parts = [
            self.iterations.get(&activity.activity_run_id).map(|&begun| count(begun, "iteration")),
            (rows_read > 0 || (reads && files_written == 0))
                .then(|| count(if copied { rows_written } else { rows_read }, "row")),
            (files_written > 0).then(|| count(files_written, "file")),
            (rows_skipped + files_skipped > 0)
                .then(|| format!("{} skipped", HumanCount(rows_skipped + files_skipped))),
            (bytes_read > 0).then(|| format!("{} read", HumanBytes(bytes_read))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// One line, and then its warnings and its error.
    pub fn summary(&self, activity: &ActivityRun) -> Option<String> {
        let (status, totals) = (activity.status(), self.totals(activity));
        let took = duration(elapsed(activity.activity_run_start, activity.activity_run_end));
        let story = match status {
            _ if activity.reused => "kept from the earlier run".to_owned(),
            Status::Succeeded if totals.is_empty() => took,
            Status::Succeeded => format!("{totals} in {took}"),
            Status::Inactive => "inactive".to_owned(),
            Status::Queued => format!("waiting for {}", plain(&activity.waiting_for)),
            _ if totals.is_empty() => format!("{} after {took}", status.name()),
            _ => format!("{} after {took}, with {totals}", status.name()),
        };
        let warnings = activity.progress.iter().flat_map(|progress| &progress.warnings);
        let errors = activity.error.iter().map(|error| (Mark::Bad, &error.message));
        let remarks = warnings.map(|warning| (Mark::Note, warning)).chain(errors);
        let remarks: String = remarks.map(|(mark, text)| format!("\n    {mark} {}", plain(text))).collect();
        let is_late = self.places.get(&activity.activity_run_id).is_some_and(|place| place.2);
        (!is_late || !status.has_ended() || !remarks.is_empty())
            .then(|| format!("{} {}: {story}{remarks}", mark(status), self.title(activity)))
    }
}

pub fn conclusion(run: &PipelineRun) -> String {
    let (status, took) = (run.status(), duration(elapsed(run.run_start, run.run_end)));
    let timing = if status.has_ended() { format!(" in {took}") } else { String::new() };
    let line = format!(
        "{} {}: {}{timing} (run {})",
        mark(status),
        plain(&run.pipeline_name),
        status.name(),
        run.run_id
    );
    // An activity's error has been shown with the activity.
    let mut errors = run.activity_runs.iter().filter_map(|activity| activity.error.as_ref());
    let is_shown = errors.any(|error| run.message.ends_with(&error.message));
    match run.message.is_empty() || is_shown || status == Status::Cancelled {
        true => line,
        false => format!("{line}\n  {}", plain(&run.message)),
    }
}
