//! Functions of arrays. An index starts at 1.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Builder, ListBuilder};
use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::{Int32Type, Int64Type};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::{DataFusionError, ScalarValue, exec_err};
use datafusion::logical_expr::lit;

use crate::function::Takes::{self, Any, Whole};
use crate::function::{Arguments, Function};
use crate::kernel::{Spans, kernel, pick};
use crate::{Result, Typed, call, types};

const HIGHEST_BIT: i64 = 1 << 20;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("array", &[Any], |given| {
        if given.values.is_empty() {
            return Ok(Typed::literal(ScalarValue::List(ScalarValue::new_list_nullable(&[], &Null))));
        }
        let given = given.unified()?;
        let kind = types::list(given.kind(0));
        given.kernel(kind, |call| {
            let sources: Vec<_> = call.arguments.iter().map(AsRef::as_ref).collect();
            call.make_lists(&sources, |row, items| {
                items.extend(
                    sources.iter().enumerate().map(|(index, source)| (index, row.min(source.len() - 1))),
                );
                Some(())
            })
        })
    })
    .optional(1)
    .repeated(),
    Function::new("at", &[Any, Any], at),
    Function::new("size", &[Any], |given| match given.kind(0) {
        List(_) | Map(..) => given.kernel(Int32, |call| {
            let lists = call.spans(0);
            call.make_values::<Int32Type>(|row| Some(lists.at(row)?.len() as i32))
        }),
        Null => Ok(Typed::null(Int32)),
        kind => Err(format!("size() takes an array or a map, and has the type {}.", types::name(&kind))),
    }),
    Function::new("in", &[Takes::Array, Any], is_in),
    Function::new("slice", &[Takes::Array, Whole, Whole], |given| {
        let kind = given.kind(0);
        given.or(2, i64::MAX).kernel(kind, |call| {
            let (lists, starts, counts) = (call.spans(0), call.wholes(1), call.wholes(2));
            call.make_lists(&[&lists.items], |row, items| {
                let (all, start) = (lists.at(row)?, starts(row)?);
                let skipped = if start < 0 { all.len() as i64 + start } else { (start - 1).max(0) };
                let kept = all
                    .skip(usize::try_from(skipped).unwrap_or(usize::MAX))
                    .take(counts(row)?.max(0) as usize);
                items.extend(kept.map(|at| (0, at)));
                Some(())
            })
        })
    })
    .optional(1),
    Function::new("flatten", &[Takes::Array, Any], flatten).optional(1).repeated(),
    Function::new("distinct", &[Takes::Array], |given| set(given, |_, _| true)),
    Function::new("union", &[Takes::Array, Takes::Array], |given| set(given, |_, _| true)),
    Function::new("intersect", &[Takes::Array, Takes::Array], |given| {
        set(given, |_, is_in_second| is_in_second)
    }),
    Function::new("except", &[Takes::Array, Takes::Array], |given| {
        set(given, |side, is_in_second| side == 0 && !is_in_second)
    }),
    Function::new("toBitSet", &[Takes::Array], |given| {
        given.take().and_then(|[bits]| call("setBitSet", [call("array", [])?, bits]))
    }),
    Function::new("setBitSet", &[Takes::Array, Takes::Array], set_bits),
    Function::new("isBitSet", &[Takes::Array, Whole], |given| {
        given.converting(0, &types::list(Int64))?.kernel(Boolean, |call| {
            let (sets, bits) = (call.spans(0), call.wholes(1));
            let words = sets.items.as_primitive::<Int64Type>();
            call.make_flags(|row| {
                let bit = usize::try_from(bits(row)?).ok()?;
                Some(sets.at(row)?.nth(bit / 64).is_some_and(|at| words.value(at) >> (bit % 64) & 1 == 1))
            })
        })
    }),
];

/// Each array's values as bytes that are equal where the values are.
pub(super) fn comparable(arrays: &[&ArrayRef]) -> Result<Vec<Rows>, DataFusionError> {
    let converter = RowConverter::new(vec![SortField::new(arrays[0].data_type().clone())])?;
    arrays.iter().map(|&array| Ok(converter.convert_columns(std::slice::from_ref(array))?)).collect()
}

fn at(given: Arguments) -> Result<Typed> {
    let [list, index] = given.take()?;
    match &list.kind {
        List(item) => {
            kernel("at", vec![list.clone(), Whole.convert(index)?], item.data_type().clone(), |call| {
                let (lists, indexes) = (call.spans(0), call.wholes(1));
                pick(
                    &lists.items,
                    (0..call.rows)
                        .map(|row| lists.at(row)?.nth(usize::try_from(indexes(row)?).ok()?.checked_sub(1)?)),
                )
            })
        }
        Map(..) => super::maps::value_of(list, index),
        Null => Ok(list),
        kind => {
            Err(format!("Only an array or a map has items, and this has the type {}.", types::name(kind)))
        }
    }
}

/// As in Spark, a value that is not found gives null if an item is null.
fn is_in(given: Arguments) -> Result<Typed> {
    let [list, value] = given.take()?;
    let item = Typed::null(types::item_type(&list.kind).cloned().unwrap_or(Null));
    let kind = types::settled(&Typed::unify(vec![item, value.clone()])?.1);
    let (list, value) = (list.to(&types::list(kind.clone()))?, value.to(&kind)?);
    if let Some(ScalarValue::List(constant)) =
        list.constant().filter(|_| !list.is_null() && !kind.is_nested())
    {
        let items = constant.value(0);
        let items = (0..items.len()).map(|at| ScalarValue::try_from_array(&items, at).map(lit));
        let items = items.collect::<Result<Vec<_>, _>>().map_err(crate::typed::message)?;
        if !items.is_empty() {
            return Typed::new(value.expr.in_list(items, false), Boolean);
        }
    }
    kernel("in", vec![list, value], Boolean, |call| {
        let (lists, values) = (call.spans(0), call.array(1)?);
        let keys = comparable(&[&lists.items, &values])?;
        call.make_flags(|row| {
            let mut all = lists.at(row).filter(|_| values.is_valid(row))?;
            let is_found = all.clone().any(|at| keys[0].row(at) == keys[1].row(row));
            (is_found || all.all(|at| lists.items.is_valid(at))).then_some(is_found)
        })
    })
}

fn flatten(given: Arguments) -> Result<Typed> {
    let mut values = given.values;
    let is_deep = values.pop_if(|last| last.kind == Boolean).is_some_and(|flag| flag.as_flag() == Some(true));
    let lists = if values.len() == 1 { values.remove(0) } else { call("array", values)? };
    let Some(inner @ List(_)) = types::item_type(&lists.kind).cloned() else { return Ok(lists) };
    let flat = kernel("flatten", vec![lists], inner, |call| {
        let outer = call.spans(0);
        let inner = Spans::of(&outer.items);
        call.make_lists(&[&inner.items], |row, items| {
            outer.at(row)?.try_for_each(|list| inner.at(list).map(|own| items.extend(own.map(|at| (0, at)))))
        })
    })?;
    if is_deep { call("flatten", [flat, Typed::literal(true)]) } else { Ok(flat) }
}

/// Each item once, in order. `keeps` gets its array's index, and whether the second array has it.
fn set(given: Arguments, keeps: fn(usize, bool) -> bool) -> Result<Typed> {
    let (joins, given) = (given.name == "union", given.unified()?);
    let kind = given.kind(0);
    given.kernel(kind, move |call| {
        let lists: Vec<_> = call.arguments.iter().map(Spans::of).collect();
        let sources: Vec<_> = lists.iter().map(|list| &list.items).collect();
        let keys = comparable(&sources)?;
        call.make_lists(&sources.iter().map(|own| own.as_ref()).collect::<Vec<_>>(), |row, items| {
            let ranges = lists.iter().map(|list| list.at(row)).collect::<Option<Vec<_>>>()?;
            let second: HashSet<_> =
                ranges.iter().skip(1).cloned().flatten().map(|at| keys[1].row(at)).collect();
            let mut seen = HashSet::new();
            for (side, range) in ranges.into_iter().enumerate().take(if joins { 2 } else { 1 }) {
                let is_kept = |&at: &usize| {
                    keeps(side, second.contains(&keys[side].row(at))) && seen.insert(keys[side].row(at))
                };
                items.extend(range.filter(is_kept).map(|at| (side, at)));
            }
            Some(())
        })
    })
}

fn set_bits(given: Arguments) -> Result<Typed> {
    let kind = types::list(Int64);
    given.converting(0, &kind)?.converting(1, &kind)?.kernel(kind, |call| {
        let (sets, bits, mut results) = (call.spans(0), call.spans(1), ListBuilder::new(Int64Builder::new()));
        let [words, positions] = [&sets, &bits].map(|own| own.items.as_primitive::<Int64Type>());
        if positions.iter().flatten().any(|bit| !(0..=HIGHEST_BIT).contains(&bit)) {
            return exec_err!("A bit's position must be from 0 to {HIGHEST_BIT}.");
        }
        results.extend((0..call.rows).map(|row| {
            let mut set = words.values()[sets.at(row)?].to_vec();
            for bit in
                bits.at(row)?.filter(|&at| positions.is_valid(at)).map(|at| positions.value(at) as usize)
            {
                set.resize(set.len().max(bit / 64 + 1), 0);
                set[bit / 64] |= 1 << (bit % 64);
            }
            Some(set.into_iter().map(Some))
        }));
        Ok(Arc::new(results.finish()))
    })
}
