//! The Switch activity.

use gristmill_definitions::description::{
    ActivityDescription, Bodies, ControlRules, Kind, Notes, Runs, Setting,
};
use gristmill_definitions::{Control, Properties};
use gristmill_expression::to_text;

use crate::registry::Activity;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["Switch"],
    help: "Runs the activities of the case that matches a value.",
    settings: &[&[
        Setting::new("on", Kind::Any, "The text or the number to match, in exact case."),
        Setting::new("expression", Kind::Any, "Another name for 'on'."),
        Setting::new("cases", Kind::List(&Kind::Object(&[CASE])), "The first that matches runs."),
        Setting::new("defaultActivities", Kind::Activities, "What runs if no case matches."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules {
        bodies: Bodies::Branches { has_cases: true, named: &[("defaultActivities", "Default")] },
        ..ControlRules::plain(|resolver, given| Some(resolver.read(&given.settings, choose)))
    }),
});

const CASE: &[Setting] = &[
    Setting::text("value", "What 'on' must give."),
    Setting::new("activities", Kind::Activities, "What runs then."),
];

fn choose(settings: &Properties) -> Control {
    // Microsoft's article has both names.
    let key = if settings.has("expression") && !settings.has("on") { "expression" } else { "on" };
    let on = settings.value(key);
    if !settings.has(key) || on.is_some_and(|on| on.is_array() || on.is_object()) {
        settings.invalid(key, format!("'{key}' must give text or a number, and not null."));
    }
    let values: Vec<_> =
        settings.objects("cases").iter().map(|case| case.value("value").map(to_text)).collect();
    Control::Branch(values.iter().position(|value| *value == on.map(to_text)).unwrap_or(values.len()))
}
