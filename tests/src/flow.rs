//! Data flows for a test's factory.

use serde_json::{Value, json};

use crate::{Factory, activity, reference};

/// The activity `Flow`, which runs the flow of that name.
pub fn execute(settings: Value) -> Value {
    crate::merge(
        activity("Flow", "ExecuteDataFlow", json!({"dataflow": reference("Flow")})),
        json!({"typeProperties": settings}),
    )
}

impl Factory {
    /// Makes `Main` run this script. Each of `steps` is a name, `dataset` or `linkedService`, and what that names.
    pub fn flow(&self, script: &str, steps: &[(&str, &str, &str)]) -> &Self {
        let entries: Vec<_> =
            steps.iter().map(|(name, key, target)| json!({"name": name, *key: reference(target)})).collect();
        let settings = json!({"sources": entries, "scriptLines": script.lines().collect::<Vec<_>>()});
        self.define("dataflow", "Flow", json!({"type": "MappingDataFlow", "typeProperties": settings}))
            .pipeline([execute(json!({}))])
    }

    /// The same, where each of `steps` has an inline dataset on `Local`.
    pub fn local_flow(&self, script: &str, steps: &[&str]) -> &Self {
        self.flow(script, &steps.iter().map(|name| (*name, "linkedService", "Local")).collect::<Vec<_>>())
    }
}
