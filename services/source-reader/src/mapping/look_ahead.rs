//! Finds the evidence for which a batch waits: a date or a number that shows how its column is spelt.

use std::ops::Range;
use std::sync::Arc;

use futures::TryStreamExt;
use gristmill_connector::{Context, Piece, Result, Scratch, Source};
use gristmill_proto::v1::WriteRequest;
use gristmill_rows::{BatchDecoder, BatchEncoder, Translator};
use gristmill_worker::wire;
use prost::Message;
use tokio::task::spawn_blocking;

use super::Step;

/// Reads the source from its start until nothing is awaited. It is for a source of several splits,
/// which is one that can be read again.
pub(super) async fn survey(
    source: &dyn Source,
    context: &Context,
    translator: &Arc<Translator>,
) -> Result<()> {
    // What it reads is not copied, so it is not counted.
    let context = Context { meter: Arc::default(), shelf: Arc::new(Scratch::default()), ..context.clone() };
    let mut file_path = String::new();
    for split in source.plan(&context, 1).await? {
        let mut pieces = source.read(&context, &split).await?;
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                Piece::FileStart(header) => file_path = header.path,
                Piece::Rows(rows) => {
                    let (translator, file_path) = (translator.clone(), file_path.clone());
                    spawn_blocking(move || translator.survey(rows, &file_path)).await??;
                }
                _ => {}
            }
            if !translator.awaits_evidence() {
                return Ok(());
            }
        }
    }
    translator.end_evidence();
    Ok(())
}

/// Keeps the steps of an only split in order, on disk, while its later batches are searched. Such a
/// source is not read again, since it may be a statement or a request that changes something.
#[derive(Default)]
pub(super) struct Held {
    scratch: Scratch,
    encoder: BatchEncoder,
    /// Each message's place, and the file's path if it is of a batch that waits.
    messages: Vec<(Range<u64>, Option<String>)>,
}

impl Held {
    pub fn push(&mut self, step: Step) -> Result<()> {
        let (pieces, file_path) = match step {
            Step::Done(pieces) => (pieces, None),
            Step::Waits(rows, file_path) => (vec![Piece::Rows(rows)], Some(file_path)),
        };
        for piece in pieces {
            for message in wire::encode(piece, &mut self.encoder)? {
                let bytes = WriteRequest { message: Some(message) }.encode_to_vec();
                self.messages.push((self.scratch.append(&bytes)?, file_path.clone()));
            }
        }
        Ok(())
    }

    pub fn into_steps(self) -> impl Iterator<Item = Result<Step>> {
        let (Self { scratch, messages, .. }, mut decoder) = (self, BatchDecoder::default());
        let mut step = move |place, file_path| -> Result<Option<Step>> {
            let request = WriteRequest::decode(scratch.read(place)?.as_slice());
            let request = request.map_err(|error| Scratch::failure(std::io::Error::other(error)))?;
            let piece = request.message.map(|message| wire::decode(message, &mut decoder)).transpose()?;
            Ok(piece.flatten().map(|piece| match (piece, file_path) {
                (Piece::Rows(rows), Some(file_path)) => Step::Waits(rows, file_path),
                (piece, _) => Step::Done(vec![piece]),
            }))
        };
        messages.into_iter().filter_map(move |(place, file_path)| step(place, file_path).transpose())
    }
}
