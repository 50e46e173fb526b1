//! Azure Table Storage, which is read through `azure_data_tables`. No other module sees that.

#![cfg(feature = "azure-table")]

mod batcher;
mod client;
mod decode;
mod description;
mod encode;
mod pager;
mod ranges;
mod sink;
mod source;
mod transaction;
mod transport;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, Dataset, Listed, Lister, Listing, Probe, Result, Takes};
use gristmill_rows::Layout;

use crate::azure_storage::{Service, StorageAccount};

pub(crate) static CONNECTOR: Connector = Connector::new(&description::DESCRIPTION, |store| {
    Arc::new(AccountProbe(StorageAccount::from_settings(store, Service::Table)))
})
.with_listing(|store| Arc::new(AccountProbe(StorageAccount::from_settings(store, Service::Table))))
.with_source(|dataset, settings| {
    Some(Arc::new(source::TableSource::from_settings(Table::from_settings(dataset), settings)))
})
.with_sink(
    |_| Some(Takes::Rows(Layout::Columns)),
    |dataset, settings, incoming| {
        Some(Arc::new(sink::TableSink::from_settings(Table::from_settings(dataset), settings, incoming)))
    },
);

/// A table as its dataset describes it.
#[derive(Clone, Debug)]
struct Table {
    account: StorageAccount,
    name: String,
}

impl Table {
    fn from_settings(dataset: &Dataset) -> Self {
        let name = dataset.type_properties.text("tableName").unwrap_or_default();
        let plain = name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric());
        // The service's own tables of metrics start with a '$'.
        let usable = (plain && !name.eq_ignore_ascii_case("tables"))
            || name.strip_prefix("$Metrics").is_some_and(|rest| rest.chars().all(char::is_alphanumeric));
        if !usable || !(3..=63).contains(&name.len()) {
            let message = format!(
                "'{name}' cannot name a table. Use 3 to 63 letters and digits, a letter first, and not 'tables'."
            );
            dataset.type_properties.invalid("tableName", message);
        }
        Self { account: StorageAccount::from_settings(&dataset.linked_service, Service::Table), name }
    }

    async fn connect(&self, context: &Context) -> Result<client::Client> {
        client::Client::new(self.account.open(context).await?, &self.name)
    }
}

pub(crate) struct AccountProbe(pub StorageAccount);

#[async_trait]
impl Probe for AccountProbe {
    async fn test(&self, context: &Context) -> Result<()> {
        let http = self.0.open(context).await?;
        // A SAS for one table may not list the others.
        let table = http.endpoint.resource.clone().unwrap_or("Tables".to_owned());
        client::Client::new(http, &table)?.probe().await
    }
}

#[async_trait]
impl Lister for AccountProbe {
    async fn list(&self, context: &Context, listing: &Listing) -> Result<Vec<Listed>> {
        listing.require_tables()?;
        let http = self.0.open(context).await?;
        let names = match http.endpoint.resource.clone() {
            Some(only) => vec![only],
            None => client::Client::new(http, "Tables")?.table_names().await?,
        };
        Ok(names.into_iter().map(|name| Listed::new(name, "Table")).collect())
    }
}
