//! Runs the binary.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// The one that was built with the tests, unless `TEST_BINARY` names another.
pub fn binary() -> PathBuf {
    if let Some(other) = std::env::var_os("TEST_BINARY") {
        return other.into();
    }
    let own = std::env::current_exe().unwrap();
    let mut candidates = own.ancestors().skip(1).take(2).map(|folder| folder.join("gristmill"));
    candidates.find(|path| path.is_file()).expect("the binary is not built: run the tests with `make test`")
}

/// The binary, with its state in `folder` and none of the user's own settings.
pub fn gristmill(folder: &Path) -> Command {
    let mut command = Command::new(binary());
    let prefixes = ["GRISTMILL_", "OTEL_", "AZURE_", "IDENTITY_", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().to_uppercase().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // Without these, an identity would be asked of the cloud's metadata address, or of Entra.
    command.envs([
        ("IDENTITY_ENDPOINT", "http://127.0.0.1:1/"),
        ("IDENTITY_HEADER", "none"),
        ("AZURE_AUTHORITY_HOST", "https://127.0.0.1:1/"),
    ]);
    command
        .env("GRISTMILL_STATE", folder.join("state/state.db"))
        .env("XDG_DATA_HOME", folder)
        .current_dir(folder);
    command
}

#[derive(Debug)]
pub struct Finished {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    /// Null if the output is not JSON.
    pub json: Value,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            code: output.status.code().unwrap_or(-1),
            json: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
    }
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exited(self, code: i32) -> Self {
        assert_eq!(
            self.code,
            code,
            "{}\n{}",
            self.stderr,
            self.stdout.chars().take(3000).collect::<String>()
        );
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        self.exited(0)
    }

    /// The run failed, with each of `parts` in its message.
    #[track_caller]
    pub fn failed_with(self, parts: &[&str]) -> Self {
        let message = self.json["message"].as_str().unwrap_or_default();
        assert!(
            parts.iter().all(|part| message.contains(part)),
            "{parts:?} are not all in: {message}\n{}",
            self.stderr
        );
        self.exited(1)
    }

    /// The run was not started, with each of `parts` among the reasons.
    #[track_caller]
    pub fn refused_with(self, parts: &[&str]) -> Self {
        assert!(
            parts.iter().all(|part| self.stderr.contains(part)),
            "{parts:?} are not all in: {}",
            self.stderr
        );
        self.exited(2)
    }

    pub fn attempts(&self, activity: &str) -> Vec<&Value> {
        self.json["activityRuns"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|run| run["activityName"] == activity)
            .collect()
    }

    /// That of its last attempt.
    pub fn output(&self, activity: &str) -> &Value {
        &self.attempts(activity).last().expect("the activity has not run")["output"]
    }

    pub fn warnings(&self, activity: &str) -> String {
        self.output(activity)["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    }
}
