//! Holds a split back until its sink is prepared.
//!
//! A `preCopyScript` often empties the sink, so it runs only once the source has answered. The
//! script may in turn wait for a lock of the source's query. So when it takes long, the source is
//! read on into a temporary file, and its query can end.

use std::pin::pin;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{Piece, Pieces, Result};

use crate::spool::Spool;

const SPOOL_AFTER: Duration = Duration::from_secs(2);

/// Waits for the first rows, and only then starts `prepared`.
pub(crate) async fn hold(pieces: Pieces, prepared: impl Future<Output = ()>) -> Result<Pieces> {
    let (mut pieces, mut first) = (pieces.fuse(), Vec::new());
    while !matches!(first.last(), Some(Piece::Rows(_) | Piece::Rejected(_))) {
        let Some(piece) = pieces.try_next().await? else { break };
        first.push(piece);
    }
    let (first, mut prepared) = (stream::iter(first).map(Ok), pin!(prepared));
    if tokio::time::timeout(SPOOL_AFTER, &mut prepared).await.is_ok() {
        return Ok(first.chain(pieces).boxed());
    }
    let mut spool = Spool::default();
    loop {
        tokio::select! {
            () = &mut prepared => break,
            Some(piece) = pieces.next() => spool.push(piece?, ())?,
        }
    }
    Ok(first.chain(stream::iter(spool.replay()).map_ok(|(piece, ())| piece)).chain(pieces).boxed())
}
