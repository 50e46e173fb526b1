//! The language of data flows. It is pure.
//!
//! The `parser` reads a script into its `syntax`. A [`Flow`] is that script with its flowlets put in
//! and its parameters set. A [`Binder`] then makes DataFusion's logical plan for one sink after another.
//! Columns are known only once a source has been opened, so it asks its [`Environment`] for those, and
//! for the rows on which a plan depends, such as a pivot's values.

mod binder;
mod environment;
mod error;
mod flow;
mod parser;
mod rehearsal;
mod steps;
mod stream;
mod syntax;
mod tally;

pub use binder::{Binder, evaluate};
pub use environment::{Endpoint, Environment, ORDINAL, Table, answered};
pub use error::{Error, Place, Result};
pub use flow::{Definition, Flow};
pub use gristmill_flow_functions::names as function_names;
pub use rehearsal::{Input, Rehearsal};
pub use steps::sink::{CHANGE, ERRORS, PART, RowChange, SinkPlan};
pub use tally::Tally;
