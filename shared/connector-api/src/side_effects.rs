//! Sources that change data as they are read, such as `DELETE ... RETURNING` or a POST.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::BoxFuture;

use crate::Result;

/// The control plane, as a connector sees it.
#[async_trait]
pub trait Supervisor: fmt::Debug + Send + Sync {
    /// How long this worker may be silent before its tasks go to others; `None` if they never do.
    fn lease(&self) -> Option<Duration>;

    /// Resolves once the task will not be repeated after a lost worker. A source waits for it
    /// before anything that could make a change last.
    async fn permit_change(&self);
}

/// For work that nobody would repeat.
#[derive(Debug)]
pub(crate) struct Unsupervised;

#[async_trait]
impl Supervisor for Unsupervised {
    fn lease(&self) -> Option<Duration> {
        None
    }

    async fn permit_change(&self) {}
}

type Commit = BoxFuture<'static, Result<()>>;

/// A source's open transaction. Whoever reads the source commits it once the rows are safe.
/// Clones share it, and dropping the last one rolls it back.
#[derive(Clone, Default)]
pub struct PendingCommit(Arc<Mutex<Option<Commit>>>);

impl PendingCommit {
    fn slot(&self) -> MutexGuard<'_, Option<Commit>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A source calls it before its stream ends.
    pub fn set(&self, commit: impl Future<Output = Result<()>> + Send + 'static) {
        *self.slot() = Some(Box::pin(commit));
    }

    pub fn is_set(&self) -> bool {
        self.slot().is_some()
    }

    pub fn take(&self) -> Option<Commit> {
        self.slot().take()
    }
}

impl fmt::Debug for PendingCommit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PendingCommit").field(&self.is_set()).finish()
    }
}
