//! Makes a source and a sink of any [`FileStore`](store::FileStore), in every format.

pub(crate) mod bridge;
mod choosing;
mod location;
pub(crate) mod path;
mod place;
mod planning;
mod reading;
pub(crate) mod remote;
mod selection;
mod series;
mod sink;
pub(crate) mod source;
pub(crate) mod store;
mod uploads;
mod wildcard;
mod writing;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector::{
    Connector, Context, Dataset, Incoming, LinkedService, Place, Probe, Result, Sink, Source, Takes,
};
use gristmill_definitions::Properties;
use gristmill_formats::WriteFormat;
pub(crate) use location::{DATASET_TYPES, as_bytes, is_formatless, with_text_format};
use store::StoreSettings;

/// Any store takes any dataset of files, so that an override can point a dataset at another store.
pub(crate) struct FileConnector {
    pub linked_service_types: &'static [&'static str],
    pub store: fn(&LinkedService) -> Arc<dyn StoreSettings>,
    pub own_probe: Option<OwnProbe>,
}

/// The connection test of a linked service that has more than files.
type OwnProbe = fn(&LinkedService) -> Option<Arc<dyn Probe>>;

impl Connector for FileConnector {
    fn linked_service_types(&self) -> &'static [&'static str] {
        self.linked_service_types
    }

    fn dataset_types(&self) -> &'static [&'static str] {
        &location::DATASET_TYPES
    }

    fn source(&self, dataset: &Dataset, settings: &Properties) -> Option<Arc<dyn Source>> {
        Some(Arc::new(source::FileSource::from_settings(
            (self.store)(&dataset.linked_service),
            dataset,
            settings,
        )?))
    }

    fn takes(&self, dataset: &Dataset) -> Option<Takes> {
        WriteFormat::takes(dataset)
    }

    fn sink(&self, dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> Option<Arc<dyn Sink>> {
        let store = (self.store)(&dataset.linked_service);
        Some(Arc::new(sink::FileSink::from_settings(store, dataset, settings, incoming)?))
    }

    fn folder(&self, linked_service: &LinkedService, folder: &str) -> Option<Arc<dyn Sink>> {
        let store = Some((self.store)(linked_service)).filter(|store| !store.traits().is_read_only)?;
        Some(Arc::new(sink::FileSink::of_bytes(store, path::tidy(folder))))
    }

    fn place(&self, dataset: &Dataset, settings: &Properties, deletes: bool) -> Option<Arc<dyn Place>> {
        Some(Arc::new(place::FilePlace::from_settings(
            (self.store)(&dataset.linked_service),
            dataset,
            settings,
            deletes,
        )))
    }

    fn probe(&self, linked_service: &LinkedService) -> Arc<dyn Probe> {
        let own = self.own_probe.and_then(|probe| probe(linked_service));
        own.unwrap_or_else(|| Arc::new(StoreProbe((self.store)(linked_service))))
    }
}

struct StoreProbe(Arc<dyn StoreSettings>);

#[async_trait]
impl Probe for StoreProbe {
    async fn test(&self, context: &Context) -> Result<()> {
        self.0.connect(context).await?.probe().await
    }
}
