//! Clears up after an upload that fails or is dropped.

use std::future::ready;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use gristmill_connector_api::{Cleanup, Result};

use crate::store::is_not_found;

/// How long work that is no longer wanted may go on. A process that ends waits 5 s for it and the removal.
const GRACE: Duration = Duration::from_secs(2);

struct Unfinished<T: 'static>(Option<BoxFuture<'static, T>>, Cleanup);

impl<T> Drop for Unfinished<T> {
    fn drop(&mut self) {
        if let Some(work) = self.0.take() {
            self.1.spawn(async move { drop(tokio::time::timeout(GRACE, work).await) });
        }
    }
}

/// If this is dropped, `work` still gets the answers to its requests, and what it gives is dropped then.
pub async fn uninterrupted<T: 'static>(work: impl Future<Output = T> + Send + 'static) -> T {
    let mut unfinished = Unfinished(None, Cleanup::promise());
    let given = unfinished.0.insert(work.boxed()).await;
    unfinished.0 = None;
    given
}

/// A request that removes what an upload has staged. It is made when this is dropped, unless it is kept.
pub struct DiscardOnDrop(Option<BoxFuture<'static, Result<()>>>, Cleanup);

impl DiscardOnDrop {
    pub fn new(removal: impl Future<Output = Result<()>> + Send + 'static) -> Self {
        Self(Some(removal.boxed()), Cleanup::promise())
    }

    /// Removes it now. That goes on even if the future is dropped after its first poll.
    pub async fn remove(mut self) -> Result<()> {
        let (Some(removal), (sender, removed)) = (self.0.take(), tokio::sync::oneshot::channel()) else {
            return Ok(());
        };
        self.1.spawn(async move { _ = sender.send(removal.await) });
        removed
            .await
            .unwrap_or(Ok(()))
            .or_else(|error| if is_not_found(&error) { Ok(()) } else { Err(error) })
    }

    /// Keeps it if the upload has succeeded, and else removes it.
    pub async fn unless_fails<T>(mut self, upload: impl Future<Output = Result<T>>) -> Result<T> {
        let result = upload.await;
        match result {
            Ok(_) => self.0 = None,
            Err(_) => drop(self.remove().await),
        }
        result
    }

    /// The same, for an upload that creates the file. A removal that overtook that request would find nothing.
    pub async fn unless_creation_fails<T: Send + 'static>(
        self,
        upload: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let (result, removal) = uninterrupted(async move { (upload.await, self) }).await;
        removal.unless_fails(ready(result)).await
    }
}

impl Drop for DiscardOnDrop {
    fn drop(&mut self) {
        if let Some(removal) = self.0.take() {
            self.1.spawn(removal.map(drop));
        }
    }
}

#[tokio::test]
async fn a_dropped_upload_is_removed_only_after_its_creation_is_answered() {
    let (steps, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let ((answer, answered), removing) = (tokio::sync::oneshot::channel(), steps.clone());
    let removal = DiscardOnDrop::new(async move { Ok(_ = removing.send("removed")) });
    let upload = async move { Ok(_ = answered.await.map(|()| steps.send("created"))) };
    assert!(removal.unless_creation_fails(upload).now_or_never().is_none());
    tokio::task::yield_now().await;
    answer.send(()).ok();
    assert_eq!([seen.recv().await, seen.recv().await], [Some("created"), Some("removed")]);
}
