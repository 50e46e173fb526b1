//! Reads a table, a query or a procedure.

use std::collections::BTreeMap;
use std::future::ready;

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::{Context, Dataset, Error, Meter, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Cell, Digits, InterimType};
use gristmill_sql::Database;
use gristmill_sql::accept_replaced;
use gristmill_sql::source::{
    Effect, KeyType, Partitions, Reading, RowReader, SourceColumn, SourceDialect, SqlSource, conditions,
    query_of,
};
use gristmill_sql::table::TableName;
use serde::{Deserialize, Serialize};
use tiberius::CommandItem;

use super::column::TableColumn;
use super::decode::{self, RowDecoder, texts};
use super::effects::Action;
use super::engine::Engine;
use super::login::failure;
use super::procedure::Procedure;
use super::server::Server;
use super::session::Session;
use super::{catalog, description, quote, table_of};

const ISOLATION_LEVELS: [(&str, &str); 5] = [
    ("ReadCommitted", "READ COMMITTED"),
    ("ReadUncommitted", "READ UNCOMMITTED"),
    ("RepeatableRead", "REPEATABLE READ"),
    ("Serializable", "SERIALIZABLE"),
    ("Snapshot", "SNAPSHOT"),
];

pub(super) struct SqlServerSource {
    server: Server,
    procedure: Option<Procedure>,
    action: Action,
    isolation: Option<&'static str>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Statement {
    /// Empty for a procedure.
    query: String,
    /// The precision and the scale of decimal columns, by name, which tiberius will not say.
    decimals: BTreeMap<String, (u8, u8)>,
}

impl SqlServerSource {
    pub fn from_settings(dataset: &Dataset, settings: &Properties) -> SqlSource<Self> {
        accept_replaced(
            settings,
            dataset.replaced_store.and_then(|replaced| replaced.source),
            description::SOURCE,
        );
        let (table, (key, query)) = (table_of(dataset), query_of(settings));
        let procedure =
            Procedure::from_settings(settings, "sqlReaderStoredProcedureName").filter(|_| query.is_none());
        let option = settings.nonempty_text("partitionOption").unwrap_or_default().trim().to_lowercase();
        let (action, reading) = match (query, &procedure) {
            (Some(query), _) => (Action::of(&query), Reading::Query(query)),
            (None, Some(procedure)) => (Action::Calls, Reading::Procedure(procedure.name.clone())),
            (None, None) => (Action::Reads, Reading::Table(table.clone().unwrap_or_default())),
        };
        if matches!(reading, Reading::Table(_)) && table.is_none() {
            settings.invalid(
                key,
                format!(
                    "'{}' names no table. Give it one, or give the source a query or a procedure.",
                    dataset.name
                ),
            );
        }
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
        let (server, isolation) = (
            Server::from_settings(&dataset.linked_service),
            settings.choice("isolationLevel", &ISOLATION_LEVELS),
        );
        SqlSource::new(Self { server, procedure, action, isolation }, reading, table, dataset, settings)
    }

    async fn read_reply(
        &self,
        session: &mut Session,
        statement: Statement,
        reader: &mut RowReader<'_>,
    ) -> Result<()> {
        let name = reader.name().to_owned();
        let first = async {
            let mut reply = match &self.procedure {
                Some(procedure) => procedure.start(session, &procedure.statement(None)?).await?,
                None => session.start_batch(&statement.query).await?,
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
        let (reply, result) = reader.timeout().of(first).await?;
        let column = |column: &tiberius::Column| {
            let kind = match (decode::interim(column.column_type()), statement.decimals.get(column.name())) {
                (InterimType::Decimal(None), Some(&(precision, scale))) => {
                    InterimType::Decimal(Some(Digits { precision, scale }))
                }
                (kind, _) => kind,
            };
            (column.name().to_owned(), kind)
        };
        let mut has_more_results = false;
        let rows = reply.map_err(failure).try_filter_map(|item| {
            let row = item.into_row();
            has_more_results |= row.as_ref().is_some_and(|row| row.result_index() > 0);
            ready(Ok(row.filter(|row| row.result_index() == 0)))
        });
        reader.read(result.columns().iter().map(column).collect(), rows, &RowDecoder).await?;
        if has_more_results && reader.wants_more() {
            let message = format!(
                "There is more than one result with rows from {name}, and a source reads one. Leave one SELECT in it, or use a Script."
            );
            return Err(Error::user("SeveralResultSets", message));
        }
        Ok(())
    }
}

#[async_trait]
impl Database for SqlServerSource {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        let mut session = self.server.open(context).await?;
        if let Some(level) = self.isolation {
            session.batch(&format!("SET TRANSACTION ISOLATION LEVEL {level}")).await?;
        }
        Ok(session)
    }
}

#[async_trait]
impl SourceDialect for SqlServerSource {
    type Statement = Statement;
    type Prepared = Statement;

    const COMMIT: &'static str = "IF @@TRANCOUNT > 0 COMMIT TRANSACTION";

    fn quote(identifier: &str) -> String {
        quote(identifier)
    }

    fn literal(key: KeyType, position: i64) -> String {
        match key {
            KeyType::Integer => position.to_string(),
            // Every type of date reads whole seconds in this form, in every language.
            KeyType::Time => format!("'{}'", Cell::DateTime(position).text()[..19].replace(' ', "T")),
        }
    }

    async fn describe(&self, session: &mut Session, reading: &Reading) -> Result<Option<Vec<SourceColumn>>> {
        let column = |column: TableColumn| SourceColumn {
            cast: column.cast_for_reading(),
            name: column.name,
            kind: column.kind,
        };
        match reading {
            Reading::Table(table) => {
                Ok(Some(catalog::describe_table(session, table).await?.into_iter().map(column).collect()))
            }
            Reading::Query(query) => catalog::describe_batch(session, query).await,
            Reading::Procedure(name) => {
                // A value that does not convert fails before anything runs.
                self.procedure.as_ref().map(Procedure::values).transpose()?;
                catalog::describe_batch(session, &format!("EXEC {name}")).await
            }
        }
    }

    async fn writes(&self, _: &mut Session, _: &str) -> bool {
        self.action != Action::Reads
    }

    async fn first_key(&self, session: &mut Session, table: &TableName) -> Result<Option<String>> {
        Ok(catalog::primary_key(session, table).await?.into_iter().next())
    }

    async fn key_range(
        &self,
        session: &mut Session,
        column: &str,
        query: &str,
        stated: [Option<&str>; 2],
    ) -> Result<(KeyType, [Option<String>; 2])> {
        // Not every batch can be a subquery, so stated bounds also tell the type.
        if let [Some(lower), Some(_)] = stated {
            return Ok((
                KeyType::Integer.position(lower).map_or(KeyType::Time, |_| KeyType::Integer),
                [None, None],
            ));
        }
        let found = session.query(query, &[]).await.map_err(|error| {
            let remedy = "Stating 'partitionLowerBound' and 'partitionUpperBound' spares this query.";
            Error {
                message: format!("In finding the range of '{column}': {} {remedy}", error.message),
                ..error
            }
        })?;
        let first = found.first().and_then(|row| row.columns().first());
        let kind = first.map_or(InterimType::Null, |column| decode::interim(column.column_type()));
        let extremes: [String; 2] = found.first().map(texts).unwrap_or_default();
        Ok((KeyType::of(column, kind)?, extremes.map(|text| Some(text).filter(|text| !text.is_empty()))))
    }

    async fn partitions(
        &self,
        session: &mut Session,
        table: Option<&TableName>,
        _: &[String],
        most: usize,
        meter: &Meter,
    ) -> Result<Partitions> {
        let whole = Partitions::Conditions(Vec::new());
        let Some(table) = table.filter(|_| most > 1) else { return Ok(whole) };
        // Synapse has no $PARTITION.
        let found =
            if self.server.is_synapse { None } else { catalog::partition_number(session, table).await? };
        let Some((number, count)) = found else {
            meter.warn(format!("'{table}' has no partitions that can be read apart, so it was read whole."));
            return Ok(whole);
        };
        Ok(Partitions::Conditions(conditions(&number, 0, count, false, most.min(count as usize), |cut| {
            cut.to_string()
        })))
    }

    fn statement(&self, query: String, columns: &[SourceColumn]) -> Statement {
        let digits = |column: &SourceColumn| match column.kind {
            InterimType::Decimal(Some(Digits { precision, scale })) => {
                Some((column.name.clone(), (precision, scale)))
            }
            _ => None,
        };
        Statement { query, decimals: columns.iter().filter_map(digits).collect() }
    }

    /// A procedure may log its own failure, which a transaction around it would undo. So it gets
    /// one only in a Copy, where its rows could otherwise be lost on their way to the sink.
    async fn begin(&self, session: &mut Session, context: &Context) -> Result<bool> {
        let wants_one =
            self.action == Action::Writes || (self.action == Action::Calls && context.instance.is_some());
        let begins = wants_one && !Engine::of(session).await?.is_warehouse();
        if begins {
            session.batch("BEGIN TRANSACTION").await?;
        }
        Ok(begins)
    }

    async fn prepare(
        &self,
        _: &mut Session,
        _: &Context,
        statement: Statement,
    ) -> Result<(Statement, Effect)> {
        Ok((statement, if self.action == Action::Reads { Effect::Reads } else { Effect::Writes }))
    }

    async fn fetch(
        &self,
        session: &mut Session,
        statement: Statement,
        reader: &mut RowReader<'_>,
    ) -> Result<()> {
        match (self.read_reply(session, statement, reader).await, &self.procedure) {
            (Err(error), Some(procedure)) => Err(procedure.explain(session, error).await),
            (result, _) => result,
        }
    }

    async fn finish(&self, session: &mut Session, _: &Context, in_transaction: bool) -> Result<bool> {
        if self.action != Action::Reads {
            session.check_transactions(in_transaction.into(), "The query").await?;
        }
        Ok(in_transaction)
    }
}
