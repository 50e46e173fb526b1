//! The least and greatest values of a column's pages, by which a query passes over them.

use parquet::basic::{BoundaryOrder, Type};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

/// Of a text in the footer, as the library has it.
const MOST_BYTES: usize = 64;

#[derive(Clone, PartialEq, PartialOrd)]
enum Value {
    Integer(i64),
    Double(f64),
    Text(String),
}

#[derive(Clone)]
pub(super) struct Bounds {
    least: Value,
    most: Value,
}

impl Bounds {
    pub fn integers(least: i64, most: i64) -> Self {
        Self { least: Value::Integer(least), most: Value::Integer(most) }
    }

    /// The format wants both zeros within them.
    pub fn doubles(least: f64, most: f64) -> Self {
        let or = |value: f64, zero| Value::Double(if value == 0.0 { zero } else { value });
        Self { least: or(least, -0.0), most: or(most, 0.0) }
    }

    pub fn texts(least: &str, most: &str) -> Self {
        Self { least: Value::Text(least.to_owned()), most: Value::Text(most.to_owned()) }
    }

    pub fn around(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        one.into_iter().chain(other).reduce(|one, other| Self {
            least: if other.least < one.least { other.least } else { one.least },
            most: if other.most > one.most { other.most } else { one.most },
        })
    }

    /// Each as the footer has it, and whether that is exact.
    fn stored(&self, stored: Type) -> [(Vec<u8>, bool); 2] {
        [(&self.least, cut_down as fn(&str) -> _), (&self.most, cut_up)].map(|(value, cut)| match value {
            Value::Integer(own) if stored == Type::INT32 => ((*own as i32).to_le_bytes().into(), true),
            Value::Integer(own) => (own.to_le_bytes().into(), true),
            Value::Double(own) => (own.to_le_bytes().into(), true),
            Value::Text(own) => match (own.len() > MOST_BYTES).then(|| cut(own)).flatten() {
                Some(short) => (short.into_bytes(), false),
                None => (own.as_bytes().into(), true),
            },
        })
    }
}

fn cut_down(text: &str) -> Option<String> {
    Some(text[..text.floor_char_boundary(MOST_BYTES)].to_owned())
}

/// A short text that comes after `text`, if there is one.
fn cut_up(text: &str) -> Option<String> {
    cut_down(text)?.char_indices().rev().find_map(|(at, own)| {
        let next = char::from_u32(own as u32 + 1).filter(|next| next.len_utf8() == own.len_utf8())?;
        Some(format!("{}{next}", &text[..at]))
    })
}

/// Of one chunk.
pub(super) struct Summary {
    stored: Type,
    index: ColumnIndexBuilder,
    whole: Option<Bounds>,
    last: Option<Bounds>,
    nulls: u64,
    rises: bool,
    falls: bool,
}

impl Summary {
    pub fn new(stored: Type) -> Self {
        let index = ColumnIndexBuilder::new(stored);
        Self { stored, index, whole: None, last: None, nulls: 0, rises: false, falls: false }
    }

    pub fn add_page(&mut self, bounds: Option<Bounds>, rows: usize, nulls: usize) {
        self.nulls += nulls as u64;
        let Some(bounds) = bounds else {
            // An index has no way to say that a page's values have no bounds.
            return match rows == nulls {
                true => self.index.append(true, Vec::new(), Vec::new(), nulls as i64),
                false => self.index.to_invalid(),
            };
        };
        let [(least, _), (most, _)] = bounds.stored(self.stored);
        self.index.append(false, least, most, nulls as i64);
        if let Some(last) = self.last.replace(bounds.clone()) {
            self.rises |= bounds.least > last.least || bounds.most > last.most;
            self.falls |= bounds.least < last.least || bounds.most < last.most;
        }
        self.whole = Bounds::around(self.whole.take(), Some(bounds));
    }

    pub fn finish(mut self) -> Result<(Option<Statistics>, Option<ColumnIndexMetaData>)> {
        let statistics = match self.stored {
            Type::INT32 => self.numbers(i32::from_le_bytes).into(),
            Type::INT64 => self.numbers(i64::from_le_bytes).into(),
            Type::DOUBLE => self.numbers(f64::from_le_bytes).into(),
            Type::BYTE_ARRAY => self.statistics(|bytes| Some(ByteArray::from(bytes))).into(),
            _ => return Ok((None, None)),
        };
        self.index.set_boundary_order(match (self.rises, self.falls) {
            (_, false) => BoundaryOrder::ASCENDING,
            (false, true) => BoundaryOrder::DESCENDING,
            (true, true) => BoundaryOrder::UNORDERED,
        });
        Ok((Some(statistics), self.index.valid().then(|| self.index.build()).transpose()?))
    }

    /// Old readers compare with a sign, so they may have these too.
    fn numbers<T, const N: usize>(&self, read: fn([u8; N]) -> T) -> ValueStatistics<T> {
        self.statistics(|bytes| bytes.try_into().ok().map(read)).with_backwards_compatible_min_max(true)
    }

    fn statistics<T>(&self, read: impl Fn(Vec<u8>) -> Option<T>) -> ValueStatistics<T> {
        let Some([least, most]) = self.whole.as_ref().map(|whole| whole.stored(self.stored)) else {
            return ValueStatistics::new(None, None, None, Some(self.nulls), false);
        };
        ValueStatistics::new(read(least.0), read(most.0), None, Some(self.nulls), false)
            .with_min_is_exact(least.1)
            .with_max_is_exact(most.1)
    }
}
