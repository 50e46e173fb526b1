//! Every route, behind the check of its token.

use std::sync::Arc;

use axum::http::Method;
use gristmill_proto::v1::access_service_server::AccessServiceServer;
use gristmill_proto::v1::catalog_service_server::CatalogServiceServer;
use gristmill_proto::v1::run_service_server::RunServiceServer;
use gristmill_proto::v1::runtime_service_server::RuntimeServiceServer;
use gristmill_proto::v1::studio_service_server::StudioServiceServer;
use gristmill_proto::v1::trigger_service_server::TriggerServiceServer;
use gristmill_proto::v1::worker_service_server::WorkerServiceServer;
use gristmill_proto::{Authority, LARGEST_MESSAGE, Token};
use tonic::Status;
use tonic::service::Routes;

use super::rate_limit::RateLimit;
use super::{Api, callbacks, events, json, pages, rest, tasks};
use crate::driver::LeaderState;
use crate::keyring::Caller;

pub(crate) fn router(leader: &Arc<LeaderState>) -> axum::Router {
    let api = Api(leader.clone());
    let routes =
        Routes::new(CatalogServiceServer::new(api.clone()).max_decoding_message_size(LARGEST_MESSAGE))
            .add_service(WorkerServiceServer::new(api.clone()).max_decoding_message_size(LARGEST_MESSAGE))
            .add_service(StudioServiceServer::new(api.clone()).max_decoding_message_size(LARGEST_MESSAGE))
            .add_service(AccessServiceServer::new(api.clone()))
            .add_service(RuntimeServiceServer::new(api.clone()))
            .add_service(TriggerServiceServer::new(api.clone()))
            .add_service(RunServiceServer::new(api.clone()));
    let router = routes.into_axum_router().layer(axum::middleware::from_fn(json::transcode));
    let router = events::add_to(callbacks::add_to(router, leader), api.clone());
    let router = tasks::add_to(router, api.clone());
    let router = pages::add_to(router, leader.settings.pages).fallback_service(rest::service(api.clone()));
    gristmill_proto::guard(
        router.into(),
        Arc::new(Guard(api, leader.settings.requests_per_minute.map(RateLimit::new))),
    )
    .into_axum_router()
    .layer(axum::middleware::map_request(events::find_token))
}

struct Guard(Api, Option<RateLimit>);

#[tonic::async_trait]
impl Authority for Guard {
    /// Studio's own files have none. Nor has a callback: its path holds a token, which its run checks.
    type Caller = Option<Caller>;

    async fn admit(
        &self,
        method: &Method,
        path: &str,
        token: Option<Token>,
    ) -> Result<Option<Caller>, Status> {
        if path.starts_with("/callbacks/") || self.0.0.settings.pages.iter().any(|(own, ..)| *own == path) {
            return Ok(None);
        }
        let Self(Api(leader), limit) = self;
        let caller = leader.keyring.admit(rest::equivalent(method, path).unwrap_or(path), token)?;
        // A worker is never held back, since its runs would fail.
        let mut limited = limit.iter().filter(|_| !path.starts_with("/gristmill.v1.WorkerService/"));
        limited.try_for_each(|limit| limit.admit(&caller.holder)).map(|()| Some(caller))
    }
}
