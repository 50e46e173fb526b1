//! Reads a table or a query, by binary COPY.

use async_trait::async_trait;
use gristmill_connector_api::{Context, Dataset, Meter, Result};
use gristmill_definitions::Properties;
use gristmill_rows::Cell;
use gristmill_sql::accept_replaced;
use gristmill_sql::source::{
    Effect, KeyType, Partitions, Reading, RowReader, SourceColumn, SourceDialect, SqlSource,
    invalid_partitioning, query_of, reading_of,
};
use gristmill_sql::table::TableName;

use super::effects::{self, QueryPlan};
use super::query::{Query, QueryColumn};
use super::server::Server;
use super::session::{Session, failure};
use super::{copy_rows, description, locks, quote, statements, table, table_of};

const FIRST_KEY: &str =
    "SELECT attname::text FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = indkey[0]
    WHERE indisprimary AND indrelid = $1::text::regclass";
const PARTITIONS: &str =
    "SELECT relid::text FROM pg_partition_tree($1::text::regclass) WHERE isleaf ORDER BY 1";

pub(super) fn from_settings(dataset: &Dataset, settings: &Properties) -> SqlSource<Server> {
    accept_replaced(
        settings,
        dataset.replaced_store.and_then(|replaced| replaced.source),
        description::SOURCE,
    );
    let (table, (key, query)) = (table_of(dataset), query_of(settings));
    // COPY takes one statement, without its closing semicolon.
    let mut statements = statements::split(query.as_deref().unwrap_or_default(), &[]);
    if statements.len() > 1 {
        settings.invalid(key, "A source has one statement. Run the others in a Script activity.");
    }
    let query = statements.pop().map(|statement| statement.text).or(query);
    let reading = reading_of(dataset, settings, (key, query), table.as_ref());
    SqlSource::new(Server::from_settings(&dataset.linked_service), reading, table, dataset, settings)
}

/// The first column of a catalog query about the table.
async fn about_table(session: &Session, query: &str, table: &TableName) -> Result<Vec<String>> {
    let rows =
        session.cancellable(session.client.query(query, &[&table.quoted(quote)])).await.map_err(failure)?;
    rows.iter().map(|row| row.try_get(0).map_err(failure)).collect()
}

async fn prepare(session: &Session, text: &str) -> Result<Query> {
    Query::new(text, &session.cancellable(session.client.prepare(text)).await.map_err(failure)?)
}

async fn explain(session: &Session, text: &str) -> Result<(Query, QueryPlan)> {
    let query = prepare(session, text).await?;
    let plan = session.cancellable(QueryPlan::of(session, &query.text)).await?;
    Ok((query, plan))
}

#[async_trait]
impl SourceDialect for Server {
    type Statement = String;
    type Prepared = Query;

    const IN_MICROSECONDS: bool = true;

    fn quote(identifier: &str) -> String {
        quote(identifier)
    }

    fn literal(key: KeyType, position: i64) -> String {
        match key {
            KeyType::Integer => format!("({position})"),
            KeyType::Time => format!("'{}+00'", Cell::DateTime(position).text()),
        }
    }

    async fn locate(&self, session: &mut Session, name: &TableName) -> Result<TableName> {
        table::locate(session, self, name).await
    }

    async fn describe(&self, session: &mut Session, reading: &Reading) -> Result<Option<Vec<SourceColumn>>> {
        let query = match reading {
            Reading::Table(table) => {
                prepare(session, &format!("SELECT * FROM {}", table.quoted(quote))).await?
            }
            Reading::Query(query) => prepare(session, query).await?,
            Reading::Procedure(_) => return Ok(None),
        };
        let column = |QueryColumn { name, kind, .. }| SourceColumn { name, kind, cast: None };
        Ok(Some(query.columns.into_iter().map(column).collect()))
    }

    /// One that cannot be planned as it stands fails later.
    async fn writes(&self, session: &mut Session, query: &str) -> bool {
        explain(session, query).await.is_ok_and(|(_, plan)| plan.writes())
    }

    async fn first_key(&self, session: &mut Session, table: &TableName) -> Result<Option<String>> {
        Ok(about_table(session, FIRST_KEY, table).await?.pop())
    }

    async fn key_range(
        &self,
        session: &mut Session,
        column: &str,
        query: &str,
        stated: [Option<&str>; 2],
    ) -> Result<(KeyType, [Option<String>; 2])> {
        let columns = prepare(session, query).await?.columns;
        let key = KeyType::of(column, columns[0].kind)?;
        if let [Some(_), Some(_)] = stated {
            return Ok((key, [None, None]));
        }
        let row = session.cancellable(session.client.query_one(query, &[])).await.map_err(failure)?;
        // An infinite time has no cell, and yet there are rows.
        let extreme = |end: usize| {
            let value = row.try_get(end).ok()?;
            Some(columns[end].cell(Some(value)).map(|cell| cell.text()).unwrap_or_default())
        };
        Ok((key, [0, 1].map(extreme)))
    }

    async fn partitions(
        &self,
        session: &mut Session,
        table: Option<&TableName>,
        names: &[String],
        _: usize,
        _: &Meter,
    ) -> Result<Partitions> {
        let quoted = |name: &String| {
            TableName::parse(name, str::to_ascii_lowercase).map_or(quote(name), |name| name.quoted(quote))
        };
        Ok(Partitions::Tables(match (names, table) {
            ([], Some(table)) => about_table(session, PARTITIONS, table).await?,
            ([], None) => {
                return Err(invalid_partitioning("The dataset names no table, so set 'partitionNames'."));
            }
            _ => names.iter().map(quoted).collect(),
        }))
    }

    fn statement(&self, query: String, _: &[SourceColumn]) -> String {
        query
    }

    /// Any query may call a function that writes.
    async fn begin(&self, session: &mut Session, _: &Context) -> Result<bool> {
        session.execute("BEGIN").await.map(|()| true)
    }

    async fn prepare(
        &self,
        session: &mut Session,
        context: &Context,
        text: String,
    ) -> Result<(Query, Effect)> {
        let (query, plan) = explain(session, &text).await?;
        // Without a row limit it is read to its end in any case.
        let effect = if plan.writes() {
            Effect::Writes
        } else if context.row_limit.is_none() || session.cancellable(plan.may_write(session)).await? {
            Effect::MayWrite
        } else {
            Effect::Reads
        };
        Ok((query, effect))
    }

    async fn fetch(&self, session: &mut Session, query: Query, reader: &mut RowReader<'_>) -> Result<()> {
        let copy = format!("COPY ({}\n) TO STDOUT (FORMAT binary)", query.text);
        let columns = query.columns.iter().map(|column| (column.name.clone(), column.kind)).collect();
        let work = async {
            let reply =
                reader.timeout().of(async { session.client.copy_out(&copy).await.map_err(failure) }).await?;
            reader.read(columns, std::pin::pin!(copy_rows::rows(reply)), &query).await
        };
        let result = session.cancellable(work).await;
        if result.is_err() || reader.has_stopped_early() {
            session.cancel_when_dropped();
        }
        result
    }

    async fn finish(&self, session: &mut Session, context: &Context, _: bool) -> Result<bool> {
        let has_written = session.cancellable(effects::has_written(session)).await?;
        // A deferred constraint must fail now, and not once the sink has committed.
        let ready = format!("SET CONSTRAINTS ALL IMMEDIATE; {}", locks::idle_limit(context));
        session.execute(if has_written { &ready } else { "COMMIT" }).await.map(|()| has_written)
    }
}
