//! The parsers, each with the inputs that are damaged for it. None of them opens a connection.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use gristmill_connector_api::{Dataset, FileHeader, Meter, Piece};
use gristmill_definitions::{Document, Inspection, ResolvedDataset, ResolvedLinkedService};
use gristmill_expression::{EmptyScope, Template};
use gristmill_formats::{Input, ReadFormat, ReadRequest};
use gristmill_tests::{Factory, factory, python};
use serde_json::{Value, json};

use crate::mutation::{self, pick};

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub make: fn(&mut Rng, &[Vec<u8>]) -> Vec<u8>,
    /// Whether the input was taken.
    pub run: fn(&[u8]) -> bool,
}

pub static TARGETS: [Target; 6] = [
    Target { name: "expression", seeds: || owned(&EXPRESSIONS), make: make_expression, run: expression },
    Target {
        name: "flow-expression",
        seeds: flow_expressions,
        make: make_flow_expression,
        run: flow_expression,
    },
    Target { name: "flow-script", seeds: flow_scripts, make: mutation::text, run: flow_script },
    Target { name: "delimited", seeds: || owned(&DELIMITED), make: mutation::text, run: delimited },
    Target {
        name: "connection-string",
        seeds: || owned(&CONNECTIONS),
        make: mutation::text,
        run: connection_string,
    },
    Target {
        name: "parquet",
        seeds: parquet_files,
        make: mutation::binary,
        run: |bytes| read("Parquet", json!({}), bytes),
    },
];

fn owned(texts: &[&str]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_bytes().to_vec()).collect()
}

const EXPRESSIONS: [&str; 6] = [
    "@concat('a''b', string(add(1, 2.5)), substring('flour', 1, 3))",
    "x @{json('{\"a\": [1, {\"b\": null}]}').a[1]?.b} @@ @{if(equals(1, 2), 'y', null)}",
    "@formatDateTime(addDays('2024-02-29T10:00:00.1234567+02:00', 365), 'dddd, MMMM dd yyyy HH:mm:ss.fff zzz')",
    "@convertTimeZone('2024-03-31T01:30:00', 'UTC', 'W. Europe Standard Time', 'o')",
    "@xpath(xml('<a b=\"1\"><c>2</c></a>'), 'sum(/a/c)')",
    "@join(take(skip(range(1, 10), 2), 3), uriComponent(base64ToString('w6k=')))",
];
const VALUES: [&str; 24] = [
    "0",
    "1",
    "-1",
    "3",
    "40",
    "100000",
    "2147483647",
    "-2147483648",
    "9223372036854775807",
    "-9223372036854775807",
    "0.5",
    "''",
    "'é𝄞İ'",
    "'a,b'",
    "'%'",
    "'('",
    "'2024-02-29'",
    "'0001-01-01T00:00:00'",
    "'9999-12-31 23:59:59'",
    "'yyyyyyy-MM-dd ffffffffff'",
    "'#,##0.00E0'",
    "'Day'",
    "'UTC'",
    "'1e400'",
];

fn make_expression(random: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let functions: Vec<_> = gristmill_expression::signatures().map(|(name, _)| name).collect();
    let values = [&VALUES[..], &["null", "true", "createArray(1, 'a')", "json('{\"a\": 1e400}')"]].concat();
    match random.bool() {
        true => mutation::text(random, seeds),
        false => format!("@{}", mutation::call(random, &functions, &values, 2)).into(),
    }
}

fn expression(bytes: &[u8]) -> bool {
    Template::parse(&String::from_utf8_lossy(bytes)).is_ok_and(|own| own.evaluate(&EmptyScope).is_ok())
}

fn flow_expressions() -> Vec<Vec<u8>> {
    let lines = include_str!("../../shared/flow-script/tests/expressions.txt").lines();
    lines.filter_map(|line| Some(line.split_once(" => ")?.0.into())).collect()
}

fn make_flow_expression(random: &mut Rng, seeds: &[Vec<u8>]) -> Vec<u8> {
    let functions: Vec<_> = gristmill_flow_script::function_names().collect();
    let more = [
        "null()",
        "true()",
        "[1, 2]",
        "['a' -> 1]",
        "@(a = 1)",
        "#item",
        "1e308",
        "toDate('9999-12-31')",
        "toTimestamp('0001-01-01 00:00:00')",
        "toDecimal('99999999999999999999999999999999999999', 38, 0)",
        "toBinary('é')",
    ];
    match random.u8(..3) {
        0 => mutation::text(random, seeds),
        _ => mutation::call(random, &functions, &[&VALUES[..], &more].concat(), 2).into(),
    }
}

fn flow_expression(bytes: &[u8]) -> bool {
    gristmill_flow_script::evaluate(&String::from_utf8_lossy(bytes), jiff::Timestamp::UNIX_EPOCH).is_ok()
}

/// The cases of `tests/flows`, whose README has their form.
fn flow_scripts() -> Vec<Vec<u8>> {
    let mut scripts = Vec::new();
    for bytes in factory::tree(concat!(env!("CARGO_MANIFEST_DIR"), "/flows").as_ref()).into_values() {
        let text = format!("\n{}", String::from_utf8_lossy(&bytes));
        let mut parts = text.split("\n-- ");
        let heads =
            parts.next().unwrap().lines().filter_map(|line| line.strip_prefix("== ")?.split_once('('));
        let sources: String =
            heads.map(|(name, columns)| format!("source(output({columns}) ~> {name}\n")).collect();
        for case in parts {
            let steps: Vec<_> = case
                .lines()
                .skip(1)
                .filter(|line| !["=> ", "!! "].iter().any(|mark| line.starts_with(mark)))
                .collect();
            scripts.push(format!("{}\n{sources}out sink() ~> written", steps.join("\n")).into());
        }
    }
    scripts
}

fn flow_script(bytes: &[u8]) -> bool {
    use gristmill_flow_script::{Binder, Definition, Flow, Rehearsal};
    let script = String::from_utf8_lossy(bytes);
    let bind = || {
        let flow = Flow::new(&Definition { script: &script, ..Definition::default() }, &[])?;
        let mut binder = Binder::new(flow, jiff::Timestamp::UNIX_EPOCH);
        binder
            .sinks()?
            .concat()
            .iter()
            .try_for_each(|name| binder.sink(name, &mut Rehearsal(&|_, _| ())).map(drop))
    };
    bind().is_ok()
}

fn store(kind: &str, settings: Value) -> ResolvedLinkedService {
    let (name, kind, type_properties) =
        ("Store".to_owned(), kind.to_owned(), Document::new("store.json", settings));
    ResolvedLinkedService {
        replaced_kind: None,
        root: Default::default(),
        name,
        kind,
        type_properties,
        base_folder: ".".into(),
    }
}

fn read(kind: &str, settings: Value, bytes: &[u8]) -> bool {
    let properties = Document::new("dataset.json", json!({"typeProperties": settings}));
    let linked_service = store("FileServer", Value::Null);
    let (resolved, inspection) = (
        ResolvedDataset { name: "Rows".into(), kind: kind.into(), properties, linked_service },
        Inspection::new(),
    );
    let dataset = Dataset::open(&inspection, &resolved);
    let (format, meter) =
        (ReadFormat::from_settings(&dataset, &dataset.type_properties).unwrap(), Meter::default());
    let request = ReadRequest::new("file", &meter);
    let (file, header) = (
        Input::Ranges(Arc::new(Bytes::copy_from_slice(bytes))),
        FileHeader { path: "file".into(), size: None, modified: None },
    );
    let mut look = |piece| {
        if let Piece::Rows(rows) = piece {
            (0..rows.len().min(1000)).for_each(|row| drop(rows.to_json(row)));
        }
        Ok(())
    };
    format.read(file, header, &request, &mut look).is_ok()
}

const DELIMITED: [&str; 4] = [
    "id,name,city\n1,\"a\"\"b\nc\",Gent\n2,c:\\d,\n",
    "\u{feff}Report;;\r\n\r\nid;name;price\r\n1;\"é\\\"\";2,5\r\n;;\r\nTotal;;2,5\r\n",
    "sep=|\nid|name\r1|'x|y'\r2|\\N\r",
    "a||b<>1||\"2<>3\"<>4||5<>",
];

fn delimited(bytes: &[u8]) -> bool {
    let settings = [
        json!({"firstRowAsHeader": true}),
        json!({"escapeChar": "\"", "nullValue": "\\N"}),
        json!({"columnDelimiter": "||", "rowDelimiter": "<>", "firstRowAsHeader": true}),
        json!({"columnDelimiter": ";", "quoteChar": "", "formatSettings": {"skipLineCount": 2}}),
        json!({"encodingName": "UTF-16", "firstRowAsHeader": true}),
        json!({"encodingName": "WINDOWS-1252", "quoteChar": "'"}),
    ];
    read("DelimitedText", pick(&mut Rng::with_seed(bytes.len() as u64), &settings).clone(), bytes)
}

const CONNECTIONS: [&str; 8] = [
    "Server=tcp:localhost\\mill,1433;Initial Catalog=a;User ID=b;Password='c;''d';Encrypt=True;Connection Timeout=30",
    "Host=localhost:5432;Database=a;Username=b;Password=\"c;d\";SSL Mode=Require",
    "Server=localhost;Port=3306;Database=a;UID=b;PWD=c;SslMode=1",
    "DefaultEndpointsProtocol=http;AccountName=a;AccountKey=a2V5;BlobEndpoint=http://127.0.0.1:1/a;TableEndpoint=http://[::1]/a",
    "UseDevelopmentStorage=true;DevelopmentStorageProxyUri=http://localhost;SharedAccessSignature=?sv=1&sig=%41",
    "AccountEndpoint=https://localhost:8081/;AccountKey=a2V5;Database=a",
    "jdbc:snowflake://localhost/?user=a&password=b%41&db=c&warehouse=d&role=e",
    "mongodb://a:b%40@localhost:1,localhost:2/c?tls=true&replicaSet=d",
];

fn connection_string(bytes: &[u8]) -> bool {
    let kinds = [
        "AzureSqlDatabase",
        "PostgreSql",
        "MySql",
        "AzureBlobStorage",
        "AzureTableStorage",
        "CosmosDb",
        "Snowflake",
    ];
    let text = String::from_utf8_lossy(bytes);
    let stores = kinds.map(|kind| store(kind, json!({"connectionString": text})));
    let mongo = store("MongoDbV2", json!({"connectionString": text, "database": "a"}));
    stores.iter().chain([&mongo]).filter(|own| gristmill_stores::registry::probe(own).is_ok()).count() > 0
}

/// DuckDB's, without checksums, so that the damage reaches the decoders.
fn parquet_files() -> Vec<Vec<u8>> {
    let (folder, rows) = (Factory::default(), "select i, i % 3 = 0 as flag, 'text ' || i % 5 as text, i / 7 as real,
        (i / 8)::decimal(20, 3) as exact, date '2024-01-01' + i::int as day, timestamp '2024-01-01' + to_seconds(i) as seen,
        if(i % 4 = 0, null, [i, null]) as list, {'a': i, 'b': map {'k': i::text}} as nested from range(40) t(i)");
    let options = [
        "compression uncompressed",
        "compression uncompressed, parquet_version v2",
        "compression snappy",
        "compression zstd",
    ];
    let copies = (0..).zip(options).map(|(at, own)| {
        format!("copy ({rows}) to '{}' ({own});", folder.local(&format!("{at}.parquet")).display())
    });
    python::sql(&copies.collect::<String>());
    folder.tree("").into_values().collect()
}
