//! Evaluates every expression in a document.

use gristmill_expression::{Reference, Root, Scope, Template, same_name, to_text};
use serde_json::Value;

use crate::document::{Document, child_path, deferred, is_deferred, member};
use crate::masking::MASK;
use crate::problem::{Problem, Severity, alternatives};
use crate::scope::RunScope;

pub(crate) struct Evaluation<'a> {
    run: &'a RunScope<'a>,
    /// Whether this is validation rather than a run.
    pub rehearsal: bool,
    /// Whether errors leave out every value, as `secureInput` asks.
    pub discreet: bool,
    pub problems: Vec<Problem>,
    /// The secure values that expressions have used or made.
    pub secrets: Vec<String>,
}

struct JsonLocation<'a> {
    file: &'a str,
    scope: &'a dyn Scope,
}

impl<'a> Evaluation<'a> {
    pub fn new(run: &'a RunScope<'a>, rehearsal: bool) -> Self {
        Self { run, rehearsal, discreet: false, problems: Vec::new(), secrets: Vec::new() }
    }

    /// An expression that fails, or that only a run can evaluate, becomes [`deferred`].
    pub fn document(&mut self, document: &Document, scope: &dyn Scope) -> Document {
        let value =
            self.value(&document.value, &document.path, &JsonLocation { file: &document.file, scope });
        Document { file: document.file.clone(), path: document.path.clone(), value }
    }

    fn value(&mut self, value: &Value, path: &str, place: &JsonLocation) -> Value {
        match value {
            Value::String(text) if Template::is_dynamic(text) => self.template(text, path, place),
            Value::Array(items) => {
                let items = items.iter().enumerate();
                items.map(|(index, item)| self.value(item, &format!("{path}[{index}]"), place)).collect()
            }
            Value::Object(members) => {
                if let Some(inner) = wrapped(value, "Expression") {
                    return self.value(inner, &child_path(path, "value"), place);
                }
                // A password may start with an '@'.
                if wrapped(value, "SecureString")
                    .and_then(Value::as_str)
                    .is_some_and(|t| Template::parse(t).is_err())
                {
                    return value.clone();
                }
                let members = members.iter();
                members
                    .map(|(key, item)| (key.clone(), self.value(item, &child_path(path, key), place)))
                    .collect()
            }
            _ => value.clone(),
        }
    }

    fn template(&mut self, text: &str, path: &str, place: &JsonLocation) -> Value {
        self.try_template(text, place.scope).unwrap_or_else(|problems| {
            let (file, path) = (place.file.to_owned(), path.to_owned());
            let problem =
                |(severity, message)| Problem { file: file.clone(), path: path.clone(), message, severity };
            self.problems.extend(problems.into_iter().map(problem));
            deferred()
        })
    }

    fn try_template(&mut self, text: &str, scope: &dyn Scope) -> Result<Value, Vec<(Severity, String)>> {
        let template = Template::parse(text).map_err(|error| vec![(Severity::Invalid, error.to_string())])?;
        let references = template.references();
        if self.rehearsal {
            let reached: Vec<_> = references.iter().map(|reference| follow(reference, scope)).collect();
            let unknown =
                !template.is_deterministic() || reached.iter().flatten().any(|found| is_unknown(*found));
            let wrong: Vec<_> =
                reached.into_iter().filter_map(|found| Some((Severity::Invalid, found.err()?))).collect();
            if unknown || !wrong.is_empty() {
                return Err(wrong);
            }
        }
        // A dataset's or a linked service's parameter may have been given a secret.
        let passed_on = |r: &Reference| {
            r.root == Root::LinkedService || (r.root == Root::Dataset && !self.secrets.is_empty())
        };
        let discreet = self.discreet || references.iter().any(passed_on);
        let secure: Vec<_> = references.iter().filter(|reference| self.run.is_secure(reference)).collect();
        for source in secure.iter().filter_map(|reference| follow(reference, scope).ok().flatten()) {
            self.keep_secret(source);
        }
        match template.evaluate(scope) {
            Ok(value) => {
                if !secure.is_empty() {
                    self.keep_secret(&value);
                }
                Ok(value)
            }
            Err(error) => {
                let error = if discreet || !secure.is_empty() { error.without_values() } else { error };
                // Data Factory starts such a run and fails the activity, which another may handle.
                Err(vec![match self.rehearsal {
                    true => (Severity::Note, format!("This will fail its activity. {error}")),
                    false => (Severity::Invalid, error.to_string()),
                }])
            }
        }
    }

    pub fn keep_secret(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.keep_secret(item)),
            Value::Object(members) => members.values().for_each(|item| self.keep_secret(item)),
            Value::String(_) | Value::Number(_) => self.secrets.push(to_text(value).into_owned()),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `evaluated`, which came from `written`, with a mask wherever a secret may be.
    pub fn masked(&mut self, written: &Value, evaluated: &Value) -> Value {
        let run = self.run;
        let secure = |value| references_in(value).iter().any(|reference| run.is_secure(reference));
        match (written, evaluated) {
            _ if wrapped(written, "SecureString").is_some() => {
                wrapped(evaluated, "SecureString").into_iter().for_each(|secret| self.keep_secret(secret));
                serde_json::json!({"type": "SecureString", "value": MASK})
            }
            (Value::Array(before), Value::Array(after)) => {
                before.iter().zip(after).map(|(before, after)| self.masked(before, after)).collect()
            }
            (Value::Object(before), Value::Object(after)) if wrapped(written, "Expression").is_none() => {
                let pairs = before.values().zip(after);
                pairs.map(|(before, (key, after))| (key.clone(), self.masked(before, after))).collect()
            }
            _ if secure(written) => MASK.into(),
            _ if is_deferred(evaluated) => written.clone(),
            _ => evaluated.clone(),
        }
    }
}

/// The `value` of `{"type": kind, "value": ...}`.
fn wrapped<'v>(value: &'v Value, kind: &str) -> Option<&'v Value> {
    let named = member(value, "type")?.1.as_str().is_some_and(|written| same_name(written, kind));
    member(value, "value")
        .filter(|_| named && value.as_object().is_some_and(|m| m.len() == 2))
        .map(|(_, v)| v)
}

/// What a reference reaches by the names that it spells out; `None` if its root's name is computed.
fn follow<'s>(reference: &Reference, scope: &'s dyn Scope) -> Result<Option<&'s Value>, String> {
    if matches!(&reference.root, Root::Activity(name) | Root::Variable(name) if name.is_empty()) {
        return Ok(None);
    }
    let mut value = scope.root(&reference.root)?;
    let mut reached = reference.root.to_string();
    for step in &reference.path {
        let Some(members) = value.as_object().filter(|_| !is_deferred(value)) else { break };
        value = match member(value, &step.name) {
            Some((_, found)) => found,
            None if step.optional => &Value::Null,
            None => {
                let hint = alternatives(&step.name, members.keys().map(String::as_str));
                return Err(format!("{reached} has no '{}'. {hint}", step.name));
            }
        };
        reached = format!("{reached}.{}", step.name);
    }
    Ok(Some(value))
}

pub fn is_unknown(value: Option<&Value>) -> bool {
    match value {
        Some(Value::Array(items)) => items.iter().map(Some).any(is_unknown),
        Some(object @ Value::Object(members)) => {
            is_deferred(object) || members.values().map(Some).any(is_unknown)
        }
        other => other.is_none(),
    }
}

/// The references of every expression within `value` that parses.
pub fn references_in(value: &Value) -> Vec<Reference> {
    match value {
        Value::String(text) if Template::is_dynamic(text) => {
            Template::parse(text).map(|template| template.references()).unwrap_or_default()
        }
        Value::Array(items) => items.iter().flat_map(references_in).collect(),
        Value::Object(members) => members.values().flat_map(references_in).collect(),
        _ => Vec::new(),
    }
}
