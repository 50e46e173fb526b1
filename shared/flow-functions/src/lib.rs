//! The functions of data flows, with Spark's semantics and Java's patterns. It is pure.
//!
//! A [`Typed`] is a DataFusion expression with its type. [`call`] checks a function's arguments, converts
//! them, and gives DataFusion's own function where that agrees with Spark, and else a kernel on Arrow
//! arrays. A call on constants is evaluated at once. Functions that take an expression are in [`lambda`],
//! and those over many rows in [`aggregate`].

pub mod aggregate;
pub mod cache;
mod cast;
pub mod documents;
mod function;
mod java;
pub mod json;
mod kernel;
pub mod lambda;
pub mod marks;
mod moments;
mod nulls;
mod other_row;
mod scalar;
mod typed;
pub mod types;

use datafusion::logical_expr::{ScalarUDF, Volatility};

pub use cast::{cast, fitted};
pub use function::{call, is_variadic};
pub use nulls::{NullCounter, counting_nulls};
pub use scalar::{member, structure};
pub use typed::Typed;

/// The error is a sentence for the flow's author. The caller adds its place.
pub type Result<T, E = String> = std::result::Result<T, E>;

/// The name of every function here.
pub fn names() -> impl Iterator<Item = &'static str> {
    function::all().map(|function| function.name).chain(lambda::NAMES).chain(aggregate::names())
}

/// Whether a function gives the same values wherever and however often it runs, as `uuid()` does not.
pub fn is_repeatable(function: &ScalarUDF) -> bool {
    function.signature().volatility != Volatility::Volatile
        || NullCounter::of(function).is_some()
        || marks::is_abort(function)
}
