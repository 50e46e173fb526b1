//! The types and the settings of Azure Data Lake Storage Gen1.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Data Lake Storage Gen1",
    help: "",
    linked_service_types: &["AzureDataLakeStore"],
    dataset_types: &["AzureDataLakeStoreFile"],
    holds_files: true,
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
};
