//! The folder of a data flow's sink. The flow names each file.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    Context, Dataset, Delivery, FileHeader, Incoming, Piece, Receipt, Result, Sink,
};
use gristmill_definitions::Properties;

use super::location::Location;
use super::path::below;
use super::sink::{FileSink, Naming};
use super::store::{Entry, StoreSettings, is_not_found};

pub struct FlowFolder {
    store: Arc<dyn StoreSettings>,
    files: FileSink,
}

impl FlowFolder {
    /// With `from_container`, paths start there and not at the dataset's folder.
    pub fn from_settings(
        store: Arc<dyn StoreSettings>,
        dataset: &Dataset,
        settings: &Properties,
        incoming: &Incoming,
        from_container: bool,
    ) -> Option<Self> {
        let mut files = FileSink::from_settings(store.clone(), dataset, settings, incoming)?;
        (files.naming, files.spools) = (Naming::AsGiven, false);
        if from_container {
            files.folder = Location::of(dataset).container;
        }
        Some(Self { store, files })
    }

    /// It stages the rows between each `FileStart` and its `FileEnd` under that path.
    pub fn sink(&self) -> &dyn Sink {
        &self.files
    }

    /// Spark's, with any of the compression.
    pub fn extension(&self) -> String {
        self.files.format.extension().replace(".txt", ".csv")
    }

    /// Publishes what is staged. With `only`, the folder then has just the files of those paths.
    pub async fn commit(
        &self,
        context: &Context,
        receipt: &Receipt,
        only: Option<&HashSet<String>>,
    ) -> Result<()> {
        self.files.commit(context, std::slice::from_ref(receipt)).await?;
        let Some(only) = only else { return Ok(()) };
        let (store, folder) = (self.store.connect(context).await?, &self.files.folder);
        // A store may take another letter case for the same name.
        let names = self.store.traits().names;
        let kept: HashSet<_> = only.iter().map(|path| names.key(path)).collect();
        let entries: Vec<_> = match store.list(folder, "", true).try_collect().await {
            Err(error) if is_not_found(&error) => return Ok(()),
            entries => entries?,
        };
        for entry in entries {
            if let Entry::File(file) = entry
                && below(folder, &file.path).is_some_and(|path| !kept.contains(&names.key(path)))
            {
                store
                    .delete(&file)
                    .await
                    .or_else(|error| if is_not_found(&error) { Ok(()) } else { Err(error) })?;
            }
        }
        Ok(())
    }

    /// Writes the empty file by which Spark says that a folder is whole.
    pub async fn mark_success(&self, context: &Context, delivery: &Delivery) -> Result<()> {
        let start =
            Piece::FileStart(FileHeader { path: "_SUCCESS".to_owned(), size: Some(0), modified: None });
        let pieces = stream::iter([Ok(start), Ok(Piece::FileEnd)]).boxed();
        FileSink::of_bytes(self.store.clone(), self.files.folder.clone())
            .write(context, delivery, pieces)
            .await
            .map(drop)
    }
}
