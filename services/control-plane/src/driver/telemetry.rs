//! What a run gives to traces, metrics and the log. Children belong to their first parent's trace.

use std::collections::BTreeSet;

use gristmill_proto::v1::Status;
use gristmill_telemetry::metrics::{self, Retry};
use gristmill_telemetry::{Span, SpanContext};

use crate::record::{ActivityRecord, Run, RunRecord};

/// That of the span of `run` or of one of its activity runs.
pub(super) fn span_context(run: &RunRecord, id: &str) -> SpanContext {
    SpanContext::of(run.callers.first().map_or(&run.id, |first| &first.run_id), id)
}

pub(super) fn run_ended(run: &RunRecord) {
    let (own, status) = (span_context(run, &run.id), run.status.name());
    tracing::info!(parent: &own.log_scope(&run.id), pipeline = run.pipeline, status, "a run ended");
    metrics::Pipeline(&run.factory, &run.pipeline).ended(status);
    gristmill_telemetry::record(|| Span {
        name: run.pipeline.clone(),
        context: own,
        parent: run.callers.last().map(|_| span_context(run, &run.invoked_by.id)),
        time: run.started.into()..run.ended.unwrap_or(run.started).into(),
        attributes: vec![
            ("gristmill.run.id", run.id.clone()),
            ("gristmill.factory", run.factory.clone()),
            ("gristmill.status", status.to_owned()),
        ],
        error: (run.status == Status::Failed).then(|| run.error_code.clone()),
    });
}

/// Knows which attempts have been reported, by position.
pub(super) struct Reporter(BTreeSet<usize>);

impl Reporter {
    pub fn new(run: &Run) -> Self {
        Self(
            (0..run.attempts.len())
                .filter(|&position| run.attempts[position].record.status.has_ended())
                .collect(),
        )
    }

    /// For attempts that have just been saved.
    pub fn saved(&mut self, run: &Run, positions: &BTreeSet<usize>) {
        for &position in positions {
            let record = &run.attempts[position].record;
            if record.status.has_ended() && self.0.insert(position) {
                activity_ended(run, record);
            }
        }
    }
}

fn activity_ended(run: &Run, activity: &ActivityRecord) {
    let (own, totals) = (&run.record, &activity.progress);
    let pipeline = metrics::Pipeline(&own.factory, &own.pipeline);
    pipeline.moved("read", totals.rows_read, totals.bytes_read);
    pipeline.moved("written", totals.rows_written, totals.bytes_written);
    pipeline.moved("skipped", totals.rows_skipped, 0);
    if activity.retry_attempt > 0 {
        metrics::retried(Retry::Activity);
    }
    let around = activity.frame.map_or(&own.id, |frame| &run.attempts[frame.container].record.id);
    gristmill_telemetry::record(|| Span {
        name: activity.name.clone(),
        context: span_context(own, &activity.id),
        parent: Some(span_context(own, around)),
        time: activity.started.into()..activity.ended.unwrap_or(activity.started).into(),
        attributes: vec![
            ("gristmill.activity.id", activity.id.clone()),
            ("gristmill.activity.type", activity.kind.clone()),
            ("gristmill.status", activity.status.name().to_owned()),
        ],
        error: activity.error.as_ref().map(|error| error.error_code.clone()),
    });
}
