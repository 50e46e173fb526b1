//! The types and the settings of REST.

use gristmill_definitions::description::{Address, Entra, Hint, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "REST",
    help: "A web service that speaks JSON.",
    linked_service_types: &["RestService"],
    dataset_types: &["RestResource"],
    holds_files: false,
    location_type: None,
    linked_service: &[
        &[
            Setting::text("url", "").example("http://127.0.0.1:8080"),
            Setting::text("authenticationType", "").example("Anonymous"),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Url("url"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[],
    implied_by: &[(Hint::Requests, "RestService"), (Hint::Type("RestResource"), "RestService")],
};
