//! Azure Blob Storage, over its REST interface: staging and publishing need control of block ids.

#![cfg(feature = "azure-blob")]

mod description;
mod listing;
mod probe;
mod store;
mod upload;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, LinkedService, NameRules, Result};
use gristmill_files::FromLinkedService;
use gristmill_files::store::{FileStore, StoreSettings, Traits};

use crate::azure_storage::{Http, Service, StorageAccount};

pub(crate) static CONNECTOR: Connector =
    gristmill_files::connector::<Account>(&description::DESCRIPTION).with_probe(probe::from_settings);

struct Account(StorageAccount);

#[derive(Clone)]
struct Client(Arc<Http>);

impl FromLinkedService for Account {
    fn from_settings(linked_service: &LinkedService) -> Self {
        Self(StorageAccount::from_settings(linked_service, Service::Blob))
    }
}

#[async_trait]
impl StoreSettings for Account {
    fn refuse_folder(&self, folder: &str) -> Option<String> {
        folder.is_empty().then(|| "A blob's location needs a 'container'.".to_owned())
    }

    fn traits(&self) -> Traits {
        let refuse =
            |path: &str| (path.chars().count() > 1024).then_some("it is longer than 1,024 characters");
        Traits { has_attributes: true, names: NameRules { ignores_case: false, refuse }, ..Traits::default() }
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        Ok(Arc::new(Client(self.0.open(context).await?)))
    }
}
