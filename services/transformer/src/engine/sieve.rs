//! Drops rows that can have no match before a join looks them up in its hash table.
//!
//! It has one bit for each whole number between the least and the greatest key of the side that has been run.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray, BooleanBufferBuilder, Int64Array};
use datafusion::arrow::buffer::BooleanBuffer;
use datafusion::arrow::datatypes::{DataType, Int64Type};
use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, Filter, Join, LogicalPlan, Projection, Volatility, cast, create_udf,
};
use datafusion::prelude::SessionConfig;
use futures::TryStreamExt;
use gristmill_connector_api::Result;
use itertools::Itertools;

use super::{Engine, failure, filters};

/// Where keys lie closer, most rows are likely to pass.
const LEAST_SPACING: usize = 8;

struct Sieve {
    least: i64,
    bits: BooleanBuffer,
}

impl Sieve {
    /// `None` if it would drop too little, or take over `most_bytes`.
    fn of(keys: &[i64], most_bytes: usize) -> Option<Self> {
        let (&least, &greatest) = keys.iter().minmax().into_option()?;
        let span = usize::try_from(greatest.abs_diff(least)).ok()?.checked_add(1)?;
        if span / LEAST_SPACING < keys.len() || span / 8 > most_bytes {
            return None;
        }
        let mut bits = BooleanBufferBuilder::new(span);
        bits.append_n(span, false);
        keys.iter().for_each(|key| bits.set_bit(key.abs_diff(least) as usize, true));
        Some(Self { least, bits: bits.finish() })
    }

    fn passes(&self, keys: &Int64Array) -> BooleanArray {
        BooleanArray::from_unary(keys, |key| {
            let place = key.wrapping_sub(self.least) as u64;
            place < self.bits.len() as u64 && self.bits.value(place as usize)
        })
    }

    fn test(self, key: Expr) -> Expr {
        let run = move |given: &[ColumnarValue]| {
            Ok(ColumnarValue::Array(Arc::new(self.passes(given[0].to_array(1)?.as_primitive()))))
        };
        create_udf("sieve", vec![DataType::Int64], DataType::Boolean, Volatility::Immutable, Arc::new(run))
            .call(vec![key])
    }
}

/// A left and a right column, if only those rows of the right side matter in which the two are equal.
fn whole_keys(join: &Join) -> Option<[Expr; 2]> {
    use JoinType::{Inner, Left, LeftAnti, LeftSemi, RightSemi};
    let needs_matches = matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | RightSemi)
        && join.null_equality == NullEquality::NullEqualsNothing
        && !join.null_aware;
    let is_whole = |key: &Expr, side: &LogicalPlan| {
        key.try_as_col().is_some() && key.get_type(side.schema()).is_ok_and(|kind| kind.is_signed_integer())
    };
    let (left, right) = join
        .on
        .iter()
        .find(|(left, right)| needs_matches && is_whole(left, &join.left) && is_whole(right, &join.right))?;
    Some([left, right].map(|key| cast(key.clone(), DataType::Int64)))
}

/// Whether nothing lies between the plan and its table that must see every row.
fn is_table(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(_) => true,
        LogicalPlan::Projection(Projection { expr, input, .. }) => {
            expr.iter().all(|own| own.clone().unalias().try_as_col().is_some()) && is_table(input)
        }
        _ => false,
    }
}

impl Engine {
    /// The join's right side, with a sieve if one is worth it. Its left side has been run, and fits in memory.
    pub(super) async fn sieved(&self, join: &Join) -> Result<Arc<LogicalPlan>> {
        let Some([left, right]) = whole_keys(join) else { return Ok(join.right.clone()) };
        let plan = Projection::try_new(vec![left], join.left.clone()).map_err(failure)?;
        let (mut batches, mut keys) = (self.execute(&LogicalPlan::Projection(plan)).await?, Vec::new());
        while let Some(batch) = batches.try_next().await? {
            keys.extend(batch.column(0).as_primitive::<Int64Type>().iter().flatten());
        }
        let Some(sieve) = Sieve::of(&keys, self.room_for_joins() / 16) else { return Ok(join.right.clone()) };
        let plan =
            LogicalPlan::Filter(Filter::try_new(sieve.test(right), join.right.clone()).map_err(failure)?);
        if !is_table(&join.right) {
            return Ok(Arc::new(plan));
        }
        filters::pushed_down(plan, &self.state(SessionConfig::new())).map(Arc::new).map_err(failure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_passes_just_its_keys() {
        let steps = [1, 7, 8, 63, 64, 998].into_iter().powerset();
        for (steps, base) in steps.cartesian_product([i64::MIN, -500, i64::MAX - 999]) {
            let keys: Vec<_> = [0, 999].iter().chain(&steps).map(|step| base + step).collect();
            let asked = (-100..1100).map(|step| Some(base.wrapping_add(step))).chain([None]);
            let expected: BooleanArray = asked.clone().map(|key| Some(keys.contains(&key?))).collect();
            assert_eq!(Sieve::of(&keys, 125).unwrap().passes(&asked.collect()), expected, "{keys:?}");
        }
    }

    #[test]
    fn none_is_made_for_keys_that_lie_too_close_or_too_far() {
        for keys in [&[][..], &[1, 2, 3], &[0, 8000], &[i64::MIN, i64::MAX]] {
            assert!(Sieve::of(keys, 999).is_none(), "{keys:?}");
        }
    }
}
