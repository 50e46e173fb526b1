//! The groups of settings that several formats have.

use gristmill_definitions::description::{Kind, Setting, Settings};

const TYPE: &[Setting] = &[Setting::text("type", "The dataset decides the format.").ignored()];

/// The `formatSettings` of a source or a sink.
pub(crate) const fn format_settings(members: Settings) -> Setting {
    Setting::object("formatSettings", "How the format is read or written.", members)
}

/// The `format` of a legacy dataset.
pub(crate) const fn legacy_format(members: Settings) -> Setting {
    Setting::object("format", "The files' format. Without one they are text, or bytes beside bytes.", members)
}

/// In every legacy dataset.
pub(crate) const LEGACY_FORMAT: &[Setting] = &[legacy_format(&[&[
    Setting::text("type", "The format's name, such as TextFormat.").required(),
    Setting::text("serializer", "Only Hive uses it.").ignored(),
    Setting::text("deserializer", "Only Hive uses it.").ignored(),
]])];

/// In a dataset that is named after its format.
pub(crate) const NO_LEGACY_FORMAT: &[Setting] =
    &[Setting::new("format", Kind::Any, "As in Data Factory, the dataset's 'type' decides the format.")
        .noted()];

const ONLY_TEXT: &str = "It concerns only delimited text.";

/// A legacy source or sink has these, whatever its dataset's format.
pub(crate) const OF_TEXT_SOURCES: &[Setting] = &[
    Setting::new("treatEmptyAsNull", Kind::Flag, ONLY_TEXT).ignored(),
    Setting::new("skipHeaderLineCount", Kind::COUNT, ONLY_TEXT).ignored(),
];
pub(crate) const OF_TEXT_SINKS: &[Setting] =
    &[Setting::new("blobWriterAddHeader", Kind::Flag, ONLY_TEXT).ignored()];

/// In every source.
pub(crate) const SOURCE: &[Setting] = &[format_settings(&[
    TYPE,
    &[Setting::object("compressionProperties", "How an archive is unpacked.", &[TYPE, ARCHIVE])],
])];

const ARCHIVE: &[Setting] = &[
    Setting::flag(
        "preserveZipFileNameAsFolder",
        true,
        "Puts a zip's files in a folder that is named after it.",
    ),
    Setting::flag(
        "preserveCompressionFileNameAsFolder",
        true,
        "Puts a tar's files in a folder that is named after it.",
    ),
];

/// In every sink.
pub(crate) const SINK: &[Setting] = &[format_settings(&[TYPE])];

/// In the sink of every format of rows.
pub(crate) const SINK_OF_ROWS: &[Setting] = &[format_settings(&[&[
    Setting::text("fileExtension", "The extension of the files that the copy names."),
    Setting::new("maxRowsPerFile", Kind::Integer(1, i64::MAX), "Starts a new file after this many rows."),
    Setting::text("fileNamePrefix", "With 'maxRowsPerFile', the start of each file's name."),
]])];

pub(crate) const ENCODING: &[Setting] =
    &[Setting::text("encodingName", "The text's encoding. Without it, UTF-8 with no byte order mark.")];

const CODECS: Kind = Kind::Choice(&["none", "gzip", "bzip2", "deflate", "ZipDeflate", "Tar", "TarGzip"]);
const LEVELS: Kind = Kind::Choice(&["Optimal", "Fastest"]);

/// In the dataset of a format that does not compress itself. Neither spelling has a default, which
/// would hide the other.
pub(crate) const COMPRESSION: &[Setting] = &[
    Setting::new("compressionCodec", CODECS, "How the files are compressed or archived."),
    Setting::new("compressionLevel", LEVELS, "Whether a sink favours size, as by default, or speed."),
    Setting::object(
        "compression",
        "The other spelling of 'compressionCodec' and 'compressionLevel'.",
        &[&[
            Setting::new("type", CODECS, "How the files are compressed or archived."),
            Setting::new("level", LEVELS, "Whether a sink favours size, as by default, or speed."),
        ]],
    ),
];
