//! A copy of files damages nothing, and leaves nothing stale.

use std::process::Command;

use gristmill_tests::cloud::{Root, file};
use gristmill_tests::postgres::Database;
use gristmill_tests::server::tool;
use gristmill_tests::{Factory, Runner, Website, activity, azurite, merge, python, reference};
use serde_json::{Value, json};

const ENTRIES: [&str; 3] = ["a", "b", "c"];

/// What Python's `module` makes, as `name`, of three files that do not compress.
fn packed(factory: &Factory, module: &str, name: &str) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    for entry in ENTRIES {
        factory.put(&format!("plain/{entry}"), (0..40_960).map(|_| random.u8(..)).collect::<Vec<_>>());
    }
    let mut command = Command::new(tool("python/bin/python"));
    command.current_dir(factory.local("plain")).args(["-m", module]);
    if module == "gzip" {
        command.arg("a")
    } else {
        command.args(["-c", name]).args(ENTRIES)
    };
    assert!(command.status().unwrap().success());
    let path = factory.local(&format!("plain/{name}"));
    std::fs::read(&path).inspect(|_| std::fs::remove_file(&path).unwrap()).unwrap()
}

fn flipped(mut bytes: Vec<u8>, at: usize) -> Vec<u8> {
    bytes[at] ^= 1;
    bytes
}

#[test]
fn a_damaged_archive_replaces_nothing() {
    let factory = Factory::default();
    let [tar, tar_gzip, zip, gzip] =
        [("tarfile", "x.tar"), ("tarfile", "x.tar.gz"), ("zipfile", "x.zip"), ("gzip", "a.gz")]
            .map(|(module, name)| packed(&factory, module, name));
    let second_ends = {
        let content = &factory.tree("plain")["b"];
        tar.windows(64).position(|bytes| bytes == &content[..64]).unwrap() + content.len()
    };
    let unpacking = |codec: &str, bytes: &[u8]| {
        let flat = json!({"compressionProperties": {"preserveCompressionFileNameAsFolder": false}});
        factory.put("in/a.gz", bytes).files("In", "Binary", "in/", json!({"compression": {"type": codec}}));
        factory.copy(json!({"source": {"formatSettings": flat}}))
    };
    ENTRIES.iter().for_each(|entry| _ = factory.put(&format!("out/{entry}"), "old"));
    let (old, [one, four]) = (factory.files("Out", "Binary", "out/", json!({})).tree("out"), Runner::both());
    for (runner, codec, bytes) in [
        (&one, "TarGzip", flipped(tar_gzip.clone(), 60_000)),
        (&four, "TarGzip", flipped(tar_gzip.clone(), 60_000)),
        (&one, "TarGzip", tar_gzip[..tar_gzip.len() - 4].to_vec()),
        (&one, "ZipDeflate", flipped(zip.clone(), 100_000)),
        (&one, "gzip", flipped(gzip.clone(), 20_000)),
        (&one, "gzip", gzip[..20_000].to_vec()),
        (&one, "Tar", tar[..second_ends - 1000].to_vec()),
        (&one, "Tar", tar[..second_ends].to_vec()),
    ] {
        runner.run(unpacking(codec, &bytes)).failed_with(&["a.gz"]);
        assert!(factory.tree("out") == old, "{codec} of {} bytes", bytes.len());
    }
    assert_eq!(four.run(unpacking("Tar", &tar)).succeeded().output("Copy")["filesWritten"], 3);
    assert!(factory.tree("out") == factory.tree("plain"));

    let container = azurite::unique_name();
    azurite::write_blobs("put", &container, &ENTRIES.map(|entry| (entry, &b"old"[..])));
    factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": azurite::connection_string()}));
    factory.dataset("Out", "Binary", "Blobs", json!({"location": {"container": container}}));
    unpacking("TarGzip", &flipped(tar_gzip, 60_000)).run().exited(1);
    assert!(azurite::blobs(&container) == old);
    unpacking("ZipDeflate", &zip).run().succeeded();
    assert!(azurite::blobs(&container) == factory.tree("plain"));
}

fn numbers(count: usize) -> String {
    (0..count).fold("n\n".to_owned(), |text, n| format!("{text}{n}\n"))
}

fn names(factory: &Factory) -> Vec<String> {
    factory.tree("out").into_keys().collect()
}

#[test]
fn fewer_parts_remove_the_earlier_copys_higher_ones_and_nothing_else() {
    let others = [
        "deep/o_00003.csv",
        "o.csv",
        "o_00003.csv.bak",
        "o_00004.txt",
        "o_0003.csv",
        "o_20240.csv",
        "p_00003.csv",
    ];
    for target in ["out/o.csv", "out/"] {
        let factory = Factory::default();
        others.iter().for_each(|name| _ = factory.put(&format!("out/{name}"), "theirs"));
        factory.files("In", "DelimitedText", "in/o.csv", json!({})).files(
            "Out",
            "DelimitedText",
            target,
            json!({}),
        );
        factory.copy(json!({"sink": {"formatSettings": {"maxRowsPerFile": 100, "fileExtension": ".csv"}}}));
        for (rows, parts) in [(1000, 10), (250, 3), (0, 1)] {
            factory.put("in/o.csv", numbers(rows)).run().succeeded();
            let mut expected: Vec<_> =
                (0..parts).map(|n| format!("o_{n:05}.csv")).chain(others.map(String::from)).collect();
            expected.sort();
            assert_eq!(names(&factory), expected);
            let count = format!(
                "select count(*) from read_csv('{}_0000?.csv', header = true)",
                factory.local("out/o").display()
            );
            assert_eq!(python::sql(&count)["rows"][0][0], rows.to_string());
            // A copy that fails removes nothing.
            factory.put("in/o.csv", "n\n1\n1,2\n").run().exited(1);
            assert_eq!(names(&factory), expected);
        }
    }
}

#[test]
fn higher_parts_go_in_every_store() {
    for root in [Root::s3(), Root::plain("lake"), Root::plain("shares")] {
        let factory = Factory::default();
        root.put(
            &["o_00000.json", "o_00001.json", "o_00002.json", "other"]
                .into_iter()
                .map(|name| (name, file("old")))
                .collect(),
        );
        root.dataset(&factory, "Out");
        let path = factory.folder().join("dataset/Out.json");
        let binary: Value = std::fs::read_to_string(path).unwrap().parse().unwrap();
        let named = json!({"type": "Json", "typeProperties": {"location": {"fileName": "o.json"}}});
        factory.define("dataset", "Out", merge(binary["properties"].clone(), named));
        factory.put("in.csv", numbers(1)).files("In", "DelimitedText", "in.csv", json!({}));
        factory.copy(json!({"sink": {"formatSettings": {"maxRowsPerFile": 2}}})).run().succeeded();
        let left = root.dump();
        let left: Vec<_> = left.as_object().unwrap().keys().filter(|path| !path.ends_with('/')).collect();
        assert_eq!(left, ["o_00000.json", "other"]);
    }
}

#[test]
fn fewer_partitions_remove_the_earlier_copys_files() {
    let database =
        Database::with("create table t (id int primary key); insert into t select generate_series(1, 400)");
    for format in [json!({}), json!({"maxRowsPerFile": 60})] {
        let factory = database.factory(&[("In", "t")]);
        factory.files("Out", "Parquet", "out/", json!({}));
        for splits in [4, 2, 5, 1] {
            let source = json!({"partitionOption": "DynamicRange"});
            factory
                .copy(json!({"source": source, "sink": {"formatSettings": format}, "parallelCopies": splits}))
                .run()
                .succeeded();
            let count = format!(
                "select count(*), count(distinct id) from '{}*.parquet'",
                factory.local("out/").display()
            );
            assert_eq!(python::sql(&count)["rows"], json!([["400", "400"]]), "{:?}", names(&factory));
        }
    }
}

#[test]
fn only_markers_are_passed_over_and_without_a_warning() {
    let factory = Factory::default();
    ["_SUCCESS", "_committed_123", "._SUCCESS.crc"]
        .iter()
        .for_each(|name| _ = factory.put(&format!("in/{name}"), "{"));
    factory.put("in/_metadata_2024.json", r#"{"n": 1}"#).files("In", "Json", "in/", json!({}));
    let run = factory.files("Out", "Json", "out.json", json!({})).copy(json!({})).run().succeeded();
    assert_eq!((factory.json_lines("out.json"), run.warnings("Copy")), (json!([{"n": 1}]), String::new()));
}

#[test]
fn a_date_that_cannot_be_read_is_unknown() {
    let dated = |date: &str| json!([{"text": "x", "headers": {"Last-Modified": date, "ETag": "e"}}]);
    let listing = "<EnumerationResults><Blobs><Blob><Name>a</Name><Properties><Last-Modified>soon</Last-Modified>\
        <Etag>e</Etag><Content-Length>1</Content-Length></Properties></Blob></Blobs></EnumerationResults>";
    let site = Website::start(&json!({
        "/old": dated("Sunday, 06-Nov-94 08:49:37 GMT"), "/bad": dated("soon"), "/none": [{"text": "x"}],
        "/account/box": [{"text": listing}], "/account/box/a": dated("soon"),
    }));
    let (factory, container) = (Factory::default(), azurite::unique_name());
    factory.store("Odd", "AzureBlobStorage", json!({"sasUri": format!("{}/account?sig=x", site.url)}));
    factory.dataset("In", "Binary", "Odd", json!({"location": {"container": "box"}})).files(
        "Out",
        "Binary",
        "out/",
        json!({}),
    );
    let since = json!({"source": {"storeSettings": {"modifiedDatetimeStart": "2020-01-01T00:00:00Z"}}});
    factory.copy(since).run().failed_with(&["modifiedDatetimeStart", "'box/a'"]);
    factory.copy(json!({})).run().succeeded();
    assert_eq!(factory.text("out/a"), "x");
    factory.dataset("In", "Binary", "Odd", json!({"location": {"container": "box", "fileName": "a"}}));
    factory.pipeline([activity(
        "Look",
        "GetMetadata",
        json!({"dataset": reference("In"), "fieldList": ["lastModified"]}),
    )]);
    assert_eq!(factory.run().succeeded().output("Look").get("lastModified"), None);

    factory.store("Site", "HttpServer", json!({"url": site.url}));
    factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": azurite::connection_string()}));
    factory.dataset("Out", "Binary", "Blobs", json!({"location": {"container": container}}));
    factory
        .copy(json!({"sink": {"storeSettings": {"metadata": [{"name": "at", "value": "$$LASTMODIFIED"}]}}}));
    let from =
        |path| factory.dataset("In", "Binary", "Site", json!({"location": {"relativeUrl": path}})).run();
    ["bad", "none"].into_iter().for_each(|path| _ = from(path).failed_with(&["$$LASTMODIFIED"]));
    from("old").succeeded();
    let found = python::client("blob", &["dump", &container], &Value::Null);
    assert_eq!(found["old"]["metadata"]["at"], "1994-11-06T08:49:37Z");
}
