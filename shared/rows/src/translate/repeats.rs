//! Finds the names that a JSON object has twice, of which parsing would keep only the last value.

use std::collections::HashSet;

use serde_json::Value;

use super::{Selector, Translator};

impl Translator {
    /// A name that an object in `json` repeats and that the copy takes. `parsed` is `json`.
    pub(super) fn repeated_name(&self, json: &str, parsed: &Value) -> Option<String> {
        if marks(json).filter(|(_, mark)| *mark == b':').count() == count_members(parsed) {
            return None;
        }
        let is_taken = |name: &str| {
            let mut mappings = self.mappings.iter();
            !self.has_mapping()
                || self.collection.iter().any(|path| path.has_name(name))
                || mappings.any(|mapping| match &mapping.from {
                    Selector::Path(path) => path.has_name(name),
                    _ => gristmill_expression::same_name(&mapping.label, name),
                })
        };
        let (mut objects, mut after_last) = (Vec::new(), 0);
        for (at, mark) in marks(json) {
            match mark {
                b'{' => objects.push(HashSet::new()),
                b'}' => drop(objects.pop()),
                b':' => {
                    let name: String = serde_json::from_str(&json[after_last..at]).ok()?;
                    if !objects.last_mut()?.insert(name.clone()) && is_taken(&name) {
                        return Some(name);
                    }
                }
                _ => {}
            }
            after_last = at + 1;
        }
        None
    }
}

/// The braces, colons and commas outside strings.
fn marks(json: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    json.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !in_string && matches!(byte, b'{' | b'}' | b':' | b',')
    })
}

fn count_members(value: &Value) -> usize {
    match value {
        Value::Object(members) => members.len() + members.values().map(count_members).sum::<usize>(),
        Value::Array(items) => items.iter().map(count_members).sum(),
        _ => 0,
    }
}
