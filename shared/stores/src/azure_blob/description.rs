//! The types and the settings of Azure Blob Storage.

use gristmill_definitions::description::{Capability, Hint, Setting, StoreDescription};

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Blob Storage",
    help: "Blobs in an Azure storage account.",
    linked_service_types: &["AzureBlobStorage", "AzureStorage"],
    dataset_types: &["AzureBlob"],
    holds_files: true,
    location_type: Some("AzureBlobStorageLocation"),
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: storage::address("BlobEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[(Hint::Files, "AzureBlobStorage"), (Hint::Type("AzureBlob"), "AzureBlobStorage")],
};
