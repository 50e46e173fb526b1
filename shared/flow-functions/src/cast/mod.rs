//! Spark's casts, with ANSI mode off: a value that does not fit becomes null.

pub(crate) mod numbers;
pub(crate) mod parse;

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray, new_null_array};
use datafusion::arrow::compute::kernels::cmp::neq;
use datafusion::arrow::compute::nullif;
use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::*;
use datafusion::common::exec_err;

use crate::java::calendar::{self, MICROS_PER_DAY};
use crate::java::date_format::DateFormat;
use crate::kernel::{Call, Outcome, Spans, failure, kernel, nest, pick};
use crate::{Result, Typed, java, json, types};

/// `to` may have formats, which the result has not.
pub fn cast(array: &ArrayRef, to: &DataType) -> Outcome {
    let (from, kind) = (array.data_type(), &types::plain(to));
    let call = Call { arguments: std::slice::from_ref(array), rows: array.len(), kind };
    match (from, to) {
        _ if from == kind => Ok(array.clone()),
        (Null, _) | (_, Null) => Ok(new_null_array(kind, array.len())),
        (_, Utf8) => call.write_texts(|row, out| array.is_valid(row).then(|| write_text(array, row, out))),
        (Utf8, _) => from_text(&call, to),
        (List(_), List(_)) | (Map(..), Map(..)) => {
            let (List(item) | Map(item, _), spans) = (to, Spans::of(array)) else { return Ok(array.clone()) };
            let ranges: Vec<_> = (0..call.rows).map(|row| spans.at(row)).collect();
            let items = pick(&spans.items, ranges.iter().flatten().cloned().flatten().map(Some))?;
            let items = match (types::entry_types(to), items.as_struct_opt()) {
                (Some((key, value)), Some(entries)) => crate::scalar::entries(
                    kind,
                    cast(entries.column(0), key)?,
                    cast(entries.column(1), value)?,
                )?,
                _ => cast_field(&items, item)?,
            };
            nest(kind, &ranges.iter().map(|range| Some(range.as_ref()?.len())).collect::<Vec<_>>(), items)
        }
        (Struct(own), Struct(wanted)) => {
            let member = |field: &FieldRef| match types::position(own, field.name()) {
                Some(at) => cast_field(array.as_struct().column(at), field),
                None => Ok(new_null_array(&types::plain(field.data_type()), call.rows)),
            };
            let (members, Struct(fields)) = (wanted.iter().map(member).collect::<Result<_, _>>()?, kind)
            else {
                return Ok(array.clone());
            };
            Ok(Arc::new(StructArray::try_new_with_length(
                fields.clone(),
                members,
                array.nulls().cloned(),
                call.rows,
            )?))
        }
        (List(item), Binary) if item.data_type().is_integer() => {
            let spans = Spans::of(array);
            let bytes = cast(&spans.items, &Int8)?;
            let bytes = bytes.as_primitive::<Int8Type>().values();
            call.make_bytes(|row| Some(bytes[spans.at(row)?].iter().map(|&byte| byte as u8).collect()))
        }
        (Int8 | Int16 | Int32 | Int64, Binary) => {
            let (wide, width) = (cast(array, &Int64)?, from.primitive_width().unwrap_or(8));
            let wide = wide.as_primitive::<Int64Type>();
            call.make_bytes(|row| {
                wide.is_valid(row).then(|| wide.value(row).to_be_bytes()[8 - width..].to_vec())
            })
        }
        (_, Binary) if !from.is_nested() => cast(&cast(array, &Utf8)?, to),
        (Date32, Timestamp(..)) => {
            let days = call.values::<Date32Type>(0);
            call.make_values::<TimestampMicrosecondType>(|row| {
                i64::from(days(row)?).checked_mul(MICROS_PER_DAY)
            })
        }
        (Timestamp(..), Date32) => {
            let times = call.values::<TimestampMicrosecondType>(0);
            call.make_values::<Date32Type>(|row| Some(times(row)?.div_euclid(MICROS_PER_DAY) as i32))
        }
        // Unlike Spark, a flow counts milliseconds here.
        (_, Timestamp(..)) if from.is_numeric() => {
            let wide = [cast(array, &Int64)?];
            let counts = Call { arguments: &wide, ..call }.wholes(0);
            call.make_values::<TimestampMicrosecondType>(|row| counts(row)?.checked_mul(1000))
        }
        (Timestamp(..), _) if to.is_numeric() => {
            let times = array.as_primitive::<TimestampMicrosecondType>();
            cast(&(Arc::new(times.unary::<_, Int64Type>(|time| time.div_euclid(1_000_000))) as ArrayRef), to)
        }
        _ if [from, to].iter().all(|kind| kind.is_numeric() || **kind == Boolean) => numbers::convert(&call),
        _ if !from.is_nested() && !to.is_nested() => Ok(new_null_array(kind, call.rows)),
        _ => exec_err!("A value of the type {} cannot become {}.", types::name(from), types::name(to)),
    }
}

/// Reads dates and times by the field's format, if it has one.
pub(crate) fn cast_field(array: &ArrayRef, field: &Field) -> Outcome {
    let is_time = *array.data_type() == Utf8 && field.data_type().is_temporal();
    let Some(format) = field.metadata().get(types::FORMAT).filter(|_| is_time) else {
        return cast(array, field.data_type());
    };
    let format = DateFormat::new(format, None).map_err(failure)?;
    let call = Call { arguments: std::slice::from_ref(array), rows: array.len(), kind: &types::TIMESTAMP };
    let texts = call.texts(0);
    let times = call
        .make_values::<TimestampMicrosecondType>(|row| format.parse(texts(row)?, &jiff::tz::TimeZone::UTC))?;
    cast(&times, field.data_type())
}

fn from_text(call: &Call, to: &DataType) -> Outcome {
    let texts = call.texts(0);
    match *to {
        Boolean => call.make_flags(|row| parse::boolean(texts(row)?)),
        Int8 => call.make_values::<Int8Type>(|row| parse::integer(texts(row)?)?.try_into().ok()),
        Int16 => call.make_values::<Int16Type>(|row| parse::integer(texts(row)?)?.try_into().ok()),
        Int32 => call.make_values::<Int32Type>(|row| parse::integer(texts(row)?)?.try_into().ok()),
        Int64 => call.make_values::<Int64Type>(|row| parse::integer(texts(row)?)),
        Float32 => call.make_values::<Float32Type>(|row| parse::float(texts(row)?)),
        Float64 => call.make_values::<Float64Type>(|row| parse::float(texts(row)?)),
        Decimal128(precision, scale) => {
            call.make_values::<Decimal128Type>(|row| parse::decimal(texts(row)?, precision, scale))
        }
        Date32 => call.make_values::<Date32Type>(|row| parse::date(texts(row)?)),
        Timestamp(..) => call.make_values::<TimestampMicrosecondType>(|row| parse::timestamp(texts(row)?)),
        Binary => call.make_bytes(|row| Some(texts(row)?.into())),
        _ => {
            let values: Vec<_> = (0..call.rows).map(|row| serde_json::from_str(texts(row)?).ok()).collect();
            json::to_array(&values.iter().map(Option::as_ref).collect::<Vec<_>>(), to)
        }
    }
}

/// Appends a value that is not null. What is nested becomes JSON.
pub(crate) fn write_text(array: &dyn Array, row: usize, out: &mut String) {
    let mut digits = itoa::Buffer::new();
    match *array.data_type() {
        Utf8 => out.push_str(array.as_string::<i32>().value(row)),
        Binary => out.push_str(&String::from_utf8_lossy(array.as_binary::<i32>().value(row))),
        Boolean => out.push_str(if array.as_boolean().value(row) { "true" } else { "false" }),
        Int8 => out.push_str(digits.format(array.as_primitive::<Int8Type>().value(row))),
        Int16 => out.push_str(digits.format(array.as_primitive::<Int16Type>().value(row))),
        Int32 => out.push_str(digits.format(array.as_primitive::<Int32Type>().value(row))),
        Int64 => out.push_str(digits.format(array.as_primitive::<Int64Type>().value(row))),
        Float32 => java::write_float(array.as_primitive::<Float32Type>().value(row), out),
        Float64 => java::write_float(array.as_primitive::<Float64Type>().value(row), out),
        Decimal128(_, scale) => {
            numbers::write_decimal(array.as_primitive::<Decimal128Type>().value(row), scale, out)
        }
        Date32 => calendar::write_date(array.as_primitive::<Date32Type>().value(row).into(), out),
        Timestamp(..) => {
            calendar::write_timestamp(array.as_primitive::<TimestampMicrosecondType>().value(row), out)
        }
        _ => _ = write!(out, "{}", json::value_at(array, row)),
    }
}

/// A cast for a source's projection, under which a whole number neither wraps nor loses decimals.
pub fn fitted(value: Typed, kind: &DataType) -> Result<Typed> {
    if !kind.is_integer() || value.kind == *kind || !(value.kind == Utf8 || value.kind.is_numeric()) {
        return value.to(kind);
    }
    kernel("fitted", vec![value], kind.clone(), |call| {
        let given = call.array(0)?;
        let whole = cast(&given, call.kind)?;
        let changed: BooleanArray = match given.as_string_opt::<i32>() {
            Some(texts) => {
                let has_decimals =
                    |text: &str| text.bytes().skip_while(|&byte| byte != b'.').any(|byte| byte > b'0');
                texts.iter().map(|text| text.map(has_decimals)).collect()
            }
            None => neq(&cast(&whole, given.data_type())?, &given)?,
        };
        Ok(nullif(&whole, &changed)?)
    })
}
