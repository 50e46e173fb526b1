//! Inserts or upserts rows. A savepoint around each load keeps a refused one from ending its transaction.

use async_trait::async_trait;
use gristmill_connector_api::{Context, Dataset, Error, ErrorKind, Incoming, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, InterimType};
use gristmill_sql::Database;
use gristmill_sql::sink::{Rollback, SinkDialect, SinkSettings, SqlSink, Transactions, required_table};
use gristmill_sql::table::TableName;
use tokio_postgres::types::Type;

use super::loader::PostgresLoader;
use super::server::Server;
use super::session::{Session, failure};
use super::table::{Table, describe};
use super::{locks, quote, table_of};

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

impl PostgresSink {
    pub fn from_settings(dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> SqlSink<Self> {
        let (server, table) =
            (Server::from_settings(&dataset.linked_service), required_table(dataset, table_of(dataset)));
        SqlSink::new(Self { server, table }, SinkSettings::from_settings(settings, incoming))
    }

    /// The table's columns. Where it is missing and may be created, it gets those of `incoming`.
    async fn find_or_create(
        &self,
        session: &Session,
        creates: bool,
        incoming: &[Column<'_>],
    ) -> Result<Table> {
        let found = describe(session, &self.table).await?;
        if found.is_some() || !creates {
            return found.ok_or_else(|| self.missing());
        }
        let column = |column: &Column| match column.kind() {
            InterimType::Decimal(Some(digits)) => {
                format!("{} numeric({}, {})", quote(column.name()), digits.precision, digits.scale)
            }
            kind => format!("{} {}", quote(column.name()), column_type(kind).name()),
        };
        // A longer name would be cut short, with only a notice.
        if let Some(long) =
            incoming.iter().map(Column::name).chain([self.table.table.as_str()]).find(|name| name.len() > 63)
        {
            return Err(Error::user(
                "UserErrorInvalidColumnName",
                format!("'{long}' is longer than the 63 bytes of a PostgreSQL name. Rename it."),
            ));
        }
        let columns: Vec<String> = incoming.iter().map(column).collect();
        // IF NOT EXISTS alone fails when two splits get there together.
        session.execute("BEGIN").await?;
        session
            .client
            .execute("SELECT pg_advisory_xact_lock(hashtext($1))", &[&self.table.to_string()])
            .await
            .map_err(failure)?;
        session
            .execute(&format!(
                "CREATE TABLE IF NOT EXISTS {} ({}); COMMIT",
                self.table.quoted(quote),
                columns.join(", ")
            ))
            .await?;
        describe(session, &self.table).await?.ok_or_else(|| self.missing())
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

    async fn loader(
        &self,
        session: &mut Session,
        context: &Context,
        split: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<PostgresLoader> {
        let work = async {
            let table = self.find_or_create(session, settings.creates_table, incoming).await?;
            let begin = locks::begin(context, split, settings.upsert.as_ref().map(|_| table.oid));
            PostgresLoader::new(session, &self.table, &table, incoming, settings, begin).await
        };
        session.cancellable(work).await
    }
}
