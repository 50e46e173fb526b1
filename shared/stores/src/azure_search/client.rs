//! The search service, and the two requests that are made of it.

use std::collections::HashMap;

use async_trait::async_trait;
use gristmill_connector_api::{
    Backoff, Context, Error, ErrorKind, LinkedService, Meter, Probe, Rejects, Result,
};
use gristmill_credentials::{Audience, Bearer, Identity, Secret};
use gristmill_http::transport::{HttpClient, Reply, Request, is_passing, set_header, unreadable};
use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use super::index::Index;

const VERSION: (&str, &str) = ("api-version", "2024-07-01");
/// A concurrent update, an index that is briefly unavailable, and load.
const PASSING: [u16; 4] = [409, 422, 429, 503];

#[derive(Clone)]
pub(super) struct Service {
    address: String,
    key: Option<Secret>,
    /// It signs in where there is no key.
    identity: Identity,
}

pub(super) struct Client {
    address: String,
    login: Result<SecretString, Bearer>,
    http_client: HttpClient,
}

#[derive(Deserialize)]
struct Outcomes {
    value: Vec<Outcome>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outcome {
    key: String,
    status: bool,
    status_code: u16,
    error_message: Option<String>,
}

impl Service {
    pub fn from_settings(linked_service: &LinkedService) -> Self {
        let (properties, identity) = (&linked_service.type_properties, linked_service.identity());
        if properties.has("encryptedCredential") && !properties.has("key") && identity.is_none() {
            linked_service.ask_for_override(
                "encryptedCredential",
                "The key is in 'encryptedCredential', which only Azure can open",
            );
        }
        let address = properties.text("url").unwrap_or_default().trim().trim_end_matches('/').to_owned();
        if !url::Url::parse(&address)
            .is_ok_and(|url| ["http", "https"].contains(&url.scheme()) && url.query().is_none())
        {
            properties.invalid("url", "This must be an address such as https://SERVICE.search.windows.net.");
        }
        Self {
            address,
            key: linked_service.secret("key"),
            identity: identity.unwrap_or(Identity::managed(None)),
        }
    }

    pub async fn connect(&self, context: &Context) -> Result<Client> {
        let login = match &self.key {
            Some(key) => Ok(key.resolve(&context.access).await?),
            None => Err(self.identity.bearer(&context.access).await?),
        };
        Ok(Client {
            address: self.address.clone(),
            login,
            http_client: HttpClient::new(&self.address, context.connections.clone()),
        })
    }
}

#[async_trait]
impl Probe for Service {
    /// Only an admin key learns that an index is missing.
    async fn test(&self, context: &Context) -> Result<()> {
        match self.connect(context).await?.index("gristmill-connection-test").await {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

impl Client {
    /// One try. The code of an error is the status, for all but a missing index.
    async fn send(&self, index: &str, request: Request<'_>) -> Result<Reply> {
        let mut signed = request.build(&self.address, None)?;
        match &self.login {
            Ok(key) => set_header(&mut signed, "api-key", key.expose_secret().trim())?,
            Err(bearer) => {
                let audience = Audience::Search.at(signed.uri().host().unwrap_or_default());
                let authorization = bearer.authorization(&audience, &self.address).await?;
                set_header(&mut signed, "authorization", authorization.expose_secret())?;
            }
        }
        let reply = self.http_client.send(signed).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        let body: Value = reply.json(index).unwrap_or_default();
        let said = body["error"]["message"].as_str().map_or(reply.status.to_string(), str::to_owned);
        let (code, message) = (
            format!("Http{}", reply.status.as_u16()),
            format!("The search service says: {}.", said.trim_end_matches('.')),
        );
        Err(match reply.status.as_u16() {
            404 => Error::user(
                "SearchIndexNotFound",
                format!("There is no search index '{index}' at {}. Create it first.", self.address),
            ).with_kind(ErrorKind::NotFound),
            401 | 403 => Error::user(
                code,
                format!(
                    "{message} It needs an admin key, or the roles Search Service Contributor and Search Index Data Contributor. Its network rules must also admit this worker."
                ),
            ).with_kind(ErrorKind::Forbidden),
            400 | 413 => Error::user(code, message).with_kind(ErrorKind::InvalidInput),
            _ if is_passing(reply.status) => Error::transient(code, message),
            _ => Error::user(code, message),
        })
    }

    pub async fn index(&self, name: &str) -> Result<Index> {
        let path = format!("indexes/{name}");
        Backoff::STORE.run(|| self.send(name, Request::new(Method::GET, &path, &[VERSION]))).await?.json(name)
    }

    async fn post(&self, index: &str, documents: &[Document]) -> Result<HashMap<String, Outcome>> {
        let list = documents.iter().map(|document| document.json.as_str()).collect::<Vec<_>>().join(",");
        let path = format!("indexes/{index}/docs/index");
        let request = Request {
            body: format!("{{\"value\":[{list}]}}").into(),
            ..Request::new(Method::POST, &path, &[VERSION])
        };
        let request = request.with([("content-type", "application/json")]);
        let outcomes: Outcomes =
            Backoff::STORE.run(|| self.send(index, request.clone())).await?.json(index)?;
        Ok(outcomes.value.into_iter().map(|outcome| (outcome.key.clone(), outcome)).collect())
    }

    /// Sends documents with distinct keys, until each has been counted or rejected.
    /// A batch that is refused whole is halved, until the document at fault stands alone.
    pub async fn store(
        &self,
        index: &str,
        documents: Vec<Document>,
        meter: &Meter,
        rejects: &Rejects,
    ) -> Result<()> {
        let reject = |document: &Document, error: Error| {
            rejects.reject(document.row.reject(0, None, error.code, error.message))
        };
        let mut pending = vec![(documents, 0)];
        while let Some((mut documents, failures)) = pending.pop() {
            let mut outcomes = match self.post(index, &documents).await {
                Err(error) if error.kind == ErrorKind::InvalidInput => {
                    match documents.len() {
                        1 => reject(&documents[0], error).await?,
                        count => pending
                            .extend([(documents.split_off(count / 2), failures), (documents, failures)]),
                    }
                    continue;
                }
                outcomes => outcomes?,
            };
            let mut again = Vec::new();
            for document in documents {
                let outcome = outcomes
                    .remove(&document.key)
                    .ok_or_else(|| unreadable(index, "it lacks a document's status"))?;
                let (code, key, said) = (
                    format!("Http{}", outcome.status_code),
                    &document.key,
                    outcome.error_message.unwrap_or_default(),
                );
                let message = format!(
                    "The search service did not store the document '{key}': {}.",
                    said.trim_end_matches('.')
                );
                match (outcome.status, PASSING.contains(&outcome.status_code)) {
                    (true, _) => {
                        meter.add_rows(1);
                        meter.add_bytes(document.json.len() as u64);
                    }
                    (false, false) => reject(&document, Error::user(code, message)).await?,
                    (false, true) if failures + 1 < Backoff::STORE.tries => again.push(document),
                    (false, true) => {
                        return Err(Error::transient(
                            code,
                            format!("{message} It was tried {} times.", failures + 1),
                        ));
                    }
                }
            }
            if !again.is_empty() {
                tokio::time::sleep(Backoff::STORE.pause(failures + 1)).await;
                pending.push((again, failures + 1));
            }
        }
        Ok(())
    }
}
