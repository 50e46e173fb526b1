//! A Data Lake as a store of files. A file is staged under a hidden name, and published by renaming it.

use std::ops::Range;

use async_trait::async_trait;
use base64::prelude::*;
use bytes::Bytes;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use gristmill_connector_api::{AccessControl, ErrorKind, Result};
use gristmill_files::remote::{self, Page, PartUploads, checksum, described, listed};
use gristmill_files::renaming::{self, Renaming};
use gristmill_files::store::{
    Content, Entry, FileInfo, FileStore, Staged, Upload, is_not_found, staged_path,
};
use gristmill_http::transport::{Request, escape, http_time};
use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::Client;
use crate::azure_storage::blocks;
use crate::azure_storage::metadata::{content_headers, metadata};

const FILE_SYSTEM: (&str, &str) = ("resource", "filesystem");
const FIRST_APPEND_SIZE: usize = 8 << 20;

#[derive(Deserialize)]
struct Listing {
    paths: Vec<Path>,
}

/// The specification has a number and a boolean where the service sends strings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Path {
    name: String,
    #[serde(default)]
    is_directory: Value,
    #[serde(default)]
    content_length: Value,
    last_modified: String,
    #[serde(default, alias = "eTag")]
    etag: String,
}

impl Client {
    async fn page(&self, folder: &str, marker: &str, recursive: bool) -> Result<Page> {
        let (file_system, within) = folder.split_once('/').unwrap_or((folder, ""));
        let options = [
            ("recursive", if recursive { "true" } else { "false" }),
            ("directory", within),
            ("continuation", marker),
        ];
        let reply =
            self.0.call(Request::new(Method::GET, file_system, &[FILE_SYSTEM]).asking(&options)).await;
        let reply =
            reply.map_err(|error| if is_not_found(&error) { remote::no_folder(folder) } else { error })?;
        let text = |value: &Value| gristmill_expression::to_text(value).into_owned();
        let entry = |found: Path| match format!("{file_system}/{}", found.name) {
            path if text(&found.is_directory).eq_ignore_ascii_case("true") => Ok(Entry::Folder(path)),
            // A file is listed as if it were a folder that holds itself.
            path if path == folder => Err(remote::no_folder(folder)),
            path => Ok(Entry::File(listed(
                path,
                text(&found.content_length).parse().unwrap_or(0),
                http_time(&found.last_modified),
                &found.etag,
            ))),
        };
        let entries = reply.json::<Listing>(folder)?.paths.into_iter().map(entry).collect::<Result<_>>()?;
        Ok((entries, reply.header("x-ms-continuation").map(str::to_owned)))
    }
}

#[async_trait]
impl Renaming for Client {
    async fn remove(&self, path: &str) -> Result<()> {
        self.0.call(Request::new(Method::DELETE, path, &[])).await.map(drop)
    }

    async fn rename(&self, staged: &Staged, replaces: bool) -> Result<()> {
        let token = self.0.sas().map(|token| format!("?{token}")).unwrap_or_default();
        let source =
            [("x-ms-rename-source", format!("/{}{token}", escape(&staged_path(&staged.path, staged.nonce))))];
        let condition = (!replaces).then_some(("if-none-match", "*"));
        self.0.call(Request::new(Method::PUT, &staged.path, &[]).with(source).with(condition)).await.map(drop)
    }

    async fn fill(&self, path: &str, upload: &Upload, content: Content) -> Result<Staged> {
        let pairs: Vec<_> = metadata(upload)?
            .iter()
            .map(|(name, value)| format!("{name}={}", BASE64_STANDARD.encode(value)))
            .collect();
        let properties = (!pairs.is_empty()).then(|| ("x-ms-properties", pairs.join(",")));
        let created =
            self.0.call(Request::new(Method::PUT, path, &[("resource", "file")]).with(properties)).await?;
        let (mut parts, mut sending, mut size) =
            (blocks(upload, content, FIRST_APPEND_SIZE), PartUploads::default(), 0);
        while let Some(body) = parts.try_next().await? {
            let (client, path, position, length) =
                (self.clone(), path.to_owned(), size.to_string(), body.len());
            let check = checksum(upload, &body).await?;
            let append = async move {
                let request = Request {
                    body,
                    ..Request::new(Method::PATCH, &path, &[("action", "append"), ("position", &position)])
                };
                client.0.call(request.with(check)).await.map(drop)
            };
            sending.start(length, append).await?;
            size += length as u64;
        }
        sending.finish().await?;
        let end = size.to_string();
        let flush =
            Request::new(Method::PATCH, path, &[("action", "flush"), ("position", &end), ("close", "true")]);
        self.0.call(flush.with(content_headers(upload, "x-ms-"))).await?;
        self.set_access(path, &upload.path, &upload.access, false).await?;
        Ok(upload.staged(size, created.header("last-modified").unwrap_or_default().to_owned()))
    }
}

#[async_trait]
impl FileStore for Client {
    async fn probe(&self) -> Result<()> {
        let request = match &self.0.endpoint.resource {
            Some(file_system) => {
                Request::new(Method::GET, file_system, &[FILE_SYSTEM, ("recursive", "false")])
            }
            None => Request::new(Method::GET, "", &[("resource", "account")]),
        };
        self.0.call(request.asking(&[("maxResults", "1")])).await.map(drop)
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        if start.is_empty() {
            return remote::pages(
                None,
                move |marker| async move { self.page(folder, &marker, recursive).await },
            );
        }
        remote::walk(folder, start, recursive, move |folder, marker| async move {
            self.page(&folder, &marker, false).await
        })
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let ask = |method, range| async move {
            let reply = self.0.call(Request::new(method, path, &[]).with(range)).await?;
            let mut info = described(path, &reply, "x-ms-meta-")?;
            let pair = |pair: &str| {
                let (name, value) = pair.trim().split_once('=')?;
                // The service takes these bytes as Latin-1.
                Some((
                    name.to_owned(),
                    BASE64_STANDARD.decode(value).ok()?.into_iter().map(char::from).collect(),
                ))
            };
            if let Some(properties) = reply.header("x-ms-properties") {
                info.attributes.metadata = properties.split(',').filter_map(pair).collect();
            }
            Ok((info, reply.body))
        };
        remote::read(range, version, ask).await
    }

    async fn access(&self, path: &str) -> Result<AccessControl> {
        self.get_access(path).await
    }

    async fn delete(&self, file: &FileInfo) -> Result<()> {
        let unchanged = [("if-match", format!("\"{}\"", file.version))];
        self.0.call(Request::new(Method::DELETE, &file.path, &[]).with(unchanged)).await.map(drop)
    }

    async fn folder_times(&self, path: &str) -> Result<[Option<jiff::Timestamp>; 2]> {
        if !path.contains('/') {
            return Ok([None; 2]);
        }
        Ok(remote::times(&self.0.call(Request::new(Method::HEAD, path, &[])).await?))
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        if !path.contains('/') {
            return Ok(());
        }
        self.0.call(Request::new(Method::DELETE, path, &[("recursive", "false")])).await.map(drop)
    }

    async fn prepare(&self, folder: &str) -> Result<()> {
        self.0.create_root(folder, FILE_SYSTEM).await
    }

    async fn put_folder(&self, path: &str, access: &AccessControl) -> Result<()> {
        if path.contains('/') {
            let create =
                Request::new(Method::PUT, path, &[("resource", "directory")]).with([("if-none-match", "*")]);
            self.0
                .call(create)
                .await
                .map(drop)
                .or_else(|error| if error.kind == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })?;
        }
        self.set_access(path, path, access, true).await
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
