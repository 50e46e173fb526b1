//! PostgreSQL, over binary COPY. It uses `tokio-postgres`, which can cancel a running query and
//! gives each column's precision.

mod decode;
mod description;
mod effects;
mod encode;
mod loader;
mod locks;
mod probe;
mod query;
mod script;
mod server;
mod session;
mod sink;
mod source;
mod statements;
mod tls;

use std::sync::Arc;

use gristmill_connector_api::{
    Command, Connector, Dataset, Incoming, LinkedService, Probe, Sink, Source, Takes,
};
use gristmill_definitions::Properties;
use gristmill_definitions::description::StoreDescription;
use gristmill_rows::Layout;
use gristmill_sql::table::TableName;
use server::Server;

pub(crate) static CONNECTOR: PostgresConnector = PostgresConnector;

pub(crate) struct PostgresConnector;

fn quote(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// PostgreSQL reads a name without quotes in lower case.
fn table_of(dataset: &Dataset) -> Option<TableName> {
    TableName::from_settings(dataset, str::to_ascii_lowercase)
}

impl Connector for PostgresConnector {
    fn description(&self) -> &'static StoreDescription {
        &description::DESCRIPTION
    }

    fn source(&self, dataset: &Dataset, settings: &Properties) -> Option<Arc<dyn Source>> {
        Some(Arc::new(source::PostgresSource::from_settings(dataset, settings)))
    }

    fn takes(&self, _: &Dataset) -> Option<Takes> {
        Some(Takes::Rows(Layout::Columns))
    }

    fn sink(&self, dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> Option<Arc<dyn Sink>> {
        Some(Arc::new(sink::PostgresSink::from_settings(dataset, settings, incoming)))
    }

    fn script(&self, linked_service: &LinkedService, settings: &Properties) -> Option<Arc<dyn Command>> {
        Some(Arc::new(script::Script::from_settings(linked_service, settings)))
    }

    fn probe(&self, linked_service: &LinkedService) -> Arc<dyn Probe> {
        Arc::new(Server::from_settings(linked_service))
    }
}
