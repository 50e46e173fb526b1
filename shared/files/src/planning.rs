//! Divides a source's files into splits. It blocks.

use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    Context, Error, ErrorKind, ExternalSort, Gives, NameRules, PagedList, Result, Split,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::blocking::BlockingHandle;
use super::path::split;
use super::search::{FileSearch, SelectedFile, SelectedPaths};
use super::source::FileSource;
use super::store::{FileStore, REQUESTS_AT_ONCE};

/// What one split reads.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct FileSplit {
    pub files: PagedList<String>,
    /// Those of the files when they were planned, if they are to be deleted.
    pub versions: PagedList<String>,
    /// Those whose access control it copies.
    pub folders: PagedList<String>,
}

pub(super) fn plan(
    source: &FileSource,
    store: &dyn FileStore,
    context: &Context,
    runtime: &BlockingHandle,
    most: usize,
) -> Result<Vec<Split>> {
    let (selection, meter, page_store) = (&source.selection, &context.meter, context.page_store.as_ref());
    let SelectedPaths { files, folders } = FileSearch { selection, store, meter, runtime }.run()?;
    let wants_data = selection.is_whole_folder() && source.format.gives() != Gives::Bytes;
    let files = || files.iter().filter_ok(|SelectedFile { path, .. }| !(wants_data && is_marker_file(path)));
    if context.sink_names.ignores_case {
        check_namesakes(files(), context.sink_names)?;
    }

    // Opening a file costs about as much as reading this many bytes of it.
    let weight = |file: &SelectedFile| u128::from(file.size) + (256 << 10);
    let total = files().fold_ok(0, |total, file| total + weight(&file))?;
    let (mut parts, mut before) = (vec![FileSplit::default(); most], 0);
    let versioned = |file: Result<SelectedFile>| async move {
        let mut file = file?;
        if source.moves && file.version.is_empty() {
            learn_version(store, &mut file).await?;
        }
        Ok::<_, Error>(file)
    };
    runtime.wait(async {
        let mut files = stream::iter(files()).map(versioned).buffered(REQUESTS_AT_ONCE);
        while let Some(file) = files.try_next().await? {
            let part = &mut parts[((before + weight(&file) / 2) * most as u128 / total) as usize];
            before += weight(&file);
            if source.moves {
                part.versions.push(file.version, page_store).await?;
            }
            part.files.push(file.path, page_store).await?;
        }
        for (index, folder) in folders.iter().take_while(|_| context.fidelity.keeps_access()).enumerate() {
            parts[index % most].folders.push(folder?, page_store).await?;
        }
        Ok::<_, Error>(())
    })??;
    parts.iter().filter(|part| !(part.files.is_empty() && part.folders.is_empty())).map(Split::new).collect()
}

/// In a sink that ignores letter case, one of two such files would replace the other.
fn check_namesakes(mut files: impl Iterator<Item = Result<SelectedFile>>, rules: NameRules) -> Result<()> {
    let mut names = ExternalSort::default();
    files.try_for_each(|file| file.and_then(|file| names.push((rules.key(&file.path), file.path))))?;
    let Some([first, second]) = names.first_tie()? else { return Ok(()) };
    let message =
        format!("'{first}' and '{second}' differ only in letter case, which the sink ignores. Rename one.");
    Err(Error::user("DuplicateFileName", message))
}

/// A list of files says nothing of their versions. One that cannot be read is not copied either.
pub(super) async fn learn_version(store: &dyn FileStore, file: &mut SelectedFile) -> Result<()> {
    match store.read(&file.path, 0..0, None).await {
        Ok((info, _)) => file.version = info.version,
        Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::Forbidden) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// What Spark, Hadoop and desktops leave beside data.
fn is_marker_file(path: &str) -> bool {
    let name = split(path).1;
    let is_transaction = ["_started_", "_committed_", "_committed_vacuum"]
        .iter()
        .any(|start| name.strip_prefix(start).is_some_and(|id| id.parse::<u64>().is_ok()));
    is_transaction
        || ["_SUCCESS", "_metadata", "_common_metadata", ".DS_Store", ".gitkeep", "Thumbs.db"].contains(&name)
        || (name.starts_with('.') && name.ends_with(".crc"))
}
