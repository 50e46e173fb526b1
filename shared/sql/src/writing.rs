//! The settings of a SQL sink, and how a source's columns meet a table's.

use gristmill_connector_api::columns::position;
use gristmill_connector_api::{Dataset, Error, Gives, Incoming, Repeatable, Result};
use gristmill_definitions::{Properties, alternatives};
use gristmill_rows::Conversion;

use super::Timeout;
use super::table::TableName;

#[derive(Clone, Debug)]
pub struct WriteSettings {
    pub pre_copy_script: Option<String>,
    pub creates_table: bool,
    /// The keys of an upsert; empty for the primary key. `None` inserts.
    pub upsert: Option<Vec<String>>,
    /// Rows in one transaction.
    pub batch_size: Option<usize>,
    /// For each statement.
    pub timeout: Timeout,
    pub conversion: Conversion,
}

impl WriteSettings {
    pub fn from_settings(sink: &Properties, incoming: &Incoming) -> Self {
        let methods = [("insert", false), ("CopyCommand", false), ("BulkInsert", false), ("upsert", true)];
        let upserts =
            sink.choice("writeBehavior", &methods).or(sink.choice("writeMethod", &methods)) == Some(true);
        let upsert = sink.object("upsertSettings");
        // Rows always wait in a temporary table of the session's own.
        upsert.accept(&["useTempDB", "interimSchemaName"]);
        let creates_table =
            sink.choice("tableOption", &[("none", false), ("autoCreate", true)]) == Some(true);
        if creates_table && matches!(incoming.shape.gives, Gives::Rows(rows) if !rows.fixed_schema) {
            sink.unsupported(
                "tableOption",
                "This source has no fixed columns to make a table of. Give each a type in a mapping.",
            );
        }
        Self {
            pre_copy_script: sink.text("preCopyScript").filter(|script| !script.trim().is_empty()),
            creates_table,
            upsert: Some(upsert.texts("keys")).filter(|_| upserts),
            batch_size: sink
                .integer("writeBatchSize", 0..=i32::MAX.into())
                .filter(|&rows| rows > 0)
                .map(|rows| rows as usize),
            timeout: Timeout::from_settings(sink, "writeBatchTimeout", 30),
            conversion: incoming.conversion.clone(),
        }
    }

    pub fn repeatable(&self) -> Repeatable {
        Repeatable { prepare: self.pre_copy_script.is_none(), write: self.upsert.is_some() }
    }
}

pub fn sink_table(dataset: &Dataset, table: Option<TableName>) -> TableName {
    table.unwrap_or_else(|| {
        dataset.type_properties.invalid("table", "A sink needs a 'table'.");
        TableName::default()
    })
}

pub fn in_pre_copy_script(error: Error) -> Error {
    Error { message: format!("In 'preCopyScript': {}", error.message), ..error }
}

pub const LOST_DECIMALS: &str = "The value has more decimals than its column holds. Widen the column, or set 'allowDataTruncation' to true.";

/// A null key equals nothing, so each repeat would add the row again.
pub const NULL_KEY: &str = "The upsert's key is null. Fill it, or choose other keys.";

/// The positions of an upsert's keys among the columns that are `written`.
pub fn upsert_keys(table: &str, keys: &[&str], written: &[&str]) -> Result<Vec<usize>> {
    let refuse = |message| Error::user("InvalidUpsertKeys", message);
    if keys.is_empty() {
        return Err(refuse(format!(
            "'{table}' has no primary key. Name the upsert's columns in 'upsertSettings.keys'."
        )));
    }
    let missing = |key: &str| {
        refuse(format!(
            "The upsert's key '{key}' is not among the copied columns. {}",
            alternatives(key, written.iter().copied())
        ))
    };
    keys.iter().map(|key| position(key, written).ok_or_else(|| missing(key))).collect()
}
