//! What is too large, too fast or broken is refused by name, and leaves nothing half written.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use gristmill_tests::website::Website;
use gristmill_tests::{Cluster, Factory, Finished, command, lookup, python};
use serde_json::json;

fn copying(from: (&str, &str), to: (&str, &str)) -> Factory {
    let factory = Factory::default();
    factory.files("In", from.0, from.1, json!({})).files("Out", to.0, to.1, json!({})).copy(json!({}));
    factory
}

/// Runs `Main` at the end of a shell command.
fn run_after(factory: &Factory, start: &str) -> Finished {
    let mut shell = Command::new("bash");
    shell.args(["-c", &format!("{start} \"$0\" run . Main --json --state state.db")]).arg(command::binary());
    Finished::of(shell.current_dir(factory.folder()))
}

#[test]
fn a_row_that_is_too_long_or_too_wide_is_refused() {
    let factory = copying(("DelimitedText", "in.csv"), ("Parquet", "out/all.parquet"));
    for (text, expected) in [
        (format!("a,b\n1,2\n3,\"{}", "x".repeat(130 << 20)), ["line 3", "64 MiB", "unclosed quote"]),
        (format!("a,b\n1,2\n{}\n", ",".repeat(20_000)), ["line 3", "20000 columns", "rowDelimiter"]),
        ("a,".repeat(20_001), ["line 1", "20000 columns", "rowDelimiter"]),
    ] {
        factory.put("in.csv", text).run().failed_with(&expected);
        assert!(factory.tree("out").is_empty());
    }
}

#[test]
fn a_row_or_a_record_may_reach_its_limit_and_not_pass_it() {
    for (kind, [start, end], limit, expected) in [
        ("DelimitedText", ["1,\"", "\""], 64 << 20, "64 MiB"),
        ("Json", ["{\"a\":\"", "\"}"], 128 << 20, "128 MiB"),
    ] {
        let factory = copying((kind, "in"), (kind, "out/all"));
        let first = if kind == "Json" { "{}" } else { "a,b" };
        let of_length = |length: usize| {
            format!("{first}\r\n{start}{}{end}\r\n", "x".repeat(length - start.len() - end.len()))
        };
        factory.put("in", of_length(limit + 1)).run().failed_with(&["line 2", expected]);
        assert!(factory.tree("out").is_empty());
        // Writing so long a record is slow without optimisation.
        if kind != "Json" {
            assert_eq!(factory.put("in", of_length(limit)).run().succeeded().output("Copy")["rowsCopied"], 1);
        }
    }
}

#[test]
fn records_with_ever_new_names_are_refused_as_columns() {
    let factory = copying(("Json", "in.json"), ("DelimitedText", "out/all.csv"));
    let members: Vec<_> = (0..20_001).map(|number| format!("\"k{number}\": 1")).collect();
    for joint in [",", "}\n{"] {
        factory
            .put("in.json", format!("{{{}}}", members.join(joint)))
            .run()
            .failed_with(&["'k20000'", "mapping"]);
        assert!(factory.tree("out").is_empty());
    }
}

#[test]
fn a_definition_or_an_expression_past_its_limit_is_refused() {
    let factory = Factory::default();
    factory.write("pipeline/Main.json", " ".repeat(17 << 20)).run().refused_with(&["Main.json", "16 MiB"]);
    factory.write("pipeline/Main.json", "[".repeat(100_000)).run().refused_with(&["Main.json", "128 deep"]);
    let many = format!("@split(replace(string(range(0, 100000)), ',', '{}'), ',')", ",".repeat(11));
    assert!(factory.call(&["eval", &many]).exited(1).stderr.contains("a million parts"));
    factory.call(&["eval", &format!("@{}", "not(".repeat(5000))]).refused_with(&["64 deep"]);
}

#[test]
fn a_small_archive_that_unpacks_without_end_is_stopped() {
    let factory = copying(("Binary", ""), ("Binary", "out/"));
    factory.files("In", "Binary", "in.tar", json!({"compression": {"type": "Tar"}}));
    let script = "truncate --size 1T holes && tar --create --sparse --file files/in.tar holes && rm holes &&";
    run_after(&factory, script).failed_with(&["'in.tar' unpacks to over 1 GiB"]);
    assert!(factory.tree("out").is_empty());
}

#[test]
fn a_listing_that_is_cut_short_or_points_out_of_the_sink_is_refused() {
    let object =
        json!([{"text": "x", "headers": {"etag": "e", "last-modified": "Tue, 01 Jan 2030 00:00:00 GMT"}}]);
    for (key, is_cut, expected) in [("a", true, "cut the list"), ("a/../../out-of", false, "'..'")] {
        let listing = format!(
            "<ListBucketResult><IsTruncated>{is_cut}</IsTruncated><Contents><Key>{key}</Key><Size>1</Size><ETag>e</ETag>
            <LastModified>2030-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
        );
        let listing = json!([{"text": listing}]);
        let store = Website::start(
            &json!({"/b": listing, "/b/": listing, format!("/b/{key}"): object, "/out-of": object}),
        );
        let factory = copying(("Binary", ""), ("Binary", "out/"));
        let s3 = json!({"serviceUrl": store.url, "accessKeyId": "k", "secretAccessKey": "s", "forcePathStyle": true});
        factory.store("S3", "AmazonS3Compatible", s3).dataset(
            "In",
            "Binary",
            "S3",
            json!({"location": {"bucketName": "b"}}),
        );
        factory.run().failed_with(&[expected]);
        assert!(factory.tree("").is_empty());
    }
}

#[test]
fn a_full_disk_or_a_read_only_folder_leaves_the_earlier_file() {
    let factory = copying(("Binary", "in"), ("Binary", "out/kept"));
    let before = factory.put("in", vec![7; 5 << 20]).put("out/kept", "earlier").tree("out");
    run_after(&factory, "trap '' XFSZ; ulimit -f 2048;").failed_with(&["DiskFull", "out/kept", "Make room"]);
    let set_mode =
        |mode| fs::set_permissions(factory.local("out"), fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o555);
    let refused = run_after(&factory, r#"$([ "$UID" = 0 ] && echo setpriv --bounding-set=-dac_override)"#);
    set_mode(0o755);
    refused.failed_with(&["Permission denied", "choose another folder"]);
    assert_eq!(factory.tree("out"), before);
}

#[test]
fn a_damaged_state_is_named_and_left_as_it_is() {
    let factory = Factory::default();
    factory.put("one.json", "{}").files("One", "Json", "one.json", json!({}));
    factory.pipeline([lookup("Read", "One", json!({}))]).run().succeeded();
    let read = |name: &str| fs::read(factory.folder().join("state").join(name)).unwrap();
    for (name, damaged) in [
        ("state.db", read("state.db")[..20_000].to_vec()),
        ("state.db", vec![7; 5000]),
        ("state.db.key", vec![7]),
    ] {
        factory.write(&format!("state/{name}"), &damaged);
        factory.run().refused_with(&[&format!("{name}' is damaged"), "Restore a backup"]);
        assert!(read(name) == damaged);
    }
}

#[test]
fn a_token_that_asks_too_much_or_too_often_is_refused_alone() {
    let cluster = Cluster::of(&[]).with("GRISTMILL_REQUESTS_PER_MINUTE", "3").with_roles(&[""]);
    let token =
        cluster.call(&["tokens", "create", "eager", "--role", "viewer"]).succeeded().json["token"].take();
    let url = format!("http://{}/gristmill.v1.RunService/ListRuns", cluster.server());
    let replies =
        python::client("burst", &[&url, token.as_str().unwrap()], &json!([4 << 20, 0, 0, 0, 0, 0, 0]));
    assert_eq!([&replies[0], &replies[1]], [&json!([413, false]), &json!([200, false])]);
    assert_eq!(replies[6], json!([429, true]));
    cluster.call(&["tokens", "list"]).succeeded();
}
