//! The types and the settings of HTTP.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{
    Address, Capability, Entra, Hint, Kind, OneWay, Setting, StoreDescription,
};
use gristmill_files::settings as files;
use gristmill_http::call::description as call;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "HTTP",
    help: "One file at a URL.",
    linked_service_types: &["HttpServer"],
    dataset_types: &["HttpFile"],
    holds_files: true,
    location_type: Some("HttpServerLocation"),
    linked_service: &[call::SERVER, call::SIGN_IN, IDENTITY_SETTINGS],
    dataset: &[files::SELECTION, files::PATH, call::REQUEST, LOCATION],
    source: Some(&[files::SOURCE, call::REQUEST, STORE_SETTINGS]),
    sink: None,
    address: Address::Url("url"),
    entra: Entra::Never,
    one_way: Some(OneWay::AsInDataFactory("To send rows, use a RestService.")),
    capabilities: &[Capability::Requests],
    implied_by: &[(Hint::Type("HttpFile"), "HttpServer")],
};

const STORE_SETTINGS: &[Setting] = &[
    Setting::object(
        "storeSettings",
        "The request.",
        &[
            call::REQUEST,
            &[Setting::new("additionalColumns", Kind::Any, "Move it up, into the source.").refused()],
        ],
    ),
    Setting::text("requestInterval", "There is only one request.").ignored(),
];

const ELSEWHERE: &str = "A request is made as the source says, not as the location does.";

const LOCATION: &[Setting] = &[Setting::object(
    "location",
    "Where the file is.",
    &[&[
        Setting::text("requestMethod", ELSEWHERE).ignored(),
        Setting::new("requestBody", Kind::Any, ELSEWHERE).ignored(),
        Setting::new("additionalHeaders", Kind::Any, ELSEWHERE).ignored(),
        Setting::new("requestTimeout", Kind::Timespan, ELSEWHERE).ignored(),
        Setting::new("httpRequestTimeout", Kind::Timespan, ELSEWHERE).ignored(),
    ]],
)];
