//! The options of `serve`.

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use gristmill_proto::Address;
use jiff::SignedDuration;

use super::{Code, Server, Tls, callback_url};

#[derive(Args)]
pub struct Serve {
    /// The one service to run [default: all of them]
    pub role: Option<Role>,
    /// Where to listen [default: 127.0.0.1:7447; for a worker, a free port on 127.0.0.1; for an agent, nowhere]
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
    /// Where other services reach this sink-writer, transformer or control plane [default: where it listens]
    #[arg(long, value_name = "ADDRESS")]
    pub advertise: Option<Address>,
    /// The URL at which a WebHook's endpoint, and the reader of an alert, reach this control plane [default: where it listens]
    #[arg(long, value_name = "URL", value_parser = callback_url)]
    pub callback_url: Option<String>,
    /// The self-hosted integration runtime whose tasks an agent takes [default: that of its key]
    #[arg(long, value_name = "NAME")]
    pub runtime: Option<String>,
    /// A folder that FileServer folders, SQLite files and secret files may be in. May be repeated
    #[arg(long = "allow-folder", value_name = "FOLDER")]
    pub folders: Vec<PathBuf>,
    /// An environment variable that definitions may read as a secret. May be repeated
    #[arg(long = "allow-env", value_name = "NAME")]
    pub variables: Vec<String>,
    /// Delete runs this many days after they end [default: never]
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u32).range(1..))]
    pub retention_days: Option<u32>,
    /// Where alerts go: a webhook's URL, slack:URL, teams:URL or mailto:ADDRESS. May be repeated
    #[arg(
        long = "alert",
        env = "GRISTMILL_ALERTS",
        value_name = "CHANNEL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    pub alerts: Vec<String>,
    /// Also raise an alert for a run that takes longer than this, such as 90m or 2h
    #[arg(long, env = "GRISTMILL_ALERT_AFTER", value_name = "DURATION")]
    pub alert_after: Option<SignedDuration>,
    /// The mail server for alerts: smtp://USER:PASSWORD@HOST:PORT, or the same with smtps
    #[arg(long, env = "GRISTMILL_SMTP", value_name = "URL", hide_env_values = true)]
    pub smtp: Option<String>,
    /// The sender of alerts by mail
    #[arg(long, env = "GRISTMILL_MAIL_FROM", value_name = "ADDRESS")]
    pub mail_from: Option<String>,
    /// How many requests each token may make
    #[arg(long, env = "GRISTMILL_REQUESTS_PER_MINUTE", value_name = "COUNT", default_value = "120000")]
    pub requests_per_minute: NonZeroU32,
    /// A token that the control plane accepts from workers, and for nothing else
    #[arg(long, env = "GRISTMILL_WORKER_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    pub worker_token: Option<String>,
    /// With PostgreSQL, the text that every replica encrypts with [default: one kept in your data folder]
    #[arg(long, env = "GRISTMILL_STATE_KEY", value_name = "TEXT", hide_env_values = true)]
    pub state_key: Option<String>,
    /// This process's name in 'runtimes list' [default: the host's]
    #[arg(long, value_name = "NAME")]
    pub node: Option<String>,
    /// Also serve gRPC health here, without TLS, for Kubernetes' probes
    #[arg(long, value_name = "ADDRESS")]
    pub probes: Option<SocketAddr>,
    /// How long a worker or a replica may be silent before others take over. Workers follow their control plane's
    #[arg(long, env = "GRISTMILL_LEASE", value_name = "SECONDS", default_value_t = 20, value_parser = clap::value_parser!(u32).range(2..=3600))]
    pub lease: u32,
    /// How long running tasks may take after SIGTERM or Ctrl-C
    #[arg(long, env = "GRISTMILL_DRAIN", value_name = "SECONDS", default_value_t = 20)]
    pub drain: u32,
    #[command(flatten)]
    pub tls: Tls,
    #[command(flatten)]
    pub server: Server,
    #[command(flatten)]
    pub code: Code,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Role {
    /// Keeps factories and runs, and dispatches tasks
    ControlPlane,
    /// Plans and reads a Copy's source
    SourceReader,
    /// Writes a Copy's sink
    SinkWriter,
    /// Runs Lookups, Scripts, Web activities and the like, and also previews and connection tests
    Lookup,
    /// Runs data flows
    Transformer,
    /// The four workers in one process
    Agent,
}
