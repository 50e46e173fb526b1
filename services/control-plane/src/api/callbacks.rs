//! The `callBackUri` of a WebHook.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::StatusCode;
use axum::routing::post;

use crate::driver::LeaderState;

/// As for any activity's output.
const LARGEST_BODY: usize = 4 << 20;

pub(super) fn add_to(router: Router, leader: &Arc<LeaderState>) -> Router {
    let route = post(take).with_state(leader.clone()).layer(DefaultBodyLimit::max(LARGEST_BODY));
    router.route("/callbacks/{run}/{position}/{token}", route)
}

async fn take(
    State(leader): State<Arc<LeaderState>>,
    Path((run, position, token)): Path<(String, usize, String)>,
    body: Bytes,
) -> (StatusCode, &'static str) {
    let parsed =
        if body.trim_ascii().is_empty() { Ok(Default::default()) } else { serde_json::from_slice(&body) };
    let Ok(body) = parsed else {
        return (StatusCode::BAD_REQUEST, "The body must be a JSON object, or empty.\n");
    };
    match leader.runs.call_back(&run, position, token, body).await {
        true => (StatusCode::OK, ""),
        false if leader.runs.is_suspended() || leader.end.is_cancelled() => {
            (StatusCode::SERVICE_UNAVAILABLE, "The control plane is stopping. Call again.\n")
        }
        false => (StatusCode::NOT_FOUND, "No WebHook waits for this call. It may have ended.\n"),
    }
}
