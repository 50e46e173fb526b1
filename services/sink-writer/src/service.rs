//! `SinkWriterService`, for readers in other processes.
//!
//! The control plane gives a transfer to both its ends. The writer's task awaits the one stream that
//! shows the task's pass, and writes it under the writer's own lease.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures::{StreamExt, stream};
use gristmill_connector_api::{Error, Pieces, Receipt};
use gristmill_proto::v1::sink_writer_service_server::{SinkWriterService, SinkWriterServiceServer};
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::write_request::Message;
use gristmill_proto::v1::{TaskResult, WriteRequest, WriteResponse};
use gristmill_proto::{Authority, CANCELLED, LARGEST_MESSAGE, Token};
use gristmill_rows::BatchDecoder;
use gristmill_worker::{Assignment, misdirected, outcome_of, wire};
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use crate::SinkWriter;

const PROGRESS: Duration = Duration::from_millis(200);
/// How long a stream may be ahead of its task, which comes by another connection.
const HEAD_START: Duration = Duration::from_secs(3);

/// Takes a stream to its task.
type StreamSender = mpsc::Sender<(Streaming<WriteRequest>, mpsc::Sender<Result<WriteResponse, Status>>)>;

/// The tasks that await their stream, by the digests of their passes.
#[derive(Default)]
pub(crate) struct AwaitedStreams(watch::Sender<HashMap<String, StreamSender>>);

struct Service;

pub(crate) fn routes(awaited: Arc<AwaitedStreams>) -> Routes {
    let service = SinkWriterServiceServer::new(Service).max_decoding_message_size(LARGEST_MESSAGE);
    gristmill_proto::guard(Routes::new(service), awaited)
}

fn unknown_pass() -> Status {
    Status::unauthenticated("No task of this sink-writer has this pass")
}

#[tonic::async_trait]
impl Authority for AwaitedStreams {
    type Caller = StreamSender;

    async fn admit(
        &self,
        _: &tonic::codegen::http::Method,
        _: &str,
        pass: Option<Token>,
    ) -> Result<StreamSender, Status> {
        let (digest, mut senders) = (pass.ok_or_else(unknown_pass)?.digest(), self.0.subscribe());
        tokio::time::timeout(HEAD_START, senders.wait_for(|senders| senders.contains_key(&digest)))
            .await
            .map(drop)
            .ok();
        let mut sender = None;
        self.0.send_modify(|senders| sender = senders.remove(&digest));
        sender.ok_or_else(unknown_pass)
    }
}

/// Writes the split that comes with `pass`, and tells its reader how that goes.
pub(crate) async fn receive(
    writer: &SinkWriter,
    assignment: &Assignment,
    pass: &str,
) -> gristmill_connector_api::Result<Outcome> {
    let (sender, mut arrivals) = mpsc::channel(1);
    writer.awaited.0.send_modify(|senders| {
        senders.retain(|_, sender| !sender.is_closed());
        senders.insert(Token::new(pass).digest(), sender);
    });
    let (requests, responses) = arrivals.recv().await.ok_or_else(misdirected)?;
    let report = |outcome| {
        let result = TaskResult { key: None, progress: Some(assignment.tracker.progress()), outcome };
        responses.send(Ok(WriteResponse { result: Some(result) }))
    };
    let reporting = async {
        while report(None).await.is_ok() {
            tokio::time::sleep(PROGRESS).await;
        }
        assignment.shield.lowered().await;
    };
    let commits = Arc::<AtomicBool>::default();
    let writing = writer.write_split(assignment, pieces(requests, commits.clone()), || {
        // A reader that has gone has rolled its source back.
        commits.load(Relaxed) && !responses.is_closed()
    });
    let outcome = tokio::select! {
        written = writing => assignment.redacted(outcome_of(written.map(Outcome::Receipt))),
        () = reporting => return Err(Error::system(CANCELLED, "The source-reader went away.")),
    };
    if report(Some(outcome.clone())).await.is_err()
        && let Outcome::Receipt(receipt) = &outcome
        && !receipt.is_empty()
    {
        writer.discard(assignment, Receipt(receipt.clone())).await?;
    }
    Ok(outcome)
}

/// `commits` takes what the closing message says.
fn pieces(requests: Streaming<WriteRequest>, commits: Arc<AtomicBool>) -> Pieces {
    let pieces = stream::try_unfold(
        (requests, BatchDecoder::default(), commits),
        |(mut requests, mut decoder, commits)| async {
            loop {
                match requests.message().await.ok().flatten().and_then(|request| request.message) {
                    Some(Message::Close(close)) => {
                        commits.store(close.commit, Relaxed);
                        return Ok(None);
                    }
                    Some(message) => {
                        if let Some(piece) = wire::decode(message, &mut decoder)? {
                            return Ok(Some((piece, (requests, decoder, commits))));
                        }
                    }
                    None => {
                        return Err(Error::system(
                            "SplitIncomplete",
                            "The source-reader stopped before the end of its split.",
                        ));
                    }
                }
            }
        },
    );
    pieces.boxed()
}

#[tonic::async_trait]
impl SinkWriterService for Service {
    type WriteStream = ReceiverStream<Result<WriteResponse, Status>>;

    async fn write(
        &self,
        request: Request<Streaming<WriteRequest>>,
    ) -> Result<Response<Self::WriteStream>, Status> {
        let sender = request.extensions().get::<StreamSender>().cloned().ok_or_else(unknown_pass)?;
        let (responses, outgoing) = mpsc::channel(1);
        sender.send((request.into_inner(), responses)).await.map_err(|_| unknown_pass())?;
        Ok(Response::new(ReceiverStream::new(outgoing)))
    }
}
