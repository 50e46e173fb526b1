//! The memory that a transformer's flows share.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use datafusion::common::resources_err;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{
    FairSpillPool, GreedyMemoryPool, MemoryConsumer, MemoryPool, MemoryReservation,
};
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};

/// A thread's first pass of an aggregate hands its groups on when it is refused memory. Beyond this size its table
/// is slow, since it misses the processor's caches, and it takes what the last pass needs.
const PARTIAL_AGGREGATE: usize = 4 << 20;

/// With less for each thread, a sort could not merge what it has spilled.
const LEAST_FOR_A_THREAD: usize = 128 << 20;

/// A quarter holds spooled rows, and the rest is for sorts, joins and aggregates. Both spill to `TMPDIR`.
#[derive(Clone)]
pub(crate) struct Budget {
    pub bytes: usize,
    pub spools: Arc<dyn MemoryPool>,
    pub operators: Arc<dyn MemoryPool>,
}

impl Budget {
    pub fn new(bytes: usize) -> Self {
        let operators = Overdraft {
            pool: FairSpillPool::new(bytes - bytes / 4),
            each: bytes / 16,
            most: bytes + bytes / 4,
        };
        Self { bytes, spools: Arc::new(GreedyMemoryPool::new(bytes / 4)), operators: Arc::new(operators) }
    }

    pub fn threads(&self) -> usize {
        std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(self.bytes / LEAST_FOR_A_THREAD)
            .max(1)
    }

    /// The engine spills into `folder`, or else into one of its own in `TMPDIR`.
    pub fn runtime(&self, folder: Option<&Path>) -> Result<Arc<RuntimeEnv>> {
        let runtime = RuntimeEnvBuilder::new()
            .with_memory_pool(self.operators.clone())
            .with_max_temp_directory_size(u64::MAX);
        folder.into_iter().fold(runtime, RuntimeEnvBuilder::with_temp_file_path).build_arc()
    }
}

/// An operator that starts late finds the pool full, and cannot make the others spill. So each may have
/// the little that it needs to work at all, until the pool holds `most`.
#[derive(Debug)]
struct Overdraft {
    pool: FairSpillPool,
    each: usize,
    most: usize,
}

impl fmt::Display for Overdraft {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.pool.fmt(f)
    }
}

impl MemoryPool for Overdraft {
    fn name(&self) -> &str {
        "overdraft"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.pool.register(consumer);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.pool.unregister(consumer);
    }

    fn grow(&self, reservation: &MemoryReservation, more: usize) {
        self.pool.grow(reservation, more);
    }

    fn shrink(&self, reservation: &MemoryReservation, less: usize) {
        self.pool.shrink(reservation, less);
    }

    fn try_grow(&self, reservation: &MemoryReservation, more: usize) -> Result<()> {
        if reservation.size() > PARTIAL_AGGREGATE
            && reservation.consumer().name().starts_with("PartialHashAggregate")
        {
            return resources_err!("A partial aggregate has enough groups to pass on.");
        }
        self.pool.try_grow(reservation, more).or_else(|refusal| {
            let is_allowed = reservation.size() + more <= self.each && self.reserved() + more <= self.most;
            is_allowed.then(|| self.grow(reservation, more)).ok_or(refusal)
        })
    }

    fn reserved(&self) -> usize {
        self.pool.reserved()
    }
}
