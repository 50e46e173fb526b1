//! What a kind of store declares.

use super::Settings;

#[derive(Debug)]
pub struct StoreDescription {
    /// As people call it.
    pub name: &'static str,
    pub help: &'static str,
    pub linked_service_types: &'static [&'static str],
    /// Its own. A store of files also serves those of every format.
    pub dataset_types: &'static [&'static str],
    pub holds_files: bool,
    /// The `typeProperties` of its linked services and of its datasets.
    pub linked_service: Settings,
    pub dataset: Settings,
    /// In an activity's `source`; `None` if it cannot be read.
    pub source: Option<Settings>,
    /// In a Copy's `sink`; `None` if it cannot be written.
    pub sink: Option<Settings>,
    pub address: Address,
    pub entra: Entra,
}

/// How its settings say where it is.
#[derive(Clone, Copy, Debug)]
pub enum Address {
    Folder,
    /// In this setting.
    Url(&'static str),
    /// A storage account's. A connection string needs this endpoint, or means Azure's own.
    Storage(&'static str),
    /// A server's name, in a setting or in a connection string.
    Server,
}

/// When it signs in with the worker's identity without being told to.
#[derive(Clone, Copy, Debug)]
pub enum Entra {
    Never,
    /// Unless it has one of these, as a setting or in its connection string.
    Without(&'static [&'static str]),
}
