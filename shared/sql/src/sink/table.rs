//! What must be done to a sink's table before it can take a batch.

use gristmill_connector_api::Result;
use gristmill_connector_api::columns::position;
use gristmill_rows::{Cell, Column, Conversion, Decimal, Digits, InterimType};

use super::{SinkSettings, upsert_keys};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnType {
    pub name: String,
    pub kind: InterimType,
    /// The most characters of a text, if there is a limit.
    pub length: Option<usize>,
    pub is_nullable: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum TableChange {
    /// With its schema, if that is missing too. Another split may be first. `keys` are the positions of
    /// an upsert's keys, which are unique together.
    Create {
        columns: Vec<ColumnType>,
        keys: Vec<usize>,
    },
    Add(ColumnType),
    Widen(ColumnType),
    Clear(gristmill_connector_api::Clearing),
}

/// Those that the settings allow, for a batch of so many `rows`. `known` is `None` if the table is missing.
pub(super) fn changes(
    table: &str,
    known: Option<&[ColumnType]>,
    (incoming, rows): (&[Column], usize),
    settings: &SinkSettings,
) -> Result<Vec<TableChange>> {
    let new = |column: &Column| ColumnType {
        name: column.name().to_owned(),
        kind: column.kind(),
        length: None,
        is_nullable: true,
    };
    let Some(known) = known else {
        if !settings.creates_table {
            return Ok(Vec::new());
        }
        let names: Vec<&str> = incoming.iter().map(Column::name).collect();
        let keys = |keys: &Vec<String>| {
            upsert_keys(table, &keys.iter().map(String::as_str).collect::<Vec<_>>(), &names)
        };
        let keys = settings.upsert.as_ref().map(keys).transpose()?.unwrap_or_default();
        return Ok(vec![TableChange::Create { columns: incoming.iter().map(new).collect(), keys }]);
    };
    let names: Vec<&str> = known.iter().map(|column| column.name.as_str()).collect();
    let change = |column: &Column| match position(column.name(), &names) {
        None => settings.adds_columns.then(|| TableChange::Add(new(column))),
        Some(_) if !settings.widens_types => None,
        Some(at) => {
            let mut wide = known[at].clone();
            (0..rows).for_each(|row| wide.make_room(column.cell(row), &settings.conversion));
            (wide != known[at]).then_some(TableChange::Widen(wide))
        }
    };
    Ok(incoming.iter().filter_map(change).collect())
}

/// The digits that a number needs before and after its point.
fn extent(Decimal { mut unscaled, mut scale }: Decimal) -> (u8, u8) {
    while scale > 0 && unscaled % 10 == 0 {
        (unscaled, scale) = (unscaled / 10, scale - 1);
    }
    let count = unscaled.unsigned_abs().checked_ilog10().map_or(0, |power| power as u8 + 1);
    (count.saturating_sub(scale), scale)
}

impl ColumnType {
    /// Takes a type of the same family that also holds `cell`. A value of another family, such as a word
    /// for a number, changes nothing: it is more likely a fault.
    fn make_room(&mut self, cell: Cell, conversion: &Conversion) {
        use InterimType as Kind;
        let (text, is_text) = (cell.text(), matches!(cell, Cell::String(_)));
        let number = || match is_text {
            true => conversion.read_value(Some(&text), Kind::Decimal(None), |cell| cell.text()).ok(),
            false => Some(text.clone()),
        };
        let number = || gristmill_rows::parse_decimal(&number()?);
        let (whole, fraction) = match self.kind {
            _ if cell == Cell::Null => return,
            Kind::String => {
                let needed = text.encode_utf16().count();
                self.length =
                    self.length.map(|length| if needed > length { needed.max(2 * length) } else { length });
                return;
            }
            Kind::Single => {
                let is_inexact = |number: Decimal| {
                    Conversion::read(Some(&number.to_string()), Kind::Single, |_| ()).is_err()
                };
                self.kind = if number().is_some_and(is_inexact) { Kind::Double } else { self.kind };
                return;
            }
            Kind::Date => {
                let read = |kind| conversion.exact().read_value(Some(&text), kind, |_| ()).is_ok();
                self.kind =
                    if !read(Kind::Date) && read(Kind::DateTime) { Kind::DateTime } else { self.kind };
                return;
            }
            Kind::Byte => (3, 0),
            Kind::Int16 => (5, 0),
            Kind::Int32 => (10, 0),
            Kind::Int64 => (19, 0),
            Kind::Decimal(Some(digits)) => (digits.precision - digits.scale, digits.scale),
            _ => return,
        };
        let Some(number) = number() else { return };
        let holds = |kind: &Kind| Conversion::read(Some(&number.to_string()), *kind, |_| ()).is_ok();
        let needed = extent(number);
        let scale = fraction.max(needed.1);
        let decimal = Digits { precision: whole.max(needed.0) + scale, scale };
        let integers =
            [Kind::Int32, Kind::Int64].into_iter().filter(|_| !matches!(self.kind, Kind::Decimal(_)));
        let decimal =
            Some(Kind::Decimal(Some(decimal))).filter(|_| decimal.precision <= Digits::WIDE.precision);
        self.kind = [self.kind].into_iter().chain(integers).chain(decimal).find(holds).unwrap_or(self.kind);
    }
}

#[test]
fn a_type_widens_within_its_family_and_only_for_a_value_that_needs_it() {
    use InterimType::{Date, DateTime, Double, Int16, Int32, Int64, Single, String};
    let decimal = |precision, scale| InterimType::Decimal(Some(Digits { precision, scale }));
    let widened = |kind, length, cell| {
        let mut column = ColumnType { name: "c".to_owned(), kind, length, is_nullable: true };
        column.make_room(cell, &Conversion::default());
        (column.kind, column.length)
    };
    for (kind, cell, expected) in [
        (Int16, Cell::Int64(7), Int16),
        (Int16, Cell::Int64(70_000), Int32),
        (Int32, Cell::String("5000000000"), Int64),
        (Int32, Cell::Double(1.25), decimal(12, 2)),
        (Int32, Cell::String("word"), Int32),
        (decimal(5, 2), Cell::String("1234.500"), decimal(6, 2)),
        (decimal(38, 0), Cell::Double(0.5), decimal(38, 0)),
        (Single, Cell::Double(0.5), Single),
        (Single, Cell::Double(0.123456789), Double),
        (Date, Cell::String("2024-01-02"), Date),
        (Date, Cell::String("2024-01-02 03:04"), DateTime),
    ] {
        assert_eq!(widened(kind, None, cell).0, expected, "{cell:?} into {kind:?}");
    }
    assert_eq!(
        ["abc", "abcd"].map(|text| widened(String, Some(3), Cell::String(text)).1),
        [Some(3), Some(6)]
    );
}
