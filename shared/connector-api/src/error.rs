//! The one error type of everything that touches users' data.

use std::fmt;

use gristmill_definitions::Problem;
use gristmill_definitions::isolation::Refusal;
use gristmill_rows::{ColumnError, MappingError, RowError, RowPlace};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Who can mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The definition, the data or the permissions.
    User,
    /// A store, the network or Gristmill.
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Source,
    Sink,
}

/// What callers branch on. A store sets it where it reads its service's answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The file, folder, table or index that was asked for. A missing secret or database is not this.
    NotFound,
    /// The caller is known, and may not do this.
    Forbidden,
    /// It no longer has the version that was asked for.
    Changed,
    /// Its size or its checksum is not what it should be.
    Inconsistent,
    /// Something has that name already.
    AlreadyExists,
    /// The store cannot hold that name.
    InvalidName,
    /// The service will not take what was sent, such as a filter or a batch of documents.
    InvalidInput,
    /// The range starts at or past the file's end.
    OutOfRange,
    TimedOut,
    /// Nobody waits for the work any more.
    Cancelled,
    Other,
}

/// It reaches run records and logs, so it never holds a key, a signature or a URL's query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    /// What users see: Data Factory's or the store's name for the error, where one exists.
    pub code: String,
    /// The cause and what to change. It names the file or table unless `place` does.
    pub message: String,
    pub fault: Fault,
    /// Whether the same request can succeed later.
    pub retryable: bool,
    /// Set by the service, not by the connector.
    pub side: Option<Side>,
    pub place: Option<Box<RowPlace>>,
}

impl Error {
    pub fn user(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Other,
            code: code.into(),
            message: message.into(),
            fault: Fault::User,
            retryable: false,
            side: None,
            place: None,
        }
    }

    pub fn system(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { fault: Fault::System, ..Self::user(code, message) }
    }

    /// A system error that a retry can mend.
    pub fn transient(code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { retryable: true, ..Self::system(code, message) }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Says on which side it arose, unless that is known already.
    pub fn on(mut self, side: Side) -> Self {
        self.side.get_or_insert(side);
        self
    }

    /// The problems that stop a run, as one error.
    pub fn from_problems(problems: &[Problem]) -> Self {
        Self::user(Problem::CODE, Problem::summary(problems).unwrap_or_default())
    }

    /// Recovers an `Error` that travelled inside an `io::Error`, through a decoder for instance.
    /// Any other becomes what `otherwise` makes of it.
    pub fn from_io(error: std::io::Error, otherwise: impl FnOnce(std::io::Error) -> Self) -> Self {
        error.downcast::<Self>().unwrap_or_else(otherwise)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{place}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<RowError> for Error {
    fn from(error: RowError) -> Self {
        Self { place: Some(Box::new(error.place)), ..Self::user(error.code, error.message) }
    }
}

impl From<ColumnError> for Error {
    fn from(error: ColumnError) -> Self {
        match error {
            ColumnError::Unreadable(message) => Self::user("ParquetNotSupportedType", message),
            ColumnError::TooWide(_)
            | ColumnError::Repeated(_)
            | ColumnError::TooLarge
            | ColumnError::TooMany(_) => Self::user("InvalidColumn", error.to_string()),
            _ => Self::system("InternalError", format!("{error} Please report it.")),
        }
    }
}

impl From<MappingError> for Error {
    fn from(error: MappingError) -> Self {
        match error {
            MappingError::Column(error) => error.into(),
            MappingError::NeedsCulture(error) => (*error).into(),
            MappingError::NameTaken { .. } => Self::user("DuplicateColumnName", error.to_string()),
            MappingError::NoSuchColumn { .. } => {
                Self::user("UserErrorInvalidColumnMappingColumnNotFound", error.to_string())
            }
        }
    }
}

impl From<gristmill_credentials::Error> for Error {
    fn from(error: gristmill_credentials::Error) -> Self {
        Self::user("AccessFailed", error.to_string())
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::user(Refusal::CODE, refusal.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::system("InternalError", format!("A part of this task stopped: {error}. Please report it."))
    }
}
