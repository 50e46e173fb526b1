//! The Until activity.

use gristmill_definitions::description::{
    ActivityDescription, Bodies, ControlRules, Kind, Notes, Runs, Setting,
};
use gristmill_definitions::{Control, Given, Resolver};

use crate::registry::Activity;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["Until"],
    help: "Repeats its activities until an expression is true.",
    settings: &[&[
        Setting::new("expression", Kind::Any, "Evaluated after each iteration."),
        Setting::new("timeout", Kind::Timespan, "The loop fails after this long.")
            .default("7.00:00:00")
            .zero_is_unset(),
        Setting::new("activities", Kind::Activities, "What is repeated."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules {
        bodies: Bodies::Until,
        late_setting: Some("expression"),
        ..ControlRules::plain(resolve)
    }),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    resolver.read(&given.settings, |_| ());
    if resolver.is_rehearsal() {
        resolver.late_condition();
    }
    Some(Control::Until)
}
