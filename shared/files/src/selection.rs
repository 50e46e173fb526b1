//! Which files a source reads, as its settings say.

use gristmill_connector_api::Result;
use gristmill_definitions::Properties;
use gristmill_expression::time::{Culture, DateTime, UNIX_EPOCH_TICKS};

use super::location::Location;
use super::path::{join, split, tidy};
use super::store::{Entry, FileInfo, undated};
use super::wildcard::Wildcard;

#[derive(Clone, Debug)]
pub(super) struct Selection {
    /// What the files' relative paths start at.
    pub root: String,
    pub choice: Selector,
    /// In nanoseconds since 1970.
    modified: std::ops::Range<i128>,
    /// `listAfter` and `listBefore`.
    names: [Option<String>; 2],
}

#[derive(Clone, Debug)]
pub(super) enum Selector {
    One(String),
    /// The file that lists them.
    Listed(String),
    Prefixed(String),
    /// One pattern for each level below the root.
    Matching {
        folders: Vec<Wildcard>,
        name: Option<Wildcard>,
        recursive: bool,
        /// The dataset's own path. A loop over a listing may pass a name that has a `*` in it.
        exact: Option<String>,
    },
}

const ALWAYS: std::ops::Range<i128> = i128::MIN..i128::MAX;

impl Selection {
    /// `store` is the `storeSettings` of `source`. A legacy dataset has some of them itself.
    /// `recursive` is that setting's default.
    pub fn from_settings(
        location: &Location,
        source: &Properties,
        store: &Properties,
        recursive: bool,
    ) -> Self {
        let recursive = store.flag("recursive").or(source.flag("recursive")).unwrap_or(recursive);
        let either = |key: &str| {
            let others = [
                key.starts_with("modified").then_some(source),
                location.legacy.then_some(&location.properties),
            ];
            [store]
                .into_iter()
                .chain(others.into_iter().flatten())
                .find(|place| place.has(key))
                .unwrap_or(store)
                .clone()
        };
        let names = ["listAfter", "listBefore"].map(|key| store.nonempty_text(key));
        let time = |key: &str| {
            let text = either(key).nonempty_text(key)?;
            let time = DateTime::parse(&text, Culture::en_us());
            let time = time
                .map_err(|cause| either(key).invalid(key, format!("'{text}' is not a time: {cause}.")))
                .ok()?;
            Some(i128::from(time.utc_ticks() - UNIX_EPOCH_TICKS) * 100)
        };
        let modified = time("modifiedDatetimeStart").unwrap_or(ALWAYS.start)
            ..time("modifiedDatetimeEnd").unwrap_or(ALWAYS.end);

        let (list, prefix) = (store.nonempty_text("fileListPath"), either("prefix").nonempty_text("prefix"));
        let mut folders =
            store.nonempty_text("wildcardFolderPath").map(|path| join(&location.container, &tidy(&path)));
        let mut name =
            store.nonempty_text("wildcardFileName").or(either("fileFilter").nonempty_text("fileFilter"));
        let is_named = folders.is_none() && name.is_none();
        let exact = location.file_name.as_ref().filter(|_| is_named).map(|file| join(&location.folder, file));
        folders = folders.or(Some(location.folder.clone()).filter(|folder| location.is_pattern(folder)));
        name = name.or(location.file_name.clone().filter(|name| location.is_pattern(name)));
        let mut root = location.folder.clone();
        let choice = if let Some(list) = list {
            return Self { root, choice: Selector::Listed(tidy(&list)), modified: ALWAYS, names };
        } else if let Some(prefix) = prefix {
            let whole = join(&location.container, prefix.trim_start_matches('/'));
            let (folder, start) = split(&whole);
            root = folder.to_owned();
            Selector::Prefixed(start.to_owned())
        } else if let (None, None, Some(file)) = (&folders, &name, &location.file_name) {
            Selector::One(join(&root, file))
        } else {
            let mut patterns: Vec<_> =
                folders.iter().flat_map(|path| path.split('/')).map(Wildcard::new).collect();
            if folders.is_some() {
                let plain: Vec<String> = patterns.iter().map_while(Wildcard::literal).collect();
                patterns.drain(..plain.len());
                root = plain.join("/");
            }
            let name =
                name.as_deref().map(Wildcard::new).or(location.file_name.as_deref().map(Wildcard::exactly));
            Selector::Matching { folders: patterns, name, recursive, exact }
        };
        Self { root, choice, modified, names }
    }

    pub fn of_file(path: &str) -> Self {
        Self {
            root: split(path).0.to_owned(),
            choice: Selector::One(path.to_owned()),
            modified: ALWAYS,
            names: [None, None],
        }
    }

    pub fn is_one_file(&self) -> bool {
        matches!(self.choice, Selector::One(_))
    }

    /// Whether it takes whatever a folder holds.
    pub fn is_whole_folder(&self) -> bool {
        match &self.choice {
            Selector::Matching { name, .. } => name.as_ref().is_none_or(Wildcard::is_general),
            Selector::Prefixed(start) => start.is_empty(),
            Selector::One(_) | Selector::Listed(_) => false,
        }
    }

    /// Whether it takes all that is below its root.
    pub fn is_whole_tree(&self) -> bool {
        self.is_tree() && self.modified == ALWAYS
    }

    pub fn is_tree(&self) -> bool {
        matches!(&self.choice, Selector::Matching { folders, name: None, recursive: true, .. } if folders.is_empty())
            && self.names == [None, None]
    }

    /// Whether a folder's listing has this child. Where times are asked for, it has only files.
    pub fn lists(&self, child: &Entry) -> Result<bool> {
        let pattern = if let Selector::Matching { name, .. } = &self.choice { name.as_ref() } else { None };
        match child {
            _ if pattern.is_some_and(|pattern| !pattern.matches(split(child.path()).1)) => Ok(false),
            _ if !self.is_in_range(split(child.path()).1) => Ok(false),
            Entry::File(file) => self.is_timely(file),
            Entry::Folder(_) => Ok(self.modified == ALWAYS),
        }
    }

    /// For a path below the root.
    pub fn is_in_range(&self, relative: &str) -> bool {
        let (first, [after, before]) = (relative.split('/').next().unwrap_or_default(), &self.names);
        after.as_deref().is_none_or(|after| first > after)
            && before.as_deref().is_none_or(|before| first <= before)
    }

    pub fn exact(&self) -> Option<&String> {
        if let Selector::Matching { exact, .. } = &self.choice { exact.as_ref() } else { None }
    }

    pub fn is_timely(&self, file: &FileInfo) -> Result<bool> {
        match file.modified {
            Some(time) => Ok(self.modified.contains(&time.as_nanosecond())),
            None if self.modified == ALWAYS => Ok(true),
            None => Err(undated(&file.path, "'modifiedDatetimeStart' or 'modifiedDatetimeEnd'")),
        }
    }
}
