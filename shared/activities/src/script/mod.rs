//! The Script activity.

use gristmill_definitions::description::{ActivityDescription, Capability, Notes, Runs, Steps, WorkRules};

use crate::database::{self, DATABASE};
use crate::registry::{Activity, Reader};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["Script"],
        help: "Runs SQL statements, with parameters.",
        settings: &[DATABASE, gristmill_sql::script::SETTINGS],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Script",
            resolve: database::resolve,
            steps: Steps::Command,
            error_code: "2100",
            is_repeatable: |_| false,
            has_own_url: false,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        let refusal = ("scripts", Capability::Scripts, "scripts");
        database::command(work, settings, inspection, refusal, |connector, store, settings| {
            connector.script(store, settings)
        })
    }),
);
