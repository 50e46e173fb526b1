//! The types and the settings of Azure AI Search.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure AI Search",
    help: "",
    linked_service_types: &["AzureSearch"],
    dataset_types: &["AzureSearchIndex"],
    holds_files: false,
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
};
