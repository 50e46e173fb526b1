//! The types and the settings of HTTP.

use gristmill_definitions::description::{Address, Entra, Hint, OneWay, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "HTTP",
    help: "One file at a URL.",
    linked_service_types: &["HttpServer"],
    dataset_types: &["HttpFile"],
    holds_files: true,
    location_type: Some("HttpServerLocation"),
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
    one_way: Some(OneWay::AsInDataFactory("To send rows, use a RestService.")),
    capabilities: &[],
    implied_by: &[(Hint::Type("HttpFile"), "HttpServer")],
};
