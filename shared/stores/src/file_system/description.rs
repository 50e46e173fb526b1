//! The types and the settings of File system.

use gristmill_definitions::description::{Address, Entra, Setting, StoreDescription};

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "File system",
    help: "",
    linked_service_types: &["FileServer"],
    dataset_types: &["FileShare"],
    holds_files: true,
    linked_service: &[&[Setting::text("host", "").example("data")], &[]],
    dataset: &[&[]],
    source: Some(&[&[]]),
    sink: Some(&[&[]]),
    address: Address::Folder,
    entra: Entra::Never,
};
