//! The types and the settings of PostgreSQL.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{
    Address, Capability, Entra, Kind, Setting, Settings, StoreDescription,
};
use gristmill_sql::{connection_string, sink, source, table};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "PostgreSQL",
    help: "Tables and queries in PostgreSQL.",
    linked_service_types: &["PostgreSql", "PostgreSqlV2", "AzurePostgreSql"],
    dataset_types: &["PostgreSqlTable", "PostgreSqlV2Table", "AzurePostgreSqlTable", "RelationalTable"],
    holds_files: false,
    location_type: None,
    linked_service: &[connection_string::SETTINGS, CONNECTION, TUNING, CERTIFICATE, IDENTITY_SETTINGS],
    dataset: &[table::SETTINGS],
    source: Some(SOURCE),
    sink: Some(SINK),
    address: Address::Server,
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Scripts, Capability::Listing],
    implied_by: &[],
};

/// The connection string may give each of these too, so none has a default here.
pub(super) const CONNECTION: &[Setting] = &[
    Setting::text("server", "The server's name."),
    Setting::new("port", Kind::Integer(1, 65_535), "The server's port, if it is not 5432."),
    Setting::text("database", "The database, if it is not named as the user is."),
    Setting::text("username", "The user."),
    Setting::text("sslMode", "From 0 (Disable) to 5 (VerifyFull), or that name. Without it, Prefer."),
    Setting::new("trustServerCertificate", Kind::Flag, "Accepts any certificate."),
    Setting::new("connectionTimeout", Kind::COUNT, "The seconds that a login may take, if not 15."),
    Setting::new("timeout", Kind::COUNT, "Another name for 'connectionTimeout'."),
    Setting::text("schema", "The search path."),
    Setting::text("timezone", "The session's time zone, if it is not UTC."),
];

pub(super) const TUNING: &[Setting] = &[
    Setting::new("pooling", Kind::Flag, "Each task has a connection of its own.").ignored(),
    Setting::new("commandTimeout", Kind::COUNT, "Activities have their own timeouts.").ignored(),
    Setting::new("readBufferSize", Kind::COUNT, "It only tunes Microsoft's driver.").ignored(),
    Setting::new("logParameters", Kind::Flag, "Parameters are never logged.").ignored(),
    Setting::text("encoding", "Text always travels as UTF-8.").ignored(),
    Setting::text("applicationName", "Gristmill finds its own transactions by this name.").ignored(),
    Setting::new("keepalive", Kind::COUNT, "Connections are always kept alive.").ignored(),
];

const NO_CERTIFICATE: &str =
    "Gristmill has no client certificates for PostgreSQL. Give a password in an overrides file.";

const CERTIFICATE: &[Setting] = &[
    Setting::text("sslCertificate", NO_CERTIFICATE).needs_override(),
    Setting::secret("sslKey", NO_CERTIFICATE).ignored(),
    Setting::secret("sslPassword", NO_CERTIFICATE).ignored(),
];

pub(super) const SOURCE: Settings = &[source::SETTINGS];

pub(super) const SINK: Settings = &[&[sink::BATCH_SIZE.default("1000000")], sink::SETTINGS];
