//! Reads one split: its statements in order, on one session.

use futures::Stream;
use gristmill_connector_api::{Context, Piece, Result};
use gristmill_rows::{Cell, InterimType};
use tokio::sync::mpsc::Sender;

use super::batch::Batcher;
use super::{Decoder, Effect, SourceDialect, invalid_partitioning, refuse_duplicate_names};
use crate::connection::leave_open;
use crate::{Session, Timeout};

pub struct RowReader<'a> {
    /// The table, the procedure, or "the query".
    name: String,
    context: &'a Context,
    timeout: Timeout,
    output: Sender<Piece>,
    in_microseconds: bool,
    /// Of the statement that is being read.
    effect: Effect,
    /// The names of the first reply's columns.
    names: Option<Vec<String>>,
    /// The rows that have not been sent.
    batcher: Option<Batcher>,
    has_stopped_early: bool,
}

/// Empties the cells of one row for those of the next. Collecting in place keeps their memory.
fn reuse<'next>(mut cells: Vec<Option<Cell>>) -> Vec<Option<Cell<'next>>> {
    cells.clear();
    cells.into_iter().map(|_| None).collect()
}

impl<'a> RowReader<'a> {
    pub(super) fn new(
        name: String,
        context: &'a Context,
        timeout: Timeout,
        output: Sender<Piece>,
        in_microseconds: bool,
    ) -> Self {
        Self {
            name,
            context,
            timeout,
            output,
            in_microseconds,
            effect: Effect::Reads,
            names: None,
            batcher: None,
            has_stopped_early: false,
        }
    }

    /// What is being read, as an error names it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn timeout(&self) -> Timeout {
        self.timeout
    }

    /// Whether the row limit, if there is one, has not been reached.
    pub fn wants_more(&self) -> bool {
        self.context.row_limit.is_none_or(|limit| self.position() < limit)
    }

    /// Whether [`read`](Self::read) has left rows unread, so that the server may still be sending them.
    pub fn has_stopped_early(&self) -> bool {
        self.has_stopped_early
    }

    fn position(&self) -> u64 {
        self.batcher.as_ref().map_or(0, |batcher| batcher.position)
    }

    async fn send(&mut self) -> Result<()> {
        match &mut self.batcher {
            Some(batcher) => batcher.send(&self.output, &self.context.meter).await,
            None => Ok(()),
        }
    }

    pub(super) async fn run<D: SourceDialect>(
        mut self,
        dialect: &D,
        statements: Vec<D::Statement>,
    ) -> Result<()> {
        let (context, timeout) = (self.context, self.timeout);
        let mut session = dialect.open(context).await?;
        let in_transaction = timeout.of(dialect.begin(&mut session, context)).await?;
        let mut has_permit = false;
        for statement in statements {
            self.send().await?;
            let (prepared, effect) = timeout.of(dialect.prepare(&mut session, context, statement)).await?;
            if effect == Effect::Writes && !has_permit {
                context.supervisor.permit_change().await;
                has_permit = true;
            }
            self.effect = effect;
            dialect.fetch(&mut session, prepared, &mut self).await?;
            if self.has_stopped_early {
                return self.send().await;
            }
        }
        // Before the last rows go, so that no lock is held while a slow sink takes them.
        if timeout.of(dialect.finish(&mut session, context, in_transaction)).await? {
            if !has_permit {
                context.supervisor.permit_change().await;
            }
            leave_open(session, context, timeout, D::COMMIT);
        } else {
            session.release().await;
        }
        self.send().await
    }

    /// Takes the `rows` of a reply with these `columns`, and sends each batch that is full.
    pub async fn read<D: Decoder>(
        &mut self,
        columns: Vec<(String, InterimType)>,
        mut rows: impl Stream<Item = Result<D::Row>> + Unpin + Send,
        decoder: &D,
    ) -> Result<()> {
        let names: Vec<String> = columns.iter().map(|(name, _)| name.clone()).collect();
        refuse_duplicate_names(names.iter().map(String::as_str))?;
        if *self.names.get_or_insert_with(|| names.clone()) != names {
            let message = "The partitions' columns differ in name or order. Name the columns in the query.";
            return Err(invalid_partitioning(message));
        }
        let Context { projection, row_limit, meter, .. } = self.context;
        let selected = projection.as_ref().and_then(|wanted| wanted.select(names.iter().map(String::as_str)));
        let mut wanted = vec![selected.is_none(); names.len()];
        selected.into_iter().flatten().for_each(|position| wanted[position] = true);
        let columns =
            columns.into_iter().zip(&wanted).filter_map(|(column, wanted)| wanted.then_some(column));

        let mut batcher = Batcher::new(&self.name, columns.collect(), self.in_microseconds);
        batcher.position = self.position();
        let mut spare = Vec::new();
        while let Some(row) = self.timeout.next(&mut rows).await?.transpose()? {
            if batcher.is_full() {
                match batcher.has_passed(*row_limit) {
                    true if self.effect != Effect::Reads => continue,
                    true => {
                        self.has_stopped_early = true;
                        break;
                    }
                    false => batcher.send(&self.output, meter).await?,
                }
            }
            let mut cells = reuse(spare);
            let bytes = decoder.decode(&row, &wanted, &mut cells)?;
            batcher.push(&cells, bytes, D::UNREADABLE)?;
            spare = reuse(cells);
        }
        self.batcher = Some(batcher);
        Ok(())
    }
}
