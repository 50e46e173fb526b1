//! The types and the settings of File system.

use gristmill_credentials::{AUTHENTICATION_TYPE, ENCRYPTED_CREDENTIAL};
use gristmill_definitions::description::{Address, Capability, Entra, Hint, Setting, StoreDescription};
use gristmill_files::settings as files;

pub(super) static DESCRIPTION: StoreDescription = StoreDescription {
    name: "File system",
    help: "Files in a folder on the worker's machine.",
    linked_service_types: &["FileServer"],
    dataset_types: &["FileShare"],
    holds_files: true,
    location_type: Some("FileServerLocation"),
    linked_service: &[LINKED_SERVICE],
    dataset: files::DATASET,
    source: Some(&[files::SOURCE]),
    sink: Some(&[files::SINK]),
    address: Address::Folder("host"),
    entra: Entra::Never,
    one_way: None,
    capabilities: &[Capability::Folders],
    implied_by: &[(Hint::Type("FileShare"), "FileServer"), (Hint::LocalFiles, "FileServer")],
};

const OWN_USER: &str = "Files are opened as the user that runs Gristmill.";

const LINKED_SERVICE: &[Setting] = &[
    Setting::text("host", "The folder. A relative path starts at the factory's folder.")
        .required()
        .example("data"),
    Setting::text("userId", OWN_USER).ignored(),
    Setting::secret("password", OWN_USER).ignored(),
    ENCRYPTED_CREDENTIAL.ignored(),
    AUTHENTICATION_TYPE,
];
