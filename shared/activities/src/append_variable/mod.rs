//! The AppendVariable activity.

use gristmill_definitions::description::{ActivityDescription, ControlRules, Kind, Notes, Runs, Setting};
use gristmill_definitions::{Control, Given, Resolver};

use crate::registry::Activity;
use crate::values::{check_size, variable};

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["AppendVariable"],
    help: "Adds a value to the end of an Array variable.",
    settings: &[&[
        Setting::text("variableName", "An Array variable of the pipeline.").required(),
        Setting::new("value", Kind::Any, "What to add."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules::plain(resolve)),
});

fn resolve(resolver: &mut Resolver, given: Given) -> Option<Control> {
    let pipeline = resolver.pipeline()?;
    resolver.read(&given.settings, |settings| {
        check_size(settings, "value");
        let declared = variable(pipeline, settings)?;
        if !declared.is_array() {
            settings.invalid(
                "variableName",
                format!("'{}' is not an Array. Declare it as one, or use SetVariable.", declared.name),
            );
        }
        Some(Control::Append { variable: declared.name.clone(), value: settings.detach("value").value })
    })
}
