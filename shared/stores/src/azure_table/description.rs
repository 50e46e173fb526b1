//! The types and the settings of Azure Table Storage.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Table Storage",
    help: "",
    linked_service_types: &["AzureTableStorage", "AzureStorage"],
    dataset_types: &["AzureTable"],
    holds_files: false,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Storage("TableEndpoint"),
    entra: Entra::Without(&["connectionString", "sasUri", "containerUri", "accountKey", "host"]),
};
