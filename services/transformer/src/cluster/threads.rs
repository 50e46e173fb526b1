//! A runtime for Ballista's loops, which never end by themselves, and which recurse through plans.

use gristmill_connector_api::{Error, Result};
use tokio::runtime::{Builder, Handle, Runtime};

/// Dropping it stops all that was spawned on it.
pub(super) struct Threads {
    runtime: Option<Runtime>,
    pub handle: Handle,
}

pub(super) fn crashed(cause: impl std::fmt::Display) -> Error {
    Error::system("InternalError", format!("Ballista has failed: {cause}"))
}

impl Threads {
    pub fn new() -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_stack_size(crate::STACK)
            .enable_all()
            .build();
        let runtime = runtime.map_err(crashed)?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
