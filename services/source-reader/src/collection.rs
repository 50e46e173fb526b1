//! Fails a copy whose `collectionReference` is in none of its records, which would give no row.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use gristmill_activities::copy::CopySettings;
use gristmill_connector_api::{Context, Error, Piece, Pieces, Result, Source};
use gristmill_rows::Translator;

struct Search {
    translator: Translator,
    is_found: bool,
    /// What to say if it stays unfound. A source without records has nothing to lack it.
    complaint: Option<String>,
}

impl Search {
    fn look(&mut self, piece: &Piece) {
        if let Piece::Rows(rows) = piece
            && !self.is_found
            && !rows.is_empty()
        {
            let complaint = self.translator.lack_of_collection(rows);
            self.is_found = complaint.is_none();
            self.complaint = self.complaint.take().or(complaint).filter(|_| !self.is_found);
        }
    }

    /// The outcome must not depend on how the files were divided, so one split of several reads on
    /// through the whole source, up to the first record that has the collection.
    async fn look_everywhere(&mut self, source: Arc<dyn Source>, context: Context) -> Result<()> {
        let context = Context { meter: Arc::default(), ..context };
        for split in source.plan(&context, 1).await? {
            let mut pieces = source.read(&context, &split).await?;
            while !self.is_found
                && let Some(piece) = pieces.try_next().await?
            {
                self.look(&piece);
            }
        }
        Ok(())
    }
}

/// The `pieces` of one of a plan's `splits`, which end in an error if the collection is nowhere.
pub(crate) fn check(pieces: Pieces, settings: &CopySettings, context: &Context, splits: u32) -> Pieces {
    let Some(translator) = settings.translator.clone().filter(Translator::has_collection) else {
        return pieces;
    };
    let search = Search { translator, is_found: false, complaint: None };
    let whole = (splits > 1).then(|| (settings.source.clone(), context.clone()));
    let checked = stream::try_unfold((pieces, search, whole), |(mut pieces, mut search, whole)| async move {
        if let Some(piece) = pieces.try_next().await? {
            search.look(&piece);
            return Ok(Some((piece, (pieces, search, whole))));
        }
        if let Some((source, context)) = whole.filter(|_| search.complaint.is_some()) {
            search.look_everywhere(source, context).await?;
        }
        let failure = |message| Error::user("UserErrorInvalidColumnMappingColumnNotFound", message);
        search.complaint.map(failure).map_or(Ok(None), Err)
    });
    checked.boxed()
}
