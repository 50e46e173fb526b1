//! A copy's page store, which its control plane keeps.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use async_trait::async_trait;
use gristmill_connector_api::{Backoff, Error, PageStore, Result};
use gristmill_proto::v1::worker_service_client::WorkerServiceClient;
use gristmill_proto::v1::{GetPageRequest, PutPageRequest, TaskKey};
use gristmill_proto::{Connection, LARGEST_MESSAGE};
use tonic::{Code, Status};
use uuid::Uuid;

use crate::WorkerProcess;

pub(crate) struct RemotePageStore {
    pub process: WorkerProcess,
    pub key: Option<TaskKey>,
    /// Each call is on a new connection, which may reach another replica.
    pub calls: AtomicUsize,
}

impl std::fmt::Debug for RemotePageStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "RemotePageStore({:?})", self.key)
    }
}

impl RemotePageStore {
    fn client(&self) -> WorkerServiceClient<Connection> {
        let connection =
            self.process.control_plane.connect(&self.process.token, self.calls.fetch_add(1, Relaxed));
        WorkerServiceClient::new(connection).max_decoding_message_size(LARGEST_MESSAGE)
    }
}

/// A control plane that is handing over refuses a task that it has parted with, so a refusal is
/// tried again too. A task that is really lost is stopped meanwhile.
fn failure(status: Status) -> Error {
    let cause = match status.code() {
        Code::Unimplemented => "It is older than this worker: upgrade it.",
        _ => status.message(),
    };
    let message = format!("The control plane cannot keep this copy's list of files. {cause}");
    let retryable = !matches!(status.code(), Code::Unimplemented | Code::NotFound);
    Error { retryable, ..Error::system("FileListUnavailable", message) }
}

#[async_trait]
impl PageStore for RemotePageStore {
    async fn put(&self, page: String) -> Result<String> {
        let request = PutPageRequest { key: self.key.clone(), id: Uuid::new_v4().simple().to_string(), page };
        Backoff::STORE
            .run(|| async { self.client().put_page(request.clone()).await.map_err(failure) })
            .await?;
        Ok(request.id)
    }

    async fn get(&self, id: &str) -> Result<String> {
        let request = GetPageRequest { key: self.key.clone(), id: id.to_owned() };
        let get = || async { self.client().get_page(request.clone()).await.map_err(failure) };
        Ok(Backoff::STORE.run(get).await?.into_inner().page)
    }
}
