//! A URL as a source of one file.

#![cfg(feature = "http-file")]

mod description;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::{Connector, Context, Dataset, Result, Source};
use gristmill_definitions::Properties;
use gristmill_files::path::join;
use gristmill_files::source::FileSource;
use gristmill_files::store::{FileStore, StoreSettings, Traits};
use gristmill_http::call::{Call, Endpoint, combine};
use http::Method;

pub(crate) static CONNECTOR: Connector =
    Connector::new(&description::DESCRIPTION, |store| Arc::new(Endpoint::of_store(store)))
        .with_source(source);

fn source(dataset: &Dataset, settings: &Properties) -> Option<Arc<dyn Source>> {
    let (endpoint, own) = (Endpoint::of_store(&dataset.linked_service), &dataset.type_properties);
    let (location, store) = (
        if own.has("location") { own.object("location") } else { own.clone() },
        settings.object("storeSettings"),
    );
    // An override may have put this server in the place of another store.
    let parts =
        ["container", "fileSystem", "bucketName", "folderPath", "fileName"].map(|key| location.text(key));
    let path = gristmill_http::transport::escape(
        &parts.iter().flatten().fold(String::new(), |path, part| join(&path, part)),
    );
    let url = combine(&endpoint.url, &location.text("relativeUrl").unwrap_or(path));
    for key in [
        "wildcardFolderPath",
        "wildcardFileName",
        "prefix",
        "fileListPath",
        "modifiedDatetimeStart",
        "modifiedDatetimeEnd",
    ] {
        if store.nonempty_text(key).is_some() {
            store.invalid(key, "A URL is one file, so none can be chosen. Remove this.");
        }
    }
    if store.is_on("deleteFilesAfterCompletion") {
        store.invalid("deleteFilesAfterCompletion", "A file cannot be deleted over HTTP. Remove this.");
    }
    let call = Call::from_settings(url, &[&store, settings, own], &[Method::GET, Method::POST]);
    Some(Arc::new(FileSource::from_settings(Arc::new(Request { endpoint, call }), dataset, settings)?))
}

struct Request {
    endpoint: Endpoint,
    call: Call,
}

#[async_trait]
impl StoreSettings for Request {
    fn refuse_folder(&self, _: &str) -> Option<String> {
        None
    }

    fn traits(&self) -> Traits {
        Traits { is_sequential: true, ..Traits::default() }
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        Ok(Arc::new(store::OneFile { session: self.endpoint.open(context).await?, call: self.call.clone() }))
    }
}
