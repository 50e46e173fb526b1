//! How a command ends.

use std::fmt::Display;
use std::process::ExitCode;

use gristmill_proto::v1::Problem;
use serde_json::json;
use tonic::{Code, Status};

use crate::screen;

pub type Outcome<T = ()> = Result<T, Exit>;

pub enum Exit {
    /// Status 1: the run or the check failed, and the command has said so.
    Unsuccessful,
    /// Status 1.
    Failed(String),
    /// Status 2: bad usage or definitions.
    Refused(String, Vec<Problem>),
}

impl Exit {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    pub fn refused(cause: impl Display) -> Self {
        Self::Refused(cause.to_string(), Vec::new())
    }

    pub fn report(self, json: bool) -> ExitCode {
        let (status, message, problems) = match self {
            Self::Unsuccessful => return ExitCode::from(1),
            Self::Failed(message) => (1, message, Vec::new()),
            Self::Refused(message, problems) => (2, message, problems),
        };
        problems
            .iter()
            .for_each(|p| screen::say(screen::problem(screen::Mark::Bad, &p.file, &p.path, &p.message)));
        screen::say(format!(
            "{} {}",
            console::style("error:").for_stderr().red().bold(),
            screen::plain(&message)
        ));
        if json {
            let problems: Vec<_> = problems
                .iter()
                .map(|p| json!({"file": p.file, "path": p.path, "message": p.message}))
                .collect();
            screen::print_json(&json!({"error": message, "problems": problems}));
        }
        ExitCode::from(status)
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status.code() {
            Code::NotFound
            | Code::AlreadyExists
            | Code::InvalidArgument
            | Code::Unauthenticated
            | Code::PermissionDenied => Self::refused(status.message()),
            Code::Unavailable | Code::Unknown => Self::Failed(format!(
                "The server does not answer ({}). Start it with 'gristmill serve', or check GRISTMILL_SERVER. For a certificate from your own issuer, set GRISTMILL_CA.",
                status.message()
            )),
            _ => Self::failed(status.message()),
        }
    }
}
