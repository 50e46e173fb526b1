//! S3 as a store of files. A file is staged as a multipart upload, and published by completing it.

use std::ops::Range;

use async_trait::async_trait;
use base64::prelude::*;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{Error, ErrorKind, Receipt, Result};
use gristmill_files::discard::{DiscardOnDrop, uninterrupted};
use gristmill_files::remote::{self, PartUploads, described, digest, is_published, listed, part_size};
use gristmill_files::store::{Content, Entry, FileInfo, FileStore, Staged, Upload, is_not_found};
use gristmill_http::transport::{Request, element, http_time, unreadable};
use http::Method;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::{Client, FIRST_REGION};

const MOST_PARTS: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Top {
    buckets: Buckets,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Buckets {
    #[serde(default)]
    bucket: Vec<Bucket>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Bucket {
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listing {
    #[serde(default)]
    contents: Vec<Object>,
    #[serde(default)]
    common_prefixes: Vec<Prefix>,
    is_truncated: bool,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Object {
    key: String,
    size: u64,
    last_modified: Timestamp,
    e_tag: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Prefix {
    prefix: String,
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    id: String,
    began: Option<Timestamp>,
    /// The parts' ETags, in order.
    parts: Vec<String>,
}

/// An ETag stays the same when the same bytes are written again, as by a copy onto itself.
fn versioned(file: FileInfo) -> FileInfo {
    FileInfo {
        version: format!("{}@{}", file.version, file.modified.map_or(0, Timestamp::as_second)),
        ..file
    }
}

/// Parts have from 5 MiB to 5 GiB. These sizes allow 7.8 TiB.
fn size_of_part(stated: Option<usize>, index: usize) -> usize {
    part_size(stated, 8 << 20, 1000, index).max(5 << 20)
}

fn parts(upload: &Upload, content: Content) -> Content {
    let stated = upload.block_size;
    remote::parts(content, move |index| size_of_part(stated, index))
}

fn headers(upload: &Upload) -> Vec<(String, String)> {
    let metadata =
        upload.attributes.metadata.iter().map(|(name, value)| (format!("x-amz-meta-{name}"), value.clone()));
    metadata.chain(upload.attributes.content.clone()).collect()
}

impl Client {
    fn discard(&self, path: &str, id: &str) -> DiscardOnDrop {
        let (client, path, id) = (self.clone(), path.to_owned(), id.to_owned());
        DiscardOnDrop::new(async move {
            client.call(Request::new(Method::DELETE, &path, &[("uploadId", &id)])).await.map(drop)
        })
    }

    async fn put_object(
        &self,
        upload: &Upload,
        body: Bytes,
        condition: Option<(&'static str, &'static str)>,
    ) -> Result<()> {
        // A bucket with Object Lock takes nothing without it.
        let check = digest(&body).await?;
        let request = Request { body, ..Request::new(Method::PUT, &upload.path, &[]) };
        self.call(request.with(headers(upload)).with(check).with(condition)).await.map(drop)
    }

    async fn stage_parts(&self, upload: &Upload, mut parts: Content) -> Result<Staged> {
        let (client, path, headers) = (self.clone(), upload.path.clone(), headers(upload));
        // Only the answer tells what there is to remove.
        let (begun, id, removal) = uninterrupted(async move {
            let begun =
                client.call(Request::new(Method::POST, &path, &[("uploads", "")]).with(headers)).await?;
            let id =
                element(&begun.text(), "UploadId").ok_or_else(|| unreadable(&path, "it has no upload id"))?;
            let removal = client.discard(&path, &id);
            Ok::<_, Error>((begun, id, removal))
        })
        .await?;
        let sending = async {
            let (mut sending, mut size) = (PartUploads::default(), 0);
            for number in 1.. {
                // An empty file has one empty part.
                let Some(body) = parts.try_next().await?.or((number == 1).then(Bytes::new)) else { break };
                if number > MOST_PARTS {
                    return Err(Error::user(
                        "TooManyParts",
                        format!(
                            "'{}' is larger than 7.8 TiB, which is the most that Gristmill puts into S3. Divide it.",
                            upload.path
                        ),
                    ));
                }
                let (client, path, id, length) = (self.clone(), upload.path.clone(), id.clone(), body.len());
                let part = async move {
                    let check = digest(&body).await?;
                    let place = number.to_string();
                    let request = Request {
                        body,
                        ..Request::new(Method::PUT, &path, &[("partNumber", &place), ("uploadId", &id)])
                    };
                    Ok((
                        number,
                        client.call(request.with(check)).await?.header("etag").unwrap_or_default().to_owned(),
                    ))
                };
                sending.start(length, part).await?;
                size += length as u64;
            }
            let mut sent = sending.finish().await?;
            sent.sort_unstable();
            let began = http_time(begun.header("date").unwrap_or_default());
            Ok(upload.staged(
                size,
                Receipt::new(&Ticket {
                    id: id.clone(),
                    began,
                    parts: sent.into_iter().map(|(_, etag)| etag).collect(),
                })?
                .0,
            ))
        };
        removal.unless_fails(sending).await
    }
}

#[async_trait]
impl FileStore for Client {
    /// A key that may not list buckets has been recognised all the same.
    async fn probe(&self) -> Result<()> {
        self.call(Request::new(Method::GET, "", &[]))
            .await
            .map(drop)
            .or_else(|error| if error.kind == ErrorKind::Forbidden { Ok(()) } else { Err(error) })
    }

    async fn containers(&self) -> Result<Option<Vec<String>>> {
        let page: Top = self.call(Request::new(Method::GET, "", &[])).await?.xml("The buckets")?;
        Ok(Some(page.buckets.bucket.into_iter().map(|bucket| bucket.name).collect()))
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        let (bucket, within) = folder.split_once('/').unwrap_or((folder, ""));
        remote::pages(
            Some(folder).filter(|_| !within.is_empty() && start.is_empty()),
            move |marker| async move {
                let prefix = if within.is_empty() { start.to_owned() } else { format!("{within}/{start}") };
                let options = [
                    ("prefix", prefix.as_str()),
                    ("continuation-token", &marker),
                    ("delimiter", if recursive { "" } else { "/" }),
                ];
                // XML cannot hold every key.
                let request =
                    Request::new(Method::GET, bucket, &[("list-type", "2"), ("encoding-type", "url")])
                        .asking(&options);
                let listing: Listing = self.call(request).await?.xml(folder)?;
                let path = |key: &str| match listing.encoding_type {
                    Some(_) => format!(
                        "{bucket}/{}",
                        percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy()
                    ),
                    None => format!("{bucket}/{key}"),
                };
                let as_folder = |path: String| Entry::Folder(path.trim_end_matches('/').to_owned());
                let entry = |object: &Object| match path(&object.key) {
                    path if path.ends_with('/') && object.size == 0 => as_folder(path),
                    path => Entry::File(versioned(listed(
                        path,
                        object.size,
                        Some(object.last_modified),
                        &object.e_tag,
                    ))),
                };
                if listing.is_truncated
                    && listing.next_continuation_token.as_deref().is_none_or(str::is_empty)
                {
                    let message = format!(
                        "The store cut the list of '{folder}' short, and gave no way to its rest. It must support ListObjectsV2."
                    );
                    return Err(Error::user("InvalidResponse", message));
                }
                let folders = listing.common_prefixes.iter().map(|folder| as_folder(path(&folder.prefix)));
                Ok((
                    listing.contents.iter().map(entry).chain(folders).collect(),
                    listing.next_continuation_token.clone(),
                ))
            },
        )
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        let ask = |method, range| async move {
            let reply = self.call(Request::new(method, path, &[]).with(range)).await?;
            if reply
                .header("x-guploader-response-body-transformations")
                .is_some_and(|done| done.contains("gunzipped"))
            {
                let message = format!(
                    "Google Cloud Storage unpacks '{path}' as it sends it, so its stored bytes cannot be read. Give the object 'Cache-Control: no-transform'."
                );
                return Err(Error::user("InvalidResponse", message));
            }
            let file = described(path, &reply, "x-amz-meta-")?;
            // The ETag of an object of one part is its MD5, unless a key service encrypts it.
            let is_plain = reply.header("x-amz-server-side-encryption").is_none_or(|kind| kind == "AES256")
                && reply.header("x-goog-encryption-kms-key-name").is_none();
            let digest =
                u128::from_str_radix(&file.version, 16).ok().filter(|_| is_plain && file.version.len() == 32);
            Ok((
                versioned(FileInfo {
                    md5: digest.map(|digest| BASE64_STANDARD.encode(digest.to_be_bytes())),
                    ..file
                }),
                reply.body,
            ))
        };
        remote::read(range, version, ask).await
    }

    async fn delete(&self, file: &FileInfo) -> Result<()> {
        self.call(Request::new(Method::DELETE, &file.path, &[])).await.map(drop)
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        if !path.contains('/') {
            return Ok(());
        }
        self.call(Request::new(Method::DELETE, &format!("{path}/"), &[])).await.map(drop)
    }

    async fn prepare(&self, folder: &str) -> Result<()> {
        let bucket = folder.split('/').next().unwrap_or_default();
        match self.call(Request::new(Method::HEAD, bucket, &[])).await {
            Err(error) if is_not_found(&error) => {}
            // A key may be allowed to write objects and nothing else.
            Err(error) if error.kind == ErrorKind::Forbidden => return Ok(()),
            found => return found.map(drop),
        }
        let body = match self.region(bucket).as_str() {
            FIRST_REGION => Bytes::new(),
            region => format!("<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint></CreateBucketConfiguration>").into(),
        };
        let created = self.call(Request { body, ..Request::new(Method::PUT, bucket, &[]) }).await;
        created
            .map(drop)
            .or_else(|error| if error.kind == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
    }

    async fn stage(&self, upload: &Upload, content: Content) -> Result<Staged> {
        self.stage_parts(upload, parts(upload, content).fuse().boxed()).await
    }

    async fn publish(&self, staged: &Staged) -> Result<()> {
        let Ticket { id, began, parts } = Receipt(staged.ticket.clone()).parse()?;
        let part = |(etag, number): (&String, usize)| {
            format!(
                "<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>",
                quick_xml::escape::escape(etag)
            )
        };
        let body = format!(
            "<CompleteMultipartUpload>{}</CompleteMultipartUpload>",
            parts.iter().zip(1..).map(part).collect::<String>()
        )
        .into();
        match self
            .call(Request { body, ..Request::new(Method::POST, &staged.path, &[("uploadId", &id)]) })
            .await
        {
            // An object's time is that at which its upload began, which may be in the second before the reply's.
            Err(error) if is_not_found(&error) => is_published(
                staged,
                began.and_then(|began| began.checked_sub(jiff::SignedDuration::from_secs(1)).ok()),
                self.read(&staged.path, 0..0, None).await,
            ),
            completed => completed.map(drop),
        }
    }

    async fn discard(&self, staged: &Staged) -> Result<()> {
        self.discard(&staged.path, &Receipt(staged.ticket.clone()).parse::<Ticket>()?.id).remove().await
    }

    async fn create(&self, upload: &Upload, content: Bytes) -> Result<()> {
        remote::create(self, upload, |upload| async move {
            self.put_object(&upload, content, Some(("if-none-match", "*"))).await
        })
        .await
    }

    /// An object of one part takes one request.
    async fn put(&self, upload: &Upload, content: Content) -> Result<u64> {
        match remote::only_part(parts(upload, content)).await? {
            Ok(body) => self.put_object(upload, body.clone(), None).await.map(|()| body.len() as u64),
            Err(parts) => self.publish_or_discard(&self.stage_parts(upload, parts).await?).await,
        }
    }
}

#[test]
fn parts_stay_within_what_s3_takes_and_hold_five_tebibytes() {
    for stated in [None, Some(1 << 20), Some(100 << 20)] {
        let sizes = (0..MOST_PARTS).map(|index| size_of_part(stated, index));
        assert!(
            sizes.clone().all(|size| (5 << 20..=5 << 30).contains(&size)) && sizes.sum::<usize>() > 5 << 40
        );
    }
}
