//! The requests that list and read.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use gristmill_connector_api::{AccessControl, Backoff, Error, Result};
use gristmill_files::path::join;
use gristmill_files::remote::{self, Page, check_part, listed};
use gristmill_files::store::{Content, Entry, FileInfo, FileStore, Staged, Upload, forbidden, not_found};
use gristmill_http::transport::{Reply, Request, is_passing, set_header, unreadable};
use http::Method;
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Client;

/// Entra knows it with the closing slash.
const RESOURCE: &str = "https://datalake.azure.net/";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    path_suffix: String,
    #[serde(rename = "type")]
    kind: String,
    length: u64,
    /// In milliseconds.
    modification_time: i64,
}

#[derive(Deserialize)]
struct Statuses {
    #[serde(rename = "FileStatus")]
    all: Vec<Status>,
    #[serde(rename = "continuationToken")]
    marker: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Acl {
    entries: Vec<String>,
    owner: String,
    group: String,
    #[serde(default)]
    sticky_bit: bool,
}

impl Status {
    /// There are no ETags.
    fn entry(&self, path: String) -> Entry {
        let modified = jiff::Timestamp::from_millisecond(self.modification_time).ok();
        match self.kind.as_str() {
            "DIRECTORY" => Entry::Folder(path),
            _ => Entry::File(listed(
                path,
                self.length,
                modified,
                &format!("{}-{}", self.length, self.modification_time),
            )),
        }
    }
}

impl Client {
    async fn call(&self, method: Method, path: &str, query: &[(&str, &str)]) -> Result<Reply> {
        // Only this version says where a listing goes on.
        let request = Request::new(method, path, &[("api-version", "2018-09-01")]).asking(query);
        let once = || async {
            let mut signed = request.build(&self.root, None)?;
            set_header(
                &mut signed,
                "authorization",
                self.bearer.authorization(RESOURCE, &self.root).await?.expose_secret(),
            )?;
            let reply = self.http_client.send(signed).await?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let body: Value = reply.json(path).unwrap_or_default();
            let said = ["RemoteException", "error"].iter().find_map(|key| body[key]["message"].as_str());
            let message = format!(
                "Cannot reach '/{path}' in the Data Lake: {} ({}).",
                said.unwrap_or_default(),
                reply.status
            );
            Err(match reply.status.as_u16() {
                404 => not_found(format!("{message} Check the dataset's path, letter case included.")),
                403 => forbidden(format!(
                    "{message} The identity needs Execute on every folder above it, and Read on it."
                )),
                _ if is_passing(reply.status) => Error::transient("DataLakeBusy", message),
                _ => Error::user(
                    body["RemoteException"]["exception"].as_str().unwrap_or("DataLakeFailed"),
                    message,
                ),
            })
        };
        Backoff::STORE.run(once).await
    }

    /// A reply is an object with one member.
    async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let wrapped: std::collections::BTreeMap<String, T> =
            self.call(Method::GET, path, query).await?.json(path)?;
        wrapped.into_values().next().ok_or_else(|| unreadable(path, "it is empty"))
    }

    async fn page(&self, folder: &str, marker: &str) -> Result<Page> {
        let found: Statuses =
            self.get(folder, &[("op", "LISTSTATUS"), ("listSize", "4000"), ("listAfter", marker)]).await?;
        // A file is listed as if it were a folder that holds something without a name.
        if found.all.iter().any(|status| status.path_suffix.is_empty()) {
            return Err(remote::no_folder(folder));
        }
        Ok((
            found.all.iter().map(|status| status.entry(join(folder, &status.path_suffix))).collect(),
            found.marker,
        ))
    }

    async fn stat(&self, path: &str) -> Result<FileInfo> {
        match self.get::<Status>(path, &[("op", "GETFILESTATUS")]).await?.entry(path.to_owned()) {
            Entry::File(file) => Ok(file),
            Entry::Folder(_) => Err(remote::is_a_folder(path)),
        }
    }
}

fn read_only<T>() -> Result<T> {
    Err(Error::user("NotSupported", "Gristmill does not write to Data Lake Gen1. Choose another store."))
}

#[async_trait]
impl FileStore for Client {
    async fn probe(&self) -> Result<()> {
        self.call(Method::GET, "", &[("op", "GETFILESTATUS")]).await.map(drop)
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        remote::walk(folder, start, recursive, move |folder, marker| async move {
            self.page(&folder, &marker).await
        })
    }

    /// The bytes do not say which version they are from, so the file is looked at before the first
    /// range and after each.
    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let version = match version {
            Some(version) => version.to_owned(),
            None => match self.stat(path).await? {
                file if range.is_empty() || file.size == 0 => return Ok((file, Bytes::new())),
                file => file.version,
            },
        };
        let [offset, length] = [range.start, range.end - range.start].map(|number| number.to_string());
        let opened = self
            .call(
                Method::GET,
                path,
                &[("op", "OPEN"), ("read", "true"), ("offset", &offset), ("length", &length)],
            )
            .await;
        let (file, bytes) = (self.stat(path).await?, opened?.body);
        check_part(&file, &bytes, range, Some(&version)).map(|()| (file, bytes))
    }

    async fn access(&self, path: &str) -> Result<AccessControl> {
        let Acl { entries, owner, group, sticky_bit } =
            self.get(path, &[("op", "MSGETACLSTATUS"), ("tooid", "true")]).await?;
        Ok(AccessControl {
            owner: Some(owner),
            group: Some(group),
            acl: Some(entries.join(",")),
            sticky: sticky_bit,
        })
    }

    async fn delete(&self, file: &FileInfo) -> Result<()> {
        self.call(Method::DELETE, &file.path, &[("op", "DELETE"), ("recursive", "false")]).await.map(drop)
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        self.delete(&FileInfo { path: path.to_owned(), ..FileInfo::default() }).await
    }

    async fn prepare(&self, _: &str) -> Result<()> {
        read_only()
    }

    async fn stage(&self, _: &Upload, _: Content) -> Result<Staged> {
        read_only()
    }

    async fn create(&self, _: &Upload, _: Bytes) -> Result<()> {
        read_only()
    }

    async fn publish(&self, _: &Staged) -> Result<()> {
        read_only()
    }

    async fn discard(&self, _: &Staged) -> Result<()> {
        read_only()
    }
}
