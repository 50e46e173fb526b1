//! `toInteger`, `isInteger` and their like, with or without a format.

use datafusion::arrow::array::{Array, AsArray};
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Float64Type, TimestampMicrosecondType as Micros};

use crate::cast::write_text;
use crate::function::Takes::{self, Any, Text, Whole};
use crate::function::{Arguments, Function};
use crate::java::calendar;
use crate::java::date_format::DateFormat;
use crate::java::decimal_format::DecimalFormat;
use crate::kernel::kernel;
use crate::types::{MOST_DIGITS, TIMESTAMP};
use crate::{Result, Typed, call};

/// The value, its format, and a locale or a zone.
const FORMATTED: &[Takes] = &[Any, Text, Text];
const DECIMAL: &[Takes] = &[Any, Whole, Whole, Text, Text];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("toByte", FORMATTED, |given| number(given.values, &Int8)).optional(2),
    Function::new("toShort", FORMATTED, |given| number(given.values, &Int16)).optional(2),
    Function::new("toInteger", FORMATTED, |given| number(given.values, &Int32)).optional(2),
    Function::new("toLong", FORMATTED, |given| number(given.values, &Int64)).optional(2),
    Function::new("toFloat", FORMATTED, |given| number(given.values, &Float32)).optional(2),
    Function::new("toDouble", FORMATTED, |given| number(given.values, &Float64)).optional(2),
    Function::new("toDecimal", DECIMAL, decimal).optional(4),
    Function::new("toBoolean", &[Any], |given| given.take().and_then(|[value]| value.to(&Boolean))),
    Function::new("toBinary", &[Any], |given| given.take().and_then(|[value]| value.to(&Binary))),
    Function::new("toDate", FORMATTED, |mut given| {
        let locale = locale(&mut given.values)?;
        time(given, locale)?.to(&Date32)
    })
    .optional(2),
    Function::new("toTimestamp", FORMATTED, |given| time(given, None)?.to(&TIMESTAMP)).optional(2),
    Function::new("toString", FORMATTED, text).optional(2),
    Function::new("isByte", FORMATTED, converts).optional(2),
    Function::new("isShort", FORMATTED, converts).optional(2),
    Function::new("isInteger", FORMATTED, converts).optional(2),
    Function::new("isLong", FORMATTED, converts).optional(2),
    Function::new("isFloat", FORMATTED, converts).optional(2),
    Function::new("isDouble", FORMATTED, converts).optional(2),
    Function::new("isDecimal", DECIMAL, converts).optional(4),
    Function::new("isBoolean", &[Any], converts),
    Function::new("isDate", FORMATTED, converts).optional(2),
    Function::new("isTimestamp", FORMATTED, converts).optional(2),
];

fn converts(given: Arguments) -> Result<Typed> {
    call("not", [call("isNull", [call(&given.name.replacen("is", "to", 1), given.values)?])?])
}

/// Takes the third argument out.
fn locale(values: &mut Vec<Typed>) -> Result<Option<String>> {
    match (values.len() > 2).then(|| values.remove(2)) {
        Some(locale) if locale.constant().is_none() => {
            Err("A locale must be a constant or a parameter.".to_owned())
        }
        // People put a zone here, which to Java is a locale without conventions of its own.
        locale => {
            Ok(locale.as_ref().and_then(Typed::as_text).filter(|name| *name != "UTC").map(str::to_owned))
        }
    }
}

fn number(mut values: Vec<Typed>, kind: &DataType) -> Result<Typed> {
    let locale = locale(&mut values)?;
    if values.len() == 1 || values[0].kind != Utf8 {
        return values.swap_remove(0).to(kind);
    }
    let name = format!("read number {locale:?}");
    let compile = move |pattern: &str| DecimalFormat::new(pattern, locale.as_deref());
    values[1].as_text().map(&compile).transpose()?;
    let plain = kernel(&name, values, Utf8, move |call| {
        let (texts, formats) = (call.texts(0), call.compiled(1, &compile)?);
        call.make_texts(|row| formats.at(row)?.parse(texts(row)?))
    });
    plain?.to(kind)
}

fn decimal(given: Arguments) -> Result<Typed> {
    let scale = if given.values.len() == 2 { 0i64 } else { 2 };
    let mut values = given.or(1, 10i64).or(2, scale).values;
    let digits: Vec<_> = values.drain(1..3).collect();
    match (digits[0].as_integer(), digits[1].as_integer()) {
        (Some(precision @ 1..), Some(scale @ 0..))
            if precision <= MOST_DIGITS.into() && scale <= precision =>
        {
            number(values, &Decimal128(precision as u8, scale as i8))
        }
        _ if digits.iter().any(Typed::is_null) => Ok(Typed::null(Null)),
        _ => Err(format!(
            "A decimal needs a constant precision from 1 to {MOST_DIGITS}, and a scale that is no greater."
        )),
    }
}

/// Without a format, the value is left to the caller's cast.
fn time(mut given: Arguments, locale: Option<String>) -> Result<Typed> {
    if given.values.len() == 1 || (given.kind(0) != Utf8 && !given.kind(0).is_integer()) {
        return Ok(given.values.swap_remove(0));
    }
    let name = format!("read time {locale:?}");
    let compile = move |pattern: &str| DateFormat::new(pattern, locale.as_deref());
    let given =
        given.or(2, "UTC").converting(0, &Utf8)?.checking(1, &compile)?.checking(2, calendar::zone)?;
    kernel(&name, given.values, TIMESTAMP, move |call| {
        let (texts, formats, zones) =
            (call.texts(0), call.compiled(1, &compile)?, call.compiled(2, calendar::zone)?);
        call.make_values::<Micros>(|row| formats.at(row)?.parse(texts(row)?, zones.at(row)?))
    })
}

fn text(mut given: Arguments) -> Result<Typed> {
    let (locale, kind) = (locale(&mut given.values)?, given.kind(0));
    if given.values.len() == 1 || !(kind.is_numeric() || kind.is_temporal()) {
        return given.values.swap_remove(0).to(&Utf8);
    }
    let name = format!("write {locale:?}");
    if kind.is_temporal() {
        let compile = move |pattern: &str| DateFormat::new(pattern, locale.as_deref());
        return kernel(
            &name,
            given.converting(0, &TIMESTAMP)?.checking(1, &compile)?.values,
            Utf8,
            move |call| {
                let (times, formats) = (call.values::<Micros>(0), call.compiled(1, &compile)?);
                call.write_texts(|row, out| formats.at(row)?.write(times(row)?, out))
            },
        );
    }
    let compile = move |pattern: &str| DecimalFormat::new(pattern, locale.as_deref());
    let given =
        given.converting(0, if kind.is_floating() { &Float64 } else { &kind })?.checking(1, &compile)?;
    kernel(&name, given.values, Utf8, move |call| {
        let (numbers, formats, mut text) = (call.array(0)?, call.compiled(1, &compile)?, String::new());
        call.write_texts(|row, out| {
            let format = formats.at(row).filter(|_| numbers.is_valid(row))?;
            text.clear();
            write_text(&numbers, row, &mut text);
            format.write(
                &text,
                numbers.as_primitive_opt::<Float64Type>().map(|floats| floats.value(row)),
                out,
            );
            Some(())
        })
    })
}
