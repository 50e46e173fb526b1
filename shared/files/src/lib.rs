//! Makes a source and a sink of any [`FileStore`](store::FileStore), in every format.

pub mod bridge;
mod choosing;
mod dataset_path;
mod location;
pub mod path;
mod planning;
mod reading;
pub mod remote;
mod selection;
mod series;
mod sink;
pub mod source;
pub mod store;
mod uploads;
mod wildcard;
mod writing;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{
    Connector, Context, Dataset, DatasetPath, Incoming, LinkedService, Probe, Result, Sink, Source, Takes,
};
use gristmill_definitions::Properties;
use gristmill_definitions::description::StoreDescription;
use gristmill_formats::WriteFormat;
use store::StoreSettings;

/// Any store takes any dataset of files, so that an override can point a dataset at another store.
pub struct FileConnector {
    pub description: &'static StoreDescription,
    pub store: fn(&LinkedService) -> Arc<dyn StoreSettings>,
    pub own_probe: Option<OwnProbe>,
}

/// The connection test of a linked service that has more than files.
type OwnProbe = fn(&LinkedService) -> Option<Arc<dyn Probe>>;

impl Connector for FileConnector {
    fn description(&self) -> &'static StoreDescription {
        self.description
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

    fn dataset_path(
        &self,
        dataset: &Dataset,
        settings: &Properties,
        deletes: bool,
    ) -> Option<Arc<dyn DatasetPath>> {
        Some(Arc::new(dataset_path::FileDatasetPath::from_settings(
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
