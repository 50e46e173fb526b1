//! The Web activity.

use gristmill_definitions::description::{ActivityDescription, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_http::call::ACTIVITY_SETTINGS;

use crate::registry::{Activity, Reader};
use crate::request::{self, METHODS, REQUEST, Variant};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["WebActivity"],
        help: "Sends a request, and gives the answer as its output.",
        settings: &[
            ACTIVITY_SETTINGS,
            REQUEST,
            &[Setting::flag(
                "turnOffAsync",
                false,
                "Takes a 202 for the answer, without polling its Location.",
            )],
        ],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Web",
            resolve: |resolver, given| request::resolve(resolver, given, None),
            steps: Steps::Command,
            error_code: "2108",
            is_repeatable: request::is_get,
            has_own_url: true,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        let variant =
            Variant { methods: &METHODS, asks_for_callback: false, polls: !settings.is_on("turnOffAsync") };
        request::command(work, settings, inspection, variant, request::own_target(work, settings, inspection))
    }),
);
