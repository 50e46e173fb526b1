//! Definitions that Data Factory runs, and what `validate` and a run say about them.

use gristmill_tests::cloud::{APP_KEY, Double};
use gristmill_tests::{
    Cluster, Factory, Finished, Website, chain, copy, lookup, merge, python, reference, sql_server,
};
use serde_json::{Value, json};

use super::children::call;
use super::control_flow::{each, fail, wait, when};

fn one_copy() -> Factory {
    let factory = Factory::default();
    factory.put("in.csv", "id\n1\n").files("In", "DelimitedText", "in.csv", json!({}));
    factory.files("Out", "Json", "out/rows.json", json!({})).copy(json!({}));
    factory
}

fn printed(factory: &Factory, arguments: &[&str]) -> String {
    let finished = Finished::of(&mut factory.command(arguments)).exited(0);
    finished.stdout + &finished.stderr
}

#[test]
fn every_property_in_the_sdk_is_known_for_the_types_that_we_have() {
    let schema = Finished::of(&mut Factory::default().command(&["schema"])).exited(0).stdout;
    let found = python::client("sdk_properties", &[], &serde_json::from_str(&schema).unwrap());
    assert_eq!(found["missing"], json!([]));
    assert!(found["checked"].as_u64().unwrap() > 300, "{found}");
}

#[test]
fn a_tenant_and_a_url_may_be_in_key_vault() {
    let (factory, entra) = (one_copy(), Double::entra(3600));
    let vault = Double::start(&["vault", "--readers", r#"["system"]"#]);
    let site = Website::secure(&json!({"/": [{"json": [{"a": 1}]}]}), &[]);
    let kept = |name: &str, value: &str| {
        python::client("vault", &[&vault.origin, "set", name], &value.into());
        json!({"type": "AzureKeyVaultSecret", "store": reference("Vault"), "secretName": name})
    };
    factory.store("Vault", "AzureKeyVault", json!({"baseUrl": vault.origin}));
    let settings = json!({"url": kept("url", &site.url), "tenant": kept("tenant", "t"), "aadResourceId": kept("api", "api://a"),
        "authenticationType": "AadServicePrincipal", "servicePrincipalId": "app", "servicePrincipalKey": kept("key", APP_KEY)});
    factory.store("Api", "RestService", settings).dataset("In", "RestResource", "Api", json!({}));
    factory.call(&["validate", "."]).exited(0);
    Finished::of(&mut entra.command(&factory)).succeeded();
    assert_eq!(factory.json_lines("out/rows.json"), json!([{"a": 1}]));
}

#[test]
fn amazon_rds_is_a_sql_server_and_an_idle_setting_is_accepted() {
    let (factory, database) =
        (one_copy(), sql_server::Database::with("create table t (id int); insert into t values (4)"));
    let idle = json!({"alwaysEncryptedSettings": {"alwaysEncryptedAkvAuthType": "ManagedIdentity"}});
    factory.store("Db", "AmazonRdsForSqlServer", merge(database.settings(), idle));
    factory.dataset("In", "AmazonRdsForSqlServerTable", "Db", json!({"table": "t"}));
    factory.copy(json!({"source": {"type": "AmazonRdsForSqlServerSource"}})).run().succeeded();
    assert_eq!(factory.json_lines("out/rows.json"), json!([{"id": 4}]));
}

#[test]
fn an_override_moves_a_gen1_sink_and_settles_two_names_that_differ_in_case() {
    let factory = one_copy();
    let lake = json!({"dataLakeStoreUri": "https://lake.invalid/webhdfs/v1"});
    factory.store("Lake", "AzureDataLakeStore", lake.clone());
    factory.write(
        "linkedService/other.json",
        json!({"name": "LAKE", "properties": {"type": "AzureDataLakeStore", "typeProperties": lake}})
            .to_string(),
    );
    factory.dataset(
        "Out",
        "Json",
        "Lake",
        json!({"location": {"type": "AzureDataLakeStoreLocation", "fileName": "moved.json"}}),
    );
    factory.run().refused_with(&["Lake"]);
    let overrides =
        json!({"linkedServices": {"Lake": {"type": "FileServer", "typeProperties": {"host": "files"}}}});
    factory.write("o.json", overrides.to_string()).run_with(&["--overrides", "o.json"]).succeeded();
    assert_eq!(factory.json_lines("moved.json"), json!([{"id": "1"}]));
}

#[test]
fn linked_templates_are_one_factory_and_a_folder_above_names_it() {
    let factory = Factory::default();
    let link = "[concat(parameters('containerUri'), '/ArmTemplate_0.json', parameters('containerSasToken'))]";
    let deployment = json!({"name": "ArmTemplate_0", "type": "Microsoft.Resources/deployments", "properties": {
        "templateLink": {"uri": link}, "parameters": {"factoryName": {"value": "[parameters('factoryName')]"}, "word": {"value": "[parameters('word')]"}}}});
    let pipeline = json!({"name": "[concat(parameters('factoryName'), '/Main')]", "type": "Microsoft.DataFactory/factories/pipelines",
        "properties": {"activities": [fail("[parameters('word')]")]}});
    let template = |resource: Value, word: Value| {
        let parameters = json!({"factoryName": {"type": "string", "defaultValue": "f"}, "word": word, "containerUri": {"type": "string"}, "containerSasToken": {"type": "string"}});
        json!({"$schema": "http://schema.management.azure.com/schemas/2015-01-01/deploymentTemplate.json#", "parameters": parameters, "resources": [resource]}).to_string()
    };
    factory.write(
        "x/ArmTemplate_master.json",
        template(deployment, json!({"type": "string", "defaultValue": "handed down"})),
    );
    factory.write("x/ArmTemplate_0.json", template(pipeline, json!({"type": "string"})));
    for place in ["x", "x/ArmTemplate_master.json"] {
        factory.call(&["run", place, "Main"]).failed_with(&["handed down"]);
    }
    factory.write(
        "repo/src/adf/pipeline/Main.json",
        json!({"properties": {"activities": [wait(0)]}}).to_string(),
    );
    factory.call(&["validate", "repo"]).refused_with(&["one below it", "repo/src/adf"]);
}

#[test]
fn validate_gives_each_note_once_and_lists_what_a_pipeline_reaches() {
    let factory = one_copy();
    factory.store("Lake", "AzureBlobFS", json!({"url": "https://lake.invalid"}));
    factory.dataset("Out", "Json", "Lake", json!({"location": {"fileSystem": "raw"}}));
    factory.define("pipeline", "Parent", json!({"activities": [call("Main", json!({}))]}));
    factory.define("pipeline", "Twin", json!({"activities": [copy("Copy", "In", "Out", json!({}))]}));
    factory.define("pipeline", "Off", json!({"activities": [merge(wait(1), json!({"state": "Inactive"}))]}));
    let all = printed(&factory, &["validate", "."]);
    assert_eq!(["managed identity", "inactive"].map(|note| all.matches(note).count()), [1, 1], "{all}");
    let one = printed(&factory, &["validate", ".", "--pipeline", "Parent"]);
    assert!(
        one.contains("Lake (AzureBlobFS), on lake.invalid") && one.contains("Main/Copy, dataset Out"),
        "{one}"
    );
    assert!(!one.contains("Twin"), "{one}");
}

#[test]
fn a_server_says_at_publish_what_it_will_not_allow() {
    let (cluster, factory) = (Cluster::of(&[""]), one_copy());
    factory.store("Local", "FileServer", json!({"host": "/not/allowed"}));
    let published = cluster.call(&["publish", factory.folder().to_str().unwrap()]).exited(0);
    assert!(
        published.json["notes"][0]["message"].as_str().unwrap().contains("--allow-folder"),
        "{}",
        published.stdout
    );
}

#[test]
fn a_record_shows_the_paths_and_a_parent_counts_only_copied_rows() {
    let factory = one_copy();
    factory.pipeline(chain([lookup("Look", "In", json!({})), copy("Copy", "In", "Out", json!({}))]));
    let run = factory.run().succeeded();
    let resolved = &run.attempts("Copy")[0]["input"]["resolvedDatasets"];
    assert_eq!([&resolved["source"]["path"], &resolved["sink"]["path"]], ["in.csv", "out/rows.json"]);
    factory.define("pipeline", "Parent", json!({"activities": [call("Main", json!({}))]}));
    let shown = printed(&factory, &["run", ".", "Parent"]);
    assert!(shown.contains("1 row") && !shown.contains("2 rows"), "{shown}");
}

#[test]
fn a_loop_names_every_item_that_failed_unless_its_input_is_secure() {
    let factory = Factory::default();
    let looped =
        each("@split('red,green,blue', ',')", false, [when("@not(equals(item(), 'green'))", [fail("No")])]);
    factory.pipeline([looped.clone()]).run().failed_with(&["#1 'red', #3 'blue'"]);
    let secure = factory.pipeline([merge(looped, json!({"policy": {"secureInput": true}}))]).run();
    assert!(!secure.failed_with(&["#1, #3"]).stdout.contains("blue"));
}

#[test]
fn a_case_expects_the_rows_of_a_dataset() {
    let factory = one_copy();
    let expect = |rows: Value| {
        let case = json!({"pipeline": "Main", "expect": {"datasets": {"Out": rows}}});
        factory.write("tests/rows.json", case.to_string()).call(&["test", "."])
    };
    factory.write("tests/expected/rows.csv", "id\n1\n");
    expect(json!([{"id": 1}])).exited(0);
    expect(json!("expected/rows.csv")).exited(0);
    let shown = expect(json!([{"id": 2}])).exited(1).stdout;
    assert!(shown.contains("it lacks the row") && shown.contains("should not have the row"), "{shown}");
}
