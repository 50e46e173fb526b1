//! The size of an activity's output of rows.

use crate::{Error, Result};

/// Of a Lookup or a Script, as JSON. It holds 100,000 rows of some twenty ordinary columns.
const LARGEST_OUTPUT: usize = 64 << 20;

/// `subject` starts the error's sentence.
pub fn check_output_size(bytes: usize, subject: &str) -> Result<()> {
    if bytes > LARGEST_OUTPUT {
        let limit = LARGEST_OUTPUT >> 20;
        let message =
            format!("{subject} is larger than {limit} MiB. Ask for fewer rows or columns, or use a Copy.");
        return Err(Error::user("LookupResultTooLarge", message));
    }
    Ok(())
}
