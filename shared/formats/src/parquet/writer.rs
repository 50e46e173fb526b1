//! Writes rows as Parquet, in types that every reader knows.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Decimal128Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use gristmill_connector_api::{Error, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{
    Cell, Column, ColumnError, Digits, Failures, InterimType, RejectedRow, Rows, Storage, assemble,
    map_leaves,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;

use super::groups::Groups;
use super::int96;
use crate::compression::Output;
use crate::write::unwritable;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Codec(Compression);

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

pub(crate) struct Writer {
    codec: Codec,
    /// Until the first batch that has columns opens the file on it.
    output: Output,
    file: Option<Groups>,
    allows_truncation: bool,
}

fn failure(error: ParquetError) -> Error {
    unwritable(match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    })
}

impl Writer {
    pub fn new(codec: Codec, output: Output, allows_truncation: bool) -> Self {
        Self { codec, output, file: None, allows_truncation }
    }

    fn open(&mut self, schema: SchemaRef) -> Result<&mut Groups> {
        let file = self.file.take().map(Ok).unwrap_or_else(|| {
            let output = std::mem::replace(&mut self.output, Box::new(io::sink()));
            Groups::new(output, schema, self.codec.0).map_err(failure)
        });
        Ok(self.file.insert(file?))
    }

    pub fn write(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        if rows.batch.num_columns() == 0 {
            let message = "The row has no columns, which Parquet cannot hold. Give the Copy a mapping.";
            return Ok((0..rows.len()).map(|row| rows.reject(row, None, "InvalidColumn", message)).collect());
        }
        let mut rejected = BTreeMap::new();
        let columns = rows.batch.schema_ref().fields().iter().zip(rows.batch.columns());
        let columns = columns.map(|(field, array)| {
            let mut failures = Failures::new();
            let column = map_leaves(field, array, &mut failures, &mut |leaf, array, failures| {
                standard(leaf, array, self.allows_truncation, failures)
            });
            for (row, message) in failures {
                let reject = || rows.reject(row, Some(field.name()), "TypeConversionFailure", message);
                rejected.entry(row).or_insert_with(reject);
            }
            column
        });
        let mut batch: RecordBatch = assemble(columns.collect::<Result<Vec<_>, ColumnError>>()?, rows.len())?;
        if !rejected.is_empty() {
            let kept: BooleanArray = (0..rows.len()).map(|row| Some(!rejected.contains_key(&row))).collect();
            batch = arrow_select::filter::filter_record_batch(&batch, &kept).map_err(ColumnError::from)?;
        }
        self.open(batch.schema())?.write(&batch).map_err(failure)?;
        Ok(rejected.into_values().collect())
    }

    pub fn finish(mut self) -> Result<()> {
        self.open(Arc::new(Schema::empty()))?.finish().map_err(failure)
    }
}

/// A leaf in a type that Parquet has.
fn standard(
    field: &Field,
    array: &ArrayRef,
    allows_truncation: bool,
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
        Decimal(_) => {
            let unscaled = cells.enumerate().map(|(row, cell)| {
                let Cell::Decimal(value) = cell else { return None };
                let exact = value.fit(Digits::WIDE).filter(|(_, rounded)| allows_truncation || !rounded);
                if exact.is_none() {
                    failures.push((row, format!("{value} does not fit decimal(38,18). In the mapping, give the sink's column a 'precision' and a 'scale', or the type String.")));
                }
                Some(exact.map_or(0, |(unscaled, _)| unscaled))
            });
            Arc::new(unscaled.collect::<Decimal128Array>().with_precision_and_scale(38, 18)?)
        }
        // Parquet's TIME ends at midnight, and Data Factory writes GUIDs as text.
        _ => Arc::new(cells.map(|cell| (cell != Cell::Null).then(|| cell.text())).collect::<StringArray>()),
    };
    Ok((Field::new(name, array.data_type().clone(), true), array))
}
