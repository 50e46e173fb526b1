//! .NET's dates, durations, formats and cultures, which expressions and type conversion share.

mod culture;
mod date_time;
mod exact;
mod format;
mod lenient;
mod pattern;
mod scanner;
mod span;
mod zone;

pub use culture::{Culture, DateNames, DateOrder};
pub use date_time::{DateTime, Kind, Parsed};
pub use pattern::Pattern;
pub use span::{SpanPattern, TimeSpan};
pub use zone::Zone;

pub const TICKS_PER_SECOND: i64 = 10_000_000;
pub const TICKS_PER_MINUTE: i64 = 60 * TICKS_PER_SECOND;
pub const TICKS_PER_HOUR: i64 = 60 * TICKS_PER_MINUTE;
pub const TICKS_PER_DAY: i64 = 24 * TICKS_PER_HOUR;
/// 1970-01-01T00:00:00.
pub const UNIX_EPOCH_TICKS: i64 = 719_162 * TICKS_PER_DAY;
/// 9999-12-31T23:59:59.9999999.
pub const MAX_TICKS: i64 = 3_652_059 * TICKS_PER_DAY - 1;

/// Why a text or a format was refused. It never quotes the input, which may be secret: the
/// caller adds that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    #[error("{0}")]
    Invalid(&'static str),
    /// `position` counts characters from 1.
    #[error("expected {expected} at character {position}")]
    Expected { expected: &'static str, position: usize },
    #[error("the time falls outside the years 1 to 9999")]
    OutOfRange,
}
