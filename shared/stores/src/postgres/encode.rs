//! Cells in the binary format of COPY.

use gristmill_rows::{Cell, Decimal};
use tokio_postgres::types::Type;

use super::decode::{EPOCH_DAYS, EPOCH_TICKS};

pub(super) const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub(super) const TRAILER: &[u8] = &[0xff, 0xff];

/// Appends a field. `cell` has the interim type of a `kind` column. Times lose their seventh decimal.
pub(super) fn field(cell: Cell, kind: &Type, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend((-1i32).to_be_bytes());
    match cell {
        Cell::Null => return,
        Cell::Boolean(flag) => out.push(flag.into()),
        Cell::Int16(value) => out.extend(value.to_be_bytes()),
        Cell::Int32(value) => out.extend(value.to_be_bytes()),
        Cell::Int64(value) => out.extend(value.to_be_bytes()),
        Cell::Single(value) => out.extend(value.to_be_bytes()),
        Cell::Double(value) => out.extend(value.to_be_bytes()),
        Cell::Decimal(value) => numeric(value, out),
        Cell::Bytes(bytes) => out.extend_from_slice(bytes),
        Cell::Guid(value) => out.extend_from_slice(value.as_bytes()),
        Cell::Date(days) => out.extend((days - EPOCH_DAYS).to_be_bytes()),
        Cell::DateTime(ticks) | Cell::DateTimeOffset { utc_ticks: ticks, .. } => {
            out.extend((ticks - EPOCH_TICKS).div_euclid(10).to_be_bytes())
        }
        Cell::TimeSpan(ticks) => {
            out.extend((ticks / 10).to_be_bytes());
            // An interval's days and months.
            out.extend_from_slice(if *kind == Type::INTERVAL { &[0; 8] } else { &[] });
        }
        Cell::String(text) | Cell::Json(text) => {
            out.extend((*kind == Type::JSONB).then_some(1));
            out.extend_from_slice(text.as_bytes());
        }
        other => out.extend_from_slice(other.text().as_bytes()),
    }
    let length = (out.len() - start - 4) as i32;
    out[start..start + 4].copy_from_slice(&length.to_be_bytes());
}

fn numeric(Decimal { unscaled, scale }: Decimal, out: &mut Vec<u8>) {
    // The lowest digit is padded with zeros, so that the point falls between two digits.
    let (mut rest, padding) = (unscaled.unsigned_abs(), u32::from((4 - scale % 4) % 4));
    // Most numbers fit 64 bits, whose division is several times faster.
    let mut take = |base: u64| {
        let (quotient, digit) = match u64::try_from(rest) {
            Ok(small) => ((small / base).into(), small % base),
            Err(_) => (rest / u128::from(base), (rest % u128::from(base)) as u64),
        };
        rest = quotient;
        (digit as i16, quotient > 0)
    };
    let (lowest, mut has_more) = take(10u64.pow(4 - padding));
    let (mut digits, mut count) = ([lowest * 10i16.pow(padding); 11], 1);
    while has_more {
        (digits[count], has_more) = take(10_000);
        count += 1;
    }
    let (digits, count) = (&digits[..count], count as i16);
    let head = [
        count,
        count - 1 - i16::from(scale.div_ceil(4)),
        if unscaled < 0 { 0x4000 } else { 0 },
        scale.into(),
    ];
    head.iter().chain(digits.iter().rev()).for_each(|word| out.extend_from_slice(&word.to_be_bytes()));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_decimal_reads_back(value: i128, digits in 0..=38u32, scale in 0..=38u8) {
            let (cell, mut bytes) = (Cell::Decimal(Decimal { unscaled: value % 10i128.pow(digits), scale }), Vec::new());
            field(cell, &Type::NUMERIC, &mut bytes);
            prop_assert_eq!(crate::postgres::decode::cell(&Type::NUMERIC, &bytes[4..]), Some(cell));
        }
    }
}
