//! The sink of every SQL store.

mod column_union;
mod dialect;
mod settings;
#[cfg(test)]
mod tests;
mod writer;

use async_trait::async_trait;
pub use dialect::{Encoded, Failure, Loader, Refusal, Rollback, SinkDialect, Transactions};
use gristmill_connector_api::{
    Context, Delivery, Error, Pieces, Receipt, RejectLimit, Repeatable, Result, Sink,
};
pub use settings::{BATCH_SIZE, SETTINGS, SinkSettings, required_table, upsert_keys};
use writer::SplitWriter;

use crate::Session;

pub struct SqlSink<D> {
    dialect: D,
    settings: SinkSettings,
}

impl<D: SinkDialect> SqlSink<D> {
    pub fn new(dialect: D, settings: SinkSettings) -> Self {
        Self { dialect, settings }
    }

    /// A session that no lost worker of this copy, or of this `split`, can hold up.
    async fn open(&self, context: &Context, split: Option<u32>) -> Result<D::Session> {
        let mut session = self.dialect.open(context).await?;
        self.settings.timeout.of(self.dialect.end_predecessors(&mut session, context, split)).await?;
        Ok(session)
    }
}

#[async_trait]
impl<D: SinkDialect> Sink for SqlSink<D> {
    /// Of an upsert's rows with the same key, the last must win. A limit on rejected rows counts them
    /// all, and columns that vary are gathered from them all.
    fn needs_one_stream(&self) -> bool {
        self.settings.upsert.is_some()
            || self.settings.columns_vary
            || self.reject_limit().is_some()
            || self.dialect.needs_one_stream()
    }

    fn reject_limit(&self) -> Option<RejectLimit> {
        self.dialect.reject_limit()
    }

    fn writes_files(&self) -> bool {
        false
    }

    fn converts_text(&self) -> bool {
        true
    }

    fn repeatable(&self) -> Repeatable {
        Repeatable { prepare: self.settings.pre_copy_script.is_none(), write: self.settings.upsert.is_some() }
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        self.dialect.check()?;
        let Some(script) = &self.settings.pre_copy_script else { return Ok(()) };
        let mut session = self.open(context, None).await?;
        let ran = self.settings.timeout.of(self.dialect.run_pre_copy_script(&mut session, script)).await;
        ran.map_err(|error| Error { message: format!("In 'preCopyScript': {}", error.message), ..error })?;
        session.release().await;
        Ok(())
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let mut session = self.open(context, Some(delivery.split)).await?;
        let pieces = if self.settings.columns_vary { column_union::with_all_columns(pieces) } else { pieces };
        SplitWriter::new(self, &mut session, context, delivery).run(pieces).await?;
        session.release().await;
        Ok(Receipt::default())
    }

    async fn abort(&self, context: &Context, _: &[Receipt]) -> Result<()> {
        if D::ENDS_PREDECESSORS {
            self.open(context, None).await?.release().await;
        }
        Ok(())
    }
}
