//! Inserts or upserts rows. Each load is a transaction, so that other writers of the file get their turn.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{ByKey, Clearing, Context, Dataset, Error, ErrorKind, Incoming, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, InterimType, TRUNCATION_REMEDY};
use gristmill_sql::sink::{
    ColumnType, Encoded, Failure, Loader, Refusal, Rollback, SinkDialect, SinkSettings, SqlSink, TableChange,
    Transactions, required_table, upsert_keys,
};
use gristmill_sql::{Database, Session as _, accept_replaced};
use rusqlite::params_from_iter;
use rusqlite::types::Value;

use super::session::{BAD_ROW, File, Session};
use super::widening::widen;
use super::{description, quote, table_of, values};

pub(super) struct SqliteSink {
    file: File,
    table: String,
}

struct TableColumn {
    name: String,
    /// `None` if it takes anything.
    kind: Option<InterimType>,
    /// Whether SQLite turns text that looks like a number into one, as under any type that it does not know.
    converts_text: bool,
    is_key: bool,
    is_generated: bool,
}

pub(super) struct SqliteLoader {
    kinds: Vec<InterimType>,
    /// The incoming columns that are written, and the positions of an upsert's keys among those.
    sources: Vec<usize>,
    keys: Vec<usize>,
    /// For each incoming column, as [`TableColumn::converts_text`].
    converts_text: Vec<bool>,
    /// Each takes a whole record. A row is inserted unless the update finds it.
    update: Option<String>,
    insert: Option<String>,
    allows_truncation: bool,
}

impl SqliteSink {
    pub fn from_settings(dataset: &Dataset, settings: &Properties, incoming: &Incoming) -> SqlSink<Self> {
        accept_replaced(
            settings,
            dataset.replaced_store.and_then(|replaced| replaced.sink),
            description::SINK,
        );
        let (file, table) =
            (File::from_settings(&dataset.linked_service), required_table(dataset, table_of(dataset)));
        let settings = SinkSettings::from_settings(dataset, Some(&table), settings, incoming);
        SqlSink::new(Self { file: file.for_writing(), table: table.table }, settings)
    }

    /// None at all if the table is missing.
    async fn describe(&self, session: &Session) -> Result<Vec<TableColumn>> {
        let (query, table) =
            ("SELECT name, type, pk > 0, hidden > 1 FROM pragma_table_xinfo(?)", self.table.clone());
        let column = |row: &rusqlite::Row| {
            let declared: String = row.get(1)?;
            let kind = values::kind_of(&declared);
            let converts_text = kind.is_none() && !declared.is_empty();
            Ok(TableColumn {
                name: row.get(0)?,
                kind,
                converts_text,
                is_key: row.get(2)?,
                is_generated: row.get(3)?,
            })
        };
        session.call(move |connection| connection.prepare(query)?.query_map([table], column)?.collect()).await
    }

    /// Without an index on its keys, an upsert would read the whole table for each row.
    async fn index(&self, session: &Session, update: String, keys: String) -> Result<()> {
        let name = quote(&format!("gristmill upsert {} ({keys})", self.table));
        let create = format!("CREATE INDEX IF NOT EXISTS {name} ON {} ({keys})", quote(&self.table));
        let work = move |connection: &rusqlite::Connection| {
            let mut plan = connection.prepare(&format!("EXPLAIN QUERY PLAN {update}"))?;
            let first = plan.raw_query().next()?.map(|step| step.get::<_, String>(3)).transpose()?;
            if first.is_some_and(|step| step.starts_with("SCAN")) {
                connection.execute_batch(&create)
            } else {
                Ok(())
            }
        };
        session.call(work).await
    }
}

#[async_trait]
impl Database for SqliteSink {
    type Session = Session;

    async fn open(&self, context: &Context) -> Result<Session> {
        self.file.open(context).await
    }
}

#[async_trait]
impl SinkDialect for SqliteSink {
    type Loader = SqliteLoader;

    fn transactions(&self, settings: &SinkSettings) -> Transactions {
        Transactions {
            most_rows: settings.batch_size,
            commits_each_load: true,
            outlasts_loader: false,
            rollback: Rollback::Transaction,
        }
    }

    /// A file has one writer at a time.
    fn needs_one_stream(&self) -> bool {
        true
    }

    /// The file gets its write-ahead log before a source in it is read.
    async fn prepare(&self, context: &Context) -> Result<()> {
        self.open(context).await.map(drop)
    }

    async fn run_pre_copy_script(&self, session: &mut Session, script: &str) -> Result<()> {
        session.run(script).await?;
        super::script::refuse_open_transaction(session).await
    }

    async fn columns(&self, session: &mut Session) -> Result<Option<Vec<ColumnType>>> {
        let column = |TableColumn { name, kind, .. }| ColumnType {
            name,
            kind: kind.unwrap_or(InterimType::Mixed),
            length: None,
            is_nullable: true,
        };
        let columns: Vec<_> = self.describe(session).await?.into_iter().map(column).collect();
        Ok(Some(columns).filter(|columns| !columns.is_empty()))
    }

    async fn change_table(&self, session: &mut Session, change: &TableChange) -> Result<()> {
        let declared =
            |column: &ColumnType| format!("{} {}", quote(&column.name), values::declared(column.kind));
        let table = quote(&self.table);
        match change {
            TableChange::Create { columns, keys } => {
                let keys: Vec<String> = keys.iter().map(|&key| quote(&columns[key].name)).collect();
                let unique = (!keys.is_empty()).then(|| format!("UNIQUE ({})", keys.join(", ")));
                let parts: Vec<String> = columns.iter().map(declared).chain(unique).collect();
                session.run(&format!("CREATE TABLE IF NOT EXISTS {table} ({})", parts.join(", "))).await
            }
            TableChange::Add(column) => {
                session.run(&format!("ALTER TABLE {table} ADD {}", declared(column))).await
            }
            TableChange::Clear(clearing) => {
                let verb = if *clearing == Clearing::Drop { "DROP TABLE" } else { "DELETE FROM" };
                session.run(&format!("{verb} {}", quote(&self.table))).await
            }
            TableChange::Widen(column) => {
                let (table, name, kind) =
                    (self.table.clone(), column.name.clone(), values::declared(column.kind));
                let message = format!(
                    "The column '{name}' of '{table}' cannot be widened to {kind}, as in a primary key or a STRICT table. Create the table with that type."
                );
                let is_done = session.call(move |connection| widen(connection, &table, &name, &kind)).await?;
                if is_done { Ok(()) } else { Err(Error::user("TypeConversionFailure", message)) }
            }
        }
    }

    async fn loader(
        &self,
        session: &mut Session,
        context: &Context,
        _: u32,
        settings: &SinkSettings,
        incoming: &[Column<'_>],
    ) -> Result<SqliteLoader> {
        let (targets, table) = (self.describe(session).await?, quote(&self.table));
        if targets.is_empty() {
            let message = format!(
                "There is no table '{}'. To create missing tables, put \"sinkTables\": {{\"create\": true}} into the overrides file.",
                self.table
            );
            return Err(Error::user("TableNotFound", message).with_kind(ErrorKind::NotFound));
        }
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions =
            match_columns(&self.table, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?;
        let (mut kinds, mut sources, mut written) = (Vec::new(), Vec::new(), Vec::new());
        for (source, target) in positions.iter().map(|&position| &targets[position]).enumerate() {
            kinds.push(target.kind.filter(|_| !target.is_generated).unwrap_or(incoming[source].kind()));
            if target.is_generated {
                context.meter.warn(format!("'{}' was not written, since SQLite computes it.", target.name));
            } else {
                sources.push(source);
                written.push(target.name.as_str());
            }
        }
        let primary =
            || targets.iter().filter(|target| target.is_key).map(|target| target.name.as_str()).collect();
        let keys = settings.upsert.as_ref().map(|stated| {
            let keys: Vec<&str> =
                if stated.is_empty() { primary() } else { stated.iter().map(String::as_str).collect() };
            upsert_keys(&self.table, &keys, &written)
        });
        let (keys, all) = (keys.transpose()?.unwrap_or_default(), (0..written.len()).collect::<Vec<_>>());
        let list = |indexes: &[usize], joint: &str, item: fn(String, usize) -> String| {
            indexes
                .iter()
                .map(|&index| item(quote(written[index]), index + 1))
                .collect::<Vec<_>>()
                .join(joint)
        };
        let update = (!keys.is_empty()).then(|| {
            let changes = list(&all, ", ", |name, number| format!("{name} = ?{number}"));
            let same = list(&keys, " AND ", |name, number| format!("{name} IS ?{number}"));
            match settings.rules.by_key {
                ByKey::Upsert | ByKey::Update => format!("UPDATE {table} SET {changes} WHERE {same}"),
                ByKey::Delete => format!("DELETE FROM {table} WHERE {same}"),
            }
        });
        if let Some(update) = &update {
            self.index(session, update.clone(), list(&keys, ", ", |name, _| name)).await?;
        }
        let (names, places) =
            (list(&all, ", ", |name, _| name), list(&all, ", ", |_, number| format!("?{number}")));
        let insert = (settings.rules.by_key == ByKey::Upsert)
            .then(|| format!("INSERT INTO {table} ({names}) VALUES ({places})"));
        Ok(SqliteLoader {
            kinds,
            converts_text: positions.iter().map(|&position| targets[position].converts_text).collect(),
            sources,
            keys,
            update,
            insert,
            allows_truncation: settings.conversion.allows_truncation(),
        })
    }
}

impl SqliteLoader {
    fn record(&self, incoming: &[Column], row: usize) -> Result<Vec<Value>, Refusal> {
        let value = |&source: &usize| match values::encode(incoming[source].cell(row)) {
            (Value::Text(text), _) if self.converts_text[source] && values::changes_as_number(&text) => {
                let message = "SQLite would store this text as another number, since it does not know the column's type. Declare the column as TEXT.";
                Err(Refusal::of_value(source, message))
            }
            (value, is_exact) if is_exact || self.allows_truncation => Ok(value),
            _ => {
                let cause = "A number in SQLite has about 15 digits, so some of this one's would be lost";
                Err(Refusal::of_value(
                    source,
                    format!("{cause}. {TRUNCATION_REMEDY}, or declare the column as TEXT."),
                ))
            }
        };
        let record = self.sources.iter().map(value).collect::<Result<Vec<_>, _>>()?;
        match self.keys.first().filter(|_| self.keys.iter().all(|&key| record[key] == Value::Null)) {
            Some(&first) => Err(Refusal::null_key(self.sources[first])),
            None => Ok(record),
        }
    }
}

#[async_trait]
impl Loader for SqliteLoader {
    type Session = Session;
    type Records = Arc<Vec<Vec<Value>>>;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Arc<Vec<Vec<Value>>>> {
        let Encoded { records, rows, refused } = Encoded::each(rows, |row| self.record(incoming, row));
        Encoded { records: Arc::new(records), rows, refused }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        session.run("BEGIN IMMEDIATE").await
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let bytes = records[range.clone()].iter().flatten().map(values::size).sum();
        let (records, update, insert) = (records.clone(), self.update.clone(), self.insert.clone());
        let loaded = session.call(move |connection| {
            let (mut update, mut insert) = (
                update.map(|text| connection.prepare(&text)).transpose()?,
                insert.map(|text| connection.prepare(&text)).transpose()?,
            );
            for record in &records[range] {
                let updated =
                    update.as_mut().map(|update| update.execute(params_from_iter(record))).transpose()?;
                if updated.unwrap_or(0) == 0 {
                    insert.as_mut().map(|insert| insert.execute(params_from_iter(record))).transpose()?;
                }
            }
            Ok(bytes)
        });
        loaded.await.map_err(|error| match error.code == BAD_ROW {
            true => Failure::Refused(Refusal { column: None, error }),
            false => Failure::Other(error),
        })
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        Ok(session.run("COMMIT").await?)
    }

    async fn roll_back(&self, session: &mut Session) -> Result<()> {
        session
            .call(
                |connection| {
                    if connection.is_autocommit() { Ok(()) } else { connection.execute_batch("ROLLBACK") }
                },
            )
            .await
    }
}
