//! Puts batches of one schema into a table.
//!
//! Each load binds its rows as one JSON text, which the server spreads into a temporary table. The
//! commit is the one statement that moves them on. So no transaction is ever open, and a worker that
//! dies leaves neither a lock nor a part of its rows.

use std::fmt::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use async_trait::async_trait;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{ByKey, Error, Result};
use gristmill_expression::time::{TICKS_PER_DAY, TICKS_PER_SECOND};
use gristmill_rows::{Cell, Column, InterimType};
use gristmill_sql::sink::{Encoded, Failure, Loader, Refusal, SinkSettings, upsert_keys};
use gristmill_sql::table::TableName;
use itertools::Itertools;
use serde_json::json;

use super::column::{Family, ResultColumn};
use super::options::Import;
use super::session::Session;
use super::source::primary_key;
use super::{literal, quote, timestamp};

const STAGE: &str = "GRISTMILL_INCOMING_ROWS";
/// The rows of one statement, a single larger one aside.
const STATEMENT_BYTES: usize = 4 << 20;
/// A row must fit into one VARCHAR.
const MOST_ROW_BYTES: usize = (16 << 20) - 2;

pub(super) struct SnowflakeLoader {
    /// Those that are written.
    columns: Vec<Written>,
    /// For each incoming column, the interim type that it must be converted to.
    kinds: Vec<InterimType>,
    /// The positions of an upsert's keys among `columns`.
    keys: Vec<usize>,
    /// Adds the bound rows to the stage.
    insert: String,
    /// Moves the staged rows on. An update of nothing but keys has none.
    apply: Option<String>,
    /// Whether the stage has rows of an earlier commit.
    is_used: AtomicBool,
    allows_truncation: bool,
    cuts_text: bool,
    has_records: bool,
}

struct Written {
    /// Its position among the incoming columns.
    source: usize,
    target: ResultColumn,
}

/// Each is a JSON array of its texts and its arrival, and has a comma after it.
pub(super) struct Records {
    json: Vec<u8>,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
    /// The first one's number among the rows of the split.
    first: usize,
}

/// The interim type in which a column of type `own` is sent, and the SQL that reads its `text`.
fn reading(target: &ResultColumn, own: InterimType, text: &str, import: &Import) -> (InterimType, String) {
    let is_text = own == InterimType::String;
    if let Some(format) = import.formats.of(target.family).filter(|_| is_text) {
        let function = match target.family {
            Family::Date => "TO_DATE",
            Family::Time => "TO_TIME",
            Family::TimestampLtz => "TO_TIMESTAMP_LTZ",
            Family::TimestampTz => "TO_TIMESTAMP_TZ",
            _ => "TO_TIMESTAMP_NTZ",
        };
        return (own, format!("{function}({text}, {})", literal(format)));
    }
    let sql = match target.family {
        Family::Binary if is_text => {
            return (own, format!("TO_BINARY({text}, '{}')", import.binary_format.unwrap_or("HEX")));
        }
        Family::Variant => return (own, format!("PARSE_JSON({text})")),
        Family::Binary => format!("TO_BINARY({text}, 'HEX')"),
        Family::Fixed => format!("{text}::NUMBER({}, {})", target.digits().precision, target.digits().scale),
        Family::Real => format!("{text}::FLOAT"),
        Family::Boolean => format!("{text}::BOOLEAN"),
        Family::Date => format!("TO_DATE({text}, 'YYYY-MM-DD')"),
        Family::Time => format!("TO_TIME({text}, 'HH24:MI:SS.FF')"),
        Family::TimestampNtz => timestamp(text),
        Family::TimestampLtz | Family::TimestampTz => {
            format!("TO_TIMESTAMP_TZ({text}, 'YYYY-MM-DD HH24:MI:SS.FF TZH:TZM')")
        }
        Family::Text | Family::Other => text.to_owned(),
    };
    (target.kind(), sql)
}

/// The statement that applies the stage to `table`, whose columns have these quoted `names`.
fn apply(table: &str, names: &[String], keys: &[usize], by_key: ByKey) -> Option<String> {
    let all = || 0..names.len();
    let (list, values) = (names.join(", "), all().map(|index| format!("s.c{index}")).join(", "));
    if keys.is_empty() {
        return Some(format!("INSERT INTO {table} ({list}) SELECT {values} FROM {STAGE} s"));
    }
    let mut changes =
        all().filter(|index| !keys.contains(index)).map(|index| format!("{} = s.c{index}", names[index]));
    let update = Some(changes.join(", ")).filter(|changes| !changes.is_empty());
    let update = update.map(|changes| format!("WHEN MATCHED THEN UPDATE SET {changes}"));
    let actions = match by_key {
        ByKey::Upsert => {
            format!("{} WHEN NOT MATCHED THEN INSERT ({list}) VALUES ({values})", update.unwrap_or_default())
        }
        ByKey::Update => update?,
        ByKey::Delete => "WHEN MATCHED THEN DELETE".to_owned(),
    };
    // Of rows with the same keys, the last wins.
    let by = keys.iter().map(|key| format!("c{key}")).join(", ");
    let latest = format!(
        "SELECT * FROM {STAGE} QUALIFY ROW_NUMBER() OVER (PARTITION BY {by} ORDER BY arrival DESC) = 1"
    );
    let equals = if keys.len() == 1 { "=" } else { "IS NOT DISTINCT FROM" };
    let same = keys.iter().map(|&key| format!("t.{} {equals} s.c{key}", names[key])).join(" AND ");
    Some(format!("MERGE INTO {table} t USING ({latest}) s ON {same} {actions}"))
}

impl SnowflakeLoader {
    pub async fn new(
        session: &mut Session,
        (table, targets): (&TableName, &[ResultColumn]),
        incoming: &[Column<'_>],
        settings: &SinkSettings,
        import: &Import,
    ) -> Result<Self> {
        let (shown, quoted, by_key) = (table.to_string(), table.quoted(quote), settings.rules.by_key);
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions = match (import.is_by_position, incoming.len(), known.len()) {
            (false, ..) => {
                match_columns(&shown, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?
            }
            (true, given, wanted) if given == wanted => (0..given).collect(),
            (true, _, wanted) if import.has_records => {
                let message = format!(
                    "Each JSON record goes whole into a table's one column, and '{shown}' has {wanted}. To match the columns by name, set 'enableStaging' or give the Copy a mapping."
                );
                return Err(Error::user("UserErrorInvalidColumnName", message));
            }
            (true, given, wanted) => {
                let message = format!(
                    "The rows have {given} columns, and '{shown}' has {wanted}. Give the Copy a mapping."
                );
                return Err(Error::user("UserErrorInvalidColumnName", message));
            }
        };
        let mut columns: Vec<_> = positions
            .iter()
            .enumerate()
            .map(|(source, &at)| Written { source, target: targets[at].clone() })
            .collect();
        let mut keys = Vec::new();
        if let Some(stated) = &settings.upsert {
            let names = if stated.is_empty() { primary_key(session, table).await? } else { stated.clone() };
            let written: Vec<&str> = positions.iter().map(|&at| known[at]).collect();
            keys = upsert_keys(&shown, &names.iter().map(String::as_str).collect::<Vec<_>>(), &written)?;
            if by_key == ByKey::Delete {
                columns.retain(|column| keys.contains(&column.source));
                keys = (0..columns.len()).collect();
            }
        }
        let (mut kinds, mut values) = (incoming.iter().map(Column::kind).collect::<Vec<_>>(), String::new());
        for (index, Written { source, target }) in columns.iter().enumerate() {
            let (kind, sql) = reading(target, kinds[*source], &format!("f.value[{index}]::VARCHAR"), import);
            kinds[*source] = kind;
            values.extend([&sql, ", "]);
        }
        let names: Vec<String> = columns.iter().map(|column| quote(&column.target.name)).collect();
        // A temporary table needs a schema, but no right to create tables in it.
        if let Some(schema) = &table.schema {
            session.query(&format!("USE SCHEMA {}", quote(schema))).await?;
        }
        let staged = names.iter().enumerate().map(|(index, name)| format!("{name} AS c{index}")).join(", ");
        let like = format!("SELECT {staged}, 0::NUMBER(18, 0) AS arrival FROM {quoted} LIMIT 0");
        session.query(&format!("CREATE OR REPLACE TEMPORARY TABLE {STAGE} AS {like}")).await?;
        Ok(Self {
            insert: format!(
                "INSERT INTO {STAGE} SELECT {values}f.value[{}]::NUMBER(18, 0) FROM TABLE(FLATTEN(INPUT => PARSE_JSON(?))) f",
                columns.len()
            ),
            apply: apply(&quoted, &names, &keys, by_key),
            columns,
            kinds,
            keys,
            is_used: false.into(),
            allows_truncation: settings.conversion.allows_truncation(),
            cuts_text: import.cuts_text,
            has_records: import.has_records,
        })
    }

    /// A value's text, which may be put together in `scratch`. It refuses what the server would round,
    /// or would refuse only at the commit.
    fn text<'a>(
        &self,
        cell: Cell<'a>,
        &Written { source, ref target }: &Written,
        scratch: &'a mut String,
    ) -> Result<Option<&'a str>, Refusal> {
        scratch.clear();
        match cell {
            Cell::Null if target.nullable == Some(false) => {
                return Err(Refusal::of_value(source, "The value is null, and its column is NOT NULL."));
            }
            Cell::Null => return Ok(None),
            Cell::String(text) if target.family == Family::Text => {
                let most = target.length.filter(|&most| text.len() > most);
                return match most.and_then(|most| Some((most, text.char_indices().nth(most)?.0))) {
                    None => Ok(Some(text)),
                    Some((_, end)) if self.cuts_text => Ok(Some(&text[..end])),
                    Some((most, _)) => Err(Refusal::of_value(
                        source,
                        format!("The value is too long for its column of {most} characters."),
                    )),
                };
            }
            Cell::String(text) if self.kinds[source] == InterimType::String && !self.has_records => {
                return Ok(Some(text));
            }
            Cell::Json(text) => return Ok(Some(text)),
            _ if target.family == Family::Variant => {
                let mut json = std::mem::take(scratch).into_bytes();
                cell.write_json(&mut json);
                *scratch = String::from_utf8(json).unwrap_or_default();
            }
            Cell::DateTime(ticks) | Cell::TimeSpan(ticks) | Cell::DateTimeOffset { utc_ticks: ticks, .. }
                if !self.allows_truncation
                    && ticks % 10i64.pow(7 - u32::from(target.scale().min(7))) != 0 =>
            {
                return Err(Refusal::lost_decimals(source));
            }
            Cell::TimeSpan(ticks @ 0..TICKS_PER_DAY) => {
                let (seconds, fraction) = (ticks / TICKS_PER_SECOND, ticks % TICKS_PER_SECOND);
                write!(
                    scratch,
                    "{:02}:{:02}:{:02}.{fraction:07}",
                    seconds / 3600,
                    seconds / 60 % 60,
                    seconds % 60
                )
                .ok();
            }
            Cell::TimeSpan(_) => return Err(Refusal::of_value(source, "A TIME holds only a time of day.")),
            Cell::Double(number) if number.is_infinite() => {
                return Ok(Some(if number > 0.0 { "inf" } else { "-inf" }));
            }
            Cell::Bytes(bytes) => *scratch = hex::encode(bytes),
            _ => cell.write_text(scratch),
        }
        Ok(Some(scratch))
    }

    fn write_row(
        &self,
        (incoming, row): (&[Column], usize),
        arrival: usize,
        scratch: &mut String,
        json: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let is_null = |key: &usize| incoming[self.columns[*key].source].cell(row) == Cell::Null;
        if let Some(&first) = self.keys.first().filter(|_| self.keys.iter().all(is_null)) {
            return Err(Refusal::null_key(self.columns[first].source));
        }
        let start = json.len();
        json.push(b'[');
        for column in &self.columns {
            self.text(incoming[column.source].cell(row), column, scratch)?
                .map_or(Cell::Null, Cell::String)
                .write_json(json);
            json.push(b',');
        }
        Cell::Int64(arrival as i64).write_json(json);
        json.extend_from_slice(b"],");
        if json.len() - start > MOST_ROW_BYTES {
            let message = "The row has more than the 16 MiB that Gristmill can send to Snowflake. Leave its largest column out.";
            return Err(Refusal { column: None, error: Error::user("RecordTooLarge", message) });
        }
        Ok(())
    }
}

#[async_trait]
impl Loader for SnowflakeLoader {
    type Session = Session;
    type Records = Records;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, earlier: usize) -> Encoded<Records> {
        let mut records = Records { json: Vec::new(), edges: vec![0], first: earlier };
        let (mut kept, mut refused, mut scratch) = (Vec::with_capacity(rows), Vec::new(), String::new());
        for row in 0..rows {
            match self.write_row((incoming, row), earlier + kept.len(), &mut scratch, &mut records.json) {
                Ok(()) => {
                    records.edges.push(records.json.len());
                    kept.push(row);
                }
                Err(refusal) => {
                    records.json.truncate(records.edges[kept.len()]);
                    refused.push((row, refusal));
                }
            }
        }
        Encoded { records, rows: kept, refused }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        if self.is_used.swap(false, Relaxed) {
            session.query(&format!("TRUNCATE TABLE {STAGE}")).await?;
        }
        Ok(())
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let (Records { json, edges, first }, mut start) = (records, range.start);
        while start < range.end {
            let fitting =
                edges[start + 1..=range.end].partition_point(|edge| edge - edges[start] <= STATEMENT_BYTES);
            let end = start + fitting.max(1);
            let rows = format!("[{}]", String::from_utf8_lossy(&json[edges[start]..edges[end] - 1]));
            match session.query_with(&self.insert, vec![json!({"type": "TEXT", "value": rows})]).await {
                Ok(_) => start = end,
                // These numbers are for a value that cannot be read, or that does not fit.
                Err(error) if error.code.starts_with("100") => {
                    if start > range.start {
                        session
                            .query(&format!("DELETE FROM {STAGE} WHERE arrival >= {}", first + range.start))
                            .await?;
                    }
                    return Err(Failure::Refused(Refusal { column: None, error }));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(edges[range.end] - edges[range.start])
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        self.is_used.store(true, Relaxed);
        if let Some(statement) = &self.apply {
            session.query(statement).await?;
        }
        Ok(())
    }

    /// A load that is refused has left nothing.
    async fn roll_back(&self, _: &mut Session) -> Result<()> {
        Ok(())
    }
}

/// fakesnow describes no column's length, decimals of a second or NOT NULL.
#[test]
fn a_value_that_its_column_would_change_is_refused() {
    let sent = |cell: Cell, column: serde_json::Value, cuts_text: bool| {
        let target: ResultColumn = serde_json::from_value(column).unwrap();
        let loader = SnowflakeLoader {
            columns: Vec::new(),
            kinds: vec![target.kind()],
            keys: Vec::new(),
            insert: String::new(),
            apply: None,
            is_used: false.into(),
            allows_truncation: false,
            cuts_text,
            has_records: false,
        };
        let mut scratch = String::new();
        match loader.text(cell, &Written { source: 0, target }, &mut scratch) {
            Ok(text) => text.unwrap_or_default().to_owned(),
            Err(refusal) => refusal.error.message,
        }
    };
    let short = || json!({"name": "S", "type": "text", "length": 3, "nullable": false});
    assert_eq!(sent(Cell::String("üüü"), short(), false), "üüü");
    assert_eq!(sent(Cell::String("üüüü"), short(), true), "üüü");
    assert!(sent(Cell::String("üüüü"), short(), false).contains("3 characters"));
    assert!(sent(Cell::Null, short(), false).contains("NOT NULL"));
    let time = || json!({"name": "T", "type": "time", "scale": 3});
    assert_eq!(sent(Cell::TimeSpan(1_230_000), time(), false), "00:00:00.1230000");
    assert!(sent(Cell::TimeSpan(1_234_000), time(), false).contains("more decimals"));
}
