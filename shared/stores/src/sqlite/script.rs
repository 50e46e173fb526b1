//! The Script activity.

use async_trait::async_trait;
use gristmill_connector_api::{Error, Result};
use gristmill_definitions::same_name;
use gristmill_sql::parameter::Parameter;
use gristmill_sql::script::{Block, ScriptDialect, ScriptOutput};
use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::Value;
use rusqlite::{Batch, Connection};

use super::session::{File, Session, failure};
use super::{names, values};

/// Each with its name.
type Bound = Vec<(String, Value)>;

pub(super) async fn refuse_open_transaction(session: &Session) -> Result<()> {
    let message = "The script has left a transaction open, which was rolled back. End it with COMMIT.";
    let is_closed = session.call(|connection| Ok(connection.is_autocommit())).await?;
    if is_closed { Ok(()) } else { Err(Error::user("OpenTransaction", message)) }
}

fn run(connection: &Connection, block: &Block, bound: &Bound, output: &mut ScriptOutput) -> Result<()> {
    let (text, before) = (names::in_statements(&block.text), connection.total_changes());
    let mut statements = Batch::new(connection, &text);
    while let Some(mut statement) = statements.next().map_err(failure)? {
        for index in 1..=statement.parameter_count() {
            let written = statement.parameter_name(index).unwrap_or("?");
            let (_, value) =
                bound.iter().find(|(name, _)| same_name(name, &written[1..])).ok_or_else(|| {
                    Error::user(
                        "InvalidParameter",
                        format!("The script uses '{written}'. Add it to its 'parameters'."),
                    )
                })?;
            statement.raw_bind_parameter(index, value).map_err(failure)?;
        }
        let column = |column: rusqlite::Column| {
            (column.name().to_owned(), column.decl_type().and_then(values::kind_of))
        };
        let columns: Vec<_> = statement.columns().map(column).collect();
        let keeps_rows = block.is_query && !columns.is_empty();
        if keeps_rows {
            output.start_result_set();
        }
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next().map_err(failure)? {
            let member = |(index, (name, kind)): (usize, &(String, Option<_>))| {
                let value = row.get_ref(index).map_err(failure)?;
                let cell = kind.and_then(|kind| values::decode(value, kind)).or(values::stored(value));
                let unreadable =
                    || Error::user("TypeConversionFailure", format!("A text in '{name}' is not UTF-8."));
                Ok((name.clone(), cell.ok_or_else(unreadable)?.to_json()))
            };
            if keeps_rows {
                output.push(columns.iter().enumerate().map(member).collect::<Result<_>>()?)?;
            }
        }
    }
    output.records_affected += connection.total_changes() - before;
    Ok(())
}

#[async_trait]
impl ScriptDialect for File {
    type Prepared = Bound;

    fn prepare(block: &Block) -> Result<Bound> {
        let bind = |parameter: &Parameter| {
            let refuse = |cause| {
                Err(Error::user("InvalidParameter", format!("The parameter '{}' {cause}.", parameter.name)))
            };
            match parameter.read(values::encode)? {
                _ if parameter.is_output => {
                    refuse("is an output, which SQLite lacks. Select the value instead")
                }
                (_, false) => refuse("has more digits than a number in SQLite. Make it a String"),
                (value, true) => Ok((parameter.name.clone(), value)),
            }
        };
        block.parameters.iter().map(bind).collect()
    }

    async fn run_block(
        session: &mut Session,
        block: &Block,
        bound: Bound,
        _: bool,
        output: &mut ScriptOutput,
    ) -> Result<()> {
        let (block, mut own) = (block.clone(), std::mem::take(output));
        *output = session
            .call(move |connection| Ok(run(connection, &block, &bound, &mut own).map(|()| own)))
            .await??;
        Ok(())
    }

    async fn finish(session: &mut Session) -> Result<()> {
        refuse_open_transaction(session).await
    }
}
