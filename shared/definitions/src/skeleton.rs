//! An overrides file for the user to fill in. It keeps a run away from every store and URL that the
//! factory names, and copies no secret or address from a definition.

use std::collections::BTreeMap;
use std::path::Path;

use gristmill_expression::{Template, member, same_name};
use serde_json::{Map, Value, json};

use crate::activity::Activity;
use crate::description::{Address, Kind, Setting};
use crate::factory::Factory;

fn has_own_url(activity: &&Activity) -> bool {
    activity.description.and_then(|own| own.work()).is_some_and(|rules| rules.has_own_url)
}

/// A folder that is given from the factory's own is local already.
pub(crate) fn own_folder(factory: &Factory, name: &str, address: Address) -> Option<Value> {
    let Address::Folder(key) = address else { return None };
    let folder = factory.linked_service(name).ok()?.type_properties.child(key).value;
    let is_own = |path: &str| {
        Path::new(path).is_relative() && !path.contains(['\\', ':']) && !Template::is_dynamic(path)
    };
    folder.as_str().is_some_and(is_own).then(|| json!({key: folder}))
}

fn settings(factory: &Factory, name: &str, kind: &str) -> Value {
    // Its type can be changed to one that Gristmill has.
    let Some(known) = factory.registry.store(kind) else { return json!({}) };
    let setting = |setting: &Setting| match (setting.example?, setting.kind) {
        ("", Kind::Secret) => {
            let variable = format!("{name}_{}", setting.name)
                .to_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let start = if variable.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
            Some((setting.name, json!({"type": "Environment", "name": format!("{start}{variable}")})))
        }
        (example, _) => Some((setting.name, json!(example))),
    };
    let kept = own_folder(factory, name, known.address);
    kept.unwrap_or_else(|| Setting::all(known.linked_service).filter_map(setting).collect())
}

/// `used` has the types of the linked services that pipelines use, by their names.
pub(crate) fn of(factory: &Factory, used: &BTreeMap<String, String>) -> Value {
    let mut stores: BTreeMap<_, _> =
        factory.linked_services.iter().map(|own| (&own.name, &own.kind)).collect();
    for (name, kind) in used {
        if !name.is_empty() && !stores.keys().any(|known| same_name(known, name)) {
            stores.insert(name, kind);
        }
    }
    let entry = |(name, kind): (&String, &String)| {
        (name.clone(), json!({"type": kind, "typeProperties": settings(factory, name, kind)}))
    };
    let mut skeleton = json!({"linkedServices": stores.into_iter().map(entry).collect::<Map<_, _>>()});
    for pipeline in &factory.pipelines {
        for activity in pipeline.activities.iter().filter(has_own_url) {
            skeleton["standIns"][format!("{}/{}", pipeline.name, activity.name)] = json!({"output": {}});
        }
    }
    let library =
        factory.pipelines.iter().flat_map(|pipeline| &pipeline.library_variables).map(|(name, _)| name);
    let library = library.filter(|name| member(&factory.library_variables, name).is_none()).collect();
    for (key, names) in
        [("armParameters", factory.open_parameters.iter().collect::<Vec<_>>()), ("libraryVariables", library)]
    {
        if !names.is_empty() {
            skeleton[key] = names.into_iter().map(|name| (name, Value::Null)).collect();
        }
    }
    skeleton
}
