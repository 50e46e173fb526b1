//! Maps and structures.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, StructArray};
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::Fields;
use datafusion::common::exec_err;

use super::arrays::comparable;
use crate::function::Function;
use crate::function::Takes::{self, Any};
use crate::kernel::{Outcome, Spans, kernel, nest, pick};
use crate::{Result, Typed, call, types};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("associate", &[Any], |given| {
        let side =
            |first| call("array", given.values.iter().skip(first).step_by(2).cloned().collect::<Vec<_>>());
        call("keyValues", [side(0)?, side(1)?])
    })
    .optional(1)
    .repeated(),
    Function::new("keyValues", &[Takes::Array, Takes::Array], |given| {
        let [keys, values] = [0, 1].map(|index| types::settled(&given.kind(index)));
        let [key, value] = [&keys, &values].map(|list| types::item_type(list).cloned().unwrap_or(Utf8));
        given.converting(0, &keys)?.converting(1, &values)?.kernel(types::map(key, value), |call| {
            let (keys, values) = (call.spans(0), call.spans(1));
            let pairs: Vec<_> = (0..call.rows).map(|row| keys.at(row).zip(values.at(row))).collect();
            if pairs.iter().flatten().any(|(keys, values)| keys.len() != values.len()) {
                return exec_err!("A map needs as many keys as values.");
            }
            let keys = pick(&keys.items, pairs.iter().flatten().flat_map(|pair| pair.0.clone()).map(Some))?;
            let values =
                pick(&values.items, pairs.iter().flatten().flat_map(|pair| pair.1.clone()).map(Some))?;
            let lengths: Vec<_> = pairs.iter().map(|pair| Some(pair.as_ref()?.0.len())).collect();
            nest(call.kind, &lengths, entries(call.kind, keys, values)?)
        })
    }),
];

/// Those of maps of the type `kind`.
pub(crate) fn entries(kind: &DataType, keys: ArrayRef, values: ArrayRef) -> Outcome {
    match kind {
        Map(entry, _)
            if let Struct(parts) = entry.data_type()
                && keys.logical_null_count() == 0 =>
        {
            Ok(Arc::new(StructArray::try_new(parts.clone(), vec![keys, values], None)?))
        }
        _ => exec_err!("A map's key is null. Filter such rows out, or give it a value with coalesce()."),
    }
}

pub(super) fn value_of(map: Typed, key: Typed) -> Result<Typed> {
    let Some((key_kind, kind)) = types::entry_types(&map.kind) else { return Ok(Typed::null(Null)) };
    kernel("value", vec![map.clone(), key.to(key_kind)?], kind.clone(), |call| {
        let (maps, wanted) = (call.spans(0), call.array(1)?);
        let entries = maps.items.as_struct();
        let keys = comparable(&[entries.column(0), &wanted])?;
        pick(
            entries.column(1),
            (0..call.rows).map(|row| maps.at(row)?.find(|&at| keys[0].row(at) == keys[1].row(row))),
        )
    })
}

/// `@(name = value, ...)`.
pub fn structure(members: Vec<(String, Typed)>) -> Result<Typed> {
    let fields: Fields = members.iter().map(|(name, value)| types::field(name, value.kind.clone())).collect();
    let values = members.into_iter().map(|(_, value)| value).collect();
    kernel("structure", values, Struct(fields.clone()), move |call| {
        let members = (0..fields.len()).map(|index| call.array(index)).collect::<Result<_, _>>()?;
        Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), members, None, call.rows)?))
    })
}

/// `owner.name`, which for an array of structures is an array. `None` if there is no such member.
pub fn member(owner: Typed, name: &str) -> Result<Option<Typed>> {
    fn find(kind: &DataType, name: &str) -> Option<(usize, DataType)> {
        match kind {
            Struct(fields) => types::position(fields, name).map(|at| (at, fields[at].data_type().clone())),
            List(item) => find(item.data_type(), name).map(|(at, kind)| (at, types::list(kind))),
            _ => None,
        }
    }
    fn take(array: &ArrayRef, at: usize, kind: &DataType) -> Outcome {
        let (Some(item), List(_)) = (types::item_type(kind), array.data_type()) else {
            let member = array.as_struct().column(at);
            return Ok(if array.null_count() == 0 || *kind == Null {
                member.clone()
            } else {
                nullif(member, &is_null(array)?)?
            });
        };
        let (_, offsets, _, nulls) = array.as_list::<i32>().clone().into_parts();
        let items = take(&Spans::of(array).items, at, item)?;
        Ok(Arc::new(datafusion::arrow::array::ListArray::try_new(
            types::field("item", item.clone()).into(),
            offsets,
            items,
            nulls,
        )?))
    }
    match find(&owner.kind, name) {
        Some((at, kind)) => kernel(&format!("member {at}"), vec![owner], kind, move |call| {
            take(&call.array(0)?, at, call.kind)
        })
        .map(Some),
        None if types::entry_types(&owner.kind).is_some() => value_of(owner, Typed::literal(name)).map(Some),
        None => Ok([Null, types::list(Null)].contains(&owner.kind).then_some(owner)),
    }
}
