//! Puts batches of one schema into a table, with INSERT statements of many rows.
//!
//! LOAD DATA LOCAL would be faster, but it turns every bad value into a warning, and most servers forbid it.

use std::ops::Range;

use async_trait::async_trait;
use gristmill_connector_api::columns::match_columns;
use gristmill_connector_api::{ByKey, Error, Meter, Result};
use gristmill_rows::{Column, InterimType};
use gristmill_sql::sink::{Encoded, Failure, Loader, Refusal, SinkSettings};
use gristmill_sql::table::TableName;

use super::locks::Turn;
use super::session::{Session, failure};
use super::stage::{STAGE, Stage};
use super::table::{self, TableColumn};
use super::{literal, quote};

/// Whatever the server's own mode, a bad value is an error, a key of 0 stays 0, and a backslash escapes.
pub(super) const STRICT: &str =
    "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0";

/// A longer statement is no faster.
const STATEMENT_BYTES: usize = 1 << 20;
/// Even a strict server only notes that it has rounded a decimal or cut trailing spaces.
const TRUNCATED: u16 = 1265;
/// The warning that a rollback has left something.
const NOT_UNDONE: u16 = 1196;

pub(super) struct MySqlLoader {
    /// Those that are written, each with its position among the incoming columns.
    columns: Vec<(usize, TableColumn)>,
    kinds: Vec<InterimType>,
    /// The positions of an upsert's keys among the incoming columns.
    keys: Vec<usize>,
    /// A statement, up to its first row.
    head: String,
    /// The most bytes of rows that the server takes after it.
    room: usize,
    keyed: Option<(Stage, Turn)>,
    allows_truncation: bool,
}

/// Rows as SQL, each with a comma before it.
pub(super) struct Records {
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    edges: Vec<usize>,
}

impl MySqlLoader {
    pub async fn new(
        session: &mut Session,
        name: &TableName,
        incoming: &[Column<'_>],
        settings: &SinkSettings,
        meter: &Meter,
    ) -> Result<Self> {
        let targets = table::describe(session, name).await?.ok_or_else(|| settings.missing_table())?;
        let known: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
        let positions =
            match_columns(&settings.table, &incoming.iter().map(Column::name).collect::<Vec<_>>(), &known)?;
        let (mut columns, mut kinds) = (Vec::new(), Vec::new());
        for (source, target) in positions.iter().map(|&position| &targets[position]).enumerate() {
            let own = incoming[source].kind();
            kinds.push(if target.is_generated { own } else { target.kind_for(own) });
            match target.is_generated {
                true => meter.warn(format!("'{}' was not written, since MySQL computes it.", target.name)),
                false => columns.push((source, target.clone())),
            }
        }
        let primary = table::primary_key(session, name).await?;
        let written: Vec<&str> = columns.iter().map(|(_, target)| target.name.as_str()).collect();
        let keys =
            settings.key_positions(&primary.iter().map(String::as_str).collect::<Vec<_>>(), &written)?;
        let keys: Vec<usize> = keys.into_iter().map(|key| columns[key].0).collect();
        columns.retain(|(source, _)| {
            settings.rules.by_key != ByKey::Delete || keys.is_empty() || keys.contains(source)
        });

        session.execute(STRICT).await?;
        let (mut into, mut keyed) = (name.quoted(quote), None);
        if !keys.is_empty() {
            let all: Vec<_> = columns.iter().map(|(_, target)| target).collect();
            let key_columns: Vec<_> = columns
                .iter()
                .filter(|(source, _)| keys.contains(source))
                .map(|(_, target)| target)
                .collect();
            // A temporary table needs a database to be in.
            if let Some(database) = &name.schema {
                session.execute(format!("USE {}", quote(database))).await?;
            }
            keyed = Some((
                Stage::create(session, &into, &all, &key_columns, settings.rules.by_key).await?,
                Turn::at(name),
            ));
            into = STAGE.to_owned();
        }
        let names: Vec<_> = columns.iter().map(|(_, target)| quote(&target.name)).collect();
        let head = format!("INSERT INTO {into} ({}) VALUES ", names.join(", "));
        let packet: usize =
            session.rows("SELECT @@max_allowed_packet").await?.pop().unwrap_or(STATEMENT_BYTES);
        let room = packet.saturating_sub(head.len() + 16);
        Ok(Self {
            columns,
            kinds,
            keys,
            head,
            room,
            keyed,
            allows_truncation: settings.conversion.allows_truncation(),
        })
    }

    fn record(
        &self,
        incoming: &[Column],
        row: usize,
        scratch: &mut String,
        out: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        Refusal::of_null_keys(incoming, &self.keys, row).map_or(Ok(()), Err)?;
        let start = out.len();
        out.extend_from_slice(b",(");
        for (index, (source, target)) in self.columns.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            let cell = target.fit(incoming[*source].cell(row), *source, self.allows_truncation)?;
            literal::write(cell, scratch, out).map_err(|cause| Refusal::of_value(*source, cause))?;
        }
        out.push(b')');
        if out.len() - start > self.room {
            let message = format!(
                "The row has {} bytes, more than the server takes at once. Raise its max_allowed_packet.",
                out.len() - start
            );
            return Err(Refusal { column: None, error: Error::user("1153", message) });
        }
        Ok(())
    }

    /// With the incoming column that the error names, as `'name'` or as `` `database`.`table`.`name` ``.
    fn refusal(&self, error: Error) -> Failure {
        let is_named = |name: &str| {
            [format!("olumn '{name}'"), format!(".`{name}` at row")]
                .iter()
                .any(|form| error.message.contains(form))
        };
        let column =
            self.columns.iter().find(|(_, target)| is_named(&target.name)).map(|(source, _)| *source);
        // The server counts the rows of one statement, which is not the row's place in the source.
        let message = error
            .message
            .rsplit_once(" at row ")
            .map_or(error.message.clone(), |(start, _)| format!("{start}."));
        Failure::Refused(Refusal { column, error: Error { message, ..error } })
    }

    fn blame(&self, error: mysql_async::Error) -> Failure {
        let mysql_async::Error::Server(said) = &error else { return Failure::Other(failure(error)) };
        match (said.code, said.state.get(..2)) {
            (1213, _) => Failure::Deadlock(failure(error)),
            // A bad value, a broken constraint or a trigger's signal. The numbers are those that have no state of their own.
            (TRUNCATED | 1366 | 1526 | 3819, _) | (_, Some("22" | "23" | "45")) => {
                self.refusal(failure(error))
            }
            _ => Failure::Other(failure(error)),
        }
    }

    async fn send(
        &self,
        session: &mut Session,
        Records { bytes, edges }: &Records,
        range: Range<usize>,
    ) -> Result<(), Failure> {
        let (mut start, mut statement) = (range.start, Vec::new());
        while start < range.end {
            let limit = edges[start] + self.room.min(STATEMENT_BYTES);
            let end = start + edges[start + 1..=range.end].partition_point(|&edge| edge <= limit).max(1);
            statement.clear();
            statement.extend_from_slice(self.head.as_bytes());
            statement.extend_from_slice(&bytes[edges[start] + 1..edges[end]]);
            session.attempt(&statement).await.map_err(|error| self.blame(error))?;
            let mut warnings = session.warnings().await?.into_iter();
            if let Some((code, text)) =
                warnings.find(|(code, _)| *code == TRUNCATED && !self.allows_truncation)
            {
                let cause = text.rsplit_once(" at row ").map_or(text.as_str(), |(cause, _)| cause);
                let message =
                    format!("MySQL says: {cause}. Widen the column, or set 'allowDataTruncation' to true.");
                return Err(self.refusal(Error::user(code.to_string(), message)));
            }
            start = end;
        }
        match &self.keyed {
            Some((stage, _)) => {
                stage.apply(session, range.len() as u64).await.map_err(|error| self.blame(error))
            }
            None => Ok(()),
        }
    }

    async fn end(&self, session: &mut Session, statement: &str) -> Result<()> {
        session.execute(statement).await?;
        match &self.keyed {
            Some((_, turn)) => turn.give_up(session).await,
            None => Ok(()),
        }
    }
}

#[async_trait]
impl Loader for MySqlLoader {
    type Session = Session;
    type Records = Records;

    fn kinds(&self) -> &[InterimType] {
        &self.kinds
    }

    fn encode(&self, incoming: &[Column], rows: usize, _: usize) -> Encoded<Records> {
        let (mut bytes, mut edges, mut scratch) = (Vec::new(), vec![0], String::new());
        let (mut kept, mut refused) = (Vec::with_capacity(rows), Vec::new());
        for row in 0..rows {
            match self.record(incoming, row, &mut scratch, &mut bytes) {
                Ok(()) => {
                    edges.push(bytes.len());
                    kept.push(row);
                }
                Err(refusal) => {
                    bytes.truncate(edges[kept.len()]);
                    refused.push((row, refusal));
                }
            }
        }
        Encoded { records: Records { bytes, edges }, rows: kept, refused }
    }

    async fn begin(&self, session: &mut Session) -> Result<()> {
        if let Some((_, turn)) = &self.keyed {
            turn.take(session).await?;
        }
        session.execute("START TRANSACTION").await.map(drop)
    }

    async fn load(
        &self,
        session: &mut Session,
        records: &Self::Records,
        range: Range<usize>,
    ) -> Result<usize, Failure> {
        let size = records.edges[range.end] - records.edges[range.start];
        let refusal = match self.send(session, records, range).await {
            Err(Failure::Refused(refusal)) => refusal,
            sent => return sent.map(|()| size),
        };
        // The search for the bad row sends the others again, so they must be gone.
        session.execute("ROLLBACK").await?;
        if session.warnings().await?.iter().any(|(code, _)| *code == NOT_UNDONE) {
            let message = format!(
                "{} The table's engine has no transactions, so some rows of this batch have stayed, and none can be skipped. InnoDB has them.",
                refusal.error.message
            );
            return Err(Failure::Other(Error { message, ..refusal.error }));
        }
        Err(Failure::Refused(refusal))
    }

    async fn commit(&self, session: &mut Session) -> Result<(), Failure> {
        Ok(self.end(session, "COMMIT").await?)
    }

    async fn roll_back(&self, session: &mut Session) -> Result<()> {
        self.end(session, "ROLLBACK").await
    }
}
