//! Lists of any length that pass from one step of a copy to another.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::source::mismatched_versions;
use crate::{Record, Result, Scratch};

const PAGE: usize = 1000;

/// Keeps pages for as long as their activity lasts, its retries included. A copy's is in the state
/// store, since each of its steps may run in another process.
#[async_trait]
pub trait PageStore: std::fmt::Debug + Send + Sync {
    /// Gives the page's id.
    async fn put(&self, page: String) -> Result<String>;

    async fn get(&self, id: &str) -> Result<String>;
}

/// For an activity that is one task.
#[async_trait]
impl PageStore for Scratch {
    async fn put(&self, page: String) -> Result<String> {
        serde_json::to_string(&self.append(page.as_bytes())?).map_err(mismatched_versions)
    }

    async fn get(&self, id: &str) -> Result<String> {
        let bytes = self.read(serde_json::from_str(id).map_err(mismatched_versions)?)?;
        String::from_utf8(bytes).map_err(|error| Self::failure(std::io::Error::other(error)))
    }
}

/// A list in a split or a receipt. All but its last page are on a page store. As JSON, one that has only
/// that page is a plain array.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct PagedList<T> {
    pages: Vec<String>,
    last: Vec<T>,
}

impl<T> Default for PagedList<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), last: Vec::new() }
    }
}

impl<T: Record> PagedList<T> {
    pub fn is_empty(&self) -> bool {
        self.pages.is_empty() && self.last.is_empty()
    }

    pub async fn push(&mut self, item: T, page_store: &dyn PageStore) -> Result<()> {
        if self.last.len() >= PAGE {
            let page = serde_json::to_string(&self.last).map_err(mismatched_versions)?;
            self.pages.push(page_store.put(page).await?);
            self.last.clear();
        }
        self.last.push(item);
        Ok(())
    }

    pub fn read(self, page_store: Arc<dyn PageStore>) -> BoxStream<'static, Result<T>> {
        let pages = stream::iter(self.pages).then(move |id| {
            let page_store = page_store.clone();
            async move { serde_json::from_str(&page_store.get(&id).await?).map_err(mismatched_versions) }
        });
        let pages = pages.chain(stream::iter([Ok(self.last)]));
        pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed()
    }
}

impl<T: Record> Serialize for PagedList<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        if self.pages.is_empty() { self.last.serialize(output) } else { Self::serialize(self, output) }
    }
}

impl<'de, T: Record> Deserialize<'de> for PagedList<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Box::<RawValue>::deserialize(input)?;
        match json.get().starts_with('[') {
            true => Vec::deserialize(&*json).map(|last| Self { pages: Vec::new(), last }),
            false => Self::deserialize(&*json),
        }
        .map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_list_of_any_length_is_short_as_json_and_comes_back_whole() {
        for length in [0, 1, PAGE, PAGE + 1, 90 * PAGE] {
            let (page_store, mut list) = (Arc::new(Scratch::default()), PagedList::default());
            for item in 0..length {
                list.push(item, page_store.as_ref()).await.unwrap();
            }
            let json = serde_json::to_string(&list).unwrap();
            assert!(json.len() < 12 * PAGE && json.starts_with('[') == (length <= PAGE), "{json}");
            let list: PagedList<usize> = serde_json::from_str(&json).unwrap();
            assert_eq!(list.read(page_store).try_collect::<Vec<_>>().await, Ok((0..length).collect()));
        }
    }
}
