//! Assert, which marks the rows that fail its tests.

use datafusion::arrow::datatypes::DataType::{Boolean, Utf8};
use datafusion::logical_expr::ident;
use gristmill_flow_functions::{Typed, call, marks};

use super::context::values;
use super::{Context, joins};
use crate::binder::{Reductions, Window};
use crate::stream::{Mark, Stream};
use crate::syntax::{Expr, Node};
use crate::{Error, Result};

/// Each test has these arguments: its value, whether nulls pass, its id, which rows it concerns, and its message.
pub(super) fn bind(context: &mut Context, mut stream: Stream, others: Vec<Stream>) -> Result<Stream> {
    let other =
        others.into_iter().next().map(|own| context.keep(&own).map(|table| (own, table))).transpose()?;
    let (tests, mut errors) = (["expectTrue", "expectUnique", "expectExists"], Vec::new());
    for (test, parts) in context
        .step
        .arguments
        .iter()
        .filter_map(|own| tests.iter().find_map(|test| Some((*test, values(own.clause(test)?)))))
    {
        let subject = *parts.first().ok_or_else(|| format!("{test}() needs a value."))?;
        let mut scope = context.scope(&[&stream]);
        let mut part = |index: usize| {
            Ok::<_, Error>(
                parts.get(index).map(|own| scope.bind(own)).transpose()?.filter(|own| !own.is_null()),
            )
        };
        let (nulls_pass, id) = (part(1)?.and_then(|own| own.as_flag()) == Some(true), part(2)?);
        let id =
            id.as_ref().and_then(Typed::as_text).map_or(format!("assert{}", errors.len() + 1), str::to_owned);
        let (applies, message) =
            (part(3)?.unwrap_or(Typed::literal(true)), part(4)?.unwrap_or(Typed::literal("")));
        let holds;
        (stream, holds) = match (test, &other) {
            ("expectTrue", _) => scope.condition(subject).map(|holds| (stream.clone(), holds))?,
            ("expectUnique", _) => unique(context, stream, subject, &applies, nulls_pass)?,
            (_, Some((other, table))) => {
                let (other, width) =
                    (other.clone().reading(table.clone(), context.ids())?, stream.columns.len());
                let test = context.scope(&[&stream, &other]).condition(subject)?;
                let used = test.expr.column_refs();
                let keys = stream
                    .columns
                    .iter()
                    .filter(|own| nulls_pass && used.iter().any(|column| column.name == own.id));
                let is_excused =
                    keys.fold(Typed::literal(false).expr, |any, own| any.or(own.value().expr.is_null()));
                let (mut stream, is_found) =
                    joins::looked_up(context, (stream, other), test, Some(&|_, _, order| Ok(order)))?;
                stream.columns.truncate(width);
                (stream, Typed::new(is_found.expr.or(is_excused), Boolean)?)
            }
            _ => return Err("expectExists() needs a second stream.".to_owned().into()),
        };
        let fails =
            call("and", [applies, call("not", [call("coalesce", [holds, Typed::literal(nulls_pass)])?])?])?;
        errors.push((id, call("iif", [fails, call("coalesce", [message.to(&Utf8)?, Typed::literal("")])?])?));
    }
    if context.is_on("abort")? {
        let own = stream.compute_one(marks::with_errors(None, errors)?, context.ids())?;
        let passes = marks::aborting(&context.placed.name, own)?;
        // Behind a count, no later filter can spare a row its test.
        stream = stream.with_plan(|plan| plan.filter(passes.expr))?;
        stream.plan = crate::Tally::over(stream.plan, context.environment.rows_of(&context.placed.name));
    } else {
        let all = marks::with_errors(stream.mark(Mark::Errors), errors)?;
        stream.set_mark(Mark::Errors, all, context.ids())?;
    }
    Ok(stream)
}

/// Every row of a repeated key fails. Several columns come as an array.
fn unique(
    context: &mut Context,
    mut stream: Stream,
    subject: &Expr,
    applies: &Typed,
    nulls_pass: bool,
) -> Result<(Stream, Typed)> {
    let parts = match &subject.node {
        Node::Call(name, items) if name == "array" => values(items),
        _ => vec![subject],
    };
    let mut scope = context.scope(&[&stream]);
    let keys = parts.into_iter().map(|part| scope.bind(part)).collect::<Result<Vec<_>>>()?;
    let keys = context.keys(&mut stream, keys)?;
    let mut counts = Reductions::of_window(Window {
        keys: keys.iter().map(ident).collect(),
        order: Vec::new(),
        rows: None,
    });
    let is_alone = call(
        "lesserOrEqual",
        [counts.bind("countIf", vec![applies.clone()], context.ids())?, Typed::literal(1)],
    )?;
    let holds =
        keys.iter().filter(|_| nulls_pass).fold(is_alone.expr, |any, key| any.or(ident(key).is_null()));
    Ok((counts.window(stream, context.ids())?, Typed::new(holds, Boolean)?))
}
