//! The types and the settings of REST.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "REST",
    help: "",
    linked_service_types: &["RestService"],
    dataset_types: &["RestResource"],
    holds_files: false,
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
};
