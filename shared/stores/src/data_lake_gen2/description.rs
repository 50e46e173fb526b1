//! The types and the settings of Azure Data Lake Storage Gen2.

use gristmill_definitions::description::{Capability, Setting, StoreDescription};

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Data Lake Gen2",
    help: "Files in Azure Data Lake Storage Gen2, with their ACLs.",
    linked_service_types: &["AzureBlobFS"],
    dataset_types: &["AzureBlobFSFile"],
    holds_files: true,
    location_type: Some("AzureBlobFSLocation"),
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
    address: storage::address("BlobEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[],
};
