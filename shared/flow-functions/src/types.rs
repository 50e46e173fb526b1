//! A flow's types, as Arrow's, and the type in which two of them meet.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType::{self, *};
use datafusion::arrow::datatypes::{Field, FieldRef, Fields, TimeUnit};
use gristmill_expression::same_name;

pub const TIMESTAMP: DataType = Timestamp(TimeUnit::Microsecond, None);
pub const MOST_DIGITS: u8 = 38;
/// The key of a field's metadata that has the pattern in which its text is written.
pub const FORMAT: &str = "format";

const NAMED: [(&str, DataType); 12] = [
    ("string", Utf8),
    ("boolean", Boolean),
    ("byte", Int8),
    ("short", Int16),
    ("integer", Int32),
    ("long", Int64),
    ("float", Float32),
    ("double", Float64),
    ("date", Date32),
    ("timestamp", TIMESTAMP),
    ("binary", Binary),
    ("any", Null),
];

pub fn named(name: &str) -> Option<DataType> {
    NAMED.into_iter().find(|(own, _)| same_name(own, name)).map(|(_, kind)| kind)
}

/// As a script spells it.
pub fn name(kind: &DataType) -> String {
    match kind {
        Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        List(item) => format!("{}[]", name(item.data_type())),
        Struct(fields) => {
            let member = |field: &FieldRef| format!("{} as {}", field.name(), name(field.data_type()));
            format!("({})", fields.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        _ => match entry_types(kind) {
            Some((key, value)) => format!("[{},{}]", name(key), name(value)),
            None => {
                NAMED.iter().find(|(_, own)| own == kind).map_or(kind.to_string(), |(name, _)| (*name).into())
            }
        },
    }
}

pub fn field(name: impl Into<String>, kind: DataType) -> Field {
    Field::new(name, kind, true)
}

pub fn list(item: DataType) -> DataType {
    List(Arc::new(field("item", item)))
}

pub fn map(key: DataType, value: DataType) -> DataType {
    let entry = Fields::from(vec![Field::new("key", key, false), field("value", value)]);
    Map(Arc::new(Field::new("entries", Struct(entry), false)), false)
}

pub fn item_type(kind: &DataType) -> Option<&DataType> {
    if let List(item) = kind { Some(item.data_type()) } else { None }
}

/// A map's keys' and values'.
pub fn entry_types(kind: &DataType) -> Option<(&DataType, &DataType)> {
    let Map(entry, _) = kind else { return None };
    let Struct(parts) = entry.data_type() else { return None };
    Some((parts.first()?.data_type(), parts.get(1)?.data_type()))
}

/// Exactly, or else in another letter case.
pub fn position(fields: &Fields, name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| same_name(field.name(), name)))
}

/// The same shape in the form that functions give, with `leaf` applied to each plain type.
pub fn with_leaves(kind: &DataType, leaf: &impl Fn(&DataType) -> DataType) -> DataType {
    match (kind, entry_types(kind)) {
        (List(item), _) => list(with_leaves(item.data_type(), leaf)),
        (Struct(fields), _) => {
            Struct(fields.iter().map(|own| field(own.name(), with_leaves(own.data_type(), leaf))).collect())
        }
        (_, Some((key, value))) => map(with_leaves(key, leaf), with_leaves(value, leaf)),
        _ => leaf(kind),
    }
}

/// Without formats, and with the names that functions give to the parts of lists and maps.
pub fn plain(kind: &DataType) -> DataType {
    with_leaves(kind, &DataType::clone)
}

/// What has only ever been null becomes a string.
pub fn settled(kind: &DataType) -> DataType {
    with_leaves(kind, &|leaf| if *leaf == Null { Utf8 } else { leaf.clone() })
}

/// The precision and scale that hold every value of an exact number.
pub(crate) fn digits(kind: &DataType) -> Option<(u8, i8)> {
    match *kind {
        Int8 => Some((3, 0)),
        Int16 => Some((5, 0)),
        Int32 => Some((10, 0)),
        Int64 => Some((20, 0)),
        Decimal128(precision, scale) => Some((precision, scale)),
        _ => None,
    }
}

/// The narrowest type that holds both, as for the branches of an `iif`.
pub fn common(left: &DataType, right: &DataType) -> Option<DataType> {
    const WIDTHS: [DataType; 6] = [Int8, Int16, Int32, Int64, Float32, Float64];
    let width = |kind| WIDTHS.iter().position(|own| own == kind);
    Some(match (left, right) {
        _ if left == right => left.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Decimal128(..), other) | (other, Decimal128(..)) if other.is_numeric() => {
            let Some(((p1, s1), (p2, s2))) = digits(left).zip(digits(right)) else { return Some(Float64) };
            let (whole, scale) = ((p1 as i8 - s1).max(p2 as i8 - s2), s1.max(s2));
            Decimal128(((whole + scale) as u8).min(MOST_DIGITS), scale.min(MOST_DIGITS as i8 - whole))
        }
        _ if left.is_numeric() && right.is_numeric() => WIDTHS[width(left)?.max(width(right)?)].clone(),
        (Date32, Timestamp(..)) | (Timestamp(..), Date32) => TIMESTAMP,
        (Utf8, other) | (other, Utf8) if !other.is_nested() => Utf8,
        (List(one), List(other)) => list(common(one.data_type(), other.data_type())?),
        (Struct(one), Struct(other)) => {
            let mut fields: Vec<Field> = one.iter().map(|own| own.as_ref().clone()).collect();
            for own in other {
                match position(one, own.name()) {
                    Some(at) => {
                        fields[at] = field(one[at].name(), common(one[at].data_type(), own.data_type())?)
                    }
                    None => fields.push(own.as_ref().clone()),
                }
            }
            Struct(fields.into())
        }
        _ => {
            let (one, other) = (entry_types(left)?, entry_types(right)?);
            map(common(one.0, other.0)?, common(one.1, other.1)?)
        }
    })
}
