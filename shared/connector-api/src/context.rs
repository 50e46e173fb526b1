//! What one side of one task works within.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gristmill_credentials::Access;
use gristmill_rows::{Dialect, Projection, Translator};
use uuid::Uuid;

use crate::side_effects::Unsupervised;
use crate::{Checkpoint, Connections, Fidelity, NameRules, PageStore, PendingCommit, Scratch, Supervisor};

/// Cheap to clone; clones share the limit and the meter.
#[derive(Clone, Debug)]
pub struct Context {
    pub access: Arc<Access>,
    pub connections: Connections,
    pub meter: Arc<Meter>,
    pub table_schema: TableSchema,
    pub skip_files: SkipFiles,
    pub fidelity: Fidelity,
    /// The sink's, so that a source can tell what will not fit.
    pub sink_names: NameRules,
    pub page_store: Arc<dyn PageStore>,
    pub supervisor: Arc<dyn Supervisor>,
    pub pending_commit: PendingCommit,
    /// In a Copy's steps after its plan: what all its attempts share, as in a `Delivery`.
    pub instance: Option<Uuid>,
    /// The rows past this many are not wanted.
    pub row_limit: Option<u64>,
    /// The columns that are wanted. A source may leave out those that it does not [select](Projection::select).
    pub projection: Option<Projection>,
    /// The rows that are wanted lie within all of these. A source may leave out others.
    pub bounds: Vec<Bound>,
    /// The names that lead to an array in each record. A source of documents may give a large record
    /// as several, each with a part of that array.
    pub collection: Option<Vec<String>>,
    /// A source of documents may give some batches as this would [flatten](Translator::flatten) them.
    pub flattener: Option<Arc<Translator>>,
    /// The sink's [encoding](crate::Sink::encoding). A source may give the rows that it has in it as they are.
    pub sink_encoding: Option<String>,
    /// Whether a web service is to give each record as the `body` of a document that has its answer's `headers` too.
    pub wants_headers: bool,
    /// That of the Copy's sink, for a source whose documents can say more in it than in plain JSON.
    pub sink_dialect: Dialect,
}

impl Context {
    /// With no connection limit, and a meter and a page store of its own.
    pub fn new(access: Arc<Access>) -> Self {
        Self {
            access,
            connections: Connections::new(None),
            meter: Arc::default(),
            table_schema: TableSchema::default(),
            skip_files: SkipFiles::default(),
            fidelity: Fidelity::default(),
            sink_names: NameRules::default(),
            page_store: Arc::new(Scratch::default()),
            supervisor: Arc::new(Unsupervised),
            pending_commit: PendingCommit::default(),
            instance: None,
            row_limit: None,
            projection: None,
            bounds: Vec::new(),
            collection: None,
            flattener: None,
            sink_encoding: None,
            wants_headers: false,
            sink_dialect: Dialect::Json,
        }
    }
}

/// The least or the greatest value that is wanted of a column of integers or times. No null lies within it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub column: String,
    pub is_least: bool,
    /// The integer, or the time's ticks in UTC.
    pub position: i64,
}

/// `skipErrorFile`: which files a binary copy of many passes over.
#[derive(Clone, Copy, Debug, Default)]
pub struct SkipFiles {
    pub missing: bool,
    pub forbidden: bool,
    pub inconsistent: bool,
    pub misnamed: bool,
}

/// Which columns a schemaless table gives when no mapping names them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TableSchema {
    #[default]
    AllRows,
    /// Data Factory's rule. The source warns, naming the columns that it drops.
    FirstRow,
}

/// Counts what has been read, or what the store has confirmed, and gathers warnings.
#[derive(Debug, Default)]
pub struct Meter {
    rows: AtomicU64,
    bytes: AtomicU64,
    files: AtomicU64,
    warnings: Mutex<Vec<String>>,
    checkpoint: Mutex<Checkpoint>,
    left_output: Mutex<Option<serde_json::Value>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub rows: u64,
    pub bytes: u64,
    pub files: u64,
}

impl Meter {
    /// Beyond this many, further warnings are only counted as "more".
    const MOST_WARNINGS: usize = 50;

    pub fn add_rows(&self, rows: u64) {
        self.rows.fetch_add(rows, Relaxed);
    }

    pub fn add_bytes(&self, bytes: u64) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub fn add_file(&self) {
        self.add_files(1);
    }

    /// For a file that is given up.
    pub fn take_back_bytes(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Relaxed);
    }

    pub fn add_files(&self, files: u64) {
        self.files.fetch_add(files, Relaxed);
    }

    /// Which of its split's files need not be sent again: a sink adds to them, and a source passes over them.
    pub fn checkpoint(&self) -> MutexGuard<'_, Checkpoint> {
        self.checkpoint.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a warning to the activity's output. The same text is kept once.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if warnings.len() > Self::MOST_WARNINGS || warnings.contains(&warning) {
            return;
        }
        let full = warnings.len() == Self::MOST_WARNINGS;
        warnings.push(if full { "There were more warnings than are listed.".to_owned() } else { warning });
    }

    /// What the activity's output is to be if it fails or is stopped. Its secrets must be masked already.
    pub fn left_output(&self) -> MutexGuard<'_, Option<serde_json::Value>> {
        self.left_output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn counts(&self) -> Counts {
        Counts {
            rows: self.rows.load(Relaxed),
            bytes: self.bytes.load(Relaxed),
            files: self.files.load(Relaxed),
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
