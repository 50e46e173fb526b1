//! The types and the settings of Azure Data Lake Storage Gen1.

use gristmill_definitions::description::{Address, Capability, Entra, OneWay, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Data Lake Gen1",
    help: "Files in Azure Data Lake Storage Gen1, with their ACLs.",
    linked_service_types: &["AzureDataLakeStore"],
    dataset_types: &["AzureDataLakeStoreFile"],
    holds_files: true,
    location_type: Some("AzureDataLakeStoreLocation"),
    linked_service: &[
        &[
            Setting::text("dataLakeStoreUri", "")
                .example("https://ACCOUNT.azuredatalakestore.net/webhdfs/v1"),
            Setting::text("tenant", "").example("TENANT"),
            Setting::text("servicePrincipalId", "").example("ID"),
            Setting::secret("servicePrincipalKey", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: None,
    address: Address::Url("dataLakeStoreUri"),
    entra: Entra::Without(&[]),
    one_way: Some(OneWay::Unsupported("Microsoft has retired it, so write to Gen2.")),
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
