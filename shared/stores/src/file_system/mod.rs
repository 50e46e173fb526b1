//! Local files: the `FileServer` linked service, with a folder as its `host`.

#![cfg(feature = "file-system")]

mod description;
mod store;
mod threads;
mod walk;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, LinkedService, Result};
use gristmill_files::FromLinkedService;
use gristmill_files::store::{FileStore, StoreSettings, Traits};

pub(crate) static CONNECTOR: Connector = gristmill_files::connector::<Host>(&description::DESCRIPTION);

struct Host(Arc<Path>);

impl FromLinkedService for Host {
    fn from_settings(linked_service: &LinkedService) -> Self {
        let properties = &linked_service.type_properties;
        let host = properties.text("host").unwrap_or_default();
        let on_windows =
            host.starts_with("\\\\") || matches!(host.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', ..]);
        if on_windows && !cfg!(windows) {
            let message = format!(
                "'{host}' is a Windows path. Give the linked service '{}' a local folder in an overrides file (--overrides).",
                linked_service.name
            );
            properties.report("host", gristmill_definitions::Severity::NeedsOverride, message);
        }
        Self(linked_service.base_folder.join(host).components().collect::<std::path::PathBuf>().into())
    }
}

#[async_trait]
impl StoreSettings for Host {
    fn refuse_folder(&self, folder: &str) -> Option<String> {
        (!store::stays_inside(folder))
            .then(|| format!("'{folder}' leads out of the linked service's 'host'. Change the host instead."))
    }

    fn traits(&self) -> Traits {
        Traits::default()
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        Ok(Arc::new(store::LocalStore::new(self.0.clone(), context.clone())?))
    }
}
