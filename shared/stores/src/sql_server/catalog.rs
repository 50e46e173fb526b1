//! Asks the server about a table, or about the result of a batch.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use gristmill_connector_api::{Error, ErrorKind, Result};
use gristmill_rows::{Cell, Digits};
use gristmill_sql::source::SourceColumn;
use gristmill_sql::table::TableName;
use tiberius::{Command, Row};

use super::column::{TableColumn, describe};
use super::decode::{self, texts};
use super::login::{failure, is_among};
use super::session::{Session, text};
use super::{mentions, quote};

/// A syntax error, an unknown column or an unknown table.
const CANNOT_RUN: [u32; 4] = [102, 156, 207, 208];

const PARTITION_FUNCTION: &str = "SELECT f.name, c.name, f.fanout FROM sys.indexes AS i
    JOIN sys.partition_schemes AS s ON s.data_space_id = i.data_space_id
    JOIN sys.partition_functions AS f ON f.function_id = s.function_id
    JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
    JOIN sys.columns AS c ON c.object_id = k.object_id AND c.column_id = k.column_id
    WHERE i.object_id = OBJECT_ID(@P1) AND i.index_id <= 1 AND k.partition_ordinal > 0";

pub(super) async fn describe_table(session: &mut Session, table: &TableName) -> Result<Vec<TableColumn>> {
    describe(session, &table.quoted(quote)).await.map_err(|error| match error.kind {
        ErrorKind::NotFound => {
            let remedy = "Check its schema and the user's rights; a sink can have 'tableOption' autoCreate.";
            Error::user("TableNotFound", format!("There is no table '{table}'. {remedy}"))
                .with_kind(error.kind)
        }
        _ => error,
    })
}

pub(super) async fn primary_key(session: &mut Session, table: &TableName) -> Result<Vec<String>> {
    let names: Vec<_> = [&table.table].into_iter().chain(&table.schema).map(|name| text(name)).collect();
    let rows =
        session.query(&format!("EXEC sp_pkeys {}", ["@P1", "@P2"][..names.len()].join(", ")), &names).await?;
    Ok(rows.iter().map(texts).map(|[_database, _schema, _table, column]| column).collect())
}

/// The expression for a row's partition number, and how many there are. `None` without partitions.
pub(super) async fn partition_number(
    session: &mut Session,
    table: &TableName,
) -> Result<Option<(String, i64)>> {
    let found = session.query(PARTITION_FUNCTION, &[text(&table.quoted(quote))]).await?;
    Ok(found.first().map(texts).map(|[function, column, count]| {
        (format!("$PARTITION.{}({})", quote(&function), quote(&column)), count.parse().unwrap_or(1))
    }))
}

/// The server cannot describe a batch that makes its own tables or runs dynamic SQL. Each decimal
/// then keeps its scale, but its column has no precision.
pub(super) async fn describe_batch(session: &mut Session, batch: &str) -> Result<Option<Vec<SourceColumn>>> {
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
    let column = |row: &Row| {
        let cells: BTreeMap<_, _> =
            row.columns().iter().map(|column| column.name()).zip(decode::cells(row)).collect();
        let field = |name: &str| {
            let cell = cells.get(name).copied().flatten().filter(|cell| *cell != Cell::Null);
            cell.map(|cell| cell.text()).unwrap_or_default()
        };
        let digits = field("precision").parse().ok().zip(field("scale").parse().ok());
        // Babelfish says this of a sum whose digits it does not know.
        let digits =
            digits.filter(|&digits| digits != (38, 38)).map(|(precision, scale)| Digits { precision, scale });
        SourceColumn {
            name: field("name"),
            kind: decode::interim_of_name(&field("system_type_name"), digits),
            cast: None,
        }
    };
    Ok((!columns.is_empty()).then(|| columns.iter().map(column).collect()))
}
