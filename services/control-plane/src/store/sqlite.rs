//! Opens a state in SQLite.

use std::path::Path;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::AnyPool;
use sqlx::any::AnyPoolOptions;

use super::seal::Seal;
use super::{Error, Location, Mode, Result, files};

pub(super) async fn open(path: &Path, mode: Mode) -> Result<(AnyPool, Seal, files::StateLock)> {
    let (key, _migration_lock) = files::prepare(path)?;
    let lock = files::StateLock::new(path, mode)?;
    // SQLite has one writer at a time, so more connections would only wait for each other. This one
    // stays open, since the pragmas are its own.
    let options = AnyPoolOptions::new()
        .max_connections(1)
        .idle_timeout(None)
        .max_lifetime(None)
        .acquire_timeout(Duration::from_secs(120))
        .test_before_acquire(false);
    let url = format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
    let pool = options.connect(&url).await?;
    // NORMAL survives a killed process. Only a server's runs go on after a power cut.
    let durability =
        if mode == Mode::Server { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" };
    for pragma in [
        "PRAGMA busy_timeout = 30000",
        "PRAGMA journal_mode = WAL",
        "PRAGMA secure_delete = FAST",
        durability,
    ] {
        sqlx::raw_sql(pragma).execute(&pool).await?;
    }
    sqlx::migrate!().run(&pool).await?;
    Ok((pool, Seal::new(&key)?, lock))
}

impl Location {
    /// Names the file, if the error is about the file.
    pub(crate) fn explain(&self, error: Error) -> Error {
        const CORRUPT: u32 = 11;
        const FULL: u32 = 13;
        const NOT_A_DATABASE: u32 = 26;
        let (Self::Sqlite(path), Error::Database(sqlx::Error::Database(said))) = (self, &error) else {
            return error;
        };
        // An extended code has the primary one in its lowest byte.
        match said.code().and_then(|code| code.parse::<u32>().ok()).map(|code| code & 0xff) {
            Some(CORRUPT | NOT_A_DATABASE) => {
                Error::Damaged { path: path.clone(), cause: said.message().to_owned() }
            }
            Some(FULL) => {
                Error::File { path: path.clone(), cause: std::io::Error::other("its disk is full") }
            }
            _ => error,
        }
    }
}
