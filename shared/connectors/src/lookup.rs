//! The settings of a Lookup activity, which a preview shares.

use std::sync::Arc;

use gristmill_connector::{Error, Gives, Result, Source};
use gristmill_definitions::{Inspection, LookupWork};
use gristmill_rows::{Ends, Translator};

use crate::copy::{accept_common, connection_limit};
use crate::files::with_text_format;
use crate::registry::open_dataset;

/// Of a Lookup or a Script, as JSON. It holds 100,000 rows of some twenty ordinary columns.
const LARGEST_OUTPUT: usize = 64 << 20;

/// `subject` starts the error's sentence.
pub fn check_output_size(bytes: usize, subject: &str) -> Result<()> {
    if bytes > LARGEST_OUTPUT {
        let limit = LARGEST_OUTPUT >> 20;
        let message =
            format!("{subject} is larger than {limit} MiB. Ask for fewer rows or columns, or use a Copy.");
        return Err(Error::user("LookupResultTooLarge", message));
    }
    Ok(())
}

pub struct LookupSettings {
    pub source: Arc<dyn Source>,
    /// Applies `additionalColumns` and a legacy dataset's `structure`.
    pub translator: Translator,
    pub connections: Option<usize>,
    pub first_row_only: bool,
}

impl LookupSettings {
    pub fn read(work: &LookupWork) -> Result<Self> {
        crate::checked(|inspection| Self::inspect(work, inspection))
    }

    pub(crate) fn inspect(work: &LookupWork, inspection: &Inspection) -> Option<Self> {
        let lookup = inspection.open(&work.type_properties);
        lookup.accept(&["dataset", "source"]);
        let first_row_only = lookup.flag("firstRowOnly").unwrap_or(true);
        let resolved = with_text_format(work.dataset.as_ref()?);
        let (connector, dataset) = open_dataset(inspection, &resolved)?;
        let settings = lookup.object("source");
        accept_common(&settings);
        settings.accept(&["additionalColumns"]);
        let connections = connection_limit(&settings);
        let source = connector.source(&dataset, &settings)?;
        let shape = source.shape();
        let Gives::Rows(rows) = shape.gives else {
            lookup.invalid(
                "dataset",
                format!("'{}' is Binary, so it has no rows. Give it a format.", dataset.name),
            );
            return None;
        };
        let ends = Ends {
            source: rows,
            source_has_files: shape.from_files,
            source_dataset: &dataset.properties,
            sink: rows.layout,
            sink_is_text: false,
            sink_dataset: None,
        };
        let translator = Translator::from_settings(&lookup.object("translator"), &settings, &ends);
        Some(Self { source, translator, connections, first_row_only })
    }
}
