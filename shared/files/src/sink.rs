//! Writes files to a store.
//!
//! A binary copy that keeps files apart publishes each as it ends, and those of archives when
//! its split ends. Every other copy stages its files and publishes them in `commit`, so a failure leaves none.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    Context, Dataset, Delivery, ErrorKind, ExternalSort, Fidelity, Gives, Incoming, NameRules, PagedList,
    Pieces, Receipt, Result, Sink, SourceShape,
};
use gristmill_definitions::Properties;
use gristmill_formats::WriteFormat;
use uuid::Uuid;

use super::blocking::BlockingHandle;
use super::location::Location;
use super::path::{join, split};
use super::series::{Leftovers, Numbered, suffix};
use super::settings::SINK;
use super::store::{FileStore, REQUESTS_AT_ONCE, Staged, StoreSettings, anchored};
use super::uploads::{UploadOptions, Uploads, check_size, collision};
use super::writing::SplitWriter;

/// As a value of `metadata`, it stands for the time of the source's file.
pub(super) const LAST_MODIFIED: &str = "$$LASTMODIFIED";
const PUBLISHED_TOGETHER: usize = 1024;

#[derive(Clone)]
pub(super) struct FileSink {
    pub store: Arc<dyn StoreSettings>,
    pub folder: String,
    pub format: WriteFormat,
    pub naming: Naming,
    pub metadata: Vec<(String, String)>,
    block_size: Option<usize>,
    pub binary: bool,
    source_unpacks: bool,
    /// Whether each split of a partitioned source gets a file of its own.
    per_split: bool,
    /// Whether the columns are known only after the last row.
    pub spools: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    Preserve,
    Flatten,
    /// Each file has the path that comes with it, extension and all.
    AsGiven,
    /// Everything goes to one file. A second file of bytes is appended only if it `merges`.
    One {
        name: Option<String>,
        stem: Option<String>,
        merges: bool,
    },
}

impl FileSink {
    pub fn from_settings(
        store: Arc<dyn StoreSettings>,
        dataset: &Dataset,
        sink: &Properties,
        incoming: &Incoming,
    ) -> Option<Self> {
        let source = &incoming.shape;
        let (location, settings) = (Location::of(dataset), sink.describe(&[SINK]).object("storeSettings"));
        let store = anchored(store, &location.written(None));
        location.check(store.as_ref(), &location.folder);
        let metadata = metadata(sink, &settings, store.as_ref(), source);
        if !sink.is_on("blobWriterOverwriteFiles") {
            sink.unsupported(
                "blobWriterOverwriteFiles",
                "Gristmill always replaces a file of the same name. Remove this.",
            );
        }
        let merged = Naming::One { name: None, stem: None, merges: true };
        let behaviors = [
            ("PreserveHierarchy", Naming::Preserve),
            ("FlattenHierarchy", Naming::Flatten),
            ("MergeFiles", merged.clone()),
        ];
        let behavior =
            settings.choice("copyBehavior", &behaviors).or(sink.choice("copyBehavior", &behaviors));
        let block_size = settings.number("blockSizeInMB").map(|size: usize| size << 20);
        let format = WriteFormat::from_settings(dataset, sink)?
            .allowing_truncation(incoming.conversion.allows_truncation());
        let merges = behavior.as_ref() == Some(&merged);
        let naming = if merges || location.names_a_file || !source.from_files {
            let stem = format.file_name_prefix.clone().filter(|_| format.max_rows_per_file.is_some());
            let name = location.file_name.filter(|_| stem.is_none());
            Naming::One { name, stem: stem.or(source.table_name.clone()), merges }
        } else {
            behavior.unwrap_or(Naming::Preserve)
        };
        if format.file_name_prefix.is_some()
            && (format.max_rows_per_file.is_none() || !matches!(naming, Naming::One { .. }))
        {
            let message =
                "As in Data Factory, this applies only with 'maxRowsPerFile', to a table or to merged files.";
            sink.object("formatSettings").note("fileNamePrefix", message);
        }
        let several_files = matches!(naming, Naming::One { .. }) && source.from_files && !source.single_file;
        let spools = format.has_fixed_header()
            && matches!(source.gives, Gives::Rows(rows) if !rows.fixed_schema || several_files);
        let per_split = source.partitioned && !merges && !location.names_a_file;
        Some(Self {
            per_split,
            metadata,
            store,
            folder: location.folder,
            format,
            naming,
            block_size,
            binary: source.gives == Gives::Bytes,
            source_unpacks: source.unpacks,
            spools,
        })
    }

    pub fn of_bytes(store: Arc<dyn StoreSettings>, folder: String) -> Self {
        Self {
            store,
            folder,
            format: WriteFormat::bytes(),
            naming: Naming::Preserve,
            block_size: None,
            binary: true,
            source_unpacks: false,
            per_split: false,
            metadata: Vec::new(),
            spools: false,
        }
    }

    pub fn publishes_at_once(&self) -> bool {
        self.binary && !self.needs_one_stream()
    }

    /// The path of the `part`th file made from the source's file at `source`, and its [`Staged::number_end`].
    pub fn path(&self, delivery: &Delivery, source: &str, part: u64) -> (String, Option<usize>) {
        let instance = delivery.instance;
        let (stem, extension) = match &self.naming {
            Naming::Preserve => {
                let (stem, extension) = self.format.rename(source);
                (stem.to_owned(), extension)
            }
            Naming::AsGiven => (source.to_owned(), String::new()),
            Naming::Flatten => (
                format!("data_{instance}_{}", Uuid::new_v5(&instance, source.as_bytes())),
                self.format.rename(source).1,
            ),
            Naming::One { name: Some(name), .. } => {
                let own = split(name).1;
                let (stem, extension) =
                    name.split_at(name.len() - own.find('.').map_or(0, |dot| own.len() - dot));
                (stem.to_owned(), extension.to_owned())
            }
            Naming::One { stem, .. } => {
                (stem.clone().unwrap_or(format!("data_{instance}")), self.format.extension())
            }
        };
        let numbers =
            [self.per_split.then_some(delivery.split.into()), self.format.max_rows_per_file.map(|_| part)];
        let numbers: String = numbers.into_iter().flatten().map(suffix).collect();
        let path = join(&self.folder, &format!("{stem}{numbers}{extension}"));
        let is_unique = matches!(self.naming, Naming::Flatten | Naming::One { name: None, stem: None, .. });
        let number_end = (!numbers.is_empty() && !is_unique).then(|| path.len() - extension.len());
        (path, number_end)
    }
}

/// A legacy sink has it among its own settings.
fn metadata(
    sink: &Properties,
    settings: &Properties,
    store: &dyn StoreSettings,
    source: &SourceShape,
) -> Vec<(String, String)> {
    let owner = if sink.has("metadata") { sink } else { settings };
    let pair = |entry: &Properties| {
        let (name, value) = (entry.nonempty_text("name"), entry.text("value").unwrap_or_default());
        if value == LAST_MODIFIED && source.gives != Gives::Bytes {
            entry.invalid(
                "value",
                format!("As in Data Factory, only a binary copy has {LAST_MODIFIED}. Give another value."),
            );
        }
        Some((name?, value))
    };
    let pairs: Vec<_> = owner.objects("metadata").iter().filter_map(pair).collect();
    if !pairs.is_empty() && !store.traits().has_attributes {
        owner.invalid(
            "metadata",
            "The sink's store keeps no metadata. Remove this, or write to another store.",
        );
    }
    pairs
}

fn staged(context: &Context, receipts: &[Receipt]) -> Result<BoxStream<'static, Result<Staged>>> {
    let lists =
        receipts.iter().filter(|receipt| !receipt.0.is_empty()).map(Receipt::parse::<PagedList<Staged>>);
    let lists: Vec<_> =
        lists.map(|list| Ok(list?.read(context.page_store.clone()))).collect::<Result<_>>()?;
    Ok(stream::iter(lists).flatten().boxed())
}

async fn publish(
    store: &dyn FileStore,
    files: impl Iterator<Item = Result<Staged>> + Send,
    checks: bool,
) -> Result<()> {
    let mut files = files.peekable();
    while files.peek().is_some() {
        let some = files.by_ref().take(PUBLISHED_TOGETHER).collect::<Result<Vec<_>>>()?;
        store.publish_all(&some).await?;
        if checks {
            let files = stream::iter(&some).map(Ok);
            files
                .try_for_each_concurrent(REQUESTS_AT_ONCE, |file| check_size(store, &file.path, file.size))
                .await?;
        }
    }
    Ok(())
}

#[async_trait]
impl Sink for FileSink {
    fn needs_one_stream(&self) -> bool {
        matches!(self.naming, Naming::One { .. }) && !self.per_split
    }

    fn writes_files(&self) -> bool {
        true
    }

    fn encoding(&self) -> Option<String> {
        self.format.encoding.clone().filter(|_| !self.spools && self.format.max_rows_per_file.is_none())
    }

    fn refuse(&self, fidelity: Fidelity) -> Option<String> {
        let traits = self.store.traits();
        let cause = if fidelity.attributes && !traits.has_attributes {
            "The sink's store has no attributes."
        } else if fidelity.keeps_access() && !traits.has_acls {
            "The sink's store has no ACLs."
        } else if !fidelity.attributes && !fidelity.keeps_access() {
            return None;
        } else if !self.format.is_verbatim() || matches!(self.naming, Naming::One { merges: true, .. }) {
            "These are kept only for files that are copied as they are, without compression or merging."
        } else if fidelity.keeps_access() && self.naming == Naming::Flatten {
            "Access control is kept only with the hierarchy: set 'copyBehavior' to PreserveHierarchy."
        } else {
            return None;
        };
        Some(cause.to_owned())
    }

    fn name_rules(&self) -> NameRules {
        if self.naming == Naming::Preserve { self.store.traits().names } else { NameRules::default() }
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        self.store.connect(context).await?.prepare(&self.folder).await
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let (sink, owned, delivery, store) =
            (self.clone(), context.clone(), delivery.clone(), self.store.connect(context).await?);
        let options = UploadOptions {
            nonce: delivery.nonce,
            block_size: self.block_size,
            at_once: self.publishes_at_once(),
            checks: context.fidelity.checksums,
            names: self.store.traits().names,
            remembers_paths: self.publishes_at_once() && self.source_unpacks,
        };
        let target = store.clone();
        let (written, mut staged_files) = BlockingHandle::run(move |runtime| {
            let mut uploads = Uploads::new(target, runtime.clone(), owned.meter.clone(), options);
            let writing = SplitWriter::new(&sink, &owned, &delivery, &runtime, &mut uploads);
            // A failed upload stops the writer as cancelled, and a failed writer the upload.
            match (writing.run(pieces), uploads.finish()) {
                (Ok(written), Ok(staged_files)) => Ok((written, staged_files)),
                (Err(error), _) if error.kind != ErrorKind::Cancelled => Err(error),
                (_, Err(error)) | (Err(error), _) => Err(error),
            }
        })
        .await?;
        let mut files = PagedList::default();
        if options.at_once {
            // The split has ended well, so every archive in it is known to be whole.
            publish(store.as_ref(), staged_files.files.iter(), options.checks).await?;
        } else {
            for file in staged_files.files.iter() {
                files.push(file?, context.page_store.as_ref()).await?;
            }
        }
        let receipt = if files.is_empty() { Receipt::default() } else { Receipt::new(&files)? };
        context.meter.add_rows(written.rows);
        context.meter.checkpoint().include(&written.pending);
        context.meter.add_files(std::mem::take(&mut staged_files.files).len() as u64);
        Ok(receipt)
    }

    /// It has the whole list before it publishes the first file.
    async fn commit(&self, context: &Context, receipts: &[Receipt]) -> Result<()> {
        let (store, mut listed) = (self.store.connect(context).await?, staged(context, receipts)?);
        let (names, mut files) = (self.store.traits().names, ExternalSort::default());
        let mut numbered = ExternalSort::default();
        while let Some(file) = listed.try_next().await? {
            Numbered::of(&file).map(|file| numbered.push(file)).transpose()?;
            files.push((names.key(&file.path), file))?;
        }
        let (tie, mut files) = tokio::task::spawn_blocking(move || (files.first_tie(), files)).await?;
        if let Some([_, second]) = tie? {
            return Err(collision(&second.path));
        }
        let has_splits = self.per_split && self.format.max_rows_per_file.is_some();
        let leftovers = Leftovers::find(store.as_ref(), numbered, has_splits).await?;
        let files = files.sorted().map(|pair| pair.map(|(_, file)| file));
        publish(store.as_ref(), files, context.fidelity.checksums).await?;
        leftovers.delete(store.as_ref()).await
    }

    async fn abort(&self, context: &Context, receipts: &[Receipt]) -> Result<()> {
        let store = self.store.connect(context).await?;
        let store = store.as_ref();
        staged(context, receipts)?.try_for_each(|file| async move { store.discard(&file).await }).await
    }
}
