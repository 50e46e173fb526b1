//! What the descriptions of Azure's storage services share.

use gristmill_definitions::description::{Address, Entra};

/// `endpoint` is the part of a connection string that has the service's address.
pub const fn address(endpoint: &'static str) -> Address {
    Address::Storage { endpoint, urls: &["sasUri", "containerUri", "serviceEndpoint", "url", "host"] }
}

pub const ENTRA: Entra =
    Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]);
