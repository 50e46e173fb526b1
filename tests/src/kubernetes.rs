//! kubectl and Helm, in the namespace `mill` of an API server that enforces the restricted Pod Security Standard.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::server::{tls, tool};
use crate::{Factory, Finished};

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");

pub struct Kubernetes {
    config: String,
    pub scratch: Factory,
}

impl Kubernetes {
    /// With the Secrets that the chart needs. `state` is a PostgreSQL's URL, and the administrator's token is `chief`.
    pub fn prepare(config: &str, state: &str) -> Self {
        let own = Self { config: config.to_owned(), scratch: Factory::default() };
        let labels =
            ["enforce", "warn"].map(|mode| (format!("pod-security.kubernetes.io/{mode}"), "restricted"));
        own.create(
            json!({"kind": "Namespace", "metadata": {"name": "mill", "labels": BTreeMap::from(labels)}}),
        );
        let [chain, key, ca] =
            ["server.pem", "server.key", "ca.pem"].map(|file| std::fs::read_to_string(tls(file)).unwrap());
        own.secret("gristmill-tls", &[("tls.crt", &chain), ("tls.key", &key), ("ca.crt", &ca)]);
        own.secret(
            "gristmill",
            &[("state", state), ("stateKey", &"k".repeat(32)), ("token", "chief"), ("workerToken", "hand")],
        );
        own
    }

    pub fn try_call(&self, program: &str, arguments: &[&str]) -> Finished {
        let mut command = Command::new(tool(&format!("kubernetes/bin/{program}")));
        command.env("KUBECONFIG", &self.config).env("HOME", self.scratch.folder());
        Finished::of(command.args(["--namespace", "mill"]).args(arguments).current_dir(self.scratch.folder()))
    }

    /// PodSecurity only warns of a Deployment.
    pub fn call(&self, program: &str, arguments: &[&str]) -> Value {
        let done = self.try_call(program, arguments).succeeded();
        assert_eq!(done.stderr, "");
        done.json
    }

    pub fn create(&self, mut object: Value) {
        object["apiVersion"] = "v1".into();
        self.scratch.write("object.json", object.to_string());
        self.call("kubectl", &["create", "--filename", "object.json"]);
    }

    pub fn secret(&self, name: &str, entries: &[(&str, &str)]) {
        let data: BTreeMap<_, _> = entries.iter().copied().collect();
        self.create(json!({"kind": "Secret", "metadata": {"name": name}, "stringData": data}));
    }

    pub fn list(&self, kinds: &str) -> Vec<Value> {
        self.call("kubectl", &["get", kinds, "--output", "json"])["items"].as_array().unwrap().clone()
    }
}
