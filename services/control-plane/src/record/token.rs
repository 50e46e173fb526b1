//! Whose the stored tokens are.

use std::collections::HashMap;

use gristmill_proto::v1::TokenRole;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Whose a token is. An agent's has its runtime's name.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Holder {
    pub name: String,
    pub role: TokenRole,
    pub created: Timestamp,
    pub expires: Option<Timestamp>,
}

/// By the tokens' digests.
pub(crate) type Holders = HashMap<String, Holder>;

impl Holder {
    pub fn new(name: &str, role: TokenRole) -> Self {
        Self { name: name.to_owned(), role, created: Timestamp::now(), expires: None }
    }

    pub fn is_current(&self) -> bool {
        self.expires.is_none_or(|end| Timestamp::now() < end)
    }
}
