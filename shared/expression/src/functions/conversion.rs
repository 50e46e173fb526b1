//! Conversions between JSON's types.

use bigdecimal::Zero;
use serde_json::Value;

use super::{Arguments, Function, MANY, pure, xml};
use crate::error::Result;
use crate::number::Number;
use crate::value::{content_of, to_text};

pub(super) static ALL: &[Function] = &[
    pure("array", 1..=1, array),
    pure("bool", 1..=1, boolean),
    pure("coalesce", 1..=MANY, coalesce),
    pure("createArray", 0..=MANY, |a| Ok(a.values()?.into_iter().cloned().collect())),
    pure("float", 1..=1, float),
    pure("int", 1..=1, integer),
    pure("json", 1..=1, json),
    pure("string", 1..=1, |a| Ok(to_text(a.value(0)?).into())),
];

fn array(arguments: &Arguments) -> Result<Value> {
    Ok(match arguments.value(0)?.clone() {
        array @ Value::Array(_) => array,
        single => vec![single].into(),
    })
}

fn boolean(arguments: &Arguments) -> Result<Value> {
    let text = to_text(arguments.value(0)?).trim().to_ascii_lowercase();
    let flag = text.parse().ok().or_else(|| Some(!Number::parse(&text)?.value.is_zero()));
    flag.map(Value::Bool).ok_or_else(|| arguments.refuse(0, "true, false or a number"))
}

fn coalesce(arguments: &Arguments) -> Result<Value> {
    let mut values = (0..arguments.count()).map(|index| arguments.value(index));
    values.find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(&Value::Null)).cloned()
}

fn number(arguments: &Arguments) -> Result<Option<Number>> {
    Ok(match arguments.value(0)? {
        Value::Bool(flag) => Number::new(u8::from(*flag).into(), true),
        other => Number::parse(to_text(other).trim()),
    })
}

fn float(arguments: &Arguments) -> Result<Value> {
    let number = number(arguments)?.ok_or_else(|| arguments.refuse(0, "a number, such as '-1234.5'"))?;
    Ok(Number { integer: false, ..number }.to_json())
}

fn integer(arguments: &Arguments) -> Result<Value> {
    let whole = number(arguments)?.filter(|number| number.value.is_integer());
    let number = whole.ok_or_else(|| arguments.refuse(0, "a whole number, such as '-1234'"))?;
    Ok(Number { integer: true, ..number }.to_json())
}

fn json(arguments: &Arguments) -> Result<Value> {
    let value = arguments.value(0)?;
    if !value.is_string() && content_of(value).is_none() {
        return Ok(value.clone());
    }
    let text = to_text(value);
    if text.trim_start().starts_with('<') {
        return xml::to_json(arguments, &text);
    }
    let lenient = |_| serde_json::from_str(&super::lenient_json::with_double_quotes(&text));
    serde_json::from_str(&text)
        .or_else(lenient)
        .map_err(|error| arguments.refuse(0, &format!("JSON ({error})")))
}

#[test]
fn conversion_functions() {
    super::check(&[
        ("createArray(array('a'), array([1]))", r#"[["a"],[1]]"#),
        ("createArray(bool('TRUE'), bool(0), bool(-2))", "[true,false,true]"),
        ("bool('yes')", "!true, false or a number"),
        ("coalesce(null, '', int('x'))", r#""""#),
        ("createArray(float('1e3'), int(' 007 '), int(3.0))", "[1000.0,7,3]"),
        ("int('1.5')", "!a whole number"),
        ("json('[79228162514264337593543950335.10]')[0]", "79228162514264337593543950335.10"),
        ("json('{''one'':1}')", r#"{"one":1}"#),
        (r#"json('{a: ''b"c\''d'', "e": [true]}')"#, r#"{"a":"b\"c'd","e":[true]}"#),
        ("json('{')", "!line 1 column 1"),
        ("string(json('[null, 1.50]'))", r#""[null,1.50]""#),
    ]);
}
