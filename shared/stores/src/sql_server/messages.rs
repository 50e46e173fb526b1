//! Hears what a script PRINTs.
//!
//! tiberius gives the server's messages to no caller; it only logs them. So a script runs under a
//! subscriber that takes that one event, known by its place in the pinned release.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Mutex, PoisonError};

use gristmill_sql::script::MOST_LOG_BYTES;
use tracing::field::Field;
use tracing::instrument::WithSubscriber;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

const PLACE: (&str, Option<u32>) = ("tiberius::tds::stream::token", Some(405));

struct Listener(Arc<Mutex<String>>);

/// What `work` gives, and the messages that arrived meanwhile.
pub(super) async fn during<T>(work: impl Future<Output = T>) -> (T, String) {
    let heard: Arc<Mutex<String>> = Arc::default();
    let result = work.with_subscriber(Listener(heard.clone())).await;
    (result, std::mem::take(&mut heard.lock().unwrap_or_else(PoisonError::into_inner)))
}

impl Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata) -> bool {
        (metadata.target(), metadata.line()) == PLACE
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::DEBUG)
    }

    fn event(&self, event: &Event) {
        let mut heard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if self.enabled(event.metadata()) && heard.len() < MOST_LOG_BYTES {
            event.record(&mut |_: &Field, message: &dyn Debug| _ = writeln!(heard, "{message:?}"));
        }
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}
