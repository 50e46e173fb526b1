//! Azure Key Vault, which holds no data. As a connector it only tests its connection.

mod description;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{
    Connector, Context, Dataset, Incoming, LinkedService, Probe, Result, Sink, Source, Takes,
};
use gristmill_credentials::Vault;
use gristmill_definitions::Properties;
use gristmill_definitions::description::StoreDescription;

pub(crate) static CONNECTOR: VaultConnector = VaultConnector;

pub(crate) struct VaultConnector;

impl Connector for VaultConnector {
    fn description(&self) -> &'static StoreDescription {
        &description::DESCRIPTION
    }

    fn source(&self, _: &Dataset, _: &Properties) -> Option<Arc<dyn Source>> {
        None
    }

    fn takes(&self, _: &Dataset) -> Option<Takes> {
        None
    }

    fn sink(&self, _: &Dataset, _: &Properties, _: &Incoming) -> Option<Arc<dyn Sink>> {
        None
    }

    fn probe(&self, store: &LinkedService) -> Arc<dyn Probe> {
        Arc::new(VaultProbe(Vault::from_settings(&store.type_properties, store.name, store.base_folder)))
    }
}

struct VaultProbe(Vault);

#[async_trait]
impl Probe for VaultProbe {
    /// Only an identity that may read secrets learns that one is missing.
    async fn test(&self, context: &Context) -> Result<()> {
        Ok(self.0.get("gristmill-connection-test", None, &context.access).await.map(drop)?)
    }
}
