//! A query whose every column can be decoded.

use bytes::Bytes;
use gristmill_connector_api::Result;
use gristmill_rows::{Cell, InterimType};
use gristmill_sql::source::{Decoder, refuse_duplicate_names};
use tokio_postgres::Statement;
use tokio_postgres::types::Type;

use super::copy_rows::Fields;
use super::decode::{self, Raw};

pub(super) struct Query {
    pub text: String,
    pub columns: Vec<QueryColumn>,
}

pub(super) struct QueryColumn {
    pub name: String,
    /// What `text` gives for it.
    pub wire: Type,
    pub kind: InterimType,
}

pub(super) const UNREADABLE: &str = "The value is infinite, NaN, outside the years 1 to 9999 or longer than 38 digits. Select the column as text: column::text.";

impl Query {
    /// `prepared` is `text`, prepared. Types without an interim type are selected as their own text.
    pub fn new(text: &str, prepared: &Statement) -> Result<Self> {
        refuse_duplicate_names(prepared.columns().iter().map(|column| column.name()))?;
        let (mut columns, mut selected, mut casts) = (Vec::<QueryColumn>::new(), Vec::new(), false);
        for (index, column) in prepared.columns().iter().enumerate() {
            let name = column.name().to_owned();
            let (cast, wire, kind) = match decode::interim(column.type_(), column.type_modifier()) {
                Some(kind) => ("", column.type_().clone(), kind),
                None if *column.type_() == Type::MONEY => {
                    ("::numeric", Type::NUMERIC, InterimType::Decimal(None))
                }
                None => ("::text", Type::TEXT, InterimType::String),
            };
            casts |= !cast.is_empty();
            selected.push((format!("c{index}"), format!("c{index}{cast}")));
            columns.push(QueryColumn { name, wire, kind });
        }
        let (names, values): (Vec<_>, Vec<_>) = selected.into_iter().unzip();
        let wrapped = || {
            format!(
                "WITH gristmill_rows ({}) AS ({text}\n) SELECT {} FROM gristmill_rows",
                names.join(", "),
                values.join(", ")
            )
        };
        Ok(Self { text: if casts { wrapped() } else { text.to_owned() }, columns })
    }
}

impl Decoder for Query {
    type Row = Bytes;

    const UNREADABLE: &'static str = UNREADABLE;

    fn decode<'a>(
        &self,
        row: &'a Self::Row,
        wanted: &[bool],
        cells: &mut Vec<Option<Cell<'a>>>,
    ) -> Result<usize> {
        let (mut fields, mut bytes) = (Fields::of(row, self.columns.len())?, 0);
        for (column, &is_wanted) in self.columns.iter().zip(wanted) {
            let value = fields.take()?;
            if is_wanted {
                bytes += value.map_or(0, <[u8]>::len);
                // It is built in its place, since a copy would wait for the stores that built it.
                let place = cells.push_mut(None);
                *place = column.cell(value.map(Raw));
            }
        }
        Ok(bytes)
    }
}

impl QueryColumn {
    /// `None` if it is [`UNREADABLE`].
    #[inline(always)]
    pub fn cell<'a>(&self, value: Option<Raw<'a>>) -> Option<Cell<'a>> {
        value.map_or(Some(Cell::Null), |raw| decode::cell(&self.wire, raw.0))
    }
}
