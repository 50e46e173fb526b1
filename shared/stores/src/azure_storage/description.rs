//! What the descriptions of Azure's storage services share.

use gristmill_definitions::description::{Address, Entra, Kind, Setting};

/// `endpoint` is the part of a connection string that has the service's address.
pub const fn address(endpoint: &'static str) -> Address {
    Address::Storage { endpoint, urls: &["sasUri", "containerUri", "serviceEndpoint", "url", "host"] }
}

pub const ENTRA: Entra =
    Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]);

pub const CONNECTION_STRING: Setting =
    Setting::secret("connectionString", "The account's connection string, with its key or a SAS.");
pub const URL: Setting =
    Setting::new("url", Kind::Url, "The account's address, as a Data Lake's linked service gives it.");
pub const ACCOUNT_KEY: Setting =
    Setting::secret("accountKey", "The account's key, where it is kept apart from the address.");

const KEPT_SECRET: &str = "An address may be kept as a secret is.";

/// A store puts those that its overrides skeleton shows before these, and the identity's after them.
pub const ACCOUNT: &[Setting] = &[
    CONNECTION_STRING,
    ACCOUNT_KEY,
    Setting::secret("sasUri", "An address with a shared access signature."),
    Setting::secret("sasToken", "The signature, where it is kept apart from 'sasUri'."),
    Setting::new("serviceEndpoint", Kind::Url, "The service's address. Without a key, an identity signs in."),
    URL,
    Setting::new("containerUri", Kind::Url, "The address of a container that anyone may read."),
    Setting::text("host", "A share's path as Windows writes it."),
    Setting::secret("password", "The account's key, beside 'host'."),
    Setting::secret("serviceEndpoint", KEPT_SECRET),
    Setting::secret("url", KEPT_SECRET),
    Setting::secret("containerUri", KEPT_SECRET),
    Setting::secret("host", KEPT_SECRET),
    Setting::text("userId", "The address names the account.").ignored(),
    Setting::text("accountKind", "All kinds of account are reached alike.").ignored(),
];
