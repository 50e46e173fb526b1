//! The chart and the Compose files, as far as they can be checked without running a container. `pods` runs those.

use std::process::Command;

use gristmill_tests::kubernetes::{CHART, Kubernetes};
use gristmill_tests::proxy::eventually;
use gristmill_tests::server::{Beside, tool};
use gristmill_tests::{Cluster, Factory, Finished, python};
use serde_json::{Value, json};

#[test]
fn the_chart_installs_under_restricted_pod_security_with_each_of_its_options() {
    let server = Beside::start("with-kubernetes", &["KUBECONFIG"]);
    let cluster = Kubernetes::prepare(&server.values[0], "postgres://mill@db/mill");
    cluster.call("helm", &["install", "gristmill", CHART, "--set", "workers.workloadIdentityClientId=an-id"]);
    let made = cluster.list("deployments,pdb,hpa,networkpolicies,services");
    let count = |kind: &str| made.iter().filter(|item| item["kind"] == kind).count();
    let kinds = ["Deployment", "PodDisruptionBudget", "HorizontalPodAutoscaler", "NetworkPolicy", "Service"];
    assert_eq!(kinds.map(count), [5, 5, 4, 5, 1]);
    let identity =
        |at: usize| &made[at]["spec"]["template"]["metadata"]["labels"]["azure.workload.identity/use"];
    assert_eq!([identity(0), identity(1)], [&Value::Null, &json!("true")]);

    let options = "tls.plaintext=true,controlPlane.retentionDays=30,transformer.scratchStorageClass=fast";
    cluster.call("helm", &["upgrade", "gristmill", CHART, "--set", options]);
    let scratch = &cluster.list("deployments")[4]["spec"]["template"]["spec"]["volumes"][0];
    assert_eq!(
        scratch["ephemeral"]["volumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"],
        "50Gi"
    );
}

#[test]
fn each_scaler_of_the_chart_finds_the_tasks_of_its_workers() {
    let (factory, cluster) = (Factory::default(), Cluster::of(&["control-plane"]));
    factory.files("In", "DelimitedText", "in.csv", json!({})).files("Out", "Json", "out.json", json!({}));
    cluster.publish(factory.copy(json!({})));
    (0..3).for_each(|_| drop(cluster.begin()));
    let token = cluster.mint(&["tokens", "create", "scaler", "--role", "viewer"]);
    let options = "workers.queueScaling.enabled=true,agent.enabled=true,agent.maxReplicas=3,agent.server=https://mill/,agent.runtime=Our office";
    let mut helm = Command::new(tool("kubernetes/bin/helm"));
    let rendered = Finished::of(helm.args(["template", CHART, "--set", options])).succeeded().stdout;
    assert!(!rendered.contains("HorizontalPodAutoscaler"));
    let wanted = json!({"agent": 0, "lookup": 0, "sink-writer": 0, "source-reader": 3, "transformer": 0});
    eventually(|| {
        (python::client("scaler", &[&cluster.server(), &token], &rendered.as_str().into()) == wanted)
            .then_some(())
    });
}

#[test]
fn compose_lets_other_machines_in_only_with_tls() {
    let server = |files: &[&str]| {
        let mut command = Command::new(tool("compose/bin/docker-compose"));
        command
            .current_dir(format!("{CHART}/.."))
            .envs([("GRISTMILL_HOST", "mill.example.com"), ("GRISTMILL_TLS", "/tls")]);
        command.args(files.iter().flat_map(|file| ["--file", file])).args(["config", "--format", "json"]);
        let server = Finished::of(&mut command).succeeded().json["services"]["server"].take();
        let hosts: Value =
            server["ports"].as_array().unwrap().iter().map(|port| port["host_ip"].clone()).collect();
        (hosts, server["command"].to_string().contains("--plaintext"))
    };
    assert_eq!(server(&["compose.yaml"]), (json!(["127.0.0.1"]), true));
    assert_eq!(server(&["compose.yaml", "compose.tls.yaml"]), (json!([null]), false));
}
