//! A sink's table, as the catalog has it.

use gristmill_connector_api::Result;
use gristmill_sql::table::TableName;
use tokio_postgres::types::Type;

use super::quote;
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
    let column = |row: &tokio_postgres::Row| {
        Ok(TableColumn {
            name: row.try_get(0)?,
            kind: Type::from_oid(row.try_get(1)?),
            modifier: row.try_get(2)?,
            type_name: row.try_get(3)?,
            is_key: row.try_get(4)?,
        })
    };
    let rows = session.client.query(query, &[&table.quoted(quote)]).await.map_err(failure)?;
    let table = |first: &tokio_postgres::Row| {
        Ok(Table { oid: first.try_get(5)?, columns: rows.iter().map(column).collect::<Result<_, _>>()? })
    };
    rows.first().map(table).transpose().map_err(failure)
}

impl TableColumn {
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
