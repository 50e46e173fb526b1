//! Masks what a definition passes to another's secure parameter.

use gristmill_expression::{Template, same_name};
use serde_json::Value;

use super::MASK;
use crate::document::{member, member_mut};
use crate::factory::Factory;
use crate::parameter::Parameter;

/// The parameters of the pipeline, dataset or linked service that `call` names.
fn declared<'a>(factory: &'a Factory, call: &Value) -> Vec<&'a Parameter> {
    let text = |object: &Value, key: &str| member(object, key)?.1.as_str().map(str::to_owned);
    let reference = ["pipeline", "pipelineReference"].into_iter().find_map(|key| member(call, key));
    let child = reference.and_then(|(_, own)| text(own, "referenceName")).or(text(call, "pipelineId"));
    let child = child.and_then(|name| factory.pipeline(&name).ok()).map(|child| &child.parameters);
    let name = text(call, "referenceName").unwrap_or_default();
    let resources = factory.datasets.iter().chain(&factory.linked_services);
    let named = resources.filter(|own| same_name(&own.name, &name)).map(|own| &own.parameters);
    child.into_iter().chain(named).flatten().collect()
}

fn hide(argument: &mut Value) {
    match argument {
        Value::Object(_) => member_mut(argument, "value").into_iter().for_each(hide),
        // An expression only says where the secret is, unless it has a literal.
        Value::String(text)
            if text.starts_with('@') && !text.contains('\'') && Template::parse(text).is_ok() => {}
        Value::String(_) | Value::Number(_) => *argument = MASK.into(),
        _ => {}
    }
}

/// `definition` is any part of one of the factory's files.
pub fn hide_secure_arguments(definition: &mut Value, factory: &Factory) {
    if member(definition, "parameters").is_some() {
        for parameter in declared(factory, definition).into_iter().filter(|own| own.is_secure()) {
            let arguments = member_mut(definition, "parameters");
            arguments.and_then(|all| member_mut(all, &parameter.name)).into_iter().for_each(hide);
        }
    }
    match definition {
        Value::Object(members) => members.values_mut().for_each(|own| hide_secure_arguments(own, factory)),
        Value::Array(items) => items.iter_mut().for_each(|own| hide_secure_arguments(own, factory)),
        _ => {}
    }
}
