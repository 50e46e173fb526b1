//! How a control plane begins to lead.

use std::collections::HashMap;
use std::sync::Arc;

use gristmill_definitions::description::Registry;
use gristmill_proto::v1::Status;

use super::leader::LeaderState;
use super::run::register;
use crate::catalog::Version;
use crate::record::Changes;
use crate::settings::Settings;
use crate::store::{Error, Mode, Result, Store};

/// Loads the state, and carries on with the runs that have not ended.
pub(crate) async fn take_over(
    store: Store,
    settings: Settings,
    registry: &'static Registry,
) -> Result<Arc<LeaderState>> {
    store.upgrade().await?;
    let leader = Arc::new(LeaderState::load(store, settings, registry).await?);
    recover(&leader).await?;
    Ok(leader)
}

/// Fails the runs whose own process has died. A server also carries on with those that it had begun.
async fn recover(leader: &Arc<LeaderState>) -> Result<()> {
    let store = &leader.store;
    for id in store.orphans().await? {
        let Some(mut run) = store.load(&id, false).await? else { continue };
        let (record, now) = (&mut run.record, jiff::Timestamp::now());
        (record.status, record.ended, record.updated) = (Status::Failed, Some(now), now);
        "The 'gristmill run' that had this run ended before it did.".clone_into(&mut record.message);
        let mut changes = Changes::default();
        for (position, attempt) in
            run.attempts.iter_mut().enumerate().filter(|(_, a)| !a.record.status.has_ended())
        {
            (attempt.record.status, attempt.record.ended) = (Status::Cancelled, Some(now));
            changes.attempts.insert(position);
        }
        store.save(&run, &changes).await?;
    }
    if store.mode() == Mode::Server {
        let (mut versions, mut drivers) = (HashMap::new(), Vec::new());
        for id in store.unfinished().await? {
            let run = store.load(&id, true).await?.ok_or(Error::Record)?;
            let definitions = run.record.definitions.clone().ok_or(Error::Record)?;
            if !versions.contains_key(&definitions) {
                versions.insert(
                    definitions.clone(),
                    Version::new(
                        Some(definitions.clone()),
                        store.definitions(&definitions).await?,
                        leader.registry,
                    ),
                );
            }
            drivers.push(register(leader, versions[&definitions].clone(), run));
        }
        // Only now, so that a parent and its child find each other.
        drivers.into_iter().for_each(|driver| drop(tokio::spawn(driver)));
    }
    Ok(())
}
