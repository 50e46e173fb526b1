//! The types and the settings of Azure Data Lake Storage Gen2.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Capability, StoreDescription};
use gristmill_files::settings as files;

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Data Lake Gen2",
    help: "Files in Azure Data Lake Storage Gen2, with their ACLs.",
    linked_service_types: &["AzureBlobFS"],
    dataset_types: &["AzureBlobFSFile", "AzureBlobFSDataset"],
    holds_files: true,
    location_type: Some("AzureBlobFSLocation"),
    linked_service: &[
        &[storage::URL.example("https://ACCOUNT.dfs.core.windows.net"), storage::ACCOUNT_KEY.example("")],
        storage::ACCOUNT,
        IDENTITY_SETTINGS,
    ],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: Some(&[files::SINK]),
    address: storage::address("BlobEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
