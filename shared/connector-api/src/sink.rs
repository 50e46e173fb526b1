//! The contract of a sink.

use async_trait::async_trait;
use gristmill_rows::{Conversion, Dialect, Layout, RejectedRow};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::source::mismatched_versions;
use crate::{Context, Error, Fidelity, NameRules, Pieces, Result, SourceShape};

/// The steps run in order, each perhaps in another process, and where [`Repeatable`] perhaps more
/// than once after a lost worker: `prepare`, a `write` per split, and then `commit` or `abort`.
#[async_trait]
pub trait Sink: Send + Sync {
    /// Whether everything must arrive in one stream, because it goes to one file or in one order.
    fn needs_one_stream(&self) -> bool;

    fn writes_files(&self) -> bool;

    /// Whether its columns have types of their own, into which it converts text.
    fn converts_text(&self) -> bool {
        false
    }

    /// What it reads into the JSON of a document.
    fn dialect(&self) -> Dialect {
        Dialect::Json
    }

    /// Names the form in which it stores rows, if it also takes rows that are in that form already.
    fn encoding(&self) -> Option<String> {
        None
    }

    /// Why it cannot keep what `fidelity` asks for, as a sentence. Only a binary copy asks.
    fn refuse(&self, _fidelity: Fidelity) -> Option<String> {
        None
    }

    fn name_rules(&self) -> NameRules {
        NameRules::default()
    }

    fn repeatable(&self) -> Repeatable {
        Repeatable { prepare: true, write: true }
    }

    /// How many incompatible rows its own settings let it pass over, in a copy that skips none.
    fn reject_limit(&self) -> Option<RejectLimit> {
        None
    }

    /// Creates what is missing, such as the table or the container.
    async fn prepare(&self, context: &Context) -> Result<()>;

    /// Writes one split. `Ok` means that the store has confirmed every row, or that it went to
    /// `rejects`. The sink adds what the store confirms to the context's meter: rows, bytes, files.
    ///
    /// When `pieces` gives an error, the sink returns that error. After any error, and when the
    /// future is dropped, no partial file is visible and what this call staged is removed. Rows
    /// that a keyed store has confirmed stay.
    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt>;

    /// Publishes what the splits staged. The receipts are in split order.
    async fn commit(&self, _context: &Context, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }

    /// Removes what the finished splits of a failed or cancelled copy staged, and ends the
    /// transactions of its lost workers.
    async fn abort(&self, _context: &Context, _receipts: &[Receipt]) -> Result<()> {
        Ok(())
    }
}

/// Which steps may run again when nobody knows how far they came.
#[derive(Clone, Copy, Debug)]
pub struct Repeatable {
    /// A preparation that is not repeatable may remove data, so it also waits for the source's first answer.
    pub prepare: bool,
    pub write: bool,
}

/// PolyBase's `rejectValue`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RejectLimit {
    Rows(u64),
    /// It is judged once `sample` rows have come, and at the end.
    Percent {
        percent: f64,
        sample: u64,
    },
}

impl RejectLimit {
    /// Fails if too many of the `seen` rows were `rejected`.
    pub fn check(self, rejected: u64, seen: u64, is_end: bool) -> Result<()> {
        let is_passed = match self {
            Self::Rows(most) => rejected > most,
            Self::Percent { percent, sample } => {
                (is_end || seen >= sample) && rejected as f64 * 100.0 > percent * seen as f64
            }
        };
        if is_passed {
            let message = format!(
                "{rejected} of {seen} rows were incompatible, which is more than 'rejectValue' allows. Mend them, or raise it."
            );
            return Err(Error::user("TooManyRejectedRows", message));
        }
        Ok(())
    }
}

/// What a sink's dataset can hold. It is known before the sink is built, since the mapping
/// depends on it and the sink on the mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Takes {
    Bytes,
    Rows(Layout),
    /// Columns, all of which become text.
    Text,
}

/// What will reach a sink.
#[derive(Clone, Debug)]
pub struct Incoming {
    /// The source's shape, with its row shape as it is after mapping.
    pub shape: SourceShape,
    /// Each mapped column's name in the source and in the sink; `None` without a known mapping.
    pub mapped: Option<Vec<(String, String)>>,
    pub conversion: Conversion,
    /// As [`Source::is_columnar`](crate::Source::is_columnar) says.
    pub source_is_columnar: bool,
    pub table_rules: TableRules,
}

/// What a data flow asks of a table, beyond what a Copy's settings can say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TableRules {
    pub by_key: ByKey,
    /// What the sink's preparation does to a table that exists.
    pub clearing: Option<Clearing>,
    /// Whether each batch ends in a column of [`RowMark`]s, for a store that can merge.
    pub is_marked: bool,
}

/// What is to be done with a row, as an SByte. A sink makes the changes in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowMark {
    Delete,
    Update,
    Upsert,
    Insert,
    /// It was marked for a change that the sink does not allow.
    Refused,
}

impl RowMark {
    pub const ALL: [Self; 5] = [Self::Delete, Self::Update, Self::Upsert, Self::Insert, Self::Refused];
}

/// What a sink with keys does to the table's rows that have those of an incoming row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ByKey {
    /// Updates them, or inserts the row if there are none.
    #[default]
    Upsert,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clearing {
    Truncate,
    Drop,
}

/// Which write this is.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// The same for every attempt of an activity, and for no other activity, iteration or run.
    /// Generated keys and names derive from it, so that a retry overwrites instead of adding.
    pub instance: Uuid,
    pub split: u32,
    /// Unique to this call. Staged names and block ids derive from it, so that a worker that wakes
    /// after losing its task cannot disturb its successor.
    pub nonce: Uuid,
    pub rejects: Rejects,
}

/// Where a sink puts rows that it cannot write.
#[derive(Clone, Debug)]
pub enum Rejects {
    Fail,
    Skip(mpsc::Sender<RejectedRow>),
}

impl Rejects {
    /// Skips the row where the copy allows that. Otherwise its error is the write's.
    pub async fn reject(&self, row: RejectedRow) -> Result<()> {
        match self {
            Self::Fail => Err(row.error.into()),
            Self::Skip(log) => log.send(row).await.map_err(|unsent| Error::from(unsent.0.error)),
        }
    }
}

/// What a write staged, in the sink's own terms; empty when it staged nothing. It is stored with
/// the run, so it holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt(pub String);

impl Receipt {
    pub fn new(staged: &impl Serialize) -> Result<Self> {
        serde_json::to_string(staged).map(Self).map_err(mismatched_versions)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.0).map_err(mismatched_versions)
    }
}
