//! The sink of every SQL store.

mod column_union;
mod dialect;
mod prepared;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod writer;

use async_trait::async_trait;
pub use dialect::{Encoded, Failure, Loader, Refusal, Rollback, SinkDialect, Transactions};
use gristmill_connector_api::{
    Context, Delivery, Error, ErrorKind, Pieces, Receipt, RejectLimit, Repeatable, Result, Sink,
};
pub use settings::{BATCH_SIZE, SETTINGS, SinkSettings, required_table, upsert_keys};
pub use table::{ColumnType, TableChange};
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

    async fn is_missing(&self, session: &mut D::Session) -> Result<bool> {
        Ok(self.settings.timeout.of(self.dialect.columns(session)).await?.is_none())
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
    /// all, columns that vary are gathered from them all, and a table cannot change under another split.
    fn needs_one_stream(&self) -> bool {
        self.settings.upsert.is_some()
            || self.settings.columns_vary
            || self.settings.alters_table()
            || (self.settings.creates_table && self.settings.types_vary)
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
        self.settings.timeout.of(self.dialect.prepare(context)).await?;
        if let Some(clearing) = self.settings.rules.clearing {
            let mut session = self.open(context, None).await?;
            if !self.is_missing(&mut session).await? {
                self.settings
                    .timeout
                    .of(self.dialect.change_table(&mut session, &TableChange::Clear(clearing)))
                    .await?;
            }
            session.release().await;
        }
        let Some(script) = &self.settings.pre_copy_script else { return Ok(()) };
        let mut session = self.open(context, None).await?;
        let ran = self.settings.timeout.of(self.dialect.run_pre_copy_script(&mut session, script)).await;
        match ran {
            // A table that is yet to be made need not be emptied.
            Err(error)
                if error.kind == ErrorKind::NotFound
                    && self.settings.is_table_expected
                    && self.is_missing(&mut session).await? => {}
            Err(error) => {
                let message = format!("In 'preCopyScript': {}", error.message);
                return Err(self.settings.hint.add_to(Error { message, ..error }));
            }
            Ok(()) => {}
        }
        session.release().await;
        Ok(())
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let mut session = self.open(context, Some(delivery.split)).await?;
        let SinkSettings { columns_vary, types_vary, creates_table, adds_columns, .. } = self.settings;
        let settles_types =
            types_vary && (adds_columns || (creates_table && self.is_missing(&mut session).await?));
        let pieces = match settles_types || columns_vary {
            true => column_union::with_all_columns(
                pieces,
                settles_types.then(|| context.meter.clone()),
                columns_vary,
            ),
            false => pieces,
        };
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
