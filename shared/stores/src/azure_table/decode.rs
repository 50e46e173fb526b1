//! Entities in the service's JSON, as typed cells.

use std::borrow::Cow;
use std::collections::HashMap;

use base64::prelude::*;
use gristmill_expression::time::{Culture, DateTime};
use gristmill_rows::Cell;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An entity's members in their order, with numbers still as their digits.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an entity")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Gives each property to `take`. The error names a property that is not what its type says.
pub(super) fn properties(entity: &RawValue, mut take: impl FnMut(&str, Cell)) -> Result<(), String> {
    let members =
        serde::Deserializer::deserialize_map(entity, Members(Vec::new())).map_err(|_| String::new())?.0;
    let annotations =
        members.iter().filter_map(|(name, kind)| Some((name.0.strip_suffix("@odata.type")?, kind.get())));
    let kinds: HashMap<&str, &str> = annotations.map(|(name, kind)| (name, kind.trim_matches('"'))).collect();
    for (Text(name), value) in members.iter().filter(|(name, _)| !name.0.contains("odata.")) {
        let raw = value.get();
        let text = match raw.starts_with('"') {
            true => serde_json::from_str::<Text>(raw).map_err(|_| name.to_string())?.0,
            false => raw.into(),
        };
        let bytes;
        let cell = match kinds.get(name.as_ref()).copied().or((name == "Timestamp").then_some("Edm.DateTime"))
        {
            _ if raw == "null" => Some(Cell::Null),
            Some("Edm.Int64") => text.parse().ok().map(Cell::Int64),
            Some("Edm.Int32") => text.parse().ok().map(Cell::Int32),
            Some("Edm.Double") => text.parse().ok().map(Cell::Double),
            Some("Edm.Boolean") => text.parse().ok().map(Cell::Boolean),
            Some("Edm.Guid") => text.parse().ok().map(Cell::Guid),
            Some("Edm.DateTime") => {
                DateTime::parse(&text, Culture::en_us()).ok().map(|time| Cell::DateTime(time.utc_ticks()))
            }
            Some("Edm.Binary") => {
                bytes = BASE64_STANDARD.decode(text.as_ref()).ok();
                bytes.as_deref().map(Cell::Bytes)
            }
            _ if raw.starts_with('"') => Some(Cell::String(&text)),
            _ => raw
                .parse()
                .map(Cell::Boolean)
                .ok()
                .or(raw.parse().ok().map(Cell::Int32))
                // A Double would round it.
                .or(raw.parse().ok().filter(|long: &i64| long.unsigned_abs() > 1 << 53).map(Cell::Int64))
                .or(raw.parse().ok().map(Cell::Double)),
        };
        take(name, cell.ok_or_else(|| name.to_string())?);
    }
    Ok(())
}
