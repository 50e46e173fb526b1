//! Casts between numbers, and the arithmetic of decimals.

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType::*;
use datafusion::arrow::datatypes::*;

use super::parse;
use crate::kernel::{Call, Outcome};
use crate::types::MOST_DIGITS;

const POWERS: [i128; MOST_DIGITS as usize + 1] = {
    let (mut powers, mut at) = ([1; MOST_DIGITS as usize + 1], 1);
    while at < powers.len() {
        powers[at] = powers[at - 1] * 10;
        at += 1;
    }
    powers
};

pub(crate) fn power(exponent: i8) -> i128 {
    POWERS[exponent as usize]
}

pub(crate) fn fitting(value: i128, precision: u8) -> Option<i128> {
    Some(value).filter(|value| value.unsigned_abs() < POWERS[precision as usize] as u128)
}

/// Rounds half away from zero.
pub(crate) fn divided(value: i256, divisor: i256) -> Option<i256> {
    let (quotient, rest) = (value.checked_div(divisor)?, value.checked_rem(divisor)?.wrapping_abs());
    let is_up = rest >= divisor.wrapping_abs() - rest;
    Some(if is_up { quotient + value.signum() * divisor.signum() } else { quotient })
}

/// Adds so many decimals, or rounds them away if the number is negative.
pub(crate) fn shifted(value: i256, decimals: i8) -> Option<i256> {
    let factor = || i256::from_i128(10).checked_pow(decimals.unsigned_abs().into());
    match decimals {
        0 => Some(value),
        1.. => value.checked_mul(factor()?),
        _ => divided(value, factor()?),
    }
}

/// As Java does, which takes an exponent for what is below a millionth.
pub(crate) fn write_decimal(value: i128, scale: i8, out: &mut String) {
    let (mut buffer, scale) = (itoa::Buffer::new(), scale as usize);
    let digits = buffer.format(value.unsigned_abs());
    if let Some(exponent @ 7..) = (scale + 1).checked_sub(digits.len()) {
        let ((first, rest), sign) = (digits.split_at(1), if value < 0 { "-" } else { "" });
        out.extend([sign, first, if rest.is_empty() { "" } else { "." }, rest, "E-", &exponent.to_string()]);
        return;
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend([if value < 0 { "-" } else { "" }, if whole.is_empty() { "0" } else { whole }]);
    out.extend(
        (scale > 0).then_some('.').into_iter().chain(std::iter::repeat_n('0', scale - fraction.len())),
    );
    out.push_str(fraction);
}

/// The nearest double, which dividing two rounded ones may miss.
fn to_double(value: i128, scale: i8) -> Option<f64> {
    match value.unsigned_abs() < 1 << 53 && scale <= 22 {
        true => Some(value as i64 as f64 / power(scale) as f64),
        false => format!("{value}e-{scale}").parse().ok(),
    }
}

/// A whole number that is too large wraps, as in Java, and a double stops at the greatest.
pub(super) fn convert(call: &Call) -> Outcome {
    let from = call.arguments[0].data_type();
    let wide = match from {
        Decimal128(..) => from,
        Float32 | Float64 => &Float64,
        _ => &Int64,
    };
    let wide: [ArrayRef; 1] = [cast(&call.arguments[0], wide)?];
    let call = Call { arguments: &wide, ..*call };
    match (wide[0].data_type(), call.kind) {
        (Float64, &Decimal128(precision, scale)) => {
            let values = call.values::<Float64Type>(0);
            call.make_values::<Decimal128Type>(|row| {
                parse::decimal(&format!("{:e}", values(row)?), precision, scale)
            })
        }
        (Float64, kind) => {
            let values = call.values::<Float64Type>(0);
            let whole = |value: f64| if *kind == Int64 { value as i64 } else { (value as i32).into() };
            narrow(&call, |row| values(row).map(whole), &values)
        }
        (&Decimal128(_, own), &Decimal128(precision, scale)) => {
            let values = call.values::<Decimal128Type>(0);
            call.make_values::<Decimal128Type>(|row| match scale - own {
                more @ 0.. => fitting(values(row)?.checked_mul(power(more))?, precision),
                fewer => fitting(shifted(i256::from_i128(values(row)?), fewer)?.to_i128()?, precision),
            })
        }
        (&Decimal128(_, own), _) => {
            let values = call.values::<Decimal128Type>(0);
            narrow(&call, |row| Some((values(row)? / power(own)) as i64), |row| to_double(values(row)?, own))
        }
        (_, &Decimal128(precision, scale)) => {
            let values = call.wholes(0);
            call.make_values::<Decimal128Type>(|row| {
                fitting(i128::from(values(row)?).checked_mul(power(scale))?, precision)
            })
        }
        (_, Float32) => Ok(cast(&wide[0], &Float32)?),
        _ => {
            let values = call.wholes(0);
            narrow(&call, &values, |row| Some(values(row)? as f64))
        }
    }
}

fn narrow(
    call: &Call,
    whole: impl Fn(usize) -> Option<i64>,
    double: impl Fn(usize) -> Option<f64>,
) -> Outcome {
    match call.kind {
        Boolean => call.make_flags(|row| Some(double(row)? != 0.0)),
        Int8 => call.make_values::<Int8Type>(|row| Some(whole(row)? as i8)),
        Int16 => call.make_values::<Int16Type>(|row| Some(whole(row)? as i16)),
        Int32 => call.make_values::<Int32Type>(|row| Some(whole(row)? as i32)),
        Int64 => call.make_values::<Int64Type>(whole),
        Float32 => call.make_values::<Float32Type>(|row| Some(double(row)? as f32)),
        _ => call.make_values::<Float64Type>(double),
    }
}
