//! How the columns of a file that is written are declared in its footer.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use gristmill_rows::Storage;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use super::annotation::Annotation;
use super::schema::{leaves, with_leaves, with_members};

pub(super) struct Declaration {
    /// What the library encodes. It has 12-byte binaries where the file has INT96.
    pub encoded: SchemaDescriptor,
    pub declared: TypePtr,
    /// One for each leaf.
    pub annotations: Vec<Annotation>,
}

impl Declaration {
    pub fn of(schema: &Schema) -> Result<Self> {
        let plain = ArrowSchemaConverter::new().convert(schema)?.root_schema_ptr();
        let root = Field::new("", DataType::Struct(schema.fields().clone()), false);
        Ok(Self {
            encoded: SchemaDescriptor::new(declare(&plain, &root, false)?),
            declared: declare(&plain, &root, true)?,
            annotations: leaves(&root).into_iter().map(Annotation::of).collect(),
        })
    }
}

/// `plain` is the library's type for `field`.
fn declare(plain: &TypePtr, field: &Field, with_int96: bool) -> Result<TypePtr> {
    let (annotation, info) = (Annotation::of(field), plain.get_basic_info());
    let logical = annotation.logical_type(info.logical_type_ref());
    if let Type::PrimitiveType { physical_type, type_length, .. } = **plain {
        let builder =
            |physical| Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition());
        let declared = match logical {
            Some(_) => builder(physical_type).with_logical_type(logical),
            None if annotation.is_int96() && with_int96 => builder(PhysicalType::INT96),
            None if annotation.is_interval() => {
                builder(physical_type).with_length(type_length).with_converted_type(ConvertedType::INTERVAL)
            }
            None => return Ok(plain.clone()),
        };
        return declared.build().map(Arc::new);
    }
    let members = plain.get_fields().iter().enumerate().map(|(index, member)| match field.data_type() {
        DataType::Struct(fields) => declare(member, &fields[index], with_int96),
        DataType::Map(entry, _) => declare(member, entry, with_int96),
        // Parquet has a repeated group between a list and its item.
        DataType::List(item) => {
            with_members(member, vec![declare(&member.get_fields()[0], item, with_int96)?], None)
        }
        _ => Ok(member.clone()),
    });
    with_members(plain, members.collect::<Result<_>>()?, logical)
}

/// Parquet has no type for a duration and no place for a zone. Arrow's readers take both from this note.
pub(super) fn note_for_arrow(schema: &Schema) -> Option<Schema> {
    let mut is_needed = false;
    let note = with_leaves(schema, &mut |_, leaf| {
        let (annotation, mut leaf) = (Annotation::of(leaf), leaf.clone());
        is_needed |= match leaf.data_type() {
            DataType::Duration(_) => true,
            DataType::Timestamp(_, Some(zone)) => zone.as_ref() != "UTC",
            _ => annotation.is_utc(),
        };
        if annotation.is_int96() {
            leaf.set_data_type(DataType::Timestamp(
                TimeUnit::Nanosecond,
                annotation.is_utc().then(|| "UTC".into()),
            ));
        }
        leaf.metadata_mut().remove(Storage::ANNOTATION_KEY);
        leaf
    });
    is_needed.then_some(note)
}

/// The metadata of an `encoded` chunk, as that of the `declared` column. It has no statistics.
pub(super) fn redeclare(
    encoded: &ColumnChunkMetaData,
    declared: ColumnDescPtr,
) -> ColumnChunkMetaDataBuilder {
    ColumnChunkMetaData::builder(declared)
        .set_compression_codec(encoded.compression_codec())
        .set_encodings_mask(*encoded.encodings_mask())
        .set_total_compressed_size(encoded.compressed_size())
        .set_total_uncompressed_size(encoded.uncompressed_size())
        .set_num_values(encoded.num_values())
        .set_data_page_offset(encoded.data_page_offset())
        .set_dictionary_page_offset(encoded.dictionary_page_offset())
}
