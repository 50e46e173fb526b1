//! Staging for a store that renames: a file is written under a hidden name, and published by renaming it.

use async_trait::async_trait;
use bytes::Bytes;
use gristmill_connector_api::Result;
use gristmill_http::transport::http_time;

use crate::discard::DiscardOnDrop;
use crate::remote::{self, is_published};
use crate::store::{Content, FileStore, Staged, Upload, content_of, is_not_found, staged_path};

/// The functions of this module are then its [`FileStore`] methods of the same names.
#[async_trait]
pub trait Renaming: FileStore + Clone + 'static {
    /// Writes the file at the hidden `path`. Its ticket is the `Last-Modified` of its creation.
    async fn fill(&self, path: &str, upload: &Upload, content: Content) -> Result<Staged>;

    /// Gives a staged file its own name. Unless it `replaces`, that name must be free.
    async fn rename(&self, staged: &Staged, replaces: bool) -> Result<()>;

    async fn remove(&self, path: &str) -> Result<()>;
}

fn removal(store: &impl Renaming, path: String) -> DiscardOnDrop {
    let store = store.clone();
    DiscardOnDrop::new(async move { store.remove(&path).await })
}

pub async fn stage(store: &impl Renaming, upload: &Upload, content: Content) -> Result<Staged> {
    let path = staged_path(&upload.path, upload.nonce);
    let (removal, store, upload) = (removal(store, path.clone()), store.clone(), upload.clone());
    removal.unless_creation_fails(async move { store.fill(&path, &upload, content).await }).await
}

pub async fn publish(store: &impl Renaming, staged: &Staged) -> Result<()> {
    match store.rename(staged, true).await {
        Err(error) if is_not_found(&error) => {
            is_published(staged, http_time(&staged.ticket), store.read(&staged.path, 0..0, None).await)
        }
        renamed => renamed,
    }
}

pub async fn create(store: &impl Renaming, upload: &Upload, content: Bytes) -> Result<()> {
    remote::create(store, upload, |upload| async move {
        let staged = stage(store, &upload, content_of(content)).await?;
        let renamed = store.rename(&staged, false);
        removal(store, staged_path(&staged.path, staged.nonce)).unless_fails(renamed).await
    })
    .await
}

pub async fn discard(store: &impl Renaming, staged: &Staged) -> Result<()> {
    removal(store, staged_path(&staged.path, staged.nonce)).remove().await
}
