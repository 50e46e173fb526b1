//! Declared parameters and variables, and the values that they take.

use gristmill_expression::to_text;
use serde_json::{Number, Value};

use crate::masking::{MASK, is_credential, shown_text};
use crate::properties::Properties;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    kind: Kind,
    pub(crate) default: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    String,
    SecureString,
    Int,
    Float,
    Bool,
    Array,
    Object,
}

const KINDS: [(&str, Kind); 9] = [
    ("String", Kind::String),
    ("SecureString", Kind::SecureString),
    ("Int", Kind::Int),
    ("Integer", Kind::Int),
    ("Float", Kind::Float),
    ("Bool", Kind::Bool),
    ("Boolean", Kind::Bool),
    ("Array", Kind::Array),
    ("Object", Kind::Object),
];

impl Parameter {
    /// Reads `{NAME: {"type", "defaultValue"}}`. A global parameter has `value` instead.
    pub(crate) fn declared(declarations: &Properties) -> Vec<Self> {
        let read = |name: &str| {
            let declaration = declarations.object(name);
            declaration.accept(&["description", "metadata", "identity"]);
            let kind = match declaration.choice("type", &KINDS).unwrap_or(Kind::String) {
                Kind::String if is_credential(name) => Kind::SecureString,
                declared => declared,
            };
            let mut parameter = Self { name: name.to_owned(), kind, default: None };
            let default = declaration.value("defaultValue").or(declaration.value("value"));
            parameter.default = default.map(|value| parameter.fit_or_keep(value.clone()));
            parameter
        };
        declarations.keys().into_iter().map(read).collect()
    }

    pub(crate) fn constant(name: &str, value: Value) -> Self {
        Self { name: name.to_owned(), kind: Kind::Object, default: Some(value) }
    }

    pub fn type_name(&self) -> String {
        format!("{:?}", self.kind)
    }

    pub fn shown_default(&self) -> Option<String> {
        let default = self.default.as_ref().filter(|value| !value.is_null())?;
        Some(if self.is_secure() { MASK.to_owned() } else { shown_text(default) })
    }

    /// It is declared so, or is text with a name such as `password`.
    pub fn is_secure(&self) -> bool {
        self.kind == Kind::SecureString
    }

    /// The value in the declared type. Text is read as that type; the error says what is needed.
    pub(crate) fn fit(&self, value: &Value) -> Result<Value, &'static str> {
        let text = to_text(value);
        let json = |wanted: fn(&Value) -> bool| serde_json::from_str(&text).ok().filter(wanted);
        match self.kind {
            _ if value.is_null() => Ok(Value::Null),
            Kind::SecureString if value.is_object() => value.get("value").cloned().ok_or("text"),
            Kind::String | Kind::SecureString if value.is_object() || value.is_array() => Err("text"),
            Kind::String | Kind::SecureString => Ok(text.into()),
            Kind::Int => text.trim().parse::<i64>().map(Value::from).map_err(|_| "a whole number"),
            Kind::Float => {
                let point = if text.contains(['.', 'e', 'E']) { "" } else { ".0" };
                format!("{}{point}", text.trim()).parse::<Number>().map(Value::from).map_err(|_| "a number")
            }
            Kind::Bool => {
                text.trim().to_lowercase().parse::<bool>().map(Value::from).map_err(|_| "true or false")
            }
            Kind::Array => json(Value::is_array).ok_or("a JSON array, such as [\"a\", \"b\"]"),
            Kind::Object => {
                json(|v| v.is_object() || v.is_array()).ok_or("a JSON object, such as {\"a\": 1}")
            }
        }
    }

    /// Data Factory lets definitions give a value of another type than they declare.
    pub fn fit_or_keep(&self, value: Value) -> Value {
        self.fit(&value).unwrap_or(value)
    }

    /// Data Factory converts nothing that an expression gives to a variable. The error says what is needed.
    pub fn check(&self, value: &Value) -> Result<(), &'static str> {
        let (fits, needs) = match self.kind {
            Kind::String | Kind::SecureString => (value.is_string(), "a string; string() makes one"),
            Kind::Int => (self.fit(value).is_ok() && value.is_number(), "a whole number; int() makes one"),
            Kind::Float => (value.is_number(), "a number; float() makes one"),
            Kind::Bool => (value.is_boolean(), "true or false; bool() makes one"),
            Kind::Array => (value.is_array(), "an array; json() and createArray() make one"),
            Kind::Object => (value.is_object(), "an object; json() makes one"),
        };
        if fits || value.is_null() { Ok(()) } else { Err(needs) }
    }

    pub fn is_array(&self) -> bool {
        self.kind == Kind::Array
    }

    /// What a variable holds before it is set.
    pub fn initial(&self) -> Value {
        self.default.clone().unwrap_or(match self.kind {
            Kind::String | Kind::SecureString => "".into(),
            Kind::Int | Kind::Float => 0.into(),
            Kind::Bool => false.into(),
            Kind::Array => Value::Array(Vec::new()),
            Kind::Object => Value::Null,
        })
    }
}
