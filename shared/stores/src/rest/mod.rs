//! A web service that speaks JSON: a `source` that follows its `pagination`, and a `sink`.

#![cfg(feature = "rest")]

mod description;
mod pagination;
mod progress;
mod sink;
mod source;
mod suggestions;

use std::sync::Arc;
use std::time::Duration;

use gristmill_connector_api::{Connector, Dataset, Takes};
use gristmill_definitions::Properties;
use gristmill_http::call::{Call, Endpoint, combine};
use gristmill_rows::Layout;
use http::Method;

pub(crate) static CONNECTOR: Connector =
    Connector::new(&description::DESCRIPTION, |store| Arc::new(Endpoint::of_store(store)))
        .with_source(|dataset, settings| Some(Arc::new(source::RestSource::from_settings(dataset, settings))))
        .with_sink(
            |_| Some(Takes::Rows(Layout::Documents)),
            |dataset, settings, _| Some(Arc::new(sink::RestSink::from_settings(dataset, settings))),
        );

/// What a source and a sink have alike.
#[derive(Clone)]
struct Resource {
    endpoint: Endpoint,
    call: Call,
    /// Between two requests.
    interval: Duration,
}

impl Resource {
    /// Older definitions have the request's settings in the dataset.
    fn from_settings(dataset: &Dataset, settings: &Properties, methods: &[Method]) -> Self {
        let (endpoint, own) = (Endpoint::of_store(&dataset.linked_service), &dataset.type_properties);
        let url = combine(&endpoint.url, &own.text("relativeUrl").unwrap_or_default());
        let mut call = Call::from_settings(url, &[settings, own], methods);
        call.set_header("accept", "application/json");
        let stated = match settings.nonempty_text("requestInterval") {
            Some(text) if text.contains(':') => settings.timespan("requestInterval"),
            _ => settings
                .integer("requestInterval", 0..=86_400_000)
                .map(|milliseconds| Duration::from_millis(milliseconds as u64)),
        };
        Self { endpoint, call, interval: stated.unwrap_or_default() }
    }
}
