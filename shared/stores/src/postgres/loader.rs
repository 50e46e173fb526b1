//! Puts batches of one schema into a table.
//!
//! Rows go straight in where COPY can say them. An upsert, or a column whose type is known only as
//! text, takes them through a temporary table.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::SinkExt;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{Error, Result};
use gristmill_rows::{Cell, Column, InterimType, Rows};
use gristmill_sql::table::TableName;
use gristmill_sql::writing::{LOST_DECIMALS, WriteSettings, upsert_keys};
use tokio_postgres::types::Type;

use super::session::{Session, failure};
use super::{decode, encode, quote};

const STAGE: &str = "pg_temp.gristmill_stage";
/// Starts the names of the stage's checks that no digit is lost. A column's position follows.
const DIGITS_CHECK: &str = "gristmill_digits_";

pub(super) struct Table {
    pub oid: u32,
    targets: Vec<Target>,
}

/// A column of the sink's table. A domain has the type and the modifier that it is made from.
#[derive(Clone)]
struct Target {
    name: String,
    /// `None` for a type that is not built in.
    kind: Option<Type>,
    modifier: i32,
    /// As a cast names it. A time or a number has its precision, so that keys compare as they are stored.
    /// A text has no length and no domain, since a cast would cut what an insert refuses.
    type_name: String,
    is_key: bool,
}

/// `None` if there is no such table.
pub(super) async fn describe(session: &Session, table: &TableName) -> Result<Option<Table>> {
    let query = "SELECT attname::text, base.id, base.modifier, base.name,
            EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])),
            attrelid
        FROM pg_attribute, LATERAL (WITH RECURSIVE bases(id, modifier, depth) AS (SELECT atttypid, atttypmod, 0 UNION ALL
                SELECT typbasetype, typtypmod, depth + 1 FROM bases JOIN pg_type ON oid = id AND typtype = 'd')
            SELECT id, modifier, format_type(id, CASE WHEN typcategory IN ('D', 'T', 'N') THEN modifier ELSE -1 END) AS name
            FROM bases JOIN pg_type ON oid = id ORDER BY depth DESC LIMIT 1) base
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    let target = |row: &tokio_postgres::Row| {
        Ok(Target {
            name: row.try_get(0)?,
            kind: Type::from_oid(row.try_get(1)?),
            modifier: row.try_get(2)?,
            type_name: row.try_get(3)?,
            is_key: row.try_get(4)?,
        })
    };
    let rows = session.client.query(query, &[&table.quoted(quote)]).await.map_err(failure)?;
    let table = |first: &tokio_postgres::Row| {
        Ok(Table { oid: first.try_get(5)?, targets: rows.iter().map(target).collect::<Result<_, _>>()? })
    };
    rows.first().map(table).transpose().map_err(failure)
}

pub(super) struct Loader {
    /// For each incoming column: its place in the table, and the type in which it is sent.
    columns: Vec<(Target, Type)>,
    /// For each incoming column, the interim type that it must be converted to.
    pub kinds: Vec<InterimType>,
    /// The positions of an upsert's keys.
    pub keys: Vec<usize>,
    copy: String,
    /// Moves staged rows on; empty where there is no stage.
    apply: String,
    allows_truncation: bool,
}

pub(super) struct Encoded {
    pub bytes: Bytes,
    /// Where each row starts, and where the last ends.
    pub edges: Vec<usize>,
    /// The rows that would lose decimals of a time, each with such a column.
    pub too_precise: BTreeMap<usize, usize>,
}

/// Why the server has refused a row, and the column at fault if that is known.
pub(super) type Refusal = (Option<usize>, Error);

impl Target {
    /// For a number that travels as text: the condition that the column's cast does not round it.
    fn keeps_digits(&self, value: &str) -> Option<String> {
        let rounds =
            self.kind == Some(Type::MONEY) || (self.kind == Some(Type::NUMERIC) && self.modifier >= 0);
        let same = format!("{value}::numeric = {value}::numeric::{}::numeric", self.type_name);
        rounds.then(|| {
            format!("CASE WHEN {value} ~ '^ *[-+]?[0-9]*[.]?[0-9]+([eE][-+]?[0-9]+)? *$' THEN {same} END")
        })
    }
}

impl Loader {
    pub async fn new(
        session: &Session,
        table: &TableName,
        Table { targets, .. }: &Table,
        incoming: &[Column<'_>],
        settings: &WriteSettings,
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
        Ok(Self { columns, kinds, keys, copy, apply, allows_truncation })
    }

    /// `rows` have been converted to `kinds`.
    pub fn encode(&self, rows: &Rows) -> Result<Encoded> {
        let (incoming, mut bytes, mut edges) = (Column::of(&rows.batch)?, Vec::new(), vec![0]);
        let mut too_precise = BTreeMap::new();
        for row in 0..rows.len() {
            bytes.extend((incoming.len() as i16).to_be_bytes());
            for (index, (column, (target, wire))) in incoming.iter().zip(&self.columns).enumerate() {
                let cell = column.cell(row);
                if let Cell::DateTime(ticks)
                | Cell::TimeSpan(ticks)
                | Cell::DateTimeOffset { utc_ticks: ticks, .. } = cell
                {
                    // An interval's modifier has its fields above its precision.
                    let decimals = (target.modifier & 0xffff).min(6) as u32;
                    if ticks % 10i64.pow(7 - decimals) != 0 && !self.allows_truncation {
                        too_precise.entry(row).or_insert(index);
                    }
                }
                encode::field(cell, wire, &mut bytes);
            }
            edges.push(bytes.len());
        }
        Ok(Encoded { bytes: bytes.into(), edges, too_precise })
    }

    /// Writes encoded rows within the open transaction. After a refusal, none of them has been written.
    pub async fn load(&self, session: &Session, rows: Bytes) -> Result<Result<(), Refusal>> {
        let attempt = async {
            session.client.batch_execute("SAVEPOINT part").await?;
            let mut copy = std::pin::pin!(session.client.copy_in(&self.copy).await?);
            for bytes in [Bytes::from_static(encode::HEADER), rows, Bytes::from_static(encode::TRAILER)] {
                copy.send(bytes).await?;
            }
            copy.finish().await?;
            session.client.batch_execute(&format!("{} RELEASE part", self.apply)).await
        };
        let Err(error) = attempt.await else { return Ok(Ok(())) };
        let check =
            error.as_db_error().and_then(|said| said.constraint()?.strip_prefix(DIGITS_CHECK)?.parse().ok());
        let refusal = match (check, failure(error)) {
            (Some(column), _) => (Some(column), Error::user("TypeConversionFailure", LOST_DECIMALS)),
            // A bad value, or a broken constraint.
            (None, error) if error.code.starts_with("22") || error.code.starts_with("23") => (None, error),
            (None, error) => return Err(error),
        };
        session.execute("ROLLBACK TO part; RELEASE part").await.map(|()| Err(refusal))
    }
}
