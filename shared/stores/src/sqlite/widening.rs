//! Gives a column a wider type.
//!
//! SQLite has no statement for that. But it enforces no declared type, and types of one family store
//! their values alike, so it is enough to change the word in the table's definition. Constraints, indexes
//! and the column's position stay. SQLite's page on ALTER TABLE gives these steps.

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_DEFENSIVE;
use rusqlite::{Connection, Result, Transaction, TransactionBehavior};

/// `definition` with `new` in place of the type `old` that follows `column`.
fn retyped(definition: &str, column: &str, old: &str, new: &str) -> Option<String> {
    let [text, column, old] = [definition, column, old].map(str::to_ascii_lowercase);
    let follows_name = |start: &usize| {
        let before = text[..*start].trim_end().trim_end_matches(['"', ']', '`', '\'']);
        before
            .strip_suffix(&column)
            .is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    let start = text.match_indices(&old).map(|(start, _)| start).find(follows_name)?;
    Some(format!("{}{new}{}", &definition[..start], &definition[start + old.len()..]))
}

/// False, with nothing changed, where the type means more: in a primary key, or in a STRICT table.
pub(super) fn widen(connection: &Connection, table: &str, column: &str, new: &str) -> Result<bool> {
    let transaction = Transaction::new_unchecked(connection, TransactionBehavior::Immediate)?;
    let describe = || {
        let query = "SELECT own.type, own.pk > 0 OR list.strict FROM pragma_table_xinfo(?1) own, pragma_table_list(?1) list WHERE own.name = ?2";
        connection
            .query_row(query, [table, column], |row| Ok((row.get::<_, String>(0)?, row.get::<_, bool>(1)?)))
    };
    let entry = "type = 'table' AND name = ?1 COLLATE NOCASE";
    let definition: String =
        connection
            .query_row(&format!("SELECT sql FROM sqlite_schema WHERE {entry}"), [table], |row| row.get(0))?;
    let (old, is_fixed) = describe()?;
    let Some(definition) = retyped(&definition, column, &old, new).filter(|_| !is_fixed) else {
        return Ok(false);
    };
    let version: i64 = connection.pragma_query_value(None, "schema_version", |row| row.get(0))?;
    let change = || {
        connection.pragma_update(None, "writable_schema", "ON")?;
        connection
            .execute(&format!("UPDATE sqlite_schema SET sql = ?2 WHERE {entry}"), [table, &definition])?;
        connection.pragma_update(None, "schema_version", version + 1)?;
        connection.pragma_update(None, "writable_schema", "RESET")
    };
    connection.set_db_config(SQLITE_DBCONFIG_DEFENSIVE, false)?;
    let changed = change();
    connection.set_db_config(SQLITE_DBCONFIG_DEFENSIVE, true)?;
    changed?;
    // The words may have been found in a comment or a default.
    if describe()?.0 != new {
        return Ok(false);
    }
    transaction.commit().map(|()| true)
}
