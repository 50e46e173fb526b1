//! Times as INT96, the only Parquet type that holds ticks over the years 1 to 9999.
//!
//! The library's Arrow writer lacks it, and its reader ends in the year 2262. Its pages are byte for byte
//! those of 12-byte binaries, so the library is told that the column has those.

use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{ArrowError, DataType, Field};
use gristmill_expression::time::TICKS_PER_DAY;
use gristmill_rows::{Cell, ColumnError, Failures, InterimType, Nanoseconds, Storage};

use super::annotation::{Annotation, annotate};

pub(super) const WIDTH: usize = 12;
const JULIAN_DAY_OF_YEAR_1: i64 = 1_721_426;

pub(super) fn field(name: &str, is_utc: bool) -> Field {
    let field = Field::new(name, DataType::FixedSizeBinary(WIDTH as i32), true);
    annotate(field, Annotation::int96(is_utc).text().as_ref())
}

/// A column of times of `kind`. Those outside the years 1 to 9999 are `failures`.
pub(super) fn decode(
    kind: InterimType,
    array: &FixedSizeBinaryArray,
    failures: &mut Failures,
) -> Result<(Field, ArrayRef), ColumnError> {
    let values = array.value_data().as_chunks::<WIDTH>().0.iter().take(array.len());
    let cells = values.enumerate().map(|(row, &[of_day @ .., a, b, c, d])| {
        if array.is_null(row) {
            return Cell::Null;
        }
        let (of_day, day) = (i64::from_le_bytes(of_day), i64::from(i32::from_le_bytes([a, b, c, d])));
        let ticks =
            (day - JULIAN_DAY_OF_YEAR_1).saturating_mul(TICKS_PER_DAY).saturating_add(of_day.div_euclid(100));
        let mut time = Nanoseconds { kind, ticks, offset_minutes: 0, beyond: of_day.rem_euclid(100) as i8 };
        if !time.is_in_range() {
            failures.push((row, format!("It holds a value that no {} can", kind.name())));
            time.ticks = 0;
        }
        time.cell()
    });
    Ok((Storage::Nanoseconds.field(kind, ""), Storage::Nanoseconds.build(kind, cells)?))
}

/// The nanoseconds of the day, then the Julian day, both little-endian.
pub(super) fn encode<'a>(
    cells: impl ExactSizeIterator<Item = Cell<'a>>,
) -> Result<FixedSizeBinaryArray, ArrowError> {
    let (mut bytes, mut nulls) =
        (Vec::with_capacity(cells.len() * WIDTH), NullBufferBuilder::new(cells.len()));
    for time in cells.map(Nanoseconds::of) {
        nulls.append(time.is_some());
        let (ticks, beyond) = time.map_or((0, 0), |time| (time.ticks, time.beyond));
        bytes.extend_from_slice(&(ticks % TICKS_PER_DAY * 100 + i64::from(beyond)).to_le_bytes());
        bytes.extend_from_slice(&((ticks / TICKS_PER_DAY + JULIAN_DAY_OF_YEAR_1) as i32).to_le_bytes());
    }
    FixedSizeBinaryArray::try_new(WIDTH as i32, bytes.into(), nulls.finish())
}
