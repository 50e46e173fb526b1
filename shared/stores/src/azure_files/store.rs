//! A share as a store of files. A file is staged under a hidden name, and published by renaming it.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{ErrorKind, Result};
use gristmill_files::path::{join, split};
use gristmill_files::remote::{self, Page, PartUploads, checksum, listed};
use gristmill_files::renaming::{self, Renaming};
use gristmill_files::store::{
    Content, Entry, FileInfo, FileStore, Staged, Upload, is_not_found, staged_path,
};
use gristmill_http::transport::{Reply, Request, escape, http_time};
use http::Method;
use serde::Deserialize;

use super::Client;
use crate::azure_storage::Name;
use crate::azure_storage::metadata::{content_headers, described, metadata_headers};

const DIRECTORY: (&str, &str) = ("restype", "directory");
const LARGEST_RANGE: usize = 4 << 20;
const LARGEST_FILE: u64 = 4 << 40;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    entries: Items,
    next_marker: Option<String>,
}

#[derive(Deserialize)]
struct Items {
    #[serde(rename = "$value", default)]
    items: Vec<Item>,
}

#[derive(Deserialize)]
#[serde(rename_all_fields = "PascalCase")]
enum Item {
    File { name: Name, properties: crate::azure_storage::Properties },
    Directory { name: Name },
}

impl Client {
    async fn call(&self, request: Request<'_>) -> Result<Reply> {
        self.http.call(Request { path: &join(&self.share, request.path), ..request }).await
    }

    async fn page(&self, folder: &str, marker: &str) -> Result<Page> {
        let request =
            Request::new(Method::GET, folder, &[DIRECTORY, ("comp", "list"), ("include", "Timestamps,ETag")]);
        let listing: Listing = self.call(request.asking(&[("marker", marker)])).await?.xml(folder)?;
        let entry = |item| match item {
            Item::Directory { name } => Entry::Folder(join(folder, &name.decoded())),
            Item::File { name, properties: found } => Entry::File(listed(
                join(folder, &name.decoded()),
                found.size,
                http_time(&found.modified),
                &found.etag,
            )),
        };
        Ok((listing.entries.items.into_iter().map(entry).collect(), listing.next_marker))
    }

    /// Folders are made one level at a time, and only when a file needs them.
    async fn create_with_folders(&self, request: Request<'_>) -> Result<Reply> {
        match self.call(request.clone()).await {
            Err(error) if is_not_found(&error) => {}
            created => return created,
        }
        let folder = split(request.path).0;
        for (end, _) in folder.match_indices('/').chain([(folder.len(), "")]).filter(|(end, _)| *end > 0) {
            match self.call(Request::new(Method::PUT, &folder[..end], &[DIRECTORY])).await {
                Err(error) if error.kind != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
        }
        self.call(request).await
    }

    /// A file has its size before its bytes. Setting it clears the content properties that are not given.
    async fn resize(&self, path: &str, upload: &Upload, size: u64) -> Result<()> {
        let request = Request::new(Method::PUT, path, &[("comp", "properties")])
            .with([("x-ms-content-length", size.to_string())]);
        self.call(request.with(content_headers(upload, "x-ms-"))).await.map(drop)
    }
}

#[async_trait]
impl Renaming for Client {
    async fn remove(&self, path: &str) -> Result<()> {
        self.call(Request::new(Method::DELETE, path, &[])).await.map(drop)
    }

    async fn rename(&self, staged: &Staged, replaces: bool) -> Result<()> {
        let token = self.http.sas().map(|token| format!("?{token}")).unwrap_or_default();
        let source = escape(&join(&self.share, &staged_path(&staged.path, staged.nonce)));
        let headers = [
            ("x-ms-file-rename-source", &*format!("{}/{source}{token}", self.http.endpoint.url)),
            ("x-ms-file-rename-replace-if-exists", if replaces { "true" } else { "false" }),
            ("x-ms-source-allow-trailing-dot", "true"),
        ];
        self.call(Request::new(Method::PUT, &staged.path, &[("comp", "rename")]).with(headers))
            .await
            .map(drop)
    }

    async fn fill(&self, path: &str, upload: &Upload, content: Content) -> Result<Staged> {
        let metadata = metadata_headers(upload)?;
        let (mut room, mut parts) = match remote::only_part(remote::parts(content, |_| LARGEST_RANGE)).await?
        {
            Ok(whole) => (whole.len() as u64, stream::iter((!whole.is_empty()).then_some(Ok(whole))).boxed()),
            Err(parts) => (0, parts),
        };
        let request = Request::new(Method::PUT, path, &[])
            .with([("x-ms-type", "file".to_owned()), ("x-ms-content-length", room.to_string())]);
        let created =
            self.create_with_folders(request.with(metadata).with(content_headers(upload, "x-ms-"))).await?;
        let (mut sending, mut size, mut has_grown) = (PartUploads::default(), 0, false);
        while let Some(body) = parts.try_next().await? {
            let (length, end) = (body.len(), size + body.len() as u64);
            if end > room {
                // Room counts against the share's quota, so it grows by at most a GiB.
                (room, has_grown) = ((end + end.min(1 << 30)).min(LARGEST_FILE), true);
                self.resize(path, upload, room).await?;
            }
            let headers =
                [("x-ms-write", "update".to_owned()), ("x-ms-range", format!("bytes={size}-{}", end - 1))];
            let (client, path, check) = (self.clone(), path.to_owned(), checksum(upload, &body).await?);
            let write = async move {
                client
                    .call(
                        Request { body, ..Request::new(Method::PUT, &path, &[("comp", "range")]) }
                            .with(headers)
                            .with(check),
                    )
                    .await
                    .map(drop)
            };
            sending.start(length, write).await?;
            size = end;
        }
        sending.finish().await?;
        if has_grown {
            self.resize(path, upload, size).await?;
        }
        Ok(upload.staged(size, created.header("last-modified").unwrap_or_default().to_owned()))
    }
}

#[async_trait]
impl FileStore for Client {
    async fn probe(&self) -> Result<()> {
        self.call(Request::new(Method::GET, "", &[DIRECTORY, ("comp", "list"), ("maxresults", "1")]))
            .await
            .map(drop)
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        remote::walk(folder, start, recursive, move |folder, marker| async move {
            self.page(&folder, &marker).await
        })
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let ask = |method, range| async move {
            let reply = self.call(Request::new(method, path, &[]).with(range)).await?;
            Ok((described(path, &reply).await?, reply.body))
        };
        remote::read(range, version, ask).await
    }

    /// Azure Files takes no conditions.
    async fn delete(&self, file: &FileInfo) -> Result<()> {
        self.call(Request::new(Method::DELETE, &file.path, &[])).await.map(drop)
    }

    async fn folder_times(&self, path: &str) -> Result<[Option<jiff::Timestamp>; 2]> {
        Ok(remote::times(&self.call(Request::new(Method::HEAD, path, &[DIRECTORY])).await?))
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        self.call(Request::new(Method::DELETE, path, &[DIRECTORY])).await.map(drop)
    }

    async fn prepare(&self, _: &str) -> Result<()> {
        self.http.create_root(&self.share, ("restype", "share")).await
    }

    async fn stage(&self, upload: &Upload, content: Content) -> Result<Staged> {
        renaming::stage(self, upload, content).await
    }

    async fn publish(&self, staged: &Staged) -> Result<()> {
        renaming::publish(self, staged).await
    }

    async fn create(&self, upload: &Upload, content: Bytes) -> Result<()> {
        renaming::create(self, upload, content).await
    }

    async fn discard(&self, staged: &Staged) -> Result<()> {
        renaming::discard(self, staged).await
    }
}
