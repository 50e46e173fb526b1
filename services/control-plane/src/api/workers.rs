//! `WorkerService`.

use futures::StreamExt;
use futures::stream::BoxStream;
use gristmill_definitions::{NOTEBOOK_PAGE, Notebook, Problem, same_name};
use gristmill_proto::v1::attach_request::Message;
use gristmill_proto::v1::worker_service_server::WorkerService;
use gristmill_proto::v1::{
    AttachRequest, AttachResponse, GetPageRequest, GetPageResponse, Hello, PutPageRequest, PutPageResponse,
    TaskKey, TaskProgress, TaskResult, TokenRole,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use super::{Api, Reply, caller_of};
use crate::driver::LeaderState;
use crate::record::Holder;
use crate::record::PageScope;

/// The header that names the replica which has passed a request on.
pub(crate) const VIA: &str = "gristmill-via";

/// The runtime whose tasks a token reaches. Only an administrator's reaches all.
fn runtime_of(holder: &Holder) -> Option<&str> {
    match holder.role {
        TokenRole::Administrator => None,
        TokenRole::Agent => Some(&holder.name),
        _ => Some(""),
    }
}

/// Confines a worker to the runtime of its token.
fn confine(hello: &mut Hello, holder: &Holder) -> Result<(), Status> {
    let Some(own) = runtime_of(holder) else { return Ok(()) };
    let refusal = match own {
        "" => "This token is for the default runtime. An agent needs its own runtime's key.".to_owned(),
        _ => format!("This key is for the runtime '{own}' alone."),
    };
    if hello.every_runtime || !(hello.runtime.is_empty() || same_name(&hello.runtime, own)) {
        return Err(Status::permission_denied(refusal));
    }
    own.clone_into(&mut hello.runtime);
    Ok(())
}

/// Ends when the worker has gone, or has been silent for its whole lease.
async fn listen(leader: &LeaderState, worker: u64, mut incoming: Streaming<AttachRequest>) {
    let (dispatcher, lease) = (&leader.dispatcher, leader.settings.network.lease);
    dispatcher.renew(worker, lease);
    while let Ok(Ok(Some(request))) = tokio::time::timeout(lease, incoming.message()).await {
        match request.message {
            Some(Message::Heartbeat(heartbeat)) => {
                dispatcher.renew(worker, lease);
                for task in heartbeat.tasks {
                    for (key, permit) in task.key.iter().cycle().zip(task.wants()) {
                        dispatcher.ask(worker, key, permit);
                    }
                    let TaskProgress { key, progress, scheduler, .. } = task;
                    key.iter().for_each(|key| dispatcher.enlist(worker, key, scheduler.as_ref()));
                    dispatcher.receive(worker, TaskResult { key, progress, outcome: None });
                }
            }
            Some(Message::Result(result)) => dispatcher.receive(worker, result),
            Some(Message::Leaving(_)) => dispatcher.drain(worker),
            Some(Message::Hello(_)) | None => {}
        }
    }
}

impl Api {
    fn page_scope<T>(&self, request: &Request<T>, key: &Option<TaskKey>) -> Result<PageScope, Status> {
        let holder = caller_of(request)?.holder;
        let page_scope = key.as_ref().and_then(|key| self.0.dispatcher.page_scope(key, runtime_of(&holder)));
        page_scope.ok_or_else(not_its_task)
    }
}

fn not_its_task() -> Status {
    Status::permission_denied("No worker of this token's runtime has that task.")
}

#[tonic::async_trait]
impl WorkerService for Api {
    type AttachStream = BoxStream<'static, Result<AttachResponse, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<AttachRequest>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let via =
            request.metadata().get(VIA).and_then(|name| name.to_str().ok()).unwrap_or_default().to_owned();
        let (caller, mut incoming) = (caller_of(&request)?, request.into_inner());
        let Some(AttachRequest { message: Some(Message::Hello(mut hello)) }) = incoming.message().await?
        else {
            return Err(Status::invalid_argument("The first message must be Hello."));
        };
        confine(&mut hello, &caller.holder)?;
        let (leader, role, node) = (self.0.clone(), hello.role(), hello.node.clone());
        let (outbox, outgoing) = mpsc::unbounded_channel();
        let worker = leader.dispatcher.attach(hello, via, outbox);
        let worker = worker.ok_or_else(|| Status::unavailable("the control plane is stopping"))?;
        tokio::spawn(async move {
            tokio::select! {
                () = listen(&leader, worker, incoming) => {}
                () = leader.keyring.end_of(&caller) => {}
                () = leader.end.cancelled() => {}
            }
            tracing::info!(?role, node, "a worker left");
            leader.dispatcher.detach(worker);
        });
        let responses = UnboundedReceiverStream::new(outgoing)
            .map(|message| Ok(AttachResponse { message: Some(message) }));
        Ok(Response::new(responses.boxed()))
    }

    async fn put_page(&self, request: Request<PutPageRequest>) -> Reply<PutPageResponse> {
        let PutPageRequest { key, id, page } = request.get_ref();
        self.0.store.put_page(&self.page_scope(&request, key)?, id, page).await?;
        Ok(Response::new(PutPageResponse {}))
    }

    async fn get_page(&self, request: Request<GetPageRequest>) -> Reply<GetPageResponse> {
        let GetPageRequest { key, id } = request.get_ref();
        if let Some(name) = id.strip_prefix(NOTEBOOK_PAGE) {
            let holder = caller_of(&request)?.holder;
            let all = key.as_ref().and_then(|key| self.0.dispatcher.notebooks(key, runtime_of(&holder)));
            let all = all.ok_or_else(not_its_task)?;
            let found = Notebook::find(&all, name)
                .and_then(|notebook| Problem::summary(&notebook.problems).map_or(Ok(notebook), Err));
            return Ok(Response::new(GetPageResponse { page: serde_json::json!(found).to_string() }));
        }
        let page = self.0.store.page(&self.page_scope(&request, key)?, id).await?;
        let page = page.ok_or_else(|| Status::not_found("A part of it is missing. Run the copy again."))?;
        Ok(Response::new(GetPageResponse { page }))
    }
}
