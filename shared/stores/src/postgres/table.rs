//! A sink's table, as the catalog has it.

use gristmill_connector_api::Result;
use gristmill_sql::table::TableName;
use tokio_postgres::types::Type;

use super::quote;
use super::server::Server;
use super::session::{Session, failure};

pub(super) struct Table {
    pub oid: u32,
    pub columns: Vec<TableColumn>,
}

/// A column of the sink's table. A domain has the type and the modifier that it is made from.
#[derive(Clone)]
pub(super) struct TableColumn {
    pub name: String,
    /// `None` for a type that is not built in.
    pub kind: Option<Type>,
    pub modifier: i32,
    /// As a cast names it. A time or a number has its precision, so that keys compare as they are stored.
    /// A text has no length and no domain, since a cast would cut what an insert refuses.
    pub type_name: String,
    pub is_key: bool,
    pub is_nullable: bool,
    /// The server computes it.
    pub is_generated: bool,
    pub is_array: bool,
    /// The names of the constraints that are on this column alone.
    pub constraints: Vec<String>,
}

/// In the place of another kind of store, names match in any letter case, as they do there, and `dbo`
/// also means the search path. A missing table gets the name that SQL without quotes would give it.
pub(super) async fn locate(session: &Session, server: &Server, name: &TableName) -> Result<TableName> {
    if !server.is_replacement {
        return Ok(name.clone());
    }
    let query = "SELECT nspname::text, relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND lower(relname::text) = lower($2::text)
            AND (lower(nspname::text) = lower($1::text) OR (lower($1) = 'dbo' AND pg_table_is_visible(c.oid)))
        ORDER BY lower(nspname::text) = lower($1) DESC, relname::text = $2 DESC, nspname::text = $1 DESC LIMIT 1";
    let schema = name.schema.as_deref().unwrap_or("dbo");
    let Some(row) = session.client.query_opt(query, &[&schema, &name.table]).await.map_err(failure)? else {
        let schema = name.schema.as_deref().map(str::to_ascii_lowercase);
        return Ok(TableName { schema, table: name.table.to_ascii_lowercase() });
    };
    Ok(TableName { schema: row.try_get(0).map_err(failure)?, table: row.try_get(1).map_err(failure)? })
}

/// `None` if there is no such table.
pub(super) async fn describe(session: &Session, table: &TableName) -> Result<Option<Table>> {
    let query = "SELECT attname::text, base.id, base.modifier, base.name,
            EXISTS (SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])),
            attrelid, NOT attnotnull, attgenerated <> '', base.is_array,
            ARRAY(SELECT conname::text FROM pg_constraint WHERE conrelid = attrelid AND conkey = ARRAY[attnum])
        FROM pg_attribute, LATERAL (WITH RECURSIVE bases(id, modifier, depth) AS (SELECT atttypid, atttypmod, 0 UNION ALL
                SELECT typbasetype, typtypmod, depth + 1 FROM bases JOIN pg_type ON oid = id AND typtype = 'd')
            SELECT id, modifier, typcategory = 'A' AS is_array, format_type(id, CASE WHEN typcategory IN ('D', 'T', 'N') THEN modifier ELSE -1 END) AS name
            FROM bases JOIN pg_type ON oid = id ORDER BY depth DESC LIMIT 1) base
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum";
    let column = |row: &tokio_postgres::Row| {
        Ok(TableColumn {
            name: row.try_get(0)?,
            kind: Type::from_oid(row.try_get(1)?),
            modifier: row.try_get(2)?,
            type_name: row.try_get(3)?,
            is_key: row.try_get(4)?,
            is_nullable: row.try_get(6)?,
            is_generated: row.try_get(7)?,
            is_array: row.try_get(8)?,
            constraints: row.try_get(9)?,
        })
    };
    let rows = session.client.query(query, &[&table.quoted(quote)]).await.map_err(failure)?;
    let table = |first: &tokio_postgres::Row| {
        Ok(Table { oid: first.try_get(5)?, columns: rows.iter().map(column).collect::<Result<_, _>>()? })
    };
    rows.first().map(table).transpose().map_err(failure)
}

impl TableColumn {
    /// The most characters of a text, if there is a limit.
    pub fn length(&self) -> Option<usize> {
        let is_limited = matches!(self.kind, Some(Type::VARCHAR | Type::BPCHAR));
        usize::try_from(self.modifier - 4).ok().filter(|_| is_limited)
    }

    /// The staged `value` in this column's type. An array may be spelt as JSON.
    pub fn cast(&self, value: &str) -> String {
        let kind = &self.type_name;
        let elements = match self.kind {
            _ if !self.is_array => return format!("{value}::{kind}"),
            Some(Type::JSON_ARRAY | Type::JSONB_ARRAY) => "json_array_elements",
            _ => "json_array_elements_text",
        };
        // PostgreSQL's own spelling starts with a bracket only for bounds, as in [0:1]={a,b}.
        let is_json = format!("{value} ~ '^[[:space:]]*[[]' AND {value} !~ '^[[:space:]]*[[][-0-9]+:'");
        format!(
            "CASE WHEN {is_json} THEN ARRAY(SELECT {elements}({value}::json))::text[]::{kind} ELSE {value}::{kind} END"
        )
    }

    /// For a number that travels as text: the condition that the column's cast does not round it.
    pub fn keeps_digits(&self, value: &str) -> Option<String> {
        let rounds =
            self.kind == Some(Type::MONEY) || (self.kind == Some(Type::NUMERIC) && self.modifier >= 0);
        let same = format!("{value}::numeric = {value}::numeric::{}::numeric", self.type_name);
        rounds.then(|| {
            format!("CASE WHEN {value} ~ '^ *[-+]?[0-9]*[.]?[0-9]+([eE][-+]?[0-9]+)? *$' THEN {same} END")
        })
    }
}
