//! Pieces that wait on disk, in order, as they would go to a sink-writer.

use std::ops::Range;

use gristmill_connector_api::{Piece, Result, Scratch};
use gristmill_proto::v1::WriteRequest;
use gristmill_rows::{BatchDecoder, BatchEncoder};
use gristmill_worker::wire;
use prost::Message;

/// Each piece has a tag, which stays in memory.
#[derive(Default)]
pub(crate) struct Spool<T> {
    scratch: Scratch,
    encoder: BatchEncoder,
    messages: Vec<(Range<u64>, T)>,
}

impl<T: Clone> Spool<T> {
    pub fn push(&mut self, piece: Piece, tag: T) -> Result<()> {
        for message in wire::encode(piece, &mut self.encoder)? {
            let bytes = WriteRequest { message: Some(message) }.encode_to_vec();
            self.messages.push((self.scratch.append(&bytes)?, tag.clone()));
        }
        Ok(())
    }

    pub fn replay(self) -> impl Iterator<Item = Result<(Piece, T)>> {
        let (Self { scratch, messages, .. }, mut decoder) = (self, BatchDecoder::default());
        let mut read = move |place| {
            let request = WriteRequest::decode(scratch.read(place)?.as_slice());
            let request = request.map_err(|error| Scratch::failure(std::io::Error::other(error)))?;
            request.message.map_or(Ok(None), |message| wire::decode(message, &mut decoder))
        };
        messages
            .into_iter()
            .filter_map(move |(place, tag)| Some(read(place).transpose()?.map(|piece| (piece, tag))))
    }
}
