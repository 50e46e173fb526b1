//! Inserts or upserts rows, or hands them to a procedure.

use async_trait::async_trait;
use gristmill_connector_api::{Context, Dataset, Incoming, RejectLimit, Result};
use gristmill_definitions::Properties;
use gristmill_rows::Column;
use gristmill_sql::sink::{
    ColumnType, Rollback, SinkDialect, SinkSettings, SqlSink, TableChange, Transactions, required_table,
};
use gristmill_sql::{Database, accept_replaced};

use super::loader::{Destination, SqlServerLoader};
use super::poly_base::PolyBase;
use super::procedure::{Procedure, parameter_name};
use super::server::Server;
use super::session::{Session, drain};
use super::{description, name_at, table_change, table_of};

const ROWS_FOR_A_PROCEDURE: usize = 10_000;

pub(super) struct SqlServerSink {
    server: Server,
    destination: Destination,
    reject_limit: Option<RejectLimit>,
}

impl SqlServerSink {
    pub fn from_settings(dataset: &Dataset, sink: &Properties, incoming: &Incoming) -> SqlSink<Self> {
        accept_replaced(sink, dataset.replaced_store.and_then(|replaced| replaced.sink), description::SINK);
        let (table, procedure) =
            (table_of(dataset), Procedure::from_settings(sink, "sqlWriterStoredProcedureName"));
        let settings = SinkSettings::from_settings(
            dataset,
            table.as_ref().filter(|_| procedure.is_none()),
            sink,
            incoming,
        );
        let (server, poly_base) = (
            Server::from_settings(&dataset.linked_service),
            PolyBase::from_settings(sink, incoming.source_is_columnar),
        );
        match sink.is_on("allowCopyCommand") {
            true => drop(sink.object("copyCommandSettings")),
            false => sink.accept(&["copyCommandSettings"]),
        }
        let locks_table = sink.is_on("sqlWriterUseTableLock");
        let (table_type, parameter) = (
            name_at(sink, "sqlWriterTableType"),
            sink.nonempty_text("storedProcedureTableTypeParameterName"),
        );
        let destination = match procedure {
            None => Destination::Table {
                name: required_table(dataset, table),
                locks_table,
                fills_nulls: poly_base.uses_type_default,
            },
            Some(procedure) => {
                if settings.creates_table || settings.upsert.is_some() {
                    sink.invalid(
                        "sqlWriterStoredProcedureName",
                        "A procedure does its own writing. Remove autoCreate and upsert.",
                    );
                }
                sink.required_text("sqlWriterTableType");
                // Older definitions give the parameter's name as the dataset's table.
                let key = "storedProcedureTableTypeParameterName";
                let parameter =
                    parameter.or(table.map(|table| table.table)).or_else(|| sink.required_text(key));
                let parameter = parameter_name(sink, key, &parameter.unwrap_or_default());
                Destination::Procedure { procedure, parameter, table_type: table_type.unwrap_or_default() }
            }
        };
        SqlSink::new(Self { server, destination, reject_limit: poly_base.reject_limit }, settings)
    }

    fn procedure(&self) -> Option<&Procedure> {
        match &self.destination {
            Destination::Procedure { procedure, .. } => Some(procedure),
            Destination::Table { .. } => None,
        }
    }
}

#[async_trait]
impl Database for SqlServerSink {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        self.server.open(context).await
    }
}

#[async_trait]
impl SinkDialect for SqlServerSink {
    type Loader = SqlServerLoader;

    fn transactions(&self, settings: &SinkSettings) -> Transactions {
        let (most_rows, rollback) = match self.destination {
            // SQL Server may roll a whole transaction back for one row, savepoints and all.
            Destination::Table { .. } => (settings.batch_size, Rollback::Transaction),
            Destination::Procedure { .. } => {
                (settings.batch_size.or(Some(ROWS_FOR_A_PROCEDURE)), Rollback::Never)
            }
        };
        Transactions {
            most_rows,
            commits_each_load: settings.upsert.is_some(),
            outlasts_loader: false,
            rollback,
        }
    }

    /// A procedure mostly is an upsert.
    fn needs_one_stream(&self) -> bool {
        self.procedure().is_some()
    }

    fn reject_limit(&self) -> Option<RejectLimit> {
        self.reject_limit
    }

    async fn prepare(&self, _: &Context) -> Result<()> {
        self.procedure().map(Procedure::values).transpose().map(drop)
    }

    /// In a scope of its own, a transaction that it leaves open is an error.
    async fn run_pre_copy_script(&self, session: &mut Session, script: &str) -> Result<()> {
        drain(Ok(session.start(script, &[]).await?)).await
    }

    async fn columns(&self, session: &mut Session) -> Result<Option<Vec<ColumnType>>> {
        match &self.destination {
            Destination::Table { name, .. } => table_change::columns(session, name).await,
            Destination::Procedure { .. } => Ok(None),
        }
    }

    async fn change_table(&self, session: &mut Session, change: &TableChange) -> Result<()> {
        match &self.destination {
            Destination::Table { name, .. } => table_change::apply(session, name, change).await,
            Destination::Procedure { .. } => Ok(()),
        }
    }

    async fn loader(
        &self,
        session: &mut Session,
        context: &Context,
        _: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<SqlServerLoader> {
        SqlServerLoader::new(session, &self.destination, settings, incoming, &context.meter).await
    }
}
