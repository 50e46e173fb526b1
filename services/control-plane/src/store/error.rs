//! Why the state cannot be used.

use std::path::PathBuf;

use sqlx::migrate::MigrateError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot use '{}' for the state: {cause}. Set GRISTMILL_STATE to a file in a folder that you may write to.", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("Another server is using '{}'. Stop it, give this one its own GRISTMILL_STATE, or let both share PostgreSQL.", .0.display())]
    InUse(PathBuf),
    #[error("'{}' is damaged, or is not a state: {cause}. It was left as it is. Restore a backup, or move it and the files beside it away to start anew.", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error("The state store failed: {0}. Check GRISTMILL_STATE, and its disk or server.")]
    Database(#[from] sqlx::Error),
    #[error(
        "The state store cannot be brought to this version: {0}. If a later Gristmill wrote it, use that."
    )]
    Migration(MigrateError),
    #[error(
        "The state's key does not open what is stored. Restore its '.key' file, or for PostgreSQL give every replica the same GRISTMILL_STATE_KEY."
    )]
    Key,
    #[error("Another replica has taken over. Try again.")]
    Deposed,
    #[error("Starting the run crashed. Please report it, with the log.")]
    Crashed,
    /// The cause is left out, since it may quote a secret.
    #[error("A record in the state store cannot be read. If a later Gristmill wrote it, use that.")]
    Record,
}

impl From<MigrateError> for Error {
    fn from(error: MigrateError) -> Self {
        match error {
            MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _) => Self::Database(cause),
            other => Self::Migration(other),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Record
    }
}
