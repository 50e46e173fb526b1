//! The types and the settings of File system.

use gristmill_definitions::description::{Address, Capability, Entra, Hint, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "File system",
    help: "Files in a folder on the worker's machine.",
    linked_service_types: &["FileServer"],
    dataset_types: &["FileShare"],
    holds_files: true,
    location_type: Some("FileServerLocation"),
    linked_service: &[&[Setting::text("host", "").example("data")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Folder("host"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[(Hint::Type("FileShare"), "FileServer")],
};
