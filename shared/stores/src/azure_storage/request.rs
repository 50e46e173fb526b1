//! Signs, sends and retries a request to Blob, Data Lake, Files or Queue.

use aws_lc_rs::hmac;
use base64::prelude::*;
use bytes::Bytes;
use gristmill_connector_api::{Backoff, Error, ErrorKind, Result};
use gristmill_files::store::{changed, forbidden, not_found};
use gristmill_http::transport::{Reply, Request, set_header, spelt};
use http::Method;
use secrecy::ExposeSecret;

use super::{Credential, Http, Service, metadata};

const VERSION: &str = "2023-11-03";
const SIGNED: [&str; 11] = [
    "content-encoding",
    "content-language",
    "content-length",
    "content-md5",
    "content-type",
    "date",
    "if-modified-since",
    "if-match",
    "if-none-match",
    "if-unmodified-since",
    "range",
];

/// What a Shared Key signs. object_store's would be refused for metadata such as `a_1` beside
/// `a1`: the service orders names as text, where `_` comes before a digit and `-` does not count.
fn signed_text(request: &http::Request<Bytes>, query: &[(&str, &str)], account: &str) -> String {
    let value = |name: &str| {
        request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default()
    };
    let mut own: Vec<&str> =
        request.headers().keys().map(|name| name.as_str()).filter(|name| name.starts_with("x-ms-")).collect();
    own.sort_by_cached_key(|name| name.replace('-', "").replace('_', "!"));
    let mut query: Vec<_> = query.iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
    query.sort();
    let lines = [request.method().to_string()]
        .into_iter()
        .chain(SIGNED.map(|name| {
            if name == "content-length" && request.body().is_empty() {
                String::new()
            } else {
                value(name).into()
            }
        }))
        .chain(own.iter().map(|name| format!("{name}:{}", value(name).trim())))
        .chain([format!("/{account}{}", request.uri().path())])
        .chain(query.iter().map(|(name, value)| format!("{name}:{value}")));
    lines.collect::<Vec<_>>().join("\n")
}

impl Http {
    pub fn sas(&self) -> Option<&str> {
        match &self.endpoint.credential {
            Credential::Sas(token) => Some(token.expose_secret()),
            _ => None,
        }
    }

    pub fn sign(
        &self,
        mut signed: http::Request<Bytes>,
        query: &[(&str, &str)],
    ) -> Result<http::Request<Bytes>> {
        let (endpoint, now) =
            (&self.endpoint, jiff::Timestamp::now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string());
        let is_entra = matches!(endpoint.credential, Credential::Entra(_));
        let more: &[_] = match self.service {
            Service::Lake => &[("accept", "application/json")],
            Service::Files if is_entra => {
                &[("x-ms-allow-trailing-dot", "true"), ("x-ms-file-request-intent", "backup")]
            }
            Service::Files => &[("x-ms-allow-trailing-dot", "true")],
            Service::Blob | Service::Table | Service::Queue => &[],
        };
        // A later one means nothing to the Table service.
        let version = if self.service == Service::Table { "2019-02-02" } else { VERSION };
        for (name, value) in [("x-ms-version", version), ("x-ms-date", &now)].iter().chain(more) {
            set_header(&mut signed, name, value)?;
        }
        if let Credential::Key(key) = &endpoint.credential {
            let (scheme, text) = match self.service {
                Service::Table => {
                    ("SharedKeyLite", format!("{now}\n/{}{}", endpoint.account, signed.uri().path()))
                }
                _ => ("SharedKey", signed_text(&signed, query, &endpoint.account)),
            };
            // The key was checked when it was read.
            let key = BASE64_STANDARD.decode(key.expose_secret()).unwrap_or_default();
            let signature =
                BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()));
            set_header(&mut signed, "authorization", &format!("{scheme} {}:{signature}", endpoint.account))?;
        }
        Ok(signed)
    }

    /// A path starts with the container.
    pub async fn call(&self, request: Request<'_>) -> Result<Reply> {
        let names = request.headers.iter().map(|(name, _)| name.as_str());
        let keys: Vec<_> = names.filter(|name| name.starts_with(metadata::PREFIX)).collect();
        let has_capitals = keys.iter().any(|key| key.contains(char::is_uppercase));
        let spelling = if has_capitals { spelt(&keys).await? } else { http::Extensions::new() };
        let once = || async {
            let mut signed = self.sign(request.build(&self.endpoint.url, self.sas())?, &request.query)?;
            signed.extensions_mut().clone_from(&spelling);
            let reply = self.send(signed).await?;
            if reply.status.is_success() {
                return Ok(reply);
            }
            let verb = match request.method {
                Method::GET | Method::HEAD => "read",
                Method::DELETE => "delete",
                _ => "write",
            };
            let doing = format!("{verb} '{}' in the account '{}'", request.path, self.endpoint.account);
            let error = self.failure(reply.status, &reply.headers, &reply.text(), &doing);
            Err(match reply.status.as_u16() {
                403 if error.code == "AuthorizationPermissionMismatch" => forbidden(error.message),
                404 => {
                    not_found(format!("{} Check the dataset's path, letter case included.", error.message))
                }
                412 if error.code == "ConditionNotMet" => changed(request.path),
                409 if error.code.ends_with("AlreadyExists") => error.with_kind(ErrorKind::AlreadyExists),
                416 => error.with_kind(ErrorKind::OutOfRange),
                // It was damaged on the way.
                400 if ["Md5Mismatch", "Crc64Mismatch"].contains(&error.code.as_str()) => {
                    Error { retryable: true, ..error }
                }
                _ => error,
            })
        };
        Backoff::STORE.run(once).await
    }

    /// Creates a container, a file system or a share, unless it is there.
    pub async fn create_root(&self, folder: &str, query: (&str, &str)) -> Result<()> {
        match self
            .call(Request::new(Method::PUT, folder.split('/').next().unwrap_or_default(), &[query]))
            .await
        {
            // A SAS or a role may allow writing in it without allowing to create it.
            Err(error)
                if matches!(error.kind, ErrorKind::AlreadyExists | ErrorKind::Forbidden)
                    || error.code.starts_with("Auth")
                    || error.code == "FileOAuthManagementApiRestrictedToSrp" =>
            {
                Ok(())
            }
            created => created.map(drop),
        }
    }
}
