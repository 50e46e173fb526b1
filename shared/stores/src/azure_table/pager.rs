//! Fetches a table's pages ahead of their reader, several at once, and gives them in order.

use std::collections::VecDeque;

use futures::future::select_all;
use gristmill_connector_api::{Error, Result};
use serde_json::value::RawValue;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, Continuation, Page};
use super::ranges::{Key, Range};

const MOST_AHEAD: usize = 16;
/// Up to four times this is held, judging by the largest page so far.
const BYTES_AHEAD: usize = 8 << 20;
/// A shorter page ended at a server's boundary or time limit, and tells little of the keys.
const FULL_PAGE: usize = 500;

type Entities = Vec<Box<RawValue>>;

/// A stretch of the table, on its way from a range of keys to a page.
enum Segment {
    Waiting(Range, Option<Continuation>),
    /// It gives a page, and the segments that follow it.
    Running(AbortOnDropHandle<Result<(Entities, Vec<Segment>)>>),
    Fetched(Entities),
}

pub(super) struct Pager {
    client: Client,
    filter: Option<String>,
    splits: bool,
    segments: VecDeque<Segment>,
    largest_page: usize,
    is_split: bool,
    last: Option<Key>,
}

fn key(entity: &RawValue) -> Option<Key> {
    serde_json::from_str(entity.get()).ok()
}

impl Pager {
    /// A filter's matches may lie anywhere, so only a whole table is split.
    pub fn new(client: Client, filter: Option<String>, may_split: bool) -> Self {
        let (splits, segments) = (may_split && filter.is_none(), [Segment::Waiting(Range::ALL, None)].into());
        Self { client, filter, splits, segments, largest_page: 1, is_split: false, last: None }
    }

    pub async fn next(&mut self) -> Result<Option<Entities>> {
        loop {
            self.start();
            match self.segments.pop_front() {
                None => return Ok(None),
                Some(Segment::Fetched(entities)) => {
                    return self.check_order(&entities).map(|()| Some(entities));
                }
                Some(segment) => self.segments.push_front(segment),
            }
            let running = self.segments.iter_mut().enumerate().filter_map(|(index, segment)| match segment {
                Segment::Running(task) => Some((index, task)),
                _ => None,
            });
            let (indexes, tasks): (Vec<_>, Vec<_>) = running.unzip();
            let (fetched, which, _) = select_all(tasks).await;
            let ((entities, rest), index) = (fetched??, indexes[which]);
            self.largest_page = self.largest_page.max(entities.iter().map(|entity| entity.get().len()).sum());
            self.is_split |= rest.len() > 1;
            self.segments[index] = Segment::Fetched(entities);
            (index + 1..).zip(rest).for_each(|(index, segment)| self.segments.insert(index, segment));
        }
    }

    fn start(&mut self) {
        let ahead = (BYTES_AHEAD / self.largest_page).clamp(1, MOST_AHEAD);
        let mut held =
            self.segments.iter().filter(|segment| !matches!(segment, Segment::Waiting(..))).count();
        for (index, segment) in self.segments.iter_mut().enumerate().take(ahead * 2) {
            // Pages that were fetched far ahead must not hold up those that are wanted next.
            let most = if index < ahead { ahead * 4 } else { ahead * 2 };
            if let Segment::Waiting(range, from) = segment
                && (held < most || index == 0)
            {
                let (client, filter) = (self.client.clone(), self.filter.clone().or(range.filter()));
                let fetching = fetch(client, filter, range.clone(), from.take(), self.splits);
                (*segment, held) =
                    (Segment::Running(AbortOnDropHandle::new(tokio::spawn(fetching))), held + 1);
            }
        }
    }

    /// Ranges cover a table only if the service sorts keys as Azure does.
    fn check_order(&mut self, entities: &Entities) -> Result<()> {
        let ends = entities.first().zip(entities.last()).filter(|_| self.is_split);
        let Some((first, last)) = ends.and_then(|(first, last)| key(first).zip(key(last))) else {
            return Ok(());
        };
        if self.last.replace(last).is_some_and(|previous| !previous.precedes(&first)) {
            let message = "The service does not give entities in the order of their keys, so the table cannot be read in parallel. Set the source's 'maxConcurrentConnections' to 1.";
            return Err(Error::user("InvalidResponse", message));
        }
        Ok(())
    }
}

async fn fetch(
    client: Client,
    filter: Option<String>,
    range: Range,
    from: Option<Continuation>,
    splits: bool,
) -> Result<(Entities, Vec<Segment>)> {
    let Page { entities, next } = client.page(filter.as_deref(), from).await?;
    let Some(next) = next else { return Ok((entities, Vec::new())) };
    let keys = || entities.iter().map(|entity| key(entity)).collect::<Option<Vec<_>>>();
    let segments = (splits && entities.len() >= FULL_PAGE).then(|| range.rest(&keys()?)).flatten();
    let rest = match segments {
        Some(segments) => segments.into_iter().map(|segment| Segment::Waiting(segment, None)).collect(),
        None => vec![Segment::Waiting(range, Some(next))],
    };
    Ok((entities, rest))
}
