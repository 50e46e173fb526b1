//! How definitions become sources and sinks.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use gristmill_credentials::{Identity, Secret};
use gristmill_definitions::description::StoreDescription;
use gristmill_definitions::{Inspection, Properties, ResolvedDataset, ResolvedLinkedService};

use crate::{Command, Context, DatasetPath, Error, Incoming, Result, Sink, Source, Takes};

/// A kind of store. Its methods do no I/O. They read every property that they understand and
/// report every problem through [`Properties`]; the caller refuses what is left unread.
///
/// A source or a sink is built even from missing, wrong or deferred values, with placeholders, so
/// that validation can go on; it is used only when no problem stops the run. `None` means that not
/// even the shape is known, and comes with a problem.
///
/// `settings` is the activity's `source` or `sink` object, and is absent in a preview. The caller
/// reads its `additionalColumns` and `maxConcurrentConnections`.
pub trait Connector: Sync {
    fn description(&self) -> &'static StoreDescription;

    fn source(&self, dataset: &Dataset, settings: &Properties) -> Option<Arc<dyn Source>>;

    /// What the dataset holds as a sink, or `None` when [`sink`](Self::sink) will refuse it.
    fn takes(&self, dataset: &Dataset) -> Option<Takes>;

    fn sink(&self, dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> Option<Arc<dyn Sink>>;

    /// A sink of bytes that puts each file under `folder` as soon as it ends, for logs. `None`,
    /// without a problem, for a store that has no files.
    fn folder(&self, _linked_service: &LinkedService, _folder: &str) -> Option<Arc<dyn Sink>> {
        None
    }

    /// The file or folder of a dataset, for an activity with these `typeProperties`; `deletes` is set
    /// for a Delete. `None`, without a problem, for a store that has no files.
    fn dataset_path(
        &self,
        _dataset: &Dataset,
        _settings: &Properties,
        _deletes: bool,
    ) -> Option<Arc<dyn DatasetPath>> {
        None
    }

    /// A Script activity with these `typeProperties`. `None`, without a problem, for a store that runs none.
    fn script(&self, _linked_service: &LinkedService, _settings: &Properties) -> Option<Arc<dyn Command>> {
        None
    }

    /// A SqlServerStoredProcedure activity, as for [`script`](Self::script).
    fn procedure(&self, _linked_service: &LinkedService, _settings: &Properties) -> Option<Arc<dyn Command>> {
        None
    }

    fn probe(&self, linked_service: &LinkedService) -> Arc<dyn Probe>;
}

/// What `read` makes of definitions, unless they have a problem that stops a run.
pub fn checked<T>(read: impl FnOnce(&Inspection) -> Option<T>) -> Result<T> {
    let inspection = Inspection::new();
    let made = read(&inspection);
    let problems = inspection.finish();
    made.filter(|_| !problems.iter().any(|problem| problem.stops_a_run()))
        .ok_or_else(|| Error::from_problems(&problems))
}

/// Looks at a store without a dataset.
#[async_trait]
pub trait Probe: Send + Sync {
    /// Makes the least request that proves the address and the credentials. It changes nothing.
    async fn test(&self, context: &Context) -> Result<()>;

    async fn list(&self, _context: &Context, _listing: &Listing) -> Result<Vec<Listed>> {
        Err(Error::user("NotSupported", "Only a SQL database lists its databases, tables and parameters."))
    }
}

#[derive(Clone, Debug)]
pub enum Listing {
    Databases,
    Tables,
    /// A procedure, named as SQL would name it.
    ParametersOf(String),
}

/// What does not apply is empty.
#[derive(Clone, Debug)]
pub struct Listed {
    pub schema: String,
    pub name: String,
    /// `Table` or `View`, or a parameter's type in the store's own words.
    pub kind: String,
    /// `Input`, `Output` or `InputOutput`.
    pub direction: String,
}

/// A linked service being read.
#[derive(Clone)]
pub struct LinkedService<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub type_properties: Properties<'a>,
    /// Where relative local paths start.
    pub base_folder: &'a Path,
}

/// A dataset being read.
#[derive(Clone)]
pub struct Dataset<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    /// Holds `structure`, `schema` and the factory's `typeConversionSettings`, and is the place for a
    /// problem with the dataset's `type`.
    pub properties: Properties<'a>,
    pub type_properties: Properties<'a>,
    pub linked_service: LinkedService<'a>,
}

impl<'a> LinkedService<'a> {
    pub fn open(inspection: &'a Inspection, resolved: &'a ResolvedLinkedService) -> Self {
        Self {
            name: &resolved.name,
            kind: &resolved.kind,
            type_properties: inspection.open(&resolved.type_properties),
            base_folder: &resolved.base_folder,
        }
    }

    pub fn secret(&self, key: &str) -> Option<Secret> {
        Secret::from_settings(&self.type_properties, key, self.name, self.base_folder)
    }

    /// The Entra identity that it names, if it names one.
    pub fn identity(&self) -> Option<Identity> {
        Identity::from_settings(&self.type_properties, self.name, self.base_folder)
    }

    /// Reports that it cannot sign in as it stands, because of `cause`.
    pub fn ask_for_override(&self, key: &str, cause: &str) {
        gristmill_credentials::ask_for_override(&self.type_properties, key, self.name, cause);
    }
}

impl<'a> Dataset<'a> {
    pub fn open(inspection: &'a Inspection, resolved: &'a ResolvedDataset) -> Self {
        let properties = inspection.open(&resolved.properties);
        properties.accept(&["structure", "schema", "typeConversionSettings"]);
        Self {
            name: &resolved.name,
            kind: &resolved.kind,
            type_properties: properties.object("typeProperties"),
            properties,
            linked_service: LinkedService::open(inspection, &resolved.linked_service),
        }
    }
}
