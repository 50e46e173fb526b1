//! Where the state is, and who uses it.

use std::path::PathBuf;

use secrecy::SecretString;

pub enum Location {
    Sqlite(PathBuf),
    /// Servers derive their encryption key from `key`. One process alone makes up its own.
    Postgres {
        url: SecretString,
        key: SecretString,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It stores factories, and carries on with its runs after a restart. SQLite allows one at a time.
    Server,
    /// Its factories stay in memory, and no other process touches its runs while it lives.
    OneProcess,
}
