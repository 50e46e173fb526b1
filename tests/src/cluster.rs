//! The services as separate processes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::postgres::Database;
use crate::proxy::eventually;
use crate::server::tls;
use crate::{Factory, Finished, Process, gristmill};

thread_local! {
    static ON_POSTGRES: Cell<bool> = Cell::new(std::env::var("TEST_STATE").is_ok_and(|state| state == "postgres"));
}

/// Runs a test with the state of each of its clusters in PostgreSQL.
pub fn on_postgres(test: fn()) {
    ON_POSTGRES.set(true);
    test();
}

pub struct Cluster {
    /// For every process and command.
    pub variables: BTreeMap<&'static str, String>,
    /// Those of the control planes, by their `--node`.
    addresses: BTreeMap<String, String>,
    processes: Vec<Process>,
    folder: TempDir,
}

impl Cluster {
    pub fn of(roles: &[&str]) -> Self {
        let (variables, addresses, processes) = Default::default();
        let mut cluster = Self { folder: tempfile::tempdir().unwrap(), variables, addresses, processes };
        if ON_POSTGRES.get() {
            cluster = cluster.on(&Database::with("select").url());
        }
        cluster.with_roles(roles)
    }

    pub fn with_roles(mut self, roles: &[&str]) -> Self {
        roles.iter().for_each(|role| self.start(role));
        self
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.insert(name, value.into());
        self
    }

    /// With its state at a PostgreSQL URL.
    pub fn on(self, url: &str) -> Self {
        self.with("GRISTMILL_STATE", url).with("GRISTMILL_LEASE", "6")
    }

    pub fn with_tls(self) -> Self {
        self.with("GRISTMILL_TLS_CERT", tls("server.pem"))
            .with("GRISTMILL_TLS_KEY", tls("server.key"))
            .with("GRISTMILL_CA", tls("ca.pem"))
            .with("GRISTMILL_TLS_NAME", "localhost")
    }

    pub fn of_four() -> Self {
        Self::of(&["control-plane", "source-reader", "sink-writer", "lookup"])
    }

    /// Three transformers that spread every flow that they can. `t1` gets a flow when all are idle.
    pub fn of_transformers() -> Self {
        let mut cluster =
            Self::of(&[]).with("GRISTMILL_FLOW_SPREAD_MIB", "0").with_tls().with_roles(&["control-plane"]);
        for number in 1..=3 {
            cluster.start(&format!("transformer --node t{number}"));
            cluster.await_nodes(number);
        }
        cluster
    }

    /// The `TMPDIR` of a transformer with this `--node`.
    pub fn scratch_of(&self, node: &str) -> std::path::PathBuf {
        self.folder().join("scratch").join(node)
    }

    /// A client's command. It finds the token that the control plane has made.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = gristmill(self.folder.path());
        if !self.addresses.is_empty() {
            command.env("GRISTMILL_SERVER", self.server());
        }
        command.envs(&self.variables).args(arguments);
        command
    }

    /// Every control plane's address.
    pub fn server(&self) -> String {
        let scheme = if self.variables.contains_key("GRISTMILL_TLS_CERT") { "https://" } else { "" };
        self.addresses.values().map(|address| format!("{scheme}{address}")).collect::<Vec<_>>().join(",")
    }

    /// Runs a statement on the state, with a client that is not ours, and gives its rows.
    pub fn run_on_state(&self, statement: &str) -> Value {
        if let Some(url) = self.variables.get("GRISTMILL_STATE") {
            crate::python::client("postgres", &[url.rsplit('/').next().unwrap()], &statement.into())
        } else {
            let [script, state] =
                ["change.sql", "state/state.db"].map(|name| self.folder().join(name).display().to_string());
            std::fs::write(&script, statement).unwrap();
            crate::python::client("state", &[&script, &state], &Value::Null)
        }
    }

    /// Its folder, in whose `state` a state in PostgreSQL now stands too, as text.
    pub fn folder_with_state(&self) -> &std::path::Path {
        if let Some(url) = self.variables.get("GRISTMILL_STATE") {
            let dump = "select database_to_xml(true, false, '')".into();
            let dump =
                crate::python::client("postgres", &[url.rsplit('/').next().unwrap()], &dump).to_string();
            let folder = self.folder().join("state");
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(folder.join("dump"), dump))
                .unwrap();
        }
        self.folder()
    }

    /// The administrator's.
    pub fn token(&self) -> String {
        let on_postgres = self.variables.contains_key("GRISTMILL_STATE");
        let path = if on_postgres { "gristmill/postgres.token" } else { "state/state.db.token" };
        std::fs::read_to_string(self.folder().join(path)).unwrap().trim().to_owned()
    }

    /// Runs `tokens create` or the like, and gives what it has made.
    pub fn mint(&self, arguments: &[&str]) -> String {
        Finished::of(&mut self.command(arguments)).succeeded().stdout.trim().to_owned()
    }

    /// Waits until this many nodes take tasks, and gives the listing.
    pub fn await_nodes(&self, count: usize) -> Value {
        eventually(|| {
            let listed = self.call(&["runtimes", "list"]);
            (listed.stdout.matches("Online").count() == count).then_some(listed.json)
        })
    }

    pub fn call(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command(arguments).arg("--json"))
    }

    /// Calls a gRPC method through reflection, with a client that is not ours, and gives its replies.
    pub fn grpc(&self, method: &str, request: serde_json::Value) -> serde_json::Value {
        crate::python::client("reflect", &[&self.server(), &self.token(), method], &request)
    }

    pub fn folder(&self) -> &std::path::Path {
        self.folder.path()
    }

    /// `role` may have options after it; without a role, it is everything in one process.
    /// A control plane keeps its address, which it shares with those of the same `--node`.
    pub fn start(&mut self, role: &str) {
        let leads = role.is_empty() || role.starts_with("control-plane") || role.starts_with("--");
        let node = role.split_whitespace().skip_while(|word| *word != "--node").nth(1).unwrap_or_default();
        let mut command = self.command(&["serve"]);
        command.args(role.split_whitespace()).arg("--allow-folder").arg(std::env::temp_dir());
        if leads {
            command.args(["--listen", self.addresses.get(node).map_or("127.0.0.1:0", String::as_str)]);
        }
        if role.starts_with("transformer") {
            std::fs::create_dir_all(self.scratch_of(node)).unwrap();
            command.env("TMPDIR", self.scratch_of(node));
        }
        let process = Process::start(role, &mut command);
        if leads {
            self.addresses.insert(node.to_owned(), process.address.clone());
        }
        self.processes.push(process);
    }

    pub fn process(&self, role: &str) -> &Process {
        self.processes.iter().find(|process| process.role == role).expect("no such process")
    }

    pub fn take(&mut self, role: &str) -> Process {
        self.processes.extract_if(.., |process| process.role == role).next().expect("no such process")
    }

    /// As `kill -9` does.
    pub fn kill(&mut self, role: &str) {
        self.processes.retain(|process| process.role != role);
    }

    pub fn publish(&self, factory: &Factory) {
        self.call(&["publish", factory.folder().to_str().unwrap()]).succeeded();
    }

    /// Publishes the factory, and runs `Main` to its end.
    pub fn run(&self, factory: &Factory) -> Finished {
        self.publish(factory);
        self.call(&["start", "Main", "--wait"])
    }

    /// Starts `Main`, and gives the run's id.
    pub fn begin(&self) -> String {
        self.call(&["start", "Main"]).succeeded().json["runId"].as_str().unwrap().to_owned()
    }

    /// Asks for a run's record until `wanted` holds.
    pub fn await_run(&self, id: &str, wanted: impl Fn(&serde_json::Value) -> bool) -> Finished {
        crate::proxy::eventually(|| {
            Some(self.call(&["runs", "show", id])).filter(|shown| wanted(&shown.json))
        })
    }
}

/// The two ways in which a test runs the same factory.
pub enum Runner {
    OneProcess,
    Four(Cluster),
}

impl Runner {
    pub fn both() -> [Self; 2] {
        [Self::OneProcess, Self::Four(Cluster::of_four())]
    }

    pub fn run(&self, factory: &Factory) -> Finished {
        match self {
            Self::OneProcess => factory.run(),
            Self::Four(cluster) => cluster.run(factory),
        }
    }
}
