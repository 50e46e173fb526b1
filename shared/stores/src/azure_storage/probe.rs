//! The connection test of a legacy `AzureStorage` linked service, which has blobs, tables or both.

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Context, LinkedService, Probe, Result};

use super::{Service, StorageAccount};
use crate::{azure_blob, azure_table};

struct LegacyProbe(StorageAccount);

/// `None` for a linked service of another type.
pub(crate) fn legacy_probe(linked_service: &LinkedService) -> Option<Arc<dyn Probe>> {
    if !gristmill_definitions::same_name(linked_service.kind, "AzureStorage") {
        return None;
    }
    Some(Arc::new(LegacyProbe(StorageAccount::of_named_services(linked_service))))
}

#[async_trait]
impl Probe for LegacyProbe {
    async fn test(&self, context: &Context) -> Result<()> {
        for (service, account) in self.0.named_services(&context.access).await? {
            let http = account.open(context).await?;
            match service {
                Service::Table => azure_table::probe(http).await?,
                _ => azure_blob::probe(http).await?,
            }
        }
        Ok(())
    }
}
