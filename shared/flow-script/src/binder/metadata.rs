//! The functions that ask about the flow itself: its columns, its rows' marks and its start.

use datafusion::arrow::datatypes::DataType::{self, Null, Utf8};
use datafusion::common::ScalarValue;
use gristmill_expression::same_name;
use gristmill_flow_functions::{Typed, call, member, types};
use serde_json::Value;

use super::Scope;
use crate::stream::{Column, Mark};
use crate::{Result, RowChange, parser};

pub(super) const NAMES: [&str; 26] = [
    "assertErrorMessages",
    "byItem",
    "byName",
    "byNames",
    "byOrigin",
    "byOrigins",
    "byPath",
    "byPosition",
    "columnNames",
    "columns",
    "currentDate",
    "currentTimestamp",
    "currentUTC",
    "expr",
    "hasColumn",
    "hasError",
    "hasPath",
    "isDelete",
    "isError",
    "isIgnore",
    "isInsert",
    "isMatch",
    "isUpdate",
    "isUpsert",
    "originColumns",
    "unfold",
];

impl Scope<'_> {
    pub(super) fn metadata(&mut self, name: &'static str, values: Vec<Typed>) -> Result<Vec<Typed>> {
        let null = || Typed::null(Null);
        let constant = |index: usize| match values.get(index) {
            Some(value) => value
                .as_json()
                .ok_or_else(|| format!("The arguments of {name}() must be constants or parameters.")),
            None if index == 0
                && (name.starts_with("by") || ["hasColumn", "hasPath", "expr", "unfold"].contains(&name)) =>
            {
                Err(format!("{name}() needs an argument."))
            }
            None => Ok(Value::Null),
        };
        let text = |index| {
            constant(index).map(|value| value.as_str().map(str::to_owned).filter(|own| !own.is_empty()))
        };
        let is_within = |column: &Column, stream: &Option<String>| {
            stream.as_ref().is_none_or(|stream| {
                if name.contains("rigin") {
                    same_name(&column.streams[0], stream)
                } else {
                    column.has_passed(stream)
                }
            })
        };
        let find = |wanted: &str| {
            let stream = text(1)?;
            Ok::<_, String>(
                self.named(wanted).into_iter().find(|column| is_within(column, &stream)).map(Column::value),
            )
        };
        let value = match name {
            "byName" | "byOrigin" | "hasColumn" | "byPath" | "hasPath" => {
                let path = text(0)?.unwrap_or_default();
                let mut parts = path.splitn(if name.ends_with("Path") { usize::MAX } else { 1 }, '.');
                let mut found = find(parts.next().unwrap_or_default())?;
                for part in parts {
                    found = found.map(|owner| member(owner, part)).transpose()?.flatten();
                }
                if name.starts_with("has") {
                    Typed::literal(found.is_some())
                } else {
                    found.unwrap_or_else(null)
                }
            }
            "byNames" | "byOrigins" => {
                let names = constant(0)?;
                let found =
                    names.as_array().into_iter().flatten().map(|own| find(own.as_str().unwrap_or_default()));
                let found = found.collect::<Result<Option<Vec<_>>, _>>()?;
                return Ok(found.filter(|all| !all.is_empty()).unwrap_or(vec![null()]));
            }
            "columns" | "originColumns" => {
                let stream = text(0)?;
                let all: Vec<_> =
                    self.columns().filter(|column| is_within(column, &stream)).map(Column::value).collect();
                return Ok(if all.is_empty() { vec![null()] } else { all });
            }
            "columnNames" => {
                let (stream, only_drifted) = (text(0)?, constant(1)? == true);
                let all = self
                    .columns()
                    .filter(|column| is_within(column, &stream) && (column.is_drifted || !only_drifted));
                call("array", all.map(|column| Typed::literal(column.name.as_str())).collect::<Vec<_>>())?
                    .to(&types::list(Utf8))?
            }
            "byPosition" => constant(0)?
                .as_u64()
                .and_then(|at| self.columns().nth((at as usize).checked_sub(1)?))
                .map_or_else(null, Column::value),
            "byItem" => values
                .first()
                .zip(text(1)?)
                .map(|(owner, name)| member(owner.clone(), &name))
                .transpose()?
                .flatten()
                .unwrap_or_else(null),
            "expr" => match text(0)? {
                Some(text) => {
                    self.expanding(|own| own.bind(&parser::expression("the text of expr()", &text)?))?
                }
                None => null(),
            },
            "unfold" => self.unfold(values.into_iter().next().unwrap_or_else(null))?,
            "currentTimestamp" | "currentUTC" | "currentDate" => {
                let now = Typed::literal(ScalarValue::TimestampMicrosecond(
                    Some(self.shared.started.as_millisecond() * 1000),
                    None,
                ));
                let shifted = call(
                    if name == "currentUTC" { "toUTC" } else { "fromUTC" },
                    [vec![now], values].concat(),
                )?;
                if name == "currentDate" { shifted.to(&DataType::Date32)? } else { shifted }
            }
            _ => self.mark(name, values.into_iter().next())?,
        };
        Ok(vec![value])
    }

    fn unfold(&mut self, array: Typed) -> Result<Typed> {
        let Some(unfolded) = self.unfolded.as_mut().filter(|_| self.variables.is_empty()) else {
            return Err("unfold() makes rows. Use it in a derived column, outside functions such as map()."
                .to_owned()
                .into());
        };
        let Some(item) = types::item_type(&array.kind).cloned() else { return Ok(array) };
        let known = unfolded.iter().find(|(own, _)| own.expr == array.expr).map(|(_, id)| id.clone());
        let id = known.unwrap_or_else(|| unfolded.push_mut((array, self.shared.ids.next(&item))).1.clone());
        Ok(Typed::column(&id, item))
    }

    /// The argument is a stream's position, or an assertion's id.
    fn mark(&self, name: &str, argument: Option<Typed>) -> Result<Typed> {
        let position = argument.as_ref().and_then(Typed::as_integer).unwrap_or(1);
        let input = usize::try_from(position - 1).ok().and_then(|at| self.inputs.get(at));
        let input = input.ok_or_else(|| format!("{name}() has no stream {position} here."))?;
        let errors = || input.mark(Mark::Errors).unwrap_or(Typed::null(types::map(Utf8, Utf8)));
        let is_set = |value| call("not", [call("isNull", [value])?]);
        let change = match name {
            "assertErrorMessages" => return Ok(errors()),
            "hasError" if let Some(id) = argument => return Ok(is_set(call("at", [errors(), id])?)?),
            "hasError" | "isError" => return Ok(is_set(errors())?),
            "isMatch" => return Ok(input.mark(Mark::Match).unwrap_or(Typed::literal(false))),
            "isIgnore" => return Ok(Typed::literal(false)),
            "isInsert" => RowChange::Insert,
            "isUpdate" => RowChange::Update,
            "isUpsert" => RowChange::Upsert,
            _ => RowChange::Delete,
        };
        Ok(call("equals", [input.mark(Mark::Change).unwrap_or(RowChange::Insert.value()), change.value()])?)
    }
}

#[test]
fn no_name_is_taken_twice() {
    let mut names: Vec<_> = gristmill_flow_functions::names().chain(NAMES).map(str::to_lowercase).collect();
    names.sort();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}
