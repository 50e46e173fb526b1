//! The SetVariable activity.

use gristmill_definitions::description::{
    ActivityDescription, Bodies, ControlRules, Kind, Notes, Runs, Setting,
};
use gristmill_definitions::{Control, Given, Pipeline, Resolver, is_unknown, member, references_in};
use gristmill_expression::{Root, same_name, to_text};
use serde_json::{Map, Value};

use crate::registry::Activity;
use crate::values::{check_size, variable};

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["SetVariable"],
    help: "Sets a variable, or the pipeline's return value.",
    settings: &[&[
        Setting::text("variableName", "A variable of the pipeline.").required(),
        Setting::new("value", Kind::Any, "Its new value."),
        Setting::flag(
            "setSystemVariable",
            false,
            "Sets the return value, which is a list of keys and values.",
        ),
    ]],
    notes: Notes { own: notes, ..Notes::NONE },
    runs: Runs::Control(ControlRules::plain(resolve)),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    let pipeline = resolver.pipeline()?;
    let is_literal = given.written.child("value").value == given.settings.child("value").value;
    resolver.read(&given.settings, |settings| {
        check_size(settings, "value");
        let value = settings.detach("value").value;
        if settings.is_on("setSystemVariable") {
            settings.accept(&["variableName"]);
            let returned = pairs(&value).or_else(|| value.is_null().then(Map::new));
            if returned.is_none() && !is_unknown(Some(&value)) {
                settings.invalid(
                    "value",
                    "A return value is a list of {\"key\", \"value\": {\"type\", \"content\"}}.",
                );
            }
            return Some(Control::Return(returned.unwrap_or_default()));
        }
        let declared = variable(pipeline, settings)?;
        // The editor saves what is typed into it as text.
        let value = if is_literal { declared.fit_or_keep(value) } else { value };
        if let Err(needs) = declared.check(&value) {
            settings.invalid("value", format!("The variable '{}' takes {needs}.", declared.name));
        }
        Some(Control::Set { variable: declared.name.clone(), value })
    })
}

/// The `[{key, value: {type, content}}]` of a pipeline's return value.
fn pairs(list: &Value) -> Option<Map<String, Value>> {
    let pair = |pair: &Value| {
        Some((member(pair, "key")?.1.as_str()?.to_owned(), content(member(pair, "value")?.1)?))
    };
    list.as_array()?.iter().map(pair).collect()
}

fn content(typed: &Value) -> Option<Value> {
    let Some(kind) = member(typed, "type").and_then(|(_, kind)| kind.as_str()) else {
        return Some(typed.clone());
    };
    let given = member(typed, "content").map_or(&Value::Null, |(_, content)| content);
    match (kind.to_lowercase().as_str(), given) {
        ("object", Value::Array(_)) => pairs(given).map(Value::from),
        ("array", Value::Array(items)) => items.iter().map(content).collect(),
        ("int" | "float" | "boolean", Value::String(text)) => serde_json::from_str(&text.to_lowercase()).ok(),
        _ => Some(given.clone()),
    }
}

fn notes(pipeline: &Pipeline, index: usize) -> Vec<String> {
    let (activity, mut notes) = (&pipeline.activities[index], Vec::new());
    let mut containers = pipeline.enclosing(index).skip(1).map(|outer| &pipeline.activities[outer]);
    let parallel = containers.find(|outer| {
        let is = |key, text| same_name(&to_text(&outer.written(key).value), text);
        outer.container() == Bodies::ForEach && !is("isSequential", "true") && !is("batchCount", "1")
    });
    notes.extend(parallel.map(|outer| format!(
        "The iterations of '{}' run at once and share this variable, so one may read another's value. Set its 'isSequential', or move its activities into a child pipeline.",
        outer.name
    )));
    let own = activity.written("variableName").value;
    if references_in(&activity.written("value").value)
        .iter()
        .any(|used| matches!(&used.root, Root::Variable(name) if same_name(name, &to_text(&own))))
    {
        notes.push("This reads the variable that it sets, which Data Factory would refuse.".to_owned());
    }
    notes
}
