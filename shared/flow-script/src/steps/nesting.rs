//! The steps that take values apart or put them together: flatten, unpivot, parse and stringify.

use datafusion::arrow::datatypes::DataType::{Int32, Utf8};
use datafusion::common::{Column, NullHandling, UnnestOptions};
use datafusion::logical_expr::Expr as Engine;
use gristmill_flow_functions::documents::{self, Format};
use gristmill_flow_functions::{Typed, call, lambda, member, structure, types};

use super::context::values;
use super::{Context, columns};
use crate::binder::Assigned;
use crate::stream::{Stream, rising};
use crate::syntax::{Argument, Expr, Node};
use crate::{Error, Result};

/// A row for each item of `array`, which becomes the column `item`. With `keeps_empty`, no items give a null.
pub(super) fn unnest(
    context: &mut Context,
    mut stream: Stream,
    array: Typed,
    item: &str,
    keeps_empty: bool,
) -> Result<Stream> {
    let (array, index) = (stream.compute_one(array, context.ids())?, context.ids().next(&Int32));
    let lists = [array.expr.clone().alias(item), lambda::indexes(array)?.expr.alias(&index)];
    let all: Vec<_> = stream.plan.schema().columns().into_iter().map(Engine::Column).chain(lists).collect();
    let options = UnnestOptions::new().with_null_handling(if keeps_empty {
        NullHandling::PreserveAndExpandEmpty
    } else {
        NullHandling::Drop
    });
    stream.order.push(rising(&index));
    stream.with_plan(|plan| {
        plan.project(all)?
            .unnest_columns_with_options([item, &index].map(Column::new_unqualified).into(), options)
    })
}

/// A path's beginnings, the shortest first.
fn prefixes(path: &Expr) -> Vec<&Expr> {
    let mut all: Vec<_> = std::iter::successors(Some(path), |own| {
        if let Node::Member(owner, _) = &own.node { Some(owner) } else { None }
    })
    .collect();
    all.reverse();
    all
}

pub(super) fn flatten(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let (mut paths, mut unrolled, mut items) = (Vec::new(), Vec::new(), Vec::new());
    for argument in &context.step.arguments {
        let own = values(argument.clause("unroll").unwrap_or_default());
        paths.extend(own.first().map(|path| (*path, own.get(1).map_or(0, |root| prefixes(root).len()))));
        paths.extend(
            values(argument.clause("unrollMultiple").unwrap_or_default()).into_iter().map(|path| (path, 0)),
        );
    }
    for (level, path, root) in paths.into_iter().flat_map(|(path, root)| {
        prefixes(path).into_iter().enumerate().map(move |(level, own)| (level, own, root))
    }) {
        let mut scope = context.scope(&[&stream]);
        scope.unrolled = unrolled.clone();
        let array = scope.bind(path)?;
        let Some(kind) = types::item_type(&array.kind).filter(|_| !items.contains(&array.expr)) else {
            continue;
        };
        let id = context.ids().next(kind);
        stream = unnest(context, stream, array.clone(), &id, level >= root)?;
        for column in stream.columns.iter_mut().filter(|own| own.value().expr == array.expr) {
            (column.id, column.kind) = (id.clone(), kind.clone());
        }
        let item = Typed::column(&id, kind.clone());
        items.push(item.expr.clone());
        unrolled.push((array, item));
    }
    let all = columns::mapped(context, &mut stream, unrolled)?;
    stream.columns = context.columns(&mut stream, all)?;
    Ok(stream)
}

/// Each column that is not in `ungroupBy` gives a row, with its name as the key.
pub(super) fn unpivot(context: &mut Context, mut stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    let [key, value] = &context.step.declared("output")[..] else {
        return Err(Error::unsupported(
            "Gristmill unpivots into one key and one value: output(KEY as string, VALUE as TYPE).",
        ));
    };
    let arguments = context.step.clause("ungroupBy").unwrap_or_default();
    let mut scope = context.scope(&[&stream]);
    let (mut all, mut cells) = (scope.assignments(arguments, true)?, Vec::new());
    for column in stream.columns.iter().filter(|own| {
        !all.iter()
            .any(|kept| kept.value.expr == own.value().expr && kept.name.eq_ignore_ascii_case(&own.name))
    }) {
        let cell = scope.counted(column.value(), column.value().to(value.data_type())?)?;
        cells.push(structure(vec![
            ("key".into(), Typed::literal(column.name.as_str()).to(key.data_type())?),
            ("value".into(), cell),
        ])?);
    }
    let kind = datafusion::arrow::datatypes::DataType::Struct(
        vec![key.clone().with_name("key"), value.clone().with_name("value")].into(),
    );
    let (kind, id) = (types::plain(&kind), context.ids().next(&types::plain(&kind)));
    stream = unnest(context, stream, call("array", cells)?.to(&types::list(kind.clone()))?, &id, false)?;
    for (field, part) in [(key, "key"), (value, "value")] {
        all.extend(
            member(Typed::column(&id, kind.clone()), part)?.map(|own| Assigned::new(field.name(), own)),
        );
    }
    (stream.columns, stream.is_open) = (context.columns(&mut stream, all)?, false);
    match stream.columns.last().map(|own| own.value().expr.is_not_null()) {
        Some(has_value) if context.is_on("ignoreNullPivots")? => {
            stream.with_plan(|plan| plan.filter(has_value))
        }
        _ => Ok(stream),
    }
}

fn format(context: &mut Context) -> Result<Format> {
    let mut character = |name: &str, usual: u8| match context.option(name)?.as_str().map(str::as_bytes) {
        None => Ok(Some(usual)),
        Some([] | [0]) => Ok(None),
        Some(&[only]) => Ok(Some(only)),
        Some(_) => Err(Error::unsupported(format!("Here, '{name}' must be one ASCII character."))),
    };
    let (delimiter, quote, escape) = (
        character("columnDelimiter", b',')?.unwrap_or(0),
        character("quoteChar", b'"')?,
        character("escapeChar", b'\\')?,
    );
    let (has_header, null) = (
        context.is_on("columnNamesAsHeader")?,
        context.option("nullValue")?.as_str().unwrap_or_default().to_owned(),
    );
    match context.option("format")?.as_str().unwrap_or("json") {
        "json" => Ok(Format::Json),
        "xml" => Ok(Format::Xml),
        "delimited" => Ok(Format::Delimited { delimiter, quote, escape, has_header, null }),
        other => Err(format!("'{other}' is no 'format'. Choose from: json, xml, delimited.").into()),
    }
}

/// Sets a column for each `NAME = VALUE ? TYPE`.
fn convert(
    context: &mut Context,
    stream: Stream,
    change: fn(Typed, &datafusion::arrow::datatypes::DataType, Format) -> Result<Typed, String>,
) -> Result<Stream> {
    let (format, arguments, mut all) = (format(context)?, &context.step.arguments, Vec::new());
    let mut scope = context.scope(&[&stream]);
    for argument in arguments {
        let Argument::Assignment(target, whole) = argument else { continue };
        let (value, kind) =
            if let Node::Typed(inner, kind) = &whole.node { (&**inner, kind) } else { (whole, &Utf8) };
        for own in scope.assignments(&[Argument::Assignment(target.clone(), value.clone())], false)? {
            let changed = change(own.value.clone(), kind, format.clone())
                .map_err(|cause| Error::from(cause).at(&whole.place))?;
            all.push(Assigned::new(own.name, scope.counted(own.value, changed)?));
        }
    }
    context.set(stream, all)
}

pub(super) fn parse(context: &mut Context, stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    convert(context, stream, documents::parse)
}

pub(super) fn stringify(context: &mut Context, stream: Stream, _: Vec<Stream>) -> Result<Stream> {
    convert(context, stream, |value, _, format| documents::stringify(value, format))
}
