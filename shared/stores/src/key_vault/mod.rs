//! Azure Key Vault, which holds no data. As a connector it only tests its connection.

#![cfg(feature = "key-vault")]

mod description;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, Probe, Result};
use gristmill_credentials::Vault;

pub(crate) static CONNECTOR: Connector = Connector::new(&description::DESCRIPTION, |store| {
    Arc::new(VaultProbe(Vault::from_settings(&store.type_properties, store.name, store.base_folder)))
});

struct VaultProbe(Vault);

#[async_trait]
impl Probe for VaultProbe {
    /// Only an identity that may read secrets learns that one is missing.
    async fn test(&self, context: &Context) -> Result<()> {
        Ok(self.0.get("gristmill-connection-test", None, &context.access).await.map(drop)?)
    }
}
