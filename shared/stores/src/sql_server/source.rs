//! Reads a table, a query or a procedure.

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::{
    Context, Dataset, Error, Piece, Pieces, Result, Source, SourceShape, Split, produce,
};
use gristmill_definitions::Properties;
use gristmill_rows::{Digits, InterimType};
use gristmill_sql::Timeout;
use gristmill_sql::batch::{Batcher, refuse_twins};
use gristmill_sql::partition::Partitioning;
use gristmill_sql::table::{TableName, source_shape};
use gristmill_sql::transaction::leave_open;
use tiberius::CommandItem;
use tokio::sync::mpsc::Sender;

use super::decode::{self, UNREADABLE};
use super::dialect::Dialect;
use super::effects::Effect;
use super::login::failure;
use super::plan::{Part, Reading};
use super::procedure::Procedure;
use super::server::Server;
use super::session::Session;
use super::table_of;

const ISOLATION_LEVELS: [(&str, &str); 5] = [
    ("ReadCommitted", "READ COMMITTED"),
    ("ReadUncommitted", "READ UNCOMMITTED"),
    ("RepeatableRead", "REPEATABLE READ"),
    ("Serializable", "SERIALIZABLE"),
    ("Snapshot", "SNAPSHOT"),
];

#[derive(Clone)]
pub(super) struct SqlServerSource {
    pub server: Server,
    pub table: Option<TableName>,
    pub reading: Reading,
    pub partitioning: Option<Partitioning>,
    isolation: Option<&'static str>,
    /// For each part of a reply.
    timeout: Timeout,
}

impl SqlServerSource {
    pub fn from_settings(dataset: &Dataset, settings: &Properties) -> Self {
        // Microsoft's articles use both names.
        let key = if settings.has("query") && settings.nonempty_text("sqlReaderQuery").is_none() {
            "query"
        } else {
            "sqlReaderQuery"
        };
        let (table, query) = (table_of(dataset), settings.text(key).filter(|query| !query.trim().is_empty()));
        let reading = match (query, Procedure::from_settings(settings, "sqlReaderStoredProcedureName")) {
            (Some(query), _) => Reading::Query(query),
            (None, Some(procedure)) => Reading::Procedure(procedure),
            (None, None) => Reading::Table,
        };
        if matches!(reading, Reading::Table) && table.is_none() {
            settings.invalid(
                key,
                format!(
                    "'{}' names no table. Give it one, or give the source a query or a procedure.",
                    dataset.name
                ),
            );
        }
        let option = settings.nonempty_text("partitionOption").unwrap_or_default().to_lowercase();
        match (&reading, option.as_str()) {
            (Reading::Query(_), "physicalpartitionsoftable") => {
                settings.invalid(
                    key,
                    "Only a whole table is read by its partitions. Remove the query, or choose DynamicRange.",
                );
            }
            (Reading::Procedure(_), "physicalpartitionsoftable" | "dynamicrange") => {
                settings.invalid("partitionOption", "A procedure cannot be read in parts. Choose None.");
            }
            _ => {}
        }
        Self {
            server: Server::from_settings(&dataset.linked_service),
            table,
            reading,
            partitioning: Partitioning::from_settings(settings, key),
            isolation: settings.choice("isolationLevel", &ISOLATION_LEVELS),
            timeout: Timeout::from_settings(settings, "queryTimeout", 120),
        }
    }

    async fn open(&self, context: &Context) -> Result<Session> {
        let mut session = Session::open(&self.server, context).await?;
        if let Some(level) = self.isolation {
            session.batch(&format!("SET TRANSACTION ISOLATION LEVEL {level}")).await?;
        }
        Ok(session)
    }

    async fn read_all(self, context: Context, part: Part, output: Sender<Piece>) -> Result<()> {
        let (mut session, effect) = (self.open(&context).await?, self.reading.effect());
        // A procedure may log its own failure, which a transaction around it would undo. So it gets
        // one only in a Copy, where its rows could otherwise be lost on their way to the sink.
        let wants_transaction =
            effect == Effect::Writes || (effect == Effect::Calls && context.instance.is_some());
        let in_transaction =
            wants_transaction && !self.timeout.of(Dialect::of(&mut session)).await??.is_warehouse();
        if effect != Effect::Reads {
            context.supervisor.permit_change().await;
        }
        if in_transaction {
            self.timeout.of(session.batch("BEGIN TRANSACTION")).await??;
        }
        let (mut batcher, is_whole) =
            match (self.read_reply(&mut session, &context, part, &output).await, &self.reading) {
                (Err(error), Reading::Procedure(procedure)) => {
                    return Err(procedure.explain(&mut session, error).await);
                }
                (read, _) => read?,
            };
        if effect != Effect::Reads {
            self.timeout.of(session.check_transactions(in_transaction.into(), "The query")).await??;
        }
        if in_transaction {
            leave_open(session, &context, self.timeout, "IF @@TRANCOUNT > 0 COMMIT TRANSACTION");
        } else if is_whole {
            session.release().await;
        }
        batcher.send(&output, &context.meter).await
    }

    /// Sends full batches. It gives the rest, and whether the reply has been read to its end.
    async fn read_reply(
        &self,
        session: &mut Session,
        context: &Context,
        part: Part,
        output: &Sender<Piece>,
    ) -> Result<(Batcher, bool)> {
        let (name, start) = match &self.reading {
            Reading::Procedure(procedure) => (procedure.name.clone(), Some(procedure)),
            Reading::Query(_) => ("the query".to_owned(), None),
            Reading::Table => (self.table.clone().unwrap_or_default().to_string(), None),
        };
        let first = async {
            let mut reply = match start {
                Some(procedure) => procedure.start(session, &procedure.statement(None)?).await?,
                None => session.start_batch(&part.query).await?,
            };
            while let Some(item) = reply.try_next().await.map_err(failure)? {
                if let CommandItem::Metadata(result) = item {
                    return Ok((reply, result));
                }
            }
            Err(Error::user(
                "NoResultSet",
                format!("There are no rows to read from {name}. End it with a SELECT."),
            ))
        };
        let (mut reply, result) = self.timeout.of(first).await??;
        refuse_twins(result.columns().iter().map(|column| column.name()))?;
        let column = |column: &tiberius::Column| {
            let kind = match (decode::interim(column.column_type()), part.decimals.get(column.name())) {
                (InterimType::Decimal(None), Some(&(precision, scale))) => {
                    InterimType::Decimal(Some(Digits { precision, scale }))
                }
                (kind, _) => kind,
            };
            (column.name().to_owned(), kind)
        };
        let mut batcher = Batcher::new(&name, result.columns().iter().map(column).collect());
        let (must_finish, mut has_more_results) = (self.reading.effect() != Effect::Reads, false);
        while let Some(item) = self.timeout.next(&mut reply).await?.transpose().map_err(failure)? {
            let CommandItem::Row(row) = item else { continue };
            if row.result_index() > 0 {
                has_more_results = true;
                continue;
            } else if batcher.is_full() {
                match batcher.has_passed(context.row_limit) {
                    true if must_finish => continue,
                    true => return Ok((batcher, false)),
                    false => batcher.send(output, &context.meter).await?,
                }
            }
            let cells: Vec<_> = decode::cells(&row).collect();
            batcher.push(&cells, cells.iter().flatten().map(decode::size).sum(), UNREADABLE)?;
        }
        if has_more_results && context.row_limit.is_none_or(|limit| batcher.position < limit) {
            let message = format!(
                "There is more than one result with rows from {name}, and a source reads one. Leave one SELECT in it, or use a Script."
            );
            return Err(Error::user("SeveralResultSets", message));
        }
        Ok((batcher, true))
    }
}

#[async_trait]
impl Source for SqlServerSource {
    fn shape(&self) -> SourceShape {
        source_shape(
            self.table.as_ref().filter(|_| matches!(self.reading, Reading::Table)),
            self.partitioning.is_some(),
        )
    }

    fn must_finish(&self) -> bool {
        true
    }

    async fn plan(&self, context: &Context, most: usize) -> Result<Vec<Split>> {
        let mut session = self.open(context).await?;
        let parts = self.timeout.of(self.divide(&mut session, most, &context.meter)).await??;
        session.release().await;
        parts.iter().map(Split::new).collect()
    }

    async fn read(&self, context: &Context, split: &Split) -> Result<Pieces> {
        let part = split.parse()?;
        Ok(produce(|output| self.clone().read_all(context.clone(), part, output)))
    }
}
