//! A store's files as a source: their settings, and the steps of a copy.

use std::sync::Arc;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    Context, Dataset, Error, ErrorKind, Fidelity, FileHeader, Gives, Piece, Pieces, Result, Source,
    SourceShape, Split, produce,
};
use gristmill_definitions::Properties;
use gristmill_formats::{ChooseRowGroups, Emit, Input, ReadFormat, ReadRequest, Sift};
use gristmill_rows::{Dialect, Translator};

use super::blocking::BlockingHandle;
use super::location::Location;
use super::path::{below, split, tidy};
use super::planning::{FileSplit, plan};
use super::reading::SplitReader;
use super::selection::Selection;
use super::settings;
use super::store::{REQUESTS_AT_ONCE, StoreSettings, anchored, changed, is_not_found};

/// What Hive and Spark write for null in the name of a folder `key=value`.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone)]
pub struct FileSource {
    pub(super) store: Arc<dyn StoreSettings>,
    /// `disableChunking`.
    in_one_piece: bool,
    pub(super) selection: Selection,
    pub format: ReadFormat,
    /// `deleteFilesAfterCompletion`.
    pub(super) moves: bool,
    /// Set when `key=value` folders below it become columns.
    partition_root: Option<String>,
    pub(super) choose: Option<Arc<ChooseRowGroups>>,
    pub(super) sift: Option<Arc<Sift>>,
}

impl FileSource {
    pub fn from_settings(
        store: Arc<dyn StoreSettings>,
        dataset: &Dataset,
        source: &Properties,
    ) -> Option<Self> {
        let (location, settings) = (Location::of(dataset), settings::of_source(dataset, source));
        let store = anchored(store, &location.written(Some(&settings)));
        let selection = Selection::from_settings(&location, source, &settings, true);
        if !["wildcardFolderPath", "prefix"].iter().any(|key| settings.is_deferred(key)) {
            location.check(store.as_ref(), &selection.root);
        }
        let moves = settings.is_on("deleteFilesAfterCompletion");
        let stated_root = settings.nonempty_text("partitionRootPath").map(|path| tidy(&path));
        let discovers = settings.is_on("enablePartitionDiscovery");
        let partition_root = discovers.then(|| stated_root.unwrap_or(selection.root.clone()));
        let format = ReadFormat::from_settings(dataset, source)?;
        if moves && format.gives() != Gives::Bytes {
            let message =
                "As in Data Factory, only a binary copy moves files. Remove this, or use Binary datasets.";
            settings.invalid("deleteFilesAfterCompletion", message);
        }
        let in_one_piece = settings.is_on("disableChunking");
        Some(Self { store, in_one_piece, selection, format, moves, partition_root, choose: None, sift: None })
    }

    pub(super) fn is_sequential(&self) -> bool {
        self.in_one_piece || self.store.traits().is_sequential
    }

    pub fn relative<'a>(&self, path: &'a str) -> &'a str {
        if path == self.selection.root { "" } else { below(&self.selection.root, path).unwrap_or(path) }
    }

    /// The columns that the file's folders name, and their values.
    fn partitions(&self, path: &str) -> Result<Vec<(String, Option<String>)>> {
        let (Some(root), Gives::Rows(_)) = (&self.partition_root, self.format.gives()) else {
            return Ok(Vec::new());
        };
        let folder = split(path).0;
        let without_container = folder.split_once('/').and_then(|(_, rest)| below(root, rest));
        let folders = below(root, folder).or(without_container).ok_or_else(|| {
            Error::user(
                "InvalidPartitionRootPath",
                format!("'{path}' is not below the 'partitionRootPath', '{root}'. Change it."),
            )
        })?;
        // Hive and Spark escape both parts, and have a word for null.
        let decode = |text| {
            percent_encoding::percent_decode_str(text).decode_utf8().map_or(text.to_owned(), String::from)
        };
        let pairs = folders.split('/').filter_map(|name| name.split_once('='));
        let columns =
            pairs.map(|(key, value)| (decode(key), (value != NULL_PARTITION).then(|| decode(value))));
        Ok(columns.collect())
    }

    pub(super) fn decode(
        &self,
        file: Input,
        path: &str,
        header: FileHeader,
        context: &Context,
        emit: Emit,
    ) -> Result<()> {
        let columns = self.partitions(path)?;
        let added = columns.iter().map(|(name, _)| name.as_str());
        let projection = context.projection.as_ref().map(|wanted| wanted.with_added(added));
        let partitions = match self.format.gives() {
            Gives::Rows(shape) if !columns.is_empty() => Some(Translator::adding(shape, columns)),
            _ => None,
        };
        let request = ReadRequest {
            name: path,
            meter: &context.meter,
            projection: projection.as_ref(),
            collection: context.collection.as_deref(),
            flattener: context.flattener.as_deref().filter(|_| partitions.is_none()),
            sink_encoding: context.sink_encoding.as_deref().filter(|_| partitions.is_none()),
            choose: self.choose.as_deref(),
            sift: self.sift.as_deref().filter(|_| partitions.is_none()),
        };
        self.format.read(file, header, &request, &mut |piece| match (piece, &partitions) {
            (Piece::Rows(rows), Some(partitions)) => {
                Piece::all_of(partitions.apply(rows, "")?, &context.meter)
                    .into_iter()
                    .try_for_each(&mut *emit)
            }
            (piece, _) => emit(piece),
        })
    }
}

#[async_trait]
impl Source for FileSource {
    fn shape(&self) -> SourceShape {
        let single_file = self.selection.is_one_file() && !self.format.is_archive();
        SourceShape {
            gives: self.format.gives(),
            from_files: true,
            single_file,
            unpacks: self.format.unpacks(),
            partitioned: false,
            table_name: None,
        }
    }

    fn refuse(&self, fidelity: Fidelity) -> Option<String> {
        let traits = self.store.traits();
        let cause = if fidelity.attributes && !traits.has_attributes {
            "The source's store has no attributes."
        } else if fidelity.keeps_access() && !traits.has_acls {
            "The source's store has no ACLs."
        } else if fidelity.keeps_access() && !self.format.is_verbatim() {
            "Access control is kept only for files that are copied as they are, without compression."
        } else {
            return None;
        };
        Some(cause.to_owned())
    }

    async fn plan(&self, context: &Context, most: usize) -> Result<Vec<Split>> {
        let (source, store, context) = (self.clone(), self.store.connect(context).await?, context.clone());
        BlockingHandle::run(move |runtime| plan(&source, store.as_ref(), &context, &runtime, most)).await
    }

    async fn read(&self, context: &Context, split: &Split) -> Result<Pieces> {
        let (source, context, part) = (self.clone(), context.clone(), split.parse::<FileSplit>()?);
        let store = self.store.connect(&context).await?;
        Ok(produce(|output| {
            BlockingHandle::run(move |runtime| {
                SplitReader { source, store, context, runtime }.run(part, &output)
            })
        }))
    }

    fn dialect(&self) -> Dialect {
        self.format.dialect()
    }

    fn is_columnar(&self) -> bool {
        self.format.is_columnar()
    }

    fn clears(&self) -> bool {
        self.moves
    }

    async fn clear(&self, context: &Context, split: &Split) -> Result<()> {
        let (store, part, confirmed) = (
            self.store.connect(context).await?,
            split.parse::<FileSplit>()?,
            context.meter.checkpoint().clone(),
        );
        let [paths, versions] = [part.files, part.versions].map(|list| list.read(context.page_store.clone()));
        let files = paths.zip(versions).zip(stream::iter(0..));
        let files = files.map(|((path, version), index)| Ok((index, path?, version?)));
        let store = store.as_ref();
        let delete = |(_, path, version): (u32, String, String)| async move {
            let deleted = match store.read(&path, 0..0, None).await {
                Ok((file, _)) if file.version == version => store.delete(&file).await,
                found => found.and(Err(changed(&path))),
            };
            match deleted {
                Err(error) if error.kind == ErrorKind::Changed => context
                    .meter
                    .warn(format!("'{path}' has changed since the copy began, and was not deleted.")),
                Err(error) if !is_not_found(&error) => return Err(error),
                _ => {}
            }
            Ok(())
        };
        files
            .try_filter(|(index, ..)| std::future::ready(confirmed.has(*index)))
            .try_for_each_concurrent(REQUESTS_AT_ONCE, delete)
            .await
    }
}
