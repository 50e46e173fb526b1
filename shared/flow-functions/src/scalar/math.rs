//! Rounding, and the functions of real numbers.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Mutex, PoisonError};

use bigdecimal::{BigDecimal, RoundingMode};
use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use datafusion::functions::math;

use crate::cast::numbers::power;
use crate::function::Takes::{Double, Number, Whole};
use crate::function::{Arguments, Function};
use crate::kernel::{kernel, unique_kernel};
use crate::types::MOST_DIGITS;
use crate::{Result, Typed, call};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("atan", &[Double], |given| given.native(math::atan(), Float64)),
    Function::new("atan2", &[Double, Double], |given| given.native(math::atan2(), Float64)),
    Function::new("cbrt", &[Double], |given| given.native(math::cbrt(), Float64)),
    Function::new("cos", &[Double], |given| given.native(math::cos(), Float64)),
    Function::new("cosh", &[Double], |given| given.native(math::cosh(), Float64)),
    Function::new("degrees", &[Double], |given| given.native(math::degrees(), Float64)),
    Function::new("radians", &[Double], |given| given.native(math::radians(), Float64)),
    Function::new("sin", &[Double], |given| given.native(math::sin(), Float64)),
    Function::new("sinh", &[Double], |given| given.native(math::sinh(), Float64)),
    Function::new("tan", &[Double], |given| given.native(math::tan(), Float64)),
    Function::new("tanh", &[Double], |given| given.native(math::tanh(), Float64)),
    // DataFusion's own fail, or differ from Spark's, where these have no real result.
    Function::new("acos", &[Double], |given| real(given, |value, _| Some(value.acos()))),
    Function::new("asin", &[Double], |given| real(given, |value, _| Some(value.asin()))),
    Function::new("sqrt", &[Double], |given| real(given, |value, _| Some(value.sqrt()))),
    Function::new("power", &[Double, Double], |given| {
        real(given, |value, exponent| Some(value.powf(exponent)))
    }),
    Function::new("log10", &[Double], |given| {
        real(given, |value, _| (value > 0.0 || value.is_nan()).then(|| value.log10()))
    }),
    Function::new("log", &[Double, Double], |given| {
        let logarithm =
            |value: f64, base: f64| (!(value <= 0.0 || base <= 0.0)).then(|| value.ln() / base.ln());
        real(given.or(1, std::f64::consts::E), logarithm)
    })
    .optional(1),
    Function::new("isNan", &[Double], |given| {
        given.kernel(Boolean, |call| {
            let values = call.values::<Float64Type>(0);
            call.make_flags(|row| Some(values(row).is_some_and(f64::is_nan)))
        })
    }),
    Function::new("abs", &[Number], |given| {
        let [value] = given.take()?;
        if !value.kind.is_integer() {
            return Typed::native(math::abs(), vec![value.clone()], value.kind);
        }
        call(
            "iif",
            [call("lesser", [value.clone(), Typed::literal(0)])?, call("negate", [value.clone()])?, value],
        )
    }),
    Function::new("factorial", &[Whole], |given| {
        given.kernel(Int64, |call| {
            let values = call.wholes(0);
            call.make_values::<Int64Type>(|row| {
                Some((1..=values(row).filter(|own| (0..=20).contains(own))?).product())
            })
        })
    }),
    Function::new("ceil", &[Number], |given| whole(given, true)),
    Function::new("floor", &[Number], |given| whole(given, false)),
    Function::new("round", &[Number, Whole, Whole], |given| round(given.or(1, 0i64).or(2, 5i64))).optional(2),
    Function::new("random", &[Whole], |given| {
        let seed = given.values.first().and_then(Typed::as_integer);
        let numbers =
            Mutex::new(seed.map_or_else(fastrand::Rng::new, |seed| fastrand::Rng::with_seed(seed as u64)));
        unique_kernel("random", true, Vec::new(), Float64, move |call| {
            let mut numbers = numbers.lock().unwrap_or_else(PoisonError::into_inner);
            call.make_values::<Float64Type>(|_| Some(numbers.f64()))
        })
    })
    .optional(1),
    Function::new("nextSequence", &[], |_| {
        let next = AtomicI64::new(0);
        unique_kernel("nextSequence", true, Vec::new(), Int64, move |call| {
            let first = next.fetch_add(call.rows as i64, Ordering::Relaxed);
            call.make_values::<Int64Type>(|row| Some(first + row as i64))
        })
    }),
    Function::new("partitionId", &[], |_| Ok(Typed::literal(0))),
];

fn real(given: Arguments, compute: fn(f64, f64) -> Option<f64>) -> Result<Typed> {
    given.or(1, 0f64).kernel(Float64, move |call| {
        let [first, second] = [0, 1].map(|index| call.values::<Float64Type>(index));
        call.make_values::<Float64Type>(|row| {
            // Arrow sorts a NaN that has a sign before all numbers, and Spark sorts every NaN last.
            compute(first(row)?, second(row)?).map(|value| if value.is_nan() { f64::NAN } else { value })
        })
    })
}

fn whole(given: Arguments, is_up: bool) -> Result<Typed> {
    match given.kind(0) {
        Decimal128(precision, scale @ 1..) => {
            given.kernel(Decimal128(precision - scale as u8 + 1, 0), move |call| {
                let (values, sign) = (call.values::<Decimal128Type>(0), if is_up { -1 } else { 1 });
                call.make_values::<Decimal128Type>(|row| {
                    Some(sign * (sign * values(row)?).div_euclid(power(scale)))
                })
            })
        }
        Float32 | Float64 => given
            .converting(0, &Float64)?
            .native(if is_up { math::ceil() } else { math::floor() }, Float64)?
            .to(&Int64),
        Decimal128(..) => given.take().map(|[value]| value),
        _ => given.take().and_then(|[value]| value.to(&Int64)),
    }
}

/// As in Spark, it rounds the digits that a number shows, and keeps its type.
fn round(given: Arguments) -> Result<Typed> {
    use RoundingMode::*;
    let [value, scale, mode] = given.take()?;
    let kind = match (&value.kind, scale.as_integer()) {
        (&Decimal128(precision, own), Some(wanted)) => {
            let kept = wanted.clamp(0, own.into()) as i8;
            let whole =
                i64::from(precision as i8 - own + 1).max(1i64.saturating_sub(wanted)).min(MOST_DIGITS.into());
            Decimal128((whole as u8 + kept as u8).min(MOST_DIGITS), kept)
        }
        (kind, _) => kind.clone(),
    };
    let rounded = kernel("round", vec![value.to(&Utf8)?, scale, mode], Utf8, |call| {
        let (texts, scales, modes) = (call.texts(0), call.wholes(1), call.wholes(2));
        call.make_texts(|row| {
            let (text, scale) = (texts(row)?, scales(row)?.max(-400));
            let Some(value) =
                text.parse::<BigDecimal>().ok().filter(|value| value.fractional_digit_count() > scale)
            else {
                // Spark rounds by a decimal, which has no negative zero.
                return Some(if text == "-0.0" { "0" } else { text }.to_owned());
            };
            let mode = [Up, Down, Ceiling, Floor, HalfUp, HalfDown, HalfEven]
                .get(usize::try_from(modes(row)? - 1).ok()?);
            let rounded = value.with_scale_round(scale, *mode.unwrap_or(&Down));
            // The eighth mode says that no rounding is needed.
            (mode.is_some() || rounded == value).then(|| rounded.to_plain_string())
        })
    })?;
    rounded.to(&kind)
}
