//! The settings of a Copy's `translator`.

use gristmill_definitions::description::{Kind, Setting, Settings};

/// A Copy's `translator`.
pub const TRANSLATOR_SETTINGS: Settings = &[&[
    Setting::new("type", Kind::Choice(&["TabularTranslator"]), "The only kind of translator."),
    Setting::new(
        "mappings",
        Kind::List(&Kind::Object(&[&[
            Setting::object("source", "The column that is read.", &[COLUMN, POSITION]),
            Setting::object("sink", "The column that is written.", &[COLUMN, POSITION]),
        ]])),
        "The columns to copy. Without it, each goes through under its own name.",
    ),
    Setting::new(
        "columnMappings",
        Kind::Any,
        "An older form of 'mappings': an object of source and sink names, or text such as 'a: x, b: y'.",
    ),
    Setting::new(
        "schemaMapping",
        Kind::Any,
        "An older form of 'mappings', with paths on a side that is JSON.",
    ),
    Setting::text("collectionReference", "The path of an array in each record, whose elements become rows."),
    Setting::flag("mapComplexValuesToString", false, "Gives a record's objects and arrays as JSON text."),
    Setting::flag("typeConversion", false, "Turns on the formats in 'typeConversionSettings'."),
    Setting::object("typeConversionSettings", "How values are converted.", &[CONVERSION]),
]];

const CONVERSION: &[Setting] = &[
    Setting::new(
        "allowDataTruncation",
        Kind::Flag,
        "Lets a value lose digits to fit. Without it the overrides file decides, and else none may.",
    ),
    Setting::flag("treatBooleanAsNumber", false, "Writes true and false as 1 and 0."),
    Setting::text("culture", "How numbers and dates are spelt, such as de-DE."),
    Setting::text("dateFormat", "The .NET format of a Date."),
    Setting::text("dateTimeFormat", "The .NET format of a DateTime."),
    Setting::text("dateTimeOffsetFormat", "The .NET format of a DateTimeOffset."),
    Setting::text("timeSpanFormat", "The .NET format of a TimeSpan."),
    Setting::text("timeFormat", "A time of day is a TimeSpan here, so use 'timeSpanFormat'.").refused(),
];

/// One side of a mapping, or an entry of a dataset's `structure`.
pub(super) const COLUMN: &[Setting] = &[
    Setting::text("name", "The column's name."),
    Setting::text("type", "Its interim type, such as String, Int64, Decimal or DateTime."),
    Setting::text("physicalType", "The store's own type. Only DATE and TIMESTAMP_MICROS change a result."),
    Setting::new("precision", Kind::Integer(0, 255), "The digits of a Decimal."),
    Setting::new("scale", Kind::Integer(0, 255), "The digits of a Decimal after its point."),
    Setting::text("culture", "How its numbers and dates are spelt, such as de-DE."),
    Setting::text("format", "The .NET format of its times."),
    Setting::text("description", "It is only for people.").ignored(),
    Setting::new("length", Kind::Any, "The store's own column limits a value's length.").ignored(),
    Setting::new("nullable", Kind::Any, "The store's own column decides whether it takes null.").ignored(),
];

const POSITION: &[Setting] = &[
    Setting::new("ordinal", Kind::Integer(1, 10_000), "Its position, counted from 1."),
    Setting::text("path", "Its place in a JSON record, such as $['a'][0]['b']."),
];
