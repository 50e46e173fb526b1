//! Parquet files, in the logical types that other readers know.

mod blocks;
mod columns;
mod groups;
mod int96;
mod pages;
mod reader;
mod schema;
mod spill;
mod writer;

pub(crate) use reader::read;
pub(crate) use writer::{Codec, Writer};
