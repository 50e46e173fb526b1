//! A URL as a source of one file.

#![cfg(feature = "http-file")]

mod description;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use gristmill_connector_api::{Connector, Context, Dataset, Error, Result, Source};
use gristmill_definitions::Properties;
use gristmill_files::path::{join, split, url_path};
use gristmill_files::source::FileSource;
use gristmill_files::store::{Content, Entry, FileInfo, FileStore, Staged, StoreSettings, Traits, Upload};
use gristmill_formats::RandomAccess;
use gristmill_http::call::{Call, Download, Endpoint, Session, combine};
use gristmill_http::transport::http_time;
use http::Method;
use tokio::sync::OnceCell;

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
        Traits { is_read_only: true, ..Traits::default() }
    }

    async fn connect(&self, context: &Context) -> Result<Arc<dyn FileStore>> {
        Ok(Arc::new(OneFile {
            session: self.endpoint.open(context).await?,
            call: self.call.clone(),
            download: OnceCell::new(),
        }))
    }
}

/// Whatever path is asked for, it has the answer to its call. Planning makes no request, so that
/// a POST is sent once.
struct OneFile {
    session: Session,
    call: Call,
    download: OnceCell<Arc<Download>>,
}

fn read_only<T>() -> Result<T> {
    Err(Error::user("NotSupported", "HTTP is only a source."))
}

#[async_trait]
impl FileStore for OneFile {
    async fn probe(&self) -> Result<()> {
        self.session.accepted(self.session.send(&self.call).await?).await.map(drop)
    }

    fn list<'a>(&'a self, folder: &'a str, _: &'a str, _: bool) -> BoxStream<'a, Result<Entry>> {
        let path = url_path(&self.call.url);
        let name = Some(split(&path).1).filter(|name| !matches!(*name, "" | "..")).unwrap_or("download");
        stream::iter([Ok(Entry::File(FileInfo { path: join(folder, name), ..FileInfo::default() }))]).boxed()
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let info = FileInfo { path: path.to_owned(), ..FileInfo::default() };
        if range.is_empty() {
            return Ok((info, Bytes::new()));
        }
        let download = self
            .download
            .get_or_try_init(async || self.session.download(&self.call).await.map(Arc::new))
            .await?
            .clone();
        let modified = download.header("last-modified").and_then(http_time);
        let info = FileInfo { size: download.size(), modified, ..info };
        Ok((info, tokio::task::spawn_blocking(move || download.read_at(range)).await??))
    }

    async fn delete(&self, _: &FileInfo) -> Result<()> {
        read_only()
    }

    async fn delete_folder(&self, _: &str) -> Result<()> {
        read_only()
    }

    async fn prepare(&self, _: &str) -> Result<()> {
        read_only()
    }

    async fn stage(&self, _: &Upload, _: Content) -> Result<Staged> {
        read_only()
    }

    async fn publish(&self, _: &Staged) -> Result<()> {
        read_only()
    }

    async fn discard(&self, _: &Staged) -> Result<()> {
        read_only()
    }
}
