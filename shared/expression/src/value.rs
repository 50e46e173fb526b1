//! How JSON values compare, and how they turn into text.

use std::borrow::Cow;

use base64::prelude::*;
use serde_json::{Map, Value, json};

use crate::number::Number;

/// Whether two names are one to Data Factory, which ignores letter case.
pub fn same_name(left: &str, right: &str) -> bool {
    if left.is_ascii() && right.is_ascii() {
        return left.eq_ignore_ascii_case(right);
    }
    let lower = char::to_lowercase;
    left.chars().flat_map(lower).eq(right.chars().flat_map(lower))
}

/// Finds a member as Data Factory does: in any letter case, the exact one first.
pub fn member<'a>(object: &'a Map<String, Value>, key: &str) -> Option<(&'a str, &'a Value)> {
    let found = object.get_key_value(key).or_else(|| object.iter().find(|(name, _)| same_name(name, key)));
    found.map(|(name, value)| (name.as_str(), value))
}

/// What `string()` and `@{...}` make of a value.
pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::String(text) => text.into(),
        Value::Number(number) => number.as_str().strip_suffix(".0").unwrap_or(number.as_str()).into(),
        _ => match content_of(value).and_then(|bytes| String::from_utf8(bytes).ok()) {
            Some(text) => text.into(),
            None => value.to_string().into(),
        },
    }
}

pub(crate) const BINARY: &str = "application/octet-stream";
pub(crate) const XML: &str = "application/xml;charset=utf-8";

/// Binary and XML values travel as an object that holds Base64.
pub(crate) fn content(media_type: &str, bytes: &[u8]) -> Value {
    json!({"$content-type": media_type, "$content": BASE64_STANDARD.encode(bytes)})
}

pub(crate) fn content_of(value: &Value) -> Option<Vec<u8>> {
    value.get("$content-type")?;
    BASE64_STANDARD.decode(value.get("$content")?.as_str()?).ok()
}

pub(crate) fn kind_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "an array",
        Value::Object(_) => "an object",
    }
}

/// Numbers count by their value, and members in any order.
pub fn equals(left: &Value, right: &Value) -> bool {
    identity(left) == identity(right)
}

/// Text that two values share exactly when they are equal: numbers by value, members in any order.
pub(crate) fn identity(value: &Value) -> String {
    match value {
        Value::Number(number) => Number::parse(number.as_str()).map_or(number.to_string(), |n| n.identity()),
        Value::Array(items) => format!("[{}]", items.iter().map(identity).collect::<Vec<_>>().join(",")),
        Value::Object(members) => {
            let mut pairs: Vec<_> = members.iter().map(|(k, v)| format!("{k:?}:{}", identity(v))).collect();
            pairs.sort();
            format!("{{{}}}", pairs.join(","))
        }
        _ => value.to_string(),
    }
}
