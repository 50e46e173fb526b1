//! `TransformerService`, which a driver serves for one job.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use futures::stream::{self, BoxStream, StreamExt};
use gristmill_connector_api::Error;
use gristmill_proto::v1::transformer_service_server::TransformerService;
use gristmill_proto::v1::{
    DeliverRequest, DeliverResponse, JoinRequest, JoinResponse, ReadSpoolRequest, ReadSpoolResponse,
    ReportRequest, ReportResponse,
};
use gristmill_worker::error_of;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::codec::Encoder;
use super::scheduler::Scheduler;
use super::{JobTable, wire};
use crate::budget::Budget;
use crate::engine::Sizes;
use crate::spool::Spool;

pub(super) struct Service {
    pub scheduler: Weak<Scheduler>,
    pub encoder: Arc<Encoder>,
    pub briefing: JoinResponse,
    pub spools: (Budget, Arc<Sizes>),
    /// The id of the driver's own.
    pub executor: String,
    /// What ends the membership of each executor that has joined, by its id.
    pub joined: Mutex<HashMap<String, CancellationToken>>,
    pub failures: mpsc::UnboundedSender<Error>,
    pub ended: CancellationToken,
    pub gathered: Mutex<Gathered>,
}

/// What the executors have sent.
#[derive(Default)]
pub(super) struct Gathered {
    pub rows: Option<Spool>,
    /// By stage and partition. Their counts are in the flow's counters too.
    pub reports: HashMap<(u32, u32), ReportRequest>,
    /// By the executors' addresses, with those that ran twice.
    pub tasks: BTreeMap<String, u64>,
}

/// Dropping it tells the scheduler that the executor has gone.
struct Membership(Weak<Scheduler>, String);

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.upgrade().into_iter().for_each(|scheduler| scheduler.lose(self.1.clone()));
    }
}

impl Service {
    fn gathered(&self) -> MutexGuard<'_, Gathered> {
        self.gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn joined(&self) -> MutexGuard<'_, HashMap<String, CancellationToken>> {
        self.joined.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Nothing is counted after this.
    pub fn end(&self) -> Gathered {
        self.ended.cancel();
        std::mem::take(&mut self.gathered())
    }

    /// For a job whose work will be done again.
    pub fn take_back(&self, gathered: &Gathered) {
        let counters = self.encoder.counters();
        for (number, count) in gathered.reports.values().flat_map(|report| &report.counts) {
            counters.get(*number as usize).into_iter().for_each(|own| _ = own.fetch_sub(*count, Relaxed));
        }
    }
}

/// A failure of the driver's own, such as a full disk, ends the job.
fn fail(failures: &mpsc::UnboundedSender<Error>, error: Error) -> Status {
    failures.send(error).ok();
    Status::aborted("The job has failed")
}

#[tonic::async_trait]
impl TransformerService for Service {
    type JoinStream = BoxStream<'static, Result<JoinResponse, Status>>;
    type ReadSpoolStream = BoxStream<'static, Result<ReadSpoolResponse, Status>>;

    async fn join(&self, request: Request<JoinRequest>) -> Result<Response<Self::JoinStream>, Status> {
        let (id, ended) = (request.into_inner().executor, self.ended.child_token());
        self.joined().insert(id.clone(), ended.clone());
        let membership = Membership(self.scheduler.clone(), id);
        let job = self.ended.clone();
        let open = stream::once(async move {
            ended.cancelled().await;
            drop(membership);
            // It may join again, since one broken connection is enough to have it given up.
            (!job.is_cancelled())
                .then(|| Err(Status::unavailable("Another executor could not get its files")))
        });
        let open = open.filter_map(std::future::ready);
        Ok(Response::new(stream::iter([Ok(self.briefing.clone())]).chain(open).boxed()))
    }

    async fn read_spool(
        &self,
        request: Request<ReadSpoolRequest>,
    ) -> Result<Response<Self::ReadSpoolStream>, Status> {
        let ReadSpoolRequest { read, share } = request.into_inner();
        let (read, unknown) =
            (read.unwrap_or_default(), || Status::invalid_argument("The job has no such spool"));
        let Some(JobTable::Spool(spool)) =
            self.encoder.tables.get(read.table as usize).filter(|_| share < read.shares)
        else {
            return Err(unknown());
        };
        let schema = wire::decode_schema(read.columns).map_err(|_| unknown())?;
        let (batches, failures) =
            (spool.clone().share(schema, (share as usize, read.shares as usize)), self.failures.clone());
        let messages = batches.map(move |batch| match batch.and_then(|batch| wire::encode(&batch)) {
            Ok(batch) => Ok(ReadSpoolResponse { batch: Some(batch) }),
            Err(error) => Err(fail(&failures, error)),
        });
        Ok(Response::new(stream::iter(messages.chain([Ok(ReadSpoolResponse { batch: None })])).boxed()))
    }

    async fn deliver(
        &self,
        request: Request<Streaming<DeliverRequest>>,
    ) -> Result<Response<DeliverResponse>, Status> {
        let (mut messages, mut rows) =
            (request.into_inner(), Spool::new(&self.spools.0, self.spools.1.clone()));
        while let Some(batch) = messages.message().await?.ok_or_else(wire::cut_short)?.batch {
            wire::decode(batch)
                .and_then(|batch| rows.push(batch))
                .map_err(|error| fail(&self.failures, error))?;
        }
        self.gathered().rows = Some(rows);
        Ok(Response::new(DeliverResponse {}))
    }

    async fn report(&self, request: Request<ReportRequest>) -> Result<Response<ReportResponse>, Status> {
        let (mut report, mut gathered) = (request.into_inner(), self.gathered());
        if let Some(failure) = report.failure.take() {
            self.failures.send(error_of(failure)).ok();
        } else if report.unreachable == self.executor {
            return Err(Status::unavailable("This executor cannot get the driver's shuffle files"));
        } else if !report.unreachable.is_empty() {
            self.joined().get(&report.unreachable).into_iter().for_each(CancellationToken::cancel);
            // Ballista may not have needed those files when it first heard of the loss.
            drop(Membership(self.scheduler.clone(), report.unreachable));
        } else if !self.ended.is_cancelled() {
            *gathered.tasks.entry(report.address.clone()).or_default() += 1;
            let (known, counters) = (
                gathered.reports.entry((report.stage, report.partition)).or_default(),
                self.encoder.counters(),
            );
            known.progress = report.progress;
            for (number, count) in report.counts {
                let earlier = known.counts.entry(number).or_default();
                let more = count.saturating_sub(*earlier);
                *earlier += more;
                counters.get(number as usize).into_iter().for_each(|own| _ = own.fetch_add(more, Relaxed));
            }
        }
        Ok(Response::new(ReportResponse {}))
    }
}
