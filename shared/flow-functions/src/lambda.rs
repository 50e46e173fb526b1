//! The functions that take an expression, such as `map(items, #item + 1)`.
//!
//! The expression is evaluated once for all the items of a batch, beside the columns that it names.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::interleave;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Int64Type, Schema, SchemaRef};
use datafusion::common::exec_err;
use datafusion::physical_expr::PhysicalExpr;

use crate::function::{Takes, check_count};
use crate::kernel::{Call, Outcome, kernel, nest, pick, unique, unique_kernel};
use crate::typed::compile;
use crate::{Result, Typed, call, types};

pub const NAMES: [&str; 11] = [
    "contains",
    "filter",
    "find",
    "map",
    "mapAssociation",
    "mapIf",
    "mapIndex",
    "mapLoop",
    "reassociate",
    "reduce",
    "sort",
];
const LONGEST_LOOP: i64 = 100_000;

/// `#item` or the like. While the expression is evaluated, it is the column `id`.
#[derive(Clone)]
pub struct Variable {
    pub name: &'static str,
    pub id: String,
    pub kind: DataType,
}

/// A call's arguments, which only the function knows how to bind.
pub trait Unbound {
    type Error: From<String>;

    fn count(&self) -> usize;

    fn bind(&mut self, index: usize, variables: &[Variable]) -> Result<Typed, Self::Error>;

    /// The type of a column, or of an outer variable, that an argument names.
    fn kind_of(&self, id: &str) -> DataType;
}

fn variable(name: &'static str, kind: &DataType) -> Variable {
    Variable { name, id: unique(name), kind: kind.clone() }
}

/// An expression over its variables, and then over the arguments of its kernel from `first` on.
struct Body {
    expr: Arc<dyn PhysicalExpr>,
    schema: SchemaRef,
    first: usize,
}

impl Body {
    /// The kernel that runs `body` on `arguments`.
    fn kernel(
        unbound: &impl Unbound,
        (body, variables): (Typed, &[Variable]),
        mut arguments: Vec<Typed>,
        kind: DataType,
        run: fn(&Call, &Self) -> Outcome,
    ) -> Result<Typed> {
        let mut outer: Vec<_> =
            body.expr.column_refs().into_iter().map(|column| column.name.clone()).collect();
        outer.retain(|id| variables.iter().all(|own| own.id != *id));
        outer.sort();
        let own = variables.iter().map(|own| types::field(&own.id, own.kind.clone()));
        let schema = Schema::new(
            own.chain(outer.iter().map(|id| types::field(id, unbound.kind_of(id)))).collect::<Vec<_>>(),
        );
        let own = Self {
            expr: compile(&body.expr, schema.clone())?,
            schema: schema.into(),
            first: arguments.len(),
        };
        arguments.extend(outer.iter().map(|id| Typed::column(id, unbound.kind_of(id))));
        // With this in its name, two plans that read alike compute alike.
        let name = format!("lambda {:x}", crc32fast::hash(body.expr.to_string().as_bytes()));
        unique_kernel(&name, body.expr.is_volatile(), arguments, kind, move |call| run(call, &own))
    }

    /// `rows` has the row to which each value of the `variables` belongs.
    fn evaluate(&self, call: &Call, rows: &[usize], mut variables: Vec<ArrayRef>) -> Outcome {
        for outer in &call.arguments[self.first..] {
            variables.push(pick(outer, rows.iter().map(|&row| Some(row.min(outer.len() - 1))))?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows.len()));
        self.expr
            .evaluate(&RecordBatch::try_new_with_options(self.schema.clone(), variables, &options)?)?
            .into_array(rows.len())
    }

    /// For each item of the first argument, with `#item` and `#index`, or with `#key` and `#value`.
    fn each(&self, call: &Call) -> Result<Items, datafusion::common::DataFusionError> {
        let lists = call.spans(0);
        let ranges: Vec<_> = (0..call.rows).map(|row| lists.at(row)).collect();
        let all = || {
            ranges.iter().enumerate().flat_map(|(row, range)| {
                range.clone().unwrap_or_default().zip(1..).map(move |own| (row, own))
            })
        };
        let items = pick(&lists.items, all().map(|(_, (at, _))| Some(at)))?;
        let variables = match call.arguments[0].data_type() {
            Map(..) => items.as_struct().columns().to_vec(),
            _ => vec![
                items.clone(),
                Arc::new(Int32Array::from_iter_values(all().map(|(_, (_, index))| index))),
            ],
        };
        let results = self.evaluate(call, &all().map(|(row, _)| row).collect::<Vec<_>>(), variables)?;
        Ok(Items {
            lengths: ranges.iter().map(|range| Some(range.as_ref()?.len())).collect(),
            items,
            results,
        })
    }
}

struct Items {
    lengths: Vec<Option<usize>>,
    items: ArrayRef,
    results: ArrayRef,
}

impl Items {
    /// Those of `values` whose test is true, as lists.
    fn kept(&self, call: &Call, tests: &ArrayRef, values: &ArrayRef) -> Outcome {
        let (tests, mut next) = (tests.as_boolean(), 0..);
        call.make_lists(&[values], |row, items| {
            let own = next.by_ref().take(self.lengths[row]?);
            items.extend(own.filter(|&at| tests.is_valid(at) && tests.value(at)).map(|at| (0, at)));
            Some(())
        })
    }
}

/// `name` is one of [`NAMES`].
pub fn bind<U: Unbound>(name: &str, unbound: &mut U) -> Result<Typed, U::Error> {
    let count = [("mapIf", 3), ("reduce", 4)].iter().find(|(own, _)| *own == name).map_or(2, |own| own.1);
    check_count(name, unbound.count(), count, count)?;
    let (first, unfit) =
        (unbound.bind(0, &[])?, |cause| format!("Argument 1 of {name}() does not fit. {cause}"));
    let list = match name {
        "mapAssociation" | "reassociate" => return of_map(name, first, unbound),
        "mapLoop" => counting(Takes::Whole.convert(first).map_err(unfit)?)?,
        _ => Takes::Array.convert(first).map_err(unfit)?,
    };
    let (kind, item) = (list.kind.clone(), types::item_type(&list.kind).cloned().unwrap_or(Null));
    let variables = [variable("item", &item), variable("index", &Int32)];
    let mut test = |index| Ok::<_, U::Error>(Takes::Flag.convert(unbound.bind(index, &variables)?)?);
    Ok(match name {
        "reduce" => return reduce(list, &item, unbound),
        "sort" => {
            let variables = [variable("item1", &item), variable("item2", &item)];
            let order = Takes::Whole.convert(unbound.bind(1, &variables)?)?;
            Body::kernel(unbound, (order, &variables), vec![list], kind, sort)?
        }
        "filter" | "find" | "contains" => {
            let test = test(1)?;
            let kept = Body::kernel(unbound, (test, &variables), vec![list], kind, |call, body| {
                body.each(call).and_then(|all| all.kept(call, &all.results, &all.items))
            })?;
            match name {
                "find" => call("at", [kept, Typed::literal(1)])?,
                "contains" => call("greater", [call("size", [kept])?, Typed::literal(0)])?,
                _ => kept,
            }
        }
        "mapIf" => {
            let (test, value) = (test(1)?, unbound.bind(2, &variables)?);
            let kind = types::list(value.kind.clone());
            let both = crate::structure(vec![("test".into(), test), ("value".into(), value)])?;
            Body::kernel(unbound, (both, &variables), vec![list], kind, |call, body| {
                body.each(call).and_then(|all| {
                    all.kept(call, all.results.as_struct().column(0), all.results.as_struct().column(1))
                })
            })?
        }
        _ => {
            let value = unbound.bind(1, &variables)?;
            let kind = types::list(value.kind.clone());
            Body::kernel(unbound, (value, &variables), vec![list], kind, mapped)?
        }
    })
}

fn mapped(call: &Call, body: &Body) -> Outcome {
    body.each(call).and_then(|all| nest(call.kind, &all.lengths, all.results))
}

/// The indexes of an array's items, as an array.
pub fn indexes(array: Typed) -> Result<Typed> {
    kernel("indexes", vec![array], types::list(Int32), |call| {
        let lists = call.spans(0);
        from_one(call, (0..call.rows).map(|row| Some(lists.at(row)?.len())).collect())
    })
}

fn from_one(call: &Call, lengths: Vec<Option<usize>>) -> Outcome {
    nest(
        call.kind,
        &lengths,
        Arc::new(lengths.iter().flatten().flat_map(|&length| 1..=length as i32).collect::<Int32Array>()),
    )
}

/// The array from 1 to `count`.
fn counting(count: Typed) -> Result<Typed> {
    kernel("counting", vec![count], types::list(Int32), |call| {
        let counts: Vec<_> = (0..call.rows).map(call.wholes(0)).collect();
        if counts.iter().any(|&count| count > Some(LONGEST_LOOP)) {
            return exec_err!("mapLoop() makes at most {LONGEST_LOOP} items.");
        }
        from_one(call, counts.iter().map(|count| count.map(|own| own.max(0) as usize)).collect())
    })
}

fn of_map<U: Unbound>(name: &str, map: Typed, unbound: &mut U) -> Result<Typed, U::Error> {
    let map = if map.kind == Null { map.to(&types::map(Utf8, Null))? } else { map };
    let (key, value) =
        types::entry_types(&map.kind).ok_or_else(|| format!("Argument 1 of {name}() must be a map."))?;
    let variables = [variable("key", key), variable("value", value)];
    let result = unbound.bind(1, &variables)?;
    if name == "mapAssociation" {
        let kind = types::list(result.kind.clone());
        return Ok(Body::kernel(unbound, (result, &variables), vec![map], kind, mapped)?);
    }
    let kind = types::map(key.clone(), result.kind.clone());
    Ok(Body::kernel(unbound, (result, &variables), vec![map], kind, |call, body| {
        let all = body.each(call)?;
        nest(
            call.kind,
            &all.lengths,
            crate::scalar::entries(call.kind, all.items.as_struct().column(0).clone(), all.results)?,
        )
    })?)
}

fn reduce<U: Unbound>(list: Typed, item: &DataType, unbound: &mut U) -> Result<Typed, U::Error> {
    let start = unbound.bind(1, &[])?;
    let mut variables = [variable("acc", &start.kind), variable("item", item), variable("index", &Int32)];
    let mut step = unbound.bind(2, &variables)?;
    // A sum of doubles may start at 0.
    let (_, kind) = Typed::unify(vec![start.clone(), step.clone()])?;
    if kind != start.kind {
        variables[0] = variable("acc", &kind);
        step = unbound.bind(2, &variables)?;
    }
    let total = Body::kernel(
        unbound,
        (step.to(&kind)?, &variables),
        vec![list, start.to(&kind)?],
        kind.clone(),
        fold,
    )?;
    let result = [variable("result", &kind)];
    let last = unbound.bind(3, &result)?;
    let kind = last.kind.clone();
    Ok(Body::kernel(unbound, (last, &result), vec![total], kind, |call, body| {
        body.evaluate(call, &(0..call.rows).collect::<Vec<_>>(), vec![call.array(0)?])
    })?)
}

/// Each round takes the next item of every row that still has one.
fn fold(call: &Call, body: &Body) -> Outcome {
    let (lists, mut totals) = (call.spans(0), call.array(1)?);
    let (mut rows, mut ends) = ((0..call.rows).collect::<Vec<_>>(), vec![(0, 0); call.rows]);
    let mut finished = vec![pick(&totals, [None])?];
    for round in 0.. {
        let item = |row: usize| lists.at(row)?.nth(round);
        let (going, done): (Vec<_>, Vec<_>) = (0..rows.len()).partition(|&at| item(rows[at]).is_some());
        for (position, &at) in done.iter().enumerate().filter(|&(_, &at)| lists.at(rows[at]).is_some()) {
            ends[rows[at]] = (finished.len(), position);
        }
        finished.extend((!done.is_empty()).then(|| pick(&totals, done.into_iter().map(Some))).transpose()?);
        rows = going.iter().map(|&at| rows[at]).collect();
        if rows.is_empty() {
            break;
        }
        let (so_far, items) = (
            pick(&totals, going.into_iter().map(Some))?,
            pick(&lists.items, rows.iter().map(|&row| item(row)))?,
        );
        totals = body.evaluate(
            call,
            &rows,
            vec![so_far, items, Arc::new(Int32Array::from_value(round as i32 + 1, rows.len()))],
        )?;
    }
    Ok(interleave(&finished.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &ends)?)
}

/// A stable quicksort of all rows together, so that each round is one evaluation.
fn sort(call: &Call, body: &Body) -> Outcome {
    let (lists, mut order, mut parts, mut lengths) = (call.spans(0), Vec::new(), Vec::new(), Vec::new());
    for (row, range) in (0..call.rows).map(|row| (row, lists.at(row))) {
        lengths.push(range.as_ref().map(|range| range.len()));
        parts.push((row, order.len()..order.len() + lengths[row].unwrap_or(0)));
        order.extend(range.unwrap_or_default());
    }
    loop {
        parts.retain(|(_, part)| part.len() > 1);
        if parts.is_empty() {
            return nest(call.kind, &lengths, pick(&lists.items, order.into_iter().map(Some))?);
        }
        let pairs = parts.iter().flat_map(|(row, part)| {
            let pivot = part.start.midpoint(part.end);
            part.clone().filter(move |&at| at != pivot).map(move |at| (*row, [at.min(pivot), at.max(pivot)]))
        });
        let (rows, pairs): (Vec<_>, Vec<_>) = pairs.unzip();
        let [earlier, later] =
            [0, 1].map(|side| pick(&lists.items, pairs.iter().map(|pair| Some(order[pair[side]]))));
        let signs = body.evaluate(call, &rows, vec![earlier?, later?])?;
        let mut swaps = signs.as_primitive::<Int64Type>().iter().map(|sign| sign > Some(0));
        for (row, part) in std::mem::take(&mut parts) {
            let (pivot, mut sides) = (part.start.midpoint(part.end), [Vec::new(), Vec::new()]);
            for (at, swaps) in part.clone().filter(|&at| at != pivot).zip(swaps.by_ref()) {
                sides[usize::from((at > pivot) != swaps)].push(order[at]);
            }
            let (middle, placed) =
                (part.start + sides[0].len(), [&sides[0][..], &[order[pivot]], &sides[1]].concat());
            order[part.clone()].copy_from_slice(&placed);
            parts.extend([(row, part.start..middle), (row, middle + 1..part.end)]);
        }
    }
}
