//! The types and the settings of REST.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Address, Capability, Entra, Hint, Kind, Setting, StoreDescription};
use gristmill_http::call::description as call;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "REST",
    help: "A web service that speaks JSON.",
    linked_service_types: &["RestService"],
    dataset_types: &["RestResource"],
    holds_files: false,
    location_type: None,
    linked_service: &[call::SERVER, call::SIGN_IN, IDENTITY_SETTINGS],
    dataset: &[DATASET, call::REQUEST],
    source: Some(&[SOURCE, call::REQUEST]),
    sink: Some(&[SINK, call::REQUEST]),
    address: Address::Url("url"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Requests],
    implied_by: &[(Hint::Requests, "RestService"), (Hint::Type("RestResource"), "RestService")],
};

const PAGINATION: Setting =
    Setting::new("paginationRules", Kind::Map(&Kind::Any), "How each answer leads to the next request.");
const INTERVAL: Setting =
    Setting::text("requestInterval", "The pause between two requests, as a timespan or in milliseconds.");

/// Older definitions have the request's settings here, for a source or for a sink.
const DATASET: &[Setting] = &[
    Setting::text("relativeUrl", "The path and the query below the linked service's URL."),
    Setting::new(
        "requestMethod",
        Kind::Choice(&["GET", "POST", "PUT", "PATCH"]),
        "The method, unless the activity has one.",
    ),
    PAGINATION,
];

const SOURCE: &[Setting] = &[PAGINATION, INTERVAL.default("00:00:01")];

const SINK: &[Setting] = &[
    Setting::new("requestMethod", Kind::Choice(&["POST", "PUT", "PATCH"]), "The requests' method.")
        .default("POST"),
    Setting::new("requestBody", Kind::Any, "The rows are the body.").ignored(),
    INTERVAL.default("10"),
    Setting::new("httpCompressionType", Kind::Choice(&["none", "gzip"]), "How each body is compressed.")
        .default("none"),
    Setting::new("writeBatchSize", Kind::Integer(1, i32::MAX as i64), "The most records in one request.")
        .default("10000"),
    Setting::new(
        "writeBatchTimeout",
        Kind::Timespan,
        "A batch is sent when it is full, or when the source ends.",
    )
    .ignored(),
];
