//! What a server does by the clock: it fires triggers, and forgets old runs.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::driver::LeaderState;
use crate::store::Result;
use crate::triggers;

/// The wall clock may jump, or the machine sleep, so no wait is long.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub(crate) async fn run(leader: &Arc<LeaderState>) {
    loop {
        let pause = match once(leader, Timestamp::now()).await {
            Ok(wake) => wake.map_or(LONGEST_PAUSE, |wake| {
                Timestamp::now().duration_until(wake).try_into().unwrap_or_default()
            }),
            Err(error) => {
                tracing::error!(%error, "triggers cannot fire; trying again");
                Duration::from_secs(2)
            }
        };
        tokio::time::timeout(pause.min(LONGEST_PAUSE), leader.wake_triggers.notified()).await.ok();
    }
}

async fn once(leader: &Arc<LeaderState>, now: Timestamp) -> Result<Option<Timestamp>> {
    // In this order, so that a trigger has seen a run's end before the run is forgotten.
    let trigger_lock = triggers::lock(leader).await;
    let wake = trigger_lock.fire(now).await?;
    if let Some(horizon) = leader.settings.retention.and_then(|kept| now.checked_sub(kept).ok())
        && leader.store.forget_runs(horizon).await?
    {
        return Ok(Some(now));
    }
    Ok(wake)
}
