//! What SQL stores share: connection strings, tables' names, dividing and batching a source, a
//! sink's settings, open transactions, and scripts.

pub mod batch;
pub mod connection_string;
pub mod parameter;
pub mod partition;
pub mod script;
pub mod table;
pub mod transaction;
pub mod writing;

use std::time::Duration;

use futures::{FutureExt, Stream, StreamExt};
use gristmill_connector_api::{Error, Result};
use gristmill_definitions::Properties;

/// A time limit, with the property that sets it.
#[derive(Clone, Copy, Debug)]
pub struct Timeout(Duration, &'static str);

impl Timeout {
    const CODE: &str = "QueryTimedOut";

    pub fn from_settings(settings: &Properties, key: &'static str, default_minutes: u64) -> Self {
        let stated = settings.timespan(key).filter(|limit| !limit.is_zero());
        Self(stated.unwrap_or(Duration::from_secs(default_minutes * 60)), key)
    }

    pub async fn of<T>(self, work: impl Future<Output = T>) -> Result<T> {
        tokio::time::timeout(self.0, work).await.map_err(|_| {
            let (seconds, key) = (self.0.as_secs(), self.1);
            let message =
                format!("The database took more than {seconds} seconds. To allow more, raise '{key}'.");
            Error::user(Self::CODE, message)
        })
    }

    /// The next item of a reply. Most are there already, and need no timer.
    pub async fn next<S: Stream + Unpin>(self, reply: &mut S) -> Result<Option<S::Item>> {
        match reply.next().now_or_never() {
            Some(item) => Ok(item),
            None => self.of(reply.next()).await,
        }
    }
}

/// What lies between the mark that `text` starts with and `close`, which stands for itself when
/// doubled, and what follows it.
pub fn unquote<'a>(text: &'a str, close: &str) -> Option<(String, &'a str)> {
    // Doubled marks are blanked out, so that the first one left is the closing one.
    let end = text[1..].replace(&close.repeat(2), "  ").find(close)? + 1;
    Some((text[1..end].replace(&close.repeat(2), close), &text[end + 1..]))
}

/// The length of the `/*` comment that `text` starts with. Such comments nest.
pub fn block_comment(text: &str) -> usize {
    let (bytes, mut depth, mut at) = (text.as_bytes(), 1, 2);
    while depth > 0 && at < bytes.len() {
        let change = i32::from(bytes[at..].starts_with(b"/*")) - i32::from(bytes[at..].starts_with(b"*/"));
        (depth, at) = (depth + change, at + if change == 0 { 1 } else { 2 });
    }
    at
}
