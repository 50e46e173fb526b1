//! A row's errors: a map from each failed assertion's id to its message, or null.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::DataType::{Boolean, Utf8};
use datafusion::common::exec_err;
use datafusion::logical_expr::ScalarUDF;

use crate::kernel::{kernel, unique_kernel};
use crate::{Result, Typed, call, types};

/// Adds each of `errors` whose message is not null.
pub fn with_errors(earlier: Option<Typed>, errors: Vec<(String, Typed)>) -> Result<Typed> {
    let kind = types::map(Utf8, Utf8);
    let pairs = errors.into_iter().flat_map(|(id, message)| [Typed::literal(id), message]);
    let new = call("associate", pairs.collect::<Vec<_>>())?.to(&kind)?;
    kernel("with errors", vec![earlier.unwrap_or(Typed::null(kind.clone())), new], kind, |call| {
        let maps = [call.spans(0), call.spans(1)];
        call.make_lists(&[&maps[0].items, &maps[1].items], |row, items| {
            let before = items.len();
            for (side, map) in maps.iter().enumerate() {
                let messages = map.items.as_struct().column(1);
                items.extend(
                    map.at(row).unwrap_or_default().filter(|&at| messages.is_valid(at)).map(|at| (side, at)),
                );
            }
            (items.len() > before).then_some(())
        })
    })
}

pub(crate) fn is_abort(function: &ScalarUDF) -> bool {
    function.name().starts_with("flow abort#")
}

/// A condition that is true, or else fails the flow with the row's errors.
pub fn aborting(step: &str, errors: Typed) -> Result<Typed> {
    let step = step.to_owned();
    unique_kernel("abort", true, vec![errors.to(&Utf8)?], Boolean, move |call| {
        match (0..call.rows).find_map(call.texts(0)) {
            Some(errors) => exec_err!("A row has failed the assertions of '{step}': {errors}"),
            None => call.make_flags(|_| Some(true)),
        }
    })
}
