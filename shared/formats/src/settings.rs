//! Which format a dataset has: by its own `type`, or by the `format` of a legacy dataset.

use gristmill_connector_api::Dataset;
use gristmill_definitions::{Properties, same_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Delimited,
    Json,
    Parquet,
    Binary,
}

pub(crate) struct Declared<'a> {
    pub kind: Kind,
    /// Whether it is a legacy dataset, whose defaults differ.
    pub legacy: bool,
    /// Where the format's own properties are.
    pub properties: Properties<'a>,
}

impl<'a> Declared<'a> {
    /// `None` comes with a problem, unless the format is deferred.
    pub fn of(dataset: &Dataset<'a>) -> Option<Self> {
        let mut named =
            crate::DATASET_TYPES.into_iter().zip([Kind::Delimited, Kind::Json, Kind::Parquet, Kind::Binary]);
        if let Some((_, kind)) = named.find(|(name, _)| same_name(name, dataset.kind)) {
            return Some(Self { kind, legacy: false, properties: dataset.type_properties.clone() });
        }
        let properties = dataset.type_properties.object("format");
        if properties.is_absent() {
            return Some(Self { kind: Kind::Binary, legacy: true, properties });
        }
        let written = properties.required_text("type").unwrap_or_default();
        let formats =
            [("TextFormat", Kind::Delimited), ("JsonFormat", Kind::Json), ("ParquetFormat", Kind::Parquet)];
        let kind = formats.into_iter().find(|(name, _)| same_name(name, &written)).map(|(_, kind)| kind);
        if kind.is_none() {
            let known = "TextFormat, JsonFormat and ParquetFormat";
            properties
                .unsupported("type", format!("Gristmill does not support '{written}'. It has {known}."));
            properties.accept_all();
        }
        Some(Self { kind: kind?, legacy: true, properties })
    }
}
