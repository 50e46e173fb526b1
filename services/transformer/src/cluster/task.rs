//! One of Ballista's tasks in an executor: what it reads, counts and delivers, and whose fault its failure is.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use async_trait::async_trait;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::QueryStageExecutor;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use futures::{SinkExt, StreamExt, TryFutureExt, TryStreamExt, future, stream};
use gristmill_connector_api::{Error, Fault, Meter};
use gristmill_proto::v1::transformer_service_client::TransformerServiceClient;
use gristmill_proto::v1::{DeliverRequest, Progress, ReadSpoolRequest, ReportRequest, Scheduler};
use gristmill_proto::{Connection, LARGEST_MESSAGE};
use tokio::sync::mpsc;

use super::codec::external;
use super::ends::Read;
use super::executor::FileTables;
use super::shuffle::Unreachable;
use super::threads::crashed;
use super::{Peers, wire};
use crate::engine::{Batches, OUT_OF_MEMORY, failure};

/// Any executor would meet it. A source's failure, or a lack of memory, may lie with one machine.
pub(super) fn is_fault_of_flow(error: &Error) -> bool {
    error.fault == Fault::User && error.side.is_none() && !error.retryable && error.code != OUT_OF_MEMORY
}

pub(super) fn driver(connection: Connection) -> TransformerServiceClient<Connection> {
    TransformerServiceClient::new(connection).max_decoding_message_size(LARGEST_MESSAGE)
}

/// What the tasks of one executor share.
pub(super) struct Link {
    pub peers: Peers,
    pub scheduler: Scheduler,
    /// For short calls.
    pub connection: Connection,
    pub files: FileTables,
    /// The first failure ends the executor.
    pub failures: mpsc::UnboundedSender<Error>,
}

pub(super) struct Task {
    pub link: Arc<Link>,
    counters: Mutex<BTreeMap<u32, Arc<AtomicU64>>>,
    meter: Arc<Meter>,
    /// The first of its plan.
    error: OnceLock<Arc<DataFusionError>>,
}

impl Task {
    pub fn new(link: Arc<Link>) -> Arc<Self> {
        Arc::new(Self { link, counters: Mutex::default(), meter: Arc::default(), error: OnceLock::new() })
    }

    fn counters(&self) -> MutexGuard<'_, BTreeMap<u32, Arc<AtomicU64>>> {
        self.counters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn counter(&self, number: u32) -> Arc<AtomicU64> {
        self.counters().entry(number).or_default().clone()
    }

    pub fn note(&self, error: DataFusionError) -> DataFusionError {
        DataFusionError::Shared(self.error.get_or_init(|| error.into()).clone())
    }

    fn connect(&self) -> Result<TransformerServiceClient<Connection>, Error> {
        self.link.peers.connect(&self.link.scheduler.address, &self.link.scheduler.pass).map(driver)
    }

    pub fn read(&self, Read { wire: read, schema, filter }: &Read, share: u32) -> Batches {
        if let Some(files) = self.link.files.get(&read.table) {
            let counts = (self.meter.clone(), self.counter(read.counter));
            return files.clone().share(
                (schema.clone(), filter.clone()),
                (share as usize, read.shares as usize),
                counts,
            );
        }
        let (client, request) = (self.connect(), ReadSpoolRequest { read: Some(read.clone()), share });
        let opening = async move {
            let messages = client?.read_spool(request).await.map_err(wire::broken)?.into_inner();
            Ok(stream::try_unfold(messages, async |mut messages| {
                let message = messages
                    .message()
                    .await
                    .and_then(|own| own.ok_or_else(wire::cut_short))
                    .map_err(wire::broken)?;
                Ok(message.batch.map(wire::decode).transpose()?.map(|batch| (batch, messages)))
            }))
        };
        opening.try_flatten_stream().boxed()
    }

    pub async fn deliver(&self, mut rows: SendableRecordBatchStream) -> Result<(), DataFusionError> {
        let (mut client, (mut sender, messages)) =
            (self.connect().map_err(external)?, futures::channel::mpsc::channel(1));
        // If the driver stops listening, its reply says why.
        let sending = async move {
            while let Some(batch) = rows.try_next().await? {
                sender
                    .send(DeliverRequest { batch: Some(wire::encode(&batch).map_err(external)?) })
                    .await
                    .ok();
            }
            sender.send(DeliverRequest { batch: None }).await.ok();
            Ok(())
        };
        future::try_join(sending, client.deliver(messages).map_err(|status| external(wire::broken(status))))
            .await
            .map(drop)
    }

    async fn report(&self, request: ReportRequest) -> Result<(), Error> {
        driver(self.link.connection.clone()).report(request).await.map(drop).map_err(wire::broken)
    }

    fn counts(&self, stage: usize, partition: usize) -> ReportRequest {
        let read = self.meter.counts();
        ReportRequest {
            stage: stage as u32,
            partition: partition as u32,
            address: self.link.peers.address.clone(),
            counts: self.counters().iter().map(|(number, count)| (*number, count.load(Relaxed))).collect(),
            progress: Some(Progress {
                rows_read: read.rows,
                bytes_read: read.bytes,
                warnings: self.meter.warnings(),
                ..Progress::default()
            }),
            ..ReportRequest::default()
        }
    }
}

/// Ballista's own way to run a stage, and then the task's report.
pub(super) struct Reported {
    pub task: Arc<Task>,
    pub stage: usize,
    pub partition: usize,
    pub inner: Arc<dyn QueryStageExecutor>,
}

impl fmt::Debug for Reported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "stage {}", self.stage)
    }
}

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

fn unreachable(error: &DataFusionError) -> Option<&Unreachable> {
    let DataFusionError::External(cause) = error.find_root() else { return None };
    cause.downcast_ref()
}

#[async_trait]
impl QueryStageExecutor for Reported {
    /// A task that has lost its input tells the driver, which gives that executor up, and Ballista runs it again as
    /// one that was cancelled. Ballista would fail the whole job for any other error.
    async fn execute_query_stage(
        &self,
        id: usize,
        context: Arc<TaskContext>,
    ) -> Result<Vec<ShuffleWritePartition>, DataFusionError> {
        let written = self.inner.execute_query_stage(id, context).await;
        let ended = match (written, self.task.error.get()) {
            (Ok(files), _) => {
                self.task.report(self.task.counts(self.stage, self.partition)).await.map(|()| Ok(files))
            }
            (Err(_), Some(own)) if let Some(lost @ Unreachable(executor, ..)) = unreachable(own) => {
                tracing::warn!("{lost}");
                let request = ReportRequest { unreachable: executor.clone(), ..ReportRequest::default() };
                self.task.report(request).await.map(|()| Err(external(BallistaError::Cancelled)))
            }
            (Err(_), Some(own)) => Err(failure(DataFusionError::Shared(own.clone()))),
            (Err(error), None) => Err(crashed(error)),
        };
        match ended {
            Ok(ended) => ended,
            Err(error) => {
                self.task.link.failures.send(error).ok();
                future::pending().await
            }
        }
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        Vec::new()
    }
}
