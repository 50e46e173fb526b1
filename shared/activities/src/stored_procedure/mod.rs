//! The SqlServerStoredProcedure activity.

use gristmill_definitions::description::{ActivityDescription, Capability, Notes, Runs, Steps, WorkRules};

use crate::database::{self, DATABASE};
use crate::registry::{Activity, Reader};

pub(crate) static ACTIVITY: Activity = Activity::work(
    ActivityDescription {
        types: &["SqlServerStoredProcedure"],
        help: "Calls a stored procedure.",
        settings: &[DATABASE, gristmill_sql::parameter::PROCEDURE_SETTINGS],
        notes: Notes::NONE,
        runs: Runs::Work(WorkRules {
            id: "Procedure",
            resolve: database::resolve,
            steps: Steps::Command,
            error_code: "2402",
            is_repeatable: |_| false,
            has_own_url: false,
        }),
    },
    Reader::Command(|work, settings, inspection| {
        let refusal = ("storedProcedureName", Capability::Procedures, "stored procedures");
        database::command(work, settings, inspection, refusal, |connector, store, settings| {
            connector.procedure(store, settings)
        })
    }),
);
