//! The runs that this process drives, and the clock that they share.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Mutex;

use gristmill_proto::v1::PipelineRun;
use jiff::Timestamp;
use serde_json::{Map, Value};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::TaskTracker;

use crate::lock::lock;
use crate::record::{Report, RunRecord, TaskIndex};
use crate::scheduler::ChildState;

/// What a run's driver is told.
pub(super) enum Event {
    Task(TaskIndex, Box<Report>),
    /// For the ExecutePipeline at this position.
    Child(usize, ChildState),
    /// For the WebHook at this position. `taken` says whether it waits for this call.
    Callback {
        position: usize,
        token: String,
        body: Map<String, Value>,
        taken: oneshot::Sender<bool>,
    },
    Cancel,
    /// An earlier run of the same pipeline has ended, a simulated clock has moved, or the leader is stopping.
    Wake,
}

#[derive(Default)]
pub(crate) struct ActiveRuns {
    /// The oldest first.
    runs: Mutex<Vec<Handle>>,
    starting: [[tokio::sync::Mutex<()>; 16]; 16],
    /// Held from looking for the latest run of a group until its rerun is recorded.
    pub rerunning: tokio::sync::Mutex<()>,
    /// A clock that stands still while any run has work in hand, and otherwise jumps to the next
    /// time that one waits for.
    simulated: Option<Mutex<Timestamp>>,
    /// Under `gristmill run`, the children that nobody waits for.
    pub detached: Mutex<Vec<String>>,
    /// Each driver holds a token of it. Once it is closed, they stop as soon as all is saved.
    pub(super) drivers: TaskTracker,
    /// Counts the changes to the runs' views.
    pub changes: watch::Sender<u64>,
}

struct Handle {
    id: String,
    /// The factory and the pipeline.
    queue: (String, String),
    concurrency: Option<u32>,
    /// The ids of the runs above it, and then its own.
    lineage: Vec<String>,
    /// Its family's recursion has passed a limit.
    runs_away: bool,
    /// It has been told to stop, which its record may not say yet.
    is_cancelled: bool,
    /// Set while it waits only for a simulated clock, or for another run.
    rests_until: Option<Timestamp>,
    events: mpsc::UnboundedSender<Event>,
    view: watch::Receiver<PipelineRun>,
}

impl Handle {
    fn send(&mut self, event: Event) {
        self.rests_until = None;
        self.is_cancelled |= matches!(event, Event::Cancel);
        self.events.send(event).ok();
    }
}

fn queue_of(record: &RunRecord) -> (String, String) {
    (record.factory.clone(), record.pipeline.to_lowercase())
}

impl ActiveRuns {
    pub fn new(simulated: Option<Timestamp>) -> Self {
        Self { simulated: simulated.map(Mutex::new), ..Self::default() }
    }

    /// Held from looking for a run's id until the run is recorded. Few ids share one.
    pub(super) fn starting(&self, id: &str) -> &tokio::sync::Mutex<()> {
        let (locks, hash) =
            (self.starting.as_flattened(), BuildHasherDefault::<DefaultHasher>::new().hash_one(id));
        &locks[hash as usize % locks.len()]
    }

    pub fn now(&self) -> Timestamp {
        self.simulated.as_ref().map_or_else(Timestamp::now, |time| *lock(time))
    }

    pub fn count(&self) -> usize {
        lock(&self.runs).len()
    }

    pub fn watch(&self, id: &str) -> Option<watch::Receiver<PipelineRun>> {
        lock(&self.runs).iter().find(|run| run.id == id).map(|run| run.view.clone())
    }

    /// `None` for a run that is not driven here.
    pub(super) fn is_cancelled(&self, id: &str) -> Option<bool> {
        lock(&self.runs).iter().find(|run| run.id == id).map(|run| run.is_cancelled)
    }

    /// Until its driver has stopped.
    pub async fn await_end(&self, id: &str) {
        if let Some(mut view) = self.watch(id) {
            while view.changed().await.is_ok() {}
        }
    }

    pub async fn suspend(&self) {
        self.drivers.close();
        lock(&self.runs).iter_mut().for_each(|run| run.send(Event::Wake));
        self.drivers.wait().await;
    }

    pub fn is_suspended(&self) -> bool {
        self.drivers.is_closed()
    }

    pub fn cancel(&self, id: &str) {
        self.send(id, Event::Cancel);
    }

    /// Whether a WebHook waits for this call. The answer comes once the call is recorded.
    pub async fn call_back(
        &self,
        id: &str,
        position: usize,
        token: String,
        body: Map<String, Value>,
    ) -> bool {
        let (taken, answer) = oneshot::channel();
        self.send(id, Event::Callback { position, token, body, taken });
        answer.await.unwrap_or(false)
    }

    pub(super) fn send(&self, id: &str, event: Event) {
        if let Some(run) = lock(&self.runs).iter_mut().find(|run| run.id == id) {
            run.send(event);
        }
    }

    /// Also the children that nobody waits for, and theirs.
    pub(super) fn cancel_below(&self, id: &str) {
        let is_below = |run: &&mut Handle| run.id != id && run.lineage.iter().any(|above| above == id);
        lock(&self.runs).iter_mut().filter(is_below).for_each(|run| run.send(Event::Cancel));
    }

    /// How many earlier runs of the same pipeline have not ended.
    pub(super) fn ahead_of(&self, record: &RunRecord) -> usize {
        let queue = queue_of(record);
        lock(&self.runs).iter().take_while(|run| run.id != record.id).filter(|run| run.queue == queue).count()
    }

    /// Whether the family below `root` may not recurse. Once it has passed a limit it never may
    /// again, since each of its branches would otherwise go down to that limit in turn.
    pub(super) fn runs_away(&self, root: &str, is_too_deep: bool, largest: usize) -> bool {
        let mut runs = lock(&self.runs);
        let mut family: Vec<_> = runs.iter_mut().filter(|run| run.lineage[0] == root).collect();
        let runs_away = is_too_deep || family.len() >= largest || family.iter().any(|run| run.runs_away);
        family.iter_mut().for_each(|run| run.runs_away = runs_away);
        runs_away
    }

    /// Says that a run is about to wait, and tells whether the clock is simulated.
    pub(super) fn rest(&self, id: &str, until: Timestamp, is_idle: impl FnOnce() -> bool) -> bool {
        if self.simulated.is_some() {
            let mut runs = lock(&self.runs);
            if let Some(run) = runs.iter_mut().find(|run| run.id == id) {
                run.rests_until = is_idle().then_some(until);
            }
            self.move_clock(&mut runs);
        }
        self.simulated.is_some()
    }

    fn move_clock(&self, runs: &mut [Handle]) {
        // `None` is less than any time, so one busy run holds the clock.
        let next =
            runs.iter().map(|run| run.rests_until).min().flatten().filter(|next| *next != Timestamp::MAX);
        if let (Some(clock), Some(next)) = (&self.simulated, next) {
            *lock(clock) = next;
            runs.iter_mut().filter(|run| run.rests_until == Some(next)).for_each(|run| run.send(Event::Wake));
        }
    }

    pub(super) fn add(
        &self,
        record: &RunRecord,
        concurrency: Option<u32>,
        events: mpsc::UnboundedSender<Event>,
        view: watch::Receiver<PipelineRun>,
    ) {
        let (id, queue) = (record.id.clone(), queue_of(record));
        let lineage = record.callers.iter().map(|caller| caller.run_id.clone()).chain([id.clone()]).collect();
        lock(&self.runs).push(Handle {
            id,
            queue,
            concurrency,
            lineage,
            runs_away: false,
            is_cancelled: false,
            rests_until: None,
            events,
            view,
        });
    }

    pub(super) fn remove(&self, record: &RunRecord) {
        let (mut runs, queue) = (lock(&self.runs), queue_of(record));
        runs.retain(|run| run.id != record.id);
        // Each of these has just come within its limit.
        let admitted = (1..)
            .zip(runs.iter_mut().filter(|run| run.queue == queue))
            .filter(|(rank, run)| run.concurrency == Some(*rank));
        admitted.for_each(|(_, run)| run.send(Event::Wake));
        self.move_clock(&mut runs);
    }
}
