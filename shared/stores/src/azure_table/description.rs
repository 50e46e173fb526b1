//! The types and the settings of Azure Table Storage.

use gristmill_definitions::description::{Hint, Setting, StoreDescription};

use crate::azure_storage::description as storage;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Table Storage",
    help: "Tables in an Azure storage account.",
    linked_service_types: &["AzureTableStorage", "AzureStorage"],
    dataset_types: &["AzureTable"],
    holds_files: false,
    location_type: None,
    linked_service: &[&[Setting::secret("connectionString", "").example("")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: storage::address("TableEndpoint"),
    entra: storage::ENTRA,
    one_way: None,
    capabilities: &[],
    implied_by: &[(Hint::Type("AzureTable"), "AzureTableStorage")],
};
