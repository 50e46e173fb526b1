//! Tells a report's footer from rows that are cut short.

use super::title::is_figure;
use super::tokenizer::{Record, Tokenizer};

/// A longer rest of a file is no footer.
pub(super) const LONGEST: usize = 16 << 10;
const MOST_LINES: usize = 20;

/// How many lines of footer `rest` has, which is all that follows an empty line. `None` if it has none,
/// or if one of its lines may be a row of `width` columns.
///
/// A footer's line starts with words, and is narrower than a row. A spreadsheet pads it to a row's width,
/// and then it shows only where rows start with a figure.
pub(super) fn lines(
    rest: &str,
    tokenizer: &Tokenizer,
    width: usize,
    rows_start_with_figure: bool,
) -> Option<usize> {
    let (mut record, mut count) = (Record::default(), 0);
    while record.end < rest.len() {
        tokenizer.record(rest, record.end, true, &mut record);
        let filled = record.fields.iter().filter(|field| !field.is_blank(rest)).count();
        let first = record.fields.first()?.raw(rest).trim();
        let is_narrow = record.fields.len() < width || (filled == 1 && rows_start_with_figure);
        if filled > 0 && (!is_narrow || first.is_empty() || is_figure(first) || record.inner_lines > 0) {
            return None;
        }
        count += usize::from(filled > 0);
    }
    (1..=MOST_LINES).contains(&count).then_some(count)
}
