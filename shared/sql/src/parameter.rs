//! A parameter of a script or a procedure.

use gristmill_connector_api::{Error, Result};
use gristmill_definitions::description::{Kind, Setting};
use gristmill_definitions::{Properties, same_name};
use gristmill_expression::to_text;
use gristmill_rows::{Cell, Conversion, InterimType};

/// The SqlServerStoredProcedure activity's.
pub const PROCEDURE_SETTINGS: &[Setting] = &[
    Setting::text("storedProcedureName", "The procedure, such as [dbo].[name].").required(),
    PROCEDURE_PARAMETERS,
];

pub const PROCEDURE_PARAMETERS: Setting = Setting::new(
    "storedProcedureParameters",
    Kind::Map(&Kind::Any),
    "For each parameter's name, its value, or an object with its 'value' and 'type'.",
);

/// One parameter's.
pub const SETTINGS: &[Setting] = &[
    Setting::text("type", "What its value is converted to, such as Int64 or DateTime.").default("String"),
    Setting::new("value", Kind::Any, "It is bound, and never becomes SQL."),
    Setting::flag("treatEmptyAsNull", false, "Passes empty text as NULL."),
];

#[derive(Clone, Debug)]
pub struct Parameter {
    /// Without an `@`.
    pub name: String,
    pub kind: InterimType,
    pub value: Option<String>,
    pub is_output: bool,
}

impl Parameter {
    /// `entry` is described by [`SETTINGS`].
    pub fn from_settings(name: &str, entry: &Properties) -> Self {
        let kind = entry.nonempty_text("type").and_then(|written| {
            let kind =
                InterimType::from_name(&written).or(same_name(&written, "Int").then_some(InterimType::Int32));
            if kind.is_none() {
                entry
                    .invalid("type", format!("'{written}' is not a type such as String, Int64 or DateTime."));
            }
            kind
        });
        let drops_empty = entry.is_on("treatEmptyAsNull");
        Self {
            name: name.trim().trim_start_matches('@').to_owned(),
            kind: kind.unwrap_or(InterimType::String),
            value: entry
                .value("value")
                .map(|value| to_text(value).into_owned())
                .filter(|text| !(drops_empty && text.is_empty())),
            is_output: false,
        }
    }

    /// Gives its value, in its type, to `take`.
    pub fn read<T>(&self, take: impl FnOnce(Cell) -> T) -> Result<T> {
        Conversion::read(self.value.as_deref(), self.kind, take).map_err(|cause| {
            let (name, kind) = (&self.name, self.kind.name());
            Error::user(
                "InvalidParameter",
                format!("The parameter '{name}' cannot be converted to {kind}: {cause}."),
            )
        })
    }
}
