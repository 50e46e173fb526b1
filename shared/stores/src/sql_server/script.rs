//! The Script activity.

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use gristmill_connector_api::{Error, LinkedService, Result};
use gristmill_definitions::Properties;
use gristmill_rows::InterimType;
use gristmill_sql::parameter::Parameter;
use gristmill_sql::script::{Block, ScriptDialect, ScriptOutput, SqlScript};
use gristmill_sql::source::refuse_duplicate_names;
use serde_json::{Map, Value};
use tiberius::{ColumnData, CommandItem, Row};

use super::decode::{self, UNREADABLE};
use super::login::failure;
use super::procedure::{bind, parameter_name};
use super::server::Server;
use super::session::{Reply, Session, text};
use super::{encode, mentions, messages};

/// Starts the names of the columns in which output parameters come back.
const OUTPUT: &str = "gristmill_output_";

/// `None` is null.
type BoundValue = Option<ColumnData<'static>>;

pub(super) fn from_settings(linked_service: &LinkedService, script: &Properties) -> SqlScript<Server> {
    // PostgreSQL's parameters may go by position, so the description does not require a name.
    for entry in script.objects("scripts").iter().flat_map(|block| block.objects("parameters")) {
        parameter_name(&entry, "name", &entry.required_text("name").unwrap_or_default());
    }
    SqlScript::new(Server::from_settings(linked_service), linked_service, script)
}

fn declared_type(parameter: &Parameter, value: &BoundValue) -> String {
    match value {
        Some(ColumnData::Numeric(Some(number))) if !parameter.is_output => {
            format!("decimal({}, {})", number.precision(), number.scale())
        }
        Some(ColumnData::String(_)) if parameter.kind == InterimType::Decimal(None) => {
            "decimal(38, 38)".to_owned()
        }
        _ => encode::type_name(parameter.kind),
    }
}

/// Runs a block through `sp_executesql`. tiberius sends a null without a type, so where there are
/// parameters, they are variables of an outer statement, which selects those that are output.
async fn execute<'a>(session: &'a mut Session, block: &Block, values: Vec<BoundValue>) -> Result<Reply<'a>> {
    let mut command = tiberius::Command::new("sp_executesql");
    if values.is_empty() {
        command.bind_param("@stmt", text(&block.text));
        return Ok(command.exec(session.client()?).await.map_err(failure)?.boxed());
    }
    let [mut declared, mut arguments, mut selected] = [const { Vec::new() }; 3];
    let (mut variables, mut outer) =
        (String::new(), "@script nvarchar(max), @declared nvarchar(max)".to_owned());
    for (index, (own, value)) in block.parameters.iter().zip(&values).enumerate() {
        let (kind, mode) = (declared_type(own, value), if own.is_output { " OUTPUT" } else { "" });
        match value {
            Some(_) => outer += &format!(", @value{index} {kind}"),
            None => variables += &format!("DECLARE @value{index} {kind}; "),
        }
        declared.push(format!("@{} {kind}{mode}", own.name));
        arguments.push(format!("@{} = @value{index}{mode}", own.name));
        selected.extend(own.is_output.then(|| format!("@value{index} AS {OUTPUT}{index}")));
    }
    let select = if selected.is_empty() { String::new() } else { format!("SELECT {}", selected.join(", ")) };
    command.bind_param(
        "@stmt",
        format!("{variables}EXEC sp_executesql @script, @declared, {}; {select}", arguments.join(", ")),
    );
    command.bind_param("@params", outer);
    command.bind_param("@script", text(&block.text));
    command.bind_param("@declared", declared.join(", "));
    for (index, value) in values.into_iter().enumerate() {
        value.into_iter().for_each(|value| command.bind_param(format!("@value{index}"), value));
    }
    Ok(command.exec(session.client()?).await.map_err(failure)?.boxed())
}

fn to_json(row: &Row) -> Result<Map<String, Value>> {
    let member = |(column, cell): (&tiberius::Column, Option<gristmill_rows::Cell>)| {
        let unreadable =
            || Error::user("TypeConversionFailure", format!("Column '{}': {UNREADABLE}", column.name()));
        Ok((column.name().to_owned(), cell.ok_or_else(unreadable)?.to_json()))
    };
    row.columns().iter().zip(decode::cells(row)).map(member).collect()
}

async fn run_block(
    session: &mut Session,
    block: &Block,
    values: Vec<BoundValue>,
    has_successor: bool,
    output: &mut ScriptOutput,
) -> Result<()> {
    // What `sp_executesql` sets up ends with it, but only there does tiberius count changed rows.
    let sets_up = block.text.contains('#')
        || mentions(&block.text, &["use", "tran", "transaction", "identity_insert"])
        || block.text.split_whitespace().next().is_some_and(|word| mentions(word, &["set"]));
    let is_batch = values.is_empty() && (block.is_query || (has_successor && sets_up));
    let mut reply = if is_batch {
        session.start_batch(&block.text).await?
    } else {
        execute(session, block, values).await?
    };
    let (mut counted, mut returned, mut holds_outputs) = (0, 0, false);
    while let Some(item) = reply.try_next().await.map_err(failure)? {
        returned += u64::from(matches!(item, CommandItem::Row(_)));
        match item {
            CommandItem::Metadata(result) => {
                holds_outputs =
                    result.columns().first().is_some_and(|column| column.name().starts_with(OUTPUT));
                if block.is_query && !holds_outputs {
                    refuse_duplicate_names(result.columns().iter().map(|column| column.name()))?;
                    output.start_result_set();
                }
            }
            CommandItem::Row(row) if holds_outputs => {
                let names = block.parameters.iter().filter(|own| own.is_output).map(|own| own.name.clone());
                output.parameters.extend(names.zip(to_json(&row)?.into_values()));
            }
            CommandItem::Row(row) if block.is_query => output.push(to_json(&row)?.into())?,
            CommandItem::RowsAffected(rows) => counted += rows,
            _ => {}
        }
    }
    drop(reply);
    output.records_affected += match (block.is_query, is_batch) {
        (true, _) => 0,
        (false, true) => session.number("SELECT @@ROWCOUNT").await?,
        // A SELECT's rows are counted too.
        (false, false) => counted.saturating_sub(returned),
    };
    Ok(())
}

#[async_trait]
impl ScriptDialect for Server {
    type Prepared = Vec<BoundValue>;

    fn prepare(block: &Block) -> Result<Self::Prepared> {
        block.parameters.iter().map(bind).collect()
    }

    async fn run_block(
        session: &mut Session,
        block: &Block,
        values: Self::Prepared,
        has_successor: bool,
        output: &mut ScriptOutput,
    ) -> Result<()> {
        let (result, messages) =
            messages::during(run_block(session, block, values, has_successor, output)).await;
        output.log(&messages);
        result
    }

    async fn finish(session: &mut Session) -> Result<()> {
        session.check_transactions(0, "The script").await
    }
}
