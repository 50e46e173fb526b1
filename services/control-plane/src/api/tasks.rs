//! `/tasks`, which tells an autoscaler how much work each kind of worker has. An autoscaler can only GET.

use axum::Router;
use axum::extract::{RawQuery, State};
use axum::routing::get;
use gristmill_proto::json_reply;
use gristmill_proto::v1::Role;
use serde_json::json;

use super::Api;
use crate::keyring::TASKS;

pub(super) fn add_to(router: Router, api: Api) -> Router {
    let answer = async |State(Api(leader)): State<Api>, RawQuery(query): RawQuery| {
        let query = query.unwrap_or_default();
        let runtime = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "runtime");
        let runtime = runtime.map(|(_, name)| name).unwrap_or_default();
        let roles = [Role::SourceReader, Role::SinkWriter, Role::Lookup, Role::Transformer];
        let counts @ [readers, writers, lookups, flows] =
            roles.map(|role| leader.dispatcher.tasks_for(&runtime, role));
        let agent = counts.into_iter().max();
        let all = json!({"source-reader": readers, "sink-writer": writers, "lookup": lookups, "transformer": flows, "agent": agent});
        json_reply(all.to_string())
    };
    router.route(TASKS, get(answer).with_state(api))
}
