//! The Script activity's settings and output.

use gristmill_connector_api::output::check_output_size;
use gristmill_connector_api::{Error, Meter, Result};
use gristmill_definitions::Properties;

use serde_json::{Map, Value, json};

use super::Timeout;
use super::parameter::Parameter;

pub const MOST_LOG_BYTES: usize = 256 << 10;

#[derive(Clone, Debug)]
pub struct ScriptSettings {
    pub blocks: Vec<Block>,
    /// For each block.
    pub timeout: Timeout,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub text: String,
    /// Whether its rows go to the output.
    pub is_query: bool,
    pub parameters: Vec<Parameter>,
}

impl ScriptSettings {
    pub fn from_settings(script: &Properties) -> Self {
        let log = script.object("logSettings");
        log.accept(&["logLocationSettings"]);
        if log.choice("logDestination", &[("ActivityOutput", false), ("ExternalStore", true)]) == Some(true) {
            log.unsupported(
                "logDestination",
                "Gristmill keeps a script's messages in its output. Choose ActivityOutput.",
            );
        }
        // Every result set is returned.
        script.accept(&["returnMultistatementResult"]);
        let parameter = |entry: &Properties| {
            entry.accept(&["size"]);
            let direction = entry.choice(
                "direction",
                &[("Input", (true, false)), ("Output", (false, true)), ("InputOutput", (true, true))],
            );
            let (is_input, is_output) = direction.unwrap_or((true, false));
            let parameter = Parameter::from_settings(&entry.text("name").unwrap_or_default(), entry);
            Parameter { value: parameter.value.filter(|_| is_input), is_output, ..parameter }
        };
        let block = |entry: &Properties| Block {
            text: entry.required_text("text").unwrap_or_default(),
            is_query: entry.choice("type", &[("Query", true), ("NonQuery", false)]).unwrap_or(true),
            parameters: entry.objects("parameters").iter().map(parameter).collect(),
        };
        let blocks: Vec<Block> = script.objects("scripts").iter().map(block).collect();
        if blocks.is_empty() {
            script.invalid("scripts", "A Script needs one or more 'scripts'.");
        }
        Self { blocks, timeout: Timeout::from_settings(script, "scriptBlockExecutionTimeout", 120) }
    }

    /// Says which block an error is from, if there are several.
    pub fn locate(&self, index: usize, error: Error) -> Error {
        match self.blocks.len() {
            1 => error,
            count => {
                Error { message: format!("In script {} of {count}: {}", index + 1, error.message), ..error }
            }
        }
    }
}

#[derive(Default)]
pub struct ScriptOutput {
    result_sets: Vec<Vec<Value>>,
    bytes: usize,
    pub records_affected: u64,
    pub parameters: Map<String, Value>,
}

impl ScriptOutput {
    pub fn start_result_set(&mut self) {
        self.result_sets.push(Vec::new());
    }

    pub fn push(&mut self, row: Value) -> Result<()> {
        self.bytes += row.to_string().len() + 1;
        check_output_size(self.bytes, "The script was stopped, since its result")?;
        if let Some(rows) = self.result_sets.last_mut() {
            rows.push(row);
        }
        Ok(())
    }

    pub fn finish(self, logs: String, meter: &Meter) -> Value {
        meter.add_rows(
            self.result_sets.iter().map(|rows| rows.len() as u64).sum::<u64>() + self.records_affected,
        );
        json!({
            "resultSetCount": self.result_sets.len(),
            "resultSets": self.result_sets.into_iter().map(|rows| json!({"rowCount": rows.len(), "rows": rows})).collect::<Value>(),
            "recordsAffected": self.records_affected,
            "outputParameters": self.parameters,
            "outputLogs": logs,
            "outputLogsLocation": "",
            "outputTruncated": logs.len() >= MOST_LOG_BYTES,
        })
    }
}

/// The Script activity's.
pub const SETTINGS: &[gristmill_definitions::description::Setting] = &[];
