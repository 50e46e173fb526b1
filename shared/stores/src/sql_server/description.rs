//! The types and the settings of SQL Server.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "SQL Server",
    help: "",
    linked_service_types: &["SqlServer", "AzureSqlDatabase", "AzureSqlMI", "AzureSqlDW"],
    dataset_types: &[
        "SqlServerTable",
        "AzureSqlTable",
        "AzureSqlMITable",
        "AzureSqlDWTable",
        "FabricSqlDatabaseTable",
        "DataWarehouseTable",
    ],
    holds_files: false,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Server,
    entra: Entra::Without(&["userName", "userId", "uid", "user"]),
};
