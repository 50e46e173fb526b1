//! Puts batches of one schema into a table.
//!
//! Rows go straight in where COPY can say them. An upsert, or a column whose type is known only as
//! text, takes them through a temporary table.

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use futures::SinkExt;
use gristmill_connector_api::Result;
use gristmill_connector_api::columns::match_columns;
use gristmill_rows::{Cell, Column, InterimType};
use gristmill_sql::sink::{Encoded, Failure, Loader, Refusal, SinkSettings, upsert_keys};
use gristmill_sql::table::TableName;
use tokio_postgres::types::Type;

use super::session::{Session, failure};
use super::table::{Table, TableColumn};
use super::{decode, encode, quote};

const STAGE: &str = "pg_temp.gristmill_stage";
/// Starts the names of the stage's checks that no digit is lost. A column's position follows.
const DIGITS_CHECK: &str = "gristmill_digits_";

pub(super) struct PostgresLoader {
    /// For each incoming column: its place in the table, and the type in which it is sent.
    columns: Vec<(TableColumn, Type)>,
    /// For each incoming column, the interim type that it must be converted to.
    kinds: Vec<InterimType>,
    /// The positions of an upsert's keys.
    keys: Vec<usize>,
    /// Starts a transaction.
    begin: String,
    copy: String,
    /// Moves staged rows on; empty where there is no stage.
    apply: String,
    allows_truncation: bool,
}

/// Rows in the binary format of COPY.
pub(super) struct Records {
    bytes: Bytes,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
}

impl PostgresLoader {
    pub async fn new(
        session: &Session,
        table: &TableName,
        Table { columns: targets, .. }: &Table,
        incoming: &[Column<'_>],
        settings: &SinkSettings,
        begin: String,
    ) -> Result<Self> {
        let allows_truncation = settings.conversion.allows_truncation();
        let (shown, table) = (table.to_string(), table.quoted(quote));
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions =
            match_columns(&shown, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?;
        let (mut columns, mut kinds) = (Vec::new(), Vec::new());
        for (target, column) in positions.iter().map(|&position| &targets[position]).zip(incoming) {
            let native = target.kind.clone().and_then(|wire| match (&wire, column.kind()) {
                (&Type::INTERVAL, InterimType::TimeSpan) => Some((wire, InterimType::TimeSpan)),
                // A float may have more digits than a Decimal, or be NaN.
                (&Type::NUMERIC, InterimType::Single | InterimType::Double) if target.modifier < 0 => None,
                _ => decode::interim(&wire, target.modifier).map(|kind| (wire, kind)),
            });
            let (wire, kind) = native.unwrap_or((Type::TEXT, InterimType::String));
            columns.push((target.clone(), wire));
            kinds.push(kind);
        }
        let primary =
            || targets.iter().filter(|target| target.is_key).map(|target| target.name.as_str()).collect();
        let keys = settings.upsert.as_ref().map(|stated| {
            let keys: Vec<&str> =
                if stated.is_empty() { primary() } else { stated.iter().map(String::as_str).collect() };
            upsert_keys(&shown, &keys, &positions.iter().map(|&position| known[position]).collect::<Vec<_>>())
        });
        let keys = keys.transpose()?.unwrap_or_default();

        let all: Vec<usize> = (0..columns.len()).collect();
        let list = |indexes: &[usize], joint: &str, item: &dyn Fn(usize) -> String| {
            indexes.iter().map(|&index| item(index)).collect::<Vec<_>>().join(joint)
        };
        let name = |index: usize| quote(&columns[index].0.name);
        let names = list(&all, ", ", &name);
        if keys.is_empty() && columns.iter().all(|(target, wire)| target.kind.as_ref() == Some(wire)) {
            return Ok(Self {
                copy: format!("COPY {table} ({names}) FROM STDIN (FORMAT binary)"),
                apply: String::new(),
                begin,
                columns,
                kinds,
                keys,
                allows_truncation,
            });
        }
        let declared = list(&all, ", ", &|index| {
            let (target, wire) = &columns[index];
            let check = target
                .keeps_digits(&format!("c{index}"))
                .filter(|_| *wire == Type::TEXT && !allows_truncation);
            let check = check.map(|check| format!("CONSTRAINT {DIGITS_CHECK}{index} CHECK ({check})"));
            format!("c{index} pg_catalog.{} {}", quote(wire.name()), check.unwrap_or_default())
        });
        session
            .execute(&format!(
                "DROP TABLE IF EXISTS {STAGE}; CREATE TABLE {STAGE} ({declared}, arrival bigserial)"
            ))
            .await?;
        let staged = list(&all, ", ", &|index| format!("c{index}"));
        let typed = format!(
            "SELECT {}, arrival FROM {STAGE}",
            list(&all, ", ", &|index| format!("c{index}::{} AS c{index}", columns[index].0.type_name))
        );
        let insert = format!("INSERT INTO {table} ({names}) OVERRIDING SYSTEM VALUE SELECT {staged} FROM");
        let apply = if keys.is_empty() {
            format!("{insert} ({typed}) s ORDER BY arrival")
        } else {
            // Of rows with the same keys, the last wins. No unique index is needed.
            let by = list(&keys, ", ", &|index| format!("c{index}"));
            let latest =
                format!("(SELECT DISTINCT ON ({by}) * FROM ({typed}) s ORDER BY {by}, arrival DESC) s");
            let same = list(&keys, " AND ", &|index| format!("t.{} = s.c{index}", name(index)));
            let others: Vec<usize> = all.iter().copied().filter(|index| !keys.contains(index)).collect();
            let update = format!(
                "UPDATE {table} t SET {} FROM {latest} WHERE {same};",
                list(&others, ", ", &|index| format!("{} = s.c{index}", name(index)))
            );
            let update = if others.is_empty() { "" } else { &update };
            format!(
                "ANALYZE {STAGE}; {update} {insert} {latest} WHERE NOT EXISTS (SELECT FROM {table} t WHERE {same}) ORDER BY arrival"
            )
        };
        let (copy, apply) = (
            format!("COPY {STAGE} ({staged}) FROM STDIN (FORMAT binary)"),
            format!("{apply}; TRUNCATE {STAGE};"),
        );
        Ok(Self { columns, kinds, keys, begin, copy, apply, allows_truncation })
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
    type Records<'a> = Records;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Records> {
        let (mut bytes, mut edges) = (Vec::new(), vec![0]);
        let (mut kept, mut refused) = (Vec::with_capacity(rows), Vec::new());
        'rows: for row in 0..rows {
            if let Some(&key) = self.keys.iter().find(|&&key| incoming[key].cell(row) == Cell::Null) {
                refused.push((row, Refusal::null_key(key)));
                continue;
            }
            let start = bytes.len();
            bytes.extend((incoming.len() as i16).to_be_bytes());
            for (index, (column, (target, wire))) in incoming.iter().zip(&self.columns).enumerate() {
                let cell = column.cell(row);
                if self.loses_decimals(cell, target) {
                    refused.push((row, Refusal::lost_decimals(index)));
                    bytes.truncate(start);
                    continue 'rows;
                }
                encode::field(cell, wire, &mut bytes);
            }
            edges.push(bytes.len());
            kept.push(row);
        }
        Encoded { records: Records { bytes: bytes.into(), edges }, rows: kept, refused }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        session.execute(&self.begin).await
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records<'_>,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let rows = records.bytes.slice(records.edges[range.start]..records.edges[range.end]);
        let size = rows.len();
        let attempt = async {
            session.client.batch_execute("SAVEPOINT gristmill").await?;
            let mut copy = std::pin::pin!(session.client.copy_in(&self.copy).await?);
            for bytes in [Bytes::from_static(encode::HEADER), rows, Bytes::from_static(encode::TRAILER)] {
                copy.send(bytes).await?;
            }
            copy.finish().await?;
            session.client.batch_execute(&format!("{} RELEASE gristmill", self.apply)).await
        };
        let Err(error) = session.cancellable(attempt).await else { return Ok(size) };
        let check =
            error.as_db_error().and_then(|said| said.constraint()?.strip_prefix(DIGITS_CHECK)?.parse().ok());
        Err(match (check, failure(error)) {
            (Some(column), _) => Failure::Refused(Refusal::lost_decimals(column)),
            // A bad value, or a broken constraint.
            (None, error) if error.code.starts_with("22") || error.code.starts_with("23") => {
                Failure::Refused(Refusal { column: None, error })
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
