//! Passes a split's rows through the translator, and counts them.

mod look_ahead;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use gristmill_activities::collection;
use gristmill_activities::copy::CopySettings;
use gristmill_connector_api::{Context, Error, Meter, Piece, Pieces, Result, Side, produce_ahead};
use gristmill_rows::{Rows, Translator};
use look_ahead::SpooledSteps;
use tokio::sync::mpsc::Sender;
use tokio::sync::oneshot;

/// The cores have work while a sink ends a row group or waits for its server.
const BATCHES_AHEAD: usize = 4;

/// How many batches are mapped at once.
fn concurrent_batches() -> usize {
    rayon::current_num_threads().clamp(4, 8)
}

/// Runs `work` on the threads that the formats compute on too, of which there is one for each core.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (sender, outcome) = oneshot::channel();
    // A panic there would end the process.
    rayon::spawn(move || drop(catch_unwind(AssertUnwindSafe(|| drop(sender.send(work()))))));
    outcome.await.map_err(|_| Error::system("InternalError", "The mapping has crashed. Please report it."))?
}

/// What has become of one of the source's pieces.
enum Step {
    Done(Vec<Piece>),
    /// A batch, and its file's path, that needs evidence from elsewhere in the source.
    Waits(Rows, String),
}

/// Unless the copy skips rows, a row that cannot be read or converted ends the stream with its error.
pub(crate) fn apply(pieces: Pieces, mut settings: CopySettings, context: Context) -> Pieces {
    let Some(translator) = settings.translator.take().map(Arc::new) else {
        return pieces.map_err(|error| error.on(Side::Source)).boxed();
    };
    // In a task of its own, it goes on while the sink is busy.
    produce_ahead(BATCHES_AHEAD, |output| async move {
        let mapping = Mapping { translator, settings, context, output };
        mapping.run(pieces).await.map_err(|error| error.on(Side::Source))
    })
}

struct Mapping {
    translator: Arc<Translator>,
    settings: CopySettings,
    context: Context,
    output: Sender<Piece>,
}

impl Mapping {
    async fn run(&self, pieces: Pieces) -> Result<()> {
        let (translator, meter) = (self.translator.clone(), self.context.meter.clone());
        let (only_split, mut file_path) = (self.settings.is_only_split, String::new());
        let steps = collection::flatten(pieces, &translator, &meter).map(move |piece| {
            if let Ok(Piece::FileStart(header)) = &piece {
                file_path.clone_from(&header.path);
            }
            try_map(piece, translator.clone(), file_path.clone(), only_split, meter.clone())
        });
        let mut steps = steps.buffered(concurrent_batches()).boxed();
        while let Some(step) = steps.try_next().await? {
            let waits = matches!(step, Step::Waits(..)) && self.translator.awaits_evidence();
            if waits && only_split {
                let mut spooled = SpooledSteps::default();
                spooled.push(step)?;
                while self.translator.awaits_evidence() {
                    match steps.try_next().await? {
                        Some(step) => spooled.push(step)?,
                        None => self.translator.end_evidence(),
                    }
                }
                for step in spooled.into_steps() {
                    self.send(step?).await?;
                }
            } else {
                if waits {
                    look_ahead::survey(self.settings.source.as_ref(), &self.context, &self.translator)
                        .await?;
                }
                self.send(step).await?;
            }
        }
        Ok(())
    }

    /// A batch that waited has by now all the evidence that there is.
    async fn send(&self, step: Step) -> Result<()> {
        let (translator, meter) = (self.translator.clone(), &self.context.meter);
        let pieces = match step {
            Step::Done(pieces) => pieces,
            Step::Waits(rows, file_path) => {
                Piece::all_of(compute(move || Ok(translator.apply(rows, &file_path)?)).await?, meter)
            }
        };
        for piece in pieces {
            meter.add_rows(match &piece {
                Piece::Rejected(rows) if !self.settings.skips_rows => {
                    return Err(rows[0].error.clone().into());
                }
                Piece::Rejected(rows) => rows.len() as u64,
                Piece::Rows(rows) => rows.len() as u64,
                Piece::Encoded(encoded) => encoded.rows,
                _ => 0,
            });
            self.output
                .send(piece)
                .await
                .map_err(|_| Error::system("Cancelled", "The rows are no longer wanted."))?;
        }
        Ok(())
    }
}

async fn try_map(
    piece: Result<Piece>,
    translator: Arc<Translator>,
    file_path: String,
    only_split: bool,
    meter: Arc<Meter>,
) -> Result<Step> {
    let rows = match piece? {
        Piece::Rows(rows) => rows,
        other => return Ok(Step::Done(vec![other])),
    };
    compute(move || {
        Ok(match translator.try_apply(rows.clone(), &file_path, only_split)? {
            Some(mapped) => Step::Done(Piece::all_of(mapped, &meter)),
            None => Step::Waits(rows, file_path),
        })
    })
    .await
}
