//! Tells a misspelt name from one that a source without a schema merely lacks.

use gristmill_expression::suggest;

use super::MappingError;
use crate::batch::Rows;

/// Whether `name` is `other` with a letter dropped, added or swapped.
/// `line2` beside `line1`, or `date` beside `data`, is another name.
pub(super) fn is_misspelling(name: &str, other: &str) -> bool {
    let letters = |name: &str| {
        let mut letters: Vec<_> = name.to_lowercase().chars().filter(|c| c.is_alphabetic()).collect();
        letters.sort_unstable();
        letters
    };
    let digits = |name: &str| name.replace(|c: char| !c.is_numeric(), "");
    let (ours, theirs) = (letters(name), letters(other));
    digits(name) == digits(other)
        && theirs.len() > 3
        && (ours == theirs || ours.len().abs_diff(theirs.len()) == 1)
        && suggest(name, [other]).is_some()
}

pub(super) fn misspelt(rows: &Rows, column: &str, meant: &str) -> MappingError {
    MappingError::NoSuchColumn {
        origin: rows.origin.name.clone(),
        column: column.to_owned(),
        hint: format!("Did you mean '{meant}'? If they are two columns, map that one too."),
    }
}
