//! The WebHook activity.

use gristmill_definitions::Work;
use gristmill_definitions::description::{
    ActivityDescription, CallbackResult, Kind, Notes, Runs, Setting, Steps, WorkRules,
};
use gristmill_expression::{member, same_name, to_text};
use gristmill_http::call::ACTIVITY_SETTINGS;
use http::Method;
use serde_json::{Map, Value, json};

use crate::registry::{Activity, Reader};
use crate::request::{self, REQUEST, Variant};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["WebHook"],
        help: "Sends a request, and waits to be called back.",
        settings: &[SETTINGS, ACTIVITY_SETTINGS, REQUEST],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "WebHook",
            resolve: |resolver, given| request::resolve(resolver, given, None),
            steps: Steps::Callback(read_callback),
            error_code: "2108",
            is_repeatable: |_| false,
            has_own_url: true,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        // `read_callback` applies it.
        settings.is_on("reportStatusOnCallBack");
        let variant = Variant { methods: &POST, asks_for_callback: true, polls: false };
        request::command(work, settings, inspection, variant, request::own_target(work, settings, inspection))
    }),
);

static POST: [Method; 1] = [Method::POST];

const SETTINGS: &[Setting] = &[
    Setting::new("method", Kind::Choice(&["POST"]), "The request's method.").required(),
    Setting::new("timeout", Kind::Timespan, "The longest wait for the callback.")
        .default("00:10:00")
        .zero_is_unset(),
    Setting::flag(
        "reportStatusOnCallBack",
        false,
        "Takes the status and the output from the callback's body.",
    ),
];

fn read_callback(work: &Work, body: &Map<String, Value>) -> CallbackResult {
    if !same_name(&to_text(&work.type_properties.child("reportStatusOnCallBack").value), "true") {
        return CallbackResult { output: body.clone().into(), error: None };
    }
    let text =
        |object: &Map<String, Value>, key| member(object, key).map(|(_, value)| to_text(value).into_owned());
    let error = member(body, "Error").and_then(|(_, error)| error.as_object()).cloned().unwrap_or_default();
    let status = text(body, "StatusCode").and_then(|status| status.parse::<u32>().ok());
    CallbackResult {
        output: member(body, "Output").map_or(json!({}), |(_, output)| output.clone()),
        error: status.filter(|status| *status >= 400).map(|status| {
            (
                text(&error, "ErrorCode").unwrap_or(status.to_string()),
                text(&error, "Message").unwrap_or(format!("The callback has the status {status}.")),
            )
        }),
    }
}
