//! The interim types in SQLite, which stores only integers, floats, texts and bytes.

use gristmill_rows::{Cell, Conversion, Decimal, Digits, InterimType, parse_decimal};
use rusqlite::types::{Value, ValueRef};

/// A new column's type. SQLite looks only for parts such as INT and TEXT in it, and keeps the rest for readers.
pub(super) fn declared(kind: InterimType) -> String {
    use InterimType as Kind;
    match kind {
        Kind::Decimal(Some(digits)) => return format!("DECIMAL({},{})", digits.precision, digits.scale),
        Kind::Boolean => "BOOLEAN",
        Kind::SByte | Kind::Byte | Kind::Int16 | Kind::UInt16 | Kind::Int32 | Kind::UInt32 | Kind::Int64 => {
            "INTEGER"
        }
        Kind::UInt64 | Kind::Decimal(None) => "DECIMAL",
        Kind::Single | Kind::Double => "REAL",
        Kind::Bytes => "BLOB",
        Kind::Guid => "UUID",
        Kind::Date => "DATE",
        Kind::DateTime => "DATETIME",
        Kind::DateTimeOffset => "DATETIMEOFFSET",
        Kind::TimeSpan => "TIME",
        Kind::Json => "JSON_TEXT",
        Kind::String | Kind::Mixed | Kind::Null => "TEXT",
    }
    .to_owned()
}

/// `None` for a column that may hold anything.
pub(super) fn kind_of(declared: &str) -> Option<InterimType> {
    let declared = declared.to_uppercase();
    let (name, size) = declared.split_once('(').unwrap_or((&declared, ""));
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let digits = || {
        let mut numbers = size.trim_end_matches(')').split(',').map(|number| number.trim().parse().ok());
        let (precision, scale) = (numbers.next()??, numbers.next().unwrap_or(Some(0))?);
        ((1..=38).contains(&precision) && scale <= precision).then_some(Digits { precision, scale })
    };
    Some(match name.trim() {
        "BOOLEAN" | "BOOL" | "BIT" => InterimType::Boolean,
        "DECIMAL" | "NUMERIC" | "MONEY" | "SMALLMONEY" | "NUMBER" => InterimType::Decimal(digits()),
        "UUID" | "UNIQUEIDENTIFIER" => InterimType::Guid,
        "DATE" => InterimType::Date,
        "DATETIME" | "DATETIME2" | "SMALLDATETIME" | "TIMESTAMP" => InterimType::DateTime,
        "DATETIMEOFFSET" | "TIMESTAMPTZ" => InterimType::DateTimeOffset,
        "TIME" => InterimType::TimeSpan,
        "JSON_TEXT" => InterimType::Json,
        _ if has(&["INT"]) => InterimType::Int64,
        _ if has(&["CHAR", "CLOB", "TEXT"]) => InterimType::String,
        _ if has(&["BLOB", "BINARY"]) => InterimType::Bytes,
        _ if has(&["REAL", "FLOA", "DOUB"]) => InterimType::Double,
        _ => return None,
    })
}

/// The value, and whether it is exact. A number is never stored as text, which would compare wrongly.
pub(super) fn encode(cell: Cell) -> (Value, bool) {
    let number = |text: String| {
        let (exact, float) = (parse_decimal(&text), text.parse::<f64>().unwrap_or_default());
        let whole = exact
            .and_then(|exact| exact.fit(Digits { precision: 19, scale: 0 }))
            .filter(|(_, rounded)| !rounded);
        match whole.and_then(|(whole, _)| i64::try_from(whole).ok()) {
            Some(whole) => (Value::Integer(whole), true),
            None => {
                let shortest = float.to_string();
                let plain =
                    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
                (Value::Real(float), shortest == plain)
            }
        }
    };
    let value = match cell {
        Cell::Null => Value::Null,
        Cell::Boolean(flag) => Value::Integer(flag.into()),
        Cell::Decimal(_) | Cell::UInt64(_) => return number(cell.text()),
        // SQLite would store NaN as null.
        Cell::Double(value) if !value.is_nan() => Value::Real(value),
        Cell::Single(value) if !value.is_nan() => {
            Value::Real(value.to_string().parse().unwrap_or(value.into()))
        }
        Cell::Bytes(bytes) => Value::Blob(bytes.to_vec()),
        // As a Lookup gives them, so that a query can compare the two.
        Cell::DateTime(_) | Cell::DateTimeOffset { .. } => {
            Value::Text(cell.to_json().as_str().unwrap_or_default().trim_end_matches('Z').to_owned())
        }
        _ => cell.integer().map_or_else(|| Value::Text(cell.text()), |whole| Value::Integer(whole as i64)),
    };
    (value, true)
}

/// Whether `text` is a number that would be read back with another spelling.
pub(super) fn changes_as_number(text: &str) -> bool {
    let Some(float) = text.trim().parse::<f64>().ok().filter(|_| text.contains(|c: char| c.is_ascii_digit()))
    else {
        return false;
    };
    text != text.parse::<i64>().map_or_else(|_| float.to_string(), |whole| whole.to_string())
}

/// The value as it is stored. `None` for text that is not UTF-8.
pub(super) fn stored(value: ValueRef) -> Option<Cell> {
    Some(match value {
        ValueRef::Null => Cell::Null,
        ValueRef::Integer(whole) => Cell::Int64(whole),
        ValueRef::Real(float) => Cell::Double(float),
        ValueRef::Text(text) => Cell::String(std::str::from_utf8(text).ok()?),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes),
    })
}

/// `None` if the value is not of `kind`, which SQLite does not enforce.
pub(super) fn decode(value: ValueRef, kind: InterimType) -> Option<Cell> {
    match (stored(value)?, kind) {
        (cell, _) if cell == Cell::Null || cell.kind() == kind || kind == InterimType::Mixed => Some(cell),
        (Cell::String(text), InterimType::Json) => {
            serde_json::from_str::<&serde_json::value::RawValue>(text).ok().map(|_| Cell::Json(text))
        }
        (Cell::Int64(whole), InterimType::Decimal(_)) => {
            Some(Cell::Decimal(Decimal { unscaled: whole.into(), scale: 0 }))
        }
        (Cell::Bytes(_), _) => None,
        (cell, _) => {
            let kind = if let InterimType::Decimal(_) = kind { InterimType::Decimal(None) } else { kind };
            Conversion::read(Some(&cell.text()), kind, owned).ok()?
        }
    }
}

/// About how much memory a value takes.
pub(super) fn size(value: &Value) -> usize {
    match value {
        Value::Text(text) => text.len(),
        Value::Blob(bytes) => bytes.len(),
        _ => 8,
    }
}

/// A cell that borrows nothing.
fn owned(cell: Cell) -> Option<Cell<'static>> {
    Some(match cell {
        Cell::Null => Cell::Null,
        Cell::Boolean(value) => Cell::Boolean(value),
        Cell::Int64(value) => Cell::Int64(value),
        Cell::Double(value) => Cell::Double(value),
        Cell::Decimal(value) => Cell::Decimal(value),
        Cell::Guid(value) => Cell::Guid(value),
        Cell::Date(value) => Cell::Date(value),
        Cell::DateTime(value) => Cell::DateTime(value),
        Cell::DateTimeOffset { utc_ticks, offset_minutes } => {
            Cell::DateTimeOffset { utc_ticks, offset_minutes }
        }
        Cell::TimeSpan(value) => Cell::TimeSpan(value),
        _ => return None,
    })
}

#[test]
fn a_decimal_is_exact_or_says_that_it_is_not() {
    let encode = |text| encode(Cell::Decimal(parse_decimal(text).unwrap()));
    assert_eq!(encode("9007199254740993.000"), (Value::Integer(9_007_199_254_740_993), true));
    assert_eq!(encode("-0.100000000000000000"), (Value::Real(-0.1), true));
    assert_eq!([encode("0.12345678901234567891").1, encode("123456789012345678901234").1], [false, false]);
}
