//! Lists a tree, depth first and a page at a time.

use std::fs;
use std::path::{Path, PathBuf};

use gristmill_connector_api::{Error, Result};
use gristmill_files::path;
use gristmill_files::store::STAGED;
use gristmill_files::store::{Entry, is_not_found};

use super::store::{LocalStore, cannot_read, describe};

const PAGE: usize = 1000;

pub(super) struct Walk {
    /// The folder that is to be opened next.
    next: Option<String>,
    /// From the first folder down to the one that is being listed.
    open: Vec<(String, PathBuf, fs::ReadDir)>,
    /// What names in the first folder must begin with.
    start: String,
    recursive: bool,
}

impl Walk {
    pub fn new(folder: &str, start: &str, recursive: bool) -> Self {
        Self { next: Some(folder.to_owned()), open: Vec::new(), start: start.to_owned(), recursive }
    }

    pub fn next_page(&mut self, store: &LocalStore) -> Result<Option<Vec<Entry>>> {
        let mut entries = Vec::new();
        while entries.len() < PAGE {
            if let Some(folder) = self.next.take() {
                let place = store.locate(&folder)?;
                match fs::read_dir(&place).map_err(cannot_read(&place)) {
                    // A subfolder that has just been removed holds nothing to copy.
                    Err(error) if !self.open.is_empty() && is_not_found(&error) => {}
                    children => self.open.push((folder, place.clone(), children?)),
                }
            }
            let start = if self.open.len() == 1 { self.start.as_str() } else { "" };
            let Some((folder, place, children)) = self.open.last_mut() else { break };
            let Some(child) = children.next().transpose().map_err(cannot_read(place))? else {
                self.open.pop();
                continue;
            };
            let name = child.file_name().into_string().map_err(|_| unusable(&child.path(), NOT_TEXT))?;
            if !name.starts_with(STAGED) && name.starts_with(start) {
                let path = path::join(folder, &name);
                entries.extend(self.visit(store, &child, path)?);
            }
        }
        Ok(Some(entries).filter(|entries| !entries.is_empty()))
    }

    /// `None` for what is neither file nor folder, such as a socket, and for what has just gone.
    fn visit(&mut self, store: &LocalStore, child: &fs::DirEntry, path: String) -> Result<Option<Entry>> {
        let mut metadata = match child.metadata().map_err(cannot_read(&child.path())) {
            Err(error) if is_not_found(&error) => return Ok(None),
            metadata => metadata?,
        };
        let linked = metadata.is_symlink();
        if linked {
            match store.locate(&path).ok().and_then(|place| fs::metadata(place).ok()) {
                Some(target) => metadata = target,
                // A broken or forbidden link is an error only if a copy selects it and reads it.
                None => return Ok(Some(Entry::File(describe(&path, &metadata)))),
            }
        }
        if !metadata.is_dir() {
            return Ok(metadata.is_file().then(|| Entry::File(describe(&path, &metadata))));
        }
        if self.recursive {
            if linked && leads_back(&child.path()) {
                return Err(unusable(&child.path(), LOOP));
            }
            self.next = Some(path.clone());
        }
        Ok(Some(Entry::Folder(path)))
    }
}

const NOT_TEXT: &str = "has a name that is not UTF-8. Rename it.";
const LOOP: &str = "is a link to a folder that holds it. Remove it, or set 'recursive' to false.";

fn unusable(place: &Path, why: &str) -> Error {
    gristmill_files::store::invalid_name(format!("'{}' {why}", place.display()))
}

fn leads_back(link: &Path) -> bool {
    let mut above = link.ancestors().skip(1).filter_map(|folder| folder.canonicalize().ok());
    link.canonicalize().is_ok_and(|target| above.any(|folder| folder == target))
}
