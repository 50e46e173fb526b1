//! A call as a store that has one file.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use gristmill_connector_api::{Error, Result};
use gristmill_files::path::{join, split, url_path};
use gristmill_files::store::{Content, Entry, FileInfo, FileStore, FileStream, Staged, Upload};
use gristmill_http::call::{Call, Session, Streamed};
use gristmill_http::transport::http_time;

/// Whatever path is asked for, it has the answer to its call. Planning makes no request, so that
/// a POST is sent once.
pub(super) struct OneFile {
    pub session: Session,
    pub call: Call,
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
        if !range.is_empty() {
            return Err(Error::user("NotSupported", "A URL is read only from its start to its end."));
        }
        Ok((FileInfo { path: path.to_owned(), ..FileInfo::default() }, Bytes::new()))
    }

    async fn stream<'a>(&'a self, path: &str) -> Result<FileStream<'a>> {
        let Streamed { headers, size, body } = self.session.stream(&self.call).await?;
        let modified = headers.get("last-modified").and_then(|time| http_time(time.to_str().ok()?));
        let info =
            FileInfo { path: path.to_owned(), size: size.unwrap_or(0), modified, ..FileInfo::default() };
        Ok(FileStream { info, has_size: size.is_some(), content: body })
    }

    async fn create(&self, _: &Upload, _: Bytes) -> Result<()> {
        read_only()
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
