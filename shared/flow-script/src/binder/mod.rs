//! Makes the plans of a flow, one step after another.

mod calls;
mod expressions;
mod metadata;
mod patterns;
mod reductions;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::LogicalPlan;
pub(crate) use expressions::Scope;
use gristmill_flow_functions::cache::Cache;
pub(crate) use patterns::Assigned;
pub(crate) use reductions::{Reductions, Window};
use serde_json::Value;

use crate::flow::{Parameters, Placed};
use crate::steps::{self, Context};
use crate::stream::Stream;
use crate::{Definition, Environment, Error, Flow, Result, SinkPlan, Table, parser};

/// The engine recurses through a plan, so one of more steps is cut in two.
const DEEPEST_PLAN: usize = 32;

/// Names the columns of plans, and remembers their types.
#[derive(Default)]
pub(crate) struct Ids(HashMap<String, DataType>);

impl Ids {
    pub fn next(&mut self, kind: &DataType) -> String {
        let id = format!("c{}", self.0.len());
        self.declare(&id, kind);
        id
    }

    pub fn declare(&mut self, id: &str, kind: &DataType) {
        self.0.insert(id.to_owned(), kind.clone());
    }

    pub fn kind_of(&self, id: &str) -> DataType {
        self.0.get(id).cloned().unwrap_or(DataType::Null)
    }
}

/// What all steps of a flow share.
pub(crate) struct Shared {
    pub flow: Arc<Flow>,
    pub ids: Ids,
    /// By their steps' names in lower case. `None` has columns that only a run will know.
    pub caches: HashMap<String, Option<Arc<Cache>>>,
    pub started: jiff::Timestamp,
    pub warnings: Vec<String>,
}

/// A step's output, until a later step takes it.
enum Output {
    Plan(Stream),
    /// One that several steps take is run once.
    Kept(Stream, Table),
}

pub struct Binder {
    shared: Shared,
    /// How many steps take each stream.
    readers: HashMap<(usize, usize), usize>,
    outputs: HashMap<(usize, usize), Output>,
    sinks: HashMap<usize, SinkPlan>,
    is_bound: Vec<bool>,
}

/// The value of an expression that names no column, and the name of its type.
pub fn evaluate(text: &str, started: jiff::Timestamp) -> Result<(Value, String)> {
    let mut binder = Binder::new(Flow::new(&Definition::default(), &[])?, started);
    let (parameters, expr) =
        (Arc::new(Parameters { own: Vec::new(), outer: None }), parser::expression("the expression", text)?);
    let value = Scope::new(&mut binder.shared, &parameters, "", &[]).bind(&expr)?;
    Ok((Scope::once(value.clone())?, gristmill_flow_functions::types::name(&value.kind)))
}

impl Binder {
    /// `started` is what `currentUTC()` gives.
    pub fn new(flow: Flow, started: jiff::Timestamp) -> Self {
        let (ids, caches, warnings, readers, outputs, sinks) = Default::default();
        let is_bound = vec![false; flow.steps.len()];
        Self {
            shared: Shared { flow: Arc::new(flow), ids, caches, started, warnings },
            readers,
            outputs,
            sinks,
            is_bound,
        }
    }

    pub fn warnings(&self) -> &[String] {
        &self.shared.warnings
    }

    /// The sinks' names, in the groups in which they are written. It comes before [`sink`](Self::sink).
    pub fn sinks(&mut self) -> Result<Vec<Vec<String>>> {
        let (flow, mut sinks) = (self.shared.flow.clone(), Vec::new());
        for (index, placed) in flow.steps.iter().enumerate().filter(|(_, placed)| placed.step.is("sink")) {
            let mut scope = Scope::new(&mut self.shared, &placed.parameters, &placed.prefix, &[]);
            let mut option = |name| placed.step.option(name).map(|value| scope.constant(value)).transpose();
            // A cache sink runs first, and one without an order last.
            let order = option("saveOrder")?.and_then(|order| order.as_integer()).unwrap_or(i64::MAX);
            let is_cache = option("store")?.is_some_and(|store| store.as_text() == Some("cache"));
            sinks.push(((!is_cache, order), index));
        }
        if sinks.is_empty() {
            return Err("The flow has no sink. Add one.".to_owned().into());
        }
        sinks.sort_unstable();
        self.count_readers(&sinks.iter().map(|(_, index)| *index).collect::<Vec<_>>())?;
        let groups = sinks.chunk_by(|one, other| one.0 == other.0);
        Ok(groups
            .map(|group| group.iter().map(|(_, index)| flow.steps[*index].name.clone()).collect())
            .collect())
    }

    /// Binds a sink, and whatever it needs that is not bound yet.
    pub fn sink(&mut self, name: &str, environment: &mut dyn Environment) -> Result<SinkPlan> {
        let (index, _) = self.shared.flow.find(name)?;
        self.bind(index, environment)?;
        self.sinks.remove(&index).ok_or_else(|| format!("'{name}' is no sink.").into())
    }

    /// The rows of any step, under their columns' names. It is for a new binder.
    pub fn preview(mut self, name: &str, environment: &mut dyn Environment) -> Result<LogicalPlan> {
        let stream @ (index, _) = self.shared.flow.find(name)?;
        self.count_readers(&[index])?;
        self.readers.insert(stream, 1);
        self.bind(index, environment)?;
        match self.sinks.remove(&index) {
            Some(sink) => sink.without_marks(),
            None => steps::sink::under_own_names(&self.take(stream)?),
        }
    }

    fn count_readers(&mut self, targets: &[usize]) -> Result<()> {
        let flow = &self.shared.flow;
        for index in flow.ordered(targets)? {
            flow.needs(index)?.into_iter().for_each(|stream| *self.readers.entry(stream).or_default() += 1);
        }
        Ok(())
    }

    fn bind(&mut self, target: usize, environment: &mut dyn Environment) -> Result<()> {
        let flow = self.shared.flow.clone();
        for index in flow.ordered(&[target])? {
            let Placed { step, name, .. } = &*flow.steps[index];
            if !std::mem::replace(&mut self.is_bound[index], true) {
                self.bind_step(index, environment).map_err(|error| error.at(&step.place).in_step(name))?;
            }
        }
        Ok(())
    }

    fn take(&mut self, stream: (usize, usize)) -> Result<Stream> {
        let left =
            self.readers.get_mut(&stream).map_or(0, |left| std::mem::replace(left, left.saturating_sub(1)));
        match self.outputs.remove(&stream) {
            Some(Output::Plan(own)) => Ok(own),
            Some(Output::Kept(own, table)) => {
                self.outputs.extend((left > 1).then(|| (stream, Output::Kept(own.clone(), table.clone()))));
                own.reading(table, &mut self.shared.ids)
            }
            None => Err(Error::from(format!(
                "'{}' is a sink, so it gives no rows to another step.",
                self.shared.flow.steps[stream.0].name
            ))),
        }
    }

    fn bind_step(&mut self, index: usize, environment: &mut dyn Environment) -> Result<()> {
        let placed = self.shared.flow.steps[index].clone();
        let needs = self.shared.flow.needs(index)?.into_iter().take(placed.step.inputs.len());
        let inputs = needs.map(|stream| self.take(stream)).collect::<Result<Vec<_>>>()?;
        let wanted: Vec<_> = (0..placed.step.outputs.len().max(1))
            .map(|output| self.readers.get(&(index, output)).copied().unwrap_or(0))
            .collect();
        let mut context = Context::new(&mut self.shared, environment, &placed);
        if placed.step.is("sink") {
            self.sinks.insert(index, steps::sink::bind(&mut context, inputs)?);
            return Ok(());
        }
        for (output, stream) in steps::bind(&mut context, inputs, &wanted)? {
            let own = match wanted[output] > 1 || stream.depth >= DEEPEST_PLAN {
                true => environment.keep(stream.stored(None)?).map(|table| Output::Kept(stream, table))?,
                false => Output::Plan(stream),
            };
            self.outputs.insert((index, output), own);
        }
        Ok(())
    }
}
