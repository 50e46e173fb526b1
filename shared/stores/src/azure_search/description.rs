//! The types and the settings of Azure AI Search.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Address, Entra, Hint, Kind, OneWay, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure AI Search",
    help: "An index of Azure AI Search, which takes documents.",
    linked_service_types: &["AzureSearch"],
    dataset_types: &["AzureSearchIndex"],
    holds_files: false,
    location_type: None,
    linked_service: &[LINKED_SERVICE, IDENTITY_SETTINGS],
    dataset: &[DATASET],
    source: None,
    sink: Some(&[SINK]),
    address: Address::Url("url"),
    entra: Entra::Without(&["key"]),
    one_way: Some(OneWay::AsInDataFactory("Read from another dataset.")),
    capabilities: &[],
    implied_by: &[(Hint::Type("AzureSearchIndex"), "AzureSearch")],
};

const LINKED_SERVICE: &[Setting] = &[
    Setting::new("url", Kind::Url, "The service's address.")
        .required()
        .example("https://SERVICE.search.windows.net"),
    Setting::secret("key", "An admin key. Without it, an identity signs in.").example(""),
];

const DATASET: &[Setting] = &[
    Setting::text("indexName", "The index, which must exist.").required(),
    Setting::text("api-version", "Documents are the same in every version.").ignored(),
];

const SINK: &[Setting] = &[
    Setting::new(
        "writeBehavior",
        Kind::Choice(&["Merge", "Upload"]),
        "Whether a document with the same key is merged or replaced.",
    )
    .default("Merge"),
    // The service takes no more in one request.
    Setting::new("writeBatchSize", Kind::Integer(1, 1000), "The most documents in one request.")
        .default("1000"),
    Setting::new(
        "writeBatchTimeout",
        Kind::Timespan,
        "A batch is sent when it is full, or when the source ends.",
    )
    .ignored(),
];
