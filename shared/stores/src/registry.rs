//! Every connector, and how a definition finds its own.

use std::sync::Arc;

use gristmill_connector_api::{Connector, Dataset, Error, LinkedService, Lister, Probe, Result, checked};
use gristmill_definitions::description::{Capability, StoreDescription, is_among};
use gristmill_definitions::{Inspection, Problem, ResolvedDataset, ResolvedLinkedService, Severity};
use gristmill_expression::suggest;
use gristmill_files::store::StoreSettings;

/// Each store's feature and its folder. ODBC is described in every build, so that one without it can say so.
macro_rules! connectors {
    ($($feature:literal => $folder:ident,)*) => {
        &[$(#[cfg(feature = $feature)] crate::$folder::CONNECTOR.verified(),)* crate::odbc::CONNECTOR.verified()]
    };
}

/// Of two that serve one type of linked service, the first is used where no dataset decides.
static CONNECTORS: &[&Connector] = connectors![
    "amazon-s3" => amazon_s3,
    "azure-blob" => azure_blob,
    "azure-files" => azure_files,
    "azure-function" => azure_function,
    "data-lake-gen2" => data_lake_gen2,
    "data-lake-gen1" => data_lake_gen1,
    "azure-search" => azure_search,
    "azure-table" => azure_table,
    "chat" => chat,
    "cosmos-db" => cosmos_db,
    "file-system" => file_system,
    "ftp" => ftp,
    "google-cloud-storage" => google_cloud_storage,
    "http-file" => http_file,
    "key-vault" => key_vault,
    "lakehouse" => lakehouse,
    "delta" => delta,
    "delta" => databricks,
    "databricks" => databricks_workspace,
    "odata" => odata,
    "mongodb" => mongo_db,
    "postgres" => postgres,
    "mysql" => mysql,
    "rest" => rest,
    "sftp" => sftp,
    "smtp" => smtp,
    "snowflake" => snowflake,
    "sql-server" => sql_server,
    "sqlite" => sqlite,
];

pub fn descriptions() -> Vec<&'static StoreDescription> {
    CONNECTORS.iter().map(|connector| connector.description()).collect()
}

/// Those named after their format, and the legacy ones, which are named after their store.
pub fn file_dataset_types() -> Vec<&'static str> {
    let legacy =
        descriptions().into_iter().filter(|store| store.holds_files).flat_map(|store| store.dataset_types);
    gristmill_formats::dataset_types().into_iter().chain(legacy.copied()).collect()
}

/// Any store of files takes any dataset of files, and any SQL store any table, so that an override can
/// point a dataset at another store.
fn dataset_types(store: &StoreDescription) -> Vec<&'static str> {
    if store.holds_files {
        return file_dataset_types();
    }
    let is_alike =
        |other: &&StoreDescription| std::ptr::eq(*other, store) || (store.runs_sql() && other.runs_sql());
    descriptions().into_iter().filter(is_alike).flat_map(|other| other.dataset_types).copied().collect()
}

/// The store that an override has replaced with `own`.
fn replaced(store: &ResolvedLinkedService, own: &StoreDescription) -> Option<&'static StoreDescription> {
    let kind = store.replaced_kind.as_ref().filter(|kind| !is_among(own.linked_service_types, kind))?;
    descriptions().into_iter().find(|other| is_among(other.linked_service_types, kind))
}

/// The store that a dataset's type, or its location's, is named after.
fn written_for(dataset: &ResolvedDataset) -> Option<&'static StoreDescription> {
    let location = dataset.properties.child("typeProperties").child("location").child("type").value;
    CONNECTORS.iter().map(|connector| connector.description()).find(|store| {
        is_among(store.dataset_types, &dataset.kind)
            || location.as_str().is_some_and(|kind| is_among(store.location_type.as_slice(), kind))
    })
}

/// The connectors for a linked service's type. None at all comes with a problem.
fn serving(inspection: &Inspection, store: &ResolvedLinkedService) -> Vec<&'static Connector> {
    let found: Vec<_> = CONNECTORS
        .iter()
        .copied()
        .filter(|c| is_among(c.description().linked_service_types, &store.kind))
        .collect();
    if found.is_empty() {
        let (name, kind) = (&store.name, &store.kind);
        let mut known: Vec<_> = descriptions()
            .into_iter()
            .filter(|own| own.holds_data())
            .flat_map(|own| own.linked_service_types)
            .copied()
            .collect();
        known.sort_unstable();
        known.dedup();
        let remedy =
            format!("It has {}; an overrides file can point '{name}' at one of those.", known.join(", "));
        let place = &store.type_properties;
        inspection.report(Problem {
            file: place.file.clone(),
            path: place.path.strip_suffix("Properties").unwrap_or(&place.path).to_owned(),
            message: format!("Gristmill has no connector for '{kind}'. {remedy}"),
            severity: Severity::Unsupported,
        });
    }
    found
}

/// The connector of a type of dataset whose tables lie in any store of files.
fn of_tables_in_files(kind: &str) -> Option<&'static Connector> {
    let serves = |own: &StoreDescription| own.can(Capability::Merges) && is_among(own.dataset_types, kind);
    CONNECTORS.iter().copied().find(|connector| serves(connector.description()))
}

pub fn is_table_in_files(dataset_type: &str) -> bool {
    of_tables_in_files(dataset_type).is_some()
}

/// The store of files that a linked service is, if it is one.
pub fn file_store(linked_service: &LinkedService) -> Option<Arc<dyn StoreSettings>> {
    let mut serving =
        CONNECTORS.iter().filter(|own| is_among(own.description().linked_service_types, linked_service.kind));
    serving.find_map(|connector| gristmill_files::store_of(connector, linked_service))
}

/// A linked service that is used without a dataset. `None` comes with a problem.
pub fn open_store<'a>(
    inspection: &'a Inspection,
    store: &'a ResolvedLinkedService,
) -> Option<(&'static Connector, LinkedService<'a>)> {
    let connector = *serving(inspection, store).first()?;
    let replaced_store = replaced(store, connector.description());
    let store = LinkedService { replaced_store, ..LinkedService::open(inspection, store) };
    store.type_properties.describe(connector.description().linked_service);
    Some((connector, store))
}

/// `None` comes with a problem.
pub fn open_dataset<'a>(
    inspection: &'a Inspection,
    resolved: &'a ResolvedDataset,
) -> Option<(&'static Connector, Dataset<'a>)> {
    let connectors = serving(inspection, &resolved.linked_service);
    if let Some(files) = connectors.iter().find(|own| own.description().holds_files)
        && let Some(tables) = of_tables_in_files(&resolved.kind)
    {
        let dataset = Dataset::open(inspection, resolved);
        dataset.linked_service.type_properties.describe(files.description().linked_service);
        dataset.type_properties.describe(tables.description().dataset);
        return Some((tables, dataset));
    }
    if let Some(connector) =
        connectors.iter().find(|connector| is_among(&dataset_types(connector.description()), &resolved.kind))
    {
        let description = connector.description();
        // Several databases have the legacy RelationalTable.
        let is_own = description.runs_sql() && is_among(description.dataset_types, &resolved.kind);
        let replaced_store = written_for(resolved).filter(|&own| !is_own && !std::ptr::eq(own, description));
        let mut dataset = Dataset { replaced_store, ..Dataset::open(inspection, resolved) };
        dataset.linked_service.replaced_store =
            replaced(&resolved.linked_service, description).or(replaced_store);
        dataset.linked_service.type_properties.describe(description.linked_service);
        dataset.type_properties.describe(description.dataset);
        return Some((*connector, dataset));
    }
    let known: Vec<&str> =
        connectors.iter().flat_map(|connector| dataset_types(connector.description())).collect();
    if !connectors.is_empty() {
        let (kind, store) = (&resolved.kind, &resolved.linked_service.kind);
        let (severity, message) = match suggest(kind, known.iter().copied()) {
            Some(meant) => {
                (Severity::Invalid, format!("'{kind}' is not a type of dataset. Did you mean '{meant}'?"))
            }
            None if known.is_empty() => {
                (Severity::Invalid, format!("A '{store}' holds no data. Choose another linked service."))
            }
            None => (
                Severity::Unsupported,
                format!("Gristmill has no '{kind}' datasets on '{store}'. It has: {}.", known.join(", ")),
            ),
        };
        let place = &resolved.properties;
        inspection.report(Problem {
            file: place.file.clone(),
            path: format!("{}.type", place.path),
            message,
            severity,
        });
    }
    None
}

pub fn probe(store: &ResolvedLinkedService) -> Result<Arc<dyn Probe>> {
    checked(|inspection| open_store(inspection, store).map(|(connector, store)| connector.probe(&store)))
}

pub fn lister(store: &ResolvedLinkedService) -> Result<Arc<dyn Lister>> {
    let found = checked(|inspection| {
        let (connector, store) = open_store(inspection, store)?;
        let lister = connector.lister(&store);
        if lister.is_none() {
            store.type_properties.accept_all();
        }
        Some(lister)
    })?;
    found.ok_or_else(|| Error::user("NotSupported", "This store does not list its tables. Type the name."))
}
