//! Parquet's types, as the library gives them in Arrow, as interim types.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Decimal256Type, Float16Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field, TimeUnit};
use gristmill_connector_api::{Error, Result};
use gristmill_expression::time::{MAX_TICKS, TICKS_PER_DAY, UNIX_EPOCH_TICKS};
use gristmill_rows::{Cell, Column, ColumnBuilder, InterimType, Nanoseconds, TimeStorage, parse_decimal};

const MILLISECONDS_PER_DAY: i64 = 86_400_000;

pub(super) struct Converter<'a> {
    pub file: &'a str,
}

/// The integers that a time column holds.
fn integers(array: &dyn Array) -> Vec<i64> {
    let data = array.to_data();
    match array.data_type().primitive_width() {
        Some(4) => data.buffer::<i32>(0)[..array.len()].iter().map(|&value| value.into()).collect(),
        _ => data.buffer::<i64>(0)[..array.len()].to_vec(),
    }
}

fn date(days: i64) -> Option<Cell<'static>> {
    let since_year_1 = days + UNIX_EPOCH_TICKS / TICKS_PER_DAY;
    (0..=MAX_TICKS / TICKS_PER_DAY).contains(&since_year_1).then_some(Cell::Date(days as i32))
}

impl Converter<'_> {
    fn refuse(&self, field: &Field, cause: &str) -> Error {
        let message =
            format!("The column '{}' of '{}' {cause}. Leave it out of the file.", field.name(), self.file);
        Error::user("ParquetNotSupportedType", message)
    }

    fn build<'c>(
        &self,
        (field, array): (&Field, &ArrayRef),
        kind: InterimType,
        mut cell: impl FnMut(usize) -> Option<Cell<'c>>,
    ) -> Result<(Field, ArrayRef)> {
        let mut builder = ColumnBuilder::new(kind);
        for row in 0..array.len() {
            let cell = if array.is_null(row) { Some(Cell::Null) } else { cell(row) };
            builder.push(cell.ok_or_else(|| {
                self.refuse(field, &format!("holds a value that no {} can", kind.name()))
            })?)?;
        }
        Ok(builder.finish(field.name()))
    }

    /// A column of times keeps its own type. An INT96 one comes with its whole `seconds`.
    fn times(
        &self,
        (field, array): (&Field, &ArrayRef),
        unit: TimeUnit,
        seconds: Option<&ArrayRef>,
    ) -> Result<(Field, ArrayRef)> {
        let kind = match field.data_type() {
            DataType::Timestamp(_, None) => InterimType::DateTime,
            DataType::Timestamp(_, Some(_)) => InterimType::DateTimeOffset,
            _ => InterimType::TimeSpan,
        };
        let counts = integers(array);
        let seconds = seconds
            .filter(|seconds| seconds.data_type() != array.data_type())
            .map(|seconds| integers(seconds));
        let time = |row: usize| match &seconds {
            None => Nanoseconds::counted(kind, counts[row], unit),
            Some(seconds) => {
                let whole = Nanoseconds::counted(kind, seconds[row], TimeUnit::Second);
                let rest = counts[row].wrapping_sub(seconds[row].wrapping_mul(1_000_000_000));
                let ticks = whole.ticks.saturating_add(rest.div_euclid(100));
                Nanoseconds { ticks, beyond: rest.rem_euclid(100) as i8, ..whole }
            }
        };
        if (0..array.len()).any(|row| !time(row).is_in_range() && array.is_valid(row)) {
            return Err(self.refuse(field, &format!("holds a value that no {} can", kind.name())));
        }
        let storage = match field.data_type() {
            _ if seconds.is_some() => TimeStorage::Nanoseconds,
            // Parquet's own timestamps and times have no seconds.
            DataType::Timestamp(TimeUnit::Second, zone) => {
                TimeStorage::Arrow(DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))
            }
            DataType::Time32(TimeUnit::Second) => TimeStorage::Arrow(DataType::Time32(TimeUnit::Millisecond)),
            own => return Ok((Field::new(field.name(), own.clone(), true), array.clone())),
        };
        let cells =
            (0..array.len()).map(|row| if array.is_null(row) { Cell::Null } else { time(row).cell() });
        Ok((storage.field(kind, field.name()), storage.build(kind, cells)?))
    }

    /// `seconds` is the same column with its INT96 times in seconds, if it has any.
    pub fn column(
        &self,
        field: &Field,
        array: &ArrayRef,
        seconds: Option<&ArrayRef>,
    ) -> Result<(Field, ArrayRef)> {
        let column = (field, array);
        match field.data_type() {
            DataType::Timestamp(unit, _)
            | DataType::Time32(unit)
            | DataType::Time64(unit)
            | DataType::Duration(unit) => self.times(column, *unit, seconds),
            DataType::Date32 => self.build(column, InterimType::Date, |row| {
                date(array.as_primitive::<Date32Type>().value(row).into())
            }),
            DataType::Date64 => {
                let counts = integers(array);
                self.build(column, InterimType::Date, |row| {
                    date(counts[row] / MILLISECONDS_PER_DAY)
                        .filter(|_| counts[row] % MILLISECONDS_PER_DAY == 0)
                })
            }
            DataType::Float16 => self.build(column, InterimType::Single, |row| {
                Some(Cell::Single(array.as_primitive::<Float16Type>().value(row).to_f32()))
            }),
            DataType::Decimal256(..) => self.build(column, InterimType::Decimal(None), |row| {
                parse_decimal(&array.as_primitive::<Decimal256Type>().value_as_string(row)).map(Cell::Decimal)
            }),
            DataType::FixedSizeBinary(_) if InterimType::of(field).is_err() => {
                self.build(column, InterimType::Bytes, |row| {
                    Some(Cell::Bytes(array.as_fixed_size_binary().value(row)))
                })
            }
            DataType::List(_) | DataType::Struct(_) | DataType::Map(..) => {
                let texts = self.json(field, array, seconds)?;
                self.build(column, InterimType::Json, |row| Some(Cell::Json(&texts[row])))
            }
            other => match InterimType::of(field) {
                Ok(kind) => Ok((kind.field(field.name()), array.clone())),
                Err(_) => {
                    Err(self.refuse(field, &format!("has the type {other}, which Gristmill cannot read")))
                }
            },
        }
    }

    /// Each value as JSON text.
    fn json(&self, field: &Field, array: &ArrayRef, seconds: Option<&ArrayRef>) -> Result<Vec<String>> {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let spans = |offsets: &[i32]| {
            offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize).collect::<Vec<Range<_>>>()
        };
        let mut texts: Vec<String> = match field.data_type() {
            DataType::List(item) => {
                let seconds = seconds.map(|seconds| seconds.as_list::<i32>().values());
                let items = self.json(item, array.as_list::<i32>().values(), seconds)?;
                spans(array.as_list::<i32>().offsets())
                    .into_iter()
                    .map(|span| format!("[{}]", items[span].join(",")))
                    .collect()
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let (key, value) = map.entries_fields();
                let as_name = |key: String| if key.starts_with('"') { key } else { quoted(&key) };
                let seconds = seconds.map(|seconds| seconds.as_map());
                let keys = self.json(key, map.keys(), seconds.map(|seconds| seconds.keys()))?;
                let values = self.json(value, map.values(), seconds.map(|seconds| seconds.values()))?;
                let pairs = keys.into_iter().zip(values);
                let pairs: Vec<String> =
                    pairs.map(|(key, value)| format!("{}:{value}", as_name(key))).collect();
                spans(map.offsets())
                    .into_iter()
                    .map(|span| format!("{{{}}}", pairs[span].join(",")))
                    .collect()
            }
            DataType::Struct(fields) => {
                let members = fields.iter().zip(array.as_struct().columns());
                let members = members.enumerate().map(|(index, (field, array))| {
                    let seconds = seconds.map(|seconds| seconds.as_struct().column(index));
                    Ok((quoted(field.name()), self.json(field, array, seconds)?))
                });
                let members = members.collect::<Result<Vec<_>>>()?;
                let pairs = |row: usize| {
                    members.iter().map(|(name, texts)| format!("{name}:{}", texts[row])).collect::<Vec<_>>()
                };
                (0..array.len()).map(|row| format!("{{{}}}", pairs(row).join(","))).collect()
            }
            _ => {
                let (field, array) = self.column(field, array, seconds)?;
                let column = Column::new(&field, &array)?;
                (0..array.len()).map(|row| column.cell(row).to_json().to_string()).collect()
            }
        };
        (0..array.len()).filter(|&row| array.is_null(row)).for_each(|row| texts[row] = "null".to_owned());
        Ok(texts)
    }
}
