//! How a function of one row is declared and called.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::ScalarUDF;

use crate::kernel::{Call, Outcome, kernel};
use crate::{Result, Typed, scalar, types};

/// What an argument is converted to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Takes {
    Any,
    Text,
    Flag,
    /// A long.
    Whole,
    Double,
    /// Any number, as it is.
    Number,
    Bytes,
    Date,
    Timestamp,
    /// A date or a timestamp, as it is.
    Time,
    Array,
}

pub(crate) struct Function {
    pub name: &'static str,
    takes: &'static [Takes],
    optional: usize,
    is_repeated: bool,
    bind: fn(Arguments) -> Result<Typed>,
}

/// A call's, after their conversion.
pub(crate) struct Arguments {
    pub name: &'static str,
    pub values: Vec<Typed>,
}

impl Takes {
    pub fn convert(self, value: Typed) -> Result<Typed> {
        let own = &value.kind;
        let is_loose = matches!(own, DataType::Null | DataType::Utf8);
        let (name, kind, fits) = match self {
            Self::Any => return Ok(value),
            Self::Number if own.is_numeric() => return Ok(value),
            Self::Time if own.is_temporal() => return Ok(value),
            Self::Array if types::item_type(own).is_some() => return Ok(value),
            Self::Text => ("a string", DataType::Utf8, !own.is_nested()),
            Self::Flag => ("true or false", DataType::Boolean, is_loose || *own == DataType::Boolean),
            Self::Whole => ("a whole number", DataType::Int64, is_loose || own.is_numeric()),
            Self::Double | Self::Number => ("a number", DataType::Float64, is_loose || own.is_numeric()),
            Self::Bytes => ("binary", DataType::Binary, true),
            Self::Date => ("a date", DataType::Date32, is_loose || own.is_temporal()),
            Self::Timestamp | Self::Time => ("a timestamp", types::TIMESTAMP, is_loose || own.is_temporal()),
            Self::Array => ("an array", types::list(DataType::Null), *own == DataType::Null),
        };
        if fits {
            value.to(&kind)
        } else {
            Err(format!("It must be {name}, and is of the type {}.", types::name(own)))
        }
    }
}

impl Function {
    pub const fn new(
        name: &'static str,
        takes: &'static [Takes],
        bind: fn(Arguments) -> Result<Typed>,
    ) -> Self {
        Self { name, takes, optional: 0, is_repeated: false, bind }
    }

    /// So many of its last arguments may be left out.
    pub const fn optional(self, optional: usize) -> Self {
        Self { optional, ..self }
    }

    /// Its last argument may be given any number of times.
    pub const fn repeated(self) -> Self {
        Self { is_repeated: true, ..self }
    }
}

pub(crate) fn check_count(name: &str, given: usize, least: usize, most: usize) -> Result<()> {
    let expected = match most {
        _ if (least..=most).contains(&given) => return Ok(()),
        usize::MAX => format!("{least} or more"),
        _ if most == least => least.to_string(),
        _ => format!("{least} to {most}"),
    };
    Err(format!("{name}() takes {expected} argument{}, and has {given}.", if most == 1 { "" } else { "s" }))
}

pub(crate) fn all() -> impl Iterator<Item = &'static Function> {
    scalar::GROUPS.into_iter().flatten()
}

fn find(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<String, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name.to_lowercase(), function)).collect());
    BY_NAME.get(&name.to_lowercase()).copied()
}

/// Whether it takes any number of arguments, so that `columns()` can stand for several.
pub fn is_variadic(name: &str) -> bool {
    find(name).is_some_and(|function| function.is_repeated)
}

/// A function of one row, by its name in any letter case.
pub fn call(name: &str, values: impl Into<Vec<Typed>>) -> Result<Typed> {
    let (values, function) =
        (values.into(), find(name).ok_or_else(|| format!("There is no function '{name}'."))?);
    let Function { name, takes, optional, is_repeated, bind } = *function;
    check_count(
        name,
        values.len(),
        takes.len() - optional,
        if is_repeated { usize::MAX } else { takes.len() },
    )?;
    let convert = |(index, value): (usize, Typed)| {
        let converted = takes[index.min(takes.len() - 1)].convert(value);
        converted.map_err(|cause| format!("Argument {} of {name}() does not fit. {cause}", index + 1))
    };
    bind(Arguments { name, values: values.into_iter().enumerate().map(convert).collect::<Result<_>>()? })
}

impl Arguments {
    /// Gives the argument at `index` a default.
    pub fn or(mut self, index: usize, default: impl Into<ScalarValue>) -> Self {
        self.values.extend((self.values.len() == index).then(|| Typed::literal(default)));
        self
    }

    pub fn kind(&self, index: usize) -> DataType {
        self.values[index].kind.clone()
    }

    pub fn take<const N: usize>(self) -> Result<[Typed; N]> {
        let (name, count) = (self.name, self.values.len());
        self.values.try_into().map_err(|_| format!("{name}() takes {N} arguments here, and has {count}."))
    }

    pub fn converting(mut self, index: usize, kind: &DataType) -> Result<Self> {
        self.values[index] = self.values[index].clone().to(kind)?;
        Ok(self)
    }

    /// Converts them all to one type.
    pub fn unified(self) -> Result<Self> {
        Ok(Self { values: Typed::unify(self.values)?.0, ..self })
    }

    /// Finds a fault of a constant pattern before any row is read.
    pub fn checking<T>(self, index: usize, compile: impl Fn(&str) -> Result<T>) -> Result<Self> {
        self.values.get(index).and_then(Typed::as_text).map(compile).transpose()?;
        Ok(self)
    }

    pub fn kernel(
        self,
        kind: DataType,
        run: impl Fn(&Call) -> Outcome + Send + Sync + 'static,
    ) -> Result<Typed> {
        kernel(self.name, self.values, kind, run)
    }

    pub fn native(self, function: Arc<ScalarUDF>, kind: DataType) -> Result<Typed> {
        Typed::native(function, self.values, kind)
    }
}
