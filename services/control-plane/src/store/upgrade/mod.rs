//! The parts of a migration that SQL cannot do. The table `upgrades` has a row for each that is due.

mod masking;
mod tasks;

use super::{Result, Store};

impl Store {
    /// A server calls it once it leads, since until then an earlier version may go on writing.
    pub async fn upgrade(&self) -> Result<()> {
        // First, since masking loads the runs.
        self.convert_tasks().await?;
        self.mask_records().await
    }
}
