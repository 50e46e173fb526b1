//! Parquet files, in the logical types that other readers know.

mod ahead;
mod annotation;
mod arrow_files;
mod bands;
mod batch_size;
mod blocks;
mod columns;
mod declaration;
mod groups;
mod int96;
mod open_group;
mod pages;
mod passing;
mod plain;
mod reader;
mod reading;
mod schema;
mod sifting;
mod spill;
mod statistics;
mod writer;

use std::sync::Arc;

pub use arrow_files::{ParquetFile, ParquetWriter};
use gristmill_connector_api::{Gives, Result, Takes};
use gristmill_definitions::description::{FormatDescription, Kind, Setting};
use gristmill_rows::{Layout, RowShape};
use writer::Codec;

use crate::cores::Cores;
use crate::format::{FileFormat, Format, FormatReader, FormatSettings, OpenWriter, WritableFormat};
use crate::settings::{
    LEGACY_FORMAT, OF_TEXT_SINKS, OF_TEXT_SOURCES, SINK, SINK_OF_ROWS, SOURCE, format_settings,
};
use crate::{Emit, Input, ReadRequest, typed};

static DESCRIPTION: FormatDescription = FormatDescription {
    dataset_type: "Parquet",
    legacy_type: Some("ParquetFormat"),
    help: "Parquet files.",
    dataset: &[CODEC],
    legacy: &[LEGACY_FORMAT, CODEC],
    source: Some(&[SOURCE, OF_TEXT_SOURCES]),
    sink: Some(&[OF_TEXT_SINKS, SINK, SINK_OF_ROWS, V_ORDER]),
};

const V_ORDER: &[Setting] = &[format_settings(&[&[Setting::flag(
    "enableVertiParquet",
    false,
    "Fabric's V-Order only makes a file quicker for Fabric to read.",
)
.ignored()]])];

const CODEC: &[Setting] = &[
    Setting::new(
        "compressionCodec",
        Kind::Choice(&["snappy", "gzip", "none", "lz4", "zstd", "brotli"]),
        "How a sink compresses its pages.",
    )
    .default("snappy"),
    Setting::text("compressionLevel", "Each codec is used at its usual level.").ignored(),
];

pub(crate) static FORMAT: Format = Format::new(&DESCRIPTION, &Parquet, Some(&Parquet));

/// Reading and writing share them, since each core holds a row group.
static CORES: Cores = Cores::new();

struct Parquet;

impl FileFormat for Parquet {
    fn reader(&self, settings: &FormatSettings) -> Arc<dyn FormatReader> {
        // A file names its own codec.
        settings.dataset.type_properties.accept(&["compressionCodec"]);
        Arc::new(Self)
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[".parquet"]
    }

    fn compresses_itself(&self) -> bool {
        true
    }

    fn is_columnar(&self) -> bool {
        true
    }
}

impl FormatReader for Parquet {
    fn gives(&self) -> Gives {
        Gives::Rows(RowShape { layout: Layout::Columns, fixed_schema: true, named_columns: true })
    }

    fn read(&self, input: Input, request: &ReadRequest, emit: Emit) -> Result<()> {
        reading::read(input.into_random_access(request.name)?, request, emit)
    }
}

impl WritableFormat for Parquet {
    fn takes(&self) -> Takes {
        Takes::Rows(Layout::Columns)
    }

    fn extension(&self) -> &'static str {
        ".parquet"
    }

    fn writer(&self, settings: &FormatSettings) -> OpenWriter {
        let codec = Codec::from_settings(&settings.dataset.type_properties);
        Arc::new(move |request| Box::new(typed::Writer::new(codec, request)))
    }

    fn encoding(&self, settings: &FormatSettings) -> Option<String> {
        Some(passing::encoding(Codec::from_settings(&settings.dataset.type_properties).0))
    }
}

#[cfg(test)]
mod tests;
