//! The types and the settings of Azure Data Lake Storage Gen2.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Data Lake Storage Gen2",
    help: "",
    linked_service_types: &["AzureBlobFS"],
    dataset_types: &["AzureBlobFSFile"],
    holds_files: true,
    linked_service: &[
        &[
            Setting::text("url", "").example("https://ACCOUNT.dfs.core.windows.net"),
            Setting::secret("accountKey", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Storage("BlobEndpoint"),
    entra: Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]),
};
