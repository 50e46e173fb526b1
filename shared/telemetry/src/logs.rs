//! Logs, as text or as one JSON object a line.

use std::io::IsTerminal;

use tracing::{Level, Metadata};
use tracing_subscriber::filter::{EnvFilter, filter_fn};
use tracing_subscriber::prelude::*;

pub fn is_json() -> bool {
    std::env::var("GRISTMILL_LOG_FORMAT").is_ok_and(|format| format.eq_ignore_ascii_case("json"))
}

/// `GRISTMILL_LOG` holds a filter such as `debug`; without it, `default` applies.
pub fn start(default: &str) {
    let chosen = EnvFilter::try_from_env("GRISTMILL_LOG").unwrap_or_else(|_| EnvFilter::new(default));
    let output = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let output = match is_json() {
        true => output.json().flatten_event(true).with_span_list(false).boxed(),
        false => output.with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    // Not as filters of the layer, which lose the event that follows each of sqlx's `enabled!`.
    tracing_subscriber::registry().with(output).with(chosen).with(filter_fn(is_discreet)).init();
}

/// Below INFO, libraries print requests with their signatures and tokens. At every level, tiberius and
/// odbc_api repeat the server's messages, which quote values, and sqlx the parts of a URL that it does not know.
/// Ballista prints plans with their constants.
/// The certificate verifier, the Delta kernel and the clients of SSH and SMB log what their errors say again.
fn is_discreet(event: &Metadata) -> bool {
    let is_from = |prefix| event.target().starts_with(prefix);
    is_from("gristmill")
        || (*event.level() <= Level::INFO
            && ![
                "ballista",
                "delta_kernel",
                "odbc_api",
                "tiberius",
                "sqlx_postgres::options",
                "rustls_platform_verifier",
                "russh",
                "smb2",
            ]
            .into_iter()
            .any(is_from))
}
