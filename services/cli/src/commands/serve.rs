//! `serve`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{self, BoxFuture, FutureExt, OptionFuture, TryFutureExt};
use futures::stream::{BoxStream, StreamExt};
use gristmill_agent::{ALL_ROLES, Agent, Runtime, WorkerProcess};
use gristmill_control_plane::{ControlPlane, Location, Mode, Settings};
use gristmill_credentials::Access;
use gristmill_definitions::Need;
use gristmill_notify::Channel;
use gristmill_proto::v1::{self, TokenRole};
use gristmill_proto::{Address, Listener, Network, Token};
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;
use tonic_health::ServingStatus;
use tonic_health::server::HealthReporter;
use tonic_reflection::server::Builder;

use crate::arguments::{DEFAULT_SERVER, Role, Serve, State};
use crate::exit::{Exit, Outcome};
use crate::interrupts::Interrupts;
use crate::secret::kept_secret;
use crate::{client, screen};

const SHORTEST_STATE_KEY: usize = 32;

pub async fn run(arguments: Serve) -> Outcome {
    let (role, server) = (arguments.role, &arguments.server);
    if arguments.runtime.is_some() && role != Some(Role::Agent) {
        return Err(Exit::refused("--runtime is for an agent: gristmill serve agent --runtime NAME."));
    }
    let (mut interrupts, leaving) = (Interrupts::listen()?, CancellationToken::new());
    let network = server.network(Duration::from_secs(arguments.lease.into()));
    let listener = bind(&arguments, &network).await?;
    let (mut agent, mut routes, mut control_plane) = (agent(&arguments, &network), Routes::default(), None);
    let (dialer, token) = match (role, &listener) {
        (None | Some(Role::ControlPlane), Some(listener)) => {
            let token = Token::new(&own_secret(server.token.as_deref(), &server.state, "token")?);
            let opened =
                control_plane.insert(open_control_plane(&arguments, listener, &network, &token).await?);
            routes = with_reflection(opened.routes())?;
            (client::connect_in_process(opened), token)
        }
        _ => (network.server(&server.addresses).map_err(Exit::refused)?, client::token(server)?),
    };
    if let (Some(Role::SinkWriter | Role::Transformer), Some(listener)) = (role, &listener) {
        routes = agent.routes(advertised(&arguments, listener, true)?.to_string());
    }
    let (reporter, health) = tonic_health::server::health_reporter();
    let (attached, mut servers) = (watch::Sender::new(0), Vec::<BoxFuture<Outcome>>::new());
    let needed = agent.roles.len();
    let readiness = match &control_plane {
        Some(own) => own.readiness().boxed(),
        None => WatchStream::new(attached.subscribe()).map(move |count| count == needed).boxed(),
    };
    servers.push(report_health(reporter, readiness, &leaving).boxed());
    if let Some(address) = arguments.probes {
        let probes = Listener::bind(address, None, true).await.map_err(Exit::refused)?;
        servers.push(probes.serve(Routes::new(health.clone()), network.lease).map_err(Exit::failed).boxed());
    }
    announce(
        listener
            .as_ref()
            .map_or("Listening on no port".to_owned(), |own| format!("Listening on {}", own.local)),
    );
    servers.extend(
        listener
            .map(|own| own.serve(routes.add_service(health), network.lease).map_err(Exit::failed).boxed()),
    );

    let access = Arc::new(access(&arguments));
    let programs = access.programs();
    if programs.user.is_none()
        && (programs.python.is_some() || programs.spark_submit.is_some() || programs.allows_commands)
    {
        announce(
            "Code runs as this process's user, who can read its files and its token. --code-user names another.",
        );
    }
    let process = WorkerProcess { control_plane: dialer, token, access, leaving: leaving.clone(), attached };
    // A control plane outlasts the workers in its own process, which cannot move.
    let (drain, handing_over) = (Duration::from_secs(arguments.drain.into()), CancellationToken::new());
    let workers = async {
        let given_up = leaving.cancelled().then(|()| tokio::time::sleep(drain));
        tokio::select! {
            ended = agent.run(process) => ended?,
            () = given_up => tracing::warn!("some tasks have outlasted the drain, and count as lost"),
        }
        leaving.cancelled().await;
        handing_over.cancel();
        Ok(())
    };
    let control = OptionFuture::from(control_plane.as_ref().map(|own| own.serve(&handing_over))).map(Ok);
    let signals = async {
        interrupts.next().await;
        announce("Finishing the running tasks. Another signal stops at once.");
        leaving.cancel();
        interrupts.next().await;
    };
    tokio::select! {
        ended = future::try_join(workers, control) => ended.map(drop),
        (broken, ..) = future::select_all(servers) => broken,
        () = signals => Ok(()),
    }
}

fn access(arguments: &Serve) -> Access {
    Access::only(arguments.folders.clone(), arguments.variables.clone())
        .with_programs(arguments.code.programs(false))
}

fn announce(line: impl std::fmt::Display) {
    if gristmill_telemetry::is_json() { tracing::info!("{line}") } else { screen::say(line) }
}

async fn bind(arguments: &Serve, network: &Network) -> Outcome<Option<Listener>> {
    let default = match arguments.role {
        None | Some(Role::ControlPlane) => Some(DEFAULT_SERVER),
        Some(Role::Agent) => None,
        Some(_) => Some("127.0.0.1:0"),
    };
    let address: Option<SocketAddr> = arguments.listen.or_else(|| default?.parse().ok());
    let binding =
        address.map(|address| Listener::bind(address, arguments.tls.certificate(), network.plaintext));
    OptionFuture::from(binding).await.transpose().map_err(Exit::refused)
}

fn advertised(arguments: &Serve, listener: &Listener, is_dialled: bool) -> Outcome<Address> {
    if is_dialled && arguments.advertise.is_none() && listener.local.ip().is_unspecified() {
        return Err(Exit::refused("Say where the other services reach this one: --advertise HOST:PORT."));
    }
    listener.address(arguments.advertise.clone()).map_err(Exit::refused)
}

fn agent(arguments: &Serve, network: &Network) -> Agent {
    let roles = match arguments.role {
        None | Some(Role::Agent) => ALL_ROLES.into(),
        Some(Role::ControlPlane) => Vec::new(),
        Some(Role::SourceReader) => vec![v1::Role::SourceReader],
        Some(Role::SinkWriter) => vec![v1::Role::SinkWriter],
        Some(Role::Lookup) => vec![v1::Role::Lookup],
        Some(Role::Transformer) => vec![v1::Role::Transformer],
    };
    let runtime = arguments.runtime.clone().map_or(Runtime::Implied, Runtime::SelfHosted);
    Agent::new(roles, runtime, arguments.node.clone(), network.clone())
}

async fn open_control_plane(
    arguments: &Serve,
    listener: &Listener,
    network: &Network,
    token: &Token,
) -> Outcome<ControlPlane> {
    let state = &arguments.server.state;
    let location = state.location(|| {
        let key = own_secret(arguments.state_key.as_deref(), state, "key")?;
        let short = format!(
            "GRISTMILL_STATE_KEY needs {SHORTEST_STATE_KEY} characters or more. Try: openssl rand -hex 32"
        );
        (key.trim().len() >= SHORTEST_STATE_KEY).then_some(key).ok_or_else(|| Exit::refused(short))
    })?;
    let address = advertised(arguments, listener, matches!(location, Location::Postgres { .. }))?.to_string();
    let for_workers = arguments.worker_token.iter().filter(|text| !text.trim().is_empty());
    let for_workers = for_workers.map(|text| (TokenRole::Worker, Token::new(text)));
    let settings = Settings {
        callbacks: arguments.callback_url.clone().unwrap_or(address.clone()),
        address,
        simulated_clock: None,
        pages: gristmill_studio::PAGES,
        folder: None,
        channels: channels(arguments)?,
        alert_after: arguments.alert_after.map(|limit| limit.unsigned_abs()),
        tokens: for_workers.chain([(TokenRole::Administrator, token.clone())]).collect(),
        network: network.clone(),
        retention: arguments.retention_days.map(|days| Duration::from_secs(u64::from(days) * 86_400)),
        requests_per_minute: Some(arguments.requests_per_minute),
        // With workers of its own, it has spent that time on them.
        drain: Duration::from_secs(arguments.role.map_or(0, |_| arguments.drain.into())),
        check_need: arguments.role.is_none().then(|| {
            let access = access(arguments);
            let check = move |need: &Need| match need {
                Need::Path(path) => access.check_path(path),
                Need::Variable(name) => access.check_variable(name),
                Need::Program(program) => access.programs().check(*program).map(drop),
            };
            Arc::new(move |need: &Need| check(need).err().map(|refusal| refusal.to_string())) as _
        }),
    };
    ControlPlane::open(&location, Mode::Server, settings, gristmill_activities::registry())
        .await
        .map_err(Exit::refused)
}

fn channels(arguments: &Serve) -> Outcome<Vec<Channel>> {
    let mail = arguments.smtp.as_deref().zip(arguments.mail_from.as_deref());
    // A target is a secret, so it is named by its number.
    let parse = |(number, target): (usize, &str)| {
        Channel::parse(target, mail)
            .map_err(|error| Exit::refused(format!("Alert channel {number}: {error}")))
    };
    (1..).zip(arguments.alerts.iter().flat_map(|text| text.split_whitespace())).map(parse).collect()
}

fn with_reflection(routes: Routes) -> Outcome<Routes> {
    let reflection = || {
        Builder::configure()
            .register_encoded_file_descriptor_set(gristmill_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    // Older clients know only v1alpha.
    Ok(routes
        .add_service(reflection().build_v1().map_err(Exit::failed)?)
        .add_service(reflection().build_v1alpha().map_err(Exit::failed)?))
}

/// The service `live` always serves. The unnamed one follows `readiness`, until the process leaves.
async fn report_health(
    reporter: HealthReporter,
    mut readiness: BoxStream<'_, bool>,
    leaving: &CancellationToken,
) -> Outcome {
    reporter.set_service_status("live", ServingStatus::Serving).await;
    while let Some(Some(is_ready)) = leaving.run_until_cancelled(readiness.next()).await {
        reporter
            .set_service_status("", if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing })
            .await;
    }
    reporter.set_service_status("", ServingStatus::NotServing).await;
    future::pending().await
}

/// The token or key that was given, or else one that is made once and kept for this user alone.
fn own_secret(given: Option<&str>, state: &State, kind: &str) -> Outcome<String> {
    if let Some(given) = given.filter(|text| !text.trim().is_empty()) {
        return Ok(given.to_owned());
    }
    let path = state.secret_path(kind)?;
    let text = kept_secret(&path);
    let text = text.map_err(|cause| {
        Exit::refused(format!(
            "Cannot keep a {kind} in '{}': {cause}. Give one: see gristmill serve --help.",
            path.display()
        ))
    })?;
    announce(format!("The {kind} is in {}", path.display()));
    Ok(text)
}
