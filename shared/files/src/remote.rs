//! What stores behind HTTP do alike: ranged reads, listings in pages and uploads in parts.

use std::ops::Range;

use base64::prelude::*;
use bytes::{Bytes, BytesMut};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use gristmill_connector_api::{Attributes, Error, ErrorKind, Result};
use gristmill_http::transport::{Reply, header_text, http_time, unreadable};
use jiff::Timestamp;
use md5::{Digest, Md5};
use tokio::task::JoinSet;

use super::path::split;
use super::store::{
    Content, Entry, FileInfo, FileStore, STAGED, Staged, Upload, already_exists, changed, is_not_found,
    not_found,
};

const CONTENT_PROPERTIES: [&str; 5] =
    ["content-type", "content-language", "content-encoding", "content-disposition", "cache-control"];
const BYTES_IN_FLIGHT: usize = 12 << 20;

pub fn listed(path: String, size: u64, modified: Option<Timestamp>, etag: &str) -> FileInfo {
    FileInfo { path, size, modified, version: etag.trim_matches('"').to_owned(), ..FileInfo::default() }
}

/// The file that a GET or a HEAD was for. Its metadata is in the headers that start with `prefix`.
pub fn described(path: &str, reply: &Reply, prefix: &str) -> Result<FileInfo> {
    if reply.header("x-ms-meta-hdi_isfolder") == Some("true")
        || reply.header("x-ms-resource-type") == Some("directory")
    {
        return Err(is_a_folder(path));
    }
    let whole = reply.header("content-range").and_then(|range| range.rsplit('/').next());
    let size = whole.or(reply.header("content-length")).and_then(|size| size.parse().ok());
    let (Some(size), Some(modified), Some(etag)) =
        (size, reply.header("last-modified"), reply.header("etag"))
    else {
        return Err(unreadable(path, "it is not a file's"));
    };
    let content = CONTENT_PROPERTIES.iter().filter_map(|name| {
        Some(((*name).to_owned(), reply.header(name).filter(|value| !value.is_empty())?.to_owned()))
    });
    let metadata = (reply.headers.iter()).filter_map(|(name, value)| {
        Some((name.as_str().strip_prefix(prefix)?.to_owned(), header_text(value.as_bytes())))
    });
    // With a range, `content-md5` would be the range's.
    let md5 = ["x-ms-blob-content-md5", "x-ms-content-md5"].iter().find_map(|name| reply.header(name));
    let md5 = md5.or(reply.header("content-md5").filter(|_| whole.is_none())).filter(|md5| !md5.is_empty());
    Ok(FileInfo {
        attributes: Attributes { content: content.collect(), metadata: metadata.collect() },
        md5: md5.map(str::to_owned),
        created: times(reply)[0],
        ..listed(path.to_owned(), size, http_time(modified), etag)
    })
}

/// When a file or a folder was made, and when it last changed.
pub fn times(reply: &Reply) -> [Option<Timestamp>; 2] {
    let in_a_share = reply.header("x-ms-file-creation-time").and_then(|time| time.parse().ok());
    [
        in_a_share.or(reply.header("x-ms-creation-time").and_then(http_time)),
        reply.header("last-modified").and_then(http_time),
    ]
}

pub fn is_a_folder(path: &str) -> Error {
    not_found(format!("'{path}' is a folder. Name it in 'folderPath', and leave 'fileName' out."))
}

pub fn no_folder(folder: &str) -> Error {
    not_found(format!("There is no folder '{folder}'. Check the dataset's path, letter case included."))
}

/// [`FileStore::read`]. `ask` makes a GET with the given value of
/// `Range`, or else a HEAD.
pub async fn read<F: Future<Output = Result<(FileInfo, Bytes)>>>(
    range: Range<u64>,
    version: Option<&str>,
    ask: impl Fn(http::Method, Option<(&'static str, String)>) -> F,
) -> Result<(FileInfo, Bytes)> {
    let part = match range.is_empty() {
        true => None,
        false => Some(
            ask(http::Method::GET, Some(("range", format!("bytes={}-{}", range.start, range.end - 1)))).await,
        ),
    };
    // An empty file has no range at all.
    let (info, bytes) =
        match part.filter(|part| !part.as_ref().is_err_and(|error| error.kind == ErrorKind::OutOfRange)) {
            Some(part) => part?,
            None => ask(http::Method::HEAD, None).await?,
        };
    check_part(&info, &bytes, range, version).map(|()| (info, bytes))
}

pub fn check_part(info: &FileInfo, bytes: &Bytes, range: Range<u64>, version: Option<&str>) -> Result<()> {
    if version.is_some_and(|version| version != info.version) {
        Err(changed(&info.path))
    } else if bytes.len() as u64 != range.end.min(info.size).saturating_sub(range.start) {
        Err(Error::system(
            "InvalidResponse",
            format!("The wrong part of '{}' arrived. Check that no proxy drops 'Range'.", info.path),
        ))
    } else {
        Ok(())
    }
}

/// The entries of one page, and the marker of the next. A page with no entries can have one.
pub type Page = (Vec<Entry>, Option<String>);

fn is_staged(entry: &Entry) -> bool {
    matches!(entry, Entry::File(file) if split(&file.path).1.starts_with(STAGED))
}

/// `page` gets a marker, which is empty at first. Where folders are only a part of names, one that
/// `must_have_entries` and has none is missing.
pub fn pages<'a, F: Future<Output = Result<Page>> + Send + 'a>(
    must_have_entries: Option<&'a str>,
    page: impl Fn(String) -> F + Send + 'a,
) -> BoxStream<'a, Result<Entry>> {
    let pages = stream::try_unfold((Some(String::new()), must_have_entries), move |(marker, unseen)| {
        let next = marker.map(&page);
        async move {
            let Some(next) = next else { return unseen.map_or(Ok(None), |folder| Err(no_folder(folder))) };
            let (entries, marker) = next.await?;
            let unseen = unseen.filter(|_| entries.is_empty());
            Ok(Some((entries, (marker.filter(|marker| !marker.is_empty()), unseen))))
        }
    });
    pages
        .map_ok(|entries| stream::iter(entries).filter(|entry| std::future::ready(!is_staged(entry))).map(Ok))
        .try_flatten()
        .boxed()
}

/// [`FileStore::list`], for a store that lists one folder at a
/// time. `page` gets a folder and a marker.
pub fn walk<'a, F: Future<Output = Result<Page>> + Send + 'a>(
    folder: &'a str,
    start: &'a str,
    recursive: bool,
    page: impl Fn(String, String) -> F + Send + 'a,
) -> BoxStream<'a, Result<Entry>> {
    const AT_ONCE: usize = 8;
    let pages = stream::try_unfold(vec![(folder.to_owned(), String::new())], move |mut pending| {
        let taken = pending.split_off(pending.len().saturating_sub(AT_ONCE));
        let asked: Vec<_> = taken
            .into_iter()
            .map(|(own, marker)| page(own.clone(), marker).map(|page| (own, page)))
            .collect();
        async move {
            let (is_done, mut found) = (asked.is_empty(), Vec::new());
            for (own, page) in futures::future::join_all(asked).await {
                let (entries, marker) = match page {
                    // A subfolder that has just been removed holds nothing to copy.
                    Err(error) if own != folder && is_not_found(&error) => continue,
                    page => page?,
                };
                let fits = |entry: &Entry| {
                    !is_staged(entry) && (own != folder || split(entry.path()).1.starts_with(start))
                };
                for entry in entries.into_iter().filter(fits) {
                    if let (Entry::Folder(path), true) = (&entry, recursive) {
                        pending.push((path.clone(), String::new()));
                    }
                    found.push(entry);
                }
                pending.extend(marker.filter(|marker| !marker.is_empty()).map(|marker| (own, marker)));
            }
            Ok::<_, Error>((!is_done).then_some((found, pending)))
        }
    });
    pages.map_ok(|entries| stream::iter(entries).map(Ok)).try_flatten().boxed()
}

/// The size of the part at `index`, for a store that limits their number. It doubles after each
/// `step` of parts, so that a file of unknown size fits. A `stated` size holds until that overtakes it.
pub fn part_size(stated: Option<usize>, first: usize, step: usize, index: usize) -> usize {
    match (stated, (index / step).min(9)) {
        (Some(stated), 0) => stated,
        (_, doublings) => (first << doublings).max(stated.unwrap_or(0)),
    }
}

/// Cuts the content into parts, of the size that `size` gives for each position.
pub fn parts(content: Content, size: impl Fn(usize) -> usize + Send + 'static) -> Content {
    let parts =
        stream::try_unfold((content.fuse(), Bytes::new(), 0), move |(mut content, mut rest, count)| {
            let size = size(count);
            async move {
                let mut part = BytesMut::new();
                while part.len() < size {
                    if rest.is_empty() {
                        let Some(chunk) = content.try_next().await? else { break };
                        rest = chunk;
                    }
                    // Growing by steps would leave each smaller buffer behind. A small file is one chunk.
                    part.reserve(if part.is_empty() { 0 } else { size - part.len() });
                    part.extend_from_slice(&rest.split_to(rest.len().min(size - part.len())));
                }
                Ok((!part.is_empty()).then(|| (part.freeze(), (content, rest, count + 1))))
            }
        });
    parts.boxed()
}

/// The content whole if it is one part, and else all its parts.
pub async fn only_part(parts: Content) -> Result<Result<Bytes, Content>> {
    let mut parts = parts.fuse();
    let first = parts.try_next().await?.unwrap_or_default();
    Ok(match parts.try_next().await? {
        Some(second) => Err(stream::iter([Ok(first), Ok(second)]).chain(parts).boxed()),
        None => Ok(first),
    })
}

/// The parts of one file that are being sent.
#[derive(Default)]
pub struct PartUploads<T> {
    running: JoinSet<Result<T>>,
    sent: Vec<T>,
}

impl<T: Send + 'static> PartUploads<T> {
    /// Waits for room for a part of `length` bytes, and starts its `request`.
    pub async fn start(
        &mut self,
        length: usize,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<()> {
        self.settle(BYTES_IN_FLIGHT.div_ceil(length.max(1)).min(8) - 1).await?;
        self.running.spawn(request);
        Ok(())
    }

    async fn settle(&mut self, keep: usize) -> Result<()> {
        while self.running.len() > keep {
            self.sent.extend(self.running.join_next().await.transpose()?.transpose()?);
        }
        Ok(())
    }

    /// What the requests gave, in any order.
    pub async fn finish(mut self) -> Result<Vec<T>> {
        self.settle(0).await.map(|()| self.sent)
    }
}

/// The header with which the store checks a part.
pub async fn digest(part: &Bytes) -> Result<Option<(&'static str, String)>> {
    let part = part.clone();
    let digest = tokio::task::spawn_blocking(move || Md5::digest(part)).await?;
    Ok(Some(("content-md5", BASE64_STANDARD.encode(digest))))
}

/// That header, if the upload is checked.
pub async fn checksum(upload: &Upload, part: &Bytes) -> Result<Option<(&'static str, String)>> {
    if upload.md5.is_some() { digest(part).await } else { Ok(None) }
}

/// [`FileStore::create`]. `attempt` writes under the condition that the path is free.
///
/// A request whose answer was lost is sent again, and then meets its own file. So the file has
/// the upload's nonce among its metadata.
pub async fn create<F: Future<Output = Result<()>>>(
    store: &dyn FileStore,
    upload: &Upload,
    attempt: impl FnOnce(Upload) -> F,
) -> Result<()> {
    let (mut marked, mark) =
        (upload.clone(), ("gristmillupload".to_owned(), upload.nonce.simple().to_string()));
    marked.attributes.metadata.push(mark.clone());
    let refusal = match attempt(marked).await {
        Err(error) if matches!(error.kind, ErrorKind::AlreadyExists | ErrorKind::Changed) => {
            already_exists(&upload.path)
        }
        // What was to be renamed is gone.
        Err(error) if is_not_found(&error) => error,
        settled => return settled,
    };
    match store.read(&upload.path, 0..0, None).await {
        Ok((file, _)) if file.attributes.metadata.contains(&mark) => Ok(()),
        Err(error) if !is_not_found(&error) => Err(error),
        _ => Err(refusal),
    }
}

/// For a staged file that is gone: whether the file `found` at its path is that one, published by
/// an earlier try. It was staged at `since`, by the store's clock. Without both times, nothing proves that.
pub fn is_published(
    staged: &Staged,
    since: Option<Timestamp>,
    found: Result<(FileInfo, Bytes)>,
) -> Result<()> {
    match found {
        Ok((file, _)) if file.size == staged.size && since.is_some() && file.modified >= since => Ok(()),
        Err(error) if !is_not_found(&error) => Err(error),
        _ => Err(Error::system(
            "StagedFileMissing",
            format!("What was staged for '{}' is gone. Run the copy again.", staged.path),
        )),
    }
}
