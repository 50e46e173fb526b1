//! A transformer's port. It has routes only for the holders of a running job's pass.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Extension, Request};
use gristmill_connector_api::{Error, Result};
use gristmill_proto::{Authority, Connection, Network, Token};
use tokio::sync::watch;
use tonic::Status;
use tonic::service::Routes;
use tower::ServiceExt;

/// How other transformers reach this one, and it them.
#[derive(Clone)]
pub struct Peers {
    pub(super) address: String,
    pub(super) network: Network,
    jobs: Arc<Jobs>,
}

/// By the digests of their passes.
#[derive(Default)]
struct Jobs(watch::Sender<HashMap<String, Arc<Router>>>);

/// Dropping it ends the pass.
pub(super) struct Served(Arc<Jobs>, Arc<Router>);

impl Peers {
    pub fn new(address: String, network: Network) -> Self {
        Self { address, network, jobs: Arc::default() }
    }

    /// What must be served at its address.
    pub fn routes(&self) -> Routes {
        let of_job =
            |Extension(job): Extension<Arc<Router>>, request: Request| Router::clone(&job).oneshot(request);
        gristmill_proto::guard(Router::new().fallback(of_job).into(), self.jobs.clone())
    }

    pub(super) fn serve(&self, pass: &str, routes: Routes) -> Served {
        let router = Arc::new(routes.into_axum_router());
        self.jobs.0.send_modify(|jobs| drop(jobs.insert(Token::new(pass).digest(), router.clone())));
        Served(self.jobs.clone(), router)
    }

    /// A new connection each time. Streams that share one could hold each other up, if their reader is a merge.
    pub(super) fn connect(&self, address: &str, pass: &str) -> Result<Connection> {
        let dialer =
            self.network.peer(address).map_err(|message| Error::system("TransformerUnreachable", message))?;
        Ok(dialer.connect(&Token::new(pass), 0))
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.0.0.send_modify(|jobs| jobs.retain(|_, router| !Arc::ptr_eq(router, &self.1)));
    }
}

#[tonic::async_trait]
impl Authority for Jobs {
    type Caller = Arc<Router>;

    async fn admit(&self, _: &http::Method, _: &str, pass: Option<Token>) -> Result<Arc<Router>, Status> {
        pass.and_then(|pass| self.0.borrow().get(&pass.digest()).cloned())
            .ok_or_else(|| Status::unauthenticated("No job of this transformer has this pass"))
    }
}
