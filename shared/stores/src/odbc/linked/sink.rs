//! Inserts rows into a table that exists. ODBC has no one way to spell an upsert or a new table.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{Clearing, Context, Dataset, Error, ErrorKind, Incoming, Result};
use gristmill_definitions::Properties;
use gristmill_expression::time::TICKS_PER_SECOND;
use gristmill_rows::{Cell, Column, InterimType};
use gristmill_sql::sink::{
    ColumnType, Encoded, Failure, Loader, Refusal, Rollback, SinkDialect, SinkSettings, SqlSink, TableChange,
    Transactions, required_table,
};
use gristmill_sql::{Database, accept_replaced};
use odbc_api::DataType;

use super::column::OdbcColumn;
use super::data_source::DataSource;
use super::insert::Records;
use super::product::{Spellings, Vendor};
use super::session::{Link, Session, failure};
use super::source::{columns_of, texts};
use crate::odbc::description;

pub(super) struct OdbcSink {
    data_source: DataSource,
    table: Spellings,
}

pub(super) struct OdbcLoader {
    statement: String,
    /// For each incoming column, the table's.
    columns: Arc<[OdbcColumn]>,
    kinds: Vec<InterimType>,
    vendor: Vendor,
    allows_truncation: bool,
    /// Whether a rollback is known to undo rows, so that they may be sent again.
    can_undo: bool,
    /// Cleared once the driver is known not to count the rows of an array.
    counts_rows: AtomicBool,
}

/// A driver may agree to transactions that its database, or the table's engine, does not have.
fn can_undo(link: &Link, table: &str) -> Result<bool> {
    match link.product.vendor {
        Vendor::MySql => {
            let mut statement = link.allocate()?;
            let shown = statement.execute(&format!("SHOW CREATE TABLE {table}"), ()).map_err(failure)?;
            Ok(texts(link, shown)?.1.iter().flatten().flatten().any(|text| text.contains("ENGINE=InnoDB")))
        }
        vendor => Ok(vendor != Vendor::Other),
    }
}

impl OdbcSink {
    pub fn from_settings(dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> SqlSink<Self> {
        accept_replaced(
            settings,
            dataset.replaced_store.and_then(|replaced| replaced.sink),
            description::SINK,
        );
        let table = Spellings::from_settings(dataset);
        let name = required_table(dataset, table.as_ref().map(|table| table.as_written.clone()));
        let own = SinkSettings::from_settings(dataset, Some(&name), settings, incoming);
        if own.upsert.is_some() {
            settings.unsupported("writeBehavior", "Through ODBC, rows are only inserted. Copy them to another table, and merge them in a Script.");
        } else if own.rules.clearing == Some(Clearing::Drop) {
            settings.unsupported("", "Through ODBC, a table cannot be recreated. Truncate it instead.");
        }
        let data_source = DataSource::from_settings(&dataset.linked_service, Some(own.timeout));
        SqlSink::new(Self { data_source, table: table.unwrap_or_default() }, own)
    }

    async fn describe(&self, session: &Session) -> Result<Vec<OdbcColumn>> {
        let table = self.table.on(session.product).clone();
        session.call(move |link| columns_of(link, &table)).await
    }
}

#[async_trait]
impl Database for OdbcSink {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        self.data_source.open(context).await
    }
}

#[async_trait]
impl SinkDialect for OdbcSink {
    type Loader = OdbcLoader;

    fn transactions(&self, settings: &SinkSettings) -> Transactions {
        Transactions {
            most_rows: settings.batch_size,
            commits_each_load: true,
            outlasts_loader: false,
            rollback: Rollback::Transaction,
        }
    }

    async fn columns(&self, session: &mut Session) -> Result<Option<Vec<ColumnType>>> {
        let column =
            |OdbcColumn { name, kind, .. }| ColumnType { name, kind, length: None, is_nullable: true };
        match self.describe(session).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            columns => Ok(Some(columns?.into_iter().map(column).collect())),
        }
    }

    async fn change_table(&self, session: &mut Session, change: &TableChange) -> Result<()> {
        let table = self.table.on(session.product);
        let needed = match change {
            // Not every database has TRUNCATE.
            TableChange::Clear(_) => {
                let statement = format!("DELETE FROM {}", session.product.quote_table(table));
                return session.call(move |link| link.execute(&statement)).await;
            }
            TableChange::Create { .. } => format!("There is no table '{table}'"),
            TableChange::Add(column) => format!("'{table}' has no column '{}'", column.name),
            TableChange::Widen(column) => format!("The column '{}' of '{table}' is too narrow", column.name),
        };
        let message = format!(
            "{needed}, and Gristmill makes or changes no table through ODBC. Do that in 'preCopyScript' or in a Script."
        );
        Err(Error::user("TableNotChanged", message))
    }

    async fn loader(
        &self,
        session: &mut Session,
        _: &Context,
        _: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<OdbcLoader> {
        let (product, targets) = (session.product, self.describe(session).await?);
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions =
            match_columns(&settings.table, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?;
        let columns: Arc<[OdbcColumn]> =
            positions.into_iter().map(|position| targets[position].clone()).collect();
        if product.vendor == Vendor::MySql {
            session
                .call(|link| link.execute("SET sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"))
                .await?;
        }
        let names: Vec<_> = columns.iter().map(|column| product.quote(&column.name)).collect();
        let (table, places) =
            (product.quote_table(self.table.on(product)), vec!["?"; names.len()].join(", "));
        let quoted = table.clone();
        let can_undo = session.call(move |link| can_undo(link, &quoted)).await?;
        Ok(OdbcLoader {
            statement: format!("INSERT INTO {table} ({}) VALUES ({places})", names.join(", ")),
            kinds: columns.iter().map(|column| column.kind).collect(),
            columns,
            vendor: product.vendor,
            allows_truncation: settings.conversion.allows_truncation(),
            can_undo,
            counts_rows: true.into(),
        })
    }
}

/// How many a number needs.
fn decimals(number: &str) -> i64 {
    let (digits, exponent) = number.trim().split_once(['e', 'E']).unwrap_or((number.trim(), "0"));
    let fraction = digits.split_once('.').map_or("", |(_, fraction)| fraction.trim_end_matches('0'));
    fraction.len() as i64 - i64::from(exponent.parse::<i32>().unwrap_or(0))
}

impl OdbcLoader {
    /// The value to send, unless the driver or the database might cut it without a word, as Teradata does.
    fn fit<'a>(&self, cell: Cell<'a>, index: usize) -> Result<Cell<'a>, Refusal> {
        use DataType::{Char, Decimal, Numeric, Time, Timestamp, Varchar, WChar, WVarchar};
        let unless_lost = |fitted| {
            if fitted == cell || self.allows_truncation {
                Ok(fitted)
            } else {
                Err(Refusal::lost_decimals(index))
            }
        };
        let cut = |ticks: i64, places: i16| {
            ticks - ticks % (TICKS_PER_SECOND / 10i64.pow(places.clamp(0, 7) as u32))
        };
        // Neither of these cuts, and their drivers make up a length for text that has none.
        let has_lengths = ![Vendor::PostgreSql, Vendor::Sqlite].contains(&self.vendor);
        match (cell, self.columns[index].data_type) {
            (Cell::DateTime(ticks), Timestamp { precision }) => {
                unless_lost(Cell::DateTime(cut(ticks, precision)))
            }
            (Cell::TimeSpan(ticks), Time { precision }) => unless_lost(Cell::TimeSpan(cut(ticks, precision))),
            // One of more than 38 digits.
            (Cell::String(text), Decimal { scale, .. } | Numeric { scale, .. })
                if !self.allows_truncation && decimals(text) > scale.into() =>
            {
                Err(Refusal::lost_decimals(index))
            }
            (
                Cell::String(text),
                Char { length: Some(most) }
                | WChar { length: Some(most) }
                | Varchar { length: Some(most) }
                | WVarchar { length: Some(most) },
            ) if has_lengths && text.len() > most.get() && text.chars().count() > most.get() => {
                Err(Refusal::of_value(
                    index,
                    format!("The value is too long for its column of {most} characters."),
                ))
            }
            _ => Ok(cell),
        }
    }

    async fn insert(
        &self,
        session: &Session,
        records: &Arc<Records>,
        range: &Range<usize>,
        most: usize,
    ) -> Result<bool> {
        let (statement, columns, records, range) =
            (self.statement.clone(), self.columns.clone(), records.clone(), range.clone());
        session.call(move |link| records.insert(&mut link.prepare(&statement)?, &columns, range, most)).await
    }

    async fn send(&self, session: &Session, records: &Arc<Records>, range: &Range<usize>) -> Result<()> {
        if self.can_undo && session.in_transaction && self.counts_rows.load(Relaxed) {
            if self.insert(session, records, range, usize::MAX).await? {
                return Ok(());
            }
            session.end_transaction(false).await?;
        }
        // Alone, a row that is refused gives its error. If none is, the driver just does not count.
        self.insert(session, records, range, 1).await?;
        self.counts_rows.store(false, Relaxed);
        Ok(())
    }
}

#[async_trait]
impl Loader for OdbcLoader {
    type Session = Session;
    type Records = Arc<Records>;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Arc<Records>> {
        let (mut records, mut scratch, mut cells) = (Records::default(), String::new(), Vec::new());
        let (mut kept, mut refused) = (Vec::with_capacity(rows), Vec::new());
        for row in 0..rows {
            cells.clear();
            match incoming.iter().enumerate().try_for_each(|(index, column)| {
                self.fit(column.cell(row), index).map(|cell| cells.push(cell))
            }) {
                Ok(()) => {
                    cells.iter().for_each(|cell| records.push(*cell, &mut scratch));
                    kept.push(row);
                }
                Err(refusal) => refused.push((row, refusal)),
            }
        }
        Encoded { records: Arc::new(records), rows: kept, refused }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        session.use_transactions().await
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let sent = self.send(session, records, &range).await;
        sent.map(|()| records.bytes(&range, self.columns.len())).map_err(|error| match error.code.get(..2) {
            Some("22" | "23") if self.can_undo && session.in_transaction => {
                Failure::Refused(Refusal { column: None, error })
            }
            _ => Failure::Other(error),
        })
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        Ok(session.end_transaction(true).await?)
    }

    async fn roll_back(&self, session: &mut Session) -> Result<()> {
        session.end_transaction(false).await
    }
}
