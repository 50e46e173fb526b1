//! `runtimes list`, `runtimes create`, `runtimes rotate` and `runtimes revoke`.

use gristmill_proto::v1::{self, Node, Role, Runtime};
use serde_json::{Value, json};

use super::tokens::{print_revoked, print_secret};
use crate::arguments::{Runtimes, RuntimesCommand};
use crate::client::Client;
use crate::exit::Outcome;
use crate::{record, screen};

pub async fn run(arguments: Runtimes, json: bool) -> Outcome {
    let mut client = Client::remote(&arguments.server)?.runtimes();
    match arguments.command {
        RuntimesCommand::Create { name } => {
            let made = client.create_runtime_key(v1::CreateRuntimeKeyRequest { name: name.clone() }).await?;
            print_secret(json!({"name": name}), "key", made.into_inner().key, json);
        }
        RuntimesCommand::Rotate { name, overlap } => {
            let request = v1::RotateRuntimeKeyRequest { name: name.clone(), overlap_minutes: overlap };
            print_secret(
                json!({"name": name}),
                "key",
                client.rotate_runtime_key(request).await?.into_inner().key,
                json,
            );
        }
        RuntimesCommand::Revoke { name } => {
            client.revoke_runtime_keys(v1::RevokeRuntimeKeysRequest { name: name.clone() }).await?;
            print_revoked(&name, json);
        }
        RuntimesCommand::List => {
            let runtimes = client.list_runtimes(v1::ListRuntimesRequest {}).await?.into_inner().runtimes;
            let header = [
                "Runtime",
                "Keys",
                "Queued",
                "Node",
                "Roles",
                "Version",
                "Status",
                "Tasks",
                "Last contact (UTC)",
            ];
            match json {
                true => screen::print_json(&runtimes.iter().map(runtime_json).collect()),
                false => screen::print_rows(header, runtimes.iter().flat_map(rows)),
            }
        }
    }
    Ok(())
}

fn roles(node: &Node) -> Vec<&'static str> {
    let name = |role| match role {
        Role::SourceReader => "source-reader",
        Role::SinkWriter => "sink-writer",
        Role::Transformer => "transformer",
        Role::Lookup | Role::Unspecified => "lookup",
    };
    node.roles().map(name).collect()
}

fn runtime_json(runtime: &Runtime) -> Value {
    let node = |node: &Node| {
        json!({
            "name": node.name,
            "roles": roles(node),
            "version": node.version,
            "status": format!("{:?}", node.status()),
            "tasks": node.tasks,
            "capacity": node.capacity,
            "lastContact": record::time_json(node.last_contact),
        })
    };
    let nodes: Value = runtime.nodes.iter().map(node).collect();
    json!({"name": runtime.name, "keys": runtime.keys, "queuedTasks": runtime.queued_tasks, "nodes": nodes})
}

/// One for each node, or one that says it has none.
fn rows(runtime: &Runtime) -> Vec<[String; 9]> {
    let name = if runtime.name.is_empty() { "(default)" } else { &runtime.name };
    let row = |[node, roles, version, status, tasks, contact]: [String; 6]| {
        let (keys, queued) = (runtime.keys.to_string(), runtime.queued_tasks.to_string());
        [name.to_owned(), keys, queued, node, roles, version, status, tasks, contact]
    };
    if runtime.nodes.is_empty() {
        return vec![row(["-"; 6].map(str::to_owned))];
    }
    let cells = |node: &Node| {
        let roles = if node.roles.len() == 3 { "all".to_owned() } else { roles(node).join(", ") };
        let (status, load) = (format!("{:?}", node.status()), format!("{} of {}", node.tasks, node.capacity));
        [node.name.clone(), roles, node.version.clone(), status, load, record::time_text(node.last_contact)]
    };
    runtime.nodes.iter().map(cells).map(row).collect()
}
