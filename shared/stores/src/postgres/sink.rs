//! Inserts or upserts rows, in transactions of `writeBatchSize`.

use async_trait::async_trait;
use futures::TryStreamExt;
use gristmill_connector_api::columns::{convert, reject_bare};
use gristmill_connector_api::{
    Context, Dataset, Delivery, Error, Incoming, Piece, Pieces, Receipt, Repeatable, Result, Sink,
};
use gristmill_definitions::Properties;
use gristmill_rows::{Cell, Column, InterimType, Rows};
use gristmill_sql::table::TableName;
use gristmill_sql::transaction::{in_commit, keep_alive};
use gristmill_sql::writing::{LOST_DECIMALS, NULL_KEY, WriteSettings, in_pre_copy_script, sink_table};
use tokio_postgres::types::Type;

use super::loader::{Loader, Table, describe};
use super::server::Server;
use super::session::{Session, failure};
use super::{locks, quote, table_of};

pub(super) struct PostgresSink {
    server: Server,
    table: TableName,
    settings: WriteSettings,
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
    pub fn from_settings(dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> Self {
        Self {
            server: Server::from_settings(&dataset.linked_service),
            table: sink_table(dataset, table_of(dataset)),
            settings: WriteSettings::from_settings(settings, incoming),
        }
    }

    async fn within<T>(&self, session: &Session, work: impl Future<Output = Result<T>>) -> Result<T> {
        session.within(self.settings.timeout, work).await
    }

    /// The table's columns. Where it is missing and may be created, it gets those of `incoming`.
    async fn targets(&self, session: &Session, incoming: &[Column<'_>]) -> Result<Table> {
        let found = describe(session, &self.table).await?;
        if found.is_some() || !self.settings.creates_table {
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
    }
}

/// One call of `write`.
struct Writing<'a> {
    sink: &'a PostgresSink,
    session: Session,
    context: &'a Context,
    delivery: &'a Delivery,
    /// The rows and the bytes of the open transaction, if there is one.
    open: Option<(usize, usize)>,
}

impl Writing<'_> {
    async fn run(&mut self, mut pieces: Pieces) -> Result<()> {
        let (sink, supervisor) = (self.sink, &*self.context.supervisor);
        let (mut described, mut current) = (None, None);
        while let Some(piece) =
            keep_alive(&mut self.session, supervisor, sink.settings.timeout, pieces.try_next()).await??
        {
            let (Piece::Rows(rows), session) = (piece, &self.session) else { continue };
            if reject_bare(&rows, &self.delivery.rejects).await? {
                continue;
            }
            let incoming = Column::of(&rows.batch)?;
            let table = match &described {
                Some(table) => table,
                None => described.insert(sink.within(session, sink.targets(session, &incoming)).await?),
            };
            let loader = match current.take() {
                Some((schema, loader)) if schema == rows.batch.schema() => loader,
                _ => {
                    sink.within(session, Loader::new(session, &sink.table, table, &incoming, &sink.settings))
                        .await?
                }
            };
            let (meter, rejects) = (&self.context.meter, &self.delivery.rejects);
            for rows in
                &convert(&sink.settings.conversion, rows.clone(), &loader.kinds, meter, rejects).await?
            {
                self.write(&loader, table, rows).await?;
            }
            current = Some((rows.batch.schema(), loader));
        }
        self.commit().await
    }

    /// A part that is refused is halved until the bad row stands alone, so one bad row costs
    /// about as much as sending its batch three times.
    async fn write(&mut self, loader: &Loader, table: &Table, rows: &Rows) -> Result<()> {
        let sink = self.sink;
        let batch_size = sink.settings.batch_size.unwrap_or(1_000_000);
        let encoded = loader.encode(rows)?;
        let columns = Column::of(&rows.batch)?;
        let mut pending: Vec<_> = Some(0..rows.len()).into_iter().filter(|all| !all.is_empty()).collect();
        while let Some(mut part) = pending.pop() {
            let session = &self.session;
            if self.open.is_none() {
                let upserted = sink.settings.upsert.as_ref().map(|_| table.oid);
                sink.within(
                    session,
                    session.execute(&locks::begin(self.context, self.delivery.split, upserted)),
                )
                .await?;
            }
            let (count, bytes) = self.open.get_or_insert_default();
            let end = part.end.min(part.start + batch_size - *count);
            pending.extend(Some(end..part.end).filter(|rest| !rest.is_empty()));
            part.end = end;

            let keyless =
                loader.keys.iter().find(|&&key| part.clone().any(|row| columns[key].cell(row) == Cell::Null));
            let span = encoded.edges[part.start]..encoded.edges[part.end];
            let outcome = match (keyless, encoded.too_precise.range(part.clone()).next()) {
                (Some(&key), _) => Err((Some(key), Error::user("InvalidUpsertKeys", NULL_KEY))),
                (_, Some((_, &column))) => {
                    Err((Some(column), Error::user("TypeConversionFailure", LOST_DECIMALS)))
                }
                _ => sink.within(session, loader.load(session, encoded.bytes.slice(span.clone()))).await?,
            };
            let middle = part.start + part.len() / 2;
            match outcome {
                Ok(()) => (*count, *bytes) = (*count + part.len(), *bytes + span.len()),
                Err(_) if part.len() > 1 => pending.extend([middle..part.end, part.start..middle]),
                Err((column, error)) => {
                    let column = column.map(|column| columns[column].name());
                    self.delivery
                        .rejects
                        .reject(rows.reject(part.start, column, error.code, error.message))
                        .await?;
                }
            }
            if *count == batch_size {
                self.commit().await?;
            }
        }
        Ok(())
    }

    async fn commit(&mut self) -> Result<()> {
        let Some((rows, bytes)) = self.open.take() else { return Ok(()) };
        let committed = self.sink.within(&self.session, self.session.execute("COMMIT")).await;
        committed.map_err(|error| in_commit(error, rows))?;
        self.context.meter.add_rows(rows as u64);
        self.context.meter.add_bytes(bytes as u64);
        Ok(())
    }
}

#[async_trait]
impl Sink for PostgresSink {
    /// Of rows with the same key, the last must win.
    fn needs_one_stream(&self) -> bool {
        self.settings.upsert.is_some()
    }

    fn writes_files(&self) -> bool {
        false
    }

    fn converts_text(&self) -> bool {
        true
    }

    fn repeatable(&self) -> Repeatable {
        self.settings.repeatable()
    }

    async fn prepare(&self, context: &Context) -> Result<()> {
        let Some(script) = &self.settings.pre_copy_script else { return Ok(()) };
        let session = Session::open(&self.server, context).await?;
        self.within(&session, locks::end_predecessors(&session, context, None)).await?;
        self.within(&session, session.execute(script)).await.map_err(in_pre_copy_script)
    }

    async fn write(&self, context: &Context, delivery: &Delivery, pieces: Pieces) -> Result<Receipt> {
        let session = Session::open(&self.server, context).await?;
        self.within(&session, locks::end_predecessors(&session, context, Some(delivery.split))).await?;
        Writing { sink: self, session, context, delivery, open: None }
            .run(pieces)
            .await
            .map(|()| Receipt::default())
    }

    async fn abort(&self, context: &Context, _: &[Receipt]) -> Result<()> {
        let session = Session::open(&self.server, context).await?;
        self.within(&session, locks::end_predecessors(&session, context, None)).await
    }
}
