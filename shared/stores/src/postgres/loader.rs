//! Puts batches of one schema into a table.
//!
//! Rows go straight in where COPY can say them. An upsert, or a column whose type is known only as
//! text, takes them through a temporary table.

use std::collections::BTreeSet;
use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::SinkExt;
use futures::future::join;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{ByKey, Error, Meter, Result};
use gristmill_rows::{Cell, Column, InterimType};
use gristmill_sql::sink::{Encoded, Failure, Loader, Refusal, SinkSettings, upsert_keys};
use gristmill_sql::table::TableName;
use tokio::sync::Mutex;
use tokio_postgres::Statement;
use tokio_postgres::error::DbError;
use tokio_postgres::types::Type;

use super::session::{Session, failure};
use super::table::{Table, TableColumn};
use super::{decode, encode, quote};

/// The server reads a whole message before it starts on its rows.
const MESSAGE_BYTES: usize = 32 << 10;
const STAGE: &str = "pg_temp.gristmill_stage";
/// Starts the names of the stage's checks that no digit is lost. A column's position follows.
const DIGITS_CHECK: &str = "gristmill_digits_";

pub(super) struct PostgresLoader {
    /// Those that are written.
    columns: Vec<Written>,
    /// For each incoming column, the interim type that it must be converted to.
    kinds: Vec<InterimType>,
    /// The positions of an upsert's keys among `columns`.
    keys: Vec<usize>,
    by_key: ByKey,
    /// Quoted.
    table: String,
    /// Starts a transaction.
    begin: String,
    /// It is prepared anew in each transaction, since a pooler may give each to another backend.
    copy: Mutex<Option<Statement>>,
    is_staged: bool,
    allows_truncation: bool,
}

struct Written {
    /// Its position among the incoming columns.
    source: usize,
    target: TableColumn,
    /// The type in which it is sent.
    wire: Type,
}

/// Rows in the binary format of COPY.
pub(super) struct Records {
    bytes: Bytes,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
    /// The keys that are null in some record.
    null_keys: Vec<usize>,
}

fn list(indexes: impl IntoIterator<Item = usize>, joint: &str, item: impl Fn(usize) -> String) -> String {
    indexes.into_iter().map(item).collect::<Vec<_>>().join(joint)
}

fn staged(index: usize) -> String {
    format!("c{index}")
}

impl PostgresLoader {
    pub async fn new(
        session: &Session,
        table: &TableName,
        Table { columns: targets, .. }: &Table,
        incoming: &[Column<'_>],
        settings: &SinkSettings,
        begin: String,
        meter: &Meter,
    ) -> Result<Self> {
        let (shown, allows_truncation) = (table.to_string(), settings.conversion.allows_truncation());
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions =
            match_columns(&shown, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?;
        let (mut columns, mut kinds) = (Vec::new(), Vec::new());
        for (source, target) in positions.iter().map(|&position| &targets[position]).enumerate() {
            let own = incoming[source].kind();
            if target.is_generated {
                meter.warn(format!("'{}' was not written, since PostgreSQL computes it.", target.name));
                kinds.push(own);
                continue;
            }
            let native = target.kind.clone().and_then(|wire| match (&wire, own) {
                (&Type::INTERVAL, InterimType::TimeSpan) => Some((wire, InterimType::TimeSpan)),
                // A float may have more digits than a Decimal, or be NaN.
                (&Type::NUMERIC, InterimType::Single | InterimType::Double) if target.modifier < 0 => None,
                _ => decode::interim(&wire, target.modifier).map(|kind| (wire, kind)),
            });
            let (wire, kind) = native.unwrap_or((Type::TEXT, InterimType::String));
            columns.push(Written { source, target: target.clone(), wire });
            kinds.push(kind);
        }
        let primary =
            || targets.iter().filter(|target| target.is_key).map(|target| target.name.as_str()).collect();
        let keys = settings.upsert.as_ref().map(|stated| {
            let keys: Vec<&str> =
                if stated.is_empty() { primary() } else { stated.iter().map(String::as_str).collect() };
            upsert_keys(
                &shown,
                &keys,
                &columns.iter().map(|own| own.target.name.as_str()).collect::<Vec<_>>(),
            )
        });
        let keys = keys.transpose()?.unwrap_or_default();
        let is_staged =
            !keys.is_empty() || columns.iter().any(|own| own.target.kind.as_ref() != Some(&own.wire));
        if is_staged {
            let declared = list(0..columns.len(), ", ", |index| {
                let Written { target, wire, .. } = &columns[index];
                let check =
                    target.keeps_digits(&staged(index)).filter(|_| *wire == Type::TEXT && !allows_truncation);
                let check = check.map(|check| format!("CONSTRAINT {DIGITS_CHECK}{index} CHECK ({check})"));
                format!("c{index} pg_catalog.{} {}", quote(wire.name()), check.unwrap_or_default())
            });
            let create =
                format!("DROP TABLE IF EXISTS {STAGE}; CREATE TABLE {STAGE} ({declared}, arrival bigserial)");
            session.execute(&create).await?;
        }
        Ok(Self {
            columns,
            kinds,
            keys,
            by_key: settings.rules.by_key,
            table: table.quoted(quote),
            begin,
            copy: Mutex::default(),
            is_staged,
            allows_truncation,
        })
    }

    fn name(&self, index: usize) -> String {
        quote(&self.columns[index].target.name)
    }

    async fn copy(&self, session: &Session) -> Result<Statement, tokio_postgres::Error> {
        let mut prepared = self.copy.lock().await;
        if let Some(statement) = &*prepared {
            return Ok(statement.clone());
        }
        let (table, names) = match self.is_staged {
            true => (STAGE, list(0..self.columns.len(), ", ", staged)),
            false => (self.table.as_str(), list(0..self.columns.len(), ", ", |index| self.name(index))),
        };
        let text = format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)");
        Ok(prepared.insert(session.client.prepare(&text).await?).clone())
    }

    /// Moves staged rows on. It is empty where there is no stage.
    fn apply(&self, null_keys: &[usize]) -> String {
        let (Self { table, keys, columns, .. }, all) = (self, 0..self.columns.len());
        let casts = list(all.clone(), ", ", |index| {
            format!("{} AS c{index}", columns[index].target.cast(&staged(index)))
        });
        let typed = format!("(SELECT {casts}, arrival FROM {STAGE}) s");
        let [names, values] =
            [list(all.clone(), ", ", |index| self.name(index)), list(all.clone(), ", ", staged)];
        let insert = format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {values} FROM");
        if !self.is_staged {
            return String::new();
        } else if keys.is_empty() {
            return format!("{insert} {typed} ORDER BY arrival; TRUNCATE {STAGE};");
        }
        // Of rows with the same keys, the last wins. No unique index is needed.
        let by = list(keys.clone(), ", ", staged);
        let latest = format!("(SELECT DISTINCT ON ({by}) * FROM {typed} ORDER BY {by}, arrival DESC) s");
        // In an array null equals null, and unlike IS NOT DISTINCT FROM that allows a hash join.
        let same = list(keys.clone(), " AND ", |index| match null_keys.contains(&index) {
            true => format!(
                "ARRAY[t.{}::{}] = ARRAY[s.c{index}]",
                self.name(index),
                columns[index].target.type_name
            ),
            false => format!("t.{} = s.c{index}", self.name(index)),
        });
        let others = all.filter(|index| !keys.contains(index));
        let update = match list(others, ", ", |index| format!("{} = s.c{index}", self.name(index))) {
            nothing if nothing.is_empty() => nothing,
            changes => format!("UPDATE {table} t SET {changes} FROM {latest} WHERE {same};"),
        };
        let new = format!("{latest} WHERE NOT EXISTS (SELECT FROM {table} t WHERE {same}) ORDER BY arrival");
        let changes = match self.by_key {
            ByKey::Upsert => format!("{update} {insert} {new};"),
            ByKey::Update => update,
            ByKey::Delete => format!("DELETE FROM {table} t USING {latest} WHERE {same};"),
        };
        format!("ANALYZE {STAGE}; {changes} TRUNCATE {STAGE};")
    }

    /// The incoming column that an error is about, if it tells.
    fn blamed(&self, said: &DbError) -> Option<usize> {
        let context = said.where_().and_then(|context| context.lines().last());
        let in_copy = context
            .and_then(|line| line.strip_prefix("COPY ")?.split_once(", column "))
            .map(|(_, name)| name);
        let is_meant = |(index, Written { target, .. }): &(usize, &Written)| {
            said.column() == Some(&target.name)
                || in_copy.is_some_and(|name| {
                    if self.is_staged { name == staged(*index) } else { name == target.name }
                })
                || target.constraints.iter().any(|own| said.constraint() == Some(own))
        };
        self.columns.iter().enumerate().find(is_meant).map(|(_, column)| column.source)
    }

    /// What the server would round, or would refuse without naming the column.
    #[inline]
    fn refusal(&self, cell: Cell, Written { source, target, .. }: &Written) -> Option<Refusal> {
        match (cell, target.length()) {
            (Cell::String(text), Some(most))
                if text.len() > most && text.trim_end_matches(' ').chars().count() > most =>
            {
                let error = Error::user(
                    "22001",
                    format!("The value is too long for its column of {most} characters."),
                );
                Some(Refusal { column: Some(*source), error })
            }
            _ => self.loses_decimals(cell, target).then(|| Refusal::lost_decimals(*source)),
        }
    }

    fn loses_decimals(&self, cell: Cell, column: &TableColumn) -> bool {
        let (Cell::DateTime(ticks) | Cell::TimeSpan(ticks) | Cell::DateTimeOffset { utc_ticks: ticks, .. }) =
            cell
        else {
            return false;
        };
        // An interval's modifier has its fields above its precision.
        let decimals = (column.modifier & 0xffff).min(6) as u32;
        !self.allows_truncation && ticks % 10i64.pow(7 - decimals) != 0
    }
}

#[async_trait]
impl Loader for PostgresLoader {
    type Session = Session;
    type Records = Records;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Records> {
        let (mut bytes, mut edges) = (Vec::new(), vec![0]);
        let (mut kept, mut refused, mut null_keys) = (Vec::with_capacity(rows), Vec::new(), BTreeSet::new());
        'rows: for row in 0..rows {
            let is_null = |key: &&usize| incoming[self.columns[**key].source].cell(row) == Cell::Null;
            if let Some(&first) = self.keys.first().filter(|_| self.keys.iter().all(|key| is_null(&key))) {
                refused.push((row, Refusal::null_key(self.columns[first].source)));
                continue;
            }
            null_keys.extend(self.keys.iter().filter(is_null).copied());
            let start = bytes.len();
            bytes.extend((self.columns.len() as i16).to_be_bytes());
            for column in &self.columns {
                let cell = incoming[column.source].cell(row);
                if let Some(refusal) = self.refusal(cell, column) {
                    refused.push((row, refusal));
                    bytes.truncate(start);
                    continue 'rows;
                }
                encode::field(cell, &column.wire, &mut bytes);
            }
            edges.push(bytes.len());
            kept.push(row);
        }
        Encoded {
            records: Records { bytes: bytes.into(), edges, null_keys: null_keys.into_iter().collect() },
            rows: kept,
            refused,
        }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        self.copy.lock().await.take();
        session.execute(&self.begin).await
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let rows = records.bytes.slice(records.edges[range.start]..records.edges[range.end]);
        let size = rows.len();
        // The server would idle through each round trip, so statements go in pairs. If the first fails, so does the second.
        let attempt = async {
            let start = async { session.client.copy_in(&self.copy(session).await?).await };
            let (saved, copy) = join(session.client.batch_execute("SAVEPOINT gristmill"), start).await;
            let mut copy = std::pin::pin!(saved.and(copy)?);
            let messages = rows.chunks(MESSAGE_BYTES).map(|part| rows.slice_ref(part));
            let [header, trailer] = [encode::HEADER, encode::TRAILER].map(Bytes::from_static);
            for bytes in [header].into_iter().chain(messages).chain([trailer]) {
                copy.feed(bytes).await?;
            }
            let release = format!("{} RELEASE gristmill", self.apply(&records.null_keys));
            let (copied, released) = join(copy.finish(), session.client.batch_execute(&release)).await;
            copied.and(released)
        };
        let Err(error) = session.cancellable(attempt).await else { return Ok(size) };
        let said = error.as_db_error();
        let check = said.and_then(|said| {
            self.columns.get(said.constraint()?.strip_prefix(DIGITS_CHECK)?.parse::<usize>().ok()?)
        });
        let column = said.and_then(|said| self.blamed(said));
        Err(match (check, failure(error)) {
            (Some(rounded), _) => Failure::Refused(Refusal::lost_decimals(rounded.source)),
            // A bad value, or a broken constraint.
            (None, error) if error.code.starts_with("22") || error.code.starts_with("23") => {
                Failure::Refused(Refusal { column, error })
            }
            (None, error) => Failure::Other(error),
        })
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        Ok(session.execute("COMMIT").await?)
    }

    async fn roll_back(&self, session: &mut Session) -> Result<()> {
        session.execute("ROLLBACK TO gristmill; RELEASE gristmill").await
    }
}
