//! The image and the chart under a real kubelet. These tests run within `with-kubelet`, one at a time.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use gristmill_tests::kubernetes::{CHART, Kubernetes};
use gristmill_tests::postgres::Database;
use gristmill_tests::proxy::eventually;
use gristmill_tests::{Cluster, Factory, Finished, activity, chain, command, copy, merge, python, reference};
use serde_json::{Value, json};

use super::flow_cluster::tasks_of;

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this test with `make test-pods`")
}

fn add_image(binary: &Path, tag: &str) {
    let root = tempfile::tempdir().unwrap();
    Finished::of(Command::new(format!("{CHART}/../image-root")).arg(binary).arg(root.path())).succeeded();
    Finished::of(Command::new("strip").arg(root.path().join("usr/bin/gristmill"))).succeeded();
    let mut add = Command::new(variable("TEST_KUBELET") + "/add");
    add.arg(format!("localhost/gristmill:{tag}")).arg(root.path());
    Finished::of(add.args(["--build-arg", "ROOT=prebuilt", "--file", &format!("{CHART}/../Dockerfile")]))
        .succeeded();
}

/// The chart's release, with the factory's folder as a volume at its own path.
struct Release {
    kubernetes: Kubernetes,
    factory: Factory,
    client: Cluster,
}

impl Release {
    fn install(chart: &str, tag: &str) -> Self {
        let (factory, port) = (Factory::default(), variable("TEST_POSTGRES_PORT"));
        let state =
            Database::with("select").url().replace(&format!("127.0.0.1:{port}"), &variable("TEST_NODE"));
        let kubernetes = Kubernetes::prepare(&variable("KUBECONFIG"), &state);
        factory.put("in.csv", "a,b\n1,2\n");
        Finished::of(Command::new("chown").args(["--recursive", "65532"]).arg(factory.folder())).succeeded();
        let space = json!({"accessModes": ["ReadWriteMany"], "storageClassName": ""});
        let volume = json!({"capacity": {"storage": "1Gi"}, "hostPath": {"path": factory.folder()}});
        let claim = json!({"volumeName": "files", "resources": {"requests": {"storage": "1Gi"}}});
        for (kind, spec) in [("PersistentVolume", volume), ("PersistentVolumeClaim", claim)] {
            kubernetes.create(
                json!({"kind": kind, "metadata": {"name": "files"}, "spec": merge(space.clone(), spec)}),
            );
        }
        // Two cores must hold them all.
        let small = |replicas: u32| json!({"replicas": replicas, "maxReplicas": 0, "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}}});
        let values = json!({
            "image": {"repository": "localhost/gristmill", "pullPolicy": "Never"}, "tls": {"name": "localhost"},
            "env": [{"name": "GRISTMILL_FLOW_SPREAD_MIB", "value": "0"}, {"name": "GRISTMILL_TLS_NAME", "value": "localhost"},
                {"name": "IDENTITY_ENDPOINT", "value": "http://127.0.0.1:1/"}, {"name": "IDENTITY_HEADER", "value": "none"}],
            "controlPlane": small(2), "sourceReader": small(1), "sinkWriter": small(1), "lookup": small(1),
            "transformer": small(2), "agent": small(1),
            "workers": {
                "allowFolders": [factory.folder()],
                "volumes": [{"name": "files", "persistentVolumeClaim": {"claimName": "files"}}],
                "volumeMounts": [{"name": "files", "mountPath": factory.folder()}],
            },
        });
        kubernetes.scratch.write("values.json", values.to_string());
        kubernetes.call(
            "helm",
            &["install", "gristmill", chart, "--values", "values.json", "--set", &format!("image.tag={tag}")],
        );
        let address = kubernetes.list("services")[0]["spec"]["clusterIP"].as_str().unwrap().to_owned();
        std::fs::write(
            variable("TEST_KUBELET") + "/hosts/service",
            format!("{address} gristmill.mill.svc\n"),
        )
        .unwrap();
        let client = Cluster::of(&[]).with_tls().with("GRISTMILL_SERVER", format!("https://{address}:7447"));
        let release = Self { kubernetes, factory, client: client.with("GRISTMILL_TOKEN", "chief") };
        release.await_pods(tag);
        release
    }

    /// Until every Deployment has all its pods ready, and no other pod is left.
    fn await_pods(&self, tag: &str) {
        let wanted: u64 = self
            .kubernetes
            .list("deployments")
            .iter()
            .map(|own| own["spec"]["replicas"].as_u64().unwrap())
            .sum();
        eventually(|| {
            std::thread::sleep(std::time::Duration::from_secs(1));
            let pods = self.kubernetes.list("pods");
            let states: Vec<_> = pods.iter().map(|pod| &pod["status"]["containerStatuses"][0]).collect();
            assert!(states.iter().all(|own| own["restartCount"].as_u64() < Some(1)), "{}", self.logs());
            let is_new = |pod: &Value| pod["spec"]["containers"][0]["image"].as_str().unwrap().ends_with(tag);
            (pods.len() as u64 == wanted
                && pods.iter().all(is_new)
                && states.iter().all(|own| own["ready"] == true))
            .then_some(())
        });
    }

    fn logs(&self) -> String {
        self.kubernetes
            .try_call("kubectl", &["logs", "--selector", "app.kubernetes.io/name=gristmill", "--prefix"])
            .stdout
    }
}

#[test]
#[ignore = "it needs root: make test-pods"]
fn the_charts_pods_copy_spread_a_flow_and_serve_a_runtime() {
    add_image(&command::binary(), "new");
    let release @ Release { kubernetes, factory, client } = &Release::install(CHART, "new");
    factory.files("In", "DelimitedText", "in.csv", json!({})).files("Out", "Json", "out.json", json!({}));
    client.run(factory.copy(json!({}))).succeeded();
    assert_eq!(factory.json_lines("out.json"), json!([{"a": "1", "b": "2"}]));

    factory.put("numbers.csv", (0..100_000).map(|row| format!("{},{row}\n", row % 2)).collect::<String>());
    let script =
        "source(output(side as integer, n as long), format: 'delimited', fileName: 'numbers.csv') ~> in
        in aggregate(groupBy(side), total = sum(n)) ~> sums
        sums sink(format: 'json', partitionFileNames: ['sums.json']) ~> out";
    let flow = client.run(factory.local_flow(script, &["in", "out"])).succeeded();
    assert_eq!(
        factory.json_lines("sums.json"),
        json!([{"side": 0, "total": 2499950000u64}, {"side": 1, "total": 2500000000u64}])
    );
    assert_eq!(tasks_of(&flow).len(), 2, "{}", flow.stdout);

    kubernetes.secret("gristmill-agent", &[("key", &client.mint(&["runtimes", "create", "Office"]))]);
    let agent = "image.tag=new,agent.server=https://gristmill.mill.svc:7447,agent.caSecretName=gristmill-tls";
    let own = format!("{CHART}/values-agent.yaml");
    kubernetes.call(
        "helm",
        &["install", "office", CHART, "--values", "values.json", "--values", &own, "--set", agent],
    );
    release.await_pods("new");
    let office = json!({"type": "FileServer", "connectVia": reference("Office"), "typeProperties": {"host": factory.local("")}});
    factory.define("linkedService", "Local", office).define(
        "integrationRuntime",
        "Office",
        json!({"type": "SelfHosted"}),
    );
    let run = client.run(factory.files("Out", "Json", "office.json", json!({})).copy(json!({}))).succeeded();
    assert_eq!(run.output("Copy")["effectiveIntegrationRuntime"], "Office");
    assert_eq!(factory.json_lines("office.json"), json!([{"a": "1", "b": "2"}]));

    // As the kernel has them.
    let folders = Path::new("/proc").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let read = |folder: &PathBuf, name: &str| std::fs::read_to_string(folder.join(name)).unwrap_or_default();
    let processes: Vec<_> =
        folders.filter(|folder| read(folder, "cmdline").starts_with("/usr/bin/gristmill")).collect();
    assert_eq!(processes.len(), 8);
    for folder in &processes {
        let (status, mounts) = (read(folder, "status"), read(folder, "mounts"));
        assert!(
            ["Uid:\t65532", "CapBnd:\t0000000000000000", "Seccomp:\t2"]
                .iter()
                .all(|line| status.contains(line)),
            "{status}"
        );
        assert!(mounts.lines().any(|line| line.contains(" / overlay ro,")), "{mounts}");
    }
}

/// `TEST_RELEASE` is a checkout of the last release, in which its binary has been built.
#[test]
#[ignore = "it needs root and the last release: make test-upgrade"]
fn an_upgrade_from_the_last_release_loses_no_run() {
    let old = PathBuf::from(variable("TEST_RELEASE"));
    let old_binary = old.join("target/debug/gristmill");
    add_image(&old_binary, "old");
    add_image(&command::binary(), "new");
    let release @ Release { kubernetes, factory, client } =
        &Release::install(old.join("deploy/chart").to_str().unwrap(), "old");
    let call = |arguments: &[&str]| {
        let own = client.command(arguments);
        let variables = own.get_envs().filter_map(|(name, value)| Some((name, value?)));
        Finished::of(Command::new(&old_binary).args(arguments).envs(variables))
    };
    factory.put("in.csv", (0..20_000).fold("id\n".to_owned(), |text, row| text + &format!("{row}\n")));
    factory.files("In", "DelimitedText", "in.csv", json!({}));
    let step = |name: &str| {
        factory.files(name, "Parquet", &format!("out/@{{pipeline().RunId}}-{name}.parquet"), json!({}));
        copy(name, "In", name, json!({}))
    };
    factory.pipeline(chain([
        step("First"),
        activity("Wait", "Wait", json!({"waitTimeInSeconds": 15})),
        step("Second"),
    ]));
    call(&["publish", factory.folder().to_str().unwrap()]).succeeded();

    let is_upgraded = AtomicBool::new(false);
    let started = std::thread::scope(|scope| {
        let starting = scope.spawn(|| {
            let keys = (0..1000).take_while(|_| !is_upgraded.load(SeqCst));
            let start = |key: u32| {
                std::thread::sleep(std::time::Duration::from_millis(300));
                eventually(|| {
                    (call(&["start", "Main", "--idempotency-key", &key.to_string()]).code == 0).then_some(())
                })
            };
            keys.map(start).count()
        });
        eventually(|| (factory.local("out").read_dir().map_or(0, Iterator::count) > 10).then_some(()));
        kubernetes.call(
            "helm",
            &["upgrade", "gristmill", CHART, "--values", "values.json", "--set", "image.tag=new"],
        );
        release.await_pods("new");
        is_upgraded.store(true, SeqCst);
        starting.join().unwrap()
    });
    let runs = eventually(|| {
        Some(client.call(&["runs", "list", "--limit", "1000"]))
            .filter(|all| !all.stdout.contains("InProgress"))
    });
    eprintln!("{started} runs were started");
    assert_eq!(runs.stdout.matches("Succeeded").count(), started, "{}\n{}", runs.stdout, release.logs());
    let files = format!("read_parquet('{}*', filename = true)", factory.local("out/").display());
    let whole = python::sql(&format!(
        "select count(*) from (select 1 from {files} group by filename having count(*) = 20000)"
    ));
    assert_eq!(
        (&whole["rows"], factory.tree("out").len()),
        (&json!([[(2 * started).to_string()]]), 2 * started)
    );
}
