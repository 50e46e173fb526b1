//! Owners, groups and ACLs.

use gristmill_connector_api::{AccessControl, Error, ErrorKind, Result};
use gristmill_http::transport::Request;
use http::Method;

use super::Client;

/// A file system's root folder has a slash after it.
fn addressed(path: &str) -> String {
    if path.contains('/') { path.to_owned() } else { format!("{path}/") }
}

/// The mode that an ACL implies. Where there is a mask, it stands for the group.
fn mode(acl: &str, sticky: bool) -> String {
    let rights = |class: &str| acl.split(',').find_map(|entry| entry.strip_prefix(class));
    let digit = |rights: Option<&str>| {
        rights.unwrap_or_default().chars().fold(0, |digit, right| digit * 2 + u8::from(right != '-'))
    };
    let [user, group, other] =
        [rights("user::"), rights("mask::").or(rights("group::")), rights("other::")].map(digit);
    format!("{}{user}{group}{other}", u8::from(sticky))
}

impl Client {
    pub(super) async fn get_access(&self, path: &str) -> Result<AccessControl> {
        let reply = self
            .0
            .call(Request::new(Method::HEAD, &addressed(path), &[("action", "getAccessControl")]))
            .await?;
        let [owner, group, acl] =
            ["x-ms-owner", "x-ms-group", "x-ms-acl"].map(|name| reply.header(name).map(str::to_owned));
        if acl.is_none() {
            let message = format!(
                "'{path}' has no ACL. Preserve ACLs only from an account with a hierarchical namespace."
            );
            return Err(Error::user("InvalidResponse", message));
        }
        Ok(AccessControl {
            owner,
            group,
            acl,
            sticky: reply.header("x-ms-permissions").is_some_and(|mode| mode.contains(['t', 'T'])),
        })
    }

    /// `shown` is the path for messages.
    pub(super) async fn set_access(
        &self,
        path: &str,
        shown: &str,
        access: &AccessControl,
        is_folder: bool,
    ) -> Result<()> {
        let stated =
            [("x-ms-owner", &access.owner), ("x-ms-group", &access.group), ("x-ms-acl", &access.acl)];
        let stated: Vec<_> =
            stated.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect();
        // An ACL cannot say the sticky bit, nor go in one request with a mode. A folder may have had it before.
        let sticky = access
            .acl
            .as_ref()
            .filter(|_| is_folder || access.sticky)
            .map(|acl| ("x-ms-permissions", mode(acl, access.sticky)));
        let path = addressed(path);
        for headers in
            [stated, sticky.into_iter().collect()].into_iter().filter(|headers| !headers.is_empty())
        {
            let set = self
                .0
                .call(Request::new(Method::PATCH, &path, &[("action", "setAccessControl")]).with(headers))
                .await;
            set.map_err(|error| match error.kind == ErrorKind::Forbidden {
                true => Error::user(
                    "AccessControlForbidden",
                    format!("Cannot set the owner, group or ACL of '{shown}'. Sign in with the account key, or give the identity the role Storage Blob Data Owner."),
                ),
                false => error,
            })?;
        }
        Ok(())
    }
}

#[test]
fn a_mask_stands_for_the_group_in_a_mode() {
    assert_eq!(mode("user::rwx,user:a:r--,group::---,mask::r-x,other::--x,default:user::r--", true), "1751");
    assert_eq!(mode("user::rw-,group::r--,other::---", false), "0640");
}
