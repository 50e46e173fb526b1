//! The types and the settings of Azure Blob Storage.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Blob Storage",
    help: "",
    linked_service_types: &["AzureBlobStorage", "AzureStorage"],
    dataset_types: &["AzureBlob"],
    holds_files: true,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Storage("BlobEndpoint"),
    entra: Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]),
};
