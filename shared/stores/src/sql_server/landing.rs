//! Where batches of one schema land, and the statement that takes them on from there.
//!
//! An insert lands in the table itself. An upsert and a procedure's table-valued parameter land in
//! a temporary copy of their columns, which has the same types and collations.

use gristmill_connector_api::columns::{match_columns, position};
use gristmill_connector_api::{Error, Meter, Rejects, Result};
use gristmill_rows::{Cell, Column, InterimType, Rows};
use gristmill_sql::table::TableName;
use gristmill_sql::writing::{LOST_DECIMALS, NULL_KEY, WriteSettings, upsert_keys};
use tiberius::{ColumnData, SqlBulkCopyOption, SqlBulkCopyOptions};

use super::decode::{size, texts};
use super::dialect::{Dialect, in_transaction};
use super::loader::{ARRIVAL, Loader, Record, drop_temporary, insert};
use super::login::is_among;
use super::poly_base::type_default;
use super::procedure::Procedure;
use super::quote;
use super::session::{Session, text};
use super::target::{Route, Target, describe};

const ROWS: &str = "[#gristmill_rows]";
const NO_SUCH_OBJECT: u32 = 208;
const EXISTS_ALREADY: u32 = 2714;

pub(super) async fn primary_key(session: &mut Session, table: &TableName) -> Result<Vec<String>> {
    let names: Vec<_> = [&table.table].into_iter().chain(&table.schema).map(|name| text(name)).collect();
    let rows =
        session.query(&format!("EXEC sp_pkeys {}", ["@P1", "@P2"][..names.len()].join(", ")), &names).await?;
    Ok(rows.iter().map(texts).map(|[_database, _schema, _table, column]| column).collect())
}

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

pub(super) struct Landing {
    pub loader: Loader,
    /// For each incoming column, the interim type that it must be converted to.
    pub kinds: Vec<InterimType>,
    /// For each of the loader's columns, the incoming one that fills it.
    sources: Vec<usize>,
    /// The positions of an upsert's keys among the loader's columns.
    keys: Vec<usize>,
    /// Moves landed rows on; empty if they land in the table.
    pub apply: String,
    fills_nulls: bool,
    allows_truncation: bool,
}

impl Landing {
    pub async fn new(
        session: &mut Session,
        destination: &Destination,
        settings: &WriteSettings,
        incoming: &[Column<'_>],
        meter: &Meter,
    ) -> Result<Self> {
        let dialect = Dialect::of(session).await?;
        session.batch(&drop_temporary(ROWS)).await?;
        let (shown, all) = match destination {
            Destination::Table { name, .. } => {
                if settings.creates_table {
                    create(session, name, incoming, dialect).await?;
                }
                (name.to_string(), describe_table(session, name).await?)
            }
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
        let (loader, keys, apply) = match (destination, &settings.upsert) {
            (Destination::Table { name, locks_table, .. }, None) => {
                let mut options = SqlBulkCopyOptions::empty();
                // Bulk load skips constraints and triggers unless it is asked.
                options.set(
                    SqlBulkCopyOption::CheckConstraints | SqlBulkCopyOption::FireTriggers,
                    !dialect.is_warehouse(),
                );
                options.set(SqlBulkCopyOption::TableLock, *locks_table);
                (
                    Loader::new(session, dialect, &name.quoted(quote), columns, false, options).await?,
                    Vec::new(),
                    String::new(),
                )
            }
            (Destination::Table { name, .. }, Some(stated)) => {
                let keys = if stated.is_empty() { primary_key(session, name).await? } else { stated.clone() };
                let written: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
                let keys =
                    upsert_keys(&shown, &keys.iter().map(String::as_str).collect::<Vec<_>>(), &written)?;
                let table = name.quoted(quote);
                let copied = format!("{}, CAST(0 AS bigint) AS {ARRIVAL}", names.join(", "));
                session.batch(&dialect.copy_columns(ROWS, &copied, &table)).await?;
                let mut copies = describe(session, ROWS).await?;
                copies.pop();
                (
                    Loader::new(session, dialect, ROWS, copies, true, SqlBulkCopyOptions::empty()).await?,
                    keys.clone(),
                    upsert(dialect, &table, &columns, &names, &keys),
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
                let apply = format!("DECLARE @rows {table_type}; {filling}; {call}; DELETE FROM {ROWS}");
                // What is not copied gets the type's default, which the temporary table lacks.
                session.batch(&drop_temporary(ROWS)).await?;
                session.batch(&format!("DECLARE @rows {table_type}; SELECT {list}, CAST(0 AS bigint) AS {ARRIVAL} INTO {ROWS} FROM @rows")).await?;
                (
                    Loader::new(session, dialect, ROWS, columns, true, SqlBulkCopyOptions::empty()).await?,
                    Vec::new(),
                    apply,
                )
            }
        };
        let fills_nulls = matches!(destination, Destination::Table { fills_nulls: true, .. });
        Ok(Self {
            loader,
            kinds,
            sources,
            keys,
            apply,
            fills_nulls,
            allows_truncation: settings.conversion.allows_truncation(),
        })
    }

    /// Upserts what has landed into `table`, and `keeps` that or undoes it.
    pub async fn upsert(&self, session: &mut Session, table: &TableName, keeps: bool) -> Result<()> {
        session.query(&in_transaction(&self.apply, keeps), &[text(&table.quoted(quote))]).await.map(drop)
    }

    /// Forgets what has landed and has not moved on.
    pub async fn clear(&self, session: &mut Session) -> Result<()> {
        let landed = if self.apply.is_empty() { String::new() } else { format!("DELETE FROM {ROWS}") };
        session.batch(&format!("IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; {landed}")).await?;
        self.loader.clear(session).await
    }

    /// The records of the rows that their columns accept. `rows` have been converted to `kinds`,
    /// and `earlier` rows came before them.
    pub async fn encode<'a>(
        &self,
        rows: &Rows,
        incoming: &'a [Column<'_>],
        earlier: usize,
        rejects: &Rejects,
    ) -> Result<Vec<Record<'a>>> {
        let columns = &self.loader.columns;
        let mut records = Vec::with_capacity(rows.len());
        'rows: for row in 0..rows.len() {
            let mut record =
                Record { row, values: Vec::with_capacity(columns.len() + 1), route: Route::Bulk, bytes: 0 };
            for (index, (target, &source)) in columns.iter().zip(&self.sources).enumerate() {
                let (cell, mut is_lossy) = match incoming[source].cell(row) {
                    Cell::Null if self.fills_nulls => (type_default(target.kind), false),
                    cell => (cell, false),
                };
                let value = match (cell, target.encode(cell, &mut is_lossy)) {
                    (Cell::Null, _) if self.keys.contains(&index) => {
                        Err(("InvalidUpsertKeys", NULL_KEY.into()))
                    }
                    (_, Ok(_)) if is_lossy && !self.allows_truncation => {
                        Err(("TypeConversionFailure", LOST_DECIMALS.into()))
                    }
                    (_, value) => value.map_err(|cause| ("TypeConversionFailure", cause)),
                };
                match value {
                    Ok(value) => record.values.push(value),
                    Err((code, cause)) => {
                        rejects.reject(rows.reject(row, Some(incoming[source].name()), code, cause)).await?;
                        continue 'rows;
                    }
                }
                (record.route, record.bytes) =
                    (record.route.max(target.route(cell)), record.bytes + size(&cell));
            }
            record.values.push(ColumnData::I64(Some((earlier + row) as i64)));
            records.push(record);
        }
        Ok(records)
    }
}

pub(super) async fn describe_table(session: &mut Session, table: &TableName) -> Result<Vec<Target>> {
    describe(session, &table.quoted(quote)).await.map_err(|error| match is_among(&error, &[NO_SUCH_OBJECT]) {
        true => {
            let remedy = "Check its schema and the user's rights; a sink can have 'tableOption' autoCreate.";
            Error::user("TableNotFound", format!("There is no table '{table}'. {remedy}"))
        }
        false => error,
    })
}

async fn create(
    session: &mut Session,
    table: &TableName,
    incoming: &[Column<'_>],
    dialect: Dialect,
) -> Result<()> {
    let declare =
        |column: &Column| format!("{} {} NULL", quote(column.name()), dialect.column_type(column.kind()));
    let (name, columns) = (table.quoted(quote), incoming.iter().map(declare).collect::<Vec<_>>().join(", "));
    let storage = dialect.storage(false);
    match session
        .query(
            &format!("IF OBJECT_ID(@P1) IS NULL CREATE TABLE {name} ({columns}) {storage}"),
            &[text(&name)],
        )
        .await
    {
        // Another split was first.
        Err(error) if is_among(&error, &[EXISTS_ALREADY]) => Ok(()),
        settled => settled.map(drop),
    }
}

/// Of rows with the same keys, the last wins. No unique index is needed.
fn upsert(dialect: Dialect, table: &str, columns: &[Target], names: &[String], keys: &[usize]) -> String {
    let same = keys.iter().map(|&key| format!("t.{0} = s.{0}", names[key])).collect::<Vec<_>>().join(" AND ");
    let changed = (0..names.len()).filter(|index| !keys.contains(index) && !columns[*index].is_identity);
    let update =
        match changed.map(|index| format!("{0} = s.{0}", names[index])).collect::<Vec<_>>().join(", ") {
            nothing if nothing.is_empty() => nothing,
            changes => format!("UPDATE t SET {changes} FROM {table} AS t JOIN {ROWS} AS s ON {same};"),
        };
    let new = format!(
        "SELECT {} FROM {ROWS} AS s WHERE NOT EXISTS (SELECT 1 FROM {table} AS t WHERE {same}) {}",
        names.join(", "),
        dialect.in_order_of(ARRIVAL)
    );
    format!(
        "DELETE s FROM {ROWS} AS s WHERE EXISTS (SELECT 1 FROM {ROWS} AS t WHERE {same} AND t.{ARRIVAL} > s.{ARRIVAL}); {} {update} {} DELETE FROM {ROWS}",
        dialect.take_turn(),
        insert(table, columns, names, &new)
    )
}
