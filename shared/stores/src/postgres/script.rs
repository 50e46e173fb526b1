//! The Script activity.

use async_trait::async_trait;
use bytes::BytesMut;
use futures::TryStreamExt;
use gristmill_connector_api::{Error, Result};
use gristmill_expression::time::{Culture, DateTime, Kind};
use gristmill_rows::{Cell, InterimType};
use gristmill_sql::parameter::Parameter;
use gristmill_sql::script::{Block, ScriptDialect, ScriptOutput};
use serde_json::Map;
use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use super::query::{Query, UNREADABLE};
use super::server::Server;
use super::session::{Session, failure};
use super::statements::{Statement, split};

/// A parameter's value, which is sent as text beside the statement and never within it.
#[derive(Debug)]
pub(super) struct BoundValue {
    kind: Type,
    text: Option<String>,
    /// A DateTime that was given with `Z` or an offset.
    is_instant: bool,
}

impl ToSql for BoundValue {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> std::result::Result<IsNull, Box<dyn std::error::Error + Sync + Send>> {
        out.extend_from_slice(self.text.as_deref().unwrap_or_default().as_bytes());
        Ok(if self.text.is_some() { IsNull::No } else { IsNull::Yes })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

fn bind(parameter: &Parameter) -> Result<BoundValue> {
    let is_instant = |text: &str| {
        DateTime::parse(text, Culture::en_us()).is_ok_and(|time| time.kind() != Kind::Unspecified)
    };
    let is_instant =
        parameter.kind == InterimType::DateTime && parameter.value.as_deref().is_some_and(is_instant);
    let written = |cell: Cell| match cell {
        Cell::Null => Ok(None),
        Cell::Bytes(bytes) => {
            Ok(Some(bytes.iter().fold("\\x".to_owned(), |text, byte| text + &format!("{byte:02x}"))))
        }
        Cell::DateTime(ticks) | Cell::TimeSpan(ticks) | Cell::DateTimeOffset { utc_ticks: ticks, .. }
            if ticks % 10 != 0 =>
        {
            let message = format!(
                "The parameter '{}' has seven decimals, and PostgreSQL keeps six. Pass six, or make it a String, which the server rounds.",
                parameter.name
            );
            Err(Error::user("InvalidParameter", message))
        }
        Cell::TimeSpan(ticks) => Ok(Some(format!("{} microseconds", ticks / 10))),
        // A timestamp ignores the offset, and a timestamptz needs it.
        Cell::DateTime(_) if is_instant => Ok(Some(format!("{}+00", cell.text()))),
        _ => Ok(Some(cell.text())),
    };
    // The server works out a string's type from its place, as it does for a literal.
    let kind = if parameter.kind == InterimType::String {
        Type::UNKNOWN
    } else {
        super::sink::column_type(parameter.kind)
    };
    Ok(BoundValue { kind, text: parameter.read(written)??, is_instant })
}

/// Outside UTC, the server would shift an instant on its way from one type of timestamp to the other.
/// So it is a `timestamp` only where the statement asks for one, or for a part of one.
async fn declare(
    session: &Session,
    statement: &str,
    values: &[&BoundValue],
    in_transaction: bool,
) -> Result<Vec<Type>> {
    let mut types: Vec<Type> = values.iter().map(|value| value.kind.clone()).collect();
    if !values.iter().any(|value| value.is_instant) || is_in_utc(session).await? {
        return Ok(types);
    }
    for index in (0..values.len()).filter(|&index| values[index].is_instant) {
        types[index] = Type::UNKNOWN;
        if in_transaction {
            session.execute("SAVEPOINT gristmill").await?;
        }
        let wanted = session.client.prepare_typed(statement, &types).await.ok();
        let wanted = wanted.and_then(|prepared| prepared.params().get(index).cloned());
        if in_transaction {
            session.execute("ROLLBACK TO gristmill; RELEASE gristmill").await?;
        }
        let has_no_zone = matches!(wanted, Some(Type::TIMESTAMP | Type::DATE | Type::TIME));
        types[index] = if has_no_zone { Type::TIMESTAMP } else { Type::TIMESTAMPTZ };
    }
    Ok(types)
}

async fn is_in_utc(session: &Session) -> Result<bool> {
    let row = session.client.query_one("SELECT current_setting('TimeZone') = 'UTC'", &[]).await;
    row.and_then(|row| row.try_get(0)).map_err(failure)
}

/// A block's statements and the values of its parameters.
fn prepare(block: &Block) -> Result<(Vec<Statement>, Vec<BoundValue>)> {
    let statements = split(
        &block.text,
        &block.parameters.iter().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>(),
    );
    let is_used = |index| statements.iter().any(|statement| statement.parameters.contains(&index));
    if let Some((_, unused)) = block
        .parameters
        .iter()
        .enumerate()
        .find(|(index, parameter)| !parameter.is_output && !is_used(*index))
    {
        let message = format!(
            "The script does not use its parameter '{0}'. Write @{0} in it, outside quotes, or mend the name.",
            unused.name
        );
        return Err(Error::user("InvalidParameter", message));
    }
    Ok((statements, block.parameters.iter().map(bind).collect::<Result<_>>()?))
}

/// As in any script that is sent whole, its statements succeed or fail together.
async fn run_block(
    session: &Session,
    block: &Block,
    (statements, bound): &(Vec<Statement>, Vec<BoundValue>),
    output: &mut ScriptOutput,
) -> Result<()> {
    if !block.is_query && bound.is_empty() {
        let mut messages =
            std::pin::pin!(session.client.simple_query_raw(&block.text).await.map_err(failure)?);
        while let Some(message) = messages.try_next().await.map_err(failure)? {
            output.records_affected +=
                if let SimpleQueryMessage::CommandComplete(count) = message { count } else { 0 };
        }
        return Ok(());
    }
    let mut last_row = Map::new();
    if statements.len() > 1 {
        session.execute("BEGIN").await?;
    }
    for statement in statements {
        let values: Vec<&BoundValue> = statement.parameters.iter().map(|&index| &bound[index]).collect();
        let types = declare(session, &statement.text, &values, statements.len() > 1).await?;
        let mut prepared = session.client.prepare_typed(&statement.text, &types).await.map_err(failure)?;
        let query = Query::new(&statement.text, &prepared)?;
        if query.text != statement.text {
            prepared = session.client.prepare_typed(&query.text, &types).await.map_err(failure)?;
        }
        let mut rows = std::pin::pin!(session.client.query_raw(&prepared, values).await.map_err(failure)?);
        let shown = block.is_query && !query.columns.is_empty();
        if shown {
            output.start_result_set();
        }
        while let Some(row) = rows.try_next().await.map_err(failure)? {
            last_row.clear();
            for (index, column) in query.columns.iter().enumerate() {
                let unreadable = || {
                    Error::user("TypeConversionFailure", format!("Column '{}': {UNREADABLE}", column.name))
                };
                last_row.insert(
                    column.name.clone(),
                    column.cell(row.try_get(index).map_err(failure)?).ok_or_else(unreadable)?.to_json(),
                );
            }
            if shown {
                output.push(last_row.clone().into())?;
            }
        }
        output.records_affected += rows.rows_affected().filter(|_| !shown).unwrap_or(0);
    }
    for Parameter { name, .. } in block.parameters.iter().filter(|parameter| parameter.is_output) {
        let missing = || {
            Error::user(
                "InvalidParameter",
                format!("The script's last row has no column for the output parameter '{name}'."),
            )
        };
        output.parameters.insert(
            name.clone(),
            gristmill_expression::member(&last_row, name).ok_or_else(missing)?.1.clone(),
        );
    }
    if statements.len() > 1 { session.execute("COMMIT").await } else { Ok(()) }
}

#[async_trait]
impl ScriptDialect for Server {
    type Prepared = (Vec<Statement>, Vec<BoundValue>);

    fn prepare(block: &Block) -> Result<Self::Prepared> {
        prepare(block)
    }

    async fn run_block(
        session: &mut Session,
        block: &Block,
        prepared: Self::Prepared,
        _: bool,
        output: &mut ScriptOutput,
    ) -> Result<()> {
        session.cancellable(run_block(session, block, &prepared, output)).await?;
        output.log(&session.take_notices());
        Ok(())
    }
}
