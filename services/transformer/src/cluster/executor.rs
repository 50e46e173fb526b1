//! Ballista's executor, for one job.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::execution_plans::ShuffleReaderExec;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::ExecutorRegistration;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::scheduler::{ExecutorOperatingSystemSpecification, ExecutorSpecification};
use ballista_core::{BALLISTA_PROTOCOL_VERSION, JobId};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use ballista_executor::metrics::LoggingMetricsCollector;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::DataFusionError;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use datafusion::prelude::SessionConfig;
use gristmill_connector_api::{Error, Result};
use gristmill_proto::Connection;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{JoinRequest, JoinResponse, ReportRequest, Scheduler};
use gristmill_worker::{Assignment, outcome_of};
use tokio::sync::mpsc;
use tonic::Streaming;
use tonic::service::Routes;
use uuid::Uuid;

use super::codec::{self, Decoder};
use super::ends::{End, EndExec};
use super::folder::WorkFolder;
use super::task::{Link, Reported, driver};
use super::threads::{Threads, crashed};
use super::{Cluster, Functions, shuffle, wire};
use crate::engine::failure;
use crate::source::Files;

/// By their numbers.
pub(super) type FileTables = HashMap<u32, Arc<Files>>;

pub(super) struct Executor<'a> {
    cluster: &'a Cluster,
    scheduler: &'a Scheduler,
    pub id: String,
    /// Its polls share this with its membership. Ballista would never learn of a poll that was lost, so the break
    /// that loses one must end the executor.
    connection: Connection,
    folder: Arc<WorkFolder>,
}

impl<'a> Executor<'a> {
    pub fn new(cluster: &'a Cluster, scheduler: &'a Scheduler) -> Result<Self> {
        let parent = std::env::temp_dir();
        let folder = WorkFolder::new(&parent).map_err(|cause| {
            Error::system(
                "ScratchFailed",
                format!("Cannot keep shuffle files in '{}': {cause}. Set TMPDIR.", parent.display()),
            )
        })?;
        let connection = cluster.peers.connect(&scheduler.address, &scheduler.pass)?;
        Ok(Self { cluster, scheduler, id: Uuid::new_v4().to_string(), connection, folder: Arc::new(folder) })
    }

    fn folder(&self) -> String {
        self.folder.path().to_string_lossy().into_owned()
    }

    pub fn with_shuffle_files(&self, routes: Routes) -> Routes {
        routes.add_service(FlightServiceServer::new(BallistaFlightService::new(self.folder())))
    }

    /// It is a member of the job while the stream is open.
    pub async fn join(&self) -> Result<(JoinResponse, Streaming<JoinResponse>)> {
        let joining = async {
            let request = JoinRequest { executor: self.id.clone() };
            let mut membership = driver(self.connection.clone()).join(request).await?.into_inner();
            Ok((membership.message().await?.ok_or_else(wire::cut_short)?, membership))
        };
        joining.await.map_err(wire::broken)
    }

    /// Runs tasks until the job ends or one of them fails. Dropping it stops them.
    pub async fn run(
        &self,
        functions: Arc<Functions>,
        files: FileTables,
        mut membership: Streaming<JoinResponse>,
    ) -> Result<()> {
        let (Cluster { peers, budget, .. }, (failures, mut failed)) =
            (self.cluster, mpsc::unbounded_channel());
        let (scheduler, connection) = (self.scheduler.clone(), self.connection.clone());
        let link = Link { peers: peers.clone(), scheduler, connection, files, failures };
        let decoder = Arc::new(Decoder::new(functions, Arc::new(link)));
        let registration = ExecutorRegistration {
            id: self.id.clone(),
            // Only our own client dials it.
            host: Some(peers.address.clone()),
            specification: Some(ExecutorSpecification::default().with_vcores(budget.threads() as u32).into()),
            os_info: Some(ExecutorOperatingSystemSpecification::default().into()),
            ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
            ..ExecutorRegistration::default()
        };
        let (runtime, folder) =
            (budget.runtime(Some(self.folder.path())).map_err(failure)?, self.folder.clone());
        // A plan must reach files only through a source, which keeps to --allow-folder.
        runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref()).map_err(failure)?;
        let executor = ballista_executor::executor::Executor::new(
            registration,
            &self.folder(),
            Arc::new(move |_| Ok(runtime.clone())),
            // The folder goes only once the last task has stopped.
            Arc::new(move || SessionConfig::new_with_ballista().with_extension(folder.clone())),
            Arc::default(),
            Arc::new(LoggingMetricsCollector::default()),
            budget.threads(),
            Arc::new(Stages { decoder: decoder.clone(), count: 0.into() }),
        );
        // A task that it refused would count as running for ever.
        let client = SchedulerGrpcClient::new(self.connection.clone()).max_decoding_message_size(usize::MAX);
        let threads = Threads::new()?;
        let polls = poll_loop(
            client,
            Arc::new(executor),
            codec::for_ballista(decoder),
            None,
            None,
            ExecutorHealth::new(),
        );
        tokio::select! {
            biased;
            closed = membership.message() => closed.map(drop).map_err(wire::broken),
            Some(error) = failed.recv() => Err(error),
            ended = threads.handle.spawn(polls) => ended.map_err(crashed)?.map_err(crashed),
        }
    }

    pub async fn report_failure(&self, assignment: &Assignment, error: Error) -> Result<()> {
        let Outcome::Failure(failure) = assignment.redacted(outcome_of(Err(error))) else { return Ok(()) };
        let request = ReportRequest { failure: Some(failure), ..ReportRequest::default() };
        driver(self.connection.clone()).report(request).await.map(drop).map_err(wire::broken)
    }
}

struct Stages {
    decoder: Arc<Decoder>,
    /// Of the tasks so far.
    count: AtomicU32,
}

impl ExecutionEngine for Stages {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        _: usize,
        mut partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>, DataFusionError> {
        let (task, partition) = (self.decoder.finish(), partitions.pop().unwrap_or_default());
        let id = shuffle::file_id(partition, self.count.fetch_add(1, Relaxed));
        let plan = plan.transform_up(|node| match node.downcast_ref::<ShuffleReaderExec>() {
            Some(reader) => shuffle::fetching(reader, &task).map(Transformed::yes),
            None => Ok(Transformed::no(node)),
        })?;
        let stage_plan = EndExec::over(plan.data.children()[0].clone(), End::Stage, Some(task.clone()));
        let plan = replace_children_if_necessary(plan.data, vec![stage_plan])?;
        let inner = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, id, partitions, plan, folder, config)?;
        Ok(Arc::new(Reported { task, stage, partition, inner }))
    }
}
