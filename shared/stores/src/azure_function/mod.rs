//! An Azure function app, which holds no data. The AzureFunctionActivity calls it.

mod description;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{
    Connector, Context, Dataset, Error, Incoming, LinkedService, Probe, Result, Sink, Source, Takes,
};
use gristmill_definitions::Properties;
use gristmill_definitions::description::StoreDescription;

pub(crate) static CONNECTOR: FunctionConnector = FunctionConnector;

pub(crate) struct FunctionConnector;

impl Connector for FunctionConnector {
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
        store.type_properties.accept_all();
        Arc::new(Self)
    }
}

#[async_trait]
impl Probe for FunctionConnector {
    async fn test(&self, _: &Context) -> Result<()> {
        Err(Error::user(
            "NotSupported",
            "A function app has no request that changes nothing. Run its activity to test it.",
        ))
    }
}
