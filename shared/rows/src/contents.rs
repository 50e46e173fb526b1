//! What a schemaless column holds. It travels in the field's metadata, so that a sink can choose a
//! lossless type from schemas alone.

use arrow_schema::Field;

use crate::field::MEMBERS;
use crate::types::{Cell, InterimType};

/// On a `Mixed` field, the names of its values' types.
const TYPES_KEY: &str = "gristmill.types";
/// Present when a Double prints as the same digits as each of the column's long numbers.
const FITS_DOUBLE_KEY: &str = "gristmill.fits_double";
/// Every decimal number of up to 15 digits survives a Double.
const DOUBLE_LIMIT: u128 = 10u128.pow(15);

#[derive(Clone, Copy)]
pub(crate) struct Contents {
    /// One bit for each of `MEMBERS`.
    members: u32,
    pub fits_double: bool,
}

impl Contents {
    pub const EMPTY: Self = Self { members: 0, fits_double: true };

    /// What `field`, of type `kind`, says that it holds.
    pub fn of(field: &Field, kind: InterimType) -> Self {
        let names = match kind {
            // A union that does not say could hold anything.
            InterimType::Mixed => field.metadata().get(TYPES_KEY).map_or("String", String::as_str),
            _ => kind.name(),
        };
        let held =
            MEMBERS.iter().enumerate().filter(|(_, kind)| names.split(',').any(|name| name == kind.name()));
        let mut contents = Self { members: held.map(|(id, _)| 1 << id).sum(), fits_double: true };
        contents.fits_double = !contents.has_long_numbers() || field.metadata().contains_key(FITS_DOUBLE_KEY);
        contents
    }

    #[inline]
    pub fn note(&mut self, cell: Cell) {
        self.members |= 1 << cell.member();
        self.fits_double &= match cell {
            Cell::Int64(value) => u128::from(value.unsigned_abs()) < DOUBLE_LIMIT,
            Cell::UInt64(value) => u128::from(value) < DOUBLE_LIMIT,
            Cell::Decimal(value) => value.unscaled.unsigned_abs() < DOUBLE_LIMIT,
            _ => true,
        };
    }

    pub fn merge(&mut self, other: Self) {
        self.members |= other.members;
        self.fits_double &= other.fits_double;
    }

    /// The types held, without `Null`.
    pub fn kinds(self) -> impl Iterator<Item = InterimType> {
        (1..MEMBERS.len()).filter(move |id| self.members & (1 << id) != 0).map(|id| MEMBERS[id])
    }

    pub fn record(self, kind: InterimType, field: &mut Field) {
        if kind == InterimType::Mixed {
            let names: Vec<&str> = self.kinds().map(InterimType::name).collect();
            field.metadata_mut().insert(TYPES_KEY.to_owned(), names.join(","));
        }
        if self.fits_double && self.has_long_numbers() {
            field.metadata_mut().insert(FITS_DOUBLE_KEY.to_owned(), String::new());
        }
    }

    fn has_long_numbers(self) -> bool {
        self.kinds()
            .any(|kind| matches!(kind, InterimType::Int64 | InterimType::UInt64 | InterimType::Decimal(_)))
    }
}
