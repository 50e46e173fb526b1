//! A Copy's output, in Data Factory's form.

use gristmill_proto::v1::{ActivityError, CopyPlan, Progress, Status};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::record::{Attempt, Cause};

/// Whether the sink of a Copy that has stopped may hold more rows than it is known to have confirmed:
/// a write was on its way when its worker, its connection or its task went.
fn may_hold_more(attempt: &Attempt) -> bool {
    attempt.plan().is_some_and(|plan| !plan.writes_files)
        && attempt.is_prepared()
        && attempt.transfers().any(|task| match &task.result {
            Some(Ok(_)) => false,
            Some(Err(failure)) => task.losses > 0 || (failure.system_fault && failure.side != "Source"),
            None => true,
        })
}

/// What a Copy that has failed leaves in its sink, as a sentence after a space, if it leaves anything.
pub(super) fn rows_left(attempt: &Attempt) -> String {
    let unstaged = attempt.transfers().filter(|task| !task.has_staged());
    match unstaged.map(|task| task.progress.rows_written).sum::<u64>() {
        rows if may_hold_more(attempt) => {
            format!(
                " The sink has at least {rows} row(s) of this copy, and may have more that it did not confirm."
            )
        }
        0 => String::new(),
        rows => format!(" The sink had confirmed {rows} row(s), which stay there."),
    }
}

pub(super) fn copy_output(
    attempt: &Attempt,
    totals: &Progress,
    status: Status,
    error: Option<&ActivityError>,
    now: Timestamp,
) -> Value {
    let Attempt { record, private, .. } = attempt;
    let Some(work) = &private.work else { return Value::Null };
    let unplanned = CopyPlan::default();
    let plan = attempt.plan().unwrap_or(&unplanned);
    let seconds = now.duration_since(record.started).as_secs_f64().max(0.001);
    let duration = seconds.ceil() as u64;
    let folder = |leader: &[&str]| {
        leader.iter().filter(|part| !part.is_empty()).flat_map(|part| [*part, "/"]).collect::<String>()
    };
    let errors = error.map(|error| {
        let code = error.error_code.parse::<u32>().map_or(json!(error.error_code), Value::from);
        json!({"Code": code, "Message": error.message, "EventType": 0, "Category": 5, "Data": {}})
    });
    let inconsistent = match private.stopping.as_ref().map(|stopping| &stopping.cause) {
        Some(Cause::Failed(failure))
            if ["DataConsistencyFailed", "SourceFileChanged"].contains(&failure.code.as_str()) =>
        {
            "Found"
        }
        _ if totals.files_inconsistent > 0 => "Skipped",
        _ => "None",
    };
    let verification = json!({
        "VerificationResult": if plan.reports_consistency && status == Status::Succeeded { "Verified" } else { "NotVerified" },
        "InconsistentData": inconsistent,
    });
    let [source, sink] = [&work.source, &work.sink]
        .map(|side| json!({"type": side.as_ref().map(|dataset| &dataset.linked_service.kind)}));
    let (copies, durations) =
        (plan.splits.len().max(1), json!({"queuingDuration": 0, "transferDuration": duration}));
    let details = json!([{"source": source, "sink": sink, "status": status.name(), "start": record.started,
        "duration": duration, "usedParallelCopies": copies, "detailedDurations": durations}]);
    let fields = [
        ("dataRead", Some(json!(totals.bytes_read))),
        ("dataWritten", Some(json!(totals.bytes_written))),
        ("filesRead", plan.reads_files.then(|| json!(totals.files_read))),
        ("filesWritten", plan.writes_files.then(|| json!(totals.files_written))),
        ("filesSkipped", plan.binary.then(|| json!(totals.files_skipped))),
        ("sourcePeakConnections", Some(json!(totals.source_peak_connections))),
        ("sinkPeakConnections", Some(json!(totals.sink_peak_connections))),
        ("rowsRead", (!plan.binary).then(|| json!(totals.rows_read))),
        ("rowsCopied", (!plan.binary).then(|| json!(totals.rows_written))),
        (
            "rowsCopiedIsLowerBound",
            (status != Status::Succeeded && may_hold_more(attempt)).then(|| json!(true)),
        ),
        ("rowsSkipped", (!plan.binary && plan.skips_rows).then(|| json!(totals.rows_skipped))),
        ("copyDuration", Some(json!(duration))),
        ("throughput", Some(json!((totals.bytes_read as f64 / seconds).round() / 1000.0))),
        ("errors", Some(errors.into_iter().collect())),
        (
            "logFilePath",
            plan.log_folder
                .as_ref()
                .map(|path| json!(folder(&[path, "copyactivity-logs", &record.name, &record.id]))),
        ),
        ("redirectRowPath", plan.redirect_folder.as_ref().map(|path| json!(folder(&[path, &record.id])))),
        (
            "effectiveIntegrationRuntime",
            Some(json!(private.runtime.as_deref().unwrap_or("AutoResolveIntegrationRuntime"))),
        ),
        // Nothing is billed, but logging activities read these.
        ("usedDataIntegrationUnits", Some(json!(0))),
        (
            "billingReference",
            Some(
                json!({"activityType": "DataMovement", "billableDuration": [{"meterType": "None", "duration": 0, "unit": "Hours"}]}),
            ),
        ),
        ("usedParallelCopies", Some(json!(copies))),
        ("executionDetails", Some(details)),
        ("dataConsistencyVerification", Some(verification)),
        ("durationInQueue", Some(json!({"integrationRuntimeQueue": 0}))),
    ];
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}
