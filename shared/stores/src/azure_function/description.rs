//! The types and the settings of Azure Functions.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Functions",
    help: "",
    linked_service_types: &["AzureFunction"],
    dataset_types: &[],
    holds_files: false,
    linked_service: &[
        &[
            Setting::text("functionAppUrl", "").example("http://127.0.0.1:7071"),
            Setting::secret("functionKey", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: None,
    sink: None,
    address: Address::Url("functionAppUrl"),
    entra: Entra::Never,
};
