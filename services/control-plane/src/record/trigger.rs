//! How far a trigger has fired.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::windows::Windows;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TriggerState {
    pub started: bool,
    /// A schedule's occurrences up to this time have been dealt with.
    pub fired_until: Timestamp,
    pub windows: Option<Windows>,
}
