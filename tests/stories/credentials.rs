//! Key Vault and Entra, with the most verbose logging.

use std::net::{TcpListener, TcpStream};
use std::process::Command;

use gristmill_tests::cloud::{APP_KEY, Double, KEY, Root, USER_ID, file};
use gristmill_tests::proxy::eventually;
use gristmill_tests::server::{Server, certificate, tool};
use gristmill_tests::{Factory, Finished, Website, azurite, copy, merge, python, reference};
use serde_json::{Value, json};

use super::secrets::assert_absent;

/// Runs `Main`, and looks for `secrets`, any token and whatever else Entra's double is sent.
fn run(command: &mut Command, factory: &Factory, secrets: &[&str]) -> Finished {
    let run = Finished::of(command.env("GRISTMILL_LOG", "trace"));
    assert!(run.code != 0 || run.stderr.contains("DEBUG"), "{}", run.stderr);
    // Every token starts with the Base64 of its JSON header.
    let planted = ["eyJhbG", "eyJ0eX", APP_KEY, "planted-header", "planted-assertion", &KEY[..20]];
    assert_absent(&[&planted, secrets].concat(), &run, factory.folder());
    run
}

fn one_row() -> Factory {
    let factory = Factory::default();
    factory.put("in.csv", "id\n1\n").files("In", "DelimitedText", "in.csv", json!({}));
    factory.define(
        "credential",
        "User",
        json!({"type": "ManagedIdentity", "typeProperties": {"resourceId": USER_ID}}),
    );
    factory
}

fn user() -> Value {
    json!({"credential": {"referenceName": "User", "type": "CredentialReference"}})
}

#[test]
fn a_table_takes_a_bearer_token_under_every_kind_of_identity() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let (factory, entra) = (one_row(), Double::entra(3600));
    let mut azurite = Command::new(tool("azurite/node_modules/.bin/azurite-table"));
    azurite.args([
        "--disableTelemetry",
        "--inMemoryPersistence",
        "--skipApiVersionCheck",
        "--silent",
        "--oauth",
        "basic",
    ]);
    let _azurite = Server::start(
        azurite
            .args(["--tableHost", "127.0.0.1", "--tablePort", &port.to_string()])
            .args(certificate())
            .current_dir(factory.folder()),
    );
    eventually(|| TcpStream::connect(("127.0.0.1", port)).ok());
    let endpoint = format!("https://localhost:{port}/devstoreaccount1");

    let principal = json!({"tenant": "t", "servicePrincipalId": "app", "servicePrincipalKey": {"type": "SecureString", "value": APP_KEY}});
    let identities =
        [("system", json!({})), ("user", user()), ("app", principal.clone()), ("pod", json!({}))];
    factory.write("token", "planted-assertion").dataset(
        "Out",
        "AzureTable",
        "Tables",
        json!({"tableName": "signed"}),
    );
    for (name, identity) in identities {
        factory.store("Tables", "AzureTableStorage", merge(json!({"serviceEndpoint": endpoint}), identity));
        let mut command =
            entra.command(factory.copy(json!({"sink": {"azureTableDefaultPartitionKeyValue": name}})));
        if name == "pod" {
            command.envs([
                ("AZURE_FEDERATED_TOKEN_FILE", "token"),
                ("AZURE_CLIENT_ID", "pod"),
                ("AZURE_TENANT_ID", "t"),
            ]);
        }
        run(&mut command, &factory, &[]).succeeded();
    }
    let string = format!("AccountName=devstoreaccount1;AccountKey={KEY};TableEndpoint={endpoint}");
    let found = python::client_with(
        &[("AZURITE_CONNECTION_STRING", &string)],
        "table",
        &["get", "signed"],
        &Value::Null,
    );
    assert_eq!(
        found.as_array().unwrap().iter().map(|entity| &entity["PartitionKey"]).collect::<Vec<_>>(),
        ["app", "pod", "system", "user"]
    );

    let wrong =
        merge(principal, json!({"serviceEndpoint": endpoint, "servicePrincipalKey": "planted-wrong-key"}));
    run(
        &mut entra.command(factory.store("Tables", "AzureTableStorage", wrong)),
        &factory,
        &["planted-wrong-key"],
    )
    .failed_with(&["Entra"]);
}

#[test]
fn a_secret_of_any_kind_may_be_in_key_vault() {
    let (factory, entra, vault) =
        (one_row(), Double::entra(3600), Double::start(&["vault", "--readers", r#"["user"]"#]));
    factory.store("Vault", "AzureKeyVault", merge(json!({"baseUrl": vault.origin}), user()));
    let kept = |name: &str, value: &str| {
        python::client("vault", &[&vault.origin, "set", name], &value.into());
        json!({"type": "AzureKeyVaultSecret", "store": reference("Vault"), "secretName": name})
    };
    let (table, string) = (azurite::unique_name(), azurite::connection_string());
    let sas = python::client("table", &["account-sas", &table], &Value::Null);
    let forms = [
        json!({"connectionString": kept("whole", &string)}),
        json!({"connectionString": string.replace(&format!("AccountKey={KEY};"), ""), "accountKey": kept("key", KEY)}),
        json!({"sasUri": {"type": "SecureString", "value": azurite::table_endpoint()}, "sasToken": kept("sas", sas.as_str().unwrap())}),
    ];
    let mut activities = Vec::new();
    for (name, form) in ["Whole", "Key", "Sas"].into_iter().zip(forms) {
        factory.store(name, "AzureTableStorage", form).dataset(
            name,
            "AzureTable",
            name,
            json!({"tableName": table}),
        );
        activities.push(copy(name, "In", name, json!({})));
    }
    let (s3, password) = (Root::s3(), kept("password", "flour;power"));
    s3.put(&json!({}));
    factory.store("S3", "AmazonS3", json!({"serviceUrl": s3.endpoint, "forcePathStyle": true, "accessKeyId": "mill", "secretAccessKey": password}));
    factory.dataset("S3", "Json", "S3", json!({"location": {"bucketName": s3.name}}));
    activities.push(copy("S3", "In", "S3", json!({})));
    let signature = &sas.as_str().unwrap().split_once("sig=").unwrap().1[..20];
    run(&mut entra.command(factory.pipeline(activities)), &factory, &[signature, "flour;power"]).succeeded();
    assert_eq!((azurite::entities(&table).len(), s3.dump()["in.json"].is_object()), (3, true));

    let site = Website::secure(&json!({"/": [{"json": [{"a": 1}]}]}), &[]);
    factory.dataset("Api", "RestResource", "Api", json!({})).files("Out", "Json", "out.json", json!({}));
    for (id, code) in [("app", 0), ("planted-unknown-id", 1)] {
        let principal = json!({"authenticationType": "AadServicePrincipal", "tenant": "t", "servicePrincipalId": kept("id", id), "servicePrincipalKey": kept("app", APP_KEY)});
        factory.store(
            "Api",
            "RestService",
            merge(principal, json!({"url": site.url, "aadResourceId": "api://a "})),
        );
        factory.pipeline([copy("Api", "Api", "Out", json!({}))]);
        run(&mut entra.command(&factory), &factory, &["planted-unknown-id"]).exited(code);
    }
    assert_eq!(factory.json_lines("out.json"), json!([{"a": 1}]));

    factory.pipeline([copy("Whole", "In", "Whole", json!({}))]).store(
        "Vault",
        "AzureKeyVault",
        json!({"baseUrl": vault.origin}),
    );
    run(&mut entra.command(&factory), &factory, &[]).failed_with(&["'whole'", "Key Vault Secrets User"]);
}

#[test]
fn a_token_is_kept_while_it_is_fresh_and_renewed_when_it_is_not() {
    let (factory, share) = (one_row(), Root::secure("shares", &["--roles", r#"{"user": "Contributor"}"#]));
    share.put(&json!({}));
    factory.store(
        "Share",
        "AzureFileStorage",
        merge(json!({"serviceEndpoint": share.endpoint, "fileShare": share.name}), user()),
    );
    factory.dataset("Out", "Json", "Share", json!({"location": {"folderPath": "out"}})).copy(json!({}));
    // One that has less than five minutes left is not used again.
    let asked = [3600, 60].map(|seconds| {
        let entra = Double::entra(seconds);
        run(&mut entra.command(&factory), &factory, &[]).succeeded();
        entra.requests().as_array().unwrap().len()
    });
    assert!(asked[0] == 1 && asked[1] > 3, "{asked:?}");
    assert!(share.dump()["out/in.json"].is_object());
}

#[test]
fn a_lake_and_a_share_take_a_sas_and_say_when_it_has_expired() {
    for (service, kind) in [("lake", "AzureBlobFS"), ("shares", "AzureFileStorage")] {
        let (factory, root) = (one_row(), Root::plain(service));
        let folder = if service == "lake" { &root.name } else { "" };
        factory.dataset("Out", "Json", "Store", json!({"location": {"folderPath": folder}})).copy(json!({}));
        let lasting = |hours| {
            let sas = python::client("account_sas", &[service, hours], &Value::Null);
            let sas = sas.as_str().unwrap();
            factory.store("Store", kind, json!({"sasUri": format!("{}/{}?{sas}", root.endpoint, root.name)}));
            run(
                &mut factory.command(&["run", ".", "Main", "--json"]),
                &factory,
                &[&sas.split_once("sig=").unwrap().1[..20]],
            )
        };
        lasting("1").succeeded();
        assert_eq!(root.dump()["in.json"]["data"], file("{\"id\":\"1\"}\n")["data"]);
        lasting("-1").failed_with(&["SasExpired", "expired at"]);
    }
}

#[test]
fn a_token_that_cannot_be_renewed_serves_until_it_expires() {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for (expiry, code) in [(now + 280, 0), (now, 1)] {
        let token = json!({"access_token": "planted-token", "expires_on": expiry.to_string(), "token_type": "Bearer", "resource": "api://a"});
        let site = Website::start(&json!({
            "/token": [{"json": token}, {"status": 400}],
            "/rows": [{"json": {"next": "/rows?2"}}, {"json": {"next": "/rows?3"}}, {"json": {"n": 3}}],
        }));
        let factory =
            super::rest::reading(&site, "rows", json!({"paginationRules": {"AbsoluteUrl": "$.next"}}));
        let sign_in = json!({"url": site.url, "authenticationType": "ManagedServiceIdentity", "aadResourceId": "api://a"});
        let mut command =
            factory.store("Api", "RestService", sign_in).command(&["run", ".", "Main", "--json"]);
        run(command.env("IDENTITY_ENDPOINT", format!("{}/token", site.url)), &factory, &["planted-token"])
            .exited(code);
        let count = |start| site.lines().iter().filter(|line| line.starts_with(start)).count();
        assert_eq!((count("GET /token"), count("GET /rows")), (2, if code == 0 { 3 } else { 1 }));
    }
}

#[test]
fn an_oauth_token_that_cannot_be_renewed_serves_too() {
    let site = Website::start(&json!({
        "/token": [{"json": {"access_token": "planted-token", "expires_in": 20}}, {"status": 400}],
        "/rows": [{"json": {"next": "/rows?2"}}, {"json": {"n": 2}}],
    }));
    // It is renewed after half its life.
    let source = json!({"paginationRules": {"AbsoluteUrl": "$.next"}, "requestInterval": "00:00:10"});
    let sign_in = json!({
        "url": site.url, "authenticationType": "OAuth2ClientCredential", "tokenEndpoint": format!("{}/token", site.url),
        "clientId": "me", "clientSecret": "s3cret",
    });
    super::rest::reading(&site, "rows", source).store("Api", "RestService", sign_in).run().succeeded();
    assert_eq!(site.lines(), ["POST /token", "GET /rows", "POST /token", "GET /rows?2"]);
}
