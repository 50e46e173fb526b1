//! Connection tests and listings.

use gristmill_connector_api::{Listed, Listing, Result, Side};
use gristmill_proto::v1::listing::Subject;
use gristmill_proto::v1::task_result::Outcome;
use gristmill_proto::v1::{Finished, ProbeStep, StoreObject};
use gristmill_stores::registry;
use gristmill_worker::Assignment;

pub(crate) async fn run(assignment: &Assignment, step: &ProbeStep) -> Result<Outcome> {
    let (store, context) = (assignment.work()?, assignment.context(Side::Source, None));
    let listing = match step.listing.clone().and_then(|listing| listing.subject) {
        None => {
            return registry::probe(&store)?.test(&context).await.map(|()| Outcome::Finished(Finished {}));
        }
        Some(Subject::Databases(_)) => Listing::Databases,
        Some(Subject::Tables(_)) => Listing::Tables,
        Some(Subject::ParametersOf(procedure)) => Listing::ParametersOf(procedure),
    };
    let object =
        |Listed { schema, name, kind, direction }| StoreObject { schema, name, r#type: kind, direction };
    Ok(Outcome::Output(
        serde_json::json!(
            registry::lister(&store)?
                .list(&context, &listing)
                .await?
                .into_iter()
                .map(object)
                .collect::<Vec<_>>()
        )
        .to_string(),
    ))
}
