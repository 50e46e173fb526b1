//! What a format of files declares.

use super::Settings;

#[derive(Debug)]
pub struct FormatDescription {
    /// The `type` of its datasets.
    pub dataset_type: &'static str,
    /// The `format.type` of a legacy dataset.
    pub legacy_type: Option<&'static str>,
    pub help: &'static str,
    /// In the dataset's `typeProperties`, beside its `location`.
    pub dataset: Settings,
    /// In the `typeProperties` of a legacy dataset, its `format` among them.
    pub legacy: Settings,
    /// In an activity's `source`; `None` if it cannot be read.
    pub source: Option<Settings>,
    /// In a Copy's `sink`; `None` if it cannot be written.
    pub sink: Option<Settings>,
}
