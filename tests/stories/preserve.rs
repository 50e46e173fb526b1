//! A lake's migration, with its metadata and access control.

use gristmill_tests::cloud::{APP_KEY, Double, KEY, Root, file};
use gristmill_tests::{Factory, Finished, Runner, after, azurite, copy, lookup, merge, python};
use serde_json::{Value, json};

/// The settings of the examples in Microsoft's article.
fn preserving(source: &str, kinds: &[&str]) -> Value {
    json!({
        "source": {"type": "BinarySource", "storeSettings": {"type": source, "recursive": true}},
        "sink": {"type": "BinarySink", "storeSettings": {"type": "AzureBlobFSWriteSettings"}},
        "preserve": kinds,
    })
}

fn blobs(factory: &Factory, dataset: &str) -> String {
    let container = azurite::unique_name();
    factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": azurite::connection_string()}));
    factory.dataset(dataset, "Binary", "Blobs", json!({"location": {"container": container}}));
    container
}

fn attributes(key: &str) -> Value {
    json!({
        "metadata": {key: "North 7", "a1": "x", "a_1": "y"},
        "contentType": "text/csv; charset=utf-8",
        "contentLanguage": "fi",
        "contentEncoding": "gzip",
        "contentDisposition": "attachment; filename=\"a b.csv\"",
        "cacheControl": "max-age=60",
    })
}

/// The files, without what each store works out for itself.
fn files(mut dump: Value) -> Value {
    let entries = dump.as_object_mut().unwrap();
    entries.retain(|path, _| !path.ends_with('/'));
    for entry in entries.values_mut() {
        entry
            .as_object_mut()
            .unwrap()
            .retain(|key, _| !["contentMD5", "acl", "owner", "group"].contains(&key.as_str()));
    }
    dump
}

#[test]
fn attributes_go_from_s3_to_blobs_the_lake_and_a_share() {
    let large: Vec<u8> = (0..(9 << 20) + 1).map(|n: u32| (n % 251) as u8).collect();
    let contents: [(&str, &[u8]); 4] =
        [("small", b"x"), ("empty", b""), ("parts.bin", &large), ("a b/100% +#/日本語 ü.txt", b"y")];
    let tree = |key| -> Value {
        contents.iter().map(|(path, content)| (*path, merge(file(content), attributes(key)))).collect()
    };
    let (factory, s3, lake, share) =
        (Factory::default(), Root::s3(), Root::plain("lake"), Root::plain("shares"));
    s3.put(&merge(tree("cost-centre.id"), json!({"marker/": {}})));
    [(&s3, "S3"), (&lake, "Lake"), (&share, "Share")]
        .iter()
        .for_each(|(root, name)| root.dataset(&factory, name));
    let (first, last) = (blobs(&factory, "First"), blobs(&factory, "Last"));
    let settings =
        merge(preserving("AmazonS3ReadSettings", &["Attributes"]), json!({"validateDataConsistency": true}));
    let step = |from, to| after(from, "Succeeded", copy(to, from, to, settings.clone()));
    factory.pipeline([
        copy("First", "S3", "First", settings.clone()),
        step("First", "Lake"),
        step("Lake", "Share"),
        step("Share", "Last"),
    ]);
    let run = factory.run().succeeded();
    assert_eq!(run.output("First")["dataConsistencyVerification"]["VerificationResult"], "Verified");
    let dump = |container| python::client("blob", &["dump", container], &Value::Null);
    for (store, found) in
        [("Blob", dump(&first)), ("Lake", lake.dump()), ("Share", share.dump()), ("Blob again", dump(&last))]
    {
        assert!(found["parts.bin"]["contentMD5"].is_string(), "{store}");
        let found = files(found);
        assert_eq!(found["small"], tree("cost_centre_id")["small"], "{store}");
        assert!(found == tree("cost_centre_id"), "{store}");
    }
}

#[test]
fn keys_keep_their_case_between_azures_stores() {
    let metadata = json!({"ProjectName": "X", "lower": "y", "UPPER_1": "z"});
    let entry = |size| merge(file(vec![7; size]), json!({"metadata": metadata}));
    let (factory, lake, share, last) =
        (Factory::default(), Root::plain("lake"), Root::plain("shares"), Root::plain("lake"));
    lake.put(&json!({"small": entry(1), "blocks": entry(5 << 20)}));
    [(&lake, "Lake"), (&share, "Share"), (&last, "Last")]
        .iter()
        .for_each(|(root, name)| root.dataset(&factory, name));
    let (first, second) = (blobs(&factory, "First"), blobs(&factory, "Second"));
    let steps = ["Lake", "First", "Second", "Share", "Last"];
    let steps =
        steps.windows(2).map(|pair| copy(pair[1], pair[0], pair[1], json!({"preserve": ["Attributes"]})));
    factory.pipeline(gristmill_tests::chain(steps)).run().succeeded();
    let dump = |container| python::client("blob", &["dump", container], &Value::Null);
    for (store, found) in [
        ("Blob", dump(&first)),
        ("Blob again", dump(&second)),
        ("Share", share.dump()),
        ("Lake", last.dump()),
    ] {
        assert_eq!([&found["small"]["metadata"], &found["blocks"]["metadata"]], [&metadata; 2], "{store}");
    }
}

#[test]
fn keys_that_would_collide_are_reported() {
    let (factory, s3) = (Factory::default(), Root::s3());
    s3.put(&json!({"a": merge(file("x"), json!({"metadata": {"a-b": "1", "a_b": "2"}}))}));
    s3.dataset(&factory, "In");
    let container = blobs(&factory, "Out");
    factory.copy(json!({"preserve": ["Attributes"]})).run().failed_with(&["'a-b'", "'a_b'", "Rename one"]);
    assert!(azurite::blobs(&container).is_empty());
}

#[test]
fn preserve_is_refused_where_it_cannot_apply() {
    let factory = Factory::default();
    blobs(&factory, "In");
    factory.files("Out", "Binary", "out/", json!({}));
    let refused = |settings, cause| _ = factory.copy(settings).run().refused_with(&["preserve", cause]);
    refused(json!({"preserve": ["Attributes"]}), "sink's store has no attributes");
    refused(json!({"preserve": ["ACL"]}), "source's store has no ACLs");
    refused(json!({"preserve": ["Colour"]}), "Choose from");
    blobs(&factory, "Out");
    refused(
        json!({"preserve": ["Attributes"], "sink": {"storeSettings": {"copyBehavior": "MergeFiles"}}}),
        "merging",
    );
    factory.files("In", "Json", "in/", json!({})).files("Out", "Json", "out/", json!({}));
    refused(json!({"preserve": ["Attributes"]}), "Binary");
}

fn guarded_tree() -> Value {
    let owned = |acl: &str, owner: &str| json!({"acl": acl, "owner": owner, "group": "millers"});
    let inherited = "user::rwx,group::r-x,other::---,default:user::rwx,default:user:reader:r-x,default:group::r-x,default:mask::r-x,default:other::---";
    json!({
        "/": owned("user::rwx,group::--x,other::--x", "root-owner"),
        "a/": merge(owned(inherited, "a-owner"), json!({"sticky": true})),
        "a/b c/": owned("user::rwx,group::---,other::---", "b-owner"),
        "a/b c/deep.txt": merge(file("deep"), owned("user::rw-,user:auditor:r--,group::---,mask::r--,other::---", "deep-owner")),
        "a/empty/": owned("user::r-x,group::r-x,other::r-x", "empty-owner"),
        "top.txt": merge(file("top"), owned("user::r--,group::r--,other::r--", "top-owner")),
    })
}

/// Only `keys` of each entry, with an ACL's entries in order.
fn only(tree: &Value, keys: &[&str]) -> Value {
    let value = |entry: &Value, key: &str| match entry[key].as_str() {
        Some(text) => json!(text.split(',').collect::<std::collections::BTreeSet<_>>()),
        None => entry[key].clone(),
    };
    let entry = |entry| keys.iter().map(|key| (*key, value(entry, key))).collect::<Value>();
    tree.as_object().unwrap().iter().map(|(path, own)| (path, entry(own))).collect()
}

const ALL: [&str; 5] = ["data", "acl", "sticky", "owner", "group"];

#[test]
fn access_control_goes_from_gen1_to_gen2_over_what_is_there() {
    let (factory, entra) = (Factory::default(), Double::entra(3600));
    let (old, new) = (Root::secure("lake1", &["--readers", r#"["system"]"#]), Root::plain("lake"));
    old.put(&guarded_tree());
    let stale = "user::rwx,user:leaver:rwx,group::rwx,mask::rwx,other::rwx";
    new.put(&json!({"a/b c/": {"acl": format!("{stale},default:user::rwx,default:group::rwx,default:other::rwx")}, "top.txt": {"acl": stale}}));
    old.dataset(&factory, "In");
    new.dataset(&factory, "Out");
    entra
        .run(factory.copy(preserving("AzureDataLakeStoreReadSettings", &["ACL", "Owner", "Group"])))
        .succeeded();
    assert_eq!(only(&new.dump(), &ALL), only(&guarded_tree(), &ALL));
    factory
        .pipeline([copy("Back", "Out", "In", json!({}))])
        .run()
        .refused_with(&["only reads Data Lake Gen1"]);
}

#[test]
fn each_kind_of_access_control_goes_alone_between_gen2_lakes() {
    let (factory, old) = (Factory::default(), Root::plain("lake"));
    old.put(&guarded_tree());
    old.dataset(&factory, "In");
    let [one, four] = Runner::both();
    for (kind, runner) in [("ACL", &four), ("Owner", &one), ("Group", &one)] {
        let new = Root::plain("lake");
        new.dataset(&factory, "Out");
        runner.run(factory.copy(preserving("AzureBlobFSReadSettings", &[kind]))).succeeded();
        let found = new.dump();
        for key in ["acl", "owner", "group"] {
            assert_eq!(
                only(&found, &[key]) == only(&guarded_tree(), &[key]),
                kind.eq_ignore_ascii_case(key),
                "{kind}: {found}"
            );
        }
    }
}

#[test]
fn a_missing_role_is_named() {
    let (factory, entra, old) = (Factory::default(), Double::entra(3600), Root::plain("lake"));
    let new = Root::secure("lake", &["--roles", r#"{"app": "Contributor", "system": "Owner"}"#]);
    old.put(&guarded_tree());
    old.dataset(&factory, "In");
    new.dataset(&factory, "Out");
    factory.copy(preserving("AzureBlobFSReadSettings", &["ACL", "Owner", "Group"]));
    let principal = json!({"url": new.endpoint, "tenant": "t", "servicePrincipalId": "app", "servicePrincipalKey": APP_KEY});
    entra.run(factory.store("Out", "AzureBlobFS", principal)).failed_with(&["Storage Blob Data Owner"]);
    entra.run(factory.store("Out", "AzureBlobFS", json!({"url": new.endpoint}))).succeeded();
    assert_eq!(only(&new.dump(), &ALL), only(&guarded_tree(), &ALL));
}

#[test]
fn the_lake_example_runs() {
    let (example, mut s3, mut old, mut new) =
        (super::commands::example("lake"), Root::s3(), Root::plain("lake"), Root::plain("lake"));
    (s3.name, old.name, new.name) = ("harvests".into(), "ledgers".into(), "ledgers".into());
    let harvest = json!({"2024.csv": merge(file("x"), attributes("field"))});
    s3.put(&harvest);
    old.put(&guarded_tree());
    s3.link(&example, "S3");
    let variables = [
        ("OLD_LAKE_URL", &*old.endpoint),
        ("NEW_LAKE_URL", &new.endpoint),
        ("OLD_LAKE_KEY", KEY),
        ("NEW_LAKE_KEY", KEY),
    ];
    Finished::of(example.command(&["run", ".", "Migrate"]).envs(variables)).succeeded();
    assert_eq!(only(&new.dump(), &ALL), only(&guarded_tree(), &ALL));
    new.name = s3.name;
    assert_eq!(files(new.dump()), harvest);
}

#[test]
fn gen1_gives_selected_files_in_every_format() {
    let (factory, entra) = (Factory::default(), Double::entra(3600));
    let old = Root::secure("lake1", &["--readers", r#"["system"]"#]);
    factory.put("a.csv", "n\n1\n").files("In", "DelimitedText", "a.csv", json!({})).files(
        "Out",
        "Parquet",
        "a.parquet",
        json!({}),
    );
    factory.copy(json!({})).run().succeeded();
    let parquet = std::fs::read(factory.local("a.parquet")).unwrap();
    old.put(&json!({"x y/a.csv": file("n\n1\n"), "x y/a.json": file(r#"{"n": "1"}"#), "x y/a.parquet": file(parquet), "x y/b": file(""), "z/a.csv": file("n\n2\n")}));
    old.link(&factory, "Old");
    let formats = [("DelimitedText", "*.csv"), ("Json", "*.json"), ("Parquet", "*.parquet")];
    let activities = formats.map(|(kind, pattern)| {
        factory.dataset(
            kind,
            kind,
            "Old",
            json!({"location": {}, "firstRowAsHeader": (kind == "DelimitedText").then_some(true)}),
        );
        let store = json!({"wildcardFolderPath": format!("{}/x*", old.name), "wildcardFileName": pattern});
        lookup(kind, kind, json!({"firstRowOnly": false, "source": {"storeSettings": store}}))
    });
    let run = entra.run(factory.pipeline(activities)).succeeded();
    formats.iter().for_each(|(kind, _)| assert_eq!(run.output(kind)["value"], json!([{"n": "1"}]), "{kind}"));
}
