//! A task's totals, which heartbeats read while it runs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use gristmill_connector_api::{Context, Pieces, Side};
use gristmill_proto::v1::Progress;

#[derive(Default)]
pub struct Tally(Mutex<Parts>);

#[derive(Default)]
struct Parts {
    contexts: Vec<(Side, Context)>,
    /// What no meter counts: skipped rows and files, or all that a sink-writer elsewhere reports.
    other: Progress,
    /// How long a split has waited for its source and for its sink.
    waited: [Duration; 2],
    waiting: Option<(Side, Instant)>,
}

impl Parts {
    fn wait_for(&mut self, side: Option<Side>) {
        if let Some((earlier, since)) =
            std::mem::replace(&mut self.waiting, side.map(|side| (side, Instant::now())))
        {
            self.waited[usize::from(earlier == Side::Sink)] += since.elapsed();
        }
    }
}

impl Tally {
    fn parts(&self) -> MutexGuard<'_, Parts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn watch(&self, side: Side, context: &Context) {
        self.parts().contexts.push((side, context.clone()));
    }

    /// For a source that is being opened.
    pub fn await_source(&self) {
        self.parts().wait_for(Some(Side::Source));
    }

    pub fn update(&self, change: impl FnOnce(&mut Progress)) {
        change(&mut self.parts().other);
    }

    /// Times a split. It waits for its source while a piece is asked for, and otherwise for its sink.
    pub fn time(self: Arc<Self>, mut pieces: Pieces) -> Pieces {
        Box::pin(futures::stream::poll_fn(move |context| {
            self.parts().wait_for(Some(Side::Source));
            let piece = std::task::ready!(pieces.as_mut().poll_next(context));
            self.parts().wait_for(Some(Side::Sink));
            Poll::Ready(piece)
        }))
    }

    pub fn progress(&self) -> Progress {
        let mut parts = self.parts();
        let side = parts.waiting.map(|(side, _)| side);
        parts.wait_for(side);
        let [source_milliseconds, sink_milliseconds] = parts.waited.map(|time| time.as_millis() as u64);
        let mut total = Progress { source_milliseconds, sink_milliseconds, ..parts.other.clone() };
        for (side, context) in &parts.contexts {
            let (counts, peak) = (context.meter.counts(), context.connections.peak() as u32);
            if *side == Side::Sink && !context.meter.checkpoint().edges.is_empty() {
                total.checkpoint = Some(crate::wire::encode_checkpoint(context.meter.checkpoint().clone()));
            }
            let warnings = context.meter.warnings().iter().map(|text| context.access.redact(text)).collect();
            let base = Progress { warnings, ..Progress::default() };
            total.add(&match side {
                Side::Source => Progress {
                    rows_read: counts.rows,
                    bytes_read: counts.bytes,
                    files_read: counts.files,
                    source_peak_connections: peak,
                    ..base
                },
                Side::Sink => Progress {
                    rows_written: counts.rows,
                    bytes_written: counts.bytes,
                    files_written: counts.files,
                    sink_peak_connections: peak,
                    ..base
                },
            });
        }
        total
    }
}
