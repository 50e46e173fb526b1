//! The types and the settings of Azure Key Vault.

use gristmill_credentials::{IDENTITY_SETTINGS, PRINCIPAL_EXAMPLE, VAULT_SETTINGS};
use gristmill_definitions::description::{Address, Entra, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Key Vault",
    help: "A vault that holds the secrets of other linked services.",
    linked_service_types: &["AzureKeyVault"],
    dataset_types: &[],
    holds_files: false,
    location_type: None,
    linked_service: &[VAULT_SETTINGS, PRINCIPAL_EXAMPLE, IDENTITY_SETTINGS],
    dataset: &[],
    source: None,
    sink: None,
    address: Address::Url("baseUrl"),
    entra: Entra::Without(&[]),
    one_way: None,
    capabilities: &[],
    implied_by: &[],
};
