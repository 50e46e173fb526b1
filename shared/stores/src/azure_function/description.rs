//! The types and the settings of Azure Functions.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Functions",
    help: "A function app, which the Azure Function activity calls.",
    linked_service_types: &["AzureFunction"],
    dataset_types: &[],
    holds_files: false,
    location_type: None,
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
    one_way: None,
    capabilities: &[],
    implied_by: &[],
};
