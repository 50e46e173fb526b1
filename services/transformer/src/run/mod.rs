//! One run of a flow: its groups of sinks, each computed and staged whole before any of it is published.

mod afterwards;
mod environment;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use datafusion::arrow::array::{Array, StructArray};
use datafusion::logical_expr::LogicalPlanBuilder;
use gristmill_activities::execute_data_flow::{FlowSettings, FlowSink, FlowSource};
use gristmill_connector_api::output::check_output_size;
use gristmill_connector_api::{Context, Delivery, Error, ErrorKind, Rejects, Result, Side};
use gristmill_flow_functions::json::value_at;
use gristmill_flow_script::{self as script, Binder, Environment};
use gristmill_proto::v1::FlowStep;
use gristmill_worker::Assignment;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use self::afterwards::Doomed;
use crate::budget::Budget;
use crate::engine::{Engine, failure};
use crate::folder::{self, Staged};
use crate::ledger::Ledger;
use crate::table::Computed;
use crate::waiter::Waiter;

struct Run<'a> {
    settings: &'a FlowSettings,
    assignment: &'a Assignment,
    instance: Uuid,
    engine: Engine,
    waiter: &'a Waiter,
    reading: Context,
    /// By name, each with its number of rows and the files that it is to move or delete.
    sources: BTreeMap<String, (FlowSource, u64, Vec<Doomed>)>,
    ledger: Ledger,
    steps: BTreeMap<String, Arc<AtomicU64>>,
    nulls: BTreeMap<(String, String), Arc<AtomicU64>>,
    metrics: Map<String, Value>,
    output: Map<String, Value>,
}

/// A sink that has its rows, and has changed nothing yet.
struct Ready {
    name: String,
    sources: Vec<String>,
    context: Context,
    delivery: Delivery,
    took: Duration,
    rows: Pending,
}

enum Pending {
    Files(Staged),
    Table(Box<Computed>),
}

pub(crate) fn run(
    settings: &FlowSettings,
    assignment: &Assignment,
    step: &FlowStep,
    budget: &Budget,
    waiter: &Waiter,
) -> Result<Value> {
    let (ledger, sources, steps, nulls, metrics, output) = Default::default();
    let (engine, reading) = (Engine::new(budget)?, assignment.context(Side::Source, None));
    let instance = step.instance.parse().unwrap_or_default();
    let mut run = Run {
        ledger,
        settings,
        assignment,
        instance,
        engine,
        waiter,
        reading,
        sources,
        steps,
        nulls,
        metrics,
        output,
    };
    let mut binder =
        Binder::new(settings.parse().map_err(|error| run.explain(error))?, jiff::Timestamp::now());
    if !step.preview.is_empty() {
        return run.preview(binder, &step.preview);
    }
    for group in binder.sinks().map_err(|error| run.explain(error))? {
        run.group(&mut binder, &group)?;
    }
    binder.warnings().iter().for_each(|warning| run.reading.meter.warn(warning));
    run.clear_sources()?;
    run.status()
}

fn in_step(step: &str, error: Error) -> Error {
    Error { message: format!("In '{step}': {}", error.message), ..error }
}

/// The first rows, for an output.
fn as_json(rows: &StructArray, most: usize, subject: &str) -> Result<Vec<Value>> {
    let mut bytes = 0;
    let checked = |value: Value| {
        bytes += value.to_string().len();
        check_output_size(bytes, subject).map(|()| value)
    };
    (0..rows.len().min(most)).map(|row| value_at(rows, row)).map(checked).collect()
}

impl Run<'_> {
    fn explain(&self, mut error: script::Error) -> Error {
        match error.cause.take().and_then(|cause| cause.downcast::<Error>().ok()) {
            Some(cause) => in_step(error.step.as_deref().unwrap_or_default(), *cause),
            None => Error::from_problems(&[self.settings.problem(&error)]),
        }
    }

    fn delivery(&self, step: &str) -> Delivery {
        Delivery {
            instance: Uuid::new_v5(&self.instance, step.as_bytes()),
            split: 0,
            nonce: Uuid::new_v4(),
            rejects: Rejects::Fail,
        }
    }

    fn preview(&mut self, binder: Binder, step: &str) -> Result<Value> {
        let plan = binder.preview(step, self).map_err(|error| self.explain(error))?;
        let most = self.assignment.task.options.map(|options| options.lookup_row_limit as usize);
        let plan = LogicalPlanBuilder::from(plan)
            .limit(0, most)
            .and_then(LogicalPlanBuilder::build)
            .map_err(failure)?;
        let rows = self
            .collect(plan)
            .map_err(|error| self.explain(script::Error { step: Some(step.to_owned()), ..error }))?;
        self.report_nulls();
        Ok(json!({"value": as_json(&rows.into(), usize::MAX, "The preview")?}))
    }

    /// After this the control plane no longer repeats the flow by itself.
    fn permit_change(&self) -> Result<()> {
        self.waiter.wait(async {
            self.reading.supervisor.permit_change().await;
            Ok(())
        })
    }

    /// Tables come first, since only they can still refuse rows, and among them those that are cleared.
    fn group(&mut self, binder: &mut Binder, sinks: &[String]) -> Result<()> {
        let (mut ready, mut failure) = (Vec::new(), None);
        let continues = self.settings.continues_on_error;
        let goes_on = |failure: &Option<Error>| {
            failure.as_ref().is_none_or(|error| continues && error.kind != ErrorKind::Cancelled)
        };
        for name in sinks {
            if goes_on(&failure) {
                ready.extend(
                    self.prepare(binder, name).map_err(|error| failure.get_or_insert(error)).ok().flatten(),
                );
            }
        }
        ready.sort_by_key(
            |sink| if let Pending::Table(rows) = &sink.rows { u8::from(!rows.clears()) } else { 2 },
        );
        self.ledger.begin_group();
        let clash = ready.iter().find_map(|sink| match &sink.rows {
            Pending::Files(staged) => staged.claim(&sink.name, &mut self.ledger).err(),
            Pending::Table(_) => None,
        });
        let has_clash = clash.is_some();
        let goes_on = |failure: &Option<Error>| !has_clash && goes_on(failure);
        failure = failure.or(clash);
        if !ready.is_empty() && goes_on(&failure) {
            failure = self.permit_change().err().or(failure);
        }
        for sink in ready {
            let published = goes_on(&failure).then(|| self.publish(&sink));
            if let (Pending::Files(staged), None | Some(Err(_))) = (&sink.rows, &published) {
                self.waiter.finish(staged.abort(&sink.context)).ok();
                self.assignment.tracker.forget(&sink.context);
            }
            failure = failure
                .or(published.and_then(Result::err).map(|error| in_step(&sink.name, error.on(Side::Sink))));
        }
        failure.map_or(Ok(()), Err)
    }

    /// `None` for a cache, which has nothing to publish.
    fn prepare(&mut self, binder: &mut Binder, name: &str) -> Result<Option<Ready>> {
        self.assignment.shield.lower();
        let started = Instant::now();
        let plan = binder.sink(name, self).map_err(|error| self.explain(error))?;
        let (context, delivery) = (self.assignment.context(Side::Sink, None), self.delivery(name));
        let rows = match self.settings.sink(&plan)? {
            FlowSink::Cache { is_in_output } => {
                let rows = plan
                    .rows
                    .clone()
                    .map(StructArray::from)
                    .unwrap_or(StructArray::new_empty_fields(0, None));
                if is_in_output {
                    let most = if self.settings.first_row_only { 1 } else { usize::MAX };
                    let values = as_json(&rows, most, &format!("The cache '{name}'"))?;
                    self.output.insert(name.to_owned(), json!({"count": values.len(), "value": values}));
                }
                self.note(name, &plan.sources, rows.len() as u64, started.elapsed());
                return Ok(None);
            }
            FlowSink::Table(sink) => {
                let rows = self.waiter.wait(self.engine.keep(&plan.plan));
                rows.and_then(|rows| Computed::new(sink, &plan, rows))
                    .map(|rows| Pending::Table(Box::new(rows)))
            }
            // Only its receipt says what a sink has staged, so one that has all its rows goes on to give that.
            FlowSink::Folder(sink) => self.waiter.wait(self.engine.run(&plan.plan)).and_then(|batches| {
                let staging =
                    folder::stage(*sink, &plan, self.waiter.until_cancelled(batches), (&context, &delivery));
                self.waiter.finish(staging).map(Pending::Files)
            }),
        };
        let (name, rows) = (name.to_owned(), rows.map_err(|error| in_step(name, error))?);
        Ok(Some(Ready { name, sources: plan.sources, context, delivery, took: started.elapsed(), rows }))
    }

    fn publish(&mut self, sink: &Ready) -> Result<()> {
        let started = Instant::now();
        match &sink.rows {
            Pending::Table(rows) => {
                self.waiter.wait(rows.write(&sink.context, &sink.delivery, &mut self.ledger))?
            }
            Pending::Files(staged) => {
                self.assignment.shield.raise();
                self.waiter.finish(staged.commit(&sink.context, &sink.delivery, &self.ledger))?;
            }
        }
        self.note(&sink.name, &sink.sources, sink.context.meter.counts().rows, sink.took + started.elapsed());
        Ok(())
    }

    /// As in Data Factory, a sink without rows has no metrics.
    fn note(&mut self, sink: &str, sources: &[String], rows: u64, took: Duration) {
        let read = |name: &String| Some((name.clone(), json!({"rowsRead": self.sources.get(name)?.1})));
        let sources: Map<_, _> = sources.iter().filter_map(read).collect();
        let metrics =
            json!({"rowsWritten": rows, "sinkProcessingTime": took.as_millis() as u64, "sources": sources});
        self.metrics.extend((rows > 0).then(|| (sink.to_owned(), metrics)));
    }

    /// Counts the values that have become null, and warns of them.
    fn report_nulls(&self) -> Value {
        let mut nulls = json!({});
        for ((source, column), count) in
            self.nulls.iter().map(|(key, count)| (key, count.load(Relaxed))).filter(|(_, count)| *count > 0)
        {
            nulls[source][column] = count.into();
            self.reading.meter.warn(format!(
                "{count} value(s) of '{column}' in '{source}' could not be converted, and became null."
            ));
        }
        nulls
    }

    fn status(self) -> Result<Value> {
        let nulls = self.report_nulls();
        let steps: Map<_, _> =
            self.steps.into_iter().map(|(name, rows)| (name, rows.load(Relaxed).into())).collect();
        let output = json!({"runStatus": {"metrics": self.metrics, "output": self.output, "rowsOfSteps": steps, "nulledValues": nulls}});
        check_output_size(output.to_string().len(), "The data flow's output").map(|()| output)
    }
}
