//! Groups entities by partition into transactions that are as full as bounded memory allows.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, RandomState};

use tokio::time::Instant;

use super::encode::Entity;

const MOST_OPERATIONS: usize = 100;
/// The service allows 4 MiB.
const LARGEST_TRANSACTION: usize = 4_000_000;
const MOST_WAITING_BYTES: usize = 32 << 20;

pub(super) struct Transaction {
    pub entities: Vec<Entity>,
    /// A hash of each entity's two keys. A collision only makes a transaction wait.
    pub keys: HashSet<u64>,
    pub bytes: usize,
    opened: Instant,
}

pub(super) struct Batcher {
    /// `writeBatchSize`: with this many rows waiting, the oldest transaction goes as it is.
    most_waiting: usize,
    /// The transactions that are still filling, in the order in which they were opened.
    open: BTreeMap<u64, Transaction>,
    by_partition: HashMap<String, u64>,
    opened: u64,
    waiting: usize,
    waiting_bytes: usize,
    hasher: RandomState,
    /// To be sent in this order.
    pub ready: VecDeque<Transaction>,
}

/// What an entity adds to a request: its JSON, its keys percent-encoded in a URL, and headers.
fn request_size(entity: &Entity) -> usize {
    entity.json.len() + 3 * (entity.partition_key.len() + entity.row_key.len()) + 600
}

impl Batcher {
    pub fn new(most_waiting: usize) -> Self {
        Self {
            most_waiting,
            open: BTreeMap::new(),
            by_partition: HashMap::new(),
            opened: 0,
            waiting: 0,
            waiting_bytes: 0,
            hasher: RandomState::new(),
            ready: VecDeque::new(),
        }
    }

    pub fn push(&mut self, entity: Entity) {
        let (key, bytes) =
            (self.hasher.hash_one((&entity.partition_key, &entity.row_key)), request_size(&entity));
        // A transaction may touch an entity only once.
        let takes =
            |open: &Transaction| !open.keys.contains(&key) && open.bytes + bytes <= LARGEST_TRANSACTION;
        let id = match self.by_partition.get(&entity.partition_key).copied() {
            Some(id) if self.open.get(&id).is_some_and(takes) => id,
            unfit => {
                unfit.into_iter().for_each(|id| self.close(id));
                self.opened += 1;
                self.by_partition.insert(entity.partition_key.clone(), self.opened);
                self.opened
            }
        };
        let new =
            || Transaction { entities: Vec::new(), keys: HashSet::new(), bytes: 0, opened: Instant::now() };
        let transaction = self.open.entry(id).or_insert_with(new);
        transaction.entities.push(entity);
        transaction.keys.insert(key);
        transaction.bytes += bytes;
        (self.waiting, self.waiting_bytes) = (self.waiting + 1, self.waiting_bytes + bytes);
        if transaction.entities.len() == MOST_OPERATIONS {
            self.close(id);
        }
        while (self.waiting >= self.most_waiting || self.waiting_bytes > MOST_WAITING_BYTES)
            && self.close_oldest()
        {}
    }

    /// Since when a row has been waiting.
    pub fn oldest(&self) -> Option<Instant> {
        self.open.values().next().map(|transaction| transaction.opened)
    }

    /// False if nothing waits.
    pub fn close_oldest(&mut self) -> bool {
        self.open.keys().next().copied().inspect(|&id| self.close(id)).is_some()
    }

    fn close(&mut self, id: u64) {
        let Some(transaction) = self.open.remove(&id) else { return };
        self.by_partition.remove(&transaction.entities[0].partition_key);
        self.waiting -= transaction.entities.len();
        self.waiting_bytes -= transaction.bytes;
        self.ready.push_back(transaction);
    }
}

#[cfg(test)]
mod tests {
    use gristmill_rows::{RowPlace, Unit};

    use super::*;

    /// The size of each transaction, and how many were ready before the input ended.
    fn sizes(
        most_waiting: usize,
        value_size: usize,
        keys: impl Iterator<Item = (usize, usize)>,
    ) -> (Vec<usize>, usize) {
        let mut batcher = Batcher::new(most_waiting);
        for (partition, row) in keys {
            let json = vec![b'x'; value_size];
            let place = RowPlace { name: String::new(), unit: Unit::Row, position: 1, column: None };
            batcher.push(Entity {
                partition_key: partition.to_string(),
                row_key: row.to_string(),
                json,
                place,
            });
        }
        let early = batcher.ready.len();
        while batcher.close_oldest() {}
        (batcher.ready.iter().map(|transaction| transaction.entities.len()).collect(), early)
    }

    #[test]
    fn interleaved_partitions_fill_their_transactions() {
        assert_eq!(sizes(10_000, 1, (0..6000).map(|row| (row % 20, row))), (vec![100; 60], 60));
    }

    #[test]
    fn no_more_rows_wait_than_the_batch_size() {
        assert_eq!(sizes(50, 1, (0..200).map(|row| (row, row))), (vec![1; 200], 151));
        assert_eq!(sizes(7, 1, (0..16).map(|row| (0, row))).0, [7, 7, 2]);
    }

    #[test]
    fn a_repeated_key_or_the_size_limit_starts_another_transaction() {
        assert_eq!(sizes(10_000, 1, [(0, 1), (0, 2), (0, 1), (0, 3)].into_iter()).0, [2, 2]);
        assert_eq!(sizes(10_000, 900_000, (0..9).map(|row| (0, row))).0, [4, 4, 1]);
    }
}
