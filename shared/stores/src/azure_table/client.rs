//! The requests that the connector makes.

use std::sync::Arc;

use azure_core_legacy::{ClientOptions, Continuable, RetryOptions, TransportOptions};
use azure_data_tables::clients::{TableClient, TableServiceClient, TableServiceClientBuilder};
use azure_data_tables::operations::QueryEntityBuilder;
use azure_storage::{CloudLocation, StorageCredentials};
use futures::StreamExt;
use gristmill_connector_api::{Backoff, Error, ErrorKind, Result};
use secrecy::ExposeSecret;
use serde_json::value::RawValue;

use super::transport::{Transport, cause_of};
use crate::azure_storage::{Credential, Http};

#[derive(Clone)]
pub(super) struct Client {
    service: TableServiceClient,
    table: TableClient,
    pub transport: Arc<Transport>,
    /// Cosmos DB's Table API gives entities in no order.
    pub sorts_keys: bool,
}

/// Where a query goes on: a partition key, and perhaps a row key.
pub(super) type Continuation = (String, Option<String>);

pub(super) struct Page {
    pub entities: Vec<Box<RawValue>>,
    /// An empty page can have one.
    pub next: Option<Continuation>,
}

impl Client {
    pub fn new(http: Arc<Http>, table: &str) -> Result<Self> {
        let endpoint = &http.endpoint;
        let credentials = match &endpoint.credential {
            Credential::Key(key) => {
                StorageCredentials::access_key(&endpoint.account, key.expose_secret().to_owned())
            }
            Credential::Sas(token) => StorageCredentials::sas_token(token.expose_secret()).map_err(|_| {
                Error::user("InvalidLinkedService", "The SAS is not a URL's query. Copy it again.")
            })?,
            // `Http` adds the token.
            Credential::Entra(_) | Credential::Anonymous => StorageCredentials::anonymous(),
        };
        let location = CloudLocation::Custom { account: endpoint.account.clone(), uri: endpoint.url.clone() };
        let sorts_keys = !endpoint.url.contains(".cosmos");
        let transport = Arc::new(Transport { http, table: table.to_owned() });
        let options =
            ClientOptions::new(TransportOptions::new(transport.clone())).retry(RetryOptions::none());
        let service =
            TableServiceClientBuilder::with_location(location, credentials).client_options(options).build();
        Ok(Self { table: service.table_client(table), service, transport, sorts_keys })
    }

    /// Of all the account's tables.
    pub async fn table_names(&self) -> Result<Vec<String>> {
        let (mut pages, mut names) = (self.service.list().into_stream(), Vec::new());
        while let Some(page) = pages.next().await {
            let page = page.map_err(cause_of)?;
            names.extend(page.tables.into_iter().map(|table| table.name));
        }
        Ok(names)
    }

    async fn fetch(query: QueryEntityBuilder) -> Result<Page> {
        let once = || async {
            let page = query.clone().into_stream().next().await.transpose().map_err(cause_of)?;
            let next = page.as_ref().and_then(Continuable::continuation);
            Ok(Page { entities: page.map(|page| page.entities).unwrap_or_default(), next })
        };
        Backoff::STORE.run(once).await
    }

    pub async fn probe(&self) -> Result<()> {
        Self::fetch(self.table.query().top(1u32)).await.map(drop)
    }

    pub async fn page(&self, filter: Option<&str>, from: Option<Continuation>) -> Result<Page> {
        let mut query = self.table.query();
        if let Some(filter) = filter {
            query = query.filter(filter.to_owned());
        }
        if let Some((partition_key, row_key)) = from {
            query = query.initial_partition_key(partition_key);
            query = row_key.into_iter().fold(query, QueryEntityBuilder::initial_row_key);
        }
        Self::fetch(query).await
    }

    pub async fn create_if_missing(&self) -> Result<()> {
        let once = || async {
            match self.table.create().await.map_err(cause_of) {
                // A SAS may allow writing to a table without allowing to create it.
                Err(Error { kind: ErrorKind::AlreadyExists | ErrorKind::Forbidden, .. }) => Ok(()),
                created => created.map(drop),
            }
        };
        Backoff::STORE.run(once).await
    }
}
