//! An Azure function app, which holds no data. The AzureFunctionActivity calls it.

#![cfg(feature = "azure-function")]

mod description;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, Error, Probe, Result};

pub(crate) static CONNECTOR: Connector = Connector::new(&description::DESCRIPTION, |store| {
    store.type_properties.accept_all();
    Arc::new(NoProbe)
});

struct NoProbe;

#[async_trait]
impl Probe for NoProbe {
    async fn test(&self, _: &Context) -> Result<()> {
        Err(Error::user(
            "NotSupported",
            "A function app has no request that changes nothing. Run its activity to test it.",
        ))
    }
}
