//! Work that a dropped task leaves behind, such as cancelling its query.

use std::sync::LazyLock;

use tokio::runtime::Handle;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

static PENDING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Held by whatever may need to clean up when it is dropped.
pub struct Cleanup {
    _promise: TaskTrackerToken,
}

impl Cleanup {
    pub fn promise() -> Self {
        Self { _promise: PENDING.token() }
    }

    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = Handle::try_current() {
            PENDING.spawn_on(work, &runtime);
        }
    }

    /// For a process that is about to end: waits until every promise is dropped and its work done.
    pub async fn all_done() {
        PENDING.close();
        PENDING.wait().await;
    }
}
