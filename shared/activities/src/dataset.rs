//! How activities open their datasets.

use std::sync::Arc;

use gristmill_connector_api::{Connector, Dataset, Source};
use gristmill_definitions::description::{Kind, Setting, is_among};
use gristmill_definitions::{Folder, Given, Properties, ResolvedDataset, Resolver, Work, same_name};
use gristmill_stores::registry::{file_dataset_types, is_table_in_files};
use serde_json::{Value, json};

/// Of an activity that has one dataset.
pub(crate) const DATASET: &[Setting] = &[
    Setting::new("dataset", Kind::Reference(Folder::Dataset), "The dataset."),
    Setting::new("datasetSettings", Kind::Any, "In Fabric, the dataset itself."),
];

const CONNECTION_LIMIT: Setting =
    Setting::new("maxConcurrentConnections", Kind::COUNT, "The most connections to the store at once.")
        .zero_is_unset();

pub(crate) const CONNECTIONS: &[Setting] = &[
    CONNECTION_LIMIT,
    Setting::object("storeSettings", "How a store of files is read or written.", &[&[CONNECTION_LIMIT]]),
];

/// What any source or sink may have.
pub(crate) const SIDE: &[Setting] = &[
    Setting::text("type", "The dataset decides this.").ignored(),
    Setting::new("datasetSettings", Kind::Any, "In Fabric, the dataset itself."),
    Setting::flag("disableMetricsCollection", false, "It concerns only Azure's monitoring.").ignored(),
    Setting::new("sourceRetryCount", Kind::COUNT, "Stores retry by themselves.").ignored(),
    Setting::new("sourceRetryWait", Kind::Timespan, "Stores retry by themselves.").ignored(),
    Setting::new("sinkRetryCount", Kind::COUNT, "Stores retry by themselves.").ignored(),
    Setting::new("sinkRetryWait", Kind::Timespan, "Stores retry by themselves.").ignored(),
];

pub(crate) const ADDITIONAL_COLUMNS: &[Setting] = &[Setting::new(
    "additionalColumns",
    Kind::List(&Kind::Object(&[&[
        Setting::text("name", "The new column's name."),
        Setting::new("value", Kind::Any, "A constant, an expression, $$FILEPATH or $$COLUMN:name."),
    ]])),
    "Columns to add to every row.",
)];

/// Follows the references of an activity that has one dataset.
pub(crate) fn resolve(resolver: &mut Resolver, Given { settings: mut type_properties, .. }: Given) -> Work {
    Work { dataset: resolver.dataset_in(&mut type_properties), type_properties, ..Work::default() }
}

/// `maxConcurrentConnections`, which a store of files has among its `storeSettings`.
pub(crate) fn connection_limit(side: &Properties) -> Option<usize> {
    side.number(CONNECTION_LIMIT.name).or(side.object("storeSettings").number(CONNECTION_LIMIT.name))
}

/// `settings` is the activity's `source`, or the like.
pub(crate) fn open_source(
    connector: &Connector,
    dataset: &Dataset,
    settings: &Properties,
) -> Option<Arc<dyn Source>> {
    connector.source(dataset, settings.describe(connector.description().source.unwrap_or_default()))
}

/// A legacy dataset of files is named after its store, and any other after its format.
fn is_legacy(kind: &str) -> bool {
    is_among(&file_dataset_types(), kind) && !gristmill_formats::is_dataset_type(kind)
}

fn lacks_format(dataset: &ResolvedDataset) -> bool {
    let properties = dataset.properties.value["typeProperties"].as_object();
    let format = properties.and_then(|properties| gristmill_expression::member(properties, "format"));
    is_legacy(&dataset.kind) && properties.is_some() && format.is_none_or(|(_, format)| format.is_null())
}

/// Whether the dataset says nothing of what its files hold.
pub(crate) fn is_formatless(dataset: &ResolvedDataset) -> bool {
    same_name(&dataset.kind, "Binary") || lacks_format(dataset)
}

/// Where rows are wanted, a legacy dataset without a format is text.
pub(crate) fn with_text_format(dataset: &ResolvedDataset) -> ResolvedDataset {
    let mut dataset = dataset.clone();
    if lacks_format(&dataset) {
        let format: Value = json!({"type": "TextFormat"});
        dataset.properties.value["typeProperties"]["format"] = format;
    }
    dataset
}

/// Where only its place matters, a dataset of any format is bytes. A table stays one, since its files belong together.
pub(crate) fn as_bytes(dataset: &ResolvedDataset) -> ResolvedDataset {
    let has_location = !dataset.properties.child("typeProperties").child("location").value.is_null();
    ResolvedDataset {
        kind: if has_location && !is_table_in_files(&dataset.kind) { "Binary" } else { &dataset.kind }
            .to_owned(),
        ..dataset.clone()
    }
}
