//! Finds the evidence for which a batch waits: a date or a number that shows how its column is spelt.

use std::sync::Arc;

use futures::TryStreamExt;
use gristmill_activities::collection;
use gristmill_connector_api::{Context, Piece, Result, Scratch, Source};
use gristmill_rows::Translator;

use super::{Step, compute};
use crate::spool::Spool;

/// Reads the source from its start until nothing is awaited. It is for a source of several splits,
/// which is one that can be read again.
pub(super) async fn survey(
    source: &dyn Source,
    context: &Context,
    translator: &Arc<Translator>,
) -> Result<()> {
    // What it reads is not copied, so it is not counted.
    let context =
        Context { meter: Arc::default(), page_store: Arc::new(Scratch::default()), ..context.clone() };
    let mut file_path = String::new();
    for split in source.plan(&context, 1).await? {
        let mut pieces =
            collection::flatten(source.read(&context, &split).await?, translator, &context.meter);
        while let Some(piece) = pieces.try_next().await? {
            match piece {
                Piece::FileStart(header) => file_path = header.path,
                Piece::Rows(rows) => {
                    let (translator, file_path) = (translator.clone(), file_path.clone());
                    compute(move || Ok(translator.survey(rows, &file_path)?)).await?;
                }
                _ => {}
            }
            if !translator.awaits_evidence() {
                return Ok(());
            }
        }
    }
    translator.end_evidence();
    Ok(())
}

/// Keeps the steps of an only split in order, on disk, while its later batches are searched. Such a
/// source is not read again, since it may be a statement or a request that changes something.
#[derive(Default)]
pub(super) struct SpooledSteps(Spool<Option<String>>);

impl SpooledSteps {
    pub fn push(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Done(pieces) => pieces.into_iter().try_for_each(|piece| self.0.push(piece, None)),
            Step::Waits(rows, file_path) => self.0.push(Piece::Rows(rows), Some(file_path)),
        }
    }

    pub fn into_steps(self) -> impl Iterator<Item = Result<Step>> {
        self.0.replay().map(|spooled| match spooled? {
            (Piece::Rows(rows), Some(file_path)) => Ok(Step::Waits(rows, file_path)),
            (piece, _) => Ok(Step::Done(vec![piece])),
        })
    }
}
