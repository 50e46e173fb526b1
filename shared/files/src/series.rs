//! Numbered files, such as `orders_00000.csv` and onward. A copy that makes fewer than the one
//! before it removes the rest, which would otherwise be read as its own.

use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{Error, ExternalSort, Result, SpillList};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::store::{FileInfo, FileStore, REQUESTS_AT_ONCE, Staged, is_not_found};

/// One of a series. Those of one series sort together, by number.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Numbered {
    stem: String,
    extension: String,
    number: u64,
}

/// What is added to a name.
pub(super) fn suffix(number: u64) -> String {
    format!("_{number:05}")
}

impl Numbered {
    pub fn of(file: &Staged) -> Option<Self> {
        let (name, extension) = file.path.split_at_checked(file.number_end?)?;
        Self::parse(name, extension)
    }

    fn parse(name: &str, extension: &str) -> Option<Self> {
        let (stem, number) = name.rsplit_once('_')?;
        Some(Self { stem: stem.to_owned(), extension: extension.to_owned(), number: number.parse().ok()? })
    }

    fn is_with(&self, other: &Self) -> bool {
        (&self.stem, &self.extension) == (&other.stem, &other.extension)
    }

    fn next(&self) -> Self {
        Self { number: self.number + 1, ..self.clone() }
    }

    /// Where a split's number comes before a part's: the first part of the next split.
    fn next_split(&self) -> Option<Self> {
        let Self { stem, extension, number } = Self::parse(&self.stem, &self.extension)?;
        Some(Self { stem: stem + &suffix(number + 1), extension, number: 0 })
    }

    async fn find(&self, store: &dyn FileStore) -> Result<Option<FileInfo>> {
        let path = format!("{}{}{}", self.stem, suffix(self.number), self.extension);
        match store.read(&path, 0..0, None).await {
            Ok((file, _)) => Ok(Some(file)),
            Err(error) if is_not_found(&error) => Ok(None),
            Err(error) => Err(explained(&path, error)),
        }
    }

    /// It, and how many files the store has from it onward without a gap. A name beyond a gap is
    /// not a copy's, however much it looks like one.
    async fn count(self, store: &dyn FileStore) -> Result<(Self, u64)> {
        let mut end = self.clone();
        while end.find(store).await?.is_some() {
            end.number += 1;
        }
        let count = end.number - self.number;
        Ok((self, count))
    }
}

fn explained(path: &str, error: Error) -> Error {
    let message = format!(
        "An earlier copy may have left '{path}', so a sink of numbered files must be able to read and to delete. {}",
        error.message
    );
    Error { message, ..error }
}

/// The first of each run of files that an earlier copy has left, and their count.
pub(super) struct Leftovers(SpillList<(Numbered, u64)>);

impl Leftovers {
    /// `has_splits` says that each `written` name has a split's number before its own.
    pub async fn find(
        store: &dyn FileStore,
        mut written: ExternalSort<Numbered>,
        has_splits: bool,
    ) -> Result<Self> {
        let (mut ends, mut runs) = (SpillList::default(), SpillList::default());
        written.sorted().process_results(|files| {
            files
                .coalesce(|file, next| if file.is_with(&next) { Ok(next) } else { Err((file, next)) })
                .try_for_each(|last| ends.push(last.next()))
        })??;
        let mut last = None;
        let count = |end: Result<Numbered>| async move { end?.count(store).await };
        let mut counted = stream::iter(ends.iter()).map(count).buffered(REQUESTS_AT_ONCE).boxed();
        while let Some((end, count)) = counted.try_next().await? {
            if count > 0 {
                runs.push((end.clone(), count))?;
            }
            last = Some(end).filter(|_| has_splits);
        }
        while let Some(first) = last.as_ref().and_then(Numbered::next_split) {
            let (first, count) = first.count(store).await?;
            last = (count > 0).then(|| first.clone());
            runs.push((first, count))?;
        }
        Ok(Self(runs))
    }

    /// The highest go first, so that a repeat finds what is left without a gap.
    pub async fn delete(self, store: &dyn FileStore) -> Result<()> {
        let runs: Vec<_> = self.0.iter().collect::<Result<_>>()?;
        for (first, count) in runs.into_iter().rev() {
            for number in (first.number..first.number + count).rev() {
                let Some(file) = (Numbered { number, ..first.clone() }).find(store).await? else { continue };
                match store.delete(&file).await {
                    Err(error) if !is_not_found(&error) => return Err(explained(&file.path, error)),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
