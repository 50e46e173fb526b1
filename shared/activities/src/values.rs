//! The values that control flow keeps, and their limits.

use gristmill_definitions::description::{Kind, Setting};
use gristmill_definitions::{MOST_ITERATIONS, Parameter, Pipeline, Properties};
use serde_json::Value;

pub(crate) const ITEMS: Setting = Setting::new("items", Kind::Any, "An array of at most 100,000 items.");

const LARGEST_VALUE: usize = 16 << 20;
/// The run's record must stay readable around it.
const DEEPEST_VALUE: usize = 110;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A loop could let a value that it keeps grow without end.
pub(crate) fn check_size(settings: &Properties, key: &str) {
    if settings
        .value(key)
        .is_some_and(|value| depth(value) > DEEPEST_VALUE || value.to_string().len() > LARGEST_VALUE)
    {
        let message = format!(
            "This is larger than 16 MiB, or nests more than {DEEPEST_VALUE} deep. Move such data with a Copy."
        );
        settings.invalid(key, message);
    }
}

pub(crate) fn items(settings: &Properties) -> Vec<Value> {
    let refusal = match settings.value("items") {
        Some(Value::Array(items)) if items.len() <= MOST_ITERATIONS => return items.clone(),
        Some(Value::Array(items)) => format!(
            "'items' has {} items, and may have {MOST_ITERATIONS}. Divide them among child pipelines.",
            items.len()
        ),
        Some(Value::String(_)) => {
            "'items' must be an array, and it is text. If the text is JSON, pass it through json()."
                .to_owned()
        }
        Some(Value::Object(_)) => {
            "'items' must be an array, and it is an object. A Lookup's rows are in output.value.".to_owned()
        }
        _ => "'items' must be an array.".to_owned(),
    };
    settings.invalid("items", refusal);
    Vec::new()
}

/// The variable that `variableName` names.
pub(crate) fn variable<'a>(pipeline: &'a Pipeline, settings: &Properties) -> Option<&'a Parameter> {
    let index = pipeline.variable(&settings.text("variableName").filter(|name| !name.is_empty())?);
    index
        .map(|index| &pipeline.variables[index])
        .map_err(|message| settings.invalid("variableName", message))
        .ok()
}
