//! Spans. Their ids derive from the ids of runs and activity runs, and each is sent whole when it
//! ends, so a run stays one trace when the process that began it has died.

use std::sync::OnceLock;
use std::time::SystemTime;

use opentelemetry::trace::{SpanId, SpanKind, Status, TraceFlags, TraceId};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{
    BatchSpanProcessor, Config, SamplingDecision, ShouldSample, SpanData, SpanProcessor,
};
use uuid::Uuid;

static TRACER: OnceLock<(BatchSpanProcessor, Box<dyn ShouldSample>)> = OnceLock::new();

/// A span's ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpanContext {
    trace: u128,
    span: u64,
}

pub struct Span {
    pub name: String,
    pub context: SpanContext,
    pub parent: Option<SpanContext>,
    pub time: std::ops::Range<SystemTime>,
    pub attributes: Vec<(&'static str, String)>,
    /// The code of its failure.
    pub error: Option<String>,
}

impl SpanContext {
    /// Of the run or activity run `id`, in the trace of the run `root`.
    pub fn of(root: &str, id: &str) -> Self {
        let [root, id] = [root, id].map(|text| Uuid::try_parse(text).unwrap_or_default());
        // A UUID has fixed bits where a ratio sampler expects random ones, so its halves change places.
        Self { trace: root.as_u128().rotate_left(64), span: id.as_u64_pair().1 }
    }

    /// Another in the same trace.
    pub fn sibling(self) -> Self {
        Self { span: Uuid::new_v4().as_u64_pair().1, ..self }
    }

    pub fn traceparent(self) -> String {
        format!("00-{:032x}-{:016x}-01", self.trace, self.span)
    }

    pub fn from_traceparent(text: &str) -> Option<Self> {
        let mut fields = text.split('-').skip(1);
        let trace = u128::from_str_radix(fields.next()?, 16).ok()?;
        Some(Self { trace, span: u64::from_str_radix(fields.next()?, 16).ok()? })
    }

    /// What is logged within it carries both ids, at every level.
    pub fn log_scope(self, run_id: &str) -> tracing::Span {
        tracing::error_span!("run", run_id, trace_id = format!("{:032x}", self.trace))
    }
}

pub(crate) fn start(exporter: SpanExporter, resource: &Resource) {
    let mut processor = BatchSpanProcessor::builder(exporter).build();
    processor.set_resource(resource);
    TRACER.set((processor, Config::default().sampler)).ok();
}

pub(crate) fn stop() {
    TRACER.get().map(|(processor, _)| processor.shutdown());
}

/// `make` is called only if traces are on.
pub fn record(make: impl FnOnce() -> Span) {
    let Some((processor, sampler)) = TRACER.get() else { return };
    let Span { name, context, parent, time, attributes, error } = make();
    let (trace, kind) = (TraceId::from(context.trace), SpanKind::Internal);
    // Asked as for a root, so that every service decides alike from the trace's id.
    if sampler.should_sample(None, trace, &name, &kind, &[], &[]).decision
        != SamplingDecision::RecordAndSample
    {
        return;
    }
    processor.on_end(SpanData {
        span_context: opentelemetry::trace::SpanContext::new(
            trace,
            context.span.into(),
            TraceFlags::SAMPLED,
            false,
            Default::default(),
        ),
        parent_span_id: parent.map_or(SpanId::INVALID, |parent| parent.span.into()),
        parent_span_is_remote: false,
        span_kind: kind,
        name: name.into(),
        start_time: time.start,
        end_time: time.end,
        attributes: attributes.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect(),
        dropped_attributes_count: 0,
        events: Default::default(),
        links: Default::default(),
        status: error.map_or(Status::Unset, Status::error),
        instrumentation_scope: InstrumentationScope::builder("gristmill").build(),
    });
}

#[test]
fn a_ratio_sampler_keeps_its_share_of_runs() {
    let sampler = opentelemetry_sdk::trace::Sampler::TraceIdRatioBased(0.25);
    let kept = (0u32..2000).filter(|seed| {
        let id = Uuid::new_v5(&Uuid::nil(), &seed.to_le_bytes()).to_string();
        let context = SpanContext::of(&id, &id);
        assert_eq!(SpanContext::from_traceparent(&context.traceparent()), Some(context));
        sampler.should_sample(None, context.trace.into(), "", &SpanKind::Internal, &[], &[]).decision
            == SamplingDecision::RecordAndSample
    });
    assert!((400..600).contains(&kept.count()));
}
