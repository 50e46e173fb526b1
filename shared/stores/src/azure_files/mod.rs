//! Azure Files, over its REST interface. The linked service names the share, so paths start within it.

#![cfg(feature = "azure-files")]

mod description;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, Error, LinkedService, NameRules, Result};
use gristmill_files::FromLinkedService;
use gristmill_files::store::{FileStore, StoreSettings, Traits};

use crate::azure_storage::{Http, Service, StorageAccount};

pub(crate) static CONNECTOR: Connector = gristmill_files::connector::<Share>(&description::DESCRIPTION);

struct Share {
    account: StorageAccount,
    name: Option<String>,
}

#[derive(Clone)]
struct Client {
    http: Arc<Http>,
    share: String,
}

impl FromLinkedService for Share {
    fn from_settings(linked_service: &LinkedService) -> Self {
        let properties = &linked_service.type_properties;
        let is_in_address = properties.has("sasUri") || properties.has("host");
        let name = if is_in_address {
            properties.nonempty_text("fileShare")
        } else {
            properties.required_text("fileShare")
        };
        Self { account: StorageAccount::from_settings(linked_service, Service::Files), name }
    }
}

fn refuse(path: &str) -> Option<&'static str> {
    let is_device = |name: &str| {
        let name = name.to_uppercase();
        ["CON", "PRN", "AUX", "NUL", "CLOCK$"].contains(&name.as_str())
            || matches!(name.as_bytes(), [b'C', b'O', b'M', b'1'..=b'9'] | [b'L', b'P', b'T', b'1'..=b'9'])
    };
    if path.contains(|c: char| "\"\\:|<>*?".contains(c) || c.is_ascii_control()) {
        Some("it has one of \" \\ : | < > * ? or a control character")
    } else {
        let is_unfit = |name: &str| name.is_empty() || name.encode_utf16().count() > 255 || is_device(name);
        path.split('/')
            .any(is_unfit)
            .then_some("a name in it is empty, is longer than 255 characters or is a device's")
    }
}

#[async_trait]
impl StoreSettings for Share {
    fn refuse_folder(&self, _: &str) -> Option<String> {
        None
    }

    fn traits(&self) -> Traits {
        Traits { has_attributes: true, names: NameRules { ignores_case: true, refuse }, ..Traits::default() }
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        let http = self.account.open(context).await?;
        let share = self.name.clone().or(http.endpoint.resource.clone());
        let share = share.ok_or_else(|| {
            Error::user("InvalidLinkedService", "The linked service names no share. Give it 'fileShare'.")
        })?;
        Ok(Arc::new(Client { http, share }))
    }
}
