//! What the control plane can do itself, for the activities that touch no store.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Data Factory's limit, which an Until has here too.
pub const MOST_ITERATIONS: usize = 100_000;

/// An activity with no expression left in it. It is stored with the run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Control {
    /// `width` iterations run at once.
    ForEach {
        items: Vec<Value>,
        width: usize,
    },
    Until,
    /// Runs the body with this index.
    Branch(usize),
    Wait(Duration),
    /// Succeeds with this output.
    Give(Value),
    Fail {
        code: String,
        message: String,
        output: Value,
    },
    Set {
        variable: String,
        value: Value,
    },
    Append {
        variable: String,
        value: Value,
    },
    Return(Map<String, Value>),
    /// `secure` names the arguments that hold a secret.
    Call {
        pipeline: String,
        arguments: Map<String, Value>,
        secure: Vec<String>,
        waits: bool,
    },
}
