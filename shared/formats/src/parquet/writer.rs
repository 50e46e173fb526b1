//! Writes rows as Parquet, in types that every reader knows.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Decimal128Array, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use gristmill_connector_api::{Error, Result};
use gristmill_definitions::Properties;
use gristmill_rows::{
    Cell, Column, ColumnError, Digits, InterimType, RejectedRow, Rows, TimeStorage, assemble,
};
use parquet::basic::Compression;
use parquet::errors::ParquetError;

use super::groups::Groups;
use super::int96;
use crate::compression::Output;
use crate::write::unwritable;

/// What Data Factory gives a decimal of no stated precision.
const WIDE_DECIMAL: Digits = Digits { precision: 38, scale: 18 };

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
        let columns =
            columns.map(|(field, array)| standard(field, array, rows, self.allows_truncation, &mut rejected));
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

/// The column in a type that Parquet has.
fn standard(
    field: &Field,
    array: &ArrayRef,
    rows: &Rows,
    allows_truncation: bool,
    rejected: &mut BTreeMap<usize, RejectedRow>,
) -> Result<(Field, ArrayRef), ColumnError> {
    let column = Column::new(field, array)?;
    let (name, cells) = (column.name(), (0..rows.len()).map(|row| column.cell(row)));
    let array: ArrayRef = match column.kind() {
        _ if matches!(TimeStorage::of(field), TimeStorage::Arrow(_)) => array.clone(),
        kind @ (InterimType::DateTime | InterimType::DateTimeOffset) => {
            return Ok((
                int96::field(name, kind == InterimType::DateTimeOffset),
                Arc::new(int96::encode(cells)?),
            ));
        }
        InterimType::Decimal(None) => {
            let unscaled = cells.enumerate().map(|(row, cell)| {
                let Cell::Decimal(value) = cell else { return None };
                let exact = value.fit(WIDE_DECIMAL).filter(|(_, rounded)| allows_truncation || !rounded);
                if exact.is_none() {
                    let message = format!("{value} does not fit decimal(38,18). In the mapping, give the sink's column a 'precision' and a 'scale', or the type String.");
                    rejected.entry(row).or_insert(rows.reject(row, Some(name), "TypeConversionFailure", message));
                }
                exact.map(|(unscaled, _)| unscaled)
            });
            Arc::new(unscaled.collect::<Decimal128Array>().with_precision_and_scale(38, 18)?)
        }
        // Parquet's TIME ends at midnight, and Data Factory writes GUIDs as text.
        InterimType::Guid | InterimType::TimeSpan | InterimType::Null | InterimType::Mixed => {
            Arc::new(cells.map(|cell| (cell != Cell::Null).then(|| cell.text())).collect::<StringArray>())
        }
        kind => return Ok((kind.field(name), array.clone())),
    };
    Ok((Field::new(name, array.data_type().clone(), true), array))
}
