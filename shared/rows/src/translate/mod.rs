//! The translator, which turns a source's rows into a sink's.
//!
//! Documents are first flattened into columns. Columns are then added, picked and converted, and
//! at last nested again if the sink's paths ask for that.

mod collection;
mod columns;
mod conversion;
mod description;
mod dialect;
mod documents;
mod evidence;
mod legacy_json;
mod members;
mod misspelling;
mod path;
mod repeats;
mod retyping;
mod settings;

use std::ops::ControlFlow;

pub use conversion::Conversion;
pub use description::TRANSLATOR_SETTINGS;
pub use dialect::Dialect;
use evidence::{Evidence, Purpose};
pub use members::{Members, Picker};
pub use path::Path as JsonPath;
use path::Path;
pub(crate) use retyping::Retyping;
pub use settings::Ends;

use crate::batch::{Layout, RejectedRow, RowError, RowShape, Rows};
use crate::convert::Rules;
use crate::field::ColumnError;
use crate::projection::Projection;
use crate::storage::check_readable;
use crate::types::InterimType;

#[derive(Clone, Debug)]
pub struct Translator {
    source: RowShape,
    sink: Layout,
    added: Vec<(String, Added)>,
    /// Empty when every column goes through under its own name.
    mappings: Vec<Mapping>,
    /// During validation: an expression gives the mappings.
    undecided: bool,
    collection: Option<Path>,
    complex_as_text: bool,
    dialect: Dialect,
    sink_structure: Vec<(String, Typing)>,
    sink_is_text: bool,
    rules: Rules,
    /// Whether the sink will convert text to the types of its own columns.
    sink_converts_text: bool,
    evidence: Evidence,
}

#[derive(Clone, Debug)]
enum Added {
    Constant(Option<String>),
    FilePath,
    Duplicate(String),
}

#[derive(Clone, Debug)]
struct Mapping {
    from: Selector,
    /// The source column, as messages name it.
    label: String,
    /// The sink column.
    name: String,
    /// The sink's path, where it has more than one name.
    nested: Option<Vec<String>>,
    read_as: Typing,
    write_as: Typing,
    /// Whether the sink's `physicalType` asks for Parquet's microsecond timestamps.
    in_microseconds: bool,
}

impl Mapping {
    fn untyped(from: &str, to: &str, rules: &Rules) -> Self {
        let untyped = Typing { kind: None, rules: rules.clone() };
        Self {
            from: Selector::Name(from.to_owned()),
            label: from.to_owned(),
            name: to.to_owned(),
            nested: None,
            read_as: untyped.clone(),
            write_as: untyped,
            in_microseconds: false,
        }
    }

    fn is_typed(&self) -> bool {
        self.read_as.kind.or(self.write_as.kind).is_some()
    }
}

#[derive(Clone, Debug)]
enum Selector {
    Name(String),
    /// From 0.
    Ordinal(usize),
    Path(Path),
    /// A gap between the sink's ordinals.
    Nothing,
}

#[derive(Clone, Debug)]
struct Typing {
    kind: Option<InterimType>,
    rules: Rules,
}

#[derive(Debug, Default)]
pub struct Mapped {
    pub batches: Vec<Rows>,
    /// In the source's order.
    pub rejected: Vec<RejectedRow>,
    pub warnings: Vec<String>,
}

/// A fault of the mapping or of a whole batch, which skipping rows cannot mend.
#[derive(Debug, thiserror::Error)]
pub enum MappingError {
    #[error("'{origin}' has no column '{column}'. {hint}")]
    NoSuchColumn { origin: String, column: String, hint: String },
    #[error("'{origin}' has a column '{column}' already. Give the additional column another name.")]
    NameTaken { origin: String, column: String },
    /// Skipping such rows would lose good ones, or leave others read in the wrong way.
    #[error("{0}")]
    NeedsCulture(Box<RowError>),
    #[error(transparent)]
    Column(#[from] ColumnError),
}

impl Translator {
    /// Changes nothing but to add columns that have one value.
    pub fn adding(source: RowShape, constants: Vec<(String, Option<String>)>) -> Self {
        Self {
            source,
            sink: source.layout,
            added: constants.into_iter().map(|(name, value)| (name, Added::Constant(value))).collect(),
            mappings: Vec::new(),
            undecided: false,
            collection: None,
            complex_as_text: false,
            dialect: Dialect::Json,
            sink_structure: Vec::new(),
            sink_is_text: false,
            rules: Rules::default(),
            sink_converts_text: false,
            evidence: Evidence::default(),
        }
    }

    /// Each mapped column's name in the source and in the sink; `None` without a known mapping.
    pub fn mapped_names(&self) -> Option<Vec<(String, String)>> {
        let names = self.mappings.iter().map(|mapping| (mapping.label.clone(), mapping.name.clone()));
        (self.has_mapping() && !self.undecided).then(|| names.collect())
    }

    /// The source's columns that it takes. `None` where it needs them all: without a mapping, with one
    /// by ordinals, and where the source has no fixed columns.
    pub fn projection(&self) -> Option<Projection> {
        let RowShape { layout, fixed_schema, named_columns } = self.source;
        if !(self.has_mapping() && layout == Layout::Columns && fixed_schema && named_columns) {
            return None;
        }
        let mut names = Vec::new();
        for mapping in &self.mappings {
            match &mapping.from {
                Selector::Name(name) => names.push(name.clone()),
                Selector::Nothing => {}
                Selector::Ordinal(_) | Selector::Path(_) => return None,
            }
        }
        for (_, added) in &self.added {
            if let Added::Duplicate(original) = added {
                names.push(original.clone());
            }
        }
        // A source's column with an additional column's name is read, so that the clash is found.
        let added = || self.added.iter().map(|(name, _)| name.clone());
        names.retain(|name| !self.added.iter().any(|(added, _)| columns::is_alike(added, name)));
        Some(Projection::new(names).with_optional(added()))
    }

    /// Makes it tell the sink's [`Conversion`] how each column's dates and numbers are spelt.
    pub fn for_sink_that_converts_text(&mut self) {
        self.sink_converts_text = true;
    }

    pub fn has_mapping(&self) -> bool {
        !self.mappings.is_empty()
    }

    /// Whether columns go to the sink as the source gives them.
    pub fn changes_nothing(&self) -> bool {
        let is_reshaped = self.has_mapping() || !self.added.is_empty() || !self.sink_structure.is_empty();
        self.source.layout == Layout::Columns && !is_reshaped && !self.sink_is_text
    }

    fn flattens(&self) -> bool {
        let reshaped = self.has_mapping() || self.collection.is_some() || self.sink == Layout::Columns;
        self.source.layout == Layout::Documents && reshaped
    }

    fn nests(&self) -> bool {
        self.mappings.iter().any(|mapping| mapping.nested.is_some())
    }

    pub fn output_shape(&self) -> RowShape {
        let settled = self.has_mapping() && self.mappings.iter().all(Mapping::is_typed);
        let columns = self.flattens() || self.source.layout == Layout::Columns;
        RowShape {
            layout: if columns && !self.nests() { Layout::Columns } else { Layout::Documents },
            fixed_schema: settled || (self.source.fixed_schema && !self.flattens()),
            named_columns: self.source.named_columns || self.has_mapping(),
        }
    }

    /// `file_path` is what `$$FILEPATH` gives. Where no culture is set, dates and numbers are read by
    /// the evidence of this batch and of those before it.
    pub fn apply(&self, rows: Rows, file_path: &str) -> Result<Mapped, MappingError> {
        self.translate(rows, file_path, Purpose::Copy, false).map(Option::unwrap_or_default)
    }

    /// For a caller that can look ahead: `None` if the batch needs evidence that has not come yet. The
    /// caller [applies](Self::apply) it again once none is [awaited](Self::awaits_evidence). The evidence
    /// for an `only_split` is in its later batches, and for any other in a [survey](Self::survey).
    pub fn try_apply(
        &self,
        rows: Rows,
        file_path: &str,
        only_split: bool,
    ) -> Result<Option<Mapped>, MappingError> {
        let purpose = if only_split { Purpose::Copy } else { Purpose::CopyOneOfSeveralSplits };
        self.translate(rows, file_path, purpose, true)
    }

    /// Takes the evidence in a batch. A survey gives it the source's batches from the very first.
    pub fn survey(&self, rows: Rows, file_path: &str) -> Result<(), MappingError> {
        self.translate(rows, file_path, Purpose::Survey, false).map(drop)
    }

    pub fn awaits_evidence(&self) -> bool {
        self.evidence.is_awaited()
    }

    /// Says that the whole source has been seen, so that no batch waits again.
    pub fn end_evidence(&self) {
        self.evidence.complete();
    }

    fn translate(
        &self,
        rows: Rows,
        file_path: &str,
        purpose: Purpose,
        may_wait: bool,
    ) -> Result<Option<Mapped>, MappingError> {
        let mut mapped = Mapped::default();
        let batches = match rows.layout {
            // The caller has flattened them.
            Layout::Columns if self.flattens() => vec![rows],
            Layout::Columns => vec![self.add_columns(rows, file_path)?],
            Layout::Documents if self.flattens() => {
                self.flatten(&rows, file_path, &mut |part| {
                    mapped.batches.extend(part.batches);
                    mapped.rejected.extend(part.rejected);
                    mapped.warnings.extend(part.warnings);
                    ControlFlow::Continue(())
                })?;
                std::mem::take(&mut mapped.batches)
            }
            Layout::Documents => {
                mapped.batches = vec![self.add_members(rows, file_path, &mut mapped)?];
                return Ok(Some(mapped));
            }
        };
        let picked = batches.iter().map(|rows| self.pick_columns(rows, purpose, &mut mapped));
        let picked = picked.collect::<Result<Vec<_>, _>>()?;
        if purpose == Purpose::Survey
            || (may_wait && picked.iter().flatten().flatten().any(|column| column.waits))
        {
            return Ok(None);
        }
        for (rows, picked) in batches.into_iter().zip(picked) {
            let rows = match picked {
                Some(picked) => self.convert_columns(&rows, picked, &mut mapped)?,
                None => rows,
            };
            if self.sink == Layout::Documents {
                // Such a sink may take its rows through `Rows::to_json`, which cannot fail.
                rows.batch.schema_ref().fields().iter().try_for_each(|field| check_readable(field))?;
            }
            mapped.batches.push(if self.nests() { self.nest(rows)? } else { rows });
        }
        mapped.rejected.sort_by_key(|row| row.error.place.position);
        Ok(Some(mapped))
    }
}

#[cfg(test)]
mod tests;
