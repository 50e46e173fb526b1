//! The types and the settings of Azure Files.

use gristmill_definitions::description::{Capability, Setting, StoreDescription};

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Files",
    help: "Files in a share of an Azure storage account.",
    linked_service_types: &["AzureFileStorage"],
    dataset_types: &[],
    holds_files: true,
    location_type: Some("AzureFileStorageLocation"),
    linked_service: &[
        &[
            Setting::secret("connectionString", "").example(""),
            Setting::text("fileShare", "").example("SHARE"),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: storage::address("FileEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
