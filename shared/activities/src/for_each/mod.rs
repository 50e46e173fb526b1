//! The ForEach activity.

use gristmill_definitions::description::{
    ActivityDescription, Bodies, ControlRules, Kind, Notes, Runs, Setting,
};
use gristmill_definitions::{Control, Given, Resolver};

use crate::registry::Activity;
use crate::values::{ITEMS, items};

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["ForEach"],
    help: "Runs its activities once for each item.",
    settings: &[&[
        ITEMS,
        Setting::flag("isSequential", false, "Runs one item at a time, in order."),
        Setting::new("batchCount", Kind::Integer(0, 50), "How many items run at once.")
            .default("20")
            .zero_is_unset(),
        Setting::new("activities", Kind::Activities, "What runs for each item."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules {
        bodies: Bodies::ForEach,
        takes_items: true,
        ..ControlRules::plain(resolve)
    }),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    resolver.read(&given.settings, |settings| {
        let width = settings.number("batchCount")?;
        Some(Control::ForEach {
            items: items(settings),
            width: if settings.is_on("isSequential") { 1 } else { width },
        })
    })
}
