//! An index's definition, and how a source's columns meet its fields.

use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{Error, Result};
use gristmill_rows::InterimType;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct Index {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub key: Option<bool>,
    /// Of a vector.
    pub dimensions: Option<usize>,
    /// Of a complex type.
    pub fields: Option<Vec<Field>>,
}

/// `None` for a collection, a point or a complex type.
pub(super) fn scalar(kind: &str) -> Option<InterimType> {
    Some(match kind.strip_prefix("Edm.")? {
        "String" => InterimType::String,
        "Boolean" => InterimType::Boolean,
        "Byte" => InterimType::Byte,
        "SByte" => InterimType::SByte,
        "Int16" => InterimType::Int16,
        "Int32" => InterimType::Int32,
        "Int64" => InterimType::Int64,
        "Double" | "Single" | "Half" => InterimType::Double,
        "DateTimeOffset" => InterimType::DateTimeOffset,
        _ => return None,
    })
}

impl Index {
    /// The field for each column. One of them is the key.
    pub fn fields_for(&self, columns: &[&str]) -> Result<Vec<Field>> {
        let names: Vec<&str> = self.fields.iter().map(|field| field.name.as_str()).collect();
        let fields: Vec<Field> = match_columns(&self.name, columns, &names)?
            .into_iter()
            .map(|at| self.fields[at].clone())
            .collect();
        match self.fields.iter().find(|field| field.key == Some(true)) {
            Some(key) if fields.iter().all(|field| field.name != key.name) => {
                let message = format!(
                    "No column goes to '{}', the key of the index '{}'. Map one to it.",
                    key.name, self.name
                );
                Err(Error::user("SearchKeyMissing", message))
            }
            _ => Ok(fields),
        }
    }
}
