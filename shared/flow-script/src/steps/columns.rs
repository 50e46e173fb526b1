//! Select, derived column and cast.

use std::collections::HashSet;

use gristmill_flow_functions::{Typed, call, marks, types};

use super::{Context, nesting, source};
use crate::Result;
use crate::binder::Assigned;
use crate::stream::{Mark, Stream};

/// What the step's `mapColumn` gives, or else every column. `unrolled` is a flatten's.
pub(super) fn mapped(
    context: &mut Context,
    stream: &mut Stream,
    unrolled: Vec<(Typed, Typed)>,
) -> Result<Vec<Assigned>> {
    let [skips_inputs, skips_outputs] =
        [context.is_on("skipDuplicateMapInputs")?, context.is_on("skipDuplicateMapOutputs")?];
    let Some(mappings) = context.step.clause("mapColumn").filter(|all| !all.is_empty()) else {
        let mut names = HashSet::new();
        let kept = stream
            .columns
            .iter()
            .filter(|own| names.insert(own.name.to_lowercase()) || !(skips_inputs || skips_outputs));
        return Ok(kept.map(Assigned::of).collect());
    };
    let mut scope = context.scope(&[stream]);
    scope.unrolled = unrolled;
    let mut all = scope.assignments(mappings, true)?;
    stream.is_open = scope.is_open && mappings.iter().any(|own| own.clause("each").is_some());
    let (mut inputs, mut names) = (HashSet::new(), HashSet::new());
    all.retain(|own| {
        let is_repeated_input = own.value.constant().is_none() && !inputs.insert(own.value.expr.to_string());
        !(skips_inputs && is_repeated_input) && (names.insert(own.name.to_lowercase()) || !skips_outputs)
    });
    Ok(all)
}

pub(super) fn select(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let all = mapped(context, &mut stream, Vec::new())?;
    stream.columns = context.columns(&mut stream, all)?;
    Ok(stream)
}

pub(super) fn derive(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let (locals, arguments) = (context.locals(&mut stream)?, &context.step.arguments);
    let mut scope = context.scope(&[&stream]);
    (scope.locals, scope.unfolded) = (locals, Some(Vec::new()));
    let all = scope.assignments(arguments, false)?;
    let (unfolded, is_open) = (scope.unfolded.take(), scope.is_open);
    for (array, item) in unfolded.into_iter().flatten() {
        stream = nesting::unnest(context, stream, array, &item, true)?;
    }
    context.set(Stream { is_open, ..stream }, all)
}

pub(super) fn cast(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let (mut all, mut errors) = (Vec::new(), Vec::new());
    for field in context.step.declared("output") {
        let mut scope = context.scope(&[&stream]);
        let column = scope.column(None, field.name())?.cloned();
        let before = column.as_ref().map_or(Typed::null(field.data_type().clone()), |own| own.value());
        let after =
            scope.counted(before.clone(), source::converted(before.clone(), &field, &Default::default())?)?;
        let after = stream.compute_one(after, context.ids())?;
        let is_lost = Typed::new(
            before.expr.is_not_null().and(after.expr.clone().is_null()),
            datafusion::arrow::datatypes::DataType::Boolean,
        )?;
        let message = format!("'{}' is not of the type {}.", field.name(), types::name(field.data_type()));
        errors.push((field.name().clone(), call("iif", [is_lost, Typed::literal(message)])?));
        all.push(Assigned {
            source: column.and_then(|own| own.source),
            ..Assigned::new(field.name(), after)
        });
    }
    if context.is_on("errors")? {
        let errors = marks::with_errors(stream.mark(Mark::Errors), errors)?;
        stream.set_mark(Mark::Errors, errors, context.ids())?;
    }
    context.set(stream, all)
}
