//! Carries requests over our HTTP client: our own transactions, and the library's, which it mends on the way.

use std::sync::Arc;

use async_trait::async_trait;
use azure_core_legacy::headers::Headers;
use azure_core_legacy::{Body, HttpClient, Request, Response, StatusCode};
use gristmill_connector_api::{Error, ErrorKind, Result};
use gristmill_http::transport::Reply;

use super::encode::Entity;
use super::transaction::{self, Refusal};
use crate::azure_storage::Http;

#[derive(Debug)]
pub(super) struct Transport {
    pub http: Arc<Http>,
    pub table: String,
}

/// Our own error travels through the library as the source of the library's, whose messages quote URLs and bodies.
pub(super) fn cause_of(error: azure_core_legacy::Error) -> Error {
    let unreadable = "The Table service's answer cannot be read. Check the endpoint.";
    error.downcast_ref::<Error>().cloned().unwrap_or(Error::transient("InvalidResponse", unreadable))
}

/// It goes by the service's code, since a wrong endpoint answers 404 too, and is no missing table.
fn classified(error: Error) -> Error {
    match error.code.as_str() {
        "TableNotFound" => error.with_kind(ErrorKind::NotFound),
        "TableAlreadyExists" => error.with_kind(ErrorKind::AlreadyExists),
        "TableBeingDeleted" => Error { retryable: true, ..error },
        "InvalidInput" => error.with_kind(ErrorKind::InvalidInput),
        code if code.starts_with("Authorization") => error.with_kind(ErrorKind::Forbidden),
        _ => error,
    }
}

impl Transport {
    async fn exchange(&self, request: &Request) -> Result<Reply> {
        let Body::Bytes(body) = request.body() else {
            return Err(Error::system("InternalError", "A body is a stream."));
        };
        let mut builder =
            http::Request::builder().method(request.method().as_ref()).uri(request.url().as_str());
        // The signature covers neither of these. Full metadata doubles a page and adds no type.
        for (name, value) in request
            .headers()
            .iter()
            .filter(|(name, _)| !["accept", "content-length"].contains(&name.as_str()))
        {
            builder = builder.header(name.as_str(), value.as_str());
        }
        // The library cannot read a list of tables without it.
        let is_listing = body.is_empty() && request.url().path().ends_with("/Tables");
        let metadata = if is_listing { "full" } else { "minimal" };
        let builder = builder
            .header("accept", format!("application/json;odata={metadata}metadata"))
            .header("dataserviceversion", "3.0");
        let mended = builder.body(body.clone());
        let mended =
            mended.map_err(|_| Error::user("InvalidInput", "The request is too long. Shorten the query."))?;
        self.accepted(self.http.send(mended).await?, if body.is_empty() { "read" } else { "write to" })
    }

    fn accepted(&self, reply: Reply, verb: &str) -> Result<Reply> {
        match reply.status.is_success() {
            true => Ok(reply),
            false => Err(self.failure(reply.status, &reply, &reply.text(), verb)),
        }
    }

    fn failure(&self, status: http::StatusCode, reply: &Reply, body: &str, verb: &str) -> Error {
        let doing =
            format!("{verb} the table '{}' in the account '{}'", self.table, self.http.endpoint.account);
        classified(self.http.failure(status, &reply.headers, body, &doing))
    }

    /// One try of one transaction. Repeating it changes nothing more.
    pub async fn upsert(&self, entities: &[Entity], replace: bool) -> Result<(), Refusal> {
        if entities.is_empty() {
            return Ok(());
        }
        let (url, token) = (&self.http.endpoint.url, self.http.sas().map(|token| format!("?{token}")));
        let request = http::Request::post(format!("{url}/$batch{}", token.unwrap_or_default()))
            .header("content-type", transaction::CONTENT_TYPE)
            .header("accept", "application/json;odata=minimalmetadata")
            .header("dataserviceversion", "3.0")
            .body(transaction::body(url, &self.table, entities, replace).into())
            .map_err(|_| {
                Error::user("InvalidLinkedService", "The endpoint and the SAS make no URL. Copy them again.")
            })?;
        let reply = self.accepted(self.http.send(self.http.sign(request, &[])?).await?, "write to")?;
        transaction::check(&reply.body, entities.len(), |status, part| {
            self.failure(status, &reply, part, "write to")
        })
    }
}

#[async_trait]
impl HttpClient for Transport {
    async fn execute_request(&self, request: &Request) -> azure_core_legacy::Result<Response> {
        let reply = self.exchange(request).await.map_err(|refusal| {
            azure_core_legacy::Error::new(azure_core_legacy::error::ErrorKind::Other, refusal)
        })?;
        let mut headers = Headers::new();
        // The library insists on these, which we do not use and which a proxy may drop.
        headers.insert("x-ms-request-id", uuid::Uuid::nil().to_string());
        headers.insert("date", "Thu, 01 Jan 1970 00:00:00 GMT");
        ["x-ms-version", "server"].into_iter().for_each(|name| headers.insert(name, ""));
        // Azurite's token for the empty key is empty, so one empty token does not mean the end.
        let [partition, row] = ["x-ms-continuation-nextpartitionkey", "x-ms-continuation-nextrowkey"];
        if [partition, row].iter().any(|name| reply.header(name).is_some_and(|token| !token.is_empty())) {
            headers.insert(partition, reply.header(partition).unwrap_or_default().to_owned());
            reply.header(row).into_iter().for_each(|token| headers.insert(row, token.to_owned()));
        }
        let table = "x-ms-continuation-nexttablename";
        reply.header(table).into_iter().for_each(|token| headers.insert(table, token.to_owned()));
        Ok(Response::new(StatusCode::Ok, headers, Box::pin(futures::stream::iter([Ok(reply.body)]))))
    }
}
