//! Divides a source into queries, and learns what tiberius will not say of their columns.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use gristmill_connector_api::{Error, Meter, Result};
use gristmill_rows::{Cell, InterimType};
use gristmill_sql::partition::{Axis, Partitioning, conditions, refuse, with_condition};
use gristmill_sql::table::TableName;
use serde::{Deserialize, Serialize};
use tiberius::{Command, Row};

use super::decode::{self, texts};
use super::effects::Effect;
use super::landing::{describe_table, primary_key};
use super::login::{failure, is_among};
use super::procedure::Procedure;
use super::session::{Session, text};
use super::source::SqlServerSource;
use super::{mentions, quote};

const EVERY_ROW: &str = "1 = 1";
/// A syntax error, an unknown column or an unknown table.
const CANNOT_RUN: [u32; 4] = [102, 156, 207, 208];

const PARTITION_FUNCTION: &str = "SELECT f.name, c.name, f.fanout FROM sys.indexes AS i
    JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
    JOIN sys.partition_functions AS f ON f.function_id = s.function_id
    JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
    WHERE i.object_id = OBJECT_ID(@P1) AND i.index_id <= 1 AND k.partition_ordinal > 0";

#[derive(Clone)]
pub(super) enum Reading {
    Table,
    Query(String),
    Procedure(Procedure),
}

impl Reading {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Table => Effect::Reads,
            Self::Query(query) => Effect::of(query),
            Self::Procedure(_) => Effect::Calls,
        }
    }
}

/// The precision and the scale of decimal columns, by name.
type Decimals = BTreeMap<String, (u8, u8)>;

#[derive(Serialize, Deserialize)]
pub(super) struct Part {
    /// Empty for a procedure.
    pub query: String,
    pub decimals: Decimals,
}

impl SqlServerSource {
    pub async fn divide(&self, session: &mut Session, most: usize, meter: &Meter) -> Result<Vec<Part>> {
        let (query, decimals) = match &self.reading {
            Reading::Table => whole_table(session, &self.table.clone().unwrap_or_default()).await?,
            Reading::Query(query) => {
                (query.clone(), describe(session, &with_condition(query, EVERY_ROW)).await?)
            }
            Reading::Procedure(procedure) => {
                procedure.values()?;
                (String::new(), describe(session, &format!("EXEC {}", procedure.name)).await?)
            }
        };
        let select = |condition: &str| match &self.reading {
            Reading::Table if condition != EVERY_ROW => format!("{query} WHERE {condition}"),
            _ => with_condition(&query, condition),
        };
        // A query that writes is read as one split, whose transaction waits for the sink's.
        let most = if self.reading.effect() == Effect::Reads { most } else { 1 };
        let conditions = match &self.partitioning {
            Some(Partitioning::Physical(_)) if most > 1 => self.partitions(session, most, meter).await?,
            Some(Partitioning::Range { column, lower, upper }) if most > 1 => {
                self.ranges(
                    session,
                    &select(EVERY_ROW),
                    column.clone(),
                    [lower.as_deref(), upper.as_deref()],
                    most,
                )
                .await?
            }
            _ => vec![EVERY_ROW.to_owned()],
        };
        Ok(conditions
            .iter()
            .map(|condition| Part { query: select(condition), decimals: decimals.clone() })
            .collect())
    }

    async fn partitions(&self, session: &mut Session, most: usize, meter: &Meter) -> Result<Vec<String>> {
        let table = self.table.clone().unwrap_or_default();
        // Synapse has no $PARTITION.
        let found = match self.server.is_synapse {
            true => Vec::new(),
            false => session.query(PARTITION_FUNCTION, &[text(&table.quoted(quote))]).await?,
        };
        let Some([function, column, count]) = found.first().map(texts) else {
            meter.warn(format!("'{table}' has no partitions that can be read apart, so it was read whole."));
            return Ok(vec![EVERY_ROW.to_owned()]);
        };
        let (number, count) =
            (format!("$PARTITION.{}({})", quote(&function), quote(&column)), count.parse().unwrap_or(1));
        Ok(conditions(&number, 0, count, false, most.min(count as usize), |cut| cut.to_string()))
    }

    async fn ranges(
        &self,
        session: &mut Session,
        whole: &str,
        mut column: Option<String>,
        stated: [Option<&str>; 2],
        most: usize,
    ) -> Result<Vec<String>> {
        if let (None, Some(table)) = (&column, &self.table) {
            column = primary_key(session, table).await?.into_iter().next();
        }
        let name = column
            .ok_or_else(|| refuse("There is no primary key to divide by, so set 'partitionColumnName'."))?;
        let column = quote(&name);
        let (axis, found) = match stated {
            [Some(lower), Some(_)] => {
                (Axis::Integer.position(lower).map_or(Axis::Time, |_| Axis::Integer), None)
            }
            _ => {
                let whole = whole.trim_end().trim_end_matches(';');
                let extremes =
                    format!("SELECT MIN({column}), MAX({column}) FROM ({whole}\n) AS gristmill_rows");
                let found = session.query(&extremes, &[]).await.map_err(|error| {
                    let remedy = "Stating 'partitionLowerBound' and 'partitionUpperBound' spares this query.";
                    Error {
                        message: format!("In finding the range of '{name}': {} {remedy}", error.message),
                        ..error
                    }
                })?;
                let kind = found
                    .first()
                    .and_then(|row| row.columns().first())
                    .map(|column| decode::interim(column.column_type()));
                (Axis::of(&name, kind.unwrap_or(InterimType::Null))?, found.first().map(texts::<2>))
            }
        };
        let [lower, upper] = [0, 1]
            .map(|index| axis.bound(&name, stated[index], found.as_ref().map(|found| found[index].clone())));
        let literal = |value: i64| match axis {
            Axis::Integer => value.to_string(),
            // Every type of date reads whole seconds in this form, in every language.
            Axis::Time => format!("'{}'", Cell::DateTime(value).text()[..19].replace(' ', "T")),
        };
        // Without rows there are no extremes, and year 1 is no datetime.
        let is_empty = found.as_ref().is_some_and(|[least, _]| least.is_empty());
        Ok(conditions(&column, lower?, upper?, found.is_none(), if is_empty { 1 } else { most }, literal))
    }
}

async fn whole_table(session: &mut Session, table: &TableName) -> Result<(String, Decimals)> {
    let (mut selected, mut decimals) = (Vec::new(), Decimals::new());
    for column in describe_table(session, table).await? {
        let name = quote(&column.name);
        selected.push(
            column
                .cast_for_reading()
                .map_or(name.clone(), |kind| format!("CAST({name} AS {kind}) AS {name}")),
        );
        if let InterimType::Decimal(Some(digits)) = column.kind {
            decimals.insert(column.name, (digits.precision, digits.scale));
        }
    }
    Ok((format!("SELECT {} FROM {}", selected.join(", "), table.quoted(quote)), decimals))
}

/// The server cannot describe a batch that makes its own tables or runs dynamic SQL. Each decimal
/// then keeps its scale, but its column has no precision.
async fn describe(session: &mut Session, batch: &str) -> Result<Decimals> {
    let mut command = Command::new("sp_describe_first_result_set");
    command.bind_param("@tsql", text(batch));
    let reply = command.exec(session.client()?).await.map_err(failure)?.into_row_stream();
    let stands_alone = !batch.contains('#')
        && !mentions(batch, &["create", "alter", "into", "exec", "execute", "use", "if"]);
    let columns: Vec<Row> = match reply.try_collect().await.map_err(failure) {
        Err(error)
            if error.code.parse::<u32>().is_err() || (stands_alone && is_among(&error, &CANNOT_RUN)) =>
        {
            return Err(error);
        }
        columns => columns.unwrap_or_default(),
    };
    let digits = |row: &Row| {
        let cells: BTreeMap<_, _> =
            row.columns().iter().map(|column| column.name()).zip(decode::cells(row)).collect();
        let field = |name: &str| Some(cells.get(name).copied()??.text());
        let is_decimal =
            field("system_type_name").is_some_and(|kind| mentions(&kind, &["decimal", "numeric"]));
        let (precision, scale) = (field("precision")?.parse().ok()?, field("scale")?.parse().ok()?);
        is_decimal.then_some((field("name")?, (precision, scale)))
    };
    Ok(columns.iter().filter_map(digits).collect())
}
