//! Azure AI Search, as a sink.
//!
//! The `index`'s definition says what each `document` may hold. The `sink` gathers documents into
//! batches, which the `client` sends until each document has been stored or refused.

mod client;
mod description;
mod document;
mod index;
mod sink;

use std::sync::Arc;

use client::Service;
use gristmill_connector_api::{Connector, Dataset, Incoming, LinkedService, Probe, Sink, Source, Takes};
use gristmill_definitions::Properties;
use gristmill_definitions::description::StoreDescription;
use gristmill_rows::Layout;

pub(crate) static CONNECTOR: SearchConnector = SearchConnector;

pub(crate) struct SearchConnector;

impl Connector for SearchConnector {
    fn description(&self) -> &'static StoreDescription {
        &description::DESCRIPTION
    }

    fn source(&self, dataset: &Dataset, settings: &Properties) -> Option<Arc<dyn Source>> {
        [settings, &dataset.type_properties, &dataset.linked_service.type_properties]
            .iter()
            .for_each(|own| own.accept_all());
        dataset
            .properties
            .invalid("type", "As in Data Factory, a search index is only a sink. Read from another dataset.");
        None
    }

    fn takes(&self, _: &Dataset) -> Option<Takes> {
        Some(Takes::Rows(Layout::Columns))
    }

    fn sink(&self, dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> Option<Arc<dyn Sink>> {
        Some(Arc::new(sink::SearchSink::from_settings(dataset, settings, incoming)))
    }

    fn probe(&self, linked_service: &LinkedService) -> Arc<dyn Probe> {
        Arc::new(Service::from_settings(linked_service))
    }
}
