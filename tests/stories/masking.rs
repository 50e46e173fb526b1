//! Credentials reach their servers, and no record, state or log. Each has `planted` in it.

use std::path::Path;

use gristmill_tests::cloud::Double;
use gristmill_tests::postgres::Database;
use gristmill_tests::{
    Cluster, Factory, Finished, Website, activity, chain, copy, factory, lookup, merge, python, reference,
};
use serde_json::{Value, json};

use super::children::call;
use super::control_flow::set;

const MASK: &str = "**********";

#[track_caller]
pub fn assert_clean(shown: &[&Finished], state: &Path) {
    let stored = factory::tree(&state.join("state"));
    assert!(!stored.is_empty());
    let stored =
        stored.iter().map(|(name, bytes)| (name.as_str(), String::from_utf8_lossy(bytes).into_owned()));
    let printed = shown.iter().map(|own| ("the output", format!("{}{}", own.stdout, own.stderr)));
    for (place, text) in printed.chain(stored) {
        let text = text.to_lowercase();
        if let Some(at) = text.find("planted") {
            let around = text.floor_char_boundary(at.saturating_sub(200))..text.floor_char_boundary(at + 50);
            panic!("{place} has a secret: {}", &text[around]);
        }
    }
}

fn input<'a>(run: &'a Finished, activity: &str) -> &'a Value {
    &run.attempts(activity)[0]["input"]
}

fn error<'a>(run: &'a Finished, activity: &str) -> &'a str {
    run.attempts(activity)[0]["error"]["message"].as_str().unwrap()
}

fn seen(site: &Website, line: &str) -> Value {
    site.requests().into_iter().rfind(|request| request["line"] == line).expect(line)
}

/// With the linked service `Api`, and a dataset for each of these paths.
fn on_site(site: &Website, paths: &[&str]) -> Factory {
    let factory = Factory::default();
    factory.store("Api", "RestService", json!({"url": site.url})).files("Out", "Json", "out.json", json!({}));
    for path in paths {
        factory.dataset(path, "RestResource", "Api", json!({"relativeUrl": path}));
    }
    factory
}

#[test]
fn a_request_s_credentials_are_sent_and_not_recorded_whatever_the_activity() {
    let rows = json!([{"json": [{"a": 1}]}]);
    let site = Website::start(
        &json!({"/object": rows, "/lines": rows, "/form": rows, "/inline": rows, "/sink": rows}),
    );
    let factory = on_site(&site, &["object", "lines", "form", "sink"]);
    let headers = json!({"Authorization": "Bearer planted-1", "x-api-key": "planted-2", "Cookie": "s=planted-3", "Accept": "text/json"});
    let post = |headers: Value, body: Value| json!({"requestMethod": "POST", "additionalHeaders": headers, "requestBody": body});
    let inline = json!({"type": "RestResource", "typeProperties": {"relativeUrl": "inline?api_key=planted-9&page=1"}, "externalReferences": {"connection": "Api"}});
    factory.pipeline([
        copy("Object", "object", "sink", json!({
            "source": post(headers, json!({"password": "planted-4", "partitionKey": "north"})),
            "sink": {"additionalHeaders": {"X-Mill-Key": "planted-5"}},
        })),
        lookup("Lines", "lines", json!({"source": post("Accept: text/json\nauthorization: Basic planted-6".into(), r#"{"user": {"Password": "planted-7"}}"#.into())})),
        lookup("Form", "form", json!({"source": post(json!({}), "user=me&password=planted%268".into())})),
        activity("Inline", "Lookup", json!({"datasetSettings": inline})),
    ]);
    let cluster = Cluster::of(&[""]);
    for (run, state) in
        [(factory.run(), factory.folder()), (cluster.run(&factory), cluster.folder_with_state())]
    {
        let run = run.succeeded();
        assert_clean(&[&run], state);
        let source = &input(&run, "Object")["source"];
        assert_eq!(source["requestBody"], json!({"password": MASK, "partitionKey": "north"}));
        assert_eq!(source["additionalHeaders"]["Accept"], "text/json");
        assert_eq!(input(&run, "Form")["source"]["requestBody"], format!("user=me&password={MASK}"));
    }
    let sent = Value::from(site.requests()).to_string();
    for secret in ["-1", "-2", "-3", "-4", "-5", "-6", "-7", "%268", "-9"] {
        assert_eq!(sent.matches(&format!("planted{secret}")).count(), 2, "{secret}");
    }
}

#[test]
fn a_statement_s_credentials_are_used_and_not_recorded() {
    let (postgres, sql_server) = (
        Database::with("create table kept (word text)"),
        gristmill_tests::sql_server::Database::with(
            "create table kept (word nvarchar(30))\nGO\ncreate procedure keep @api_key nvarchar(30) as insert into kept values (@api_key)",
        ),
    );
    let factory = postgres.factory(&[]);
    let on = |store: &str, own: Value| merge(own, json!({"linkedServiceName": reference(store)}));
    let script = |name: &str, text: &str, parameters: Value| {
        on(
            "Db",
            activity(
                name,
                "Script",
                json!({"scripts": [{"type": "NonQuery", "text": text, "parameters": parameters}]}),
            ),
        )
    };
    let password =
        json!([{"name": "password", "type": "String", "value": "planted-1", "direction": "Input"}]);
    let procedure = json!({"storedProcedureName": "keep", "storedProcedureParameters": {"api_key": {"type": "String", "value": "planted-2"}}});
    factory.store("Sql", "AzureSqlDatabase", sql_server.settings()).pipeline(chain([
        script("Bound", "insert into kept values ($1)", password.clone()),
        on("Sql", activity("Procedure", "SqlServerStoredProcedure", procedure)),
        script("Text", "insert into kept values ('server=a;password=planted-3')", json!([])),
        script("Echo", "select upper($1::text)::int", password),
    ]));
    let run = factory.run().failed_with(&["invalid input syntax"]);
    assert_clean(&[&run], factory.folder());
    assert_eq!(
        postgres.sql("select word from kept order by 1"),
        json!([["planted-1"], ["server=a;password=planted-3"]])
    );
    assert_eq!(sql_server.sql("select word from kept"), json!([["planted-2"]]));
}

#[test]
fn a_credential_stays_masked_through_outputs_variables_and_children() {
    let site = Website::start(&json!({
        "/login": [{"json": {"access_token": "planted-1", "expires_in": 60}, "headers": {"Set-Cookie": "s=planted-2"}}],
        "/secrets/a": [{"json": {"value": "planted-3", "id": "{self}/secrets/a/1"}}],
        "/use": [{"json": {}}],
    }));
    let web = |name: &str, path: &str, body: Value| {
        activity(
            name,
            "WebActivity",
            json!({"url": format!("{}/{path}", site.url), "method": "POST", "body": body}),
        )
    };
    let (factory, text) = (Factory::default(), json!({"type": "String"}));
    let parameters = json!({"word": {"type": "SecureString"}, "apiKey": text, "link": text, "held": text, "kept": text, "region": text});
    factory.define(
        "pipeline",
        "Child",
        json!({"parameters": parameters, "activities": [web("Use", "use", "@pipeline().parameters".into())]}),
    );
    let arguments = json!({
        "word": "planted-4", "apiKey": "@pipeline().parameters.password", "link": "@variables('link')",
        "held": "@variables('held')", "kept": "@activity('Vault').output.value", "region": "north",
    });
    let activities = chain([
        web("Login", "login", json!({})),
        web("Vault", "secrets/a", json!({})),
        set("Hold", "held", "@activity('Login').output.access_token"),
        set("Link", "link", "https://a.invalid/b?sig=planted-6"),
        set("Name", "token", "planted-7"),
        call("Child", arguments),
    ]);
    let variables = json!({"held": text, "link": text, "token": text});
    factory.define(
        "pipeline",
        "Main",
        json!({"parameters": {"password": text}, "variables": variables, "activities": activities}),
    );
    let cluster = Cluster::of(&[""]);
    cluster.publish(&factory);
    let run = cluster.call(&["start", "Main", "--wait", "-p", "password=planted-5"]).succeeded();
    let runs = cluster.call(&["runs", "list"]);
    assert_clean(&[&run, &runs], cluster.folder_with_state());
    assert_eq!(
        [&run.output("Login")["expires_in"], &runs.json[0]["parameters"]["region"]],
        [&json!(60), &json!("north")]
    );
    assert_eq!(
        site.bodies()[2],
        json!({"word": "planted-4", "apiKey": "planted-5", "link": "https://a.invalid/b?sig=planted-6", "held": "planted-1", "kept": "planted-3", "region": "north"})
    );
}

#[test]
fn an_error_that_echoes_a_secret_is_masked_in_any_spelling_and_whoever_knows_it() {
    let refusal = |text: &str| json!([{"status": 400, "text": format!("Refused {text} today")}]);
    let site = Website::start(&json!({
        "/own": refusal("PLANTED/1 X and planted%2f1+x"),
        "/variable": refusal("PLANTED-2"),
        "/file": refusal("Planted%2B3"),
        "/fetched": refusal("PLANTED-4"),
        "/token": [{"json": {"access_token": "planted-4"}}],
        "/rows": [{"json": [{"a": 1}]}],
        "/long": [{"status": 400, "text": format!("{} PLANTED/1 X", "a".repeat(1991))}],
    }));
    let factory = on_site(&site, &["own", "rows", "long"]);
    let oauth = json!({"authenticationType": "OAuth2ClientCredential", "clientId": "a", "clientSecret": "planted-5", "tokenEndpoint": format!("{}/token", site.url)});
    for (name, more) in [
        ("variable", json!({"authHeaders": {"X-Mill": {"type": "Environment", "name": "WORD"}}})),
        (
            "file",
            json!({"authenticationType": "Basic", "userName": "me", "password": {"type": "File", "path": "word.txt"}}),
        ),
        ("fetched", oauth),
    ] {
        factory.store(name, "RestService", merge(json!({"url": site.url}), more));
        factory.dataset(name, "RestResource", name, json!({"relativeUrl": name}));
    }
    let keyed = json!({"source": {"additionalHeaders": {"x-api-key": "planted/1 x"}}});
    factory.write("word.txt", "planted+3\n").pipeline([
        lookup("Own", "own", keyed.clone()),
        lookup("Long", "long", keyed),
        lookup("Variable", "variable", json!({})),
        // Only the writer reads this one, and the reader reports its error.
        copy("File", "rows", "file", json!({})),
        lookup("Fetched", "fetched", json!({})),
    ]);
    let mut command = factory.command(&["run", ".", "Main", "--json"]);
    let alone = Finished::of(command.env("WORD", "planted-2").env("GRISTMILL_LOG", "trace"));
    let roles = ["control-plane", "source-reader", "sink-writer", "lookup --allow-env WORD"];
    let cluster = Cluster::of(&[]).with("WORD", "planted-2").with_roles(&roles);
    for (run, state) in [(alone, factory.folder()), (cluster.run(&factory), cluster.folder_with_state())] {
        assert_clean(&[&run], state);
        assert!(error(&run, "Own").contains(&format!("Refused {MASK} and {MASK} today")), "{}", run.stdout);
        for activity in ["Variable", "File", "Fetched"] {
            assert!(error(&run, activity).contains(&format!("Refused {MASK} today")), "{}", run.stdout);
        }
    }
    let preview =
        Finished::of(factory.command(&["preview", ".", "variable"]).env("WORD", "planted-2")).exited(1);
    assert!(preview.stderr.contains(&format!("Refused {MASK} today")), "{}", preview.stderr);
    assert_eq!(seen(&site, "GET /variable")["headers"]["x-mill"], "planted-2");
}

#[test]
fn an_error_that_echoes_a_secret_from_key_vault_is_masked() {
    let (entra, vault) = (Double::entra(3600), Double::start(&["vault", "--readers", r#"["system"]"#]));
    python::client("vault", &[&vault.origin, "set", "word"], &"planted/1".into());
    let site = Website::start(&json!({"/": [{"status": 403, "text": "Refused PLANTED%2F1 today"}]}));
    let (factory, word) = (
        Factory::default(),
        json!({"type": "AzureKeyVaultSecret", "store": reference("Vault"), "secretName": "word"}),
    );
    factory
        .store("Vault", "AzureKeyVault", json!({"baseUrl": vault.origin}))
        .store("Api", "RestService", json!({"url": site.url, "authHeaders": {"X-Mill": word}}))
        .dataset("In", "RestResource", "Api", json!({}))
        .pipeline([lookup("Read", "In", json!({}))]);
    let run = Finished::of(entra.command(&factory).env("GRISTMILL_LOG", "trace")).failed_with(&["Refused"]);
    assert_clean(&[&run], factory.folder());
    assert_eq!(seen(&site, "GET /")["headers"]["x-mill"], "planted/1");
}

#[test]
fn a_database_s_error_is_masked_where_it_echoes_a_password_from_a_connection_string() {
    let (database, role) = (Database::with("select"), gristmill_tests::azurite::unique_name());
    database.sql(&format!("create role {role} login password 'planted-1'"));
    let (factory, settings) = (Factory::default(), database.settings());
    let [port, name] = ["port", "database"].map(|key| settings[key].as_str().unwrap());
    let script = json!({"scripts": [{"type": "Query", "text": "select ('PLAN' || 'TED-1')::int"}]});
    factory
        .write(
            "db.txt",
            format!("Host=127.0.0.1;Port={port};Database={name};Username={role};Password=planted-1"),
        )
        .store("Db", "PostgreSqlV2", json!({"connectionString": {"type": "File", "path": "db.txt"}}))
        .pipeline([merge(activity("Echo", "Script", script), json!({"linkedServiceName": reference("Db")}))]);
    assert_clean(&[&factory.run().failed_with(&["invalid input syntax", MASK])], factory.folder());
}

#[test]
fn a_definition_shows_nothing_that_it_passes_to_a_secure_parameter() {
    let factory = Factory::default();
    let parameters = json!({"word": {"type": "SecureString"}, "region": {"type": "String"}});
    let arguments = json!({"word": "planted-1", "region": "north"});
    let recurrence =
        json!({"frequency": "Day", "interval": 1, "startTime": "2200-01-01T00:00:00Z", "timeZone": "UTC"});
    let called = json!([{"pipelineReference": reference("Child"), "parameters": arguments}]);
    factory
        .define("pipeline", "Child", json!({"parameters": parameters, "activities": []}))
        .define("trigger", "Daily", json!({"type": "ScheduleTrigger", "pipelines": called, "typeProperties": {"recurrence": recurrence}}))
        .pipeline([call("Child", arguments)]);
    let cluster = Cluster::of(&["control-plane"]);
    cluster.publish(&factory);
    for path in ["pipelines/Main", "triggers/Daily"] {
        let shown = get(&cluster, path);
        assert!(shown.contains(&format!(r#""word":"{MASK}","region":"north""#)), "{shown}");
    }
}

/// What the management API answers.
fn get(cluster: &Cluster, path: &str) -> String {
    use std::io::{Read, Write};
    let (mut stream, mut answer) = (std::net::TcpStream::connect(cluster.server()).unwrap(), String::new());
    let factory = "/subscriptions/a/resourceGroups/a/providers/Microsoft.DataFactory/factories/default";
    let headers =
        format!("Host: localhost\r\nAuthorization: Bearer {}\r\nConnection: close", cluster.token());
    write!(stream, "GET {factory}/{path}?api-version=2018-06-01 HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}
