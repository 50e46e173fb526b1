//! The types and the settings of PostgreSQL.

use gristmill_definitions::description::{Address, Capability, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "PostgreSQL",
    help: "Tables and queries in PostgreSQL.",
    linked_service_types: &["PostgreSql", "PostgreSqlV2", "AzurePostgreSql"],
    dataset_types: &["PostgreSqlTable", "PostgreSqlV2Table", "AzurePostgreSqlTable", "RelationalTable"],
    holds_files: false,
    location_type: None,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Server,
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Scripts, Capability::Listing],
    implied_by: &[],
};
