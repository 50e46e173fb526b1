//! Creates a sink's table, adds columns to it and widens them.

use gristmill_connector_api::Clearing;
use gristmill_connector_api::{ErrorKind, Result};
use gristmill_rows::InterimType;
use gristmill_sql::sink::{ColumnType, TableChange};
use gristmill_sql::table::TableName;

use super::column::{TableColumn, describe};
use super::decode::texts;
use super::engine::Engine;
use super::login::is_among;
use super::quote;
use super::session::{Session, text};

/// Another copy was first: with the object, with the schema, or with the column.
const EXISTS_ALREADY: [u32; 3] = [2714, 2759, 2705];
/// The characters of the longest text that has a limit, and of one that any index takes as its key.
const LONGEST_TEXT: usize = 4000;
const LONGEST_KEY: usize = 450;

pub(super) async fn columns(session: &mut Session, table: &TableName) -> Result<Option<Vec<ColumnType>>> {
    let column = |column: TableColumn| ColumnType {
        length: column.length(),
        kind: column.kind,
        is_nullable: column.is_nullable,
        name: column.name,
    };
    match describe(session, &table.quoted(quote)).await {
        Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
        found => Ok(Some(found?.into_iter().map(column).collect())),
    }
}

fn declared(engine: Engine, column: &ColumnType, is_key: bool) -> String {
    let (name, unlimited) = (quote(&column.name), engine.column_type(column.kind));
    let length = match column.kind {
        InterimType::Bytes => is_key.then_some(2 * LONGEST_KEY),
        _ => column.length.filter(|&length| length <= LONGEST_TEXT).or(is_key.then_some(LONGEST_KEY)),
    };
    let kind = length.map_or(unlimited.clone(), |length| unlimited.replace("(max)", &format!("({length})")));
    format!("{name} {kind} {}", if column.is_nullable { "NULL" } else { "NOT NULL" })
}

pub(super) async fn apply(session: &mut Session, table: &TableName, change: &TableChange) -> Result<()> {
    let (engine, name) = (Engine::of(session).await?, table.quoted(quote));
    let statement = match change {
        TableChange::Add(column) => format!("ALTER TABLE {name} ADD {}", declared(engine, column, false)),
        TableChange::Clear(Clearing::Truncate) => format!("TRUNCATE TABLE {name}"),
        TableChange::Clear(Clearing::Drop) => format!("DROP TABLE {name}"),
        TableChange::Widen(column) => {
            format!("ALTER TABLE {name} ALTER COLUMN {}", declared(engine, column, false))
        }
        TableChange::Create { columns, keys } => {
            if let Some(schema) = &table.schema {
                let found = session.query("SELECT SCHEMA_ID(@P1)", &[text(schema)]).await?;
                if found.first().map(texts).is_none_or(|[id]| id.is_empty()) {
                    unless_done(session, &format!("CREATE SCHEMA {}", quote(schema))).await?;
                }
            }
            // A warehouse enforces no key.
            let keys = if engine.is_warehouse() { &[] } else { &keys[..] };
            let column = |(index, column)| declared(engine, column, keys.contains(&index));
            let mut parts: Vec<String> = columns.iter().enumerate().map(column).collect();
            let keys: Vec<String> = keys.iter().map(|&key| quote(&columns[key].name)).collect();
            parts.extend((!keys.is_empty()).then(|| format!("UNIQUE ({})", keys.join(", "))));
            let create = format!("CREATE TABLE {name} ({}) {}", parts.join(", "), engine.storage(false));
            let created = session.query(&format!("IF OBJECT_ID(@P1) IS NULL {create}"), &[text(&name)]).await;
            return created
                .map(drop)
                .or_else(|error| if is_among(&error, &EXISTS_ALREADY[..1]) { Ok(()) } else { Err(error) });
        }
    };
    unless_done(session, &statement).await
}

async fn unless_done(session: &mut Session, statement: &str) -> Result<()> {
    session
        .batch(statement)
        .await
        .or_else(|error| if is_among(&error, &EXISTS_ALREADY) { Ok(()) } else { Err(error) })
}
