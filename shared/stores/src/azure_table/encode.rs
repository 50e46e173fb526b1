//! Rows as entities. The service's limits are checked here, so that one bad row is named
//! instead of failing its whole transaction, and because the emulator checks few of them.

use gristmill_connector_api::{Error, Meter, Result};
use gristmill_definitions::{alternatives, same_name};
use gristmill_expression::time::{TICKS_PER_DAY, UNIX_EPOCH_TICKS};
use gristmill_rows::{Cell, Column, InterimType, RejectedRow, RowPlace, Rows, TRUNCATION_REMEDY};
use uuid::Uuid;

/// In UTF-16 units.
const LONGEST_KEY: usize = 1024;
const LARGEST_VALUE: usize = 64 << 10;
const LARGEST_ENTITY: usize = 1 << 20;
const MOST_PROPERTIES: usize = 252;
const YEAR_1601: i64 = 584_388 * TICKS_PER_DAY;

#[derive(Debug)]
pub(super) struct Entity {
    pub partition_key: String,
    pub row_key: String,
    pub json: Vec<u8>,
    pub place: RowPlace,
}

#[derive(Clone, Debug)]
pub(super) struct Keys {
    pub partition_column: Option<String>,
    pub default_partition: Option<String>,
    pub row_column: Option<String>,
}

pub(super) const PARTITION_SETTING: &str = "azureTablePartitionKeyName";
pub(super) const ROW_SETTING: &str = "azureTableRowKeyName";

/// Why a row is no entity: the column, the service's code for it, and the message.
type Flaw<'a> = (Option<&'a str>, &'static str, String);

pub(super) struct Encoder<'a> {
    rows: &'a Rows,
    keys: &'a Keys,
    meter: &'a Meter,
    partition_column: Option<Column<'a>>,
    row_column: Option<Column<'a>>,
    properties: Vec<Column<'a>>,
    allows_truncation: bool,
}

fn is_identifier(name: &str) -> bool {
    let starts_well = name.starts_with(|c: char| c.is_alphabetic() || c == '_');
    starts_well && name.chars().count() <= 255 && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

impl<'a> Encoder<'a> {
    /// With a `fixed_schema`, a missing key column is missing from every row.
    pub fn new(
        rows: &'a Rows,
        keys: &'a Keys,
        fixed_schema: bool,
        allows_truncation: bool,
        meter: &'a Meter,
    ) -> Result<Self> {
        let mut properties = Column::of(&rows.batch)?;
        let key_column = |setting: &str, name: &Option<String>| {
            let Some(name) = name else { return Ok(None) };
            let exact = properties.iter().position(|column| column.name() == name);
            let found = exact.or(properties.iter().position(|column| same_name(column.name().trim(), name)));
            if found.is_none() && fixed_schema && !rows.is_empty() {
                let hint = alternatives(name, properties.iter().map(Column::name));
                let message =
                    format!("'{setting}' is '{name}', and '{}' has no such column. {hint}", rows.origin.name);
                return Err(Error::user("UserErrorInvalidColumnName", message));
            }
            let column =
                |index| Column::new(rows.batch.schema_ref().field(index), rows.batch.column(index).as_ref());
            Ok(found.map(column).transpose()?)
        };
        let (partition_column, row_column) = (
            key_column(PARTITION_SETTING, &keys.partition_column)?,
            key_column(ROW_SETTING, &keys.row_column)?,
        );
        let is_used = |column: &&Column| (0..rows.len()).any(|row| column.cell(row) != Cell::Null);
        let reserved = |name: &str| properties.iter().filter(|column| column.name() == name).find(is_used);
        let is_key =
            |name| [&partition_column, &row_column].into_iter().flatten().any(|key| key.name() == name);
        // Beside both keys, a Timestamp is that of another table, which a service sets for itself.
        let is_entity = reserved("PartitionKey").and(reserved("RowKey")).is_some();
        for (name, is_replaced, remedy) in [
            (
                "PartitionKey",
                keys.partition_column.is_some() || keys.default_partition.is_some(),
                format!("Set '{PARTITION_SETTING}' to it, or map it to another name"),
            ),
            (
                "RowKey",
                keys.row_column.is_some(),
                format!("Set '{ROW_SETTING}' to it, or map it to another name"),
            ),
            ("Timestamp", is_entity, "Map it to another name".to_owned()),
        ] {
            if !is_replaced && !allows_truncation && !is_key(name) && reserved(name).is_some() {
                let message = format!(
                    "The column '{name}' of '{}' would be lost, since a table keeps that name for itself. {remedy}. To let it go, leave it out of a mapping, or set 'allowDataTruncation' to true.",
                    rows.origin.name
                );
                return Err(Error::user("PropertyNameInvalid", message));
            } else if (name != "Timestamp" || !is_entity) && !is_key(name) && reserved(name).is_some() {
                meter.warn(format!(
                    "The table's own '{name}' replaces the source's. To keep both, map it to another name."
                ));
            }
        }
        properties.retain(|column| !["PartitionKey", "RowKey", "Timestamp"].contains(&column.name()));
        if let Some(column) = properties.iter().filter(|column| !is_identifier(column.name())).find(is_used) {
            let message = format!(
                "The column '{}' of '{}' cannot name a property. Map it to a name of letters, digits and '_' that starts with no digit.",
                column.name(),
                rows.origin.name
            );
            return Err(Error::user("PropertyNameInvalid", message));
        }
        Ok(Self { rows, keys, meter, partition_column, row_column, properties, allows_truncation })
    }

    /// `generated` gives the row key where no column does.
    pub fn entity(&self, row: usize, generated: impl FnOnce() -> Uuid) -> Result<Entity, Box<RejectedRow>> {
        self.try_entity(row, generated)
            .map_err(|(column, code, message)| Box::new(self.rows.reject(row, column, code, message)))
    }

    fn try_entity(&self, row: usize, generated: impl FnOnce() -> Uuid) -> Result<Entity, Flaw<'a>> {
        let keys: &'a Keys = self.keys;
        let partition_key = match &keys.partition_column {
            Some(name) => key(
                "partition",
                name,
                self.partition_column.as_ref().map(|c| c.cell(row)),
                keys.default_partition.as_deref(),
            )?,
            None => keys.default_partition.clone().unwrap_or("DefaultPartitionKey".to_owned()),
        };
        let row_key = match &keys.row_column {
            Some(name) => key("row", name, self.row_column.as_ref().map(|column| column.cell(row)), None)?,
            None => generated().to_string(),
        };
        let mut json = Vec::with_capacity(128);
        json.extend_from_slice(b"{\"PartitionKey\":");
        Cell::String(&partition_key).write_json(&mut json);
        json.extend_from_slice(b",\"RowKey\":");
        Cell::String(&row_key).write_json(&mut json);
        let (mut size, mut count) = (4 + 2 * (units(&partition_key) + units(&row_key)), 0);
        for column in &self.properties {
            let cell = column.cell(row);
            if cell != Cell::Null {
                size += 8 + 2 * units(column.name()) + self.property(column.name(), cell, &mut json)?;
                count += 1;
            }
        }
        json.push(b'}');
        if count > MOST_PROPERTIES {
            let message = format!(
                "The row has {count} values, and an entity holds {MOST_PROPERTIES}. Map fewer columns."
            );
            return Err((None, "TooManyProperties", message));
        } else if size > LARGEST_ENTITY {
            return Err((
                None,
                "EntityTooLarge",
                format!("The row takes {size} bytes, and an entity holds 1 MiB. Map fewer columns."),
            ));
        }
        Ok(Entity { partition_key, row_key, json, place: self.rows.origin.place(row, None) })
    }

    /// Appends the property, and gives the size of its value as the service counts it.
    fn property(&self, name: &'a str, cell: Cell, json: &mut Vec<u8>) -> Result<usize, Flaw<'a>> {
        let text;
        let (kind, value, size) = match cell {
            Cell::Boolean(_) => ("", cell, 1),
            Cell::SByte(_) | Cell::Byte(_) | Cell::Int16(_) | Cell::UInt16(_) | Cell::Int32(_) => {
                ("", cell, 4)
            }
            Cell::Single(_) | Cell::Double(_) => ("Double", cell, 8),
            Cell::Guid(_) => ("Guid", cell, 16),
            Cell::Bytes(bytes) => ("Binary", cell, 4 + bytes.len()),
            Cell::String(text) | Cell::Json(text) => ("", Cell::String(text), 4 + 2 * units(text)),
            Cell::Date(days) => {
                ("DateTime", Cell::DateTime(UNIX_EPOCH_TICKS + i64::from(days) * TICKS_PER_DAY), 8)
            }
            Cell::DateTime(_) => ("DateTime", cell, 8),
            Cell::DateTimeOffset { utc_ticks, .. } => ("DateTime", Cell::DateTime(utc_ticks), 8),
            Cell::Nanoseconds(time) if time.kind != InterimType::TimeSpan => {
                if !self.allows_truncation {
                    let message = format!(
                        "'{}' has more than a table's 7 decimals, which would be lost. {TRUNCATION_REMEDY}.",
                        cell.text()
                    );
                    return Err((Some(name), "TypeConversionFailure", message));
                }
                ("DateTime", Cell::DateTime(time.ticks), 8)
            }
            _ => {
                text = cell.text();
                if cell.integer().is_some_and(|value| i64::try_from(value).is_ok()) {
                    ("Int64", Cell::String(&text), 8)
                } else {
                    let kind = cell.kind().name();
                    self.meter.warn(format!("A table has no {kind} type, so values of '{name}' were stored as text, with every digit."));
                    ("", Cell::String(&text), 4 + 2 * text.len())
                }
            }
        };
        if size > 4 + LARGEST_VALUE {
            let message = "The value is larger than a property's 64 KiB (32,768 characters). Shorten it, or leave the column out.";
            return Err((Some(name), "PropertyValueTooLarge", message.to_owned()));
        } else if matches!(value, Cell::DateTime(ticks) if ticks < YEAR_1601) {
            let message = format!(
                "A table holds no time before 1601, such as {}. Map the column to String.",
                value.text()
            );
            return Err((Some(name), "OutOfRangeInput", message));
        }
        // An identifier needs no escaping.
        if !kind.is_empty() {
            json.extend([",\"", name, "@odata.type\":\"Edm.", kind, "\""].into_iter().flat_map(str::bytes));
        }
        json.extend([",\"", name, "\":"].into_iter().flat_map(str::bytes));
        value.write_json(json);
        Ok(size)
    }
}

/// Why `text` cannot be a key, if it cannot.
pub(super) fn key_flaw(text: &str) -> Option<String> {
    match text.chars().find(|&c| c.is_control() || "/\\#?".contains(c)) {
        Some(c) if c.is_control() => {
            Some(format!("holds U+{:04X}, a control character, which no key may", u32::from(c)))
        }
        Some(c) => Some(format!("holds '{c}', which no key may")),
        None => (units(text) > LONGEST_KEY).then(|| format!("is longer than {LONGEST_KEY} characters")),
    }
}

fn key<'a>(
    which: &str,
    column: &'a str,
    cell: Option<Cell>,
    default: Option<&str>,
) -> Result<String, Flaw<'a>> {
    let text = cell.filter(|cell| *cell != Cell::Null).map(|cell| cell.text()).or(default.map(str::to_owned));
    let flaw = |cause: String| {
        (
            Some(column),
            "OutOfRangeInput",
            format!("The {which} key {cause}. Change the value, or choose another column."),
        )
    };
    let text = text.ok_or_else(|| flaw("is null or missing".to_owned()))?;
    match key_flaw(&text) {
        Some(cause) => {
            Err(flaw(format!("'{}' {cause}", text.chars().take(100).collect::<String>().escape_debug())))
        }
        None => Ok(text),
    }
}
