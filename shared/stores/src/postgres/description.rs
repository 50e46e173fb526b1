//! The types and the settings of PostgreSQL.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "PostgreSQL",
    help: "",
    linked_service_types: &["PostgreSql", "PostgreSqlV2", "AzurePostgreSql"],
    dataset_types: &["PostgreSqlTable", "PostgreSqlV2Table", "AzurePostgreSqlTable", "RelationalTable"],
    holds_files: false,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Server,
    entra: Entra::Never,
};
