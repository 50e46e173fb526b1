//! The chart on a real API server. No pod runs there, so this test stands in for the kubelet.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::*;
use gristmill_tests::postgres::Database;
use gristmill_tests::proxy::eventually;
use gristmill_tests::server::{Beside, tls, tool};
use gristmill_tests::{Cluster, Factory, Finished, Process, azurite, python};
use serde_json::{Value, json};

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

struct Kubernetes {
    server: Beside,
    scratch: Factory,
    /// Each pod has an address of its own within 127.0.0.0/8, and so the chart's own ports.
    subnet: String,
    pods: Vec<Process>,
}

impl Kubernetes {
    fn try_call(&self, program: &str, arguments: &[&str]) -> Finished {
        let mut command = Command::new(tool(&format!("kubernetes/bin/{program}")));
        command.env("KUBECONFIG", &self.server.values[0]).env("HOME", self.scratch.folder());
        Finished::of(command.args(arguments).args(["--namespace", "mill"]).current_dir(self.scratch.folder()))
    }

    /// PodSecurity only warns of a Deployment.
    fn call(&self, program: &str, arguments: &[&str]) -> Value {
        let done = self.try_call(program, arguments).succeeded();
        assert_eq!(done.stderr, "");
        done.json
    }

    fn secret(&self, name: &str, entries: &[(&str, &str)]) {
        let data: BTreeMap<_, _> = entries.iter().copied().collect();
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data});
        self.scratch.write("secret.json", secret.to_string());
        self.call("kubectl", &["create", "--filename", "secret.json"]);
    }

    fn read_secret(&self, name: &Value) -> BTreeMap<String, String> {
        let secret = self.call("kubectl", &["get", "secret", name.as_str().unwrap(), "--output", "json"]);
        let decode = |text: &Value| {
            String::from_utf8(BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()).unwrap()
        };
        secret["data"].as_object().unwrap().iter().map(|(key, text)| (key.clone(), decode(text))).collect()
    }

    /// The API server admits a pod as it would one from the Deployment's controller.
    fn admit(&self, spec: &Value) -> Finished {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec});
        self.scratch.write("pod.json", pod.to_string());
        self.try_call("kubectl", &["create", "--dry-run=server", "--filename", "pod.json"])
    }

    /// Starts a process as a Deployment's template describes it, and waits until its probes pass.
    fn start_pod(&mut self, deployment: &str) -> Value {
        let template =
            self.call("kubectl", &["get", "deployment", deployment, "--output", "json"])["spec"]["template"]
                .take();
        let (spec, number) = (&template["spec"], self.pods.len() + 1);
        self.admit(spec).succeeded();
        let (container, ip, name) =
            (&spec["containers"][0], format!("{}.{number}", self.subnet), format!("{deployment}-{number}"));
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        // The Service's name stands for the first pod, a mount for a folder, and "any address" for the pod's own.
        let mut places = vec![
            ("gristmill.mill.svc".to_owned(), format!("{}.1", self.subnet)),
            ("0.0.0.0".to_owned(), ip.clone()),
        ];
        for volume in list(&spec["volumes"]).iter().filter(|volume| volume["secret"].is_object()) {
            let items = list(&volume["secret"]["items"]);
            for (key, content) in self.read_secret(&volume["secret"]["secretName"]) {
                if items.is_empty() || items.iter().any(|item| item["key"] == key) {
                    self.scratch.write(&format!("{name}/{key}"), content);
                }
            }
            let mount = list(&container["volumeMounts"])
                .into_iter()
                .find(|mount| mount["name"] == volume["name"])
                .unwrap();
            places.push((text(&mount["mountPath"]), self.scratch.folder().join(&name).display().to_string()));
        }
        let mut command = self.scratch.command(&[]);
        command.env_remove("GRISTMILL_STATE");
        for source in list(&container["envFrom"]) {
            command.envs(self.read_secret(&source["secretRef"]["name"]));
        }
        for variable in list(&container["env"]) {
            let (field, secret) =
                (&variable["valueFrom"]["fieldRef"]["fieldPath"], &variable["valueFrom"]["secretKeyRef"]);
            let value = match field.as_str() {
                Some("status.podIP") => ip.clone(),
                Some("metadata.name") => name.clone(),
                _ if secret.is_object() => self.read_secret(&secret["name"])[&text(&secret["key"])].clone(),
                _ => text(&variable["value"]),
            };
            command.env(text(&variable["name"]), &value);
            places.push((format!("$({})", text(&variable["name"])), value));
        }
        let place =
            |argument: &Value| places.iter().fold(text(argument), |text, (from, to)| text.replace(from, to));
        self.pods.push(Process::start(&name, command.args(list(&container["args"]).iter().map(place))));
        for probe in ["livenessProbe", "readinessProbe"].map(|probe| &container[probe]["grpc"]) {
            let asked = [&format!("{ip}:{}", probe["port"]), probe["service"].as_str().unwrap_or_default()];
            eventually(|| (python::client("health", &asked, &Value::Null) == true).then_some(()));
        }
        template
    }
}

#[test]
fn the_chart_installs_under_restricted_pod_security_and_its_services_copy() {
    let (server, subnet) = (
        Beside::start("with-kubernetes", &["KUBECONFIG"]),
        format!("127.{}.{}", fastrand::u8(1..), fastrand::u8(..)),
    );
    let mut cluster = Kubernetes { server, scratch: Factory::default(), subnet, pods: Vec::new() };
    cluster.call("kubectl", &["create", "namespace", "mill"]);
    cluster.call(
        "kubectl",
        &[
            "label",
            "namespace",
            "mill",
            "pod-security.kubernetes.io/enforce=restricted",
            "pod-security.kubernetes.io/warn=restricted",
        ],
    );
    let [chain, key, ca] =
        ["server.pem", "server.key", "ca.pem"].map(|file| std::fs::read_to_string(tls(file)).unwrap());
    cluster.secret("gristmill-tls", &[("tls.crt", &chain), ("tls.key", &key), ("ca.crt", &ca)]);
    let state = format!(
        "{}?sslmode=verify-full&sslrootcert={}",
        Database::with("select").url().replace("127.0.0.1", "localhost"),
        tls("ca.pem")
    );
    cluster.secret(
        "gristmill",
        &[("state", &state), ("stateKey", &"k".repeat(32)), ("token", "chief"), ("workerToken", "hand")],
    );
    cluster.secret("stores", &[("BLOBS", &azurite::connection_string())]);
    let workers = json!({"envFrom": [{"secretRef": {"name": "stores"}}], "allowEnv": ["BLOBS"], "workloadIdentityClientId": "an-id"});
    cluster
        .scratch
        .write("values.json", json!({"tls": {"name": "localhost"}, "workers": workers}).to_string());
    cluster.call("helm", &["install", "gristmill", CHART, "--values", "values.json"]);

    let made =
        cluster.call("kubectl", &["get", "deployments,pdb,hpa,networkpolicies,services", "--output", "json"]);
    let count =
        |kind: &str| made["items"].as_array().unwrap().iter().filter(|item| item["kind"] == kind).count();
    assert_eq!(
        ["Deployment", "PodDisruptionBudget", "HorizontalPodAutoscaler", "NetworkPolicy", "Service"]
            .map(count),
        [5, 5, 4, 5, 1]
    );
    let roles = ["control-plane", "control-plane", "source-reader", "sink-writer", "transformer", "lookup"];
    let [plane, .., mut lookup] = roles.map(|role| cluster.start_pod(&format!("gristmill-{role}")));
    assert_eq!(
        [&plane, &lookup].map(|pod| &pod["metadata"]["labels"]["azure.workload.identity/use"]),
        [&Value::Null, &json!("true")]
    );
    lookup["spec"]["securityContext"]["runAsUser"] = 0.into();
    assert!(cluster.admit(&lookup["spec"]).exited(1).stderr.contains("violates PodSecurity"));

    // Through the replica that does not lead.
    let client = Cluster::of(&[])
        .with_tls()
        .with("GRISTMILL_SERVER", format!("https://{}.2:7447", cluster.subnet))
        .with("GRISTMILL_TOKEN", "chief");
    let (factory, container) = (Factory::default(), azurite::unique_name());
    azurite::write_blobs("put", &container, &[("in.csv", b"a,b\n1,2\n")]);
    factory.store(
        "Local",
        "AzureBlobStorage",
        json!({"connectionString": {"type": "Environment", "name": "BLOBS"}}),
    );
    factory.files("In", "DelimitedText", &format!("{container}/in.csv"), json!({})).files(
        "Out",
        "Json",
        &format!("{container}/out.json"),
        json!({}),
    );
    client.run(factory.copy(json!({}))).succeeded();
    assert_eq!(
        serde_json::from_slice::<Value>(&azurite::blobs(&container)["out.json"]).unwrap(),
        json!({"a": "1", "b": "2"})
    );

    cluster.secret("gristmill-agent", &[("key", &client.mint(&["runtimes", "create", "Office"]))]);
    let agent = "agent.server=https://gristmill.mill.svc:7447,agent.caSecretName=gristmill-tls,env[0].name=GRISTMILL_TLS_NAME,env[0].value=localhost";
    cluster.call(
        "helm",
        &["install", "office", CHART, "--values", &format!("{CHART}/values-agent.yaml"), "--set", agent],
    );
    cluster.start_pod("office-gristmill-agent");
    assert_eq!(client.await_nodes(5)[1]["nodes"][0]["name"], "office-gristmill-agent-7");
    cluster.call(
        "helm",
        &["upgrade", "gristmill", CHART, "--set", "tls.plaintext=true,controlPlane.retentionDays=30"],
    );
}
