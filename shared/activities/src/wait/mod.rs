//! The Wait activity.

use std::time::Duration;

use gristmill_definitions::description::{ActivityDescription, ControlRules, Kind, Notes, Runs, Setting};
use gristmill_definitions::{Control, Given, Resolver};

use crate::registry::Activity;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["Wait"],
    help: "Waits, without holding a worker.",
    settings: &[&[Setting::new("waitTimeInSeconds", Kind::COUNT, "How long.").required()]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules::plain(resolve)),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    let seconds = resolver.read(&given.settings, |settings| settings.number("waitTimeInSeconds"));
    Some(Control::Wait(Duration::from_secs(seconds.unwrap_or_default())))
}
