//! What a binary copy knows of a file besides its bytes, and how far it has come.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// What a binary copy carries and checks: `preserve` and `validateDataConsistency`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fidelity {
    pub attributes: bool,
    pub acl: bool,
    pub owner: bool,
    pub group: bool,
    pub checksums: bool,
}

impl Fidelity {
    pub fn keeps_access(&self) -> bool {
        self.acl || self.owner || self.group
    }
}

/// Which paths a store of files can hold.
#[derive(Clone, Copy, Debug)]
pub struct NameRules {
    pub ignores_case: bool,
    /// Why it cannot hold a path, as a clause.
    pub refuse: fn(&str) -> Option<&'static str>,
}

impl NameRules {
    /// The same for two paths that name one file.
    pub fn key(&self, path: &str) -> String {
        if self.ignores_case { path.to_lowercase() } else { path.to_owned() }
    }
}

impl Default for NameRules {
    fn default() -> Self {
        Self { ignores_case: false, refuse: |_| None }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    /// By the names of their HTTP headers, such as `content-type`.
    pub content: BTreeMap<String, String>,
    pub metadata: Vec<(String, String)>,
}

/// POSIX access control. What is `None` stays as the sink would have it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessControl {
    pub owner: Option<String>,
    pub group: Option<String>,
    /// Entries such as `user::rwx` between commas, default ones too.
    pub acl: Option<String>,
    /// It goes with the `acl`.
    pub sticky: bool,
}

/// Says which of a split's files comes next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileDetails {
    /// Its position in the split.
    pub index: u32,
    /// As the source stores it.
    pub size: u64,
    /// Whether it gives any number of files, rather than one.
    pub is_archive: bool,
    pub attributes: Attributes,
    pub access: AccessControl,
}

/// The files of a split that the sink has confirmed, and their bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    /// In order: where each run of positions starts, and where it has ended.
    pub edges: Vec<u32>,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Checkpoint {
    pub fn has(&self, index: u32) -> bool {
        self.edges.partition_point(|&edge| edge <= index) % 2 == 1
    }

    pub fn files(&self) -> u64 {
        self.edges.as_chunks().0.iter().map(|[start, end]| u64::from(end - start)).sum()
    }

    /// A file counts once.
    pub fn add(&mut self, index: u32, bytes_read: u64, bytes_written: u64) {
        if !self.has(index) {
            self.include(&Self { edges: vec![index, index + 1], bytes_read, bytes_written });
        }
    }

    /// `other` has none of its files.
    pub fn include(&mut self, other: &Self) {
        self.bytes_read += other.bytes_read;
        self.bytes_written += other.bytes_written;
        // Where two runs meet, their edges cancel.
        for &edge in &other.edges {
            match self.edges.binary_search(&edge) {
                Ok(at) => drop(self.edges.remove(at)),
                Err(at) => self.edges.insert(at, edge),
            }
        }
    }
}

#[test]
fn files_that_finish_in_any_order_form_few_runs() {
    let mut checkpoint = Checkpoint::default();
    [3, 0, 7, 1, 3, 2].into_iter().for_each(|index| checkpoint.add(index, 1, 2));
    assert_eq!(checkpoint, Checkpoint { edges: vec![0, 4, 7, 8], bytes_read: 5, bytes_written: 10 });
    assert_eq!(((0..9).filter(|&index| checkpoint.has(index)).count(), checkpoint.files()), (5, 5));
}
