//! The contract of an activity that is one request.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Context, Result};

/// It may change the store, so it is never repeated unasked, and dropping the future stops it there.
#[async_trait]
pub trait Command: Send + Sync {
    async fn run(&self, context: &Context, turn: &Turn) -> Result<Answer>;
}

/// Which run of a command this is.
#[derive(Clone, Default)]
pub struct Turn {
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
