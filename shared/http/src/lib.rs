//! HTTP, as stores and activities use it.
//!
//! [`transport`] sends one request to a store whose protocol we speak, over a bounded pool of connections.
//! [`call`] sends one to an address that a definition chooses freely, with its credentials and redirects.

pub mod call;
pub mod transport;
