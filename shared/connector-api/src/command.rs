//! The contract of an activity that is one request.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Context, Error, Result};

/// It may change the store, so it is never repeated unasked, and dropping the future stops it there.
#[async_trait]
pub trait Command: Send + Sync {
    async fn run(&self, context: &Context, invocation: &Invocation) -> Result<Answer>;

    /// Ends the job that `state` names, which is that of the last [`Answer::Again`]. It is called for an
    /// activity whose steps are a `Job`, once that is cancelled, times out or fails, and has at most 30 seconds.
    /// It may be repeated, and a job that has already ended is no error.
    async fn cancel(&self, _context: &Context, _state: &str) -> Result<()> {
        Err(Error::system("InternalError", "This activity has no way to cancel its job."))
    }
}

/// Which run of a command this is.
#[derive(Clone, Default)]
pub struct Invocation {
    pub activity_run_id: String,
    /// Where a WebHook's endpoint is to report back.
    pub callback_url: String,
    /// That of the last [`Answer::Again`].
    pub state: Option<String>,
}

pub enum Answer {
    /// The activity's output.
    Done(serde_json::Value),
    /// It is to be run again, perhaps by another worker. From then on it must be safe to repeat.
    Again { after: Duration, state: String },
}
