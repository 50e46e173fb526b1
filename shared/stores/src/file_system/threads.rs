//! The threads on which a store waits for its disk.

use gristmill_connector_api::{Cleanup, Error, Result};
use gristmill_files::blocking::cancelled;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

/// More would only wait for the same disk.
const REQUESTS_AT_ONCE: usize = 8;

/// The process's own pool starts a thread whenever none is idle yet. Over many short requests on few
/// cores that comes to hundreds, each with memory of its own.
pub(super) struct Threads {
    /// Until it is dropped.
    pool: Option<Runtime>,
    turns: Semaphore,
}

impl Threads {
    pub fn new() -> Result<Self> {
        let pool = Builder::new_current_thread().max_blocking_threads(REQUESTS_AT_ONCE).build();
        let pool = pool
            .map_err(|error| Error::system("InternalError", format!("No thread can be started: {error}.")))?;
        Ok(Self { pool: Some(pool), turns: Semaphore::new(REQUESTS_AT_ONCE) })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.turns.acquire().await;
        // If nobody waits any more, a process that is ending still lets the result remove its file.
        let promise = Cleanup::promise();
        let pool = self.pool.as_ref().ok_or_else(cancelled)?;
        pool.spawn_blocking(move || (work(), promise)).await?.0
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.pool.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
