//! `maxConcurrentConnections`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A task's share of its activity's connections to one store. A connector holds a [`Connection`]
/// for each request in flight, keeps no more sockets open than that, and must make progress with only one.
#[derive(Clone, Debug)]
pub struct Connections {
    limit: usize,
    free: Arc<Semaphore>,
    peak: Arc<AtomicUsize>,
}

/// Leave to have one request in flight, until it is dropped.
#[derive(Debug)]
pub struct Connection {
    _permit: Option<OwnedSemaphorePermit>,
}

impl Connections {
    pub fn new(limit: Option<usize>) -> Self {
        let limit = limit.unwrap_or(usize::MAX).clamp(1, Semaphore::MAX_PERMITS);
        Self { limit, free: Arc::new(Semaphore::new(limit)), peak: Arc::default() }
    }

    pub async fn acquire(&self) -> Connection {
        // Acquiring fails only on a closed semaphore, and this one is never closed.
        let permit = self.free.clone().acquire_owned().await.ok();
        self.peak.fetch_max(self.limit - self.free.available_permits(), Relaxed);
        Connection { _permit: permit }
    }

    pub fn is_limited(&self) -> bool {
        self.limit < Semaphore::MAX_PERMITS
    }

    /// How many requests a connector that would like `wanted` can have in flight.
    pub fn at_most(&self, wanted: usize) -> usize {
        wanted.min(self.limit)
    }

    /// The most that were held at once.
    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn the_limit_holds_and_the_peak_is_kept() {
        let connections = Connections::new(Some(2));
        let held = (connections.acquire().await, connections.acquire().await);
        assert!(connections.acquire().now_or_never().is_none());
        drop(held);
        assert!(connections.acquire().now_or_never().is_some());
        assert_eq!(connections.peak(), 2);
    }
}
