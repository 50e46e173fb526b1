//! Ballista's scheduler, for one job.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::{SchedulerGrpc, SchedulerGrpcServer};
use ballista_core::serde::protobuf::{ExecutorStoppedParams, job_status::Status};
use ballista_core::utils::{default_config_producer, default_session_builder};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::metrics::NoopMetricsCollector;
use ballista_scheduler::scheduler_server::SchedulerServer;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use gristmill_connector_api::Result;
use gristmill_proto::LARGEST_MESSAGE;
use tokio::sync::mpsc;
use tonic::service::Routes;
use tower::ServiceExt;

use super::codec::{self, Encoder};
use super::threads::{Threads, crashed};

/// A busy executor polls every five seconds. Most losses show sooner, as a stream that closes.
const LEAST_PATIENCE: Duration = Duration::from_secs(15);
/// How often a stage may lose its input.
const STAGE_FAILURES: usize = 10;

pub(super) struct Scheduler {
    server: SchedulerServer<LogicalPlanNode, PhysicalPlanNode>,
    threads: Threads,
}

impl Scheduler {
    pub async fn start(encoder: Arc<Encoder>, lease: Duration) -> Result<Self> {
        let config = SchedulerConfig {
            scheduling_policy: TaskSchedulingPolicy::PullStaged,
            executor_timeout_seconds: lease.max(LEAST_PATIENCE).as_secs(),
            expire_dead_executor_interval_seconds: 1,
            stage_max_failures: STAGE_FAILURES,
            // It would dial without a token. An executor stops when its membership ends.
            override_create_grpc_client_endpoint: Some(Arc::new(|_| Err("No executor is dialled.".into()))),
            ..SchedulerConfig::default()
        };
        let cluster = BallistaCluster::new_memory("", Arc::new(default_session_builder), Arc::new(default_config_producer));
        let (codec, metrics) = (codec::for_ballista(encoder), Arc::new(NoopMetricsCollector::default()));
        let (mut server, threads) = (SchedulerServer::new(String::new(), cluster, codec, config.into(), metrics), Threads::new()?);
        let server = threads.handle.spawn(async move { server.init().await.map(|()| server) });
        Ok(Self { server: server.await.map_err(crashed)?.map_err(crashed)?, threads })
    }

    /// Its other calls would let a caller run plans of its own.
    pub fn routes(&self) -> Routes {
        let service = SchedulerGrpcServer::new(self.server.clone()).max_decoding_message_size(LARGEST_MESSAGE);
        let threads = self.threads.handle.clone();
        let poll = async move |request: Request| {
            let answer = threads.spawn(service.oneshot(request)).await;
            answer.map_or_else(|_| tonic::Status::unavailable("The job has ended").into_http(), |Ok(answer)| answer)
        };
        Router::new().route("/ballista.protobuf.SchedulerGrpc/PollWork", axum::routing::post(poll)).into()
    }

    /// Its tasks, and those whose files it had, run again.
    pub fn lose(&self, executor_id: String) {
        let (server, stopped) = (self.server.clone(), ExecutorStoppedParams { executor_id, reason: String::new() });
        self.threads.handle.spawn(async move { server.executor_stopped(tonic::Request::new(stopped)).await });
    }

    pub async fn run(&self, plan: Arc<dyn ExecutionPlan>, config: SessionConfig) -> Result<()> {
        let (session, (subscriber, mut states)) = (SessionContext::new_with_config(config).into(), mpsc::channel(16));
        self.server.submit_physical_plan("", session, plan, Some(subscriber)).await.map_err(crashed)?;
        while let Some(state) = states.recv().await {
            match state.status {
                Some(Status::Successful(_)) => return Ok(()),
                Some(Status::Failed(job)) => return Err(crashed(job.error)),
                _ => {}
            }
        }
        Err(crashed("the job has no result."))
    }
}
