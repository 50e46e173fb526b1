//! The gRPC services, and two thin layers over them: their JSON form, and Data Factory's `rest` API.

mod access;
mod callbacks;
mod catalog;
mod events;
mod json;
mod masking;
mod pages;
mod probes;
mod rate_limit;
mod reruns;
mod rest;
mod router;
mod runs;
mod runtimes;
mod studio;
mod tasks;
mod triggers;
mod windows;
mod workers;

use std::sync::Arc;

use gristmill_proto::v1;
pub(crate) use router::router;
use tonic::{Request, Status};
pub(crate) use workers::VIA;

use crate::catalog::Version;
use crate::driver::LeaderState;
use crate::keyring::Caller;
use crate::record::Holders;
use crate::store::{AuditEntry, Error, Mode};

type Reply<T> = Result<tonic::Response<T>, Status>;

#[derive(Clone)]
struct Api(Arc<LeaderState>);

/// The size of a request that Azure allows.
const BODY_MIB: usize = 4;

async fn read_body(body: axum::body::Body, most_mib: usize) -> Result<axum::body::Bytes, Status> {
    let too_large = |_| {
        Status::resource_exhausted(format!("The request is larger than {most_mib} MiB, or was cut short."))
    };
    axum::body::to_bytes(body, most_mib << 20).await.map_err(too_large)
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
fn cut_page<T>(items: &mut Vec<T>, size: u32, id: impl Fn(&T) -> &String) -> String {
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
        .map(|p| v1::Problem {
            file: p.file.clone(),
            path: p.path.clone(),
            message: p.message.clone(),
            note: !p.stops_a_run(),
        })
        .collect()
}

impl Api {
    async fn change_tokens(
        &self,
        change: impl FnOnce(&mut Holders) -> Result<(), Status>,
        audit: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Status> {
        self.0.keyring.change(&self.0.store, &self.0.end, change, audit).await
    }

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
