//! Comparisons, conditions and nulls.

use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::DataType::*;
use datafusion::functions::{core, string};
use datafusion::logical_expr::{Case, Expr, Operator, ScalarUDF, binary_expr};

use crate::function::Takes::{Any, Flag, Text};
use crate::function::{Arguments, Function};
use crate::{Result, Typed, call, types};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("true", &[], |_| Ok(Typed::literal(true))),
    Function::new("false", &[], |_| Ok(Typed::literal(false))),
    Function::new("null", &[], |_| Ok(Typed::null(Null))),
    Function::new("and", &[Flag, Flag], |given| operation(Operator::And, given.take()?)),
    Function::new("or", &[Flag, Flag], |given| operation(Operator::Or, given.take()?)),
    Function::new("xor", &[Flag, Flag], |given| operation(Operator::NotEq, given.take()?)),
    Function::new("not", &[Flag], |given| given.take().and_then(|[value]| Typed::new(!value.expr, Boolean))),
    Function::new("isNull", &[Any], |given| {
        given.take().and_then(|[value]| Typed::new(value.expr.is_null(), Boolean))
    }),
    Function::new("equals", &[Any, Any], |given| comparison(Operator::Eq, given)),
    Function::new("===", &[Any, Any], |given| comparison(Operator::IsNotDistinctFrom, given)),
    Function::new("notEquals", &[Any, Any], |given| comparison(Operator::NotEq, given)),
    Function::new("greater", &[Any, Any], |given| comparison(Operator::Gt, given)),
    Function::new("greaterOrEqual", &[Any, Any], |given| comparison(Operator::GtEq, given)),
    Function::new("lesser", &[Any, Any], |given| comparison(Operator::Lt, given)),
    Function::new("lesserOrEqual", &[Any, Any], |given| comparison(Operator::LtEq, given)),
    Function::new("equalsIgnoreCase", &[Text, Text], |given| {
        let [left, right] = given.take()?.map(|text| Typed::native(string::lower(), vec![text], Utf8));
        operation(Operator::Eq, [left?, right?])
    }),
    Function::new("between", &[Any, Any, Any], |given| {
        let [value, least, most] = given.take()?;
        call("and", [call("greaterOrEqual", [value.clone(), least])?, call("lesserOrEqual", [value, most])?])
    }),
    Function::new("compare", &[Any, Any], |given| {
        let outcomes = [("lesser", -1), ("equals", 0), ("greater", 1)];
        let cases =
            outcomes.map(|(test, sign)| Ok([call(test, given.values.clone())?, Typed::literal(sign)]));
        call("case", cases.into_iter().collect::<Result<Vec<_>>>()?.concat())
    }),
    Function::new("greatest", &[Any], |given| extreme(core::greatest(), given)).repeated(),
    Function::new("least", &[Any], |given| extreme(core::least(), given)).repeated(),
    Function::new("iif", &[Flag, Any, Any], case).optional(1),
    Function::new("case", &[Flag, Any], case).repeated(),
    Function::new("coalesce", &[Any], coalesce).repeated(),
    Function::new("iifNull", &[Any], coalesce).repeated(),
];

fn operation(operator: Operator, [left, right]: [Typed; 2]) -> Result<Typed> {
    Typed::new(binary_expr(left.expr, operator, right.expr), Boolean)
}

/// As in Spark, a string takes the type of what it is compared with.
fn comparison(operator: Operator, given: Arguments) -> Result<Typed> {
    let pair = given.take::<2>()?;
    let kind = match (&pair[0].kind, &pair[1].kind) {
        (Null, Null) => Some(Utf8),
        (Utf8, Decimal128(..)) | (Decimal128(..), Utf8) => Some(Float64),
        (Utf8, other) | (other, Utf8) if !other.is_nested() && *other != Null => Some(other.clone()),
        (Boolean, other) | (other, Boolean) if other.is_numeric() => Some(other.clone()),
        (left, right) => types::common(left, right),
    };
    let Some(kind) = kind else {
        let [left, right] = pair.map(|value| types::name(&value.kind));
        return Err(format!("The types {left} and {right} cannot be compared. Convert one of them."));
    };
    let convert = |value: Typed| match value.to(&kind)? {
        // Arrow puts -0.0 before 0.0.
        float if kind.is_floating() => call("add", [float, Typed::literal(0f32)]),
        // Arrow compares maps only as their text.
        map if types::entry_types(&kind).is_some() => map.to(&Utf8),
        other => Ok(other),
    };
    let [left, right] = pair.map(convert);
    operation(operator, [left?, right?])
}

fn extreme(function: std::sync::Arc<ScalarUDF>, given: Arguments) -> Result<Typed> {
    let given = given.unified()?;
    match given.kind(0) {
        Null => Ok(Typed::null(Null)),
        kind => given.native(function, kind),
    }
}

fn case(given: Arguments) -> Result<Typed> {
    let (mut conditions, mut values, mut rest) = (Vec::new(), Vec::new(), given.values.into_iter());
    while let Some(first) = rest.next() {
        match rest.next() {
            Some(value) => {
                conditions
                    .push(Flag.convert(first).map_err(|cause| format!("A condition does not fit. {cause}"))?);
                values.push(value);
            }
            None => values.push(first),
        }
    }
    let (values, kind) = Typed::unify(values)?;
    if kind == Null {
        return Ok(Typed::null(kind));
    }
    let mut values = values.into_iter().map(|value| Box::new(value.expr));
    let branches = conditions.into_iter().map(|test| Box::new(test.expr)).zip(values.by_ref()).collect();
    Typed::new(Expr::Case(Case::new(None, branches, values.next())), kind)
}

/// DataFusion's own evaluates an argument twice.
fn coalesce(given: Arguments) -> Result<Typed> {
    let given = given.unified()?;
    let kind = given.kind(0);
    given.kernel(kind, |call| {
        (1..call.arguments.len()).try_fold(call.array(0)?, |found, next| match found.null_count() {
            0 => Ok(found),
            _ => Ok(zip(&is_not_null(&found)?, &found, &call.array(next)?)?),
        })
    })
}
