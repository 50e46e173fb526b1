//! Converts and encodes a batch on a thread.

use std::sync::Arc;

use gristmill_connector_api::Result;
use gristmill_rows::{Column, Conversion, Mapped, RejectedRow, Rows};
use tokio::task::JoinHandle;

use super::{Encoded, Loader};

pub(super) struct Prepared<Records> {
    /// Those that have the table's types.
    pub rows: Rows,
    pub encoded: Encoded<Records>,
    /// Those that could not be given them.
    pub unfit: Vec<RejectedRow>,
    pub warnings: Vec<String>,
}

/// So many `earlier` rows came before these.
pub(super) fn prepare<L: Loader>(
    loader: &Arc<L>,
    conversion: &Conversion,
    rows: Rows,
    earlier: usize,
) -> JoinHandle<Result<Prepared<L::Records>>> {
    let (loader, conversion) = (loader.clone(), conversion.clone());
    tokio::task::spawn_blocking(move || {
        let Mapped { mut batches, rejected, warnings } = conversion.apply(rows, loader.kinds())?;
        let rows = batches.remove(0);
        let encoded = loader.encode(&Column::of(&rows.batch)?, rows.len(), earlier);
        Ok(Prepared { rows, encoded, unfit: rejected, warnings })
    })
}
