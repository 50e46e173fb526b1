//! Loads batches of one schema.
//!
//! An insert goes into the table itself. The rows of an upsert, and of a procedure's table-valued
//! parameter, wait in a temporary copy of their columns, which has the same types and collations.
//! One request then takes them on in a transaction, so a frozen worker holds no lock.

use std::ops::Range;

use async_trait::async_trait;
use gristmill_connector_api::columns::{match_columns, position};
use gristmill_connector_api::{ByKey, Error, Meter, Result};
use gristmill_rows::{Cell, Column, InterimType};
use gristmill_sql::sink::{Encoded, Failure, Loader, Refusal, SinkSettings, upsert_keys};
use gristmill_sql::table::TableName;
use tiberius::{ColumnData, SqlBulkCopyOption, SqlBulkCopyOptions};

use super::catalog::{describe_table, primary_key};
use super::column::{LoadMethod, TableColumn, describe};
use super::decode::size;
use super::engine::{Engine, in_transaction};
use super::login::{DEADLOCK, is_among};
use super::poly_base::type_default;
use super::procedure::Procedure;
use super::quote;
use super::session::{Session, text};
use super::table_writer::{ARRIVAL, Record, TableWriter, drop_temporary, insert};

const ROWS: &str = "[#gristmill_rows]";
/// The errors that one row can cause: constraints, sizes and conversions.
const BAD_ROW: [u32; 18] =
    [220, 232, 241, 242, 244, 245, 511, 515, 547, 1946, 2601, 2627, 2628, 6522, 8114, 8115, 8152, 8169];
const BAD_XML: Range<u32> = 9400..9500;

pub(super) enum Destination {
    Table {
        name: TableName,
        locks_table: bool,
        /// Whether a null becomes its type's default.
        fills_nulls: bool,
    },
    /// `table_type` is quoted.
    Procedure { procedure: Procedure, parameter: String, table_type: String },
}

/// What makes loaded rows last.
enum Commit {
    /// They are in the table, in an open transaction.
    Transaction,
    /// `table` is quoted.
    Upsert {
        statements: String,
        table: String,
    },
    Call {
        statements: String,
        procedure: Procedure,
    },
}

pub(super) struct SqlServerLoader {
    writer: TableWriter,
    /// For each incoming column, the interim type that it must be converted to.
    kinds: Vec<InterimType>,
    /// For each of the writer's columns, the incoming one that fills it.
    sources: Vec<usize>,
    /// The positions of an upsert's keys among the writer's columns.
    keys: Vec<usize>,
    commit: Commit,
    fills_nulls: bool,
    allows_truncation: bool,
}

impl SqlServerLoader {
    pub async fn new(
        session: &mut Session,
        destination: &Destination,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
        meter: &Meter,
    ) -> Result<Self> {
        let engine = Engine::of(session).await?;
        session.batch(&drop_temporary(ROWS)).await?;
        let (shown, all) = match destination {
            Destination::Table { name, .. } => (name.to_string(), describe_table(session, name).await?),
            Destination::Procedure { table_type, .. } => {
                let copy = format!("SELECT *, CAST(0 AS bigint) AS {ARRIVAL} INTO {ROWS} FROM @rows");
                session.batch(&format!("DECLARE @rows {table_type}; {copy}")).await?;
                let mut columns = describe(session, ROWS).await?;
                columns.pop();
                (table_type.clone(), columns)
            }
        };
        let known: Vec<&str> = all.iter().map(|column| column.name.as_str()).collect();
        let positions = match (
            match_columns(&shown, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known),
            destination,
        ) {
            // As in Data Factory, a table type is filled in order, unless a name says otherwise.
            (Err(_), Destination::Procedure { .. })
                if incoming.len() == all.len()
                    && incoming
                        .iter()
                        .enumerate()
                        .all(|(at, column)| position(column.name(), &known).is_none_or(|own| own == at)) =>
            {
                (0..all.len()).collect()
            }
            (positions, _) => positions?,
        };
        let (mut columns, mut sources, mut kinds) = (Vec::new(), Vec::new(), Vec::new());
        for (source, target) in positions.iter().map(|&position| &all[position]).enumerate() {
            let keeps_kind = !target.is_writable || target.kind == InterimType::Mixed;
            kinds.push(if keeps_kind { incoming[source].kind() } else { target.kind });
            if target.is_writable {
                columns.push(target.clone());
                sources.push(source);
            } else {
                meter.warn(format!("'{}' was not written, since SQL Server computes it.", target.name));
            }
        }
        let names: Vec<String> = columns.iter().map(|column| quote(&column.name)).collect();
        let (writer, keys, commit) = match (destination, &settings.upsert) {
            (Destination::Table { name, locks_table, .. }, None) => {
                let mut options = SqlBulkCopyOptions::empty();
                // Bulk load skips constraints and triggers unless it is asked.
                options.set(
                    SqlBulkCopyOption::CheckConstraints | SqlBulkCopyOption::FireTriggers,
                    !engine.is_warehouse(),
                );
                options.set(SqlBulkCopyOption::TableLock, *locks_table);
                (
                    TableWriter::new(session, engine, &name.quoted(quote), columns, false, options).await?,
                    Vec::new(),
                    Commit::Transaction,
                )
            }
            (Destination::Table { name, .. }, Some(stated)) => {
                let keys = if stated.is_empty() { primary_key(session, name).await? } else { stated.clone() };
                let written: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
                let keys =
                    upsert_keys(&shown, &keys.iter().map(String::as_str).collect::<Vec<_>>(), &written)?;
                let table = name.quoted(quote);
                let copied = format!("{}, CAST(0 AS bigint) AS {ARRIVAL}", names.join(", "));
                session.batch(&engine.copy_columns(ROWS, &copied, &table)).await?;
                let mut copies = describe(session, ROWS).await?;
                copies.pop();
                (
                    TableWriter::new(session, engine, ROWS, copies, true, SqlBulkCopyOptions::empty())
                        .await?,
                    keys.clone(),
                    Commit::Upsert {
                        statements: upsert(engine, &table, &columns, &names, &keys, settings.rules.by_key),
                        table,
                    },
                )
            }
            (Destination::Procedure { procedure, parameter, table_type }, _) => {
                if let Some(column) = columns.iter().find(|column| column.is_identity) {
                    let message = format!(
                        "'{}' of {shown} is an identity, which takes no values. Leave it out in a mapping.",
                        column.name
                    );
                    return Err(Error::user("UserErrorInvalidColumnName", message));
                }
                let list = names.join(", ");
                let filling =
                    format!("INSERT INTO @rows ({list}) SELECT {list} FROM {ROWS} ORDER BY {ARRIVAL}");
                // A broken constraint of the type would end only the INSERT, and not the batch.
                let call = format!(
                    "IF @@ROWCOUNT > 0 {}",
                    procedure.statement(Some(format!("@{parameter} = @rows")))?
                );
                let statements = format!("DECLARE @rows {table_type}; {filling}; {call}; DELETE FROM {ROWS}");
                // What is not copied gets the type's default, which the temporary table lacks.
                session.batch(&drop_temporary(ROWS)).await?;
                session.batch(&format!("DECLARE @rows {table_type}; SELECT {list}, CAST(0 AS bigint) AS {ARRIVAL} INTO {ROWS} FROM @rows")).await?;
                (
                    TableWriter::new(session, engine, ROWS, columns, true, SqlBulkCopyOptions::empty())
                        .await?,
                    Vec::new(),
                    Commit::Call { statements, procedure: procedure.clone() },
                )
            }
        };
        let fills_nulls = matches!(destination, Destination::Table { fills_nulls: true, .. });
        Ok(Self {
            writer,
            kinds,
            sources,
            keys,
            commit,
            fills_nulls,
            allows_truncation: settings.conversion.allows_truncation(),
        })
    }

    /// No row of a procedure's is skipped, and none of its calls is repeated.
    fn classify(&self, error: Error) -> Failure {
        let is_bad_xml = error.code.parse().is_ok_and(|number| BAD_XML.contains(&number));
        match self.commit {
            Commit::Call { .. } => Failure::Other(error),
            _ if is_among(&error, &[DEADLOCK]) => Failure::Deadlock(error),
            _ if is_among(&error, &BAD_ROW) || is_bad_xml => {
                Failure::Refused(Refusal { column: None, error })
            }
            _ => Failure::Other(error),
        }
    }

    /// For an upsert: applies the waiting rows, and `keeps` that or undoes it.
    async fn apply_upsert(&self, session: &mut Session, keeps: bool) -> Result<(), Failure> {
        if let Commit::Upsert { statements, table } = &self.commit {
            let applied = session.query(&in_transaction(statements, keeps), &[text(table)]).await;
            applied.map_err(|error| self.classify(error))?;
        }
        Ok(())
    }

    fn record(&self, incoming: &[Column], row: usize, arrival: usize) -> Result<Record, Refusal> {
        let (columns, mut null_keys) = (&self.writer.columns, 0);
        let mut record =
            Record { values: Vec::with_capacity(columns.len() + 1), method: LoadMethod::Bulk, bytes: 0 };
        for (index, (column, &source)) in columns.iter().zip(&self.sources).enumerate() {
            let cell = match incoming[source].cell(row) {
                Cell::Null if self.fills_nulls => type_default(column.kind),
                cell => cell,
            };
            null_keys += usize::from(cell == Cell::Null && self.keys.contains(&index));
            if null_keys > 0 && null_keys == self.keys.len() {
                return Err(Refusal::null_key(source));
            }
            let mut is_lossy = false;
            let value =
                column.encode(cell, &mut is_lossy).map_err(|reason| Refusal::of_value(source, reason))?;
            record.values.push(value);
            if is_lossy && !self.allows_truncation {
                return Err(Refusal::lost_decimals(source));
            }
            (record.method, record.bytes) =
                (record.method.max(column.method(cell)), record.bytes + size(&cell));
        }
        record.values.push(ColumnData::I64(Some(arrival as i64)));
        Ok(record)
    }
}

#[async_trait]
impl Loader for SqlServerLoader {
    type Session = Session;
    type Records = Vec<Record>;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, earlier: usize) -> Encoded<Vec<Record>> {
        Encoded::each(rows, |row| self.record(incoming, row, earlier + row))
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        match self.commit {
            Commit::Transaction => session.batch("BEGIN TRANSACTION").await,
            Commit::Upsert { .. } | Commit::Call { .. } => Ok(()),
        }
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let records = &records[range];
        self.writer.load(session, records).await.map_err(|error| self.classify(error))?;
        Ok(records.iter().map(|record| record.bytes).sum())
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        match &self.commit {
            Commit::Transaction => Ok(session.batch("COMMIT TRANSACTION").await?),
            Commit::Upsert { .. } => self.apply_upsert(session, true).await,
            // As in Data Factory, a procedure that fails halfway leaves nothing done.
            Commit::Call { statements, procedure } => {
                Ok(procedure.run(session, &in_transaction(statements, true)).await?)
            }
        }
    }

    async fn try_commit(&self, session: &mut Session) -> Result<(), Failure> {
        self.apply_upsert(session, false).await
    }

    async fn roll_back(&self, session: &mut Session) -> Result<()> {
        let waiting = match self.commit {
            Commit::Transaction => String::new(),
            Commit::Upsert { .. } | Commit::Call { .. } => format!("DELETE FROM {ROWS}"),
        };
        session.batch(&format!("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; {waiting}")).await?;
        self.writer.clear(session).await
    }
}

/// Of rows with the same keys, the last wins. No unique index is needed.
fn upsert(
    engine: Engine,
    table: &str,
    columns: &[TableColumn],
    names: &[String],
    keys: &[usize],
    by_key: ByKey,
) -> String {
    let matches = |&key: &usize| match keys.len() > 1 && columns[key].is_nullable {
        true => format!("(t.{0} = s.{0} OR (t.{0} IS NULL AND s.{0} IS NULL))", names[key]),
        false => format!("t.{0} = s.{0}", names[key]),
    };
    let same = keys.iter().map(matches).collect::<Vec<_>>().join(" AND ");
    let changed = (0..names.len()).filter(|index| !keys.contains(index) && !columns[*index].is_identity);
    let update =
        match changed.map(|index| format!("{0} = s.{0}", names[index])).collect::<Vec<_>>().join(", ") {
            nothing if nothing.is_empty() => nothing,
            changes => format!("UPDATE t SET {changes} FROM {table} AS t JOIN {ROWS} AS s ON {same};"),
        };
    let new = format!(
        "SELECT {} FROM {ROWS} AS s WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {same}) {}",
        names.join(", "),
        engine.in_order_of(ARRIVAL)
    );
    let changes = match by_key {
        ByKey::Upsert => format!("{update} {}", insert(table, columns, names, &new)),
        ByKey::Update => update,
        ByKey::Delete => format!("DELETE t FROM {table} AS t JOIN {ROWS} AS s ON {same};"),
    };
    format!(
        "DELETE s FROM {ROWS} AS s WHERE EXISTS (SELECT 1 FROM {ROWS} AS t WHERE {same} AND t.{ARRIVAL} > s.{ARRIVAL}); {} {changes} DELETE FROM {ROWS}",
        engine.upsert_lock(),
    )
}
