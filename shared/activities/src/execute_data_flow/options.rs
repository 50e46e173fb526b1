//! The options that a script's sources and sinks may have. Any other is refused.

use gristmill_definitions::description::{Kind, Setting, Settings};

pub const SOURCE_OPTIONS: Settings = &[COMMON, SOURCE];
pub const SINK_OPTIONS: Settings = &[COMMON, SINK];
/// What an inline dataset has in the place of a dataset's file.
pub const INLINE_OPTIONS: Settings = &[INLINE];

const TEXTS: Kind = Kind::List(&Kind::Text);
const SPARK: &str = "It concerns only Microsoft's cluster.";

const COMMON: &[Setting] = &[
    Setting::text("format", "delimited, json, parquet, table or query."),
    Setting::new("batchSize", Kind::Any, SPARK).ignored(),
    Setting::new("staged", Kind::Any, "Rows go straight to and from the store.").ignored(),
];

const SOURCE: &[Setting] = &[
    Setting::flag("allowSchemaDrift", false, "Takes the columns that output() does not declare too."),
    Setting::flag("validateSchema", false, "Fails if a column of output() is missing."),
    Setting::text("store", "The linked service decides the store.").ignored(),
    Setting::text("rowUrlColumn", "A column to add, with each row's file from the container."),
    Setting::new(
        "wildcardPaths",
        TEXTS,
        "Paths from the container, with *, **, ? and []. They replace the dataset's.",
    ),
    Setting::flag("ignoreNoFilesFound", false, "Gives no rows, and no error, if there is no file."),
    Setting::text("partitionRootPath", "The folder below which names such as key=value become columns."),
    Setting::text("modifiedAfter", "Takes the files that were last changed at or after this time."),
    Setting::text("modifiedBefore", "Takes the files that were last changed before this time."),
    Setting::new(
        "moveFiles",
        TEXTS,
        "Two folders. The files move from the first to the second once the flow has succeeded.",
    ),
    Setting::flag("purgeFiles", false, "Deletes the files once the flow has succeeded."),
    Setting::new(
        "skipLines",
        Kind::Integer(0, i64::MAX),
        "How many lines at the start of a text file are not read.",
    ),
    Setting::text("query", "The query to read, with the format 'query'."),
    Setting::flag(
        "inferDriftedColumnTypes",
        false,
        "Gives undeclared text columns the type that fits all their values.",
    ),
    Setting::new("dateFormats", TEXTS, "The patterns in which text is read as a date."),
    Setting::new("timestampFormats", TEXTS, "The patterns in which text is read as a timestamp."),
    Setting::new("booleanFormat", TEXTS, "The words for true and for false."),
    Setting::text("preferredIntegralType", "The narrowest type that is inferred for whole numbers."),
    Setting::text("preferredFractionalType", "The type that is inferred for other numbers."),
    Setting::flag("enableCdc", false, "Change capture is not supported, so it must be false."),
    Setting::new("documentForm", Kind::Any, "Every form of a JSON file is recognised.").ignored(),
    Setting::new("multiLineRow", Kind::Any, "A quoted value may always hold line breaks.").ignored(),
    Setting::new("useSchema", Kind::Any, "The script's projection decides the columns.").ignored(),
    Setting::new("isolationLevel", Kind::Any, "Only committed rows are read.").ignored(),
];

const SINK: &[Setting] = &[
    Setting::flag("allowSchemaDrift", true, "Writes drifted columns too."),
    Setting::flag("validateSchema", false, "Fails if a column of input() is missing."),
    Setting::text("store", "With 'cache', the rows are kept for expressions, and not written."),
    Setting::text("rowUrlColumn", "The column that names each row's file, from the container."),
    Setting::new(
        "saveOrder",
        Kind::Integer(0, i64::MAX),
        "Sinks are written in rising order. Equal ones form a group.",
    ),
    Setting::flag("skipDuplicateMapInputs", false, "Keeps only the first mapping of a column."),
    Setting::flag("skipDuplicateMapOutputs", false, "Keeps only the first mapping to a name."),
    Setting::new("partitionFileNames", TEXTS, "The names of the files."),
    Setting::text("filePattern", "The name of the file, with [n] for its number."),
    Setting::text("rowFolderUrlColumn", "The column that has each row's folder, from the container."),
    Setting::flag("quoteAll", false, "Quotes every value of a text file."),
    Setting::flag(
        "truncate",
        false,
        "Deletes all older files in the folder and below it, or empties the table first.",
    ),
    Setting::flag("recreate", false, "Drops the table first."),
    Setting::flag("insertable", true, "Inserts the rows that are marked for it, or not marked."),
    Setting::flag("updateable", false, "Updates the rows that are marked for it."),
    Setting::flag("upsertable", false, "Upserts the rows that are marked for it."),
    Setting::flag("deletable", false, "Deletes the rows that are marked for it."),
    Setting::new("keys", TEXTS, "The columns that identify a row of a table or a cache."),
    Setting::new("preSQLs", TEXTS, "Statements that run before the table is written."),
    Setting::new("postSQLs", TEXTS, "Statements that run after it."),
    Setting::flag("output", false, "Puts the rows of a cache into the activity's output."),
    Setting::text("errorHandlingOption", "It must be stopOnFirstError."),
    Setting::flag(
        "skipKeyWrites",
        false,
        "Inserts rows without their keys, for the table to generate. It cannot go with upserts.",
    ),
    Setting::flag("outputRejectedData", false, "It is not supported, so it must be false."),
    Setting::flag("outputAssertFailedRows", false, "It is not supported, so it must be false."),
    Setting::new("preCommands", TEXTS, "File commands are not supported, so it must be empty."),
    Setting::new("postCommands", TEXTS, "File commands are not supported, so it must be empty."),
    Setting::new("umask", Kind::Any, "Files get the store's usual permissions.").ignored(),
    Setting::new("stagingSchemaName", Kind::Any, "Rows wait in a temporary table.").ignored(),
];

const INLINE: &[Setting] = &[
    Setting::text("container", "The container."),
    Setting::text("fileSystem", "The file system."),
    Setting::text("bucket", "The bucket."),
    Setting::text("folderPath", "The folder."),
    Setting::text("fileName", "The file that a source reads."),
    Setting::text("compressionCodec", "How the files are compressed."),
    Setting::text("compressionType", "Another name for 'compressionCodec'."),
    Setting::flag("columnNamesAsHeader", false, "Whether the first row of text names the columns."),
    Setting::text("columnDelimiter", "What is between columns."),
    Setting::text("rowDelimiter", "What ends a row."),
    Setting::text("quoteChar", "The character around a value."),
    Setting::text("escapeChar", "The character before a quote within a value."),
    Setting::text("nullValue", "The text that stands for null."),
    Setting::text("encodingName", "The text's encoding."),
    Setting::text("schemaName", "The table's schema."),
    Setting::text("tableName", "The table."),
];
