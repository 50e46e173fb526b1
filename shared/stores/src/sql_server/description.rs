//! The types and the settings of SQL Server.

use gristmill_definitions::description::{Address, Capability, Entra, Hint, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "SQL Server",
    help: "Tables, queries and procedures in SQL Server, Azure SQL and Synapse.",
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
    location_type: None,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Server,
    entra: Entra::Without(&["userName", "userId", "uid", "user"]),
    one_way: None,
    capabilities: &[Capability::Scripts, Capability::Procedures, Capability::Listing],
    implied_by: &[
        (Hint::Sql, "AzureSqlDatabase"),
        (Hint::Type("AzureSqlTable"), "AzureSqlDatabase"),
        (Hint::Type("FabricSqlDatabase"), "AzureSqlDatabase"),
        (Hint::Type("DataWarehouse"), "AzureSqlDW"),
    ],
};
