//! One run of a flow.

mod afterwards;
mod environment;
mod sinks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use datafusion::arrow::array::{Array, StructArray};
use datafusion::arrow::datatypes::FieldRef;
use datafusion::logical_expr::LogicalPlanBuilder;
use gristmill_activities::execute_data_flow::{FlowSettings, FlowSource};
use gristmill_connector_api::output::check_output_size;
use gristmill_connector_api::{Context, Delivery, Error, PendingCommit, Rejects, Result, Side};
use gristmill_flow_functions::json::value_at;
use gristmill_flow_functions::types;
use gristmill_flow_script::{self as script, Binder, Environment};
use gristmill_proto::v1::FlowStep;
use gristmill_worker::Assignment;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use self::afterwards::Doomed;
use crate::budget::Budget;
use crate::cluster::{Cluster, Driver};
use crate::engine::{Engine, failure};
use crate::ledger::Ledger;
use crate::waiter::Waiter;

struct Run<'a> {
    settings: &'a FlowSettings,
    assignment: &'a Assignment,
    instance: Uuid,
    engine: Engine,
    waiter: &'a Waiter,
    reading: Context,
    sources: BTreeMap<String, Opened>,
    ledger: Ledger,
    is_preview: bool,
    nulls: BTreeMap<(String, String), Arc<AtomicU64>>,
    metrics: Map<String, Value>,
    output: Map<String, Value>,
}

/// A source that has been bound.
struct Opened {
    source: Arc<FlowSource>,
    rows: Arc<AtomicU64>,
    /// The files that it is to move or delete.
    doomed: Vec<Doomed>,
    /// A procedure's.
    commit: PendingCommit,
}

pub(crate) fn run(
    settings: &FlowSettings,
    assignment: &Assignment,
    step: &FlowStep,
    (budget, cluster): (&Budget, Option<Cluster>),
    waiter: &Waiter,
) -> Result<Value> {
    let (started, reading) =
        (jiff::Timestamp::now(), Context { wants_headers: true, ..assignment.context(Side::Source, None) });
    let driver = cluster.map(|own| Driver::new(own, assignment, &reading, step.executors as usize, started));
    let mut run = Run {
        settings,
        assignment,
        instance: step.instance.parse().unwrap_or_default(),
        engine: Engine::new(budget, driver)?,
        waiter,
        reading,
        sources: BTreeMap::new(),
        ledger: Ledger::default(),
        is_preview: !step.preview.is_empty(),
        nulls: BTreeMap::new(),
        metrics: Map::new(),
        output: Map::new(),
    };
    let mut binder = Binder::new(settings.parse().map_err(|error| run.explain(error))?, started);
    if run.is_preview {
        return run.preview(binder, &step.preview);
    }
    for group in binder.sinks().map_err(|error| run.explain(error))? {
        run.group(&mut binder, &group)?;
    }
    binder.warnings().iter().for_each(|warning| run.reading.meter.warn(warning));
    run.commit_sources()?;
    run.clear_sources()?;
    run.status()
}

/// A source's error has named its own step, whichever step was reading it.
pub(crate) fn in_step(step: &str, error: Error) -> Error {
    if error.side == Some(Side::Source) {
        return error;
    }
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
        let column = |field: &FieldRef| json!({"name": field.name(), "type": types::name(field.data_type())});
        let columns: Value = rows.schema_ref().fields().iter().map(column).collect();
        Ok(json!({"columns": columns, "value": as_json(&rows.into(), usize::MAX, "The preview")?}))
    }

    /// After this the control plane no longer repeats the flow by itself.
    fn permit_change(&self) -> Result<()> {
        self.waiter.wait(async {
            self.reading.supervisor.permit_change().await;
            Ok(())
        })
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
        let steps = self.assignment.tracker.progress().rows_of_steps;
        let mut output = json!({"runStatus": {"metrics": self.metrics, "output": self.output, "rowsOfSteps": steps, "nulledValues": nulls}});
        if let Some(tasks) = self.engine.driver.map(Driver::into_tasks).filter(|tasks| !tasks.is_empty()) {
            output["runStatus"]["tasksOfTransformers"] = json!(tasks);
        }
        check_output_size(output.to_string().len(), "The data flow's output").map(|()| output)
    }
}
