//! Finds the files of a selection, in memory that does not grow with their number. It blocks.

use futures::TryStreamExt;
use gristmill_connector_api::{Error, ExternalSort, Meter, Result, SpillList};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::blocking::BlockingHandle;
use super::path::{below, join, split, tidy};
use super::selection::{Selection, Selector};
use super::store::{Entry, FileInfo, FileStore, FileStream};

/// It bounds what a plan takes of the temporary folder and of the state.
const MOST_FILES: usize = 1_000_000;
const LARGEST_LIST: u64 = 128 << 20;
const LONGEST_LINE: usize = 4 << 20;

/// A list of files gives no size and no version.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct SelectedFile {
    pub path: String,
    /// Its position in a list of files.
    line: usize,
    pub size: u64,
    pub version: String,
    is_untimely: bool,
}

pub(super) struct SelectedPaths {
    /// In a list's order, or else by name.
    pub files: SpillList<SelectedFile>,
    /// From the root down to the files, each before those in it. A whole tree comes with its empty
    /// folders, and a single file with none.
    pub folders: SpillList<String>,
}

pub(super) struct FileSearch<'a> {
    pub selection: &'a Selection,
    pub store: &'a dyn FileStore,
    pub meter: &'a Meter,
    pub runtime: &'a BlockingHandle,
}

/// Both may repeat.
#[derive(Default)]
struct Matches {
    files: ExternalSort<SelectedFile>,
    folders: ExternalSort<String>,
}

/// `folder` and those above it, the outermost first, as far as they do not hold `before` too.
fn entered<'a>(folder: &'a str, before: &'a str) -> impl Iterator<Item = &'a str> {
    let chain = folder.match_indices('/').map(|(end, _)| &folder[..end]).chain([folder]);
    chain.filter(move |folder| below(folder, before).is_none())
}

impl Matches {
    /// By name, each once. Some tools mark a folder with an empty file of the same name.
    fn files(&mut self) -> impl Iterator<Item = Result<SelectedFile>> {
        let mut folders = self.folders.sorted().peekable();
        let is_repeat = |left: &Result<SelectedFile>, right: &Result<SelectedFile>| matches!((left, right), (Ok(left), Ok(right)) if left.path == right.path);
        let unless_marker = move |file: Result<SelectedFile>| {
            let file = file?;
            while folders.next_if(|folder| folder.as_ref().is_ok_and(|path| *path < file.path)).is_some() {}
            let is_marker =
                file.size == 0 && folders.peek().cloned().transpose()?.as_ref() == Some(&file.path);
            Ok((!is_marker).then_some(file))
        };
        self.files.sorted().dedup_by(is_repeat).map(unless_marker).filter_map(Result::transpose)
    }
}

impl FileSearch<'_> {
    pub fn run(&self) -> Result<SelectedPaths> {
        let (selection, mut found) = (self.selection, self.find()?);
        let mut only = None;
        if let Some(exact) = selection.exact() {
            only = found
                .files()
                .process_results(|mut files| files.any(|file| file.path == *exact))?
                .then_some(exact);
        }
        let (mut files, mut above, mut before) =
            (SpillList::default(), ExternalSort::default(), String::new());
        for file in
            found.files().filter_ok(|file| !file.is_untimely && only.is_none_or(|path| *path == file.path))
        {
            let file = file?;
            entered(split(&file.path).0, &before).try_for_each(|folder| above.push(folder.to_owned()))?;
            split(&file.path).0.clone_into(&mut before);
            files.push(file)?;
        }
        if let Selector::Listed(_) = selection.choice {
            let mut lines = ExternalSort::default();
            std::mem::take(&mut files)
                .iter()
                .try_for_each(|file| file.and_then(|file| lines.push((file.line, file))))?;
            lines.sorted().try_for_each(|line| files.push(line?.1))?;
        } else if files.is_empty() {
            let root = &selection.root;
            self.meter.warn(format!("No file in '{root}' fits the settings, so nothing was done."));
        }
        let mut folders = SpillList::default();
        if !selection.is_one_file() {
            folders.push(selection.root.clone())?;
            let all = if selection.is_tree() { &mut found.folders } else { &mut above };
            let mut inner = all.sorted().dedup().filter_ok(|folder| folder.len() > selection.root.len());
            inner.try_for_each(|folder| folders.push(folder?))?;
        }
        Ok(SelectedPaths { files, folders })
    }

    fn find(&self) -> Result<Matches> {
        match &self.selection.choice {
            // A missing file fails the plan, before a sink's preparation has emptied a table.
            Selector::One(path) => {
                let (file, mut found) =
                    (self.runtime.wait(self.store.read(path, 0..0, None))??.0, Matches::default());
                found.files.push(self.selected(file)?).map(|()| found)
            }
            Selector::Listed(list) => self.read_list(list),
            Selector::Prefixed(start) => self.walk(start, true, |_| true),
            Selector::Matching { folders, name, recursive, .. } => {
                let start = match (folders.first(), name) {
                    (Some(first), _) => first.start(),
                    (None, Some(name)) if !recursive => name.start(),
                    _ => String::new(),
                };
                self.walk(&start, *recursive || !folders.is_empty(), |relative| {
                    let (above, own) = split(relative);
                    let above: Vec<&str> = above.split('/').filter(|name| !name.is_empty()).collect();
                    let depth_fits =
                        above.len() == folders.len() || (*recursive && above.len() > folders.len());
                    let placed =
                        depth_fits && folders.iter().zip(above).all(|(pattern, name)| pattern.matches(name));
                    let named = name.as_ref().is_none_or(|name| name.matches(own));
                    if placed && !named && name.as_ref().is_some_and(|name| name.matches_in_any_case(own)) {
                        self.meter.warn(format!(
                            "'{relative}' was left out: it differs from the wildcard in letter case."
                        ));
                    }
                    placed && named
                })
            }
        }
    }

    fn selected(&self, file: FileInfo) -> Result<SelectedFile> {
        let is_untimely = !self.selection.is_timely(&file)?;
        Ok(SelectedFile { path: file.path, line: 0, size: file.size, version: file.version, is_untimely })
    }

    fn walk(&self, start: &str, deep: bool, selects: impl Fn(&str) -> bool) -> Result<Matches> {
        let (root, mut found, mut count, mut before) =
            (&self.selection.root, Matches::default(), 0, String::new());
        let mut entries = self.store.list(root, start, deep);
        while let Some(entry) = self.runtime.wait(entries.try_next())?? {
            let folder = match &entry {
                Entry::File(file) => split(&file.path).0,
                Entry::Folder(path) => path,
            };
            entered(folder, &before).try_for_each(|folder| found.folders.push(folder.to_owned()))?;
            folder.clone_into(&mut before);
            if let Entry::File(file) = entry
                && below(root, &file.path)
                    .is_some_and(|relative| self.selection.is_in_range(relative) && selects(relative))
                && (self.selection.is_timely(&file)? || self.selection.exact() == Some(&file.path))
            {
                count += 1;
                self.check_count(count).and_then(|()| found.files.push(self.selected(file)?))?;
            }
        }
        Ok(found)
    }

    fn read_list(&self, list: &str) -> Result<Matches> {
        let (mut found, mut decoder) = (Matches::default(), encoding_rs::UTF_8.new_decoder());
        let (mut text, mut line) = (String::new(), 0);
        let FileStream { info, mut content, .. } = self.runtime.wait(self.store.stream(list))??;
        let (mut size, mut is_last) = (0, false);
        while !is_last {
            let bytes = self.runtime.wait(content.try_next())??;
            is_last = bytes.is_none();
            let bytes = bytes.unwrap_or_default();
            size += bytes.len() as u64;
            text.reserve(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
            let (.., malformed) = decoder.decode_to_string(&bytes, &mut text, is_last);
            if malformed || info.size.max(size) > LARGEST_LIST || text.len() > LONGEST_LINE {
                let message = format!(
                    "The file list '{list}' must be UTF-8 text of at most 128 MiB, with one path on each line."
                );
                return Err(Error::user("InvalidFileList", message));
            }
            let whole = if is_last { text.len() } else { text.rfind(['\r', '\n']).unwrap_or(0) };
            for name in text.drain(..whole).as_str().split(['\r', '\n']).map(|line| tidy(line.trim())) {
                if !name.is_empty() {
                    line += 1;
                    self.check_count(line)?;
                    found.files.push(SelectedFile {
                        path: join(&self.selection.root, &name),
                        line,
                        ..SelectedFile::default()
                    })?;
                }
            }
        }
        if line == 0 {
            self.meter.warn(format!("The file list '{list}' names no file, so nothing was done."));
        }
        Ok(found)
    }

    fn check_count(&self, count: usize) -> Result<()> {
        if count > MOST_FILES {
            let message = format!(
                "More than {MOST_FILES} files in '{}' fit. Copy them in parts, by folder or by time.",
                self.selection.root
            );
            return Err(Error::user("TooManyFiles", message));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        /// A dot sorts before a slash, so a folder's marker is not always next to its files.
        #[test]
        fn a_listing_in_any_order_gives_what_sets_in_memory_do(
            listing in prop::collection::vec(("[ab]\\.?(/[ab]\\.?){0,2}", 0..2u64), 0..30),
        ) {
            let (mut found, mut before, mut folders) = (Matches::default(), "", BTreeSet::new());
            let sizes: BTreeMap<_, _> = listing.iter().cloned().collect();
            for (path, _) in &listing {
                let folder = split(path).0;
                entered(folder, before).for_each(|folder| found.folders.push(folder.to_owned()).unwrap());
                before = folder;
                found.files.push(SelectedFile { path: path.clone(), size: sizes[path], ..SelectedFile::default() }).unwrap();
                folders.extend(path.match_indices('/').map(|(end, _)| path[..end].to_owned()));
            }
            let files = sizes.iter().filter(|(path, size)| **size > 0 || !folders.contains(*path));
            prop_assert!(found.files().map(|file| file.unwrap().path).eq(files.map(|(path, _)| path.clone())));
            prop_assert!(found.folders.sorted().map(Result::unwrap).dedup().eq(folders));
        }
    }
}
