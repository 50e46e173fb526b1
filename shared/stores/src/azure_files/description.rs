//! The types and the settings of Azure Files.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Files",
    help: "",
    linked_service_types: &["AzureFileStorage"],
    dataset_types: &[],
    holds_files: true,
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
    address: Address::Storage("FileEndpoint"),
    entra: Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]),
};
