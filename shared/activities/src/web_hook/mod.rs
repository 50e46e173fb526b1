//! The WebHook activity.

use gristmill_definitions::description::{ActivityDescription, Kind, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_http::call::ACTIVITY_SETTINGS;
use http::Method;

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
            steps: Steps::Callback,
            error_code: "2108",
            is_repeatable: |_| false,
            has_own_url: true,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        // The control plane applies it.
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
