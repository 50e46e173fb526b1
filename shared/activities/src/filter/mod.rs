//! The Filter activity.

use gristmill_definitions::description::{ActivityDescription, ControlRules, Kind, Notes, Runs, Setting};
use gristmill_definitions::{Control, Document, Given, Resolver, deferred};
use serde_json::json;

use crate::registry::Activity;
use crate::values::{ITEMS, items};

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["Filter"],
    help: "Keeps the items of an array that meet a condition.",
    settings: &[&[ITEMS, Setting::new("condition", Kind::Any, "Evaluated for each item().")]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules {
        late_setting: Some("condition"),
        takes_items: true,
        ..ControlRules::plain(resolve)
    }),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    let mut all = resolver.read(&given.settings, items);
    if resolver.is_rehearsal() {
        all = vec![deferred()];
    }
    let (condition, count, mut kept) = (given.written.child("condition"), all.len(), Vec::new());
    let (mut verdict, problems) =
        (Document { value: json!({}), ..given.settings }, resolver.problems().len());
    for item in all {
        let (evaluated, item) = resolver.evaluate_for_item(&condition, item);
        verdict.value["condition"] = evaluated.value;
        if resolver.read(&verdict, |settings| settings.condition("condition")) {
            kept.push(item);
        } else if resolver.problems().len() > problems {
            break;
        }
    }
    Some(Control::Give(json!({"ItemsCount": count, "FilteredItemsCount": kept.len(), "Value": kept})))
}
