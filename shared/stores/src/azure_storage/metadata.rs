//! A file's metadata and content properties, as Azure Storage takes them.

use std::collections::HashMap;

use gristmill_connector_api::{Error, Result};
use gristmill_files::remote;
use gristmill_files::store::{FileInfo, Upload};
use gristmill_http::transport::Reply;

pub(super) const PREFIX: &str = "x-ms-meta-";
const MOST_BYTES: usize = 8 << 10;

/// The file that a GET or a HEAD was for, with its metadata's names in their own letter case.
pub(crate) async fn described(path: &str, reply: &Reply) -> Result<FileInfo> {
    let mut file = remote::described(path, reply, PREFIX)?;
    if !file.attributes.metadata.is_empty() {
        let names = reply.names_after(PREFIX).await?;
        let spellings: HashMap<_, _> = names.iter().map(|name| (name.to_ascii_lowercase(), name)).collect();
        for (name, _) in &mut file.attributes.metadata {
            spellings.get(name).inspect(|spelt| name.clone_from(spelt));
        }
    }
    Ok(file)
}

/// A name must be a C# identifier.
fn legal(name: &str) -> String {
    let start = if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    start.chars().chain(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })).collect()
}

/// The metadata under names that Azure accepts.
pub fn metadata(upload: &Upload) -> Result<Vec<(String, String)>> {
    let refuse = |cause: String| {
        Err(Error::user(
            "InvalidMetadata",
            format!("The metadata of '{}' cannot be kept: {cause}.", upload.path),
        ))
    };
    let (mut pairs, mut written) = (Vec::new(), HashMap::new());
    for (name, value) in &upload.attributes.metadata {
        if let Some(other) = written.insert(legal(name).to_lowercase(), name) {
            return refuse(format!("'{other}' and '{name}' would both become '{}'. Rename one", legal(name)));
        } else if !value.chars().all(|c| c.is_ascii() && !c.is_ascii_control()) {
            return refuse(format!("Azure takes only ASCII, and the value of '{name}' is not. Encode it"));
        }
        pairs.push((legal(name), value.clone()));
    }
    match pairs.iter().map(|(name, value)| name.len() + value.len()).sum() {
        0..=MOST_BYTES => Ok(pairs),
        size => refuse(format!("it has {size} bytes, and Azure takes {MOST_BYTES}. Shorten it")),
    }
}

pub fn metadata_headers(upload: &Upload) -> Result<Vec<(String, String)>> {
    Ok(metadata(upload)?.into_iter().map(|(name, value)| (format!("{PREFIX}{name}"), value)).collect())
}

/// The content properties, each header's name after `prefix`. Once the content has ended, they
/// include its MD5 if that is kept.
pub fn content_headers(upload: &Upload, prefix: &str) -> Vec<(String, String)> {
    let md5 = upload.md5.iter().filter_map(|md5| Some(("content-md5", md5.get()?)));
    let all = upload.attributes.content.iter().map(|(name, value)| (name.as_str(), value)).chain(md5);
    all.map(|(name, value)| (format!("{prefix}{name}"), value.clone())).collect()
}
