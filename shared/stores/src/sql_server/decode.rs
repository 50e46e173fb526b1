//! SQL Server's values as cells.

use gristmill_connector_api::Result;
use gristmill_expression::time::{TICKS_PER_DAY, TICKS_PER_MINUTE, UNIX_EPOCH_TICKS};
use gristmill_rows::{Cell, Decimal, Digits, InterimType};
use gristmill_sql::source::Decoder;
use tiberius::time::{DateTime, DateTime2, Time};
use tiberius::{ColumnData, ColumnType, Row};

/// `datetime` and `smalldatetime` count from 1900-01-01, and the other types from 0001-01-01.
pub(super) const DAYS_TO_1900: i64 = 693_595;
pub(super) const DAYS_TO_1970: i64 = UNIX_EPOCH_TICKS / TICKS_PER_DAY;

pub(super) const UNREADABLE: &str =
    "Money beyond 100 billion may not be read exactly. Select the column as CAST(column AS decimal(19, 4)).";

/// tiberius does not say a decimal's precision.
pub(super) fn interim(kind: ColumnType) -> InterimType {
    use ColumnType as Sql;
    match kind {
        Sql::Bit | Sql::Bitn => InterimType::Boolean,
        Sql::Int1 => InterimType::Byte,
        Sql::Int2 => InterimType::Int16,
        Sql::Int4 | Sql::Null => InterimType::Int32,
        Sql::Int8 | Sql::Intn => InterimType::Int64,
        Sql::Float4 => InterimType::Single,
        Sql::Float8 | Sql::Floatn => InterimType::Double,
        Sql::Money | Sql::Money4 => InterimType::Decimal(Some(Digits { precision: 19, scale: 4 })),
        Sql::Decimaln | Sql::Numericn => InterimType::Decimal(None),
        Sql::Guid => InterimType::Guid,
        Sql::Daten => InterimType::Date,
        Sql::Timen => InterimType::TimeSpan,
        Sql::Datetime4 | Sql::Datetime | Sql::Datetimen | Sql::Datetime2 => InterimType::DateTime,
        Sql::DatetimeOffsetn => InterimType::DateTimeOffset,
        Sql::BigVarBin | Sql::BigBinary | Sql::Image | Sql::Udt => InterimType::Bytes,
        Sql::BigVarChar | Sql::BigChar | Sql::NVarchar | Sql::NChar | Sql::Text | Sql::NText | Sql::Xml => {
            InterimType::String
        }
        Sql::SSVariant => InterimType::Mixed,
    }
}

/// The same for a type as the server names it, such as `decimal(9,2)`, with its precision and scale.
pub(super) fn interim_of_name(name: &str, digits: Option<Digits>) -> InterimType {
    use ColumnType as Sql;
    interim(match name.split('(').next().unwrap_or_default().trim().to_lowercase().as_str() {
        "decimal" | "numeric" => return InterimType::Decimal(digits),
        "bit" => Sql::Bit,
        "tinyint" => Sql::Int1,
        "smallint" => Sql::Int2,
        "int" => Sql::Int4,
        "bigint" => Sql::Int8,
        "real" => Sql::Float4,
        "float" => Sql::Float8,
        "money" | "smallmoney" => Sql::Money,
        "uniqueidentifier" => Sql::Guid,
        "date" => Sql::Daten,
        "time" => Sql::Timen,
        "datetime" | "datetime2" | "smalldatetime" => Sql::Datetime2,
        "datetimeoffset" => Sql::DatetimeOffsetn,
        "sql_variant" => Sql::SSVariant,
        // A CLR type has no system name.
        "binary" | "varbinary" | "image" | "timestamp" | "rowversion" | "geography" | "geometry"
        | "hierarchyid" | "" => Sql::BigVarBin,
        _ => Sql::NVarchar,
    })
}

pub(super) struct RowDecoder;

impl Decoder for RowDecoder {
    type Row = Row;

    const UNREADABLE: &'static str = UNREADABLE;

    fn decode<'a>(&self, row: &'a Row, wanted: &[bool], cells: &mut Vec<Option<Cell<'a>>>) -> Result<usize> {
        let values = row.cells().zip(wanted).filter(|(_, wanted)| **wanted);
        cells.extend(values.map(|((column, value), _)| cell(column.column_type(), value)));
        Ok(cells.iter().flatten().map(size).sum())
    }
}

/// A `datetime` counts 300ths of a second, which SQL Server shows, and reads back, as milliseconds.
pub(super) fn datetime_ticks(time: DateTime) -> i64 {
    let milliseconds = (i64::from(time.seconds_fragments()) * 10 + 1) / 3;
    (DAYS_TO_1900 + i64::from(time.days())) * TICKS_PER_DAY + milliseconds * 10_000
}

fn time_ticks(time: Time) -> i64 {
    time.increments() as i64 * 10i64.pow(7u32.saturating_sub(time.scale().into()))
}

fn ticks(time: DateTime2) -> i64 {
    i64::from(time.date().days()) * TICKS_PER_DAY + time_ticks(time.time())
}

/// A row's cells. One is `None` if it is [`UNREADABLE`].
pub(super) fn cells(row: &Row) -> impl Iterator<Item = Option<Cell<'_>>> {
    row.cells().map(|(column, value)| cell(column.column_type(), value))
}

fn cell<'a>(kind: ColumnType, value: &'a ColumnData) -> Option<Cell<'a>> {
    let cell = match value {
        // tiberius gives money as a double, which holds 15 digits.
        ColumnData::F64(Some(value)) if matches!(kind, ColumnType::Money | ColumnType::Money4) => {
            return (value.abs() <= 1e11)
                .then(|| Cell::Decimal(Decimal { unscaled: (value * 1e4).round() as i128, scale: 4 }));
        }
        ColumnData::Bit(value) => value.map(Cell::Boolean),
        ColumnData::U8(value) => value.map(Cell::Byte),
        ColumnData::I16(value) => value.map(Cell::Int16),
        ColumnData::I32(value) => value.map(Cell::Int32),
        ColumnData::I64(value) => value.map(Cell::Int64),
        ColumnData::F32(value) => value.map(Cell::Single),
        ColumnData::F64(value) => value.map(Cell::Double),
        ColumnData::Numeric(value) => {
            value.map(|value| Cell::Decimal(Decimal { unscaled: value.value(), scale: value.scale() }))
        }
        ColumnData::String(text) => text.as_deref().map(Cell::String),
        ColumnData::Xml(xml) => xml.as_deref().map(|xml| Cell::String(xml.as_ref())),
        ColumnData::Binary(bytes) => bytes.as_deref().map(Cell::Bytes),
        ColumnData::Guid(value) => value.map(Cell::Guid),
        ColumnData::Date(date) => date.map(|date| Cell::Date(date.days() as i32 - DAYS_TO_1970 as i32)),
        ColumnData::Time(time) => time.map(|time| Cell::TimeSpan(time_ticks(time))),
        ColumnData::DateTime(time) => time.map(|time| Cell::DateTime(datetime_ticks(time))),
        ColumnData::SmallDateTime(time) => time.map(|time| {
            let (days, minutes) = (i64::from(time.days()), i64::from(time.seconds_fragments()));
            Cell::DateTime((DAYS_TO_1900 + days) * TICKS_PER_DAY + minutes * TICKS_PER_MINUTE)
        }),
        ColumnData::DateTime2(time) => time.map(|time| Cell::DateTime(ticks(time))),
        ColumnData::DateTimeOffset(time) => time.map(|time| Cell::DateTimeOffset {
            utc_ticks: ticks(time.datetime2()),
            offset_minutes: time.offset(),
        }),
    };
    Some(cell.unwrap_or(Cell::Null))
}

/// A row of a catalog, as text.
pub(super) fn texts<const N: usize>(row: &Row) -> [String; N] {
    let mut cells = cells(row);
    std::array::from_fn(|_| cells.next().flatten().map(|cell| cell.text()).unwrap_or_default())
}

/// About how much memory a cell takes.
pub(super) fn size(cell: &Cell) -> usize {
    match cell {
        Cell::String(text) => text.len(),
        Cell::Bytes(bytes) => bytes.len(),
        _ => 8,
    }
}
