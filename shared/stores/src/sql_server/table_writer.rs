//! Puts rows into one table, each by the fastest way that keeps its values.

use gristmill_connector_api::Result;
use gristmill_rows::InterimType;
use tiberius::{ColumnData, SqlBulkCopyOption, SqlBulkCopyOptions, TokenRow};

use super::column::{LoadMethod, TableColumn};
use super::engine::Engine;
use super::login::failure;
use super::session::Session;
use super::{encode, quote};

const STAGE: &str = "[#gristmill_stage]";
/// The column of a temporary table that keeps the rows' order.
pub(super) const ARRIVAL: &str = "[gristmill_arrival]";

pub(super) struct Record {
    /// One for each column, and then its arrival.
    pub values: Vec<ColumnData<'static>>,
    pub method: LoadMethod,
    pub bytes: usize,
}

pub(super) struct TableWriter {
    /// Quoted.
    table: String,
    pub columns: Vec<TableColumn>,
    /// Quoted, with `ARRIVAL` if the table has it.
    names: Vec<String>,
    options: SqlBulkCopyOptions,
    engine: Engine,
}

pub(super) fn drop_temporary(table: &str) -> String {
    format!("IF OBJECT_ID('tempdb..{}') IS NOT NULL DROP TABLE {table};", table.trim_matches(['[', ']']))
}

/// An INSERT of `rows` that keeps their identity values. It must run in a scope of its own.
pub(super) fn insert(table: &str, columns: &[TableColumn], names: &[String], rows: &str) -> String {
    let insert = format!("INSERT INTO {table} ({}) {rows};", names.join(", "));
    match columns.iter().any(|column| column.is_identity) {
        true => format!("SET IDENTITY_INSERT {table} ON; {insert} SET IDENTITY_INSERT {table} OFF;"),
        false => insert,
    }
}

impl TableWriter {
    /// No transaction may be open, since rolling it back would drop the stage.
    pub async fn new(
        session: &mut Session,
        engine: Engine,
        table: &str,
        mut columns: Vec<TableColumn>,
        has_arrival: bool,
        options: SqlBulkCopyOptions,
    ) -> Result<Self> {
        // Babelfish's bulk load cannot be told to fire triggers, and garbles decimals.
        if engine == Engine::Babelfish {
            for column in &mut columns {
                column.method = column.method.max(if matches!(column.kind, InterimType::Decimal(_)) {
                    LoadMethod::Insert
                } else {
                    LoadMethod::Staged
                });
            }
        }
        if columns.iter().any(TableColumn::may_be_staged) {
            let declared: String = columns
                .iter()
                .map(|column| format!("{} {} NULL, ", quote(&column.name), column.staged_type(engine)))
                .collect();
            session.batch(&drop_temporary(STAGE)).await?;
            session
                .batch(&format!(
                    "CREATE TABLE {STAGE} ({declared}{ARRIVAL} bigint NULL) {}",
                    engine.storage(true)
                ))
                .await?;
        }
        // Without these, bulk load puts defaults for nulls and numbers the rows anew.
        let options = options | SqlBulkCopyOption::KeepNulls | SqlBulkCopyOption::KeepIdentity;
        let names =
            columns.iter().map(|column| quote(&column.name)).chain(has_arrival.then(|| ARRIVAL.to_owned()));
        Ok(Self { table: table.to_owned(), names: names.collect(), columns, options, engine })
    }

    pub async fn load(&self, session: &mut Session, records: &[Record]) -> Result<()> {
        let is_single = |record: &Record| record.method == LoadMethod::Insert;
        for run in records.chunk_by(|one, next| !is_single(one) && !is_single(next)) {
            match run.iter().map(|record| record.method).max() {
                Some(LoadMethod::Insert) => self.insert_one(session, &run[0]).await?,
                Some(LoadMethod::Staged) => {
                    let names = [&self.names[..self.columns.len()], &[ARRIVAL.to_owned()]].concat();
                    self.bulk(session, STAGE, &names, SqlBulkCopyOption::KeepNulls.into(), run).await?;
                    let rows = format!(
                        "SELECT {} FROM {STAGE} {}",
                        self.names.join(", "),
                        self.engine.in_order_of(ARRIVAL)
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
        if self.columns.iter().any(TableColumn::may_be_staged) {
            session.batch(&format!("DELETE FROM {STAGE}")).await?;
        }
        Ok(())
    }

    async fn insert_one(&self, session: &mut Session, record: &Record) -> Result<()> {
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
        records: &[Record],
    ) -> Result<()> {
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let mut request =
            session.client()?.bulk_insert_with_options(table, &names, options, &[]).await.map_err(failure)?;
        for record in records {
            let mut row = TokenRow::with_capacity(names.len());
            record.values[..names.len()].iter().for_each(|value| {
                row.push(match value {
                    // As `staged_type` has it.
                    ColumnData::Time(time) if self.engine == Engine::Fabric => {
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
