//! Which type a linked service has where a template or a Fabric workspace does not define it.

use gristmill_expression::same_name;

use crate::description::{Hint, Registry};
use crate::document::Document;

/// Most types of datasets and locations are their store's type and one of these. That also gives a
/// name to a store that Gristmill does not have.
const LAST_WORDS: [&str; 5] = ["Location", "Table", "File", "Object", "Resource"];

pub(crate) fn of_dataset(registry: &Registry, kind: &str, type_properties: &Document) -> String {
    let location = type_properties.child("location").child("type").value;
    let kind = location.as_str().unwrap_or(kind);
    let is_format = registry.formats.iter().any(|format| same_name(format.dataset_type, kind));
    let declared = registry.implied_by(if is_format { Hint::Files } else { Hint::Type(kind) });
    let stem = LAST_WORDS.iter().find_map(|word| kind.strip_suffix(word)).unwrap_or(kind);
    declared.unwrap_or_else(|| of_connection(registry, stem)).to_owned()
}

/// Fabric has its own names for some stores.
pub(crate) fn of_connection<'a>(registry: &Registry, kind: &'a str) -> &'a str {
    registry.implied_by(Hint::Type(kind)).unwrap_or(kind)
}
