//! Signing in, on two servers that are not ours and on the double.

use std::process::Command;

use gristmill_tests::cloud::Double;
use gristmill_tests::server::{Server, certificate, tls, tool};
use gristmill_tests::{Factory, Finished, lookup, merge};
use serde_json::{Value, json};

/// Looks up `SELECT 1`, with `more` in the linked service.
fn select_one(server: &Server, host: &str, more: Value, knows_issuer: bool) -> Finished {
    let factory = Factory::default();
    let login =
        json!({"server": format!("{host},{}", server.port), "userName": "mill", "password": "flour;power"});
    factory.store("Db", "SqlServer", merge(login, more)).dataset("In", "SqlServerTable", "Db", json!({}));
    factory.pipeline([lookup("One", "In", json!({"source": {"sqlReaderQuery": "SELECT 1"}}))]);
    Finished::of(
        factory
            .command(&["run", ".", "Main", "--json"])
            .envs(knows_issuer.then(|| ("SSL_CERT_FILE", tls("ca.pem")))),
    )
}

#[track_caller]
fn assert_one(run: Finished) {
    assert_eq!(run.succeeded().output("One")["firstRow"], json!({"": 1}));
}

fn microsoft_s(arguments: &[&str]) -> Server {
    Server::start(
        Command::new(tool("mock-tds/bin/mssql-mock-tds"))
            .args(["--host", "127.0.0.1", "--port", "0"])
            .args(arguments)
            .args(certificate()),
    )
}

#[test]
fn each_mode_of_encryption_checks_what_it_promises() {
    let (plain, strict) = (Server::double(["tds"]), microsoft_s(&["-m", "strict"]));
    // Microsoft's mock frames this handshake as a result, where tiberius takes only PRELOGIN packets.
    let usual = Server::double(["tds".to_owned()].into_iter().chain(certificate()));
    let trusting = json!({"trustServerCertificate": true});
    assert_one(select_one(&usual, "localhost", json!({}), true));
    assert_one(select_one(&usual, "127.0.0.1", trusting.clone(), false));
    assert_one(select_one(&usual, "127.0.0.1", json!({"hostNameInCertificate": "localhost"}), true));
    select_one(&usual, "localhost", json!({}), false).failed_with(&["TlsFailed", "'trustServerCertificate'"]);
    select_one(&usual, "127.0.0.1", json!({}), true).failed_with(&["TlsFailed"]);

    assert_one(select_one(&strict, "localhost", json!({"encrypt": "strict"}), true));
    select_one(&strict, "localhost", merge(trusting.clone(), json!({"encrypt": "strict"})), false)
        .failed_with(&["TlsFailed"]);

    assert_one(select_one(&plain, "127.0.0.1", json!({"encrypt": "optional"}), false));
    select_one(&plain, "127.0.0.1", trusting, false).failed_with(&["encryption"]);
}

#[test]
fn a_redirect_is_followed_and_a_busy_database_is_waited_for() {
    let busy = Server::double(["tds", "--refuse-logins", "2"]);
    let gateway = microsoft_s(&["--redirect-host", "127.0.0.1", "--redirect-port", &busy.port.to_string()]);
    assert_one(select_one(&gateway, "127.0.0.1", json!({"encrypt": false}), false));
    select_one(&gateway, "127.0.0.1", json!({"encrypt": false, "database": "gone"}), false)
        .failed_with(&["4060", "linked service 'Db'"]);
}

#[test]
fn a_connection_string_reads_another_server_s_table_and_a_wrong_password_is_not_shown() {
    let factory = Factory::default();
    factory.put("sacks.csv", "id,grain,weight\n1,rye,25.5\n2,épeautre,\n");
    let tables = json!([{"name": "sacks", "csv": factory.local("sacks.csv")}]);
    factory.write(
        "bridge.json",
        json!({"logins": [{"user": "mill", "password": "flour;power"}], "tables": tables}).to_string(),
    );
    let mut command = Command::new(tool("python/bin/pysqlbridge"));
    let bridge = Server::start(
        command
            .args(["--host", "127.0.0.1", "--port", "0", "--config", "bridge.json"])
            .current_dir(factory.folder()),
    );
    let run = |password: &str, source: Value| {
        let text = format!(
            "Data Source=tcp:127.0.0.1,{};Integrated Security=False;User ID=mill;Password={password};Connection Timeout=30",
            bridge.port
        );
        factory.store("Db", "SqlServer", json!({"connectionString": text})).dataset(
            "In",
            "SqlServerTable",
            "Db",
            json!({"tableName": "[dbo].[sacks]"}),
        );
        factory.files("Out", "Json", "out.json", json!({})).copy(json!({"source": source})).run()
    };
    let by_range =
        json!({"partitionOption": "DynamicRange", "partitionSettings": {"partitionColumnName": "id"}});
    for source in [json!({}), json!({"sqlReaderQuery": "select * from sacks order by id"}), by_range] {
        run("\"flour;power\"", source).succeeded();
        assert_eq!(
            factory.json_lines("out.json"),
            json!([{"id": 1, "grain": "rye", "weight": 25.5}, {"id": 2, "grain": "épeautre", "weight": null}])
        );
    }
    assert!(!run("chaff", json!({})).failed_with(&["18456", "Login failed"]).stdout.contains("chaff"));
}

#[test]
fn a_windows_login_asks_for_an_override() {
    let factory = Factory::default();
    factory.store("Db", "SqlServer", json!({"connectionString": "Server=127.0.0.1;Integrated Security=True", "userName": "a\\b", "password": "c"}));
    factory
        .pipeline([super::procedure("p", json!({}))])
        .run()
        .refused_with(&["Windows account", "--overrides"]);
}

#[test]
fn an_identity_signs_in_with_its_token_and_never_without_tls() {
    let (factory, entra) = (Factory::default(), Double::entra(3600));
    factory.dataset("In", "AzureSqlTable", "Db", json!({}));
    factory.pipeline([lookup("One", "In", json!({"source": {"sqlReaderQuery": "SELECT 1"}}))]);
    let run = |server: Server, encrypt| {
        let login = json!({"server": format!("localhost,{}", server.port), "encrypt": encrypt, "authenticationType": "SystemAssignedManagedIdentity"});
        entra.run(factory.store("Db", "AzureSqlDatabase", login))
    };
    assert_one(run(microsoft_s(&["-m", "strict"]), "strict"));
    assert!(entra.requests().to_string().contains("database.windows.net"));
    run(Server::double(["tds"]), "optional").failed_with(&["linked service 'Db'"]);
}

#[test]
fn a_broken_handshake_never_sends_the_password_in_the_clear() {
    // It would take a login without TLS.
    let server =
        Server::double(["tds".to_owned(), "--break-tls".to_owned()].into_iter().chain(certificate()));
    select_one(&server, "127.0.0.1", json!({"encrypt": "optional"}), false)
        .failed_with(&["linked service 'Db'"]);
}

#[test]
fn a_redirect_to_an_instance_keeps_its_whole_name() {
    let server =
        Server::double(["tds", "--instance", "pool-7"].map(str::to_owned).into_iter().chain(certificate()));
    assert_one(select_one(&server, "localhost", json!({}), true));
}

#[test]
fn a_login_that_gets_no_answer_is_tried_again() {
    let waking = Server::double(["tds", "--ignore-logins", "1"]);
    assert_one(select_one(&waking, "127.0.0.1", json!({"encrypt": false, "connectTimeout": 3}), false));
}
