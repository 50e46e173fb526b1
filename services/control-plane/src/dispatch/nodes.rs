//! The pool as a listing of runtimes. The workers of one process are one node.

use std::collections::BTreeMap;

use gristmill_proto::v1::{Hello, Node, NodeStatus, Runtime};
use jiff::Timestamp;

use super::pool::{Pool, TASKS_PER_WORKER};
use crate::record::wire_time;

#[derive(Default)]
struct Listing<'a> {
    /// By their names in lower case.
    runtimes: BTreeMap<String, Runtime>,
    /// By their runtime, name and process.
    nodes: BTreeMap<(&'a str, &'a str, &'a str), Node>,
}

impl<'a> Listing<'a> {
    fn runtime(&mut self, name: &str) -> &mut Runtime {
        let new = || Runtime { name: name.to_owned(), ..Runtime::default() };
        self.runtimes.entry(name.to_lowercase()).or_insert_with(new)
    }

    fn node(&mut self, hello: &'a Hello, status: NodeStatus, last_contact: Timestamp) -> &mut Node {
        let node = self.nodes.entry((&hello.runtime, &hello.node, &hello.process)).or_default();
        (node.name, node.version, node.status) = (hello.node.clone(), hello.version.clone(), status.into());
        node.last_contact = Some(wire_time(last_contact));
        node.roles.push(hello.role);
        node.roles.sort_unstable();
        node
    }
}

pub(super) fn runtimes(pool: &Pool, keyed: impl Iterator<Item = String>) -> Vec<Runtime> {
    let mut listing = Listing::default();
    listing.runtime("");
    keyed.for_each(|name| listing.runtime(&name).keys += 1);
    for (queue, submissions) in &pool.queues {
        let name = submissions
            .front()
            .and_then(|(_, submission)| submission.runtime.as_ref())
            .unwrap_or(&queue.runtime);
        listing.runtime(name).queued_tasks += submissions.len() as u32;
    }
    for worker in pool.workers.values() {
        let status = if worker.is_leaving { NodeStatus::Draining } else { NodeStatus::Online };
        let node = listing.node(&worker.hello, status, worker.last_contact);
        node.tasks += (worker.tasks.len() + worker.inbound.len()) as u32;
        node.capacity += TASKS_PER_WORKER as u32;
    }
    for (hello, last_contact) in &pool.departed {
        let is_back = |other: &Hello| {
            other.process == hello.process
                || (&other.runtime, &other.node, other.role) == (&hello.runtime, &hello.node, hello.role)
        };
        if !pool.workers.values().any(|worker| is_back(&worker.hello)) {
            listing.node(hello, NodeStatus::Offline, *last_contact);
        }
    }
    for ((runtime, ..), node) in std::mem::take(&mut listing.nodes) {
        listing.runtime(runtime).nodes.push(node);
    }
    listing.runtimes.into_values().collect()
}
