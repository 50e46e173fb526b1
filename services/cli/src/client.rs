//! A connection to a control plane: a server's, or one started here for a single command.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use gristmill_agent::{ALL_ROLES, Agent, Runtime, WorkerProcess};
use gristmill_control_plane::{ControlPlane, Location, Mode, Settings};
use gristmill_credentials::{Access, Programs};
use gristmill_definitions::isolation::Isolation;
use gristmill_definitions::{SourceFile, Sources};
use gristmill_proto::v1::access_service_client::AccessServiceClient;
use gristmill_proto::v1::catalog_service_client::CatalogServiceClient;
use gristmill_proto::v1::run_service_client::RunServiceClient;
use gristmill_proto::v1::runtime_service_client::RuntimeServiceClient;
use gristmill_proto::v1::trigger_service_client::TriggerServiceClient;
use gristmill_proto::v1::{File, PublishRequest, PublishResponse, TokenRole};
use gristmill_proto::{
    Address, Certificate, Connection, Dialer, ENDLESS_LEASE, LARGEST_MESSAGE, Listener, Token,
};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::arguments::Server;
use crate::exit::{Exit, Outcome};

/// How long a server may be silent before a command takes it for dead.
const PATIENCE: Duration = Duration::from_secs(20);

pub struct Client {
    connection: Connection,
    dialer: Dialer,
    token: Token,
    embedded: Option<Embedded>,
}

struct Embedded {
    control_plane: ControlPlane,
    /// They end with it.
    _services: JoinSet<()>,
    scratch: Option<TempDir>,
}

#[derive(Default)]
pub struct Embedding {
    /// Where WebHooks are called back, and the URL of that address.
    pub listen: Option<SocketAddr>,
    pub callback_url: Option<String>,
    pub certificate: Option<Certificate>,
    pub plaintext: bool,
    pub simulated_clock: Option<jiff::Timestamp>,
    /// What a test may reach.
    pub isolation: Option<Isolation>,
    pub programs: Arc<Programs>,
}

/// The token that was given, or else the one that a server on this machine has made.
pub fn token(server: &Server) -> Outcome<Token> {
    let own = || {
        std::fs::read_to_string(server.state.secret_path("token").ok()?)
            .ok()
            .filter(|_| server.addresses.iter().all(Address::is_loopback))
    };
    let missing =
        "There is no token. Start a server with 'gristmill serve', or set GRISTMILL_TOKEN to your server's.";
    server
        .token
        .clone()
        .filter(|token| !token.is_empty())
        .or_else(own)
        .map(|text| Token::new(&text))
        .ok_or_else(|| Exit::refused(missing))
}

/// Serves `control_plane` to this process alone, without a socket.
pub fn connect_in_process(control_plane: &ControlPlane) -> Dialer {
    let (dialer, incoming) = gristmill_proto::in_process();
    tokio::spawn(
        gristmill_proto::server(ENDLESS_LEASE)
            .add_routes(control_plane.routes())
            .serve_with_incoming(incoming),
    );
    dialer
}

/// Takes the tasks of every runtime.
pub async fn run_workers(control_plane: Dialer, token: Token, access: Access) {
    let (access, leaving, attached) = (Arc::new(access), Default::default(), Default::default());
    let agent = Agent::new(ALL_ROLES.into(), Runtime::Every, None, Default::default());
    agent.run(WorkerProcess { control_plane, token, access, leaving, attached }).await.ok();
}

impl Client {
    fn new(dialer: Dialer, token: Token) -> Self {
        Self { connection: dialer.connect(&token, 0), dialer, token, embedded: None }
    }

    pub fn remote(server: &Server) -> Outcome<Self> {
        let dialer = server.network(PATIENCE).server(&server.addresses).map_err(Exit::refused)?;
        Ok(Self::new(dialer, token(server)?))
    }

    /// On a new connection. `turn` chooses the replica that is tried first.
    pub fn again(&self, turn: usize) -> Self {
        let connection = self.dialer.connect(&self.token, turn);
        Self { connection, dialer: self.dialer.clone(), token: self.token.clone(), embedded: None }
    }

    /// Starts the four services here, with `sources` as their one factory.
    pub async fn embedded(state: &Location, sources: Sources, embedding: Embedding) -> Outcome<Self> {
        let Embedding { listen, callback_url, certificate, plaintext, simulated_clock, isolation, programs } =
            embedding;
        let (token, mut services) = (Token::new(&uuid::Uuid::new_v4().to_string()), JoinSet::new());
        let tokens = vec![(TokenRole::Administrator, token.clone())];
        let (mut settings, mut listener) =
            (Settings { simulated_clock, tokens, ..Settings::default() }, None);
        // Nothing else needs a port.
        if sources.files.iter().any(|file| file.text.to_lowercase().contains("\"webhook\"")) {
            let bound =
                Listener::bind(listen.unwrap_or(([127, 0, 0, 1], 0).into()), certificate, plaintext).await;
            let own = listener.insert(bound.map_err(Exit::refused)?).address(None).map_err(Exit::refused)?;
            settings.callbacks = callback_url.unwrap_or(own.to_string());
        }
        let control_plane =
            ControlPlane::open(state, Mode::OneProcess, settings, gristmill_activities::registry())
                .await
                .map_err(Exit::refused)?;
        if let Some(listener) = listener {
            services.spawn(listener.serve(control_plane.routes(), PATIENCE).map(drop));
        }
        let mut client = Self::new(connect_in_process(&control_plane), token.clone());
        let access = Access::unrestricted().isolated(isolation).with_programs(programs);
        services.spawn(run_workers(client.dialer.clone(), token, access));
        client.embedded = Some(Embedded { control_plane, _services: services, scratch: None });
        client.publish("", sources).await?;
        Ok(client)
    }

    /// The same, on a state that goes with the client.
    pub async fn scratch(sources: Sources, embedding: Embedding) -> Outcome<Self> {
        let folder = tempfile::tempdir().map_err(Exit::failed)?;
        let mut client =
            Self::embedded(&Location::Sqlite(folder.path().join("state.db")), sources, embedding).await?;
        if let Some(embedded) = &mut client.embedded {
            embedded.scratch = Some(folder);
        }
        Ok(client)
    }

    /// The children that nobody waits for, and that would end with this process.
    pub fn take_detached(&self) -> Vec<String> {
        self.embedded.iter().flat_map(|embedded| embedded.control_plane.take_detached()).collect()
    }

    /// A run comes as one message, with the outputs of all its activities.
    pub fn runs(&self) -> RunServiceClient<Connection> {
        RunServiceClient::new(self.connection.clone()).max_decoding_message_size(usize::MAX)
    }

    pub fn triggers(&self) -> TriggerServiceClient<Connection> {
        TriggerServiceClient::new(self.connection.clone()).max_decoding_message_size(LARGEST_MESSAGE)
    }

    pub fn access(&self) -> AccessServiceClient<Connection> {
        AccessServiceClient::new(self.connection.clone())
    }

    pub fn runtimes(&self) -> RuntimeServiceClient<Connection> {
        RuntimeServiceClient::new(self.connection.clone())
    }

    pub fn catalog(&self) -> CatalogServiceClient<Connection> {
        CatalogServiceClient::new(self.connection.clone()).max_decoding_message_size(LARGEST_MESSAGE)
    }

    pub async fn publish(&self, factory: &str, sources: Sources) -> Outcome<PublishResponse> {
        let file = |SourceFile { path, text, flaw }| File { path, text, flaw };
        let request = PublishRequest {
            factory: factory.to_owned(),
            folder: sources
                .folder
                .to_str()
                .ok_or_else(|| Exit::refused("The factory's path is not UTF-8. Rename its folders."))?
                .to_owned(),
            files: sources.files.into_iter().map(file).collect(),
            overrides: sources.overrides.map(file),
        };
        Ok(self.catalog().publish(request).await?.into_inner())
    }

    pub fn is_embedded(&self) -> bool {
        self.embedded.is_some()
    }

    pub async fn close(self) {
        if let Some(embedded) = self.embedded {
            embedded.control_plane.close().await;
        }
    }
}
