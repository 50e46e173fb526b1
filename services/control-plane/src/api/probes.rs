//! Tasks that belong to no run: previews, connection tests and listings.

use std::collections::BTreeMap;
use std::time::Duration;

use gristmill_definitions::description::Steps;
use gristmill_definitions::{
    self as definitions, Document, Problem, Resolver, Resource, RunFacts, RunScope, Work,
};
use gristmill_proto::MORE_ROWS;
use gristmill_proto::v1::task::Step;
use gristmill_proto::v1::{self, Failure, Progress, RunOptions, Task};
use serde_json::json;
use serde_json::value::RawValue;
use tonic::Status;

use super::Api;
use crate::driver;

const TIMEOUT: Duration = Duration::from_secs(30);
const PREVIEW_ROWS: u32 = 10;

/// The reference that an activity would make to `resource`.
fn reference(resource: &Resource, parameters: &BTreeMap<String, String>) -> Document {
    Document::new("the request", json!({"referenceName": resource.name, "parameters": parameters}))
}

impl Api {
    /// Runs one task that belongs to no run, unless the definitions have a problem.
    async fn ask(
        &self,
        factory: &definitions::Factory,
        resolver: Resolver<'_>,
        task: Task,
    ) -> Result<(Progress, String), Failure> {
        if let Some(message) = Problem::summary(factory.problems.iter().chain(resolver.problems())) {
            return Err(Failure { code: Problem::CODE.to_owned(), message, ..Failure::default() });
        }
        driver::ask(&self.0, resolver.runtime, task, TIMEOUT).await
    }

    pub(super) async fn probe(
        &self,
        factory: &definitions::Factory,
        name: &str,
        parameters: &BTreeMap<String, String>,
        listing: Option<v1::Listing>,
    ) -> Result<Result<String, Failure>, Status> {
        let store = factory.linked_service(name).map_err(Status::not_found)?;
        let facts = RunFacts::of_factory(factory);
        let scope = RunScope::without_pipeline(&facts);
        let mut resolver = Resolver::new(factory, &scope);
        let work = json!(resolver.linked_service(&reference(store, parameters))).to_string();
        let task =
            Task { work, step: Some(Step::Probe(v1::ProbeStep { listing, inlet: None })), ..Task::default() };
        Ok(self.ask(factory, resolver, task).await.map(|(_, text)| text))
    }

    pub(super) async fn first_rows(
        &self,
        factory: &definitions::Factory,
        request: &v1::PreviewRequest,
    ) -> Result<v1::PreviewResponse, Status> {
        let facts = RunFacts::of_factory(factory);
        let scope = RunScope::without_pipeline(&facts);
        let mut resolver = Resolver::new(factory, &scope);
        let (work, step, member) = if request.step.is_empty() {
            of_dataset(&mut resolver, request)
        } else {
            of_flow(&mut resolver, request)
        }?;
        let lookup_row_limit = if request.rows == 0 { PREVIEW_ROWS } else { request.rows };
        let options = Some(RunOptions { lookup_row_limit, ..RunOptions::default() });
        let task = Task { work: json!(work).to_string(), options, step: Some(step), ..Task::default() };
        Ok(match self.ask(factory, resolver, task).await {
            Ok((Progress { mut warnings, .. }, output)) => {
                warnings.retain(|warning| !warning.starts_with(MORE_ROWS));
                let output: BTreeMap<&str, &RawValue> =
                    serde_json::from_str(&output).map_err(|error| Status::internal(error.to_string()))?;
                let rows_json = output.get(member).map_or("[]", |rows| rows.get()).to_owned();
                let columns = output.get("columns").and_then(|own| serde_json::from_str(own.get()).ok());
                v1::PreviewResponse {
                    failure: None,
                    rows_json,
                    warnings,
                    columns: columns.unwrap_or_default(),
                }
            }
            Err(failure) => v1::PreviewResponse { failure: Some(failure), ..Default::default() },
        })
    }
}

/// The work and the step that give a preview's rows, and the member of the output that has them.
type Previewing = Result<(Work, Step, &'static str), Status>;

fn of_dataset(resolver: &mut Resolver, request: &v1::PreviewRequest) -> Previewing {
    let factory = resolver.factory;
    // A query of one's own is a definition, which only an author may write.
    let mut given = |json: &str| match json {
        "" => Ok(None),
        _ if request.edits.is_none() => {
            Err(Status::invalid_argument("A source or a dataset of its own needs 'edits'."))
        }
        _ => match serde_json::from_str(json) {
            Ok(value) => Ok(Some(resolver.evaluate(&Document::new("the request", value)))),
            Err(_) => Err(Status::invalid_argument("The source and the dataset must be JSON.")),
        },
    };
    let (source, inline) = (given(&request.source_json)?, given(&request.dataset_json)?);
    let dataset = match inline {
        Some(settings) => resolver.inline_dataset(Document::new("the request's dataset", settings.value)),
        None => {
            let dataset = factory.dataset(&request.dataset).map_err(Status::not_found)?;
            resolver.dataset(&reference(dataset, &request.parameters))
        }
    };
    let mut activities = factory.registry.activities.iter().filter_map(|activity| activity.work());
    let (kind, preview) = activities
        .find_map(
            |rules| if let Steps::Lookup(preview) = rules.steps { Some((rules.id, preview)) } else { None },
        )
        .ok_or_else(|| Status::unimplemented("No activity of this build reads rows."))?;
    let mut type_properties = Document::new("the request", (preview.settings)());
    source.into_iter().for_each(|source| type_properties.value["source"] = source.value);
    let work = Work { kind: kind.to_owned(), type_properties, dataset, ..Work::default() };
    Ok((work, Step::Lookup(v1::LookupStep { with_columns: true }), preview.rows))
}

fn of_flow(resolver: &mut Resolver, request: &v1::PreviewRequest) -> Previewing {
    let factory = resolver.factory;
    let reference =
        reference(factory.data_flow(&request.dataset).map_err(Status::not_found)?, &request.parameters);
    let work = resolver
        .flow_alone(&reference)
        .ok_or_else(|| Status::unimplemented("This build runs no data flows."))?;
    Ok((work, Step::Flow(v1::FlowStep { preview: request.step.clone(), ..Default::default() }), "value"))
}
