//! One HTTP request to a store.

mod connection;
mod pool;
mod spelling;
mod time;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use connection::Connection;
use gristmill_connector_api::{Connections, Error, ErrorKind, Result};
use gristmill_credentials::network;
use http::{HeaderMap, StatusCode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pool::Pool;
use serde::de::DeserializeOwned;
pub use spelling::spelt;
pub use time::http_time;
use url::Url;

/// An address that has never answered is more likely wrong than briefly down.
const FIRST_CONNECTION_TRIES: u32 = 5;
/// A request may take this long, and a further second for each of these many bytes.
const BASE_TIMEOUT: Duration = Duration::from_secs(120);
const SLOWEST_RATE: usize = 100 << 10;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Debug)]
pub struct HttpClient {
    /// For messages, so without a query.
    address: String,
    connections: Connections,
    /// Under a limit it is its own, so that no connection outlasts the task that it counts against.
    pool: Arc<Pool>,
    answered: AtomicBool,
    refusals: AtomicU32,
}

#[derive(Debug)]
pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    extensions: http::Extensions,
    pub body: Bytes,
}

/// A request that is yet to be signed. Every one that is made here can safely be repeated.
#[derive(Clone)]
pub struct Request<'a> {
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
            return Err(Error::user("InvalidFileName", message).with_kind(ErrorKind::InvalidName));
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
pub fn escape(path: &str) -> String {
    path.split('/').map(|name| utf8_percent_encode(name, ESCAPED).to_string()).collect::<Vec<_>>().join("/")
}

pub fn set_header(request: &mut http::Request<Bytes>, name: &'static str, value: &str) -> Result<()> {
    let value = value.parse().map_err(|_| {
        Error::user("InvalidLinkedService", "A credential has a control character. Copy it again.")
    })?;
    request.headers_mut().insert(name, value);
    Ok(())
}

/// Bytes that are not UTF-8 are Latin-1, as HTTP has it.
pub fn header_text(value: &[u8]) -> String {
    std::str::from_utf8(value).map_or_else(|_| value.iter().copied().map(char::from).collect(), str::to_owned)
}

pub fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 429 | 500 | 502..=504)
}

/// The text of the first XML element of this name, up to a line break.
pub fn element(body: &str, name: &str) -> Option<String> {
    let text = body.split_once(&format!("<{name}>"))?.1.split(['<', '\n']).next()?;
    quick_xml::escape::unescape(text).ok().map(String::from)
}

pub fn unreadable(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::system(
        "InvalidResponse",
        format!("The answer for '{what}' cannot be read: {cause}. Check the endpoint."),
    )
}

impl HttpClient {
    pub fn new(address: &str, connections: Connections) -> Self {
        let pool = if connections.is_limited() { Arc::default() } else { Pool::shared() };
        Self { address: address.to_owned(), connections, pool, answered: false.into(), refusals: 0.into() }
    }

    /// One try of a signed request. Any status is a reply.
    pub async fn send(&self, request: http::Request<Bytes>) -> Result<Reply> {
        let url = Url::parse(&request.uri().to_string()).map_err(cannot_start)?;
        network::check_url(&url)?;
        let (origin, method) = (url.origin().ascii_serialization(), request.method().clone());
        let timeout = BASE_TIMEOUT + Duration::from_secs((request.body().len() / SLOWEST_RATE) as u64);
        let _turn = self.connections.acquire().await;
        let mut connection = match self.pool.take(&origin) {
            Some(connection) => connection,
            None => {
                if self.connections.is_limited() {
                    self.pool.make_room();
                }
                Connection::open(request.uri()).await.map_err(|error| self.failure(&*error, true))?
            }
        };
        let reply = tokio::time::timeout(timeout, connection.exchange(request)).await;
        let reply =
            reply.unwrap_or_else(|_| Err(format!("it timed out after {} seconds", timeout.as_secs()).into()));
        let reply = reply.map_err(|error| self.failure(&*error, false))?;
        self.pool.put(origin, connection);
        // A path may hold a secure value, and a query a SAS.
        tracing::debug!(%method, address = self.address, status = reply.status.as_u16(), "a store answered");
        gristmill_telemetry::metrics::answered(reply.status.as_u16());
        self.has_answered();
        Ok(reply)
    }

    /// Notes that the address is right.
    pub fn has_answered(&self) {
        self.answered.store(true, Relaxed);
    }

    /// For a request that got no whole answer. The `error` must not hold its URL, which may have a SAS.
    pub fn failure(&self, error: &(dyn std::error::Error + 'static), is_connecting: bool) -> Error {
        let unknown = is_connecting && !self.answered.load(Relaxed);
        let hopeless = unknown && self.refusals.fetch_add(1, Relaxed) + 1 >= FIRST_CONNECTION_TRIES;
        let cause = std::iter::successors(Some(error), |error| error.source()).last();
        if let Some(refusal) = cause.and_then(|cause| cause.downcast_ref::<gristmill_credentials::Error>()) {
            return Error::user("AccessFailed", refusal.to_string());
        }
        let (url, cause) = (&self.address, cause.map(ToString::to_string).unwrap_or_default());
        let message = format!("No answer came from {url}: {cause}. Check the address and the network.");
        Error { retryable: !hopeless, ..Error::transient("ConnectionFailed", message) }
    }
}

pub fn cannot_start(error: impl std::fmt::Display) -> Error {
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

#[tokio::test]
async fn a_store_that_stalls_within_its_answer_times_out() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let root = format!("http://{}", listener.local_addr().unwrap());
    let http_client = HttpClient::new(&root, Connections::new(Some(1)));
    let stalling = async {
        let (mut socket, _) = listener.accept().await.unwrap();
        socket.read_u8().await.unwrap();
        socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n1").await.unwrap();
        tokio::time::pause();
        socket
    };
    let request = Request::new(http::Method::GET, "a", &[]).build(&root, None).unwrap();
    let (reply, _socket) = tokio::join!(http_client.send(request), stalling);
    assert!(reply.is_err_and(|error| error.retryable && error.message.contains("timed out after 120")));
}
