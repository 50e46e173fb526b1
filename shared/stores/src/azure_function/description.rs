//! The types and the settings of Azure Functions.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Address, Entra, Kind, Setting, StoreDescription};
use gristmill_http::call::description as call;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Functions",
    help: "A function app, which the Azure Function activity calls.",
    linked_service_types: &["AzureFunction"],
    dataset_types: &[],
    holds_files: false,
    location_type: None,
    linked_service: &[LINKED_SERVICE, call::SIGN_IN, IDENTITY_SETTINGS],
    dataset: &[],
    source: None,
    sink: None,
    address: Address::Url("functionAppUrl"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[],
    implied_by: &[],
};

const LINKED_SERVICE: &[Setting] = &[
    Setting::new("functionAppUrl", Kind::Url, "The app's address, without api/.")
        .required()
        .example("http://127.0.0.1:7071"),
    Setting::secret("functionKey", "A function's key, or the app's.").example(""),
    call::sign_in_kind("authentication"),
];
