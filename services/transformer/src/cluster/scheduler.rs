//! Ballista's scheduler, for one job.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpc;
use ballista_core::serde::protobuf::{
    ExecutorStoppedParams, PollWorkParams, PollWorkResult, job_status::Status,
};
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::metrics::NoopMetricsCollector;
use ballista_scheduler::scheduler_server::SchedulerServer;
use ballista_scheduler::state::execution_stage::ExecutionStage;
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use gristmill_connector_api::{Error, Result};
use tokio::sync::mpsc;
use tonic::Response;
use tonic::server::Grpc;
use tonic::service::Routes;
use tonic_prost::ProstCodec;

use super::codec::{self, Encoder};
use super::threads::{Threads, crashed};

/// A busy executor polls every five seconds. Most losses show sooner, as a stream that closes.
const LEAST_PATIENCE: Duration = Duration::from_secs(15);
/// A job that has no task for so many seconds will never have one. Ballista 55 can come to that after two losses.
const IDLE_SECONDS: u32 = 5;
pub(super) const STUCK: &str = "JobStuck";

type Server = SchedulerServer<LogicalPlanNode, PhysicalPlanNode>;

/// Ballista's answer, in which each task has its partition of the input after those of its output.
async fn poll(
    server: Server,
    mut request: tonic::Request<PollWorkParams>,
) -> Result<Response<PollWorkResult>, tonic::Status> {
    // A plan can hold a whole cache. An executor that was given a task polls again at once.
    request.get_mut().num_free_vcores = request.get_ref().num_free_vcores.min(1);
    let mut answer = server.poll_work(request).await?.into_inner();
    let Some(job) = job_of(&server) else { return Ok(Response::new(PollWorkResult::default())) };
    let graph = job.execution_graph.read().await;
    // The tasks of a stage that has been rolled back meanwhile are of no use.
    answer.tasks.retain_mut(|task| match graph.stages().get(&(task.stage_id as usize)) {
        Some(ExecutionStage::Running(stage))
            if stage.stage_attempt_num == task.stage_attempt_num as usize =>
        {
            let known = stage.task_infos.get(task.task_id as usize);
            let partition = known.and_then(|own| own.global_input_partition_ids.first());
            partition.inspect(|own| task.global_output_partition_ids.push(**own as u32)).is_some()
        }
        _ => false,
    });
    Ok(Response::new(answer))
}

fn job_of(server: &Server) -> Option<JobInfoCache> {
    server.state.task_manager.get_running_job_cache().values().next().cloned()
}

pub(super) struct Scheduler {
    server: Server,
    threads: Threads,
}

impl Scheduler {
    pub async fn start(encoder: Arc<Encoder>, lease: Duration) -> Result<Self> {
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            executor_timeout_seconds: lease.max(LEAST_PATIENCE).as_secs(),
            min_ready_executors: 2,
            expire_dead_executor_interval_seconds: 1,
            // It would dial without a token. An executor stops when its membership ends.
            override_create_grpc_client_endpoint: Some(Arc::new(|_| Err("No executor is dialled.".into()))),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_memory(
            "",
            Arc::new(default_session_builder),
            Arc::new(default_config_producer),
        );
        let (codec, metrics) = (codec::for_ballista(encoder), Arc::new(NoopMetricsCollector::default()));
        let (mut server, threads) =
            (SchedulerServer::new(String::new(), cluster, codec, config.into(), metrics), Threads::new()?);
        let server = threads.handle.spawn(async move { server.init().await.map(|()| server) });
        Ok(Self { server: server.await.map_err(crashed)?.map_err(crashed)?, threads })
    }

    /// Its other calls would let a caller run plans of its own.
    pub fn routes(&self) -> Routes {
        let (server, threads) = (self.server.clone(), self.threads.handle.clone());
        let answer = tower::service_fn(move |request| {
            let polling = threads.spawn(poll(server.clone(), request));
            async { polling.await.map_err(|_| tonic::Status::unavailable("The job has ended"))? }
        });
        let poll =
            async move |request: Request| Grpc::new(ProstCodec::default()).unary(answer, request).await;
        Router::new().route("/ballista.protobuf.SchedulerGrpc/PollWork", axum::routing::post(poll)).into()
    }

    /// Resolves once two executors have bound the flow, and ask for tasks.
    pub async fn await_executors(&self) {
        while !self.server.is_ready() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Its tasks, and those whose files it had, run again.
    pub fn lose(&self, executor_id: String) {
        let (server, stopped) =
            (self.server.clone(), ExecutorStoppedParams { executor_id, reason: String::new() });
        self.threads.handle.spawn(async move { server.executor_stopped(tonic::Request::new(stopped)).await });
    }

    pub async fn run(&self, plan: Arc<dyn ExecutionPlan>, config: SessionConfig) -> Result<()> {
        let (session, (subscriber, mut states)) =
            (SessionContext::new_with_config(config).into(), mpsc::channel(16));
        self.server.submit_physical_plan("", session, plan, Some(subscriber)).await.map_err(crashed)?;
        let mut idle = 0;
        while idle < IDLE_SECONDS {
            match tokio::time::timeout(Duration::from_secs(1), states.recv())
                .await
                .map(|state| state.map(|own| own.status))
            {
                Ok(Some(Some(Status::Successful(_)))) => return Ok(()),
                Ok(Some(Some(Status::Failed(job)))) => return Err(crashed(job.error)),
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(_) => idle = if self.has_tasks().await { 0 } else { idle + 1 },
            }
        }
        Err(Error::system(STUCK, "Ballista has no task left, and no result."))
    }

    async fn has_tasks(&self) -> bool {
        let Some(job) = job_of(&self.server) else { return true };
        let graph = job.execution_graph.read().await;
        let is_ready = |stage: &ExecutionStage| matches!(stage, ExecutionStage::Resolved(_));
        graph.available_tasks() > 0
            || !graph.running_tasks().is_empty()
            || graph.stages().values().any(is_ready)
    }
}
