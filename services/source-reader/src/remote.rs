//! Sends a split to a sink-writer in another process.

use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::{Error, Pieces, Result, Side};
use gristmill_proto::v1::sink_writer_service_client::SinkWriterServiceClient;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::write_request::Message;
use gristmill_proto::v1::{Close, WriteRequest};
use gristmill_proto::{Connection, Network, Token, WORKER_LOST};
use gristmill_rows::BatchEncoder;
use gristmill_worker::{Assignment, Destination, error_of, misdirected, wire};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

pub struct RemoteWriter {
    pub network: Network,
}

#[async_trait]
impl Destination for RemoteWriter {
    fn is_local(&self) -> bool {
        false
    }

    async fn write(&self, assignment: &Assignment, pieces: Pieces) -> Result<String> {
        let Some(Step::Transfer(transfer)) = &assignment.task.step else { return Err(misdirected()) };
        let address = &transfer.writer_address;
        let writer =
            self.network.peer(address).map_err(|message| Error::system("WriterUnreachable", message))?;
        let connection = writer.connect(&Token::new(&transfer.pass), 0);
        let (requests, outgoing) = mpsc::channel(1);
        let mut sending = std::pin::pin!(send(pieces, assignment, requests));
        let mut receiving = std::pin::pin!(receive(connection, assignment, outgoing));
        let outcome = tokio::select! {
            // After the source has failed, the writer still cleans up and reports its totals.
            sent = &mut sending => {
                let outcome = receiving.await;
                sent.map(|()| outcome)?
            }
            outcome = &mut receiving => outcome,
        };
        match outcome {
            Ok(Outcome::Receipt(receipt) | Outcome::Text(receipt)) => Ok(receipt),
            Ok(Outcome::Failure(failure)) => Err(error_of(failure)),
            Ok(_) => Err(misdirected()),
            Err(status) => {
                assignment.shield.lower();
                // Gives the control plane time to notice, before it chooses a writer again.
                tokio::time::sleep(Duration::from_secs(1)).await;
                let message = format!("The sink-writer at {address} went away: {}.", status.message());
                Err(Error::transient(WORKER_LOST, message).on(Side::Sink))
            }
        }
    }
}

/// It fails only with the source's error. If the writer stops listening, its reply says why.
async fn send(
    mut pieces: Pieces,
    assignment: &Assignment,
    requests: mpsc::Sender<WriteRequest>,
) -> Result<()> {
    let mut encoder = BatchEncoder::default();
    while let Some(piece) = pieces.try_next().await? {
        for message in wire::encode(piece, &mut encoder)? {
            if requests.send(WriteRequest { message: Some(message) }).await.is_err() {
                return Ok(());
            }
        }
    }
    // From here only the writer knows whether it can still stop, and a cancellation reaches it too.
    assignment.shield.raise();
    requests
        .send(WriteRequest {
            message: Some(Message::Close(Close { commit: assignment.pending_commit.is_set() })),
        })
        .await
        .ok();
    Ok(())
}

async fn receive(
    connection: Connection,
    assignment: &Assignment,
    requests: mpsc::Receiver<WriteRequest>,
) -> Result<Outcome, Status> {
    let mut client =
        SinkWriterServiceClient::new(connection).max_decoding_message_size(gristmill_proto::LARGEST_MESSAGE);
    let mut responses = client.write(ReceiverStream::new(requests)).await?.into_inner();
    while let Some(result) = responses.message().await?.and_then(|response| response.result) {
        assignment.tracker.update(|totals| *totals = result.progress.unwrap_or_default());
        if let Some(outcome) = result.outcome {
            return Ok(outcome);
        }
    }
    Err(Status::unavailable("its stream ended without a result"))
}
