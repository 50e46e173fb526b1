//! The IfCondition activity.

use gristmill_definitions::description::{
    ActivityDescription, Bodies, ControlRules, Kind, Notes, Runs, Setting,
};
use gristmill_definitions::{Control, Given, Resolver};

use crate::registry::Activity;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["IfCondition"],
    help: "Runs one of two lists of activities.",
    settings: &[&[
        Setting::new("expression", Kind::Any, "It must give true or false."),
        Setting::new("ifTrueActivities", Kind::Activities, "What runs if it is true."),
        Setting::new("ifFalseActivities", Kind::Activities, "What runs if it is false."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules {
        bodies: Bodies::Branches {
            has_cases: false,
            named: &[("ifTrueActivities", "True"), ("ifFalseActivities", "False")],
        },
        ..ControlRules::plain(resolve)
    }),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    Some(Control::Branch(usize::from(
        !resolver.read(&given.settings, |settings| settings.condition("expression")),
    )))
}
