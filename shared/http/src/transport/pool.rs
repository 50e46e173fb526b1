//! The connections that wait for their next request.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;

/// Azure's load balancers forget a connection that is silent for four minutes.
const LONGEST_WAIT: Duration = Duration::from_secs(90);

static SHARED: LazyLock<Arc<Pool>> = LazyLock::new(Arc::default);

#[derive(Default)]
pub(super) struct Pool(Mutex<Idle>);

#[derive(Default)]
struct Idle {
    /// The latest is last.
    by_origin: HashMap<String, Vec<(Connection, Instant)>>,
    is_swept: bool,
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pool").finish_non_exhaustive()
    }
}

impl Pool {
    /// That of the whole process.
    pub fn shared() -> Arc<Self> {
        SHARED.clone()
    }

    fn idle(&self) -> MutexGuard<'_, Idle> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, origin: &str) -> Option<Connection> {
        loop {
            let (mut connection, _) = self.idle().by_origin.get_mut(origin)?.pop()?;
            if connection.is_ready() {
                return Some(connection);
            }
        }
    }

    /// Closes one connection if any waits, so that another can be opened in its place.
    pub fn make_room(&self) {
        self.idle().by_origin.values_mut().find_map(Vec::pop);
    }

    pub fn put(self: &Arc<Self>, origin: String, mut connection: Connection) {
        if !connection.is_ready() {
            return;
        }
        let mut idle = self.idle();
        idle.by_origin.entry(origin).or_default().push((connection, Instant::now()));
        if !std::mem::replace(&mut idle.is_swept, true) {
            tokio::spawn(sweep(Arc::downgrade(self)));
        }
    }
}

/// Closes the connections that have waited too long, for as long as any are left.
async fn sweep(pool: Weak<Pool>) {
    loop {
        tokio::time::sleep(LONGEST_WAIT / 3).await;
        let Some(pool) = pool.upgrade() else { return };
        let mut idle = pool.idle();
        idle.by_origin.retain(|_, waiting| {
            waiting.retain(|(_, since)| since.elapsed() < LONGEST_WAIT);
            !waiting.is_empty()
        });
        if idle.by_origin.is_empty() {
            idle.is_swept = false;
            return;
        }
    }
}
