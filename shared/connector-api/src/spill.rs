//! Lists of any length within one task, such as a million files' names.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::source::mismatched_versions;
use crate::{Result, Scratch};

/// A merge holds one page of each run.
const PAGE: usize = 64;
const RUN: usize = 4096;

/// What a long list can hold.
pub trait Record: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {}
impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> Record for T {}

/// A list that holds only its last page in memory.
pub struct SpillList<T> {
    scratch: Arc<Scratch>,
    pages: Vec<Range<u64>>,
    last: Vec<T>,
}

impl<T> Default for SpillList<T> {
    fn default() -> Self {
        Self::on(Arc::default())
    }
}

impl<T> SpillList<T> {
    fn on(scratch: Arc<Scratch>) -> Self {
        Self { scratch, pages: Vec::new(), last: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.pages.len() * PAGE + self.last.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl<T: Record> SpillList<T> {
    /// It has the item even after an error.
    pub fn push(&mut self, item: T) -> Result<()> {
        self.last.push(item);
        if let Some(page) = self.last.get(..PAGE) {
            self.pages.push(self.scratch.append(&serde_json::to_vec(page).map_err(mismatched_versions)?)?);
            self.last.drain(..PAGE);
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = Result<T>> + Send + '_ {
        let read = |page: &Range<u64>| {
            serde_json::from_slice::<Vec<T>>(&self.scratch.read(page.clone())?).map_err(mismatched_versions)
        };
        self.pages.iter().map(read).flatten_ok().chain(self.last.iter().cloned().map(Ok))
    }
}

/// A list that is read in its items' order.
pub struct ExternalSort<T> {
    scratch: Arc<Scratch>,
    runs: Vec<SpillList<T>>,
    last: Vec<T>,
}

impl<T> Default for ExternalSort<T> {
    fn default() -> Self {
        Self { scratch: Arc::default(), runs: Vec::new(), last: Vec::new() }
    }
}

impl<T: Record + Ord> ExternalSort<T> {
    pub fn push(&mut self, item: T) -> Result<()> {
        self.last.push(item);
        if self.last.len() >= RUN {
            self.last.sort_unstable();
            let run = self.runs.push_mut(SpillList::on(self.scratch.clone()));
            self.last.drain(..).try_for_each(|item| run.push(item))?;
        }
        Ok(())
    }

    pub fn sorted(&mut self) -> impl Iterator<Item = Result<T>> + Send + '_ {
        self.last.sort_unstable();
        // An error comes as soon as it is met.
        let is_before = |left: &Result<T>, right: &Result<T>| left.as_ref().ok() < right.as_ref().ok();
        let earlier = self.runs.iter().map(SpillList::iter).kmerge_by(is_before);
        earlier.merge_by(self.last.iter().cloned().map(Ok), is_before)
    }
}

impl<K: Record + Ord, V: Record + Ord> ExternalSort<(K, V)> {
    /// The values of the first two pairs that share a key.
    pub fn first_tie(&mut self) -> Result<Option<[V; 2]>> {
        self.sorted().process_results(|pairs| {
            pairs
                .tuple_windows()
                .find(|(left, right)| left.0 == right.0)
                .map(|(left, right)| [left.1, right.1])
        })
    }
}

#[test]
fn a_sorter_gives_what_sorting_in_memory_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for length in [0, 1, PAGE, PAGE + 1, RUN - 1, RUN, 5 * RUN + 7] {
        let mut names: Vec<_> = (0..length).map(|_| format!("\"é\n{:20}", random.u16(..9000))).collect();
        let mut sorter = ExternalSort::default();
        names.iter().for_each(|name| sorter.push(name.clone()).unwrap());
        names.sort();
        assert_eq!(sorter.sorted().collect::<Result<Vec<_>>>().unwrap(), names);
    }
}
