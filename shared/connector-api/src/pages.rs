//! Lists of any length that pass from one step of a copy to another.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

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

/// A list in a split or a receipt. As JSON it is an array, in which `{"$page": ID}` stands for items
/// that are on a page store.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PagedList<T>(Vec<Entry<T>>);

/// The pages come first.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Entry<T> {
    Page {
        #[serde(rename = "$page")]
        id: String,
    },
    Item(T),
}

impl<T> Default for PagedList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Record> PagedList<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub async fn push(&mut self, item: T, page_store: &dyn PageStore) -> Result<()> {
        let pages = self.0.partition_point(|entry| matches!(entry, Entry::Page { .. }));
        if self.0.len() - pages >= PAGE {
            let page = serde_json::to_string(&self.0[pages..]).map_err(mismatched_versions)?;
            let id = page_store.put(page).await?;
            self.0.truncate(pages);
            self.0.push(Entry::Page { id });
        }
        self.0.push(Entry::Item(item));
        Ok(())
    }

    pub fn read(self, page_store: Arc<dyn PageStore>) -> BoxStream<'static, Result<T>> {
        let items = stream::iter(self.0).then(move |entry| {
            let page_store = page_store.clone();
            async move {
                match entry {
                    Entry::Page { id } => {
                        serde_json::from_str(&page_store.get(&id).await?).map_err(mismatched_versions)
                    }
                    Entry::Item(item) => Ok(vec![item]),
                }
            }
        });
        items.map_ok(|items| stream::iter(items).map(Ok)).try_flatten().boxed()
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
            assert!(json.len() < 12 * PAGE && json.contains("$page") == (length > PAGE), "{json}");
            let list: PagedList<usize> = serde_json::from_str(&json).unwrap();
            assert_eq!(list.read(page_store).try_collect::<Vec<_>>().await, Ok((0..length).collect()));
        }
    }
}
