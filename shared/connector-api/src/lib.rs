//! What every connector implements and shares.
//!
//! A [`Connector`] reads definitions into a [`Source`] or a [`Sink`] without touching the store, so
//! `validate` and a run share one set of rules. A source plans [`Split`]s and reads each as a stream
//! of [`Piece`]s. A sink is prepared, writes each stream, and commits. Both work within a
//! [`Context`], which holds their connection limit and counts what they move.

mod cleanup;
pub mod columns;
mod command;
mod connections;
mod connector;
mod context;
mod dataset_path;
mod error;
mod file;
pub mod output;
mod pages;
mod piece;
mod probe;
mod retry;
mod scratch;
mod settings;
mod side_effects;
mod sink;
mod source;
mod spill;

pub use cleanup::Cleanup;
pub use command::{Answer, Command, Invocation};
pub use connections::{Connection, Connections};
pub use connector::Connector;
pub use context::{Bound, Context, Counts, Meter, SkipFiles, TableSchema};
pub use dataset_path::{DatasetPath, Deletion, Item};
pub use error::{Error, ErrorKind, Fault, Result, Side};
pub use file::{AccessControl, Attributes, Checkpoint, Fidelity, FileDetails, NameRules};
pub use pages::{PageStore, PagedList};
pub use piece::{Encoded, FileHeader, Piece, Pieces, produce, produce_ahead};
pub use probe::{Listed, Lister, Listing, Probe};
pub use retry::Backoff;
pub use scratch::Scratch;
pub use settings::{Dataset, LinkedService, checked};
pub use side_effects::{PendingCommit, Supervisor};
pub use sink::{
    ByKey, Clearing, Delivery, Incoming, Receipt, RejectLimit, Rejects, Repeatable, RowMark, Sink,
    TableRules, Takes,
};
pub use source::{Gives, Source, SourceShape, Split};
pub use spill::{ExternalSort, Record, SpillList};
