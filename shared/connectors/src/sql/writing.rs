//! The settings of a SQL sink, and how a source's columns meet a table's.

use gristmill_connector::{Dataset, Error, Gives, Incoming, Meter, Rejects, Repeatable, Result};
use gristmill_definitions::{Properties, alternatives, same_name};
use gristmill_rows::{Conversion, InterimType, Rows};

use super::Timeout;
use super::table::TableName;

#[derive(Clone, Debug)]
pub(crate) struct WriteSettings {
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

/// The rows that can be converted to `kinds`. The others are rejected.
pub(crate) async fn convert(
    conversion: &Conversion,
    rows: Rows,
    kinds: &[InterimType],
    meter: &Meter,
    rejects: &Rejects,
) -> Result<Vec<Rows>> {
    let converted = conversion.apply(rows, kinds)?;
    converted.warnings.into_iter().for_each(|warning| meter.warn(warning));
    for row in converted.rejected {
        rejects.reject(row).await?;
    }
    Ok(converted.batches)
}

pub(crate) fn sink_table(dataset: &Dataset, table: Option<TableName>) -> TableName {
    table.unwrap_or_else(|| {
        dataset.type_properties.invalid("table", "A sink needs a 'table'.");
        TableName::default()
    })
}

/// Rejects rows without a column, and tells whether these are such.
pub(crate) async fn reject_bare(rows: &Rows, rejects: &Rejects) -> Result<bool> {
    let is_bare = rows.batch.num_columns() == 0;
    for row in (0..rows.len()).filter(|_| is_bare) {
        let message = "The row has no columns. Give the Copy a mapping.";
        rejects.reject(rows.reject(row, None, "InvalidColumn", message)).await?;
    }
    Ok(is_bare)
}

pub(crate) fn in_pre_copy_script(error: Error) -> Error {
    Error { message: format!("In 'preCopyScript': {}", error.message), ..error }
}

pub(crate) const LOST_DECIMALS: &str = "The value has more decimals than its column holds. Widen the column, or set 'allowDataTruncation' to true.";

/// A null key equals nothing, so each repeat would add the row again.
pub(crate) const NULL_KEY: &str = "The upsert's key is null. Fill it, or choose other keys.";

/// The position of `name` among `known`: exactly, or else as the only one in another letter case.
pub(crate) fn position(name: &str, known: &[&str]) -> Option<usize> {
    let alike: Vec<usize> = (0..known.len()).filter(|&index| same_name(known[index], name.trim())).collect();
    known.iter().position(|column| *column == name).or(alike.first().copied().filter(|_| alike.len() == 1))
}

/// For each of the `incoming` columns, its position among the table's.
pub(crate) fn match_columns(table: &str, incoming: &[&str], columns: &[&str]) -> Result<Vec<usize>> {
    let mut positions = Vec::new();
    for name in incoming {
        let message = match position(name, columns) {
            Some(found) if positions.contains(&found) => {
                format!("Two columns would go to '{}' of '{table}'. Map only one.", columns[found])
            }
            Some(found) => {
                positions.push(found);
                continue;
            }
            None => format!(
                "'{table}' has no column '{name}'. {} A mapping can rename it or leave it out.",
                alternatives(name, columns.iter().copied())
            ),
        };
        return Err(Error::user("UserErrorInvalidColumnName", message));
    }
    Ok(positions)
}

/// The positions of an upsert's keys among the columns that are `written`.
pub(crate) fn upsert_keys(table: &str, keys: &[&str], written: &[&str]) -> Result<Vec<usize>> {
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
