//! The types and the settings of Azure Blob Storage.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Capability, Hint, StoreDescription};
use gristmill_files::settings as files;

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Blob Storage",
    help: "Blobs in an Azure storage account.",
    linked_service_types: &["AzureBlobStorage", "AzureStorage"],
    dataset_types: &["AzureBlob"],
    holds_files: true,
    location_type: Some("AzureBlobStorageLocation"),
    linked_service: &[&[storage::CONNECTION_STRING.example("")], storage::ACCOUNT, IDENTITY_SETTINGS],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: Some(&[files::SINK]),
    address: storage::address("BlobEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[(Hint::Files, "AzureBlobStorage"), (Hint::Type("AzureBlob"), "AzureBlobStorage")],
};
