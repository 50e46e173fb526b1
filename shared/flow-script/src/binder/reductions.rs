//! Gathers the aggregates or window functions of one step, and adds them to its plan.

use datafusion::logical_expr::expr::{AggregateFunction, NullTreatment, WindowFunction};
use datafusion::logical_expr::{
    Expr, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, ident,
};
use gristmill_flow_functions::Typed;
use gristmill_flow_functions::aggregate::{self, Reducer, Reduction};

use super::Ids;
use crate::Result;
use crate::stream::Stream;

pub(crate) struct Window {
    pub keys: Vec<Expr>,
    pub order: Vec<SortExpr>,
    /// Without it, a frame ends with the current row's peers.
    pub rows: Option<(WindowFrameBound, WindowFrameBound)>,
}

#[derive(Default)]
pub(crate) struct Reductions {
    pub window: Option<Window>,
    /// In a pivot: which rows the next ones take.
    pub filter: Option<Expr>,
    all: Vec<(String, Reduction, Option<Expr>)>,
}

struct Adding<'a>(&'a mut Reductions, &'a mut Ids);

impl Reducer for Adding<'_> {
    fn is_window(&self) -> bool {
        self.0.window.is_some()
    }

    fn add(&mut self, reduction: Reduction) -> Result<Typed, String> {
        let (id, kind) = (self.1.next(&reduction.kind), reduction.kind.clone());
        if self.is_window() && reduction.ranked_by.is_some() {
            return Err(
                "topN() is for an aggregate. In a window, sort the rows and use collect().".to_owned()
            );
        }
        // The engine cannot plan a window that has one function twice.
        let earlier = self.is_window().then(|| self.0.all.iter().find(|(_, own, _)| own.repeats(&reduction)));
        if let Some((id, ..)) = earlier.flatten() {
            return Ok(Typed::column(id, kind));
        }
        self.0.all.push((id.clone(), reduction, self.0.filter.clone()));
        Ok(Typed::column(&id, kind))
    }
}

impl Reductions {
    pub fn of_window(window: Window) -> Self {
        Self { window: Some(window), ..Self::default() }
    }

    pub fn bind(&mut self, name: &str, values: Vec<Typed>, ids: &mut Ids) -> Result<Typed> {
        Ok(aggregate::bind(name, values, &mut Adding(self, ids))?)
    }

    pub fn has(&self, id: &str) -> bool {
        self.all.iter().any(|(own, ..)| own == id)
    }

    /// The engine takes each argument as a column, so that it is computed once.
    fn with_columns(&mut self, stream: &mut Stream, ids: &mut Ids) -> Result<()> {
        let values =
            self.all.iter_mut().flat_map(|(_, own, _)| own.arguments.iter_mut().chain(&mut own.ranked_by));
        let mut values: Vec<_> = values.filter(|value| value.constant().is_none()).collect();
        let computed = stream.compute(values.iter().map(|value| (**value).clone()), ids)?;
        values.iter_mut().zip(computed).for_each(|(value, id)| value.expr = ident(id));
        Ok(())
    }

    /// The plan then has only `keys` and the results.
    pub fn aggregate(mut self, mut stream: Stream, keys: &[String], ids: &mut Ids) -> Result<Stream> {
        self.with_columns(&mut stream, ids)?;
        let mut exprs = Vec::new();
        for (id, own, filter) in self.all {
            let WindowFunctionDefinition::AggregateUDF(function) = own.function else { continue };
            let ranks = own
                .ranked_by
                .filter(|rank| rank.constant().is_none())
                .map(|rank| rank.expr.sort(false, false));
            let order =
                ranks.into_iter().chain(stream.order.iter().filter(|_| own.is_ordered).cloned()).collect();
            let (arguments, nulls) = (
                own.arguments.into_iter().map(|value| value.expr).collect(),
                own.ignores_nulls.then_some(NullTreatment::IgnoreNulls),
            );
            exprs.push(
                Expr::AggregateFunction(AggregateFunction::new_udf(
                    function,
                    arguments,
                    own.is_distinct,
                    filter.map(Box::new),
                    order,
                    nulls,
                ))
                .alias(id),
            );
        }
        if keys.is_empty() && exprs.is_empty() {
            exprs.push(
                datafusion::functions_aggregate::count::count_all()
                    .alias(ids.next(&datafusion::arrow::datatypes::DataType::Int64)),
            );
        }
        let stream = stream.with_plan(|plan| plan.aggregate(keys.iter().map(ident), exprs))?;
        // The engine would move a constant condition ahead of it, where that cannot drop its one row.
        if keys.is_empty() { stream.with_plan(|plan| plan.limit(0, Some(1))) } else { Ok(stream) }
    }

    pub fn window(mut self, mut stream: Stream, ids: &mut Ids) -> Result<Stream> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        self.with_columns(&mut stream, ids)?;
        let Some(window) = self.window else { return Ok(stream) };
        let (unbounded, mut exprs) = (|| datafusion::common::ScalarValue::UInt64(None), Vec::new());
        for (id, own, _) in self.all {
            let ignores_frame = matches!(&own.function, WindowFunctionDefinition::WindowUDF(function) if !function.name().ends_with("_value"));
            let has_peers =
                window.rows.is_none() && !window.order.is_empty() && !(ignores_frame && own.is_ordered);
            let frame = match window.rows.clone().filter(|_| !ignores_frame) {
                Some((start, end)) => WindowFrame::new_bounds(WindowFrameUnits::Rows, start, end),
                None if has_peers => WindowFrame::new(Some(false)),
                None if ignores_frame => {
                    WindowFrame::new_bounds(WindowFrameUnits::Rows, Preceding(unbounded()), CurrentRow)
                }
                None => WindowFrame::new_bounds(
                    WindowFrameUnits::Rows,
                    Preceding(unbounded()),
                    Following(unbounded()),
                ),
            };
            // Rows that the window does not tell apart keep their order.
            let breaks_ties = !has_peers && (own.is_ordered || (window.rows.is_some() && !ignores_frame));
            let mut function = WindowFunction::new(
                own.function,
                own.arguments.into_iter().map(|value| value.expr).collect(),
            );
            let settings = &mut function.params;
            settings.order_by =
                window.order.iter().chain(stream.order.iter().filter(|_| breaks_ties)).cloned().collect();
            (settings.partition_by, settings.window_frame, settings.distinct) =
                (window.keys.clone(), frame, own.is_distinct);
            exprs.push((settings.order_by.len(), Expr::from(function).alias(id)));
        }
        // The functions of one node must have one order. The longer order serves the shorter too.
        exprs.sort_by_key(|(keys, _)| std::cmp::Reverse(*keys));
        let mut nodes = exprs.chunk_by(|one, other| one.0 == other.0);
        stream.with_plan(|plan| {
            nodes.try_fold(plan, |plan, node| plan.window(node.iter().map(|(_, own)| own.clone())))
        })
    }
}
