//! Binds a flow by the answers that its driver's binder got. It reads no store and runs no plan.

use std::collections::HashMap;
use std::sync::Arc;
use std::vec;

use datafusion::arrow::array::RecordBatch;
use datafusion::logical_expr::{LogicalPlan, LogicalTableSource};
use gristmill_activities::execute_data_flow::FlowSettings;
use gristmill_connector_api::{Context, Error, Result, Side};
use gristmill_flow_script::{self as script, Binder, Endpoint, Environment, Table};
use gristmill_proto::v1::{IpcBatch, JoinResponse};
use gristmill_worker::{Assignment, misdirected};

use super::executor::FileTables;
use super::{Functions, wire};
use crate::budget::Budget;
use crate::engine::Sizes;
use crate::source::{Files, Reader};

struct Replay {
    answers: vec::IntoIter<IpcBatch>,
    sources: HashMap<String, Endpoint>,
    fingerprint: String,
    /// Those of the plan that has the fingerprint.
    found: Option<Functions>,
}

/// The functions and the files of the job. It must have a new thread.
pub(super) fn bind(
    assignment: &Assignment,
    briefing: JoinResponse,
    budget: &Budget,
) -> Result<(Arc<Functions>, FileTables)> {
    let JoinResponse { started, answers, fingerprint, tables } = briefing;
    let settings = FlowSettings::read(&assignment.work()?)?;
    let mut replay =
        Replay { answers: answers.into_iter(), sources: HashMap::new(), fingerprint, found: None };
    let mut binder = Binder::new(
        settings.parse().map_err(|_| misdirected())?,
        started.parse().map_err(|_| misdirected())?,
    );
    for name in binder.sinks().map_err(|_| misdirected())?.concat() {
        // The driver too may have gone on after a sink had failed.
        if replay.found.is_none()
            && let Ok(sink) = binder.sink(&name, &mut replay)
        {
            replay.consider(&sink.plan);
        }
    }
    let functions = replay.found.ok_or_else(|| {
        Error::system(
            "FlowDiffers",
            "The flow binds differently here, as it does if a parameter's value is random.",
        )
    })?;
    let (context, sizes) = (
        Context { wants_headers: true, ..assignment.context(Side::Source, None) },
        Arc::new(Sizes::new(budget)),
    );
    let mut files = FileTables::new();
    for (number, described) in tables {
        let endpoint = replay.sources.get(&described.source).ok_or_else(misdirected)?;
        let reader =
            Reader::new(Arc::new(settings.source(endpoint)?), endpoint, context.clone(), Arc::default());
        files.insert(number, Arc::new(Files::adopt(reader, described, sizes.clone())?));
    }
    Ok((Arc::new(functions), files))
}

impl Replay {
    fn consider(&mut self, plan: &LogicalPlan) {
        self.found =
            self.found.take().or(Functions::of(plan).ok().filter(|own| own.fingerprint == self.fingerprint));
    }

    fn answer(&mut self) -> script::Result<RecordBatch> {
        wire::decode(self.answers.next().unwrap_or_default()).map_err(script::Error::caused_by)
    }

    fn table(&mut self) -> script::Result<Table> {
        Ok(Arc::new(LogicalTableSource::new(self.answer()?.schema())))
    }
}

impl Environment for Replay {
    fn source(&mut self, source: &Endpoint) -> script::Result<Table> {
        self.sources.insert(source.name.clone(), source.clone());
        self.table()
    }

    fn keep(&mut self, plan: LogicalPlan) -> script::Result<Table> {
        self.consider(&plan);
        self.table()
    }

    fn collect(&mut self, plan: LogicalPlan) -> script::Result<RecordBatch> {
        self.consider(&plan);
        self.answer()
    }

    fn call(&mut self, _: &Endpoint, plan: LogicalPlan) -> script::Result<Table> {
        self.keep(plan)
    }
}
