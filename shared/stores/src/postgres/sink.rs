//! Inserts or upserts rows. A savepoint around each load keeps a refused one from ending its transaction.

use async_trait::async_trait;
use gristmill_connector_api::{Clearing, Context, Dataset, Error, ErrorKind, Incoming, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, InterimType};
use gristmill_sql::sink::{
    ColumnType, Rollback, SinkDialect, SinkSettings, SqlSink, TableChange, Transactions, required_table,
};
use gristmill_sql::table::TableName;
use gristmill_sql::{Database, accept_replaced};
use tokio_postgres::types::Type;

use super::loader::PostgresLoader;
use super::server::Server;
use super::session::{Session, failure};
use super::table::{Table, TableColumn, describe, locate};
use super::{decode, description, locks, quote, table_of};

const LONGEST_VARCHAR: usize = 10 << 20;

pub(super) struct PostgresSink {
    server: Server,
    table: TableName,
}

/// The type that holds every value of an interim type.
pub(super) fn column_type(kind: InterimType) -> Type {
    use InterimType as Kind;
    match kind {
        Kind::Boolean => Type::BOOL,
        Kind::SByte | Kind::Byte | Kind::Int16 => Type::INT2,
        Kind::UInt16 | Kind::Int32 => Type::INT4,
        Kind::UInt32 | Kind::Int64 => Type::INT8,
        Kind::UInt64 | Kind::Decimal(_) => Type::NUMERIC,
        Kind::Single => Type::FLOAT4,
        Kind::Double => Type::FLOAT8,
        Kind::Bytes => Type::BYTEA,
        Kind::Guid => Type::UUID,
        Kind::Date => Type::DATE,
        Kind::DateTime => Type::TIMESTAMP,
        Kind::DateTimeOffset => Type::TIMESTAMPTZ,
        Kind::TimeSpan => Type::INTERVAL,
        Kind::Json => Type::JSON,
        Kind::String | Kind::Mixed | Kind::Null => Type::TEXT,
    }
}

fn declared(column: &ColumnType) -> String {
    match (column.kind, column.length) {
        (InterimType::Decimal(Some(digits)), _) => format!("numeric({}, {})", digits.precision, digits.scale),
        (_, Some(length)) if length <= LONGEST_VARCHAR => format!("varchar({length})"),
        (kind, _) => column_type(kind).name().to_owned(),
    }
}

/// A longer name would be cut short, with only a notice.
fn new_name(name: &str) -> Result<String> {
    let message = || format!("'{name}' is longer than the 63 bytes of a PostgreSQL name. Rename it.");
    (name.len() <= 63)
        .then(|| quote(name))
        .ok_or_else(|| Error::user("UserErrorInvalidColumnName", message()))
}

impl PostgresSink {
    pub fn from_settings(dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> SqlSink<Self> {
        accept_replaced(
            settings,
            dataset.replaced_store.and_then(|replaced| replaced.sink),
            description::SINK,
        );
        let (server, table) =
            (Server::from_settings(&dataset.linked_service), required_table(dataset, table_of(dataset)));
        let settings = SinkSettings::from_settings(dataset, Some(&table), settings, incoming);
        SqlSink::new(Self { server, table }, settings)
    }

    async fn find(&self, session: &Session) -> Result<(TableName, Option<Table>)> {
        let name = locate(session, &self.server, &self.table).await?;
        describe(session, &name).await.map(|table| (name, table))
    }

    async fn create(
        session: &Session,
        table: &TableName,
        columns: &[ColumnType],
        keys: &[usize],
    ) -> Result<()> {
        table.schema.iter().chain([&table.table]).try_for_each(|name| new_name(name).map(drop))?;
        let column = |column: &ColumnType| Ok(format!("{} {}", new_name(&column.name)?, declared(column)));
        let mut parts = columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let keys: Vec<String> = keys.iter().map(|&key| quote(&columns[key].name)).collect();
        parts.extend((!keys.is_empty()).then(|| format!("UNIQUE ({})", keys.join(", "))));
        // IF NOT EXISTS alone fails when two copies get there together.
        session.execute("BEGIN; SELECT pg_advisory_xact_lock(hashtext('gristmill create'))").await?;
        if let Some(schema) = &table.schema {
            // Even with IF NOT EXISTS, CREATE SCHEMA needs a right on the database.
            let found = session
                .client
                .query_opt("SELECT FROM pg_namespace WHERE nspname::text = $1", &[schema])
                .await;
            if found.map_err(failure)?.is_none() {
                session.execute(&format!("CREATE SCHEMA {}", quote(schema))).await?;
            }
        }
        session
            .execute(&format!(
                "CREATE TABLE IF NOT EXISTS {} ({}); COMMIT",
                table.quoted(quote),
                parts.join(", ")
            ))
            .await
    }

    fn missing(&self) -> Error {
        Error::user(
            "TableNotFound",
            format!(
                "There is no table '{}'. Check its letter case, or set 'tableOption' to autoCreate.",
                self.table
            ),
        )
        .with_kind(ErrorKind::NotFound)
    }
}

#[async_trait]
impl Database for PostgresSink {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        self.server.open(context).await
    }
}

#[async_trait]
impl SinkDialect for PostgresSink {
    type Loader = PostgresLoader;

    const ENDS_PREDECESSORS: bool = true;

    fn transactions(&self, settings: &SinkSettings) -> Transactions {
        Transactions {
            most_rows: settings.batch_size,
            commits_each_load: false,
            outlasts_loader: true,
            rollback: Rollback::Load,
        }
    }

    async fn end_predecessors(
        &self,
        session: &mut Session,
        context: &Context,
        split: Option<u32>,
    ) -> Result<()> {
        session.cancellable(locks::end_predecessors(session, context, split)).await
    }

    async fn columns(&self, session: &mut Session) -> Result<Option<Vec<ColumnType>>> {
        let column = |column: TableColumn| ColumnType {
            kind: column
                .kind
                .as_ref()
                .and_then(|own| decode::interim(own, column.modifier))
                .unwrap_or(InterimType::String),
            length: column.length(),
            is_nullable: column.is_nullable,
            name: column.name,
        };
        let (_, table) = session.cancellable(self.find(session)).await?;
        Ok(table.map(|table| table.columns.into_iter().map(column).collect()))
    }

    async fn change_table(&self, session: &mut Session, change: &TableChange) -> Result<()> {
        let work = async {
            let table = locate(session, &self.server, &self.table).await?;
            // SQL that was written for another store has its names without quotes.
            let new = |column: &ColumnType| match self.server.is_replacement {
                true => ColumnType { name: column.name.to_ascii_lowercase(), ..column.clone() },
                false => column.clone(),
            };
            let action = match change {
                TableChange::Create { columns, keys } => {
                    return Self::create(session, &table, &columns.iter().map(new).collect::<Vec<_>>(), keys)
                        .await;
                }
                TableChange::Clear(clearing) => {
                    let verb = if *clearing == Clearing::Drop { "DROP" } else { "TRUNCATE" };
                    return session.execute(&format!("{verb} TABLE {}", table.quoted(quote))).await;
                }
                TableChange::Add(column) => {
                    format!("ADD IF NOT EXISTS {} {}", new_name(&new(column).name)?, declared(column))
                }
                TableChange::Widen(column) => {
                    format!("ALTER {} TYPE {}", quote(&column.name), declared(column))
                }
            };
            session.execute(&format!("ALTER TABLE {} {action}", table.quoted(quote))).await
        };
        session.cancellable(work).await
    }

    async fn loader(
        &self,
        session: &mut Session,
        context: &Context,
        split: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<PostgresLoader> {
        let work = async {
            let (name, table) = self.find(session).await?;
            let table = table.ok_or_else(|| self.missing())?;
            let begin = locks::begin(context, split, settings.upsert.as_ref().map(|_| table.oid));
            PostgresLoader::new(session, &name, &table, incoming, settings, begin, &context.meter).await
        };
        session.cancellable(work).await
    }
}
