//! The types and the settings of HTTP.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "HTTP",
    help: "",
    linked_service_types: &["HttpServer"],
    dataset_types: &["HttpFile"],
    holds_files: true,
    linked_service: &[
        &[
            Setting::text("url", "").example("http://127.0.0.1:8080"),
            Setting::text("authenticationType", "").example("Anonymous"),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: None,
    address: Address::Url("url"),
    entra: Entra::Never,
};
