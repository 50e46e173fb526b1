//! What is particular to Blob Storage.

use gristmill_tests::azurite::{self, blobs, unique_name, write_blobs};
use gristmill_tests::cloud::{KEY, Root};
use gristmill_tests::proxy::{Fault, Proxy, Request};
use gristmill_tests::relay::Relay;
use gristmill_tests::{Factory, Finished, Website, python};
use serde_json::{Value, json};

/// A factory whose dataset `name` is a folder or a file in a new container.
pub fn with_container(name: &str, kind: &str, file: &str, connection_string: &str) -> (Factory, String) {
    let (factory, container) = (Factory::default(), unique_name());
    factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": connection_string}));
    factory.dataset(name, kind, "Blobs", json!({"location": {"container": container, "fileName": file}}));
    (factory, container)
}

pub fn is_later_range(request: &Request) -> bool {
    request.head.contains("x-ms-range") && !request.head.contains("bytes=0-")
}

#[test]
fn an_upload_succeeds_over_another_program_s_uncommitted_blocks() {
    let (factory, container) = with_container("Out", "Binary", "big", &azurite::connection_string());
    write_blobs("leave-uncommitted", &container, &[("big", b"left behind")]);
    factory.put("big", vec![7; 9 << 20]).files("In", "Binary", "big", json!({}));
    factory.copy(json!({"sink": {"storeSettings": {"blockSizeInMB": 4}}})).run().succeeded();
    assert!(blobs(&container) == factory.tree(""));
}

#[test]
fn stored_bytes_are_copied_and_folder_markers_are_not() {
    let (factory, container) = with_container("In", "Binary", "", &azurite::connection_string());
    python::client(
        "formats",
        &["pack", "gzip", factory.local("packed").to_str().unwrap()],
        &json!({"": "text"}),
    );
    let packed = std::fs::read(factory.local("packed")).unwrap();
    write_blobs("put-gzip-encoded", &container, &[("a/packed", &packed)]);
    write_blobs("put", &container, &[("a", b""), ("a/", b""), ("bare/", b""), ("empty", b"")]);
    factory.files("Out", "Binary", "out/", json!({})).copy(json!({})).run().succeeded();
    assert_eq!(
        factory.tree("out"),
        [("a/packed".to_owned(), packed), ("empty".to_owned(), Vec::new())].into()
    );
}

#[test]
fn a_container_sas_reads_and_writes() {
    let (factory, container) = with_container("In", "Binary", "a", "");
    write_blobs("put", &container, &[("a", b"x")]);
    let token = python::client("blob", &["sas", &container], &Value::Null);
    factory.store(
        "Blobs",
        "AzureStorage",
        json!({"sasUri": format!("{}/{container}", azurite::blob_endpoint()), "sasToken": token}),
    );
    factory.dataset("Out", "Binary", "Blobs", json!({"location": {"container": container, "fileName": "b"}}));
    factory.call(&["test-connection", ".", "Blobs"]).succeeded();
    factory.copy(json!({})).run().succeeded();
    assert_eq!(blobs(&container)["b"], b"x");
}

#[test]
fn a_copy_rides_out_faults_within_its_connection_limit() {
    let mut count = 0;
    let proxy = Proxy::new(&azurite::blob_endpoint(), move |_| {
        count += 1;
        if count % 4 == 0 {
            [Fault::Busy, Fault::Reset, Fault::ResetAfterCommit][count % 3].clone()
        } else {
            Fault::None
        }
    });
    let (factory, container) = with_container("Out", "Binary", "", &proxy.connection_string());
    (0..40).for_each(|n| _ = factory.put(&format!("{n}"), vec![n; if n == 0 { 20 << 20 } else { 100 }]));
    factory.files("In", "Binary", "", json!({}));
    let run = factory
        .copy(json!({"parallelCopies": 8, "sink": {"storeSettings": {"maxConcurrentConnections": 2}}}))
        .run()
        .succeeded();
    assert!(blobs(&container) == factory.tree(""));
    assert!(proxy.peak() <= 2 && proxy.count(&Fault::ResetAfterCommit) > 0);
    assert_eq!(run.output("Copy")["usedParallelCopies"], 2);
}

#[test]
fn a_blob_that_changes_while_it_is_read_fails_the_copy() {
    let container = unique_name();
    let (changing, mut changed) = (container.clone(), false);
    let proxy = Proxy::new(&azurite::blob_endpoint(), move |request| {
        if is_later_range(request) && !std::mem::replace(&mut changed, true) {
            write_blobs("put", &changing, &[("f", &vec![2; 3 << 20])]);
        }
        Fault::None
    });
    write_blobs("put", &container, &[("f", &vec![1; 3 << 20])]);
    let (factory, _) = with_container("In", "Binary", "", &proxy.connection_string());
    factory.dataset("In", "Binary", "Blobs", json!({"location": {"container": container}})).files(
        "Out",
        "Binary",
        "out/",
        json!({}),
    );
    factory.copy(json!({})).run().failed_with(&["SourceFileChanged"]);
    assert!(factory.tree("").is_empty());
}

#[test]
fn a_connection_limit_bounds_the_open_connections() {
    for limit in [1, 3] {
        let (factory, relay) = (super::binary::numbered(150), Relay::to(&azurite::blob_endpoint()));
        let (string, container) = (relay.instead_in(&azurite::connection_string()), unique_name());
        factory.store("Blobs", "AzureBlobStorage", json!({"connectionString": string}));
        factory.dataset("Out", "Binary", "Blobs", json!({"location": {"container": container}}));
        let limited = json!({"storeSettings": {"maxConcurrentConnections": limit}});
        factory.copy(json!({"sink": limited})).run().succeeded();
        factory.files("Back", "Binary", "back/", json!({}));
        factory
            .pipeline([gristmill_tests::copy("Copy", "Out", "Back", json!({"source": limited}))])
            .run()
            .succeeded();
        assert!(relay.peak() <= limit && factory.tree("back") == factory.tree("in"), "{}", relay.peak());
    }
}

#[test]
fn a_store_is_reached_through_a_proxy() {
    let (factory, lake) = (super::binary::numbered(3), Root::secure("lake", &[]));
    let relay = Relay::tunnel_to(&lake.endpoint);
    lake.dataset(factory.copy(json!({})), "Out");
    let mut command = factory.command(&["run", ".", "Main", "--json"]);
    command.env("HTTPS_PROXY", format!("http://{}", relay.address));
    Finished::of(command.env("SSL_CERT_FILE", gristmill_tests::server::tls("ca.pem"))).succeeded();
    assert!(relay.peak() > 0 && lake.dump()["0002"].is_object());

    let proxy = Website::start(&json!({}));
    factory.store("Out", "AzureBlobStorage", json!({"sasUri": "http://127.0.0.1:1/account?sig=x"}));
    Finished::of(command.env("HTTP_PROXY", proxy.url.replace("//", "//me:p@"))).exited(1);
    assert!(proxy.lines()[0].starts_with("PUT http://127.0.0.1:1/account/"));
    assert_eq!(proxy.requests()[0]["headers"]["proxy-authorization"], "Basic bWU6cA==");
}

#[test]
fn a_firewalls_refusal_names_the_network() {
    let refusal = json!([{"status": 403, "headers": {"x-ms-error-code": "AuthorizationFailure"}}]);
    let site = Website::start(
        &json!({"/account/": refusal, "/account/Tables": refusal, "/account/Tables()": refusal}),
    );
    for (kind, name) in [("AzureBlobStorage", "BlobEndpoint"), ("AzureTableStorage", "TableEndpoint")] {
        let (factory, string) =
            (Factory::default(), format!("AccountName=account;AccountKey={KEY};{name}={}/account", site.url));
        let said =
            factory.store("Store", kind, json!({"connectionString": string})).call(&["test-connection", "."]);
        assert!(
            said.stdout.contains("network rules") && !said.stdout.contains("account key"),
            "{}",
            said.stdout
        );
    }
}

#[test]
fn a_legacy_account_is_tested_only_at_the_endpoints_that_it_names() {
    let (factory, proxy) = (Factory::default(), Website::start(&json!({})));
    let (tables, blobs) = (Relay::to(&azurite::table_endpoint()), Relay::to(&azurite::blob_endpoint()));
    let test = |kind: &str, endpoints: &str| {
        let string = format!(
            "DefaultEndpointsProtocol=http;AccountName=devstoreaccount1;AccountKey={KEY};{endpoints}"
        );
        factory.store("Store", kind, json!({"connectionString": string}));
        // A request for any other host would end at this proxy.
        let mut command = factory.command(&["test-connection", ".", "Store", "--json"]);
        Finished::of(command.env("HTTP_PROXY", &proxy.url).env("NO_PROXY", "127.0.0.1"))
    };
    let table = format!("TableEndpoint={}", tables.instead_in(&azurite::table_endpoint()));
    test("AzureStorage", &table).succeeded();
    assert_eq!((tables.peak(), blobs.peak()), (1, 0));
    test("AzureStorage", &format!("{table};BlobEndpoint={}", blobs.instead_in(&azurite::blob_endpoint())))
        .succeeded();
    assert_eq!(blobs.peak(), 1);
    let refused = test("AzureBlobStorage", &table);
    assert!(refused.code != 0 && (refused.stdout + &refused.stderr).contains("Add BlobEndpoint"));
    assert!(proxy.lines().is_empty());
}
