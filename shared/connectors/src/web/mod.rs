//! One HTTP request to a store.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use gristmill_connector::{Connections, Error, Result};
use gristmill_credentials::network;
use http::{HeaderMap, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use url::Url;

/// Shared, for its pool of connections and because loading the root certificates is slow.
pub(crate) static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> =
    LazyLock::new(|| network::client().build());

/// An address that has never answered is more likely wrong than briefly down.
const FIRST_CONNECTION_TRIES: u32 = 5;
/// A request may take this long, and a further second for each of these many bytes.
const PATIENCE: Duration = Duration::from_secs(120);
const SLOWEST_RATE: usize = 100 << 10;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug)]
pub(crate) struct Web {
    /// For messages, so without a query.
    address: String,
    connections: Connections,
    answered: AtomicBool,
    refusals: AtomicU32,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A request that is yet to be signed. Every one that is made here can safely be repeated.
#[derive(Clone)]
pub(crate) struct Request<'a> {
    pub method: http::Method,
    pub path: &'a str,
    pub query: Vec<(&'a str, &'a str)>,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl<'a> Request<'a> {
    pub fn new(method: http::Method, path: &'a str, query: &[(&'a str, &'a str)]) -> Self {
        Self { method, path, query: query.to_vec(), headers: Vec::new(), body: Bytes::new() }
    }

    pub fn with(mut self, headers: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.headers.extend(headers.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// With those of `query` that have a value.
    pub fn asking(mut self, query: &[(&'a str, &'a str)]) -> Self {
        self.query.extend(query.iter().filter(|(_, value)| !value.is_empty()));
        self
    }

    /// `root` has no closing slash, and `token` is a query that is already encoded.
    pub fn build(&self, root: &str, token: Option<&str>) -> Result<http::Request<Bytes>> {
        // A URL cannot say these: they would name another file.
        if self.path.split('/').any(|name| matches!(name, "." | "..")) {
            let message =
                format!("'{}' cannot be a file's path. Rename it, without '.' or '..' as a name.", self.path);
            return Err(Error::user("InvalidFileName", message));
        }
        let pairs =
            self.query.iter().map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, ESCAPED)));
        let query = pairs.chain(token.map(str::to_owned)).collect::<Vec<_>>().join("&");
        let url = Url::parse(&format!("{root}/{}?{query}", escape(self.path)));
        let builder = http::Request::builder().method(&self.method).header("content-length", self.body.len());
        let builder = self.headers.iter().fold(builder, |builder, (name, value)| builder.header(name, value));
        url.ok().and_then(|url| builder.uri(url.as_str().trim_end_matches('?')).body(self.body.clone()).ok()).ok_or_else(|| {
            let message = format!("No request can be made for '{}'. Check its address, and its metadata for control characters.", self.path);
            Error::user("InvalidRequest", message)
        })
    }
}

/// A path as a URL has it.
pub(crate) fn escape(path: &str) -> String {
    path.split('/').map(|name| utf8_percent_encode(name, ESCAPED).to_string()).collect::<Vec<_>>().join("/")
}

pub(crate) fn set_header(request: &mut http::Request<Bytes>, name: &'static str, value: &str) -> Result<()> {
    let value = value.parse().map_err(|_| {
        Error::user("InvalidLinkedService", "A credential has a control character. Copy it again.")
    })?;
    request.headers_mut().insert(name, value);
    Ok(())
}

pub(crate) fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

/// The text of the first XML element of this name, up to a line break.
pub(crate) fn element(body: &str, name: &str) -> Option<String> {
    let text = body.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?;
    quick_xml::escape::unescape(text).ok().map(String::from)
}

pub(crate) fn unreadable(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::system(
        "InvalidResponse",
        format!("The answer for '{what}' cannot be read: {cause}. Check the endpoint."),
    )
}

impl Web {
    pub fn new(address: &str, connections: Connections) -> Self {
        Self { address: address.to_owned(), connections, answered: false.into(), refusals: 0.into() }
    }

    /// One try of a signed request. Any status is a reply.
    pub async fn send(&self, request: http::Request<Bytes>) -> Result<Reply> {
        let client = CLIENT.as_ref().map_err(cannot_start)?;
        if let Ok(url) = Url::parse(&request.uri().to_string()) {
            network::check_url(&url)?;
        }
        let timeout = PATIENCE + Duration::from_secs((request.body().len() / SLOWEST_RATE) as u64);
        let _connection = self.connections.acquire().await;
        let exchange = async {
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(timeout);
            let method = request.method().clone();
            let response = client.execute(request).await?;
            // A path may hold a secure value, and a query a SAS.
            tracing::debug!(%method, address = self.address, status = response.status().as_u16(), "a store answered");
            gristmill_telemetry::metrics::answered(response.status().as_u16());
            self.has_answered();
            Ok(Reply {
                status: response.status(),
                headers: response.headers().clone(),
                body: response.bytes().await?,
            })
        };
        exchange.await.map_err(|error| self.failure(error))
    }

    /// Notes that the address is right.
    pub fn has_answered(&self) {
        self.answered.store(true, Relaxed);
    }

    /// For a request that got no whole answer.
    pub fn failure(&self, error: reqwest::Error) -> Error {
        let unknown = error.is_connect() && !self.answered.load(Relaxed);
        let hopeless = unknown && self.refusals.fetch_add(1, Relaxed) + 1 >= FIRST_CONNECTION_TRIES;
        // The URL may hold a SAS.
        let error = error.without_url();
        let cause =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        if let Some(refusal) = cause.and_then(|cause| cause.downcast_ref::<gristmill_credentials::Error>()) {
            return Error::user("AccessFailed", refusal.to_string());
        }
        let (url, cause) = (&self.address, cause.map(ToString::to_string).unwrap_or_default());
        let message = format!("No answer came from {url}: {cause}. Check the address and the network.");
        Error { retryable: !hopeless, ..Error::transient("ConnectionFailed", message) }
    }
}

pub(crate) fn cannot_start(error: impl std::fmt::Display) -> Error {
    Error::system("InternalError", format!("HTTP cannot be set up: {error}."))
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        std::str::from_utf8(self.headers.get(name)?.as_bytes()).ok()
    }

    /// `what` names it in an error.
    pub fn json<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|cause| unreadable(what, cause))
    }

    pub fn xml<T: DeserializeOwned>(&self, what: &str) -> Result<T> {
        quick_xml::de::from_reader(&*self.body).map_err(|cause| unreadable(what, cause))
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}
