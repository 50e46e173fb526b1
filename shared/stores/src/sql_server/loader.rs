//! Puts rows into one table, each by the fastest way that keeps its values.

use gristmill_connector_api::Result;
use gristmill_rows::InterimType;
use tiberius::{ColumnData, SqlBulkCopyOption, SqlBulkCopyOptions, TokenRow};

use super::dialect::Dialect;
use super::login::failure;
use super::session::Session;
use super::target::{Route, Target};
use super::{encode, quote};

const STAGE: &str = "[#gristmill_stage]";
/// The column of a temporary table that keeps the rows' order.
pub(super) const ARRIVAL: &str = "[gristmill_arrival]";

pub(super) struct Record<'a> {
    /// Its index in its batch.
    pub row: usize,
    /// One for each column, and then its arrival.
    pub values: Vec<ColumnData<'a>>,
    pub route: Route,
    pub bytes: usize,
}

pub(super) struct Loader {
    /// Quoted.
    table: String,
    pub columns: Vec<Target>,
    /// Quoted, with `ARRIVAL` if the table has it.
    names: Vec<String>,
    options: SqlBulkCopyOptions,
    dialect: Dialect,
}

pub(super) fn drop_temporary(table: &str) -> String {
    format!("IF OBJECT_ID('tempdb..{}') IS NOT NULL DROP TABLE {table};", table.trim_matches(['[', ']']))
}

/// An INSERT of `rows` that keeps their identity values. It must run in a scope of its own.
pub(super) fn insert(table: &str, columns: &[Target], names: &[String], rows: &str) -> String {
    let insert = format!("INSERT INTO {table} ({}) {rows};", names.join(", "));
    match columns.iter().any(|column| column.is_identity) {
        true => format!("SET IDENTITY_INSERT {table} ON; {insert} SET IDENTITY_INSERT {table} OFF;"),
        false => insert,
    }
}

impl Loader {
    /// No transaction may be open, since rolling it back would drop the stage.
    pub async fn new(
        session: &mut Session,
        dialect: Dialect,
        table: &str,
        mut columns: Vec<Target>,
        has_arrival: bool,
        options: SqlBulkCopyOptions,
    ) -> Result<Self> {
        // Babelfish's bulk load cannot be told to fire triggers, and garbles decimals.
        if dialect == Dialect::Babelfish {
            for column in &mut columns {
                column.route = column.route.max(if matches!(column.kind, InterimType::Decimal(_)) {
                    Route::Alone
                } else {
                    Route::Staged
                });
            }
        }
        if columns.iter().any(Target::may_be_staged) {
            let declared: String = columns
                .iter()
                .map(|column| format!("{} {} NULL, ", quote(&column.name), column.staged_type(dialect)))
                .collect();
            session.batch(&drop_temporary(STAGE)).await?;
            session
                .batch(&format!(
                    "CREATE TABLE {STAGE} ({declared}{ARRIVAL} bigint NULL) {}",
                    dialect.storage(true)
                ))
                .await?;
        }
        // Without these, bulk load puts defaults for nulls and numbers the rows anew.
        let options = options | SqlBulkCopyOption::KeepNulls | SqlBulkCopyOption::KeepIdentity;
        let names =
            columns.iter().map(|column| quote(&column.name)).chain(has_arrival.then(|| ARRIVAL.to_owned()));
        Ok(Self { table: table.to_owned(), names: names.collect(), columns, options, dialect })
    }

    pub async fn load(&self, session: &mut Session, records: &[Record<'_>]) -> Result<()> {
        let is_alone = |record: &Record| record.route == Route::Alone;
        for run in records.chunk_by(|one, next| !is_alone(one) && !is_alone(next)) {
            match run.iter().map(|record| record.route).max() {
                Some(Route::Alone) => self.load_alone(session, &run[0]).await?,
                Some(Route::Staged) => {
                    let names = [&self.names[..self.columns.len()], &[ARRIVAL.to_owned()]].concat();
                    self.bulk(session, STAGE, &names, SqlBulkCopyOption::KeepNulls.into(), run).await?;
                    let rows = format!(
                        "SELECT {} FROM {STAGE} {}",
                        self.names.join(", "),
                        self.dialect.in_order_of(ARRIVAL)
                    );
                    let moving = insert(&self.table, &self.columns, &self.names, &rows);
                    session.query(&format!("{moving} DELETE FROM {STAGE}"), &[]).await?;
                }
                _ => self.bulk(session, &self.table, &self.names, self.options, run).await?,
            }
        }
        Ok(())
    }

    /// Forgets what a failed load has left in the stage.
    pub async fn clear(&self, session: &mut Session) -> Result<()> {
        if self.columns.iter().any(Target::may_be_staged) {
            session.batch(&format!("DELETE FROM {STAGE}")).await?;
        }
        Ok(())
    }

    async fn load_alone(&self, session: &mut Session, record: &Record<'_>) -> Result<()> {
        let all = record.values[..self.names.len()].iter().enumerate();
        let is_null = |(index, value): (usize, &ColumnData)| {
            self.columns.get(index).is_some_and(|column| *value == column.null())
        };
        let rows = format!("VALUES ({})", encode::places(all.clone().map(is_null)).join(", "));
        let values: Vec<_> =
            all.filter(|entry| !is_null(*entry)).map(|(_, value)| encode::parameter(value.clone())).collect();
        session.query(&insert(&self.table, &self.columns, &self.names, &rows), &values).await.map(drop)
    }

    async fn bulk(
        &self,
        session: &mut Session,
        table: &str,
        names: &[String],
        options: SqlBulkCopyOptions,
        records: &[Record<'_>],
    ) -> Result<()> {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut request =
            session.client()?.bulk_insert_with_options(table, &names, options, &[]).await.map_err(failure)?;
        for record in records {
            let mut row = TokenRow::with_capacity(names.len());
            record.values[..names.len()].iter().for_each(|value| {
                row.push(match value {
                    // As `staged_type` has it.
                    ColumnData::Time(time) if self.dialect == Dialect::Fabric => {
                        ColumnData::DateTime2(time.map(|time| encode::datetime2(time.increments() as i64, 6)))
                    }
                    _ => value.clone(),
                })
            });
            request.send(row).await.map_err(failure)?;
        }
        request.finalize().await.map(drop).map_err(failure)
    }
}
