//! The functions over many rows: those of an aggregate, and those that only a window has.
//!
//! Each becomes one or more [`Reduction`]s of DataFusion's, which the caller puts into its plan.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::Decimal128Type;
use datafusion::functions_aggregate as aggregates;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::{AggregateUDF, Expr, WindowFunctionDefinition, WindowUDF};

use crate::cast::numbers::fitting;
use crate::function::{Takes, check_count};
use crate::kernel::kernel;
use crate::moments::Moment;
use crate::other_row::other_row;
use crate::types::MOST_DIGITS;
use crate::{Result, Typed, call, structure, types};

/// Each has a form that ends in `If`, and takes a condition first.
const CONDITIONAL: [(&str, &str); 17] = [
    ("avg", "avgIf"),
    ("count", "countIf"),
    ("covariancePopulation", "covariancePopulationIf"),
    ("covarianceSample", "covarianceSampleIf"),
    ("kurtosis", "kurtosisIf"),
    ("max", "maxIf"),
    ("mean", "meanIf"),
    ("min", "minIf"),
    ("skewness", "skewnessIf"),
    ("stddev", "stddevIf"),
    ("stddevPopulation", "stddevPopulationIf"),
    ("stddevSample", "stddevSampleIf"),
    ("sum", "sumIf"),
    ("sumDistinct", "sumDistinctIf"),
    ("variance", "varianceIf"),
    ("variancePopulation", "variancePopulationIf"),
    ("varianceSample", "varianceSampleIf"),
];
const OTHERS: [&str; 10] = [
    "approxDistinctCount",
    "collect",
    "collectUnique",
    "countAll",
    "countAllDistinct",
    "countDistinct",
    "first",
    "isDistinct",
    "last",
    "topN",
];
pub const OF_WINDOWS: [&str; 7] = ["cumeDist", "denseRank", "lag", "lead", "nTile", "rank", "rowNumber"];

pub fn names() -> impl Iterator<Item = &'static str> {
    CONDITIONAL.into_iter().flat_map(<[_; 2]>::from).chain(OTHERS).chain(OF_WINDOWS)
}

pub struct Reduction {
    pub function: WindowFunctionDefinition,
    pub arguments: Vec<Typed>,
    pub kind: DataType,
    pub is_distinct: bool,
    pub ignores_nulls: bool,
    /// Whether its result depends on the order of the rows.
    pub is_ordered: bool,
    /// The rows come by this, the greatest first.
    pub ranked_by: Option<Typed>,
}

impl Reduction {
    fn new(
        function: impl Into<WindowFunctionDefinition>,
        arguments: impl Into<Vec<Typed>>,
        kind: DataType,
    ) -> Self {
        let (function, arguments) = (function.into(), arguments.into());
        Self {
            function,
            arguments,
            kind,
            is_distinct: false,
            ignores_nulls: false,
            is_ordered: false,
            ranked_by: None,
        }
    }

    /// Whether the two always give the same.
    pub fn repeats(&self, other: &Self) -> bool {
        let is_alike = |(one, other): (&Typed, &Typed)| one.expr == other.expr && !one.expr.is_volatile();
        (&self.function, self.is_distinct, self.ignores_nulls)
            == (&other.function, other.is_distinct, other.ignores_nulls)
            && self.arguments.len() == other.arguments.len()
            && self.arguments.iter().zip(&other.arguments).all(is_alike)
    }

    fn ordered(self) -> Self {
        Self { is_ordered: true, ..self }
    }
}

/// The step that computes reductions.
pub trait Reducer {
    fn is_window(&self) -> bool;

    /// Gives the column that will have its result.
    fn add(&mut self, reduction: Reduction) -> Result<Typed>;
}

/// `name` is one of [`names`].
pub fn bind(name: &str, values: Vec<Typed>, reducer: &mut dyn Reducer) -> Result<Typed> {
    // The first may become the result, and the engine needs a type for that.
    let settle = |(index, value): (usize, Typed)| if index == 0 { value.settled() } else { Ok(value) };
    let mut values = values.into_iter().enumerate().map(settle).collect::<Result<Vec<_>>>()?;
    if let Some((plain, _)) = CONDITIONAL.iter().find(|(_, own)| *own == name) {
        check_count(name, values.len(), 1 + usize::from(*plain != "count"), 3)?;
        let test = values.remove(0);
        values.extend(values.is_empty().then(|| Typed::literal(1)));
        values[0] = call("iif", [test, values[0].clone()])?;
        return bind(plain, values, reducer);
    }
    let (least, most) = match name {
        "count" | "countAll" => (0, usize::MAX),
        "countDistinct" | "countAllDistinct" | "isDistinct" => (1, usize::MAX),
        "first" | "last" | "approxDistinctCount" => (1, 2),
        "covariancePopulation" | "covarianceSample" => (2, 2),
        "topN" => (3, 3),
        "lag" | "lead" => (1, 3),
        "nTile" => (0, 1),
        _ if OF_WINDOWS.contains(&name) => (0, 0),
        _ => (1, 1),
    };
    check_count(name, values.len(), least, most)?;
    if OF_WINDOWS.contains(&name) {
        return of_window(name, values, reducer);
    }
    let mut real = |function: Arc<AggregateUDF>| {
        let numbers =
            values.iter().map(|value| Takes::Double.convert(value.clone())).collect::<Result<Vec<_>>>()?;
        reducer.add(Reduction::new(function, numbers, Float64))
    };
    match name {
        "stddev" | "stddevSample" => real(aggregates::stddev::stddev_udaf()),
        "stddevPopulation" => real(aggregates::stddev::stddev_pop_udaf()),
        "variance" | "varianceSample" => real(aggregates::variance::var_samp_udaf()),
        "variancePopulation" => real(aggregates::variance::var_pop_udaf()),
        "covarianceSample" => real(aggregates::covariance::covar_samp_udaf()),
        "covariancePopulation" => real(aggregates::covariance::covar_pop_udaf()),
        "skewness" => real(Moment::function(false)),
        "kurtosis" => real(Moment::function(true)),
        "avg" | "mean" => match values[0].kind {
            // DataFusion's cuts the last decimal, where Spark rounds it.
            Decimal128(precision, scale) => {
                let quotient =
                    call("divide", [bind("sum", values.clone(), reducer)?, bind("count", values, reducer)?])?;
                quotient.to(&Decimal128((precision + 4).min(MOST_DIGITS), (scale + 4).min(MOST_DIGITS as i8)))
            }
            _ => real(aggregates::average::avg_udaf()),
        },
        "sum" | "sumDistinct" => sum(values.remove(0), name == "sumDistinct", reducer),
        "min" | "max" => {
            let function =
                if name == "min" { aggregates::min_max::min_udaf() } else { aggregates::min_max::max_udaf() };
            reducer.add(Reduction::new(function, values.clone(), values[0].kind.clone()))
        }
        "first" | "last" => {
            let ignores_nulls = values.get(1).and_then(Typed::as_flag) == Some(true);
            let function: WindowFunctionDefinition = match (name, reducer.is_window()) {
                ("first", false) => aggregates::first_last::first_value_udaf().into(),
                (_, false) => aggregates::first_last::last_value_udaf().into(),
                ("first", true) => other_row(nth_value::first_value_udwf(), ignores_nulls).into(),
                (_, true) => other_row(nth_value::last_value_udwf(), ignores_nulls).into(),
            };
            reducer.add(Reduction {
                ignores_nulls,
                ..Reduction::new(function, &values[..1], values[0].kind.clone()).ordered()
            })
        }
        "collect" => collect(values.remove(0), None, reducer),
        "collectUnique" => call("distinct", [collect(values.remove(0), None, reducer)?]),
        "topN" => call(
            "slice",
            [
                collect(values[0].clone(), Some(values[1].clone()), reducer)?,
                Typed::literal(1),
                values.remove(2),
            ],
        ),
        "isDistinct" => {
            call("equals", [bind("count", values.clone(), reducer)?, bind("countDistinct", values, reducer)?])
        }
        "approxDistinctCount" => count(values.remove(0), true, reducer),
        "countAllDistinct" => count(tuple(values)?, true, reducer),
        "countAll" => count(Typed::literal(1i64), false, reducer),
        _ => count(unless_any_null(values)?, name == "countDistinct", reducer),
    }
}

fn tuple(values: Vec<Typed>) -> Result<Typed> {
    structure(values.into_iter().enumerate().map(|(index, value)| (index.to_string(), value)).collect())
}

/// One value for them all.
fn unless_any_null(mut values: Vec<Typed>) -> Result<Typed> {
    if values.len() < 2 {
        return Ok(values.pop().unwrap_or(Typed::literal(1i64)));
    }
    let all_there = datafusion::logical_expr::utils::conjunction(
        values.iter().map(|value| value.expr.clone().is_not_null()),
    );
    call("iif", [Typed::new(all_there.unwrap_or_default(), Boolean)?, tuple(values)?])
}

fn count(value: Typed, is_distinct: bool, reducer: &mut dyn Reducer) -> Result<Typed> {
    reducer.add(Reduction { is_distinct, ..Reduction::new(aggregates::count::count_udaf(), [value], Int64) })
}

fn sum(value: Typed, is_distinct: bool, reducer: &mut dyn Reducer) -> Result<Typed> {
    let value = Takes::Number.convert(value)?;
    let (value, kind) = match value.kind {
        Decimal128(precision, scale) => (value, Decimal128((precision + 10).min(MOST_DIGITS), scale)),
        Float32 | Float64 => (value.to(&Float64)?, Float64),
        _ => (value.to(&Int64)?, Int64),
    };
    let total = reducer.add(Reduction {
        is_distinct,
        ..Reduction::new(aggregates::sum::sum_udaf(), [value], kind.clone())
    })?;
    // A sum that has outgrown its digits is null.
    if !matches!(kind, Decimal128(MOST_DIGITS, _)) {
        return Ok(total);
    }
    kernel("fitting", vec![total], kind, |call| {
        let totals = call.values::<Decimal128Type>(0);
        call.make_values::<Decimal128Type>(|row| fitting(totals(row)?, MOST_DIGITS))
    })
}

/// No rows give an empty array.
fn collect(value: Typed, ranked_by: Option<Typed>, reducer: &mut dyn Reducer) -> Result<Typed> {
    let kind = types::list(value.kind.clone());
    let items = reducer.add(Reduction {
        ranked_by,
        ..Reduction::new(aggregates::array_agg::array_agg_udaf(), [value], kind).ordered()
    })?;
    call("coalesce", [items, call("array", [])?])
}

fn of_window(name: &str, values: Vec<Typed>, reducer: &mut dyn Reducer) -> Result<Typed> {
    let constant = |index: usize| match values.get(index).map(|value| value.clone().to(&Int64)).transpose()? {
        None => Ok(Typed::literal(1i64)),
        Some(count) if count.is_null() => Ok(Typed::literal(1i64)),
        Some(count) if count.as_integer() >= Some(i64::from(name == "nTile")) => Ok(count),
        Some(_) => Err(format!("The count of {name}() must be a positive constant or a parameter.")),
    };
    let mut position = |function: Arc<WindowUDF>, arguments: Vec<Typed>, is_ordered| {
        let own: Expr =
            reducer.add(Reduction { is_ordered, ..Reduction::new(function, arguments, UInt64) })?.expr;
        Typed::new(datafusion::logical_expr::cast(own, Int64), Int64)
    };
    match name {
        "rank" => position(rank::rank_udwf(), Vec::new(), false)?.to(&Int32),
        "denseRank" => position(rank::dense_rank_udwf(), Vec::new(), false)?.to(&Int32),
        "rowNumber" => position(row_number::row_number_udwf(), Vec::new(), true)?.to(&Int32),
        "nTile" => position(ntile::ntile_udwf(), vec![constant(0)?], true)?.to(&Int32),
        "cumeDist" => reducer.add(Reduction::new(cume_dist::cume_dist_udwf(), [], Float64)),
        _ => {
            let function = if name == "lag" { lead_lag::lag_udwf() } else { lead_lag::lead_udwf() };
            let (function, rows) = (other_row(function, false), constant(1)?);
            let mut shifted = |value: &Typed| {
                reducer.add(
                    Reduction::new(function.clone(), [value.clone(), rows.clone()], value.kind.clone())
                        .ordered(),
                )
            };
            let value = shifted(&values[0])?;
            match values.get(2) {
                Some(default) => call(
                    "iif",
                    [
                        call("isNull", [shifted(&call("isNull", [values[0].clone()])?)?])?,
                        default.clone(),
                        value,
                    ],
                ),
                None => Ok(value),
            }
        }
    }
}
