//! The `gristmill` command: it parses arguments, wires the services together, and prints.
//!
//! Every command that runs something is a client of the control plane's gRPC API. `run`, `test`,
//! `test-connection` and `preview` start that and the workers in this process first.

mod arguments;
mod client;
mod commands;
mod exit;
mod interrupts;
mod junit;
mod progress;
mod record;
mod screen;
mod secret;
mod summary;

use std::process::ExitCode;
use std::time::Duration;

use arguments::{Arguments, Command};
use clap::{Parser, ValueEnum};
use commands::{
    audit, completions, eval, init, inspect, publish, run, runs, runtimes, serve, test, tokens, triggers,
    validate,
};
use exit::{Exit, Outcome};

/// A copy frees batches on other threads than those that made them. With glibc's, its memory then creeps up.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    // Two providers are compiled in, so rustls chooses none, and a library that asks it for one would panic.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    gristmill_telemetry::start(if matches!(command, Command::Serve(_)) {
        "warn,gristmill=info"
    } else {
        "warn"
    });
    // The benchmark tells by this name what any number of cores could share.
    rayon::ThreadPoolBuilder::new().thread_name(|_| "compute".to_owned()).build_global().ok();
    // The query engine recurses through a flow's expressions. Only what is used of a stack takes memory.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(16 << 20).build();
    let outcome = runtime.map_err(Exit::failed).and_then(|runtime| {
        let exporters = service_name(&command).map(|name| {
            let _within = runtime.enter();
            gristmill_telemetry::start_exporters(&name)
        });
        let exporters = exporters
            .transpose()
            .map_err(|cause| Exit::refused(format!("Check the OTEL_* variables: {cause}.")))?;
        let outcome = runtime.block_on(dispatch(command, json));
        // What was told to stop gets a moment to cancel its queries and remove what it had staged.
        let grace = Duration::from_secs(5);
        runtime.block_on(async {
            tokio::time::timeout(grace, gristmill_connector_api::Cleanup::all_done()).await.ok()
        });
        drop(exporters);
        runtime.shutdown_timeout(grace);
        outcome
    });
    outcome.map_or_else(|exit| exit.report(json), |()| ExitCode::SUCCESS)
}

/// What traces and metrics call this process, if it sends any.
fn service_name(command: &Command) -> Option<String> {
    let role = match command {
        Command::Serve(serve) => serve.role.and_then(|role| role.to_possible_value()),
        Command::Run(_) => None,
        _ => return None,
    };
    Some(role.map_or("gristmill".to_owned(), |role| format!("gristmill-{}", role.get_name())))
}

async fn dispatch(command: Command, json: bool) -> Outcome {
    match command {
        Command::Init { folder } => init::run(&folder, json),
        Command::Completions { shell } => completions::run(shell),
        Command::Schema => commands::schema::run(),
        Command::Studio(arguments) => commands::studio::run(*arguments).await,
        Command::Run(arguments) => run::run(*arguments, json).await,
        Command::Validate(arguments) => validate::run(&arguments, json),
        Command::Test(arguments) => test::run(arguments, json).await,
        Command::Eval(arguments) => eval::run(&arguments, json),
        Command::TestConnection(arguments) => inspect::test_connection(arguments, json).await,
        Command::Preview(arguments) => inspect::preview(arguments, json).await,
        Command::Serve(arguments) => serve::run(*arguments).await,
        Command::Publish(arguments) => publish::run(arguments, json).await,
        Command::Start(arguments) => run::start(arguments, json).await,
        Command::Triggers(arguments) => triggers::run(arguments, json).await,
        Command::Runtimes(arguments) => runtimes::run(arguments, json).await,
        Command::Tokens(arguments) => tokens::run(arguments, json).await,
        Command::Audit(arguments) => audit::run(arguments, json).await,
        Command::Runs(arguments) => runs::run(arguments, json).await,
    }
}
