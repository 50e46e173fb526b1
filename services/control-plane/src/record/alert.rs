//! What a server tells its operators.

use gristmill_notify::Notice;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// An error may list a thousand rows, and a chat takes 3,000 characters in one block.
const LONGEST_TEXT: usize = 2000;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum AlertKind {
    RunFailed,
    RunTooLong,
    TriggerFailed,
    RuntimeOffline,
}

/// Its JSON is what a plain webhook gets.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Alert {
    pub id: String,
    pub kind: AlertKind,
    pub time: Timestamp,
    pub title: String,
    pub message: String,
    pub link: String,
    pub factory: Option<String>,
    pub pipeline: Option<String>,
    pub run_id: Option<String>,
    pub trigger: Option<String>,
    pub runtime: Option<String>,
}

/// An alert on its way to the store.
#[derive(Clone)]
pub(crate) struct Raised {
    /// No channel is told of one cause twice.
    pub cause: String,
    pub channels: Vec<String>,
    pub alert: Alert,
}

impl Alert {
    pub fn new(kind: AlertKind, title: String, message: &str, link: String) -> Self {
        let message = match message.char_indices().nth(LONGEST_TEXT) {
            Some((end, _)) => format!("{}…", &message[..end]),
            None => message.to_owned(),
        };
        let (factory, pipeline, run_id, trigger, runtime) = Default::default();
        let (id, time) = (uuid::Uuid::new_v4().to_string(), Timestamp::now());
        Self { id, kind, time, title, message, link, factory, pipeline, run_id, trigger, runtime }
    }

    pub fn notice(&self) -> Notice {
        Notice { title: self.title.clone(), text: self.message.clone(), link: Some(self.link.clone()) }
    }
}
