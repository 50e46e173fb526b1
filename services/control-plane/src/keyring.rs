//! The tokens that work, and what each may call.

use gristmill_proto::Token;
use gristmill_proto::v1::TokenRole;
use jiff::Timestamp;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::record::{Holder, Holders};
use crate::store::{Result, Store};

/// Who makes a request.
#[derive(Clone)]
pub(crate) struct Caller {
    pub holder: Holder,
    /// That of a stored token, which may end.
    digest: Option<String>,
}

pub(crate) struct Keyring {
    /// Those that the process was started with.
    given: Holders,
    stored: watch::Sender<Holders>,
    changing: Mutex<()>,
}

/// What the path to which a factory's events are posted starts with.
pub(crate) const EVENTS: &str = "/events/";
pub(crate) const TASKS: &str = "/tasks";

/// A path that is not named here is the administrator's alone.
fn may_call(role: TokenRole, path: &str) -> bool {
    use TokenRole::{Administrator, Agent, Author, Events, Operator, Viewer, Worker};
    let others: &[TokenRole] = match path.strip_prefix("/gristmill.v1.").unwrap_or_default() {
        "AccessService/GetCaller"
        | "CatalogService/ListDefinitions"
        | "CatalogService/ListFactories"
        | "CatalogService/ListPipelines"
        | "RunService/GetRun"
        | "RunService/ListRuns"
        | "RunService/WatchRun"
        | "RuntimeService/ListRuntimes"
        | "StudioService/WatchChanges"
        | "TriggerService/ListTriggers"
        | "TriggerService/ListWindows" => &[Viewer, Operator, Author],
        "StudioService/CheckDraft"
        | "StudioService/Debug"
        | "StudioService/Describe"
        | "StudioService/DiscardDraft"
        | "StudioService/Evaluate"
        | "StudioService/GetDraft"
        | "StudioService/SaveDraft" => &[Author],
        "CatalogService/ListStoreObjects"
        | "CatalogService/Preview"
        | "CatalogService/TestConnection"
        | "RunService/CancelRun"
        | "RunService/Rerun"
        | "RunService/StartRun"
        | "TriggerService/RerunWindows"
        | "TriggerService/StartTrigger"
        | "TriggerService/StopTrigger" => &[Operator, Author],
        "WorkerService/Attach" | "WorkerService/GetPage" | "WorkerService/PutPage" => &[Worker, Agent],
        _ if path == TASKS => &[Viewer, Operator, Author],
        _ if path.starts_with(EVENTS) => &[Events, Operator, Author],
        _ => &[],
    };
    role == Administrator || others.contains(&role)
}

impl Caller {
    /// Whether it may read a draft, and run what it has written there.
    pub fn is_author(&self) -> bool {
        may_call(self.holder.role, "/gristmill.v1.StudioService/Debug")
    }
}

impl Keyring {
    pub async fn load(store: &Store, given: &[(TokenRole, Token)]) -> Result<Self> {
        let holder = |role: TokenRole| Holder::new(&format!("({role:?})").to_lowercase(), role);
        let given = given.iter().map(|(role, token)| (token.digest(), holder(*role))).collect();
        Ok(Self { given, stored: watch::Sender::new(store.tokens().await?), changing: Mutex::new(()) })
    }

    /// The stored ones that still work.
    pub fn current(&self) -> Holders {
        let mut holders = self.stored.borrow().clone();
        holders.retain(|_, holder| holder.is_current());
        holders
    }

    /// Stores what `change` makes of the tokens, once `then` has succeeded.
    pub async fn change(
        &self,
        store: &Store,
        end: &CancellationToken,
        change: impl FnOnce(&mut Holders) -> Result<(), Status>,
        then: impl Future<Output = Result<()>>,
    ) -> Result<(), Status> {
        let _alone = self.changing.lock().await;
        let mut holders = self.current();
        change(&mut holders)?;
        then.await?;
        // A save that fails may have been committed all the same, so it is seen through.
        while let Err(error) = store.save_tokens(&holders).await {
            store.pause_for_retry(error, end).await?;
        }
        self.stored.send_replace(holders);
        Ok(())
    }

    /// Resolves once the caller's token has been revoked or has expired.
    pub fn end_of(&self, caller: &Caller) -> impl Future<Output = ()> + use<> {
        let (mut stored, digest) = (self.stored.subscribe(), caller.digest.clone());
        async move {
            let Some(digest) = digest else { return std::future::pending().await };
            loop {
                let holder = stored.borrow_and_update().get(&digest).cloned();
                let Some(holder) = holder.filter(Holder::is_current) else { return };
                let left = Timestamp::now().duration_until(holder.expires.unwrap_or(Timestamp::MAX));
                if let Ok(Err(_)) = tokio::time::timeout(left.unsigned_abs(), stored.changed()).await {
                    return;
                }
            }
        }
    }

    pub fn admit(&self, path: &str, token: Option<Token>) -> Result<Caller, Status> {
        let find = |digest: String| match self.given.get(&digest) {
            Some(holder) => Some(Caller { holder: holder.clone(), digest: None }),
            None => {
                let holder = self.stored.borrow().get(&digest).cloned().filter(Holder::is_current)?;
                Some(Caller { holder, digest: Some(digest) })
            }
        };
        let caller = token.and_then(|token| find(token.digest())).ok_or_else(|| {
            Status::unauthenticated(
                "The token is missing, wrong, revoked or expired. Set GRISTMILL_TOKEN to one of the server's.",
            )
        })?;
        if may_call(caller.holder.role, path) {
            return Ok(caller);
        }
        let roles =
            [TokenRole::Viewer, TokenRole::Events, TokenRole::Operator, TokenRole::Author, TokenRole::Worker];
        let needed = roles.into_iter().find(|role| may_call(*role, path)).unwrap_or(TokenRole::Administrator);
        let [own, needed] = [caller.holder.role, needed].map(|role| format!("{role:?}").to_lowercase());
        Err(Status::permission_denied(format!(
            "This token has the role '{own}', and the call needs '{needed}'."
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_ends_at_its_expiry() {
        let (token, path) = (Token::new("t"), "/gristmill.v1.RunService/GetRun");
        let keyring = Keyring { given: Holders::new(), stored: Default::default(), changing: Mutex::new(()) };
        let expire = |end| {
            let holder = Holder { expires: Some(end), ..Holder::new("n", TokenRole::Viewer) };
            keyring.stored.send_replace([(token.digest(), holder)].into());
        };
        expire(Timestamp::MAX);
        let mut end = Box::pin(keyring.end_of(&keyring.admit(path, Some(token.clone())).unwrap()));
        assert!(futures::poll!(&mut end).is_pending());
        expire(Timestamp::now() + std::time::Duration::from_millis(20));
        end.await;
        assert!(keyring.admit(path, Some(token.clone())).is_err() && keyring.current().is_empty());
    }
}
