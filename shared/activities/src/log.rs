//! The logs that a Copy and a Delete keep in a store of files.

use std::sync::Arc;

use gristmill_connector_api::Sink;
use gristmill_definitions::description::{Hint, Kind, Setting};
use gristmill_definitions::{Document, Folder, Inspection, Properties, ResolvedLinkedService, Resolver};
use gristmill_rows::RejectedRow;
use gristmill_stores::registry::open_store;

pub(crate) const LOCATION: &[Setting] = &[
    Setting::new("linkedServiceName", Kind::Reference(Folder::LinkedService), "A store of files."),
    Setting::text("path", "The log's folder there."),
    Setting::new("linkedService", Kind::Any, "In Fabric, the store itself."),
    Setting::new("externalReferences", Kind::Any, "In Fabric, the store's connection."),
];

/// A folder for logs.
#[derive(Clone)]
pub struct Log {
    pub sink: Arc<dyn Sink>,
    pub folder: String,
    /// Whether it also records each file that is copied.
    pub lists_files: bool,
}

pub(crate) fn store_of(resolver: &mut Resolver, location: &Document) -> Option<ResolvedLinkedService> {
    Resolver::names_a_store(location).then(|| resolver.store_like(location, Hint::Files))?
}

pub(crate) fn log(
    location: &Properties,
    store: Option<&ResolvedLinkedService>,
    inspection: &Inspection,
) -> Option<Log> {
    let folder = location.text("path").unwrap_or_default().trim_matches('/').to_owned();
    location.accept(&["linkedService", "externalReferences"]);
    if !location.has("linkedServiceName") && store.is_none() && !location.is_absent() {
        location.invalid("linkedServiceName", "A log needs 'linkedServiceName', a store of files.");
    }
    let (connector, store) = open_store(inspection, store?)?;
    let sink = connector.folder(&store, &folder);
    if sink.is_none() {
        store.type_properties.accept_all();
        location.invalid(
            "linkedServiceName",
            format!("'{}' cannot hold a log. Choose a store to which a Copy can write files.", store.name),
        );
    }
    Some(Log { sink: sink?, folder, lists_files: false })
}

/// A line in a file of rejected rows: the row's cells, then its error's code and message.
pub fn rejected_line(RejectedRow { error, data }: &RejectedRow) -> String {
    format!("{data},{},{}\r\n", log_cell(&error.code), log_cell(&error.to_string()))
}

/// A cell of a log in CSV.
pub fn log_cell(text: &str) -> String {
    // A spreadsheet would run a cell that starts like a formula.
    let guard = if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}
