//! The mappings that a legacy `JsonFormat` has within its dataset.

use gristmill_definitions::Properties;

use super::settings::path;
use super::{Mapping, Selector, Translator};
use crate::batch::{Layout, RowShape, Rows};
use crate::field::ColumnError;

const DOCUMENTS: RowShape = RowShape { layout: Layout::Documents, fixed_schema: true, named_columns: true };

impl Translator {
    /// From the `jsonNodeReference` and the `jsonPathDefinition` of a source's `format`, if it has either.
    /// Its [`flatten`](Self::flatten) gives the dataset's columns.
    pub fn of_json_format(format: &Properties) -> Option<Self> {
        let (node, definition) = ("jsonNodeReference", format.object("jsonPathDefinition"));
        let plain = Self { sink: Layout::Columns, ..Self::adding(DOCUMENTS, Vec::new()) };
        let mapping = |name: &str| {
            let text = definition.required_text(name)?;
            let from = Selector::Path(path(&definition, name, &text)?);
            Some(Mapping { from, ..Mapping::untyped(&text, name, &plain.rules) })
        };
        let mappings: Vec<_> = definition.keys().into_iter().filter_map(mapping).collect();
        let collection = format.nonempty_text(node).and_then(|text| path(format, node, &text));
        let is_deferred = [node, "jsonPathDefinition"].iter().any(|key| format.is_deferred(key));
        (collection.is_some() || !mappings.is_empty() || is_deferred).then_some(Self {
            collection,
            mappings,
            ..plain
        })
    }
}

impl Rows {
    /// A sink's `nestingSeparator`: a column `a.b` becomes the member `b` of an object `a`.
    pub fn nested_at(self, separator: &str) -> Result<Self, ColumnError> {
        let schema = self.batch.schema();
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        if self.layout == Layout::Documents || !names().any(|name| name.contains(separator)) {
            return Ok(self);
        }
        let all: std::collections::HashSet<&str> = names().collect();
        let mut parents =
            names().flat_map(|name| name.match_indices(separator).map(move |(end, _)| &name[..end]));
        if let Some(both) = parents.find(|parent| all.contains(parent)) {
            return Err(ColumnError::Repeated(both.to_owned()));
        }
        let plain = Translator::adding(DOCUMENTS, Vec::new());
        let mapping = |name: &str| Mapping {
            nested: Some(name.splitn(64, separator).map(str::to_owned).collect()),
            ..Mapping::untyped(name, name, &plain.rules)
        };
        Translator { mappings: names().map(mapping).collect(), ..plain }.nest(self)
    }
}
