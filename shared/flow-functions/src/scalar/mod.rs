//! The functions of one row, by subject.

mod arithmetic;
mod arrays;
mod conversion;
mod encoding;
mod hashes;
mod logic;
mod maps;
mod math;
mod patterns;
mod text;
mod time;

pub(crate) use maps::entries;
pub use maps::{member, structure};

use crate::function::Function;

pub(crate) const GROUPS: [&[Function]; 11] = [
    arithmetic::FUNCTIONS,
    arrays::FUNCTIONS,
    conversion::FUNCTIONS,
    encoding::FUNCTIONS,
    hashes::FUNCTIONS,
    logic::FUNCTIONS,
    maps::FUNCTIONS,
    math::FUNCTIONS,
    patterns::FUNCTIONS,
    text::FUNCTIONS,
    time::FUNCTIONS,
];
