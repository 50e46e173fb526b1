//! TPC-H's query 3 on three transformers, each in a network namespace of its own. `TEST_SCALE` sets the size.

use std::process::Command;
use std::time::Instant;

use gristmill_tests::proxy::eventually;
use gristmill_tests::server::tool;
use gristmill_tests::{Cluster, Factory, Finished, Process, python};
use serde_json::Value;

use super::flow_cluster::{shuffle_files, tasks_of};

const TABLES: [&str; 3] = ["lineitem", "orders", "customer"];

/// Namespace 0 has a bridge to the others. None has a way out.
struct Machines {
    prefix: String,
    cluster: Cluster,
}

fn ip(arguments: &str) {
    Finished::of(Command::new("ip").args(arguments.split(' '))).succeeded();
}

impl Machines {
    fn new(cluster: Cluster) -> Self {
        let machines = Self { prefix: format!("gristmill-{}-", std::process::id()), cluster };
        let hub = format!("{}0", machines.prefix);
        for number in 0..4 {
            let own = format!("{}{number}", machines.prefix);
            ip(&format!("netns add {own}"));
            if number == 0 {
                ip(&format!("-n {hub} link add name net type bridge"));
            } else {
                ip(&format!(
                    "-n {hub} link add name to{number} up master net type veth peer name net netns {own}"
                ));
            }
            ip(&format!("-n {own} address add 192.0.2.1{number}/24 dev net"));
            ["lo", "net"].iter().for_each(|link| ip(&format!("-n {own} link set dev {link} up")));
        }
        machines
    }

    fn command(&self, number: usize, arguments: &[&str]) -> Command {
        let (plain, mut command) = (self.cluster.command(arguments), Command::new("ip"));
        command
            .args(["netns", "exec", &format!("{}{number}", self.prefix)])
            .arg(plain.get_program())
            .args(plain.get_args());
        command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    fn call(&self, arguments: &[&str]) -> Finished {
        Finished::of(self.command(0, arguments).arg("--json"))
    }

    fn serve(&self, number: usize, role: &str) -> Process {
        let (address, node) = (format!("192.0.2.1{number}:7447"), format!("t{number}"));
        let mut command =
            self.command(number, &["serve", role, "--listen", &address, "--node", &node, "--allow-folder"]);
        std::fs::create_dir_all(self.cluster.scratch_of(&node)).unwrap();
        command.arg(std::env::temp_dir()).env("TMPDIR", self.cluster.scratch_of(&node));
        let process = Process::start(&node, &mut command);
        eventually(|| {
            (self.call(&["runtimes", "list"]).stdout.matches("Online").count() >= number).then_some(())
        });
        process
    }
}

impl Drop for Machines {
    fn drop(&mut self) {
        for number in 0..4 {
            Command::new("ip").args(["netns", "delete", &format!("{}{number}", self.prefix)]).status().ok();
        }
    }
}

/// The factory, and DuckDB's answer.
fn query_3(scale: &str) -> (Factory, Value) {
    let (factory, mut command) = (Factory::default(), Command::new(tool("python/bin/tpchgen-cli")));
    command.args(["parquet", "--quiet", "--scale-factor", scale, "--tables", &TABLES.join(",")]);
    Finished::of(command.arg("--output-dir").arg(factory.local(""))).succeeded();
    let sink = "result sink(format: 'parquet', partitionFileNames: ['out.parquet']) ~> out";
    let script = [include_str!("../bench/flows/tpch.flow"), include_str!("../bench/flows/q3.flow"), sink];
    factory.local_flow(&script.join("\n"), &[&TABLES[..], &["supplier", "nation", "region", "out"]].concat());
    let views =
        TABLES.map(|name| format!("create view {name} as from '{}.parquet';", factory.local(name).display()));
    let mut answer = python::sql(&(views.concat() + include_str!("../bench/flows/q3.sql")));
    (factory, answer["rows"].take())
}

#[test]
#[ignore = "it needs root: make test-network"]
fn query_3_equals_duckdbs_though_an_executor_is_killed_or_cut_off() {
    let scale = std::env::var("TEST_SCALE").ok();
    let (factory, expected) = query_3(scale.as_deref().unwrap_or("0.2"));
    let mut cluster = Cluster::of(&[])
        .with_tls()
        .with("GRISTMILL_TOKEN", "chief")
        .with("GRISTMILL_LEASE", "6")
        .with("GRISTMILL_SERVER", "https://192.0.2.10:7447");
    cluster.variables.extend(scale.is_none().then(|| ("GRISTMILL_FLOW_SPREAD_MIB", "0".to_owned())));
    let machines = Machines::new(cluster);
    let _steady = [
        machines.serve(0, "control-plane"),
        machines.serve(1, "transformer"),
        machines.serve(2, "transformer"),
    ];
    machines.call(&["publish", factory.folder().to_str().unwrap()]).succeeded();

    for fault in ["none", "kill", "cut"] {
        let (victim, started) = (machines.serve(3, "transformer"), Instant::now());
        let id = machines.call(&["start", "Main"]).succeeded().json["runId"].as_str().unwrap().to_owned();
        let show = || machines.call(&["runs", "show", &id]);
        eventually(|| {
            (fault == "none" || shuffle_files(&machines.cluster.scratch_of("t3")) >= 6).then_some(())
        });
        match fault {
            "kill" => victim.signal("KILL"),
            "cut" => ip(&format!("-n {}0 link set dev to3 down", machines.prefix)),
            _ => {}
        }
        assert_eq!(show().json["status"], "InProgress");
        let run = eventually(|| {
            std::thread::sleep(std::time::Duration::from_millis(250));
            Some(show()).filter(|run| run.json["status"] != "InProgress")
        });
        eprintln!("fault {fault}: {:.1?}, tasks {:?}", started.elapsed(), tasks_of(&run));
        // After another dispatch, only two transformers would have tasks.
        assert_eq!((tasks_of(&run).len(), run.warnings("Flow").as_str()), (3, ""), "{}", run.stdout);
        assert_eq!(
            python::sql(&format!("from '{}'", factory.local("out.parquet").display()))["rows"],
            expected
        );
        std::fs::remove_file(factory.local("out.parquet")).unwrap();
    }
}
