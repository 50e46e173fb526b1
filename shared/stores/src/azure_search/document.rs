//! A row as a document. The service refuses a whole batch for one wrong value, without saying
//! where, so each value is checked here.

use gristmill_connector_api::columns::position;
use gristmill_definitions::alternatives;
use gristmill_rows::{Cell, Conversion, Rows};
use serde_json::{Map, Value, json};

use super::index::{Field, scalar};

pub(super) struct Document {
    pub key: String,
    pub json: String,
    /// The row that it came from, for its error.
    pub row: Rows,
}

/// What is wrong with a value, as a sentence.
type Refusal = String;

pub(super) fn key(cell: Cell) -> Result<String, Refusal> {
    let key = cell.text();
    let is_plain =
        key.chars().all(|c| c.is_ascii_alphanumeric() || "_-=".contains(c)) && !key.starts_with('_');
    match key.len() {
        0 => Err("The document's key is empty. Fill it, or map another column to it.".to_owned()),
        ..=1024 if is_plain => Ok(key),
        _ => Err(format!(
            "'{key}' cannot be a document's key, which has up to 1,024 letters, digits, '-', '_' and '=', and no '_' first. Encode it."
        )),
    }
}

/// `cell` has the field's interim type, or is text for a field that has none. A null is left out:
/// Merge then keeps the stored value, where the service would clear it.
pub(super) fn value(cell: Cell, field: &Field, conversion: &Conversion) -> Result<Option<Value>, Refusal> {
    let explain = |cause| format!("The field '{}' is a {}, and {cause}.", field.name, field.kind);
    match cell {
        Cell::Null => Ok(None),
        _ if scalar(&field.kind).is_some() => {
            plain(cell, conversion.allows_truncation()).map(Some).map_err(explain)
        }
        _ => {
            let text = cell.text();
            let parsed = serde_json::from_str(&text).unwrap_or(if text.trim().is_empty() {
                Value::Null
            } else {
                text.into()
            });
            nested(&parsed, &field.kind, field, conversion).map_err(explain)
        }
    }
}

/// The error is a clause.
fn plain(cell: Cell, truncates: bool) -> Result<Value, String> {
    const TICKS_PER_MILLISECOND: i64 = 10_000;
    match cell {
        Cell::Double(number) if number.is_infinite() => Ok(if number > 0.0 { "INF" } else { "-INF" }.into()),
        Cell::DateTimeOffset { utc_ticks, .. } if utc_ticks % TICKS_PER_MILLISECOND != 0 && !truncates => {
            Err(format!(
                "the service keeps only the milliseconds of '{}'. If the rest may go, set 'allowDataTruncation'",
                cell.text()
            ))
        }
        _ => Ok(cell.to_json()),
    }
}

/// The error is a clause.
fn nested(
    value: &Value,
    kind: &str,
    field: &Field,
    conversion: &Conversion,
) -> Result<Option<Value>, String> {
    let element = kind.strip_prefix("Collection(").and_then(|rest| rest.strip_suffix(')'));
    Ok(Some(match (value, element, scalar(kind)) {
        (Value::Null, ..) => return Ok(None),
        (Value::Array(items), Some(element), _) => {
            // Each byte holds eight dimensions.
            let dimensions = items.len() * if element == "Edm.Byte" { 8 } else { 1 };
            if let Some(wanted) = field.dimensions.filter(|wanted| *wanted != dimensions && dimensions > 0) {
                return Err(format!("the vector has {dimensions} dimensions rather than {wanted}"));
            }
            let item = |item| {
                nested(item, element, field, conversion)?
                    .ok_or_else(|| "a collection cannot hold a null".to_owned())
            };
            items.iter().map(item).collect::<Result<_, _>>()?
        }
        (_, Some(_), _) => {
            return Err(format!("'{}' needs a JSON array, such as [\"a\", \"b\"]", field.name));
        }
        (Value::Array(_) | Value::Object(_), _, Some(_)) => {
            return Err(format!("'{}' needs single values", field.name));
        }
        (_, _, Some(interim)) => {
            let text = gristmill_expression::to_text(value);
            let take = |cell: Cell| plain(cell, conversion.allows_truncation());
            // A JSON number has no culture.
            let read = match value {
                Value::String(_) => conversion.read_value(Some(&text), interim, take),
                _ => Conversion::read(Some(&text), interim, take),
            };
            match read {
                Ok(Ok(Value::Null)) => return Ok(None),
                // A vector's numbers often have more digits than a float needs.
                Err(_) if value.is_number() && interim == gristmill_rows::InterimType::Double => {
                    value.clone()
                }
                read => read.map_err(|cause| format!("'{text}' cannot become an {kind}: {cause}"))??,
            }
        }
        _ if kind == "Edm.GeographyPoint" => {
            point(value).ok_or("a point is GeoJSON or POINT(LONGITUDE LATITUDE), on the earth")?
        }
        (Value::Object(members), ..) => {
            let (inner, mut object) = (field.fields.as_deref().unwrap_or_default(), Map::new());
            let names: Vec<&str> = inner.iter().map(|field| field.name.as_str()).collect();
            for (name, member) in members {
                let unknown = || {
                    format!(
                        "'{}' has no field '{name}'. {}",
                        field.name,
                        alternatives(name, names.clone()).trim_end_matches('.')
                    )
                };
                let own = &inner[position(name, &names).ok_or_else(unknown)?];
                object.extend(
                    nested(member, &own.kind, own, conversion)?.map(|member| (own.name.clone(), member)),
                );
            }
            object.into()
        }
        _ => return Err(format!("'{}' needs a JSON object", field.name)),
    }))
}

fn point(value: &Value) -> Option<Value> {
    let numbers: Vec<f64> = match value {
        Value::String(text) => {
            let text = text.trim().to_uppercase();
            let inside = text.strip_prefix("POINT")?.trim_start().strip_prefix('(')?.strip_suffix(')')?;
            inside.split_whitespace().map(|number| number.parse().ok()).collect::<Option<_>>()?
        }
        _ => value["coordinates"]
            .as_array()
            .filter(|_| value["type"] == "Point")?
            .iter()
            .map(Value::as_f64)
            .collect::<Option<_>>()?,
    };
    let &[longitude, latitude] = numbers.as_slice() else { return None };
    (longitude.abs() <= 180.0 && latitude.abs() <= 90.0)
        .then(|| json!({"type": "Point", "coordinates": [longitude, latitude]}))
}
