//! The AzureFunctionActivity.

use gristmill_definitions::description::{ActivityDescription, Kind, Notes, Runs, Setting, Steps, WorkRules};
use gristmill_http::call::{Endpoint, combine};

use crate::registry::{Activity, Reader};
use crate::request::{self, METHODS, REQUEST, Variant};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["AzureFunctionActivity"],
        help: "Calls a function of a function app.",
        settings: &[SETTINGS, REQUEST],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Function",
            resolve: |resolver, given| request::resolve(resolver, given, Some(STORE)),
            steps: Steps::Command,
            error_code: "3608",
            is_repeatable: request::is_get,
            has_own_url: false,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        if settings.has("functionSetId") {
            settings.accept_all();
            let message =
                "Gristmill does not run Fabric's user data functions. Give this activity a stand-in.";
            settings.unsupported("functionSetId", message);
            return None;
        }
        let path =
            format!("api/{}", settings.text("functionName").unwrap_or_default().trim_start_matches('/'));
        let endpoint = request::open_store(work, settings, inspection, &[STORE])
            .map(|store| Endpoint::of_function_app(&store));
        let target = endpoint.map(|endpoint| (endpoint.clone(), combine(&endpoint.url, &path)));
        let variant = Variant { methods: &METHODS, asks_for_callback: false, polls: false };
        request::command(work, settings, inspection, variant, target)
    }),
);

const STORE: &str = "AzureFunction";

const SETTINGS: &[Setting] = &[
    Setting::text("functionName", "Its route below api/, with any query.").required(),
    Setting::text("functionSetId", "It names one of Fabric's user data functions, which do not run here.")
        .ignored(),
    // Azure's load balancer ends a function's request after 230 seconds.
    Setting::new("httpRequestTimeout", Kind::Timespan, "The longest wait for an answer.")
        .default("00:03:50")
        .zero_is_unset(),
];
