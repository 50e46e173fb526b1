//! How each interim type is carried in an Arrow field.

use std::sync::LazyLock;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{ArrowError, DataType, Field, UnionFields, UnionMode};

use crate::batch::MOST_COLUMNS;
use crate::types::{Digits, InterimType};

/// The unscaled value, little-endian, then the scale.
pub(crate) const DECIMAL_WIDTH: usize = 17;
/// The ticks in UTC, then the offset in minutes, both little-endian.
pub(crate) const OFFSET_WIDTH: usize = 10;

/// Every type that a single value can have. A position here is a type id in a `Mixed` column.
pub(crate) const MEMBERS: [InterimType; 21] = {
    use InterimType::*;
    [
        Null,
        Boolean,
        SByte,
        Byte,
        Int16,
        UInt16,
        Int32,
        UInt32,
        Int64,
        UInt64,
        Single,
        Double,
        Decimal(None),
        String,
        Bytes,
        Guid,
        Date,
        DateTime,
        DateTimeOffset,
        TimeSpan,
        Json,
    ]
};

pub(crate) static MEMBER_FIELDS: LazyLock<UnionFields> =
    LazyLock::new(|| UnionFields::from_fields(MEMBERS.map(|kind| kind.field(kind.name()))));

/// A column that cannot be built or read. Few of the causes lie in users' data.
#[derive(Debug, thiserror::Error)]
pub enum ColumnError {
    #[error("The column '{name}' has the Arrow type {data_type}, which carries no interim type.")]
    UnknownType { name: String, data_type: DataType },
    #[error("A column of type {} cannot hold a value of type {}.", column.name(), value.name())]
    WrongType { column: InterimType, value: InterimType },
    #[error("A value does not fit a decimal of {} digits, {} of them after the point.", .0.precision, .0.scale)]
    TooManyDigits(Digits),
    #[error("A duration is too long to be merged with those that count nanoseconds.")]
    TimeOutOfRange,
    #[error("{0}")]
    Unreadable(String),
    #[error(
        "The column '{0}' has a number of over 38 digits, and files differ in its type. Map it as String."
    )]
    TooWide(String),
    #[error("One column of a batch holds more than 2 GiB.")]
    TooLarge,
    #[error(
        "With '{0}', the records have more than {MOST_COLUMNS} different columns. Give the Copy a mapping, or a JSON sink."
    )]
    TooMany(String),
    #[error("The column '{0}' appears twice in one row. Rename one of them.")]
    Repeated(String),
    #[error("The column '{0}' is not in the schema that was settled for these rows.")]
    NotInSchema(String),
    #[error("A batch is malformed: {0}.")]
    Arrow(#[from] ArrowError),
}

pub(crate) fn with_extension(field: Field, name: &str, metadata: &str) -> Field {
    let pairs = [(EXTENSION_TYPE_NAME_KEY, name), (EXTENSION_TYPE_METADATA_KEY, metadata)];
    field.with_metadata(pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

impl InterimType {
    /// A nullable field of this type.
    pub fn field(self, name: impl Into<String>) -> Field {
        let field = Field::new(name, self.data_type(), true);
        match self.extension() {
            Some(extension) => with_extension(field, extension, ""),
            None => field,
        }
    }

    pub fn of(field: &Field) -> Result<Self, ColumnError> {
        let kind = match *field.data_type() {
            DataType::Decimal128(precision, scale) => {
                u8::try_from(scale).ok().map(|scale| Self::Decimal(Some(Digits { precision, scale })))
            }
            DataType::Union(ref members, UnionMode::Dense) => {
                (*members == *MEMBER_FIELDS).then_some(Self::Mixed)
            }
            ref data_type => {
                let extension = field.extension_type_name();
                MEMBERS
                    .into_iter()
                    .find(|kind| kind.extension() == extension && kind.data_type() == *data_type)
                    .or_else(|| crate::storage::kind_of(field))
            }
        };
        kind.ok_or_else(|| ColumnError::UnknownType {
            name: field.name().clone(),
            data_type: field.data_type().clone(),
        })
    }

    /// Data Factory's name for the type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "Boolean",
            Self::SByte => "SByte",
            Self::Byte => "Byte",
            Self::Int16 => "Int16",
            Self::UInt16 => "UInt16",
            Self::Int32 => "Int32",
            Self::UInt32 => "UInt32",
            Self::Int64 => "Int64",
            Self::UInt64 => "UInt64",
            Self::Single => "Single",
            Self::Double => "Double",
            Self::Decimal(_) => "Decimal",
            Self::String => "String",
            Self::Bytes => "Byte[]",
            Self::Guid => "Guid",
            Self::Date => "Date",
            Self::DateTime => "DateTime",
            Self::DateTimeOffset => "DateTimeOffset",
            Self::TimeSpan => "TimeSpan",
            Self::Json => "Json",
            Self::Mixed => "Mixed",
            Self::Null => "Null",
        }
    }

    /// The names that a definition may use.
    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        MEMBERS[1..].iter().map(|kind| kind.name())
    }

    /// The type that a definition names, in any letter case. `Mixed` and `Null` cannot be named.
    pub fn from_name(name: &str) -> Option<Self> {
        let name = name.trim();
        let alias = [
            ("ByteArray", Self::Bytes),
            ("Binary", Self::Bytes),
            ("Time", Self::TimeSpan),
            // JSON's own names, which the editor writes for a JSON source.
            ("Integer", Self::Int64),
            ("Number", Self::Decimal(None)),
        ];
        let mut known = MEMBERS[1..].iter().map(|&kind| (kind.name(), kind)).chain(alias);
        known.find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, kind)| kind)
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::SByte => DataType::Int8,
            Self::Byte => DataType::UInt8,
            Self::Int16 => DataType::Int16,
            Self::UInt16 => DataType::UInt16,
            Self::Int32 => DataType::Int32,
            Self::UInt32 => DataType::UInt32,
            Self::Int64 | Self::DateTime | Self::TimeSpan => DataType::Int64,
            Self::UInt64 => DataType::UInt64,
            Self::Single => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(Some(digits)) => DataType::Decimal128(digits.precision, digits.scale as i8),
            Self::Decimal(None) => DataType::FixedSizeBinary(DECIMAL_WIDTH as i32),
            Self::String | Self::Json => DataType::Utf8,
            Self::Bytes => DataType::Binary,
            Self::Guid => DataType::FixedSizeBinary(16),
            Self::Date => DataType::Date32,
            Self::DateTimeOffset => DataType::FixedSizeBinary(OFFSET_WIDTH as i32),
            Self::Mixed => DataType::Union(MEMBER_FIELDS.clone(), UnionMode::Dense),
            Self::Null => DataType::Null,
        }
    }

    pub(crate) fn extension(self) -> Option<&'static str> {
        match self {
            Self::Decimal(None) => Some("gristmill.decimal"),
            Self::Guid => Some("gristmill.guid"),
            Self::DateTime => Some("gristmill.date_time"),
            Self::DateTimeOffset => Some("gristmill.date_time_offset"),
            Self::TimeSpan => Some("gristmill.time_span"),
            Self::Json => Some("arrow.json"),
            _ => None,
        }
    }
}
