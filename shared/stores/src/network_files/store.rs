//! A server's sessions as a store. A file is staged under a hidden name, and published by renaming it.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use gristmill_connector_api::{Context, Error, Result};
use gristmill_files::discard::DiscardOnDrop;
use gristmill_files::store::{
    Content, Entry, FileInfo, FileStore, Staged, Upload, changed, content_of, is_not_found, staged_path,
};
use jiff::Timestamp;
use uuid::Uuid;

use super::session::Sessions;
use super::{Children, Login, Node, check_path, file, upload, walk};

pub(crate) struct SessionStore(Arc<Sessions>);

impl SessionStore {
    pub fn new(login: impl Login, context: &Context) -> Self {
        Self(Arc::new(Sessions::new(login, context.connections.clone())))
    }

    async fn describe(&self, path: &str) -> Result<Node> {
        check_path(path)?;
        self.0.run(|session| async move { session.describe(path).await }).await
    }

    async fn children(&self, folder: String) -> Result<Children<'_>> {
        let _connection = self.0.connections.acquire().await;
        let children = self.0.current().await?.list(&folder).await?;
        let next = move |mut children: Children<'static>| async move {
            let _connection = self.0.connections.acquire().await;
            Some((children.next().await?, children))
        };
        Ok(stream::unfold(children, next).boxed())
    }

    fn removal(&self, path: &str, nonce: Uuid) -> DiscardOnDrop {
        let (sessions, staged) = (self.0.clone(), staged_path(path, nonce));
        DiscardOnDrop::new(async move {
            let staged = staged.as_str();
            sessions.run(|session| async move { session.remove(staged).await }).await
        })
    }

    /// Gives a staged file its own name. Unless it `replaces`, that name must be free.
    async fn rename(&self, staged: &Staged, replaces: bool) -> Result<()> {
        let (from, to) = (&staged_path(&staged.path, staged.nonce), &staged.path);
        let renaming = self.0.run(|session| async move {
            if replaces { session.replace(from, to).await } else { session.claim(from, to).await }
        });
        match renaming.await {
            Err(error) if is_not_found(&error) => {}
            renamed => return renamed,
        }
        // An earlier try may have renamed it, which keeps its version.
        match self.describe(to).await.and_then(|node| file(to, &node)) {
            Ok(found) if found.version == staged.ticket => Ok(()),
            Err(error) if !is_not_found(&error) => Err(error),
            _ => {
                let message = format!("What was staged for '{to}' is gone. Run the copy again.");
                Err(Error::system("StagedFileMissing", message))
            }
        }
    }
}

#[async_trait]
impl FileStore for SessionStore {
    async fn probe(&self) -> Result<()> {
        self.0.run(|session| async move { session.probe().await }).await
    }

    fn list<'a>(&'a self, folder: &'a str, start: &'a str, recursive: bool) -> BoxStream<'a, Result<Entry>> {
        walk(folder, start, recursive, move |folder| self.children(folder))
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> Result<(FileInfo, Bytes)> {
        check_path(path)?;
        let range = &range;
        let read = match range.is_empty() {
            true => self.describe(path).await.and_then(|node| Ok((file(path, &node)?, Bytes::new()))),
            false => {
                self.0.run(|session| async move { session.read(path, range.clone(), version).await }).await
            }
        };
        let (info, bytes) = read?;
        let is_whole = bytes.len() as u64 == range.end.min(info.size).saturating_sub(range.start);
        if is_whole && version.is_none_or(|version| version == info.version) {
            Ok((info, bytes))
        } else {
            Err(changed(path))
        }
    }

    async fn delete(&self, chosen: &FileInfo) -> Result<()> {
        let path = chosen.path.as_str();
        match self.describe(path).await.and_then(|node| file(path, &node)) {
            Ok(found) if !chosen.version.is_empty() && found.version != chosen.version => Err(changed(path)),
            // A link that leads nowhere can still be removed.
            Err(error) if !is_not_found(&error) => Err(error),
            _ => self.0.run(|session| async move { session.remove(path).await }).await,
        }
    }

    async fn folder_times(&self, path: &str) -> Result<[Option<Timestamp>; 2]> {
        self.describe(path).await.map(|node| [node.created, node.modified])
    }

    async fn is_link(&self, path: &str) -> Result<bool> {
        check_path(path)?;
        match self.0.run(|session| async move { session.is_link(path).await }).await {
            Err(error) if is_not_found(&error) => Ok(false),
            known => known,
        }
    }

    async fn delete_folder(&self, path: &str) -> Result<()> {
        check_path(path)?;
        self.0.run(|session| async move { session.remove_folder(path).await }).await
    }

    /// It makes no request, since a copy prepares in a task of its own, which would sign in only for that.
    async fn prepare(&self, folder: &str) -> Result<()> {
        check_path(folder)
    }

    async fn stage(&self, upload: &Upload, content: Content) -> Result<Staged> {
        check_path(&upload.path)?;
        let staged = staged_path(&upload.path, upload.nonce);
        let (sessions, path) = (self.0.clone(), upload.path.clone());
        let filling = async move { upload::fill(&sessions, &staged, &path, content).await };
        let stored = self.removal(&upload.path, upload.nonce).unless_creation_fails(filling).await?;
        Ok(upload.staged(stored.size, stored.version))
    }

    async fn publish(&self, staged: &Staged) -> Result<()> {
        self.rename(staged, true).await
    }

    async fn discard(&self, staged: &Staged) -> Result<()> {
        self.removal(&staged.path, staged.nonce).remove().await
    }

    async fn put(&self, upload: &Upload, content: Content) -> Result<u64> {
        let staged = self.stage(upload, content).await?;
        self.removal(&staged.path, staged.nonce)
            .unless_fails(self.publish(&staged))
            .await
            .map(|()| staged.size)
    }

    async fn create(&self, upload: &Upload, content: Bytes) -> Result<()> {
        let staged = self.stage(upload, content_of(content)).await?;
        let removal = self.removal(&staged.path, staged.nonce);
        let claimed = self.rename(&staged, false).await;
        // A hidden file that stays does not undo the claim.
        removal.remove().await.ok();
        claimed
    }
}
