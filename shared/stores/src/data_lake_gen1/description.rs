//! The types and the settings of Azure Data Lake Storage Gen1.

use gristmill_credentials::{ENCRYPTED_CREDENTIAL, IDENTITY_SETTINGS, PRINCIPAL_EXAMPLE};
use gristmill_definitions::description::{
    Address, Capability, Entra, Kind, OneWay, Setting, StoreDescription,
};
use gristmill_files::settings as files;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "Data Lake Gen1",
    help: "Files in Azure Data Lake Storage Gen1, with their ACLs.",
    linked_service_types: &["AzureDataLakeStore"],
    dataset_types: &["AzureDataLakeStoreFile"],
    holds_files: true,
    location_type: Some("AzureDataLakeStoreLocation"),
    linked_service: &[LINKED_SERVICE, PRINCIPAL_EXAMPLE, IDENTITY_SETTINGS],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: None,
    address: Address::Url("dataLakeStoreUri"),
    entra: Entra::Without(&[]),
    one_way: Some(OneWay::NeedsOverride(
        "Microsoft has retired it, so point the linked service at Gen2 or a folder in an overrides file (--overrides).",
    )),
    capabilities: &[Capability::Folders],
    implied_by: &[],
};

const FINDS_REGION: &str = "It only helps Azure to find the account's region.";

const LINKED_SERVICE: &[Setting] = &[
    Setting::new("dataLakeStoreUri", Kind::Url, "The account's address, with https:// or adl://.")
        .required()
        .example("https://ACCOUNT.azuredatalakestore.net/webhdfs/v1"),
    Setting::text("accountName", FINDS_REGION).ignored(),
    Setting::text("subscriptionId", FINDS_REGION).ignored(),
    Setting::text("resourceGroupName", FINDS_REGION).ignored(),
    ENCRYPTED_CREDENTIAL.ignored(),
];
