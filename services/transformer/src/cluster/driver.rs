//! Runs the jobs of one flow, from the transformer that has it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::prelude::SessionConfig;
use gristmill_connector_api::{Context, Error, Fault, Meter, Result};
use gristmill_proto::LARGEST_MESSAGE;
use gristmill_proto::v1::transformer_service_server::TransformerServiceServer;
use gristmill_proto::v1::{self, JoinResponse};
use gristmill_worker::Assignment;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::codec::Encoder;
use super::ends::EndExec;
use super::executor::{Executor, FileTables};
use super::scheduler::{STUCK, Scheduler};
use super::service::Service;
use super::threads::crashed;
use super::{Cluster, Functions, JobTable, wire};
use crate::engine::{OUT_OF_MEMORY, Sizes};
use crate::spool::Spool;

/// How long a job waits for a second executor.
const PATIENCE: Duration = Duration::from_secs(20);

pub(crate) struct Driver {
    cluster: Cluster,
    assignment: Assignment,
    /// The sources'.
    meter: Arc<Meter>,
    /// How many it can expect, with its own.
    pub executors: usize,
    started: jiff::Timestamp,
    /// What the binder was told so far. `None` was a failure.
    answers: Mutex<Vec<Option<RecordBatch>>>,
    /// How many each transformer has run, by its address.
    tasks: Mutex<BTreeMap<String, u64>>,
    has_given_up: AtomicBool,
}

#[derive(Clone)]
pub(crate) struct Job {
    pub plan: Arc<dyn ExecutionPlan>,
    pub config: SessionConfig,
    pub functions: Arc<Functions>,
    pub tables: Vec<JobTable>,
    pub sizes: Arc<Sizes>,
}

/// Dropping it dismisses the executors.
struct Enlistment<'a>(&'a Assignment);

impl Drop for Enlistment<'_> {
    fn drop(&mut self) {
        self.0.want_executors(None);
    }
}

impl Driver {
    pub fn new(
        cluster: Cluster,
        assignment: &Assignment,
        reading: &Context,
        executors: usize,
        started: jiff::Timestamp,
    ) -> Self {
        let ((answers, tasks, has_given_up), meter) = (Default::default(), reading.meter.clone());
        Self {
            cluster,
            assignment: assignment.clone(),
            meter,
            executors,
            started,
            answers,
            tasks,
            has_given_up,
        }
    }

    fn answers(&self) -> MutexGuard<'_, Vec<Option<RecordBatch>>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note(&self, answer: Option<RecordBatch>) {
        self.answers().push(answer);
    }

    /// Whether a plan that reads so much is worth a job.
    pub fn takes(&self, bytes: usize) -> bool {
        bytes >= self.cluster.least && !self.has_given_up.load(Relaxed)
    }

    pub fn into_tasks(self) -> BTreeMap<String, u64> {
        self.tasks.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// The job's rows, or `None` if it has failed for a cause that this process alone may not meet.
    pub async fn run(&self, job: Job) -> Result<Option<Spool>> {
        let mut ended = self.attempt(job.clone()).await;
        if ended.as_ref().is_err_and(|error| error.code == STUCK) {
            ended = self.attempt(job).await;
        }
        match ended {
            Err(error) if error.fault == Fault::System || error.code == OUT_OF_MEMORY => {
                self.meter.warn(format!("The flow went on in one transformer. {}", error.message));
                self.has_given_up.store(true, Relaxed);
                Ok(None)
            }
            rows => rows.map(Some),
        }
    }

    async fn attempt(&self, Job { plan, config, functions, tables, sizes }: Job) -> Result<Spool> {
        let (Cluster { peers, budget, .. }, (failures, mut failed)) =
            (&self.cluster, mpsc::unbounded_channel());
        let files = (0..).zip(&tables).filter_map(|(number, table)| match table {
            JobTable::Files(files) => Some((number, files.clone())),
            JobTable::Spool(_) => None,
        });
        let files: FileTables = files.collect();
        let encoder = Arc::new(Encoder { functions: functions.clone(), tables, counters: Mutex::default() });
        let scheduler = Arc::new(Scheduler::start(encoder.clone(), peers.network.lease).await?);
        let place =
            v1::Scheduler { address: peers.address.clone(), pass: Uuid::new_v4().simple().to_string() };
        let executor = Executor::new(&self.cluster, &place)?;
        let service = Arc::new(Service {
            scheduler: Arc::downgrade(&scheduler),
            encoder,
            briefing: self.briefing(&functions, &files)?,
            spools: (budget.clone(), sizes),
            executor: executor.id.clone(),
            joined: Mutex::default(),
            failures,
            ended: CancellationToken::new(),
            gathered: Mutex::default(),
        });
        let _end = service.ended.clone().drop_guard();
        let own =
            TransformerServiceServer::from_arc(service.clone()).max_decoding_message_size(LARGEST_MESSAGE);
        let _served =
            peers.serve(&place.pass, executor.with_shuffle_files(scheduler.routes().add_service(own)));
        let _enlistment = Enlistment(&self.assignment);
        self.assignment.want_executors(Some(place.clone()));

        let executing = async { executor.run(functions, files, executor.join().await?.1).await };
        let scheduling = async {
            if tokio::time::timeout(PATIENCE, scheduler.await_executors()).await.is_err() {
                let message = format!(
                    "No other transformer has joined it at {}. Check --advertise and their logs.",
                    peers.address
                );
                return Err(Error::system("TransformerUnreachable", message));
            }
            scheduler.run(EndExec::delivering(plan), config).await
        };
        let ended = tokio::select! {
            biased;
            Some(error) = failed.recv() => Err(error),
            ended = scheduling => ended,
            ended = executing => ended.and(Err(crashed("its executor has stopped."))),
        };
        let mut gathered = service.end();
        let rows = ended
            .and_then(|()| gathered.rows.take().ok_or_else(|| crashed("the job has delivered nothing.")));
        let rows = rows.inspect_err(|_| service.take_back(&gathered))?;
        for read in gathered.reports.into_values().filter_map(|report| report.progress) {
            self.meter.add_rows(read.rows_read);
            self.meter.add_bytes(read.bytes_read);
            read.warnings.into_iter().for_each(|warning| self.meter.warn(warning));
        }
        let mut tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        gathered.tasks.into_iter().for_each(|(address, count)| *tasks.entry(address).or_default() += count);
        Ok(rows)
    }

    fn briefing(&self, functions: &Functions, files: &FileTables) -> Result<JoinResponse> {
        let answer = |own: &Option<RecordBatch>| own.as_ref().map_or(Ok(Default::default()), wire::encode);
        Ok(JoinResponse {
            started: self.started.to_string(),
            answers: self.answers().iter().map(answer).collect::<Result<_>>()?,
            fingerprint: functions.fingerprint.clone(),
            tables: files
                .iter()
                .map(|(number, own)| Ok((*number, own.describe()?)))
                .collect::<Result<_>>()?,
        })
    }
}
