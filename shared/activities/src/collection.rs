//! Turns the elements of a `collectionReference` into rows, a batch at a time.

use std::ops::ControlFlow;
use std::sync::Arc;

use futures::{StreamExt, future, stream};
use gristmill_connector_api::{Meter, Piece, Pieces, produce};
use gristmill_rows::{Mapped, Rows, Translator};

/// Batches of documents that are flattened at once, each on a thread.
const CONCURRENT_BATCHES: usize = 3;

/// The pieces, with columns in place of documents if the translator has a collection. One record may
/// give far more than fits in memory, so this comes before the stage that maps whole batches.
pub fn flatten(pieces: Pieces, translator: &Translator, meter: &Arc<Meter>) -> Pieces {
    if !translator.has_collection() {
        return pieces;
    }
    let (translator, meter, mut file_path) = (Arc::new(translator.clone()), meter.clone(), String::new());
    let parts = pieces.map(move |piece| {
        if let Ok(Piece::FileStart(header)) = &piece {
            file_path.clone_from(&header.path);
        }
        future::ready(match piece {
            Ok(Piece::Rows(rows)) => {
                flatten_batch(rows, translator.clone(), file_path.clone(), meter.clone())
            }
            other => stream::iter([other]).boxed(),
        })
    });
    parts.buffered(CONCURRENT_BATCHES).flatten().boxed()
}

fn flatten_batch(rows: Rows, translator: Arc<Translator>, file_path: String, meter: Arc<Meter>) -> Pieces {
    produce(|output| async move {
        let mut send = move |mapped: Mapped| {
            let sent =
                Piece::all_of(mapped, &meter).into_iter().try_for_each(|piece| output.blocking_send(piece));
            if sent.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        Ok(tokio::task::spawn_blocking(move || translator.flatten(&rows, &file_path, &mut send)).await??)
    })
}
