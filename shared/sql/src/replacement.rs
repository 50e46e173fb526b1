//! A database that an override has put in the place of another kind.

use gristmill_connector_api::{Error, ErrorKind, Fault, LinkedService};
use gristmill_definitions::Properties;
use gristmill_definitions::description::{Setting, Settings};

/// The settings that make a source or a sink call a procedure.
const PROCEDURES: [&str; 2] = ["sqlReaderStoredProcedureName", "sqlWriterStoredProcedureName"];

/// What to say when the server refuses a statement. It is empty where nothing was replaced.
#[derive(Clone, Debug, Default)]
pub(crate) struct DialectHint(String);

impl DialectHint {
    pub fn of(store: &LinkedService) -> Self {
        let hint = store.replaced_store.map(|replaced| {
            format!(
                " This SQL was written for {0} and ran on '{1}', whose dialect differs. If that is the cause, give the activity a stand-in, or point '{2}' at {0}.",
                replaced.name, store.kind, store.name
            )
        });
        Self(hint.unwrap_or_default())
    }

    pub fn add_to(&self, mut error: Error) -> Error {
        if error.fault == Fault::User && ![ErrorKind::TimedOut, ErrorKind::NotFound].contains(&error.kind) {
            error.message.push_str(&self.0);
        }
        error
    }
}

/// For a source's or a sink's `settings`, of which this store reads its `own`, and the replaced one
/// would read `replaced`. The others tune that store, but a procedure would be missed.
pub fn accept_replaced(settings: &Properties, replaced: Option<Settings>, own: Settings) {
    let Some(replaced) = replaced else { return };
    settings.accept_others(replaced, own);
    let is_foreign = |key: &&str| Setting::find(replaced, key).is_some() && Setting::find(own, key).is_none();
    for key in PROCEDURES.into_iter().filter(is_foreign).filter(|key| settings.nonempty_text(key).is_some()) {
        let message =
            "The store that the overrides put here runs no stored procedures. Give this activity a stand-in.";
        settings.unsupported(key, message);
    }
    if is_foreign(&"polyBaseSettings") && settings.has("polyBaseSettings") {
        settings.note("polyBaseSettings", "The store that the overrides put here has no PolyBase, so nulls stay null and a bad row fails the copy.");
    }
}
