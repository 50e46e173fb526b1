//! Azure Data Lake Storage Gen1, as a source, over its dialect of WebHDFS.

#![cfg(feature = "data-lake-gen1")]

mod description;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, LinkedService, Result};
use gristmill_credentials::{Bearer, Identity};
use gristmill_files::FromLinkedService;
use gristmill_files::store::{FileStore, StoreSettings, Traits};
use gristmill_http::transport::HttpClient;

pub(crate) static CONNECTOR: Connector = gristmill_files::connector::<Account>(&description::DESCRIPTION);

struct Account {
    /// It ends in `/webhdfs/v1`.
    root: String,
    identity: Identity,
}

struct Client {
    root: String,
    bearer: Bearer,
    http_client: HttpClient,
}

impl FromLinkedService for Account {
    fn from_settings(linked_service: &LinkedService) -> Self {
        let properties = &linked_service.type_properties;
        let written = properties.text("dataLakeStoreUri").unwrap_or_default();
        let address = url::Url::parse(&written.trim().replacen("adl://", "https://", 1))
            .ok()
            .filter(url::Url::has_host);
        if address.is_none() {
            properties.invalid(
                "dataLakeStoreUri",
                "This must be an address such as https://ACCOUNT.azuredatalakestore.net/webhdfs/v1.",
            );
        }
        let origin = address.map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        Self {
            root: format!("{origin}/webhdfs/v1"),
            identity: linked_service.identity().unwrap_or(Identity::managed(None)),
        }
    }
}

#[async_trait]
impl StoreSettings for Account {
    fn refuse_folder(&self, _: &str) -> Option<String> {
        None
    }

    fn traits(&self) -> Traits {
        Traits { has_acls: true, ..Traits::default() }
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        let (bearer, http_client) = (
            self.identity.bearer(&context.access).await?,
            HttpClient::new(&self.root, context.connections.clone()),
        );
        Ok(Arc::new(Client { root: self.root.clone(), bearer, http_client }))
    }
}
