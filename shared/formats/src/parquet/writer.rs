//! Writes rows as Parquet, in types that every reader knows.

use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, SchemaRef};
use gristmill_connector_api::{Encoded, Error, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{Column, ColumnError, Failures, InterimType, Storage, map_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;

use super::groups::Groups;
use super::int96;
use crate::compression::Output;
use crate::format::misencoded;
use crate::typed::{self, Rules, TypedFormat};
use crate::write::unwritable;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Codec(pub Compression);

impl Codec {
    pub fn from_settings(dataset: &Properties) -> Self {
        let codecs = [
            ("snappy", Compression::SNAPPY),
            ("gzip", Compression::GZIP(Default::default())),
            ("none", Compression::UNCOMPRESSED),
            ("lz4", Compression::LZ4_RAW),
            ("zstd", Compression::ZSTD(Default::default())),
            ("brotli", Compression::BROTLI(Default::default())),
        ];
        Self(dataset.choice("compressionCodec", &codecs).unwrap_or(Compression::SNAPPY))
    }
}

pub(super) fn failure(error: ParquetError) -> Error {
    unwritable(match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

impl TypedFormat for Codec {
    const NAME: &str = "Parquet";
    const HOLDS_ALL: bool = true;
    type File = Groups;

    fn column(
        field: &Field,
        array: &ArrayRef,
        rules: Rules,
        failures: &mut Failures,
    ) -> Result<(Field, ArrayRef)> {
        Ok(map_leaves(field, array, failures, &mut |leaf, array, failures| {
            standard(leaf, array, rules, failures)
        })?)
    }

    fn open(&self, output: Output, schema: SchemaRef) -> Result<Groups> {
        Groups::new(output, schema, self.0).map_err(failure)
    }

    fn write(file: &mut Groups, batch: &RecordBatch) -> Result<()> {
        file.write(batch).map_err(failure)
    }

    fn write_encoded(file: &mut Groups, encoded: &Encoded) -> Result<()> {
        file.append(encoded.content.downcast_ref().ok_or_else(misencoded)?).map_err(failure)
    }

    fn finish(mut file: Groups) -> Result<()> {
        file.finish().map(drop).map_err(failure)
    }
}

/// A leaf in a type that Parquet has.
fn standard(
    field: &Field,
    array: &ArrayRef,
    rules: Rules,
    failures: &mut Failures,
) -> Result<(Field, ArrayRef), ColumnError> {
    use InterimType::{DateTime, DateTimeOffset, Decimal, Guid, Mixed, Null, TimeSpan};
    let (name, kind, storage) = (field.name(), InterimType::of(field)?, Storage::of(field));
    let is_lacking =
        matches!(kind, DateTime | DateTimeOffset | Decimal(None) | Guid | TimeSpan | Null | Mixed);
    if !is_lacking || matches!(storage, Storage::Arrow(..)) {
        return Ok((storage.field(kind, name), array.clone()));
    }
    let column = Column::new(field, array)?;
    let cells = (0..array.len()).map(|row| column.cell(row));
    let array: ArrayRef = match kind {
        DateTime | DateTimeOffset => {
            return Ok((int96::field(name, kind == DateTimeOffset), Arc::new(int96::encode(cells)?)));
        }
        Decimal(_) => rules.extent.encode(cells, rules.allows_truncation, failures)?,
        // Parquet's TIME ends at midnight, and Data Factory writes GUIDs as text.
        _ => typed::texts(cells),
    };
    Ok((Field::new(name, array.data_type().clone(), true), array))
}
