//! Brings rows into the types that a format has, and gives back those that do not fit them.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use gristmill_connector_api::{Encoded, Error, Meter, Result};
use gristmill_rows::{Column, ColumnError, Failures, InterimType, RejectedRow, Rows, Storage, assemble};

use super::decimals::Extent;
use crate::Spool;
use crate::compression::Output;
use crate::format::{FormatWriter, WriteRequest, misencoded};

/// A format with its settings for writing.
pub(crate) trait TypedFormat {
    const NAME: &str;
    /// Whether every value fits it, once its decimals have digits enough.
    const HOLDS_ALL: bool = false;
    type File;

    /// The column in a type that the format has. Each of the `failures` is whole sentences.
    fn column(
        field: &Field,
        array: &ArrayRef,
        rules: Rules,
        failures: &mut Failures,
    ) -> Result<(Field, ArrayRef)>;

    fn open(&self, output: Output, schema: SchemaRef) -> Result<Self::File>;

    fn write(file: &mut Self::File, batch: &RecordBatch) -> Result<()>;

    fn write_encoded(_file: &mut Self::File, _encoded: &Encoded) -> Result<()> {
        Err(misencoded())
    }

    fn finish(file: Self::File) -> Result<()>;
}

/// For one column.
#[derive(Clone, Copy, Default)]
pub(crate) struct Rules {
    pub extent: Extent,
    pub allows_truncation: bool,
}

/// How much of a file waits on disk, so that its decimals can show how many digits they need.
const LOOK_AHEAD: usize = 256 << 20;

pub(crate) struct Writer<F: TypedFormat> {
    /// One for each column.
    extents: Vec<Extent>,
    /// The first rows and their size, while a column's digits are open.
    held: Option<(Spool, usize)>,
    /// How many of them have been rejected. The digits hold them all, so no more will be.
    told: usize,
    format: F,
    /// Until the first batch that has columns opens the file on it.
    output: Output,
    file: Option<(F::File, SchemaRef)>,
    allows_truncation: bool,
}

impl<F: TypedFormat> Writer<F> {
    pub fn new(format: F, WriteRequest { output, allows_truncation }: WriteRequest) -> Self {
        Self { extents: Vec::new(), held: None, told: 0, format, output, file: None, allows_truncation }
    }

    /// The file with its schema, which is this one if it is not yet open.
    fn take_file(&mut self, schema: SchemaRef) -> Result<(F::File, SchemaRef)> {
        self.file.take().map(Ok).unwrap_or_else(|| {
            let output = std::mem::replace(&mut self.output, Box::new(io::sink()));
            Ok((self.format.open(output, schema.clone())?, schema))
        })
    }

    fn append(&mut self, batch: &RecordBatch) -> Result<()> {
        let file = self.take_file(batch.schema())?;
        let (file, first) = self.file.insert(file);
        let mut pairs = first.fields().iter().zip(batch.schema_ref().fields());
        if let Some((changed, _)) = pairs.find(|(first, now)| first.data_type() != now.data_type()) {
            let name = changed.name();
            let message = format!(
                "The column '{name}' changes its type within the file. Give it a type in the mapping."
            );
            return Err(Error::user("TypeConversionFailure", message));
        }
        F::write(file, batch)
    }

    fn release(&mut self) -> Result<()> {
        let Some((spool, _)) = self.held.take() else { return Ok(()) };
        let mut told = self.told;
        spool.drain(&Meter::default(), |rows| {
            let mut rejected = self.encode(&rows)?;
            let untold = told.checked_sub(rejected.len()).map(|rest| told = rest).is_none();
            rejected.pop().filter(|_| untold).map_or(Ok(()), |row| Err(row.error.into()))
        })
    }

    /// The rows that fit, in the format's types, and the others.
    fn convert(&self, rows: &Rows) -> Result<(RecordBatch, Vec<RejectedRow>)> {
        let mut rejected = BTreeMap::new();
        let columns = rows.batch.schema_ref().fields().iter().zip(rows.batch.columns());
        let columns = columns.zip(&self.extents).map(|((field, array), &extent)| {
            let (rules, mut failures) =
                (Rules { extent, allows_truncation: self.allows_truncation }, Failures::new());
            let column = F::column(field, array, rules, &mut failures);
            for (row, message) in failures {
                let reject = || rows.reject(row, Some(field.name()), "TypeConversionFailure", message);
                rejected.entry(row).or_insert_with(reject);
            }
            column
        });
        let mut batch = assemble(columns.collect::<Result<Vec<_>>>()?, rows.len())?;
        if !rejected.is_empty() {
            let kept: BooleanArray = (0..rows.len()).map(|row| Some(!rejected.contains_key(&row))).collect();
            batch = arrow_select::filter::filter_record_batch(&batch, &kept).map_err(ColumnError::from)?;
        }
        Ok((batch, rejected.into_values().collect()))
    }

    fn encode(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        if rows.batch.num_columns() == 0 {
            let message =
                format!("The row has no columns, which {} cannot hold. Give the Copy a mapping.", F::NAME);
            return Ok((0..rows.len())
                .map(|row| rows.reject(row, None, "InvalidColumn", &message))
                .collect());
        }
        let (batch, rejected) = self.convert(rows)?;
        self.append(&batch).map(|()| rejected)
    }
}

impl<F: TypedFormat> FormatWriter for Writer<F> {
    fn write(&mut self, rows: &Rows) -> Result<Vec<RejectedRow>> {
        let fields = rows.batch.schema_ref().fields();
        self.extents.resize(fields.len(), Extent::default());
        let is_open = |field: &Field| {
            InterimType::of(field).is_ok_and(|kind| kind == InterimType::Decimal(None))
                && Storage::of(field) == Storage::Interim
        };
        if self.file.is_some() || !fields.iter().any(|field| is_open(field)) {
            return self.encode(rows);
        }
        for ((field, array), extent) in fields.iter().zip(rows.batch.columns()).zip(&mut self.extents) {
            if is_open(field) {
                extent.add(&Column::new(field, array)?, rows.len());
            }
        }
        // The rows that do not fit are told of now, and left out when the others are released.
        let rejected = if F::HOLDS_ALL { Vec::new() } else { self.convert(rows)?.1 };
        self.told += rejected.len();
        let (mut spool, size) = self.held.take().map_or_else(|| Spool::new().map(|new| (new, 0)), Ok)?;
        spool.push(rows)?;
        let (_, size) = self.held.insert((spool, size + rows.batch.get_array_memory_size()));
        if *size > LOOK_AHEAD { self.release() } else { Ok(()) }.map(|()| rejected)
    }

    fn write_encoded(&mut self, encoded: &Encoded) -> Result<()> {
        F::write_encoded(&mut self.file.as_mut().ok_or_else(misencoded)?.0, encoded)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.release()?;
        F::finish(self.take_file(Arc::new(Schema::empty()))?.0)
    }
}
