//! Lets a flow's thread wait for asynchronous work.

use std::io;
use std::sync::LazyLock;

use futures::{StreamExt, stream};
use gristmill_connector_api::{Error, ErrorKind, Result};
use tokio::runtime::{Builder, EnterGuard, Handle, Runtime};
use tokio_util::sync::CancellationToken;

use crate::engine::Batches;

/// The engine's tasks can keep every thread of a runtime for longer than a lease, so heartbeats must not share it.
static FLOWS: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().thread_stack_size(16 << 20).enable_all().build());

fn cancelled<T>() -> Result<T> {
    Err(Error::system("Cancelled", "The data flow was cancelled.").with_kind(ErrorKind::Cancelled))
}

#[derive(Clone)]
pub(crate) struct Waiter {
    runtime: Handle,
    stop: CancellationToken,
}

impl Waiter {
    pub fn new(stop: CancellationToken) -> Result<Self> {
        let runtime = FLOWS
            .as_ref()
            .map_err(|cause| Error::system("InternalError", format!("Cannot start threads: {cause}.")))?;
        Ok(Self { runtime: runtime.handle().clone(), stop })
    }

    /// What is dropped on this thread may then start its own clean-up.
    pub fn enter(&self) -> EnterGuard<'_> {
        self.runtime.enter()
    }

    /// Drops the work if the task is cancelled.
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.runtime.block_on(self.stop.run_until_cancelled(work)).unwrap_or_else(cancelled)
    }

    /// The same batches, or an error in the place of the rest if the task is cancelled.
    pub fn until_cancelled(&self, batches: Batches) -> Batches {
        let stop = self.stop.clone();
        let end =
            stream::once(async move { stop.is_cancelled().then(cancelled) }).filter_map(std::future::ready);
        batches.take_until(self.stop.clone().cancelled_owned()).chain(end).boxed()
    }

    /// For work that must not stop halfway.
    pub fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }
}
