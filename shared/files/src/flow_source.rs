//! The files of a data flow's source, which Spark's rules choose.

use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use globset::GlobBuilder;
use gristmill_connector_api::{
    Context, Dataset, Delivery, Error, ErrorKind, FileHeader, Gives, Piece, Pieces, Result, Sink, Source,
    produce, produce_ahead,
};
use gristmill_definitions::Properties;
use gristmill_formats::{ChooseRowGroups, Input, Sift};
use gristmill_rows::Layout;

use super::blocking::{BlockingHandle, cancelled};
use super::location::Location;
use super::path::{below, join, split, tidy};
use super::ranged::RangedFile;
use super::selection::Selection;
use super::sink::FileSink;
use super::source::FileSource;
use super::store::{Entry, FileInfo, FileStore, StoreSettings, found, is_not_found};

const MOST_FILES: usize = 100_000;
/// With fewer, a scan's thread and the engine's mostly wait for each other.
const BATCHES_AHEAD: usize = 6;

pub struct FlowFiles {
    store: Arc<dyn StoreSettings>,
    source: FileSource,
    container: String,
    /// From the store's root.
    patterns: Vec<String>,
    /// Whether the one pattern is the dataset's own path, in which only a `*` is special.
    is_own_path: bool,
}

/// Spark passes over these, such as `_SUCCESS`.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.']) && !name.contains('=')
}

/// The folder that a file belongs to, above any that are named `key=value`.
pub(super) fn owners(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(split(path).0), |folder| {
        split(folder).1.contains('=').then(|| split(folder).0)
    })
}

impl FlowFiles {
    /// `wildcards` start at the container, and take the place of the dataset's path.
    pub fn from_settings(
        store: Arc<dyn StoreSettings>,
        dataset: &Dataset,
        settings: &Properties,
        wildcards: &[String],
    ) -> Option<Self> {
        let Location { container, folder, file_name, .. } = Location::of(dataset);
        let patterns = match wildcards {
            [] => vec![join(&folder, &file_name.unwrap_or_default())],
            all => all.iter().map(|path| join(&container, &tidy(path))).collect(),
        };
        let mut source = FileSource::from_settings(store, dataset, settings)?;
        if let Some(first) = wildcards.first() {
            source.store = super::store::anchored(source.store, first);
        }
        Some(Self {
            store: source.store.clone(),
            source,
            container,
            patterns,
            is_own_path: wildcards.is_empty(),
        })
    }

    /// Its paths, for a message.
    pub fn shown(&self) -> String {
        self.patterns.join("', '")
    }

    /// From the container, with a slash before it.
    pub fn url_of(&self, file: &FileInfo) -> String {
        format!("/{}", below(&self.container, &file.path).unwrap_or(&file.path))
    }

    /// By name, each once.
    pub async fn list(&self, context: &Context) -> Result<Vec<FileInfo>> {
        let (store, mut files) = (self.store.connect(context).await?, Vec::new());
        for pattern in &self.patterns {
            found(self.find(store.as_ref(), pattern, &mut files).await)?;
        }
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files.dedup_by(|one, other| one.path == other.path);
        Ok(files)
    }

    /// A pattern takes the files that it matches, and those of the folders that it matches.
    async fn find(&self, store: &dyn FileStore, pattern: &str, files: &mut Vec<FileInfo>) -> Result<()> {
        let special: &[char] = if self.is_own_path { &['*'] } else { &['*', '?', '[', '{'] };
        let root = pattern.find(special).map_or(pattern, |at| split(&pattern[..at]).0);
        if root == pattern && pattern != self.container {
            match store.read(pattern, 0..0, None).await {
                // Some tools mark a folder with an empty file.
                Ok((file, _)) if file.size > 0 => {
                    files.extend(self.source.selection.is_timely(&file)?.then_some(file));
                    return Ok(());
                }
                Err(error) if !is_not_found(&error) => return Err(error),
                _ => {}
            }
        }
        let glob = match self.is_own_path {
            true => pattern.split('*').map(globset::escape).collect::<Vec<_>>().join("*"),
            false => pattern.to_owned(),
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(false).build();
        let glob = glob
            .map_err(|cause| {
                Error::user("InvalidWildcard", format!("'{pattern}' is no wildcard path: {}.", cause.kind()))
            })?
            .compile_matcher();
        let mut entries = store.list(root, "", true);
        while let Some(entry) = entries.try_next().await? {
            let Entry::File(file) = entry else { continue };
            let is_shown = !below(root, &file.path).unwrap_or_default().split('/').any(is_hidden);
            let is_meant =
                glob.is_match(&file.path) || owners(&file.path).any(|folder| glob.is_match(folder));
            if is_shown && is_meant && file.size > 0 && self.source.selection.is_timely(&file)? {
                files.push(file);
            }
            if files.len() > MOST_FILES {
                return Err(Error::user(
                    "TooManyFiles",
                    format!("More than {MOST_FILES} files fit '{pattern}'. Read them in parts."),
                ));
            }
        }
        Ok(())
    }

    pub fn shape(&self) -> gristmill_connector_api::SourceShape {
        self.source.shape()
    }

    pub async fn read(&self, context: &Context, file: &FileInfo) -> Result<Pieces> {
        let mut source = self.source.clone();
        source.selection = Selection::of_file(&file.path);
        match source.plan(context, 1).await?.first() {
            Some(split) => source.read(context, split).await,
            None => Ok(stream::empty().boxed()),
        }
    }

    /// Whether the start of a file says what columns all of it has, and it can then be read again.
    pub fn can_be_scanned(&self) -> bool {
        let is_fixed = matches!(self.shape().gives, Gives::Rows(rows) if rows.layout == Layout::Columns && rows.fixed_schema);
        is_fixed && !self.source.format.is_archive() && !self.source.is_sequential()
    }

    /// The file with its present version, which not every store's listing has.
    pub async fn pin(&self, context: &Context, file: &FileInfo) -> Result<FileInfo> {
        Ok(self.store.connect(context).await?.read(&file.path, 0..0, None).await?.0)
    }

    /// Reads the version that was pinned, or fails. Several scans of one file thus never mix two versions.
    pub async fn scan(
        &self,
        context: &Context,
        file: &FileInfo,
        choose: Arc<ChooseRowGroups>,
        sift: Option<Sift>,
    ) -> Result<Pieces> {
        let (store, context, file) = (self.store.connect(context).await?, context.clone(), file.clone());
        let mut source = self.source.clone();
        (source.choose, source.sift) = (Some(choose), sift.map(Arc::new));
        Ok(produce_ahead(BATCHES_AHEAD, |output| {
            BlockingHandle::run(move |runtime| {
                let path = source.relative(&file.path).to_owned();
                let header = FileHeader { path, size: Some(file.size), modified: file.modified };
                let ranges = RangedFile::new(
                    store,
                    runtime.clone(),
                    context.meter.clone(),
                    file.clone(),
                    Bytes::new(),
                );
                let mut emit = |piece| runtime.wait(output.send(piece))?.map_err(|_| cancelled());
                source.decode(Input::Ranges(Arc::new(ranges)), &file.path, header, &context, &mut emit)
            })
        }))
    }

    /// Leaves a file that has changed since it was listed.
    pub async fn delete(&self, context: &Context, file: &FileInfo) -> Result<()> {
        match self.store.connect(context).await?.delete(file).await {
            Err(error) if error.kind == ErrorKind::Changed => {
                context
                    .meter
                    .warn(format!("'{}' has changed since it was read, and was not deleted.", file.path));
                Ok(())
            }
            Err(error) if !is_not_found(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// The file's path with the folder `to` in the place of `from`, if it is below that. Both start at the container.
    pub fn moved_path(&self, file: &FileInfo, [from, to]: &[String; 2]) -> Option<String> {
        let [from, to] = [from, to].map(|folder| join(&self.container, &tidy(folder)));
        below(&from, &file.path).filter(|_| from != to).map(|rest| join(&to, rest))
    }

    /// It replaces any file at `to`.
    pub async fn relocate(
        &self,
        context: &Context,
        delivery: &Delivery,
        file: &FileInfo,
        to: &str,
    ) -> Result<()> {
        let (store, origin, (folder, name)) =
            (self.store.connect(context).await?, file.path.clone(), split(to));
        let (sink, path) = (FileSink::of_bytes(self.store.clone(), folder.to_owned()), name.to_owned());
        let bytes = produce(|output| async move {
            let mut content = store.stream(&origin).await?.content;
            while let Some(bytes) = content.try_next().await? {
                output.send(Piece::Bytes(bytes)).await.ok();
            }
            Ok(())
        });
        let start = Piece::FileStart(FileHeader { path, size: None, modified: None });
        sink.prepare(context).await?;
        sink.write(
            context,
            delivery,
            stream::iter([Ok(start)]).chain(bytes).chain(stream::iter([Ok(Piece::FileEnd)])).boxed(),
        )
        .await?;
        self.delete(context, file).await
    }
}
