//! `gristmill test` stays away from live stores. What it must refuse has a name that cannot resolve.

use gristmill_tests::cloud::Double;
use gristmill_tests::{
    Factory, Finished, Website, activity, after, azurite, copy, lookup, merge, python, reference,
};
use serde_json::{Value, json};

use super::children::call;

const LIVE: &str = "https://live.invalid";

fn web(name: &str, method: &str, url: &str) -> Value {
    activity(name, "WebActivity", json!({"url": url, "method": method}))
}

fn with_case(factory: &Factory, content: Value) -> &Factory {
    factory.write("tests/case.json", merge(json!({"pipeline": "Main"}), content).to_string())
}

/// Why the factory's one case is invalid.
#[track_caller]
fn refusals(run: Finished) -> String {
    let case = run.exited(1).json["cases"][0].take();
    assert_eq!(case["status"], "invalid", "{}", case["problems"]);
    case["problems"].as_array().unwrap().iter().map(|line| format!("{}\n", line.as_str().unwrap())).collect()
}

#[test]
fn a_live_url_is_refused_wherever_it_comes_from_and_whatever_is_expected() {
    let (factory, site) = (
        Factory::default(),
        Website::start(&json!({"/near": [{"json": {"next": "https://answer.invalid/a"}}]})),
    );
    let child = json!({"parameters": {"host": {"type": "String"}}, "activities": [web("Inner", "PATCH", "https://@{pipeline().parameters.host}/a?sig=planted")]});
    factory.define("pipeline", "Child", child).pipeline([
        web("Near", "GET", &format!("{}/near", site.url)),
        after("Near", "Succeeded", web("Computed", "DELETE", "@activity('Near').output.next")),
        call("Child", json!({"host": "child.invalid"})),
    ]);
    let said = refusals(with_case(&factory, json!({"expect": {"status": "Failed"}})).call(&["test", "."]));
    for part in
        ["'Computed' was refused", "--allow-host answer.invalid", "'Inner' was refused", "'child.invalid'"]
    {
        assert!(said.contains(part), "{part} is not in {said}");
    }
    assert_eq!((said.lines().count(), said.contains("planted"), site.lines().len()), (2, false, 1), "{said}");
    with_case(&factory, json!({"standIns": {"Computed": {}, "Child/Inner": {}}}))
        .call(&["test", "."])
        .succeeded();
}

#[test]
fn a_live_store_is_refused_before_the_rest_of_its_activity_starts() {
    let (factory, site) = (Factory::default(), Website::start(&json!({"/": [{"json": [{"a": 1}]}]})));
    let oauth = json!({"url": site.url, "authenticationType": "OAuth2ClientCredential", "clientId": "a", "clientSecret": "planted", "tokenEndpoint": "https://token.invalid"});
    let in_vault = json!({"type": "AzureKeyVaultSecret", "store": reference("Vault"), "secretName": "a"});
    factory
        .store("Near", "RestService", json!({"url": site.url}))
        .store("Log", "AzureBlobStorage", json!({"sasUri": "https://log.invalid/?sv=1&sig=planted"}))
        .store("Signs", "RestService", oauth)
        .store("Vault", "AzureKeyVault", json!({"baseUrl": "https://vault.invalid"}))
        .store("Guarded", "RestService", json!({"url": site.url, "authHeaders": {"X-Key": in_vault}}))
        .store("Db", "PostgreSqlV2", json!({"connectionString": {"type": "File", "path": "db.txt"}}))
        .write("db.txt", "Host=db.invalid;Username=me;Password=planted")
        .files("Out", "Json", "out.json", json!({}));
    for name in ["Near", "Signs", "Guarded"] {
        factory.dataset(name, "RestResource", name, json!({}));
    }
    let log = json!({"logSettings": {"enableCopyActivityLog": true, "logLocationSettings": {"linkedServiceName": reference("Log"), "path": "logs"}}});
    let script =
        activity("Script", "Script", json!({"scripts": [{"type": "NonQuery", "text": "drop table a"}]}));
    factory.pipeline([
        copy("Logged", "Near", "Out", log),
        lookup("Signs", "Signs", json!({})),
        lookup("Guarded", "Guarded", json!({})),
        merge(script, json!({"linkedServiceName": reference("Db")})),
    ]);
    let said = refusals(with_case(&factory, json!({})).call(&["test", "."]));
    for part in [
        "'Log' would reach 'log.invalid'",
        "'Signs' would sign in at 'token.invalid'",
        "'Vault' would reach 'vault.invalid'",
        "'Db' would reach 'db.invalid'",
    ] {
        assert!(said.contains(part), "{part} is not in {said}");
    }
    assert_eq!((site.lines().len(), factory.tree("").len(), said.contains("planted")), (0, 0, false));
}

#[test]
fn a_local_server_cannot_send_a_test_elsewhere() {
    let site = Website::start(&json!({
        "/moved": [{"status": 307, "headers": {"Location": "https://redirect.invalid/"}}],
        "/slow": [{"status": 202, "headers": {"Location": "https://poll.invalid/", "Retry-After": "1"}}],
        "/pages": [{"json": {"a": 1, "next": "https://page.invalid/2"}}],
    }));
    let factory = Factory::default();
    factory
        .store("Near", "RestService", json!({"url": site.url}))
        .dataset("Pages", "RestResource", "Near", json!({"relativeUrl": "pages"}))
        .dataset("Absolute", "RestResource", "Near", json!({"relativeUrl": "https://dataset.invalid/"}))
        .files("Out", "Json", "out.json", json!({}))
        .pipeline([
            web("Moved", "GET", &format!("{}/moved", site.url)),
            web("Slow", "POST", &format!("{}/slow", site.url)),
            copy("Pages", "Pages", "Out", json!({"source": {"paginationRules": {"AbsoluteUrl": "$.next"}}})),
            lookup("Absolute", "Absolute", json!({})),
        ]);
    let said = refusals(with_case(&factory, json!({})).call(&["test", "."]));
    for host in ["redirect", "poll", "page", "dataset"] {
        assert!(said.contains(&format!("'{host}.invalid'")), "{host} is not in {said}");
    }
}

#[test]
fn folders_loopback_and_overridden_stores_run() {
    let (factory, table) =
        (Factory::default(), azurite::table_of(&[json!({"PartitionKey": "p", "RowKey": "r"})]));
    factory
        .store(
            "Tables",
            "AzureStorage",
            json!({"connectionString": {"type": "Environment", "name": "TABLES"}}),
        )
        .dataset("In", "AzureTable", "Tables", json!({"tableName": table}))
        .store("Lake", "AzureBlobFS", json!({"url": LIVE, "accountKey": "a2V5"}))
        .dataset("Out", "Json", "Lake", json!({"location": {"fileSystem": "lake", "fileName": "out.json"}}))
        .copy(json!({}));
    let test = || {
        Finished::of(factory.command(&["test", ".", "--json"]).env("TABLES", azurite::connection_string()))
    };
    with_case(&factory, json!({}));
    assert!(
        refusals(test())
            .starts_with("'Copy' was refused. The linked service 'Lake' would reach 'live.invalid'")
    );
    let folder = json!({"type": "FileServer", "typeProperties": {"host": "files"}});
    with_case(&factory, json!({"overrides": {"linkedServices": {"lake": folder}}}));
    test().succeeded();
    assert_eq!(factory.json_lines("lake/out.json")[0]["RowKey"], "r");
}

#[test]
fn an_address_in_a_local_key_vault_is_read_and_then_judged() {
    let (entra, vault) = (Double::entra(3600), Double::start(&["vault", "--readers", r#"["system"]"#]));
    let (factory, table) =
        (Factory::default(), azurite::table_of(&[json!({"PartitionKey": "p", "RowKey": "r"})]));
    let kept = json!({"type": "AzureKeyVaultSecret", "store": reference("Vault"), "secretName": "tables"});
    factory
        .store("Vault", "AzureKeyVault", json!({"baseUrl": vault.origin}))
        .store("Tables", "AzureTableStorage", json!({"connectionString": kept}))
        .dataset("In", "AzureTable", "Tables", json!({"tableName": table}))
        .pipeline([lookup("Read", "In", json!({}))]);
    let test = |connection_string: &str| {
        python::client("vault", &[&vault.origin, "set", "tables"], &connection_string.into());
        let mut command = with_case(&factory, json!({})).command(&["test", ".", "--json"]);
        let run = entra.command(&factory);
        Finished::of(command.envs(run.get_envs().filter_map(|(name, value)| Some((name, value?)))))
    };
    test(&azurite::connection_string()).succeeded();
    let said = refusals(test("AccountName=live;AccountKey=a2V5;EndpointSuffix=invalid"));
    assert!(said.contains("'Tables' would reach 'live.table.invalid'"), "{said}");
}

/// The site stands as a proxy for the live host, so the request stays on loopback.
#[test]
fn a_flag_allows_one_host_or_all() {
    let (factory, site) =
        (Factory::default(), Website::start(&json!({"http://live.invalid/": [{"json": {}}]})));
    with_case(factory.pipeline([web("Call", "GET", "http://live.invalid/")]), json!({}));
    let test = |flags: &[&str]| {
        let mut command = factory.command(&[&["test", ".", "--json"], flags].concat());
        Finished::of(command.env("HTTP_PROXY", &site.url).env("http_proxy", &site.url))
    };
    refusals(test(&["--allow-host", "other.invalid"]));
    assert_eq!(site.lines().len(), 0);
    test(&["--allow-host", "LIVE.invalid"]).succeeded();
    test(&["--allow-live-stores"]).succeeded();
    assert_eq!(site.lines(), ["GET http://live.invalid/"; 2]);
}

#[test]
fn the_overrides_that_validate_writes_cover_every_linked_service_and_web_activity() {
    let factory = Factory::default();
    let each = json!({"items": "@createArray(1)", "activities": [web("Patch", "PATCH", LIVE)]});
    factory
        .store("Site", "HttpServer", json!({"url": LIVE, "authenticationType": "Anonymous"}))
        .store("Keyed", "AzureBlobStorage", json!({"sasUri": format!("{LIVE}/?sv=1&sig=planted")}))
        .store("Vault", "AzureKeyVault", json!({"baseUrl": LIVE}))
        .store("Share", "FileServer", json!({"host": "/mnt/live"}))
        .store("Unknown", "Oracle", json!({"server": "live.invalid"}))
        .pipeline([
            activity("Each", "ForEach", each),
            activity("Hook", "WebHook", json!({"url": LIVE, "method": "POST"})),
        ]);
    factory.call(&["validate", ".", "--write-overrides", "files/local.json"]).succeeded();
    let text = factory.text("local.json");
    let written: Value = serde_json::from_str(&text).unwrap();
    let names = |group: &str| {
        written[group]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(names("linkedServices"), ["Keyed", "Local", "Share", "Site", "Unknown", "Vault"].into());
    assert_eq!(names("standIns"), ["Main/Hook", "Main/Patch"].into());
    assert_eq!(written["linkedServices"]["Local"]["typeProperties"]["host"], "files");
    assert!(!text.contains("live") && !text.contains("planted"), "{text}");
    with_case(&factory, json!({})).call(&["test", ".", "--overrides", "files/local.json"]).succeeded();
}
