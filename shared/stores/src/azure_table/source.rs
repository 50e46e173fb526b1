//! Turns a table's pages into batches.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use gristmill_connector_api::{
    Context, Error, ErrorKind, Gives, Piece, Pieces, Result, Source, SourceShape, Split, TableSchema, produce,
};
use gristmill_definitions::Properties;
use gristmill_rows::{Cell, Layout, RowShape, RowsBuilder, Unit};
use serde_json::value::RawValue;
use tokio::sync::mpsc::Sender;

use super::pager::Pager;
use super::{Table, decode};

/// A page of large or sparse entities is cut into several batches.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_CELLS: usize = 1 << 18;

#[derive(Clone)]
pub(super) struct TableSource {
    table: Table,
    filter: Option<String>,
    ignores_missing: bool,
}

impl TableSource {
    pub fn from_settings(table: Table, settings: &Properties) -> Self {
        Self {
            table,
            filter: settings.text("azureTableSourceQuery").filter(|filter| !filter.trim().is_empty()),
            ignores_missing: settings.is_on("azureTableSourceIgnoreTableNotFound"),
        }
    }

    async fn read_all(self, context: Context, output: Sender<Piece>) -> Result<()> {
        let client = self.table.connect(&context).await?;
        let may_split = client.sorts_keys && context.connections.at_most(2) > 1;
        let mut pager = Pager::new(client, self.filter.clone(), may_split);
        let mut reader = Reader {
            table: &self.table.name,
            context: &context,
            count: 0,
            first_row: None,
            dropped: BTreeSet::new(),
        };
        loop {
            let page = match pager.next().await {
                Err(error)
                    if error.kind == ErrorKind::NotFound && self.ignores_missing && reader.count == 0 =>
                {
                    None
                }
                page => page.map_err(|error| self.explain(error))?,
            };
            let Some(entities) = page else { break };
            let pieces = stream::iter(reader.batches(&entities)?).map(Ok);
            if pieces.try_for_each(|piece| output.send(piece)).await.is_err() {
                return Ok(());
            }
        }
        if reader.count == 0 {
            // A sink needs some columns to write an empty file.
            let mut builder = RowsBuilder::new();
            for (name, cell) in [
                ("PartitionKey", Cell::String("")),
                ("RowKey", Cell::String("")),
                ("Timestamp", Cell::DateTime(0)),
            ] {
                builder.push(name, cell)?;
            }
            builder.end_row(0);
            output.send(Piece::Rows(builder.finish(&self.table.name, Unit::Row)?.slice(0, 0))).await.ok();
        }
        Ok(())
    }

    fn explain(&self, mut error: Error) -> Error {
        error.message.push_str(match error.kind {
            ErrorKind::NotFound => " Check 'tableName', or set 'azureTableSourceIgnoreTableNotFound'.",
            ErrorKind::InvalidInput if self.filter.is_some() => {
                " 'azureTableSourceQuery' must be an OData filter, such as PartitionKey eq 'a'."
            }
            _ => "",
        });
        error
    }
}

struct Reader<'a> {
    table: &'a str,
    context: &'a Context,
    count: u64,
    /// The first entity's properties, where only those are kept.
    first_row: Option<HashSet<String>>,
    dropped: BTreeSet<String>,
}

impl Reader<'_> {
    fn batches(&mut self, entities: &[Box<RawValue>]) -> Result<Vec<Piece>> {
        let (mut batches, mut builder, mut bytes) = (Vec::new(), RowsBuilder::new(), 0);
        let mut newly_dropped = Vec::new();
        for (index, entity) in entities.iter().enumerate() {
            let (mut names, mut pushed) = (HashSet::new(), Ok(()));
            let fixes_columns = self.count == 0 && self.context.table_schema == TableSchema::FirstRow;
            self.count += 1;
            let read = decode::properties(entity, |name, cell| {
                if self.first_row.as_ref().is_some_and(|kept| !kept.contains(name)) {
                    newly_dropped.extend(self.dropped.insert(name.to_owned()).then(|| name.to_owned()));
                } else if pushed.is_ok() {
                    names.extend(fixes_columns.then(|| name.to_owned()));
                    pushed = builder.push(name, cell);
                }
            });
            read.map_err(|name| {
                let message = format!(
                    "{}, row {}: The service's value of '{name}' is not of its type.",
                    self.table, self.count
                );
                Error::system("InvalidResponse", message)
            })?;
            pushed?;
            if fixes_columns {
                self.first_row = Some(names);
            }
            builder.end_row(self.count);
            bytes += entity.get().len();
            if bytes >= BATCH_BYTES
                || builder.len() * builder.width() >= BATCH_CELLS
                || index + 1 == entities.len()
            {
                self.context.meter.add_bytes(std::mem::take(&mut bytes) as u64);
                batches.push(Piece::Rows(std::mem::take(&mut builder).finish(self.table, Unit::Row)?));
            }
        }
        if !newly_dropped.is_empty() {
            let (table, names) = (self.table, newly_dropped.join(", "));
            self.context.meter.warn(format!("The first entity of '{table}' lacks these columns, so --table-schema first-row dropped them: {names}."));
        }
        Ok(batches)
    }
}

#[async_trait]
impl Source for TableSource {
    fn shape(&self) -> SourceShape {
        let rows = RowShape { layout: Layout::Columns, fixed_schema: false, named_columns: true };
        SourceShape {
            gives: Gives::Rows(rows),
            from_files: false,
            single_file: false,
            unpacks: false,
            partitioned: false,
            table_name: Some(self.table.name.clone()),
        }
    }

    async fn plan(&self, _: &Context, _: usize) -> Result<Vec<Split>> {
        Ok(vec![Split::new(&())?])
    }

    async fn read(&self, context: &Context, _: &Split) -> Result<Pieces> {
        Ok(produce(|output| self.clone().read_all(context.clone(), output)))
    }
}
