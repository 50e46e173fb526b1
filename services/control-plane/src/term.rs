//! What a control plane holds in memory for as long as it leads. All of it comes from the store.

use std::sync::Arc;
use std::time::Duration;

use gristmill_definitions::description::Registry;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::keyring::Keyring;
use crate::store::{Error, Mode, Result, Store};
use crate::{Settings, catalog, dispatch, run, triggers};

/// In a handover, for the workers' last results, and again for the last saves.
const LAST_WORDS: Duration = Duration::from_secs(4);

pub(crate) struct Parts {
    pub settings: Settings,
    pub store: Store,
    pub keyring: Keyring,
    pub catalog: catalog::Catalog,
    pub dispatcher: dispatch::Dispatcher,
    pub live: run::Live,
    pub triggers: triggers::Triggers,
    pub registry: &'static Registry,
    /// Stops every driver, and closes every stream.
    pub end: CancellationToken,
}

impl Parts {
    /// Begins a term, and carries on with the runs that have not ended.
    pub async fn load(store: Store, settings: Settings, registry: &'static Registry) -> Result<Arc<Self>> {
        store.upgrade().await?;
        let keyring = Keyring::load(&store, &settings.tokens).await?;
        let catalog = catalog::Catalog::new(registry);
        let ((dispatcher, triggers, end), live) =
            (Default::default(), run::Live::new(settings.simulated_clock));
        let parts =
            Arc::new(Self { settings, store, keyring, catalog, dispatcher, live, triggers, registry, end });
        run::recover(&parts).await?;
        Ok(parts)
    }

    /// A server waits for its store to come back, since it cannot act on what is not recorded.
    pub async fn bear(&self, error: Error) -> Result<()> {
        if self.store.mode() == Mode::OneProcess || matches!(error, Error::Deposed) {
            return Err(error);
        }
        tracing::error!(%error, "the state cannot be saved; trying again");
        self.end.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await.ok_or(Error::Deposed)
    }

    /// Gives the tasks in hand `patience` to end, and sends the workers on with the others. It
    /// records where each task is, so that none counts as lost.
    pub async fn hand_over(&self, patience: Duration) {
        self.dispatcher.close();
        timeout(patience, self.dispatcher.deserted()).await.ok();
        self.dispatcher.send_away(|_| true);
        timeout(LAST_WORDS, self.dispatcher.deserted()).await.ok();
        timeout(LAST_WORDS, self.live.suspend()).await.ok();
    }
}
