//! The settings of delimited text. A legacy dataset has other defaults.

use gristmill_definitions::description::{FormatDescription, Kind, Setting};

use crate::settings::{
    COMPRESSION, ENCODING, LEGACY_FORMAT, SINK, SINK_OF_ROWS, SOURCE, format_settings, legacy_format,
};

pub(super) static DESCRIPTION: FormatDescription = FormatDescription {
    dataset_type: "DelimitedText",
    legacy_type: Some("TextFormat"),
    help: "Files of delimited text, such as CSV.",
    dataset: &[LAYOUT, &[QUOTE.default("\""), ESCAPE.default("\\"), NULL.default("")], ENCODING, COMPRESSION],
    legacy: &[
        LEGACY_FORMAT,
        &[legacy_format(&[LAYOUT, &[QUOTE, ESCAPE, NULL, EMPTY_AS_NULL.default("true")], ENCODING])],
        COMPRESSION,
    ],
    source: Some(&[SOURCE, READING]),
    sink: Some(&[SINK, SINK_OF_ROWS, WRITING]),
};

const LINES: Kind = Kind::Integer(0, i64::MAX);
const SKIP_LINES: Setting =
    Setting::new("skipLineCount", LINES, "How many lines at a file's start are not read.");
const QUOTE: Setting = Setting::text("quoteChar", "The character around a value. Empty text means none.");
const ESCAPE: Setting =
    Setting::text("escapeChar", "The character before a quote within a value. Empty text means none.");
const NULL: Setting = Setting::text("nullValue", "The text that stands for null.");
const EMPTY_AS_NULL: Setting = Setting::new("treatEmptyAsNull", Kind::Flag, "Reads an empty field as null.");

const LAYOUT: &[Setting] = &[
    Setting::text(
        "columnDelimiter",
        "What is between columns. Without it, a comma or what the file plainly has.",
    ),
    Setting::text(
        "rowDelimiter",
        "What ends a row. Without it, any line break is read, and CRLF is written.",
    ),
    Setting::flag("firstRowAsHeader", false, "Whether the first row names the columns."),
    SKIP_LINES,
];

const READING: &[Setting] = &[
    format_settings(&[&[SKIP_LINES]]),
    Setting::new("skipHeaderLineCount", LINES, "The older form of 'skipLineCount'."),
    EMPTY_AS_NULL,
];

const WRITING: &[Setting] = &[
    format_settings(&[&[Setting::flag(
        "quoteAllText",
        true,
        "Quotes all text, and not only what needs it.",
    )]]),
    Setting::flag("blobWriterAddHeader", false, "The older form of 'firstRowAsHeader'."),
];
