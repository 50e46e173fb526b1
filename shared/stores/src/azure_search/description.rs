//! The types and the settings of Azure AI Search.

use gristmill_definitions::description::{Address, Entra, Hint, OneWay, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure AI Search",
    help: "An index of Azure AI Search, which takes documents.",
    linked_service_types: &["AzureSearch"],
    dataset_types: &["AzureSearchIndex"],
    holds_files: false,
    location_type: None,
    linked_service: &[
        &[
            Setting::text("url", "").example("https://SERVICE.search.windows.net"),
            Setting::secret("key", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: None,
    sink: Some(&[&[]]),
    address: Address::Url("url"),
    entra: Entra::Without(&["key"]),
    one_way: Some(OneWay::AsInDataFactory("Read from another dataset.")),
    capabilities: &[],
    implied_by: &[(Hint::Type("AzureSearchIndex"), "AzureSearch")],
};
