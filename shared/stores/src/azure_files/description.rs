//! The types and the settings of Azure Files.

use gristmill_credentials::IDENTITY_SETTINGS;
use gristmill_definitions::description::{Capability, Setting, StoreDescription};
use gristmill_files::settings as files;

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Files",
    help: "Files in a share of an Azure storage account.",
    linked_service_types: &["AzureFileStorage"],
    dataset_types: &["AzureFile"],
    holds_files: true,
    location_type: Some("AzureFileStorageLocation"),
    linked_service: &[
        &[
            storage::CONNECTION_STRING.example(""),
            Setting::text("fileShare", "The share, unless the address names it.").example("SHARE"),
            Setting::text(
                "snapshot",
                "Gristmill reads a share as it is now. Copy the snapshot to a share of its own.",
            )
            .refused(),
        ],
        storage::ACCOUNT,
        IDENTITY_SETTINGS,
    ],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: Some(&[files::SINK]),
    address: storage::address("FileEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
