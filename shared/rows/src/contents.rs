//! What a schemaless column holds. It travels in the field's metadata, so that a sink can choose a
//! lossless type from schemas alone.

use arrow_schema::Field;

use crate::field::MEMBERS;
use crate::types::{Cell, InterimType};

/// On a `Mixed` field, the names of its values' types.
const TYPES_KEY: &str = "gristmill.types";
/// Present when a Double prints as the same digits as each of the column's long numbers.
const FITS_DOUBLE_KEY: &str = "gristmill.fits_double";
/// Present when a Decimal has the digits of each of the column's floats.
const FITS_DECIMAL_KEY: &str = "gristmill.fits_decimal";
/// Present when the column's texts are all NaN or Infinity, which JSON has no number for.
const TEXTS_ARE_FLOATS_KEY: &str = "gristmill.texts_are_floats";
/// Every decimal number of up to 15 digits survives a Double.
const DOUBLE_LIMIT: u128 = 10u128.pow(15);

#[derive(Clone, Copy)]
pub(crate) struct Contents {
    /// One bit for each of `MEMBERS`.
    members: u32,
    pub fits_double: bool,
    pub fits_decimal: bool,
    pub texts_are_floats: bool,
}

impl Contents {
    pub const EMPTY: Self =
        Self { members: 0, fits_double: true, fits_decimal: true, texts_are_floats: true };

    /// What `field`, of type `kind`, says that it holds.
    pub fn of(field: &Field, kind: InterimType) -> Self {
        let names = match kind {
            // A union that does not say could hold anything.
            InterimType::Mixed => field.metadata().get(TYPES_KEY).map_or("String", String::as_str),
            _ => kind.name(),
        };
        let held =
            MEMBERS.iter().enumerate().filter(|(_, kind)| names.split(',').any(|name| name == kind.name()));
        let mut contents = Self { members: held.map(|(id, _)| 1 << id).sum(), ..Self::EMPTY };
        [contents.fits_double, contents.fits_decimal, contents.texts_are_floats] =
            contents.notes().map(|(key, applies, _)| !applies || field.metadata().contains_key(key));
        contents
    }

    #[inline]
    pub fn note(&mut self, cell: Cell) {
        self.members |= 1 << cell.member();
        match cell {
            Cell::Int64(value) => self.fits_double &= u128::from(value.unsigned_abs()) < DOUBLE_LIMIT,
            Cell::UInt64(value) => self.fits_double &= u128::from(value) < DOUBLE_LIMIT,
            Cell::Decimal(value) => self.fits_double &= value.unscaled.unsigned_abs() < DOUBLE_LIMIT,
            // Its 17 digits then lie within a Decimal's 38.
            Cell::Double(value) => self.fits_decimal &= value == 0.0 || (1e-20..1e20).contains(&value.abs()),
            Cell::Single(_) => self.fits_decimal = false,
            Cell::String(text) if self.texts_are_floats => {
                self.texts_are_floats = matches!(text, "NaN" | "Infinity" | "-Infinity");
            }
            _ => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.members |= other.members;
        self.fits_double &= other.fits_double;
        self.fits_decimal &= other.fits_decimal;
        self.texts_are_floats &= other.texts_are_floats;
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
        for (key, ..) in self.notes().into_iter().filter(|(_, applies, holds)| *applies && *holds) {
            field.metadata_mut().insert(key.to_owned(), String::new());
        }
    }

    /// Each note's key, whether the column has a type that it is about, and whether it holds.
    fn notes(self) -> [(&'static str, bool, bool); 3] {
        use InterimType::{Decimal, Double, Int64, Single, String, UInt64};
        let has = |is_meant: fn(InterimType) -> bool| self.kinds().any(is_meant);
        [
            (FITS_DOUBLE_KEY, has(|kind| matches!(kind, Int64 | UInt64 | Decimal(_))), self.fits_double),
            (FITS_DECIMAL_KEY, has(|kind| matches!(kind, Single | Double)), self.fits_decimal),
            (TEXTS_ARE_FLOATS_KEY, has(|kind| kind == String), self.texts_are_floats),
        ]
    }
}
