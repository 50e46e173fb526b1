//! The published factories.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use gristmill_definitions::description::Registry;
use gristmill_definitions::{
    Definition, Factory, Folder, Pipeline, Report, Sources, Verdict, validate, validate_pipeline,
};
use tokio::sync::Mutex;

use crate::lock::lock;
use crate::store::{Mode, Result, Store};

/// One publication of a factory. A run keeps the one that it started with.
pub(crate) struct Version {
    /// `None` where it is not stored.
    pub id: Option<String>,
    pub sources: Sources,
    pub factory: Factory,
    /// By name, for each pipeline that has been asked for.
    verdicts: std::sync::Mutex<HashMap<String, Verdict>>,
    report: OnceLock<Report>,
    definitions: OnceLock<Vec<Definition>>,
}

impl Version {
    pub fn new(id: Option<String>, sources: Sources, registry: &'static Registry) -> Arc<Self> {
        let (verdicts, report, definitions) = Default::default();
        Arc::new(Self {
            id,
            factory: Factory::new(&sources, registry),
            sources,
            verdicts,
            report,
            definitions,
        })
    }

    pub fn report(&self) -> &Report {
        self.report.get_or_init(|| validate(&self.factory))
    }

    pub fn definitions(&self, folder: Folder) -> impl Iterator<Item = &Definition> {
        self.definitions
            .get_or_init(|| self.sources.definitions())
            .iter()
            .filter(move |one| one.folder == folder)
    }

    pub fn verdict(&self, pipeline: &Pipeline) -> Verdict {
        let find = || validate_pipeline(&self.factory, pipeline);
        lock(&self.verdicts).entry(pipeline.name.clone()).or_insert_with(find).clone()
    }
}

/// The current version of each factory that has been used.
pub(crate) struct Catalog {
    known: Mutex<HashMap<String, Arc<Version>>>,
    registry: &'static Registry,
}

impl Catalog {
    pub fn new(registry: &'static Registry) -> Self {
        Self { known: Mutex::default(), registry }
    }

    pub async fn current(&self, store: &Store, name: &str) -> Result<Option<Arc<Version>>> {
        let mut known = self.known.lock().await;
        if !known.contains_key(name)
            && store.mode() == Mode::Server
            && let Some(id) = store.published(name).await?
        {
            known.insert(
                name.to_owned(),
                Version::new(Some(id.clone()), store.definitions(&id).await?, self.registry),
            );
        }
        Ok(known.get(name).cloned())
    }

    pub async fn withdraw(&self, store: &Store, name: &str) -> Result<()> {
        let mut known = self.known.lock().await;
        known.remove(name);
        store.withdraw(name).await
    }

    pub async fn publish(&self, store: &Store, name: &str, version: Arc<Version>) -> Result<()> {
        let mut known = self.known.lock().await;
        if let Some(id) = &version.id {
            // A write that fails may have been committed all the same.
            known.remove(name);
            store.publish(name, id, &version.sources).await?;
        }
        known.insert(name.to_owned(), version);
        Ok(())
    }
}
