//! The Fail activity.

use gristmill_definitions::description::{ActivityDescription, ControlRules, Notes, Runs, Setting};
use gristmill_definitions::{Control, Properties};
use serde_json::{Value, json};

use crate::registry::Activity;

pub(crate) static ACTIVITY: Activity = Activity::control(ActivityDescription {
    types: &["Fail"],
    help: "Fails with a message and a code of your choice.",
    settings: &[&[
        Setting::text("message", "The error's message."),
        Setting::text("errorCode", "The error's code."),
    ]],
    notes: Notes::NONE,
    runs: Runs::Control(ControlRules::plain(|resolver, given| Some(resolver.read(&given.settings, fail)))),
});

fn fail(settings: &Properties) -> Control {
    let text = |key| settings.value(key).and_then(Value::as_str).filter(|text| !text.trim().is_empty());
    let (code, message) = (text("errorCode").unwrap_or("ErrorCodeNotString"), text("message"));
    let message = message.unwrap_or("This Fail activity's 'message' gave no text.");
    Control::Fail {
        code: code.to_owned(),
        message: message.to_owned(),
        output: json!({"message": message, "errorCode": code}),
    }
}
