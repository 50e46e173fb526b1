//! Azure AI Search, as a sink.
//!
//! The `index`'s definition says what each `document` may hold. The `sink` gathers documents into
//! batches, which the `client` sends until each document has been stored or refused.

#![cfg(feature = "azure-search")]

mod client;
mod description;
mod document;
mod index;
mod sink;

use std::sync::Arc;

use client::Service;
use gristmill_connector_api::{Connector, Takes};
use gristmill_rows::Layout;

pub(crate) static CONNECTOR: Connector =
    Connector::new(&description::DESCRIPTION, |store| Arc::new(Service::from_settings(store))).with_sink(
        |_| Some(Takes::Rows(Layout::Columns)),
        |dataset, settings, incoming| {
            Some(Arc::new(sink::SearchSink::from_settings(dataset, settings, incoming)))
        },
    );
