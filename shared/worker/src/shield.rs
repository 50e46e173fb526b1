//! Puts off a task's cancellation while stopping would do more harm than finishing.

use tokio::sync::watch;

/// One task's. Clones share it. A worker that loses its lease drops the task all the same.
#[derive(Clone, Default)]
pub struct Shield(watch::Sender<bool>);

impl Shield {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    /// A cancellation that has come meanwhile takes effect.
    pub fn lower(&self) {
        self.0.send_replace(false);
    }

    pub async fn lowered(&self) {
        self.0.subscribe().wait_for(|is_raised| !is_raised).await.ok();
    }
}
