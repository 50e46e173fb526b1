//! Aggregate and pivot.

use datafusion::arrow::datatypes::DataType::Utf8;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ident;
use gristmill_flow_functions::{Typed, call};

use super::Context;
use super::context::values;
use crate::Result;
use crate::binder::{Assigned, Reductions};
use crate::stream::{Column, Stream};

const MOST_PIVOT_VALUES: usize = 1000;

/// The columns of `groupBy`, which it adds to the plan.
fn keys(context: &mut Context, stream: &mut Stream) -> Result<Vec<Column>> {
    let arguments = context.step.clause("groupBy").unwrap_or_default();
    let keys = context.scope(&[stream]).assignments(arguments, true)?;
    let keys = keys
        .into_iter()
        .map(|key| Ok(Assigned { value: key.value.settled()?, ..key }))
        .collect::<Result<_>>()?;
    context.columns(stream, keys)
}

/// One row for each group, in the order of the keys.
fn grouped(
    context: &mut Context,
    stream: Stream,
    keys: Vec<Column>,
    reductions: Reductions,
    all: Vec<Assigned>,
) -> Result<Stream> {
    let mut ids: Vec<String> = Vec::new();
    keys.iter().for_each(|key| ids.extend((!ids.contains(&key.id)).then(|| key.id.clone())));
    for own in &all {
        if own
            .value
            .expr
            .column_refs()
            .iter()
            .any(|used| !reductions.has(&used.name) && !ids.contains(&used.name))
        {
            return Err(format!(
                "'{}' uses a column that is neither grouped nor within a function such as sum() or first().",
                own.name
            )
            .into());
        }
    }
    let mut stream = reductions.aggregate(stream, &ids, context.ids())?;
    (stream.columns, stream.marks, stream.order) =
        (keys, Vec::new(), ids.iter().map(|id| ident(id).sort(true, true)).collect());
    let columns = context.columns(&mut stream, all)?;
    stream.columns.extend(columns);
    Ok(stream)
}

pub(super) fn aggregate(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let (keys, locals, arguments) =
        (keys(context, &mut stream)?, context.locals(&mut stream)?, &context.step.arguments);
    let mut scope = context.scope(&[&stream]);
    (scope.locals, scope.reductions) = (locals, Some(Reductions::default()));
    let all = scope.assignments(arguments, false)?;
    let (reductions, is_open) = (
        scope.reductions.take().unwrap_or_default(),
        scope.is_open && arguments.iter().any(|own| own.clause("each").is_some()),
    );
    grouped(context, Stream { is_open, ..stream }, keys, reductions, all)
}

fn constants(array: &dyn datafusion::arrow::array::Array) -> Result<Vec<Typed>> {
    (0..array.len()).map(|at| Ok(Typed::literal(ScalarValue::try_from_array(array, at)?))).collect()
}

pub(super) fn pivot(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let (by, arguments) =
        (values(context.step.clause("pivotBy").unwrap_or_default()), &context.step.arguments);
    let key = by.first().ok_or_else(|| "A pivot needs pivotBy(COLUMN).".to_owned())?;
    let stated = match by
        .get(1)
        .map(|list| context.scope(&[]).constant(list))
        .transpose()?
        .as_ref()
        .and_then(Typed::constant)
    {
        Some(ScalarValue::List(list)) => constants(&list.value(0))?,
        _ => Vec::new(),
    };
    let is_drifted = stated.is_empty();
    let pivot_values = if is_drifted {
        let table = context.keep(&stream)?;
        let mut own = stream.clone().reading(table.clone(), context.ids())?;
        let mut scope = context.scope(&[&own]);
        scope.environment = None;
        let value = scope.bind(key)?.settled()?;
        let id = own.compute([value], context.ids())?.remove(0);
        let distinct = own.with_plan(|plan| {
            plan.project([ident(&id)])?
                .distinct()?
                .sort([ident(&id).sort(true, true)])?
                .limit(0, Some(MOST_PIVOT_VALUES + 1))
        })?;
        stream = stream.reading(table, context.ids())?;
        constants(context.environment.collect(distinct.plan)?.column(0))?
    } else {
        stated
    };
    if pivot_values.len() > MOST_PIVOT_VALUES {
        return Err(format!("The pivot's key has more than {MOST_PIVOT_VALUES} values. List those that you want, or filter the rows.").into());
    }
    let (naming, is_lateral) = (context.option("columnNaming")?, context.option("lateral")? != false);
    let (keys, key) = (keys(context, &mut stream)?, context.scope(&[&stream]).bind(key)?);
    let (key, mut cells) = (stream.compute_one(key, context.ids())?, Vec::new());
    let mut scope = context.scope(&[&stream]);
    let mut reductions = Reductions::default();
    // Each cell's arguments are computed for every row.
    scope.environment = None;
    for value in pivot_values {
        reductions.filter = Some(call("===", [key.clone(), value.clone()])?.expr);
        let has_rows = call(
            "greater",
            [reductions.bind("count", Vec::new(), &mut scope.shared.ids)?, Typed::literal(0)],
        )?;
        scope.reductions = Some(reductions);
        let label = value.to(&Utf8)?.as_text().unwrap_or("null").to_owned();
        for (position, own) in scope.assignments(arguments, false)?.into_iter().enumerate() {
            let parts: Vec<_> = naming
                .as_str()
                .unwrap_or("$N$V")
                .split("$V")
                .map(|part| part.replace("$N", &own.name))
                .collect();
            cells.push((
                position,
                Assigned {
                    is_drifted,
                    ..Assigned::new(parts.join(&label), call("iif", [has_rows.clone(), own.value])?)
                },
            ));
        }
        reductions = scope.reductions.take().unwrap_or_default();
    }
    cells.sort_by_key(|(position, _)| if is_lateral { 0 } else { *position });
    stream.is_open = is_drifted && context.environment.is_rehearsal();
    grouped(context, stream, keys, reductions, cells.into_iter().map(|(_, cell)| cell).collect())
}
