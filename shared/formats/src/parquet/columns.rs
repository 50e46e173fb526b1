//! Turns the columns that the library reads into those of rows. Most stay as they are.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema};
use gristmill_connector_api::{Error, Result};
use gristmill_rows::{
    ColumnError, Failures, InterimType, Origin, adopt, find_out_of_range, map_leaves, mark_unreadable,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::FileMetaData;

use super::annotation::{Annotation, Entries, annotate};
use super::{int96, schema};

/// One of a file's own columns.
pub(super) struct FileColumn {
    /// Its leaves' positions among Parquet's columns.
    pub positions: Range<usize>,
    leaves: Vec<Leaf>,
    /// For a nested column: what is said of it as a whole.
    annotation: Option<String>,
}

enum Leaf {
    /// DateTime, or DateTimeOffset where Arrow's note gives it a zone.
    Int96(InterimType),
    Annotated(Option<String>),
}

impl FileColumn {
    /// One for each field of the file's `schema`.
    pub fn all(schema: &Schema, file: &FileMetaData) -> Vec<Self> {
        let (parquet, entries, mut end) = (file.schema_descr(), Entries::of(file), 0);
        let column = |field: &Field| {
            let own = schema::leaves(field);
            let positions = end..end + own.len();
            end = positions.end;
            let leaves = own.iter().zip(&parquet.columns()[positions.clone()]).map(|(leaf, column)| {
                match (column.physical_type(), leaf.data_type()) {
                    (PhysicalType::INT96, DataType::Timestamp(_, None)) => Leaf::Int96(InterimType::DateTime),
                    (PhysicalType::INT96, DataType::Timestamp(..)) => {
                        Leaf::Int96(InterimType::DateTimeOffset)
                    }
                    _ if field.data_type().is_nested() => {
                        Leaf::Annotated(Annotation::read(column.self_type(), &entries).text())
                    }
                    _ => Leaf::Annotated(
                        Annotation::read(column.self_type(), &entries)
                            .with_geo(field.name(), &entries)
                            .text(),
                    ),
                }
            });
            let group = (!positions.is_empty()).then(|| parquet.get_column_root(positions.start));
            let annotation = group
                .filter(|group| group.is_group())
                .and_then(|group| Annotation::read(group, &entries).with_geo(field.name(), &entries).text());
            Self { leaves: leaves.collect(), positions, annotation }
        };
        schema.fields().iter().map(AsRef::as_ref).map(column).collect()
    }

    pub fn convert(&self, field: &Field, array: &ArrayRef, origin: &Origin) -> Result<(Field, ArrayRef)> {
        let message = |(row, cause): &(usize, String), remedy: &str| {
            format!("{}: {cause}. {remedy}.", origin.place(*row, Some(field.name())))
        };
        let (mut leaves, mut failures) = (self.leaves.iter(), Failures::new());
        let converted =
            map_leaves(field, array, &mut failures, &mut |leaf, array, failures| match leaves.next() {
                Some(Leaf::Int96(kind)) => int96::decode(*kind, array.as_fixed_size_binary(), failures),
                Some(Leaf::Annotated(text)) => adopt(&annotate(leaf.clone(), text.as_ref()), array, failures),
                None => Err(ColumnError::NotInSchema(leaf.name().clone())),
            });
        let refusal = |message| Error::user("ParquetNotSupportedType", message);
        let (field, array) = converted.map_err(|error| match error {
            ColumnError::UnknownType { data_type, .. } => refusal(format!(
                "The column '{}' of '{}' has the type {data_type}, which Gristmill cannot read. {LEAVE_OUT}.",
                field.name(),
                origin.name
            )),
            ColumnError::Arrow(cause) => super::reader::damaged(&origin.name, &cause),
            other => other.into(),
        })?;
        if let Some(first) = failures.iter().min() {
            return Err(refusal(message(first, LEAVE_OUT)));
        }
        map_leaves(&field, &array, &mut failures, &mut |leaf, array, failures| {
            find_out_of_range(array, failures);
            Ok((leaf.clone(), array.clone()))
        })?;
        let mut field = annotate(field.with_nullable(true), self.annotation.as_ref());
        if let Some(first) = failures.iter().min() {
            mark_unreadable(
                &mut field,
                message(first, &format!("{LEAVE_OUT}, or copy it to Parquet as it is")),
            );
        }
        Ok((field, array))
    }
}

const LEAVE_OUT: &str = "Leave the column out of the mapping";
