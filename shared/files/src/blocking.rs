//! Lets the formats, which block, wait for stores and streams.

use gristmill_connector_api::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub struct BlockingHandle {
    runtime: Handle,
    cancelled: CancellationToken,
}

impl BlockingHandle {
    /// Runs `work` on a thread. When the future is dropped, the work's next wait fails.
    pub async fn run<T: Send + 'static>(work: impl FnOnce(Self) -> Result<T> + Send + 'static) -> Result<T> {
        let handle = Self { runtime: Handle::current(), cancelled: CancellationToken::new() };
        let _guard = handle.cancelled.clone().drop_guard();
        tokio::task::spawn_blocking(move || work(handle)).await?
    }

    pub fn wait<F: Future>(&self, future: F) -> Result<F::Output> {
        let output = self.runtime.block_on(self.cancelled.run_until_cancelled(future));
        output.ok_or_else(cancelled)
    }

    pub fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.runtime.spawn(future))
    }
}

pub fn cancelled() -> Error {
    Error::system("Cancelled", "The copy was stopped.").with_kind(ErrorKind::Cancelled)
}
