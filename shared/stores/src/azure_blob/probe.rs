//! The connection test. A legacy `AzureStorage` linked service has blobs, tables or both.

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Context, LinkedService, Probe, Result};
use gristmill_definitions::same_name;
use gristmill_files::store::FileStore;

use super::Client;
use crate::azure_storage::{Service, StorageAccount};

pub(super) fn from_settings(linked_service: &LinkedService) -> Arc<dyn Probe> {
    if same_name(linked_service.kind, "AzureStorage") {
        return Arc::new(LegacyProbe(StorageAccount::of_named_services(linked_service)));
    }
    Arc::new(BlobProbe(StorageAccount::from_settings(linked_service, Service::Blob)))
}

struct BlobProbe(StorageAccount);

#[async_trait]
impl Probe for BlobProbe {
    async fn test(&self, context: &Context) -> Result<()> {
        Client(self.0.open(context).await?).probe().await
    }
}

struct LegacyProbe(StorageAccount);

#[async_trait]
impl Probe for LegacyProbe {
    async fn test(&self, context: &Context) -> Result<()> {
        for (service, account) in self.0.named_services(&context.access).await? {
            match service {
                #[cfg(feature = "azure-table")]
                Service::Table => crate::azure_table::AccountProbe(account).test(context).await?,
                #[cfg(not(feature = "azure-table"))]
                Service::Table => {
                    let message = "It names a Table service, and this build of Gristmill has no connector for that. Use a full build.";
                    return Err(gristmill_connector_api::Error::user("NotSupported", message));
                }
                _ => BlobProbe(account).test(context).await?,
            }
        }
        Ok(())
    }
}
