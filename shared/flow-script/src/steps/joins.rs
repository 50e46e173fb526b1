//! The steps with several inputs: join, exists, lookup and union.

use datafusion::arrow::datatypes::DataType::{Int32, Int64};
use datafusion::common::JoinType;
use datafusion::logical_expr::{LogicalPlanBuilder, SortExpr};
use gristmill_expression::same_name;
use gristmill_flow_functions::{Typed, call, types};

use super::Context;
use crate::binder::{Reductions, Window};
use crate::stream::{Column, Mark, Stream, rising};
use crate::{Error, Result, RowChange};

fn merge_sources(into: &mut Stream, other: &Stream) {
    let new: Vec<_> = other.sources.iter().filter(|own| !into.sources.contains(own)).cloned().collect();
    into.sources.extend(new);
}

/// The rows come in the left's order, and then in the right's. Only the left's marks are kept.
fn joined(
    context: &mut Context,
    mut left: Stream,
    right: Stream,
    kind: JoinType,
    test: Typed,
) -> Result<Stream> {
    merge_sources(&mut left, &right);
    if !matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti) {
        left.columns.extend(right.columns);
        left.order.extend(right.order);
        left.is_open |= right.is_open;
    }
    // The engine holds its left side in memory, and a flow mostly has the smaller one on its right.
    match context.option("broadcast")? == "left" {
        true => left.with_plan(|plan| plan.join_on(right.plan, kind, [test.expr])),
        false => left.with_plan(|plan| {
            LogicalPlanBuilder::from(right.plan).join_on(plan.build()?, kind.swap(), [test.expr])
        }),
    }
}

pub(super) fn join(context: &mut Context, left: Stream, mut others: Vec<Stream>) -> Result<Stream> {
    if context.option("matchType")? == "fuzzy" {
        return Err(Error::unsupported(
            "Gristmill has no fuzzy joins. Join on soundex(), or filter a cross join with jaroWinkler().",
        ));
    }
    let kind = match context
        .option("joinType")?
        .as_str()
        .unwrap_or("inner")
        .to_lowercase()
        .trim_end_matches("_outer")
    {
        "inner" | "cross" => JoinType::Inner,
        "left" => JoinType::Left,
        "right" => JoinType::Right,
        "outer" | "full" => JoinType::Full,
        other => {
            return Err(format!(
                "'{other}' is no 'joinType'. Choose from: inner, left, right, outer, cross."
            )
            .into());
        }
    };
    let test = context.condition(&[&left, &others[0]])?;
    let mut stream = joined(context, left, others.remove(0), kind, test)?;
    for (mark, usual) in [(Mark::Change, RowChange::Insert.value()), (Mark::Match, Typed::literal(false))] {
        if let Some(own) = stream.mark(mark).filter(|_| matches!(kind, JoinType::Right | JoinType::Full)) {
            stream.set_mark(mark, call("coalesce", [own, usual])?, context.ids())?;
        }
    }
    Ok(stream)
}

pub(super) fn exists(context: &mut Context, left: Stream, mut others: Vec<Stream>) -> Result<Stream> {
    let kind = if context.is_on("negate")? { JoinType::LeftAnti } else { JoinType::LeftSemi };
    let test = context.condition(&[&left, &others[0]])?;
    joined(context, left, others.remove(0), kind, test)
}

/// Gives the order of a row's matches, from that of the right stream.
type Picks<'a> = &'a dyn Fn(&mut Context, &mut Stream, Vec<SortExpr>) -> Result<Vec<SortExpr>>;

/// A left join, and whether each row has found a match. With `picks`, a row keeps only the first in that order.
pub(super) fn looked_up(
    context: &mut Context,
    (left, mut right): (Stream, Stream),
    test: Typed,
    picks: Option<Picks>,
) -> Result<(Stream, Typed)> {
    let (left_order, right_order) = (left.order.clone(), right.order.clone());
    let is_there = right.compute_one(Typed::literal(true), context.ids())?;
    let mut stream = joined(context, left, right, JoinType::Left, test)?;
    if let Some(picks) = picks {
        let order = picks(context, &mut stream, right_order)?;
        // A stream's order tells all its rows apart.
        let mut numbers = Reductions::of_window(Window {
            keys: left_order.iter().map(|key| key.expr.clone()).collect(),
            order,
            rows: None,
        });
        let is_first =
            call("equals", [numbers.bind("rowNumber", Vec::new(), context.ids())?, Typed::literal(1)])?;
        stream = numbers
            .window(Stream { order: Vec::new(), ..stream }, context.ids())?
            .with_plan(|plan| plan.filter(is_first.expr))?;
        stream.order = left_order;
    }
    Ok((stream, call("coalesce", [is_there, Typed::literal(false)])?))
}

pub(super) fn lookup(context: &mut Context, left: Stream, mut others: Vec<Stream>) -> Result<Stream> {
    let (pickup, multiple) = (context.option("pickup")?, context.option("multiple")?);
    let picks = |context: &mut Context, stream: &mut Stream, right_order: Vec<SortExpr>| {
        let order = context.sort_keys(stream)?.into_iter().chain(right_order);
        Ok(order.map(|key| if pickup == "last" { key.reverse() } else { key }).collect())
    };
    let test = context.condition(&[&left, &others[0]])?;
    let takes_one = multiple == false || (multiple.is_null() && !pickup.is_null());
    let (mut stream, is_match) =
        looked_up(context, (left, others.remove(0)), test, takes_one.then_some(&picks))?;
    stream.set_mark(Mark::Match, is_match, context.ids())?;
    Ok(stream)
}

/// One input's rows come after another's.
pub(super) fn union(context: &mut Context, first: Stream, others: Vec<Stream>) -> Result<Stream> {
    let (by_name, mut whole) = (context.option("byName")? != false, first.clone());
    let mut inputs: Vec<Stream> = [first].into_iter().chain(others).collect();
    // For each input, the position in the whole of each of its columns.
    let mut places = Vec::new();
    for input in &inputs {
        let mut own = Vec::new();
        for (position, column) in input.columns.iter().enumerate() {
            let is_its = |at: &usize| {
                if by_name {
                    !own.contains(at) && same_name(&whole.columns[*at].name, &column.name)
                } else {
                    *at == position
                }
            };
            let at = (0..whole.columns.len()).find(is_its).unwrap_or(whole.columns.len());
            whole.columns.extend((at == whole.columns.len()).then(|| column.clone()));
            merge(&mut whole.columns[at], column)?;
            own.push(at);
        }
        let marks: Vec<_> =
            input.marks.iter().filter(|(mark, _)| whole.mark(*mark).is_none()).cloned().collect();
        whole.marks.extend(marks);
        merge_sources(&mut whole, input);
        whole.is_open |= input.is_open;
        places.push(own);
    }
    for column in whole.columns.iter_mut().chain(whole.marks.iter_mut().map(|(_, own)| own)) {
        column.id = context.ids().next(&column.kind);
    }
    let (order, mut plans) = ([context.ids().next(&Int32), context.ids().next(&Int64)], Vec::new());
    for (index, (input, places)) in inputs.iter_mut().zip(places).enumerate() {
        let position = match &input.order[..] {
            [only]
                if only.asc
                    && !only.nulls_first
                    && only
                        .expr
                        .try_as_col()
                        .is_some_and(|own| context.ids().kind_of(&own.name) == Int64) =>
            {
                only.expr.clone()
            }
            _ => input.number(context.ids())?.expr,
        };
        let mut exprs = vec![Typed::literal(index as i32).expr.alias(&order[0]), position.alias(&order[1])];
        for (at, column) in
            whole.columns.iter().enumerate().filter(|(_, column)| column.value().constant().is_none())
        {
            let own = places.iter().position(|place| *place == at).map(|own| input.columns[own].value());
            exprs.push(
                own.unwrap_or(Typed::null(column.kind.clone())).to(&column.kind)?.expr.alias(&column.id),
            );
        }
        for (mark, column) in &whole.marks {
            let usual = [(Mark::Change, RowChange::Insert.value()), (Mark::Match, Typed::literal(false))]
                .into_iter()
                .find(|(own, _)| own == mark);
            exprs.push(
                input
                    .mark(*mark)
                    .or(usual.map(|(_, value)| value))
                    .unwrap_or(Typed::null(column.kind.clone()))
                    .expr
                    .alias(&column.id),
            );
        }
        plans.push(LogicalPlanBuilder::from(input.plan.clone()).project(exprs)?);
    }
    let first = plans.remove(0);
    whole.plan = plans.into_iter().try_fold(first, |all, next| all.union(next.build()?))?.build()?;
    Ok(Stream { order: order.iter().map(|id| rising(id)).collect(), ..whole })
}

fn merge(whole: &mut Column, part: &Column) -> Result<()> {
    whole.kind = types::common(&whole.kind, &part.kind).ok_or_else(|| {
        let [one, other] = [&whole.kind, &part.kind].map(types::name);
        format!(
            "The column '{}' has the type {one} in one stream, and {other} in another. Convert one of them.",
            whole.name
        )
    })?;
    let streams: Vec<_> = part.streams.iter().filter(|own| !whole.has_passed(own)).cloned().collect();
    whole.streams.extend(streams);
    whole.is_drifted &= part.is_drifted;
    whole.source.take_if(|own| Some(&*own) != part.source.as_ref());
    Ok(())
}
