//! The types and the settings of Azure Key Vault.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Azure Key Vault",
    help: "A vault that holds the secrets of other linked services.",
    linked_service_types: &["AzureKeyVault"],
    dataset_types: &[],
    holds_files: false,
    location_type: None,
    linked_service: &[
        &[
            Setting::text("baseUrl", "").example("https://VAULT.vault.azure.net"),
            Setting::text("tenant", "").example("TENANT"),
            Setting::text("servicePrincipalId", "").example("ID"),
            Setting::secret("servicePrincipalKey", "").example(""),
        ],
        &[],
    ],
    dataset: &[&[]],
    source: None,
    sink: None,
    address: Address::Url("baseUrl"),
    entra: Entra::Without(&[]),
    one_way: None,
    capabilities: &[],
    implied_by: &[],
};
