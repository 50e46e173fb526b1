//! The gRPC services, and three thin layers over them: their JSON form, Data Factory's `rest` API, and the `monitor`.

mod access;
mod callbacks;
mod catalog;
mod errands;
mod json;
mod monitor;
mod pace;
mod reruns;
mod rest;
mod runs;
mod runtimes;
mod triggers;
mod workers;

use std::sync::Arc;

use axum::http::Method;
use gristmill_proto::v1::access_service_server::AccessServiceServer;
use gristmill_proto::v1::catalog_service_server::CatalogServiceServer;
use gristmill_proto::v1::run_service_server::RunServiceServer;
use gristmill_proto::v1::runtime_service_server::RuntimeServiceServer;
use gristmill_proto::v1::trigger_service_server::TriggerServiceServer;
use gristmill_proto::v1::worker_service_server::WorkerServiceServer;
use gristmill_proto::{Authority, LARGEST_MESSAGE, Token, v1};
use tonic::service::Routes;
use tonic::{Request, Status};

use crate::catalog::Version;
use crate::keyring::Caller;
use crate::store::{AuditEntry, Mode};
use crate::{Error, Parts};

type Reply<T> = Result<tonic::Response<T>, Status>;

#[derive(Clone)]
struct Api(Arc<Parts>);

pub(crate) fn router(parts: &Arc<Parts>) -> axum::Router {
    let api = Api(parts.clone());
    let routes =
        Routes::new(CatalogServiceServer::new(api.clone()).max_decoding_message_size(LARGEST_MESSAGE))
            .add_service(WorkerServiceServer::new(api.clone()).max_decoding_message_size(LARGEST_MESSAGE))
            .add_service(AccessServiceServer::new(api.clone()))
            .add_service(RuntimeServiceServer::new(api.clone()))
            .add_service(TriggerServiceServer::new(api.clone()))
            .add_service(RunServiceServer::new(api.clone()));
    let router = routes.into_axum_router().layer(axum::middleware::from_fn(json::transcode));
    let router =
        monitor::add_to(callbacks::add_to(router, parts)).fallback_service(rest::service(api.clone()));
    gristmill_proto::guard(
        router.into(),
        Arc::new(Gate(api, parts.settings.requests_per_minute.map(pace::Pace::new))),
    )
    .into_axum_router()
}

struct Gate(Api, Option<pace::Pace>);

#[tonic::async_trait]
impl Authority for Gate {
    /// The monitor's own files have none. Nor has a callback: its path holds a token, which its run checks.
    type Caller = Option<Caller>;

    async fn admit(
        &self,
        method: &Method,
        path: &str,
        token: Option<Token>,
    ) -> Result<Option<Caller>, Status> {
        if path.starts_with("/callbacks/") || monitor::has(path) {
            return Ok(None);
        }
        let Self(Api(parts), pace) = self;
        let caller = parts.keyring.admit(rest::equivalent(method, path).unwrap_or(path), token)?;
        // A worker is never held back, since its runs would fail.
        let mut paced = pace.iter().filter(|_| !path.starts_with("/gristmill.v1.WorkerService/"));
        paced.try_for_each(|pace| pace.admit(&caller.holder)).map(|()| Some(caller))
    }
}

/// A body of JSON, up to the size that Azure allows.
async fn read_body(body: axum::body::Body) -> Result<axum::body::Bytes, Status> {
    let too_large = |_| Status::resource_exhausted("The request is larger than 4 MiB, or was cut short.");
    axum::body::to_bytes(body, 4 << 20).await.map_err(too_large)
}

fn caller_of<T>(request: &Request<T>) -> Result<Caller, Status> {
    let caller = request.extensions().get::<Option<Caller>>().cloned().flatten();
    caller.ok_or_else(|| Status::unauthenticated("The call has not passed the guard."))
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Database(_) | Error::Deposed => Self::unavailable(error.to_string()),
            _ => Self::internal(error.to_string()),
        }
    }
}

/// How many items a page has.
fn page_size(wanted: u32) -> u32 {
    if wanted == 0 { 100 } else { wanted.min(1000) }
}

/// Cuts a page that was read with one item more, and gives the token of the next.
fn turn_page<T>(items: &mut Vec<T>, size: u32, id: impl Fn(&T) -> &String) -> String {
    let more = items.len() > size as usize;
    items.truncate(size as usize);
    items.last().filter(|_| more).map(id).cloned().unwrap_or_default()
}

fn factory_name(given: &str) -> &str {
    if given.is_empty() { "default" } else { given }
}

fn problems<'a>(found: impl IntoIterator<Item = &'a gristmill_definitions::Problem>) -> Vec<v1::Problem> {
    found
        .into_iter()
        .map(|p| v1::Problem { file: p.file.clone(), path: p.path.clone(), message: p.message.clone() })
        .collect()
}

impl Api {
    /// Comes before the action, so that nothing takes effect unrecorded.
    async fn audit(&self, caller: &Caller, action: &str, factory: &str, subject: &str) -> Result<(), Error> {
        if self.0.store.mode() == Mode::OneProcess {
            return Ok(());
        }
        let [actor, action, factory, subject] =
            [&caller.holder.name, action, factory, subject].map(str::to_owned);
        let (id, time) = (uuid::Uuid::new_v4().to_string(), jiff::Timestamp::now());
        self.0.store.add_audit_entry(&AuditEntry { id, time, actor, action, factory, subject }).await
    }

    async fn version(&self, factory: &str) -> Result<Arc<Version>, Status> {
        let name = factory_name(factory);
        let version = self.0.catalog.current(&self.0.store, name).await?;
        version.ok_or_else(|| {
            Status::not_found(format!(
                "No factory '{name}' is published here. Publish one: gristmill publish FOLDER."
            ))
        })
    }
}
